"""`change` from 40 coded uses, on mixes of the known senses of ambiguous nouns: its correlation and its coverage."""

import argparse
import warnings

import numpy as np
import pandas as pd
from common import reference_file, report
from judged_change import QUICK, dissimilarity

import socembed as se

CODED, MARK = 40, "x"


def mixes(sizes: tuple[int, int], rng: np.random.Generator) -> pd.DataFrame:
    """Two periods with random shares of each word's commonest sense. The labelled use is spelled apart from others."""
    parts = []
    for _, uses in pd.read_parquet(reference_file("coarse_senses.parquet")).groupby("word"):
        uses = uses.sample(frac=1, random_state=rng)
        commonest = uses["sense"] == uses["sense"].mode()[0]
        main, others = uses[commonest], uses[~commonest]
        scale = min(len(main) / sum(sizes), 1)
        for period, size in enumerate(int(scale * size) for size in sizes):
            n = rng.integers(min(size, len(others) // (2 - period)) + 1)
            parts.append(pd.concat([others[:n], main[: size - n]]).assign(period="ab"[period]))
            main, others = main[size - n :], others[n:]
    found = pd.concat(parts, ignore_index=True)
    return found.assign(text=[f"{use.text[: use.end]}{MARK}{use.text[use.end :]}" for use in found.itertuples()])


def measure(data: pd.DataFrame, encoder: str | None, seed: int) -> pd.DataFrame:
    """A row per word and way of coding."""
    res = se.fit("text ~ period", data[["text", "period"]], encoder=encoder, duplicates="keep", **QUICK)
    rows = []
    for word, truth in dissimilarity(data, "period").items():
        senses = res.senses(word + MARK, k=1)
        known = data.loc[senses.uses["row"]].set_axis(senses.uses["passage"])
        known = known[~known.index.duplicated()]
        guesses = {
            "right": known["sense"],
            "wrong in one period": known["sense"].mask(known["period"] == "b", known["sense"].iloc[0]),
        }
        for by in (None, "period"):
            sheet = senses.sample(CODED, seed, by=by)
            sheet["label"] = data["sense"][sheet["row"]].to_numpy()
            for name, labels in {"vectors": None, **guesses}.items():
                coded = senses.label(sheet, predictions=None if labels is None else labels.loc.__getitem__)
                found = coded.test("period").iloc[-1]
                covers = found["change_low"] - 1e-6 <= truth <= found["change_high"] + 1e-6
                width = found["change_high"] - found["change_low"]
                rows.append((str(by), name, found["change"], truth, covers, width))
    return pd.DataFrame(rows, columns=["by", "predictions", "change", "truth", "coverage", "width"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", help="such as google-bert/bert-base-uncased; by default, the built-in windows")
    parser.add_argument("--draws", type=int, default=6)
    arguments, found = parser.parse_args(), {}
    warnings.simplefilter("ignore", se.SocembedWarning)  # that the corpora are small
    for sizes in ((60, 60), (200, 50)):
        for draw in range(arguments.draws):
            table = measure(mixes(sizes, np.random.default_rng(draw)), arguments.encoder, draw)
            for way, own in table.groupby(["by", "predictions"]):
                spearman = own["change"].corr(own["truth"], method="spearman")
                found[(str(sizes), *way, draw)] = {"spearman": spearman, **own[["coverage", "width"]].mean()}
    means = pd.DataFrame(found).T.groupby(level=[0, 1, 2]).mean().rename_axis(["uses", "by", "predictions"])
    print(means.round(2).to_string())
    spearman, coverage = means["spearman"]["(60, 60)", "period", "vectors"], means["coverage"].min()
    report(
        {
            "a Spearman correlation of 0.85 with the truth": (spearman, spearman >= 0.85),
            "95% intervals cover at least 90%": (coverage, coverage >= 0.9),
        }
    )


if __name__ == "__main__":
    main()
