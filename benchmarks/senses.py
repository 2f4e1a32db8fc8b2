"""Senses of 20 ambiguous nouns: how pure the groups are, and how well 100 coded uses correct the shares."""

import argparse

import numpy as np
import pandas as pd
from common import reference_file, report
from sklearn.metrics import adjusted_rand_score
from statsmodels.stats.proportion import proportion_confint

import socembed as se

CODED = 100


def measure(res: se.Results, word: str, sheets: int) -> dict[str, float]:
    """Scores the sentences that were labelled for the word. Further uses in one of them have its sense."""
    data = res.data
    truth = data["sense"].where(data["word"] == word, "unlabelled")
    default, eight = res.senses(word), res.senses(word, k=8)
    found, known = default.uses["sense"], truth[default.uses["row"]].to_numpy()
    scored = known != "unlabelled"
    row = {
        "uses": len(found),
        "commonest": pd.Series(known[scored]).value_counts(normalize=True).max(),
        "purity": pd.crosstab(eight.uses["sense"][scored], known[scored]).max(axis=1).sum() / scored.sum(),
        "k": len(default.table),
        "rand": adjusted_rand_score(known[scored], found[scored]),
    }
    if len(found) < 3 * CODED or sheets == 0:
        return row
    weights = default.uses.get("weight", pd.Series(1.0, found.index))
    shares = weights.groupby(known).sum() / weights.sum()
    shares, results = shares[shares >= 0.05], []
    for seed in range(sheets):
        sheet = default.sample(CODED, seed)
        sheet["label"] = truth[sheet["row"]].to_numpy()
        table = default.label(sheet).shares().set_index("sense").reindex(shares.index)
        counts = sheet["label"].value_counts().reindex(shares.index, fill_value=0)
        low, high = proportion_confint(counts, CODED, method="wilson")
        width = (table["conf_high"] - table["conf_low"]).mean() / (high - low).mean()
        results.append((shares.between(table["conf_low"], table["conf_high"]).mean(), width))
    return row | dict(zip(["coverage", "width"], np.mean(results, axis=0), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", help="such as google-bert/bert-base-uncased; by default, the built-in windows")
    parser.add_argument("--uses", type=int, default=1500, help="the most sentences per word")
    parser.add_argument("--sheets", type=int, default=20, help="coded samples per word")
    options = parser.parse_args()
    data = pd.read_parquet(reference_file("coarse_senses.parquet"))
    data = data.sample(frac=1, random_state=0).groupby("word").head(options.uses).sort_index()
    res = se.fit("text ~ 1", data, encoder=options.encoder, duplicates="keep", epochs=1, progress=False)
    table = pd.DataFrame({word: measure(res, word, options.sheets) for word in data["word"].unique()}).T
    means = table.mean()
    print(pd.concat([table, means.to_frame("mean").T]).round(3).to_string())
    targets = {}
    if "coverage" in means:
        targets["95% intervals cover at least 90%"] = (means["coverage"], means["coverage"] >= 0.9)
    if options.encoder:
        targets["8 groups are at least 0.90 pure"] = (means["purity"], means["purity"] >= 0.9)
        targets["the default k has an adjusted Rand index of 0.45"] = (means["rand"], means["rand"] >= 0.45)
        if "width" in means:
            targets["at most 0.8 of the width from coded uses alone"] = (means["width"], means["width"] <= 0.8)
    report(targets)


if __name__ == "__main__":
    main()
