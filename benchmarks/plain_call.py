"""The call with no `cluster=`: its error rates under labels that go with authors or times, and its power."""

import argparse
import itertools
import os
import zlib
from functools import cache

import numpy as np
import pandas as pd
from common import hansard, report
from runs import Rows, addresses, refit, retest, run_all

import socembed as se

# What the labels are drawn for, by corpus. "document" needs no clusters.
UNITS = {
    "addresses": ["president", "president, a tenth flipped", "year", "five years", "document"],
    "Hansard": ["person_id", "debate_id", "year", "five years", "document"],
}
FORMULAS = {"alone": "text ~ C(label)", "beside decade": "text ~ C(decade) + C(label)"}
# The corpus, the groups that go whole into one half, and the share of a word's uses that change there.
PLANTINGS = [
    ("addresses", None, 0.5),
    ("addresses", "president", 0.5),
    ("addresses", "president", 0.9),
    ("Hansard", "person_id", 0.25),
    ("Hansard", "debate_id", 0.5),
]


@cache
def corpus(name: str) -> pd.DataFrame:
    """Of Hansard, every third speech."""
    return addresses() if name == "addresses" else hansard().dropna(subset="person_id").iloc[::3]


@cache
def fitted(name: str) -> se.Results:
    return refit("text ~ 1", corpus(name), seed=0)


def random_labels(name: str, unit: str, model: str, seed: int) -> Rows:
    res, rng = fitted(name), np.random.default_rng([seed, zlib.crc32(unit.encode())])
    data = pd.DataFrame(res.data)
    derived = {"five years": (data["year"] + seed) // 5, "document": np.arange(len(data))}
    groups = pd.factorize(derived[unit] if unit in derived else data[unit.split(",")[0]])[0]
    labels = (rng.permutation(groups.max() + 1) % 2)[groups]
    if "flipped" in unit:
        labels ^= rng.random(len(data)) < 0.1
    table = retest(res, FORMULAS[model], data.assign(label=labels), "auto", res.vocab[seed % 10 : 2000 : 10])
    p = table["p_value"].dropna()
    rates = {"p<.05": (p < 0.05).mean(), "significant": (table["p_adjusted"].dropna() <= 0.05).mean()}
    return [{"corpus": name, "unit": unit, "model": model, **rates, "clusters": table["clusters"].iloc[0]}]


def planted_words(name: str, by: str | None, share: float, seed: int) -> Rows:
    """Found at a false discovery rate of 5% over 2,000 words, were the other words' p-values all 1."""
    planted, rng = se.datasets.plant_drift(corpus(name), by=by, share=share, seed=seed), np.random.default_rng(seed)
    res = refit("text ~ 1", planted.data, seed)
    data, words = pd.DataFrame(res.data), planted.truth["target"].tolist()
    groups = np.arange(len(data)) if by is None else pd.factorize(data[by])[0]
    irrelevant = {f"random_{n}": rng.integers(n, size=len(data)) for n in (3, 20, 60)}
    irrelevant["batch"] = (2 * rng.integers(10, size=groups.max() + 1))[groups] + (data["half"] == "planted")
    tables = {
        "right": retest(res, "text ~ half", data, [by] if by else [], words),
        "auto": retest(res, "text ~ half", data, "auto", words),
        "irrelevant": retest(res, "text ~ half", data.assign(**irrelevant), "auto", words),
    }
    found = {kind: (table["p_adjusted"] * 2000 / len(table) <= 0.05).sum() for kind, table in tables.items()}
    return [{"planting": f"{name}, by {by or 'document'}, {share:.0%} of uses", **found}]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labellings", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1)
    arguments = parser.parse_args()
    names = list(UNITS) if os.environ.get("SOCEMBED_REFERENCE_DATA") else ["addresses"]
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.labellings)
    tasks = [(name, *rest) for name in names for rest in itertools.product(UNITS[name], FORMULAS, seeds)]
    by_design = run_all(random_labels, tasks).groupby(["corpus", "unit", "model"], sort=False)
    rates = by_design.agg(
        rate=("p<.05", "mean"),
        error=("p<.05", "sem"),
        significant=("significant", "mean"),
        clusters=("clusters", lambda own: own.value_counts().to_dict()),
    )
    tasks = [(*planting, seed) for planting in PLANTINGS if planting[0] in names for seed in seeds[:6]]
    found = run_all(planted_words, tasks).groupby("planting", sort=False).mean()
    print(rates.round(4).to_string(), "\nPlanted words found, of 40", found.round(1).to_string(), sep="\n")

    targets = {}
    for (name, unit, model), rate in rates["rate"].dropna().items():
        limit = 0.1 if unit == "five years" else 0.07
        targets[f"{name}, by {unit}, {model}: p < .05 at most {limit}"] = (rate, rate <= limit)
    for planting, row in found[found["right"] >= 10].iterrows():
        share = row[["auto", "irrelevant"]].min() / row["right"]
        targets[f"{planting}: found over what the right clusters find, at least 0.85"] = (share, share >= 0.85)
    report(targets)


if __name__ == "__main__":
    main()
