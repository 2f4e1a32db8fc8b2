"""Coverage and width of every 95% interval, over corpora simulated from one population of authors.

Where the truth is known to be zero, that is the target. Otherwise it is the estimate's mean over the corpora,
since the units of an embedding are only defined by fitting one. A width is measured against what the spread between
corpora needs: 3.92 standard deviations of the estimate.
"""

import argparse
import warnings

import pandas as pd
from common import report
from runs import Rows, run_all

import socembed as se
from socembed.datasets.simulation import simulate_authors

warnings.filterwarnings("ignore", "With .* tokens the corpus is too small")  # its vocabulary is tiny too

ZERO = ["drift steady", "compare steady twin"]


def one_corpus(n_authors: int, seed: int) -> Rows:
    data = simulate_authors(n_authors, seed)
    # With 124 words of equal frequency, subsampling would thin them all.
    res = se.fit("text ~ group", data, cluster="author", dim=10, subsample=None, seed=seed, progress=False)
    axis = [[f"{topic}{i}" for i in range(10)] for topic in ("law", "farm")]
    tables = {f"drift {word}": res.drift(words=[word]) for word in ("steady", "shifting", "moving")}
    tables["compare steady twin"] = res.compare("steady", "twin")
    tables["compare steady moving"] = res.compare("steady", "moving", at={"group": "b"})
    for word in ("steady", "moving"):
        tables[f"project {word}"] = res.project([word], axis, by="group")
        for metric in ("cosine", "euclidean", "kl"):
            tables[f"similarity {metric} {word}"] = res.similarity(word, "farm0", by="group", metric=metric)
    return [
        {"authors": n_authors, "interval": name, "level": level, **row}
        for name, table in tables.items()
        for level, row in enumerate(table[["estimate", "conf_low", "conf_high"]].to_dict("records"))
    ]


def coverage(rows: pd.DataFrame) -> pd.Series:
    truth = rows.groupby(["authors", "interval", "level"])["estimate"].transform("mean")
    truth[rows["interval"].isin(ZERO)] = 0
    return truth.between(rows["conf_low"], rows["conf_high"]).groupby([rows["interval"], rows["authors"]]).mean()


def width(rows: pd.DataFrame) -> pd.Series:
    needed = 3.92 * rows.groupby(["authors", "interval", "level"])["estimate"].transform("std")
    return ((rows["conf_high"] - rows["conf_low"]) / needed).groupby([rows["interval"], rows["authors"]]).median()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.corpora)
    rows = run_all(one_corpus, [(n, seed) for n in (20, 60) for seed in seeds])
    rates, widths = coverage(rows).unstack(), width(rows).unstack()
    print(pd.concat({"coverage": rates, "width over need": widths}, axis=1).round(3).to_string())
    targets = {f"{name} covers at least 0.9": (rate, rate >= 0.9) for name, rate in rates.mean(axis=1).items()}
    for name, ratio in widths.max(axis=1).items():
        targets[f"{name} is at most twice as wide as needed"] = (ratio, ratio <= 2)
    report(targets)


if __name__ == "__main__":
    main()
