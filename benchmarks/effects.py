"""The effect size under random labels and under planted drift, and the power of the test."""

import argparse
import itertools

import numpy as np
import pandas as pd
from common import report
from runs import Rows, addresses, refit, run_all

import socembed as se

SHARES = [0.1, 0.25, 0.5, 1.0]


def random_halves(seed: int) -> Rows:
    data = addresses()
    res = refit("text ~ half", data.assign(half=np.random.default_rng(seed).random(len(data)) < 0.5), seed)
    table = res.drift(words=res.vocab[seed % 10 :: 10]).dropna(subset="p_value")
    table = table.assign(seed=seed, covers=(table["conf_low"] <= 0) & (table["conf_high"] >= 0))
    return table[["seed", "n", "estimate", "covers"]].to_dict("records")


def planted_shares(share: float, seed: int) -> Rows:
    ranks = [(50, 500), (500, 4000)][seed % 2]  # half of the runs for the few frequent words
    planted = se.datasets.plant_drift(addresses(), n_words=100, share=share, ranks=ranks, seed=seed)
    table = refit("text ~ half", planted.data, seed).drift(words=planted.truth["target"])
    return table.assign(share=share)[["share", "n", "estimate", "p_value"]].to_dict("records")


def band(uses: pd.Series, edges: list[int]) -> pd.Series:
    return pd.cut(uses, [*edges, np.inf], right=False).rename("uses")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1)
    first = parser.parse_args().first_seed
    null = run_all(random_halves, [(seed,) for seed in range(first, first + 20)])
    by_run = null.groupby([band(null["n"], [10, 30, 100, 300, 1000]), "seed"])[["estimate", "covers"]].mean()
    bias = by_run.groupby("uses")["estimate"].agg(["mean", "sem"]).join(by_run.groupby("uses")["covers"].mean())
    print("Estimate under random labels, and how often its interval covers 0", bias.round(4).to_string(), sep="\n")

    planted = run_all(planted_shares, itertools.product(SHARES, range(first, first + 6)))
    cells = planted.groupby([band(planted["n"], [25, 100, 200, 400, 800, 1600]), "share"])
    for title, values in {
        "Words planted": cells.size(),
        "Power at p < .001": cells["p_value"].agg(lambda p: (p < 0.001).mean()),
        "Power at p < .05": cells["p_value"].agg(lambda p: (p < 0.05).mean()),
    }.items():
        print(f"\n{title}", values.unstack().round(2).to_string(), sep="\n")
    growth = planted.groupby("share")["estimate"].mean()
    print("\nMean estimate by planted share", growth.round(3).to_string(), sep="\n")

    worst, rise = (bias["mean"] / bias["sem"]).abs().max(), growth.diff().min()
    report(
        {
            "largest bias in a band, at most 3 standard errors": (worst, worst <= 3),
            "least coverage of 0 in a band, at least 0.9": (bias["covers"].min(), bias["covers"].min() >= 0.9),
            "least rise of the estimate with the share, over 0": (rise, rise > 0),
        }
    )


if __name__ == "__main__":
    main()
