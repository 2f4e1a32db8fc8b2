"""The fits behind the fixtures `release-0.1-formulas*` and `version-5*`, and the questions recorded beside them.

As a script it writes into the current folder, under the name that it is given. Commit 98a6867 wrote
`release-0.1-formulas*`, in format version 3. A fixture is never written again.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import socembed as se

FIXTURES = Path(__file__).parents[1] / "fixtures"
SMALL = {"dim": 4, "min_count": 5, "subsample": None, "progress": False}
FITS = {
    "curves": {
        "formula": "text ~ ns(year, df=2) + bs(age, df=4) + poly(share, 2) + cr(income, df=2) + cc(month, df=2)",
        "cluster": ["author", "desk"],
        "epochs": 3,
    },
    "groups": {
        "formula": "text ~ relevel(party, ref='b') * I(share > median(share)) + cut(scale(age), c(-1.6, 0, 9))"
        " + is.na(region) + I(date >= 2000)",
        "cluster": "author",
        "method": "map",
        "tokenizer": "social",
    },
}
AT = {"curves": {"year": 1993.5, "age": 41.5, "share": 0.3, "income": 99, "month": 14}, "groups": {"age": 60.5}}


def corpus():
    """`formats.csv` with more covariates. Two rows lack a value."""
    data, rng = pd.read_csv(FIXTURES / "formats.csv"), np.random.default_rng(1)
    data["age"] = rng.integers(20, 70, 120)
    data["share"] = rng.integers(0, 100, 120) / 100
    data["income"] = rng.integers(1, 9, 120) ** 2
    data["month"] = rng.integers(1, 13, 120)
    data["region"] = rng.choice(np.array(["north", "south", None]), 120)
    data["date"] = pd.to_datetime(data["year"].astype(str))
    data["desk"] = [f"desk {row % 20}" for row in range(120)]
    data.loc[3, "text"] = None
    data.loc[5, "share"] = None
    return data


def answers(res, at):
    drift = res.drift().sort_values(["term", "word"])
    drift = drift[drift["word"].isin(["cell", "sea0", "law1"])]
    return {
        "nobs": res.nobs,
        "columns": res.data.columns.tolist(),
        "terms": drift["term"].tolist(),
        "p_value": drift["p_value"].tolist(),
        "estimate": drift["estimate"].tolist(),
        "vector": res.vectors().loc["cell"].tolist(),
        "vector at": res.vectors(at).loc["cell"].tolist(),
    }


def write(prefix):
    found = {}
    for name, options in FITS.items():
        res = se.fit(data=corpus(), **options, **SMALL)
        for suffix, with_texts in [("", True), ("-without-texts", False)]:
            res.save(path := f"{prefix}-{name}{suffix}.socembed", corpus=with_texts, columns=["sex"])
            found[path] = answers(se.load(path), AT[name])

    # A model whose formula has the meaning that the first builds gave it, saved again.
    se.load(FIXTURES / "version-1-formulas.socembed").save(f"{prefix}-saved-again.socembed", corpus=True)
    with open(f"{prefix}.json", "x") as file:
        file.write(json.dumps(found) + "\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    write(sys.argv[1])
