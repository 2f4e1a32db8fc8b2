"""Two cluster columns, on a panel from Hansard: error rates under random labels, and power beside one column."""

import argparse
import itertools
import zlib
from functools import cache

import numpy as np
import pandas as pd
from common import hansard, reference_file, report
from runs import Rows, refit, retest, run_all

import socembed as se

CLUSTERS = {"speaker": ["person_id"], "year": ["year"], "both": ["person_id", "year"]}
LABELS = ["year", "speaker", "product", "document", "year, given decade"]


@cache
def panel() -> pd.DataFrame:
    """The 190 members who speak in most of the years from 1960 to 1989."""
    speeches = hansard().query("1960 <= year < 1990").dropna(subset="person_id")
    members = speeches.groupby("person_id")["year"].nunique().nlargest(190).index
    return speeches[speeches["person_id"].isin(members)]


@cache
def fitted() -> se.Results:
    return refit("text ~ 1", panel(), seed=0)


def random_labels(by: str, seed: int) -> Rows:
    res, rng = fitted(), np.random.default_rng([seed, zlib.crc32(by.encode())])
    data = res.data

    def halves(column: pd.Series) -> np.ndarray:
        codes, distinct = pd.factorize(column)
        return (rng.permutation(len(distinct)) % 2)[codes]

    year, speaker = halves(data["year"]), halves(data["person_id"])
    labels = {"speaker": speaker, "product": year ^ speaker, "document": rng.integers(2, size=len(data))}.get(by, year)
    formula, rows = "text ~ C(decade) + C(label)" if "decade" in by else "text ~ C(label)", []
    for name, cluster in CLUSTERS.items():
        words = res.vocab[seed % 16 : 2000 : 16] if name == "both" else res.vocab[seed % 64 : 2000 : 64]
        table = retest(res, formula, data.assign(label=labels), cluster, words).dropna()
        rates = {"p<.05": (table["p_value"] < 0.05).mean(), "p<.001": (table["p_value"] < 0.001).mean()}
        rows.append({"labels": by, "cluster": name, **rates})
    return rows


def planted_words(seed: int) -> Rows:
    """Those that a correction over 2,000 words would find, were the other words' p-values all 1."""
    planted = se.datasets.plant_drift(panel(), seed=seed)
    res = refit("text ~ half", planted.data, seed)
    tables = {name: res.update(cluster=by).drift(words=planted.truth["target"]) for name, by in CLUSTERS.items()}
    return [{name: (table["p_adjusted"] * 2000 / len(table) <= 0.05).sum() for name, table in tables.items()}]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labellings", type=int, default=16)
    parser.add_argument("--first-seed", type=int, default=1)
    arguments = parser.parse_args()
    reference_file("hansard_1935_2012.parquet")
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.labellings)
    rates = run_all(random_labels, itertools.product(LABELS, seeds)).groupby(["cluster", "labels"], sort=False)
    found = run_all(planted_words, [(seed,) for seed in seeds[:4]]).mean()
    print(rates.agg(["mean", "sem"]).round(4).to_string(), "\nPlanted words found, of 40", found.to_string(), sep="\n")
    targets = {
        f"labels by {labels}, {rate} at most {limit}": (row[rate], row[rate] <= limit)
        for labels, row in rates.mean().loc["both"].iterrows()
        for rate, limit in {"p<.05": 0.07, "p<.001": 0.003}.items()
    }
    share = found["both"] / found["speaker"]
    report(targets | {"planted words found, over those by speaker alone, at least 0.8": (share, share >= 0.8)})


if __name__ == "__main__":
    main()
