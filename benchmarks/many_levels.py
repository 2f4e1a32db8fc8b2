"""The estimate under random labels with few or many levels, on 10,000 passages of 100 words. It should be zero."""

import argparse
import itertools
from functools import cache

import numpy as np
import pandas as pd
from common import report
from runs import Rows, addresses, refit, retest, run_all

import socembed as se
from socembed.datasets.nulls import cut_passages

LEVELS = [2, 20, 200, 500]


@cache
def fitted() -> se.Results:
    return refit("text ~ 1", cut_passages(addresses(), 10_000), seed=0)


def random_labels(n_levels: int, seed: int) -> Rows:
    """The ten most frequent words, whose contexts are most like the corpus's, and a quarter of the next thousand."""
    res = fitted()
    labels = pd.DataFrame({"label": np.random.default_rng([n_levels, seed]).integers(n_levels, size=res.nobs)})
    table = retest(res, "text ~ C(label)", labels, [], res.vocab[:10] + res.vocab[10 + seed % 4 : 1010 : 4])
    return table.assign(levels=n_levels, frequent=table.index < 10).dropna().to_dict("records")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(1, 5))
    rows = run_all(random_labels, itertools.product(LEVELS, parser.parse_args().seeds))
    rows["covers"] = (rows["conf_low"] <= 0) & (rows["conf_high"] >= 0)
    table = rows.groupby(["levels", "frequent"]).agg({"estimate": ["median", "mean", "sem", "size"], "covers": "mean"})
    print(table.round(3).to_string())
    medians = table["estimate", "median"].abs().groupby("levels").max()
    report({f"{n} levels, median estimate within 0.02 of zero": (off, off <= 0.02) for n, off in medians.items()})


if __name__ == "__main__":
    main()
