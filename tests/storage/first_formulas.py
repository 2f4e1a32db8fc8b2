"""Calls as the builds before format version 3 read them.

As a script it records their values. It needs the reader of those builds that commit 98a6867 has, which wrote
`first-formulas.json`. That commit took cr(), cc(), bs(), poly() and scale() from the package formulaic.
"""

import json
from pathlib import Path

import pandas as pd

DATA = pd.read_csv(Path(__file__).parents[1] / "formula" / "from_r" / "data.csv", parse_dates=["date"])
DATA["school"] = pd.Categorical(DATA["school"], ["none", "little", "some", "degree"], ordered=True)
UNCHANGED = [
    "I((gov == 1) & (female == True))",
    "I(~female | war)",
    "C(year // 20 * 20)",
    "I(year * 3 // 7 + year % 4 * 2)",
    "I(-share ** 2 / 2)",
    "I(share<-0.5)",
    "np.log(year)",
    "C(np.floor(year / 50))",
    "C(floor(gov))",
    "C(party, levels=['Lib', 'Lab', 'Con'])",
    "as.factor(party, levels=('Lib', 'Lab', 'Con',))",
    "factor(gov, Treatment(reference=1))",
    "C(party, contr.treatment('Lab'), levels=None)",
    "C(party, contr.helmert)",
    "C(date)",
    "bs(year, df=5, include_intercept=True, degree=2)",
    "bs(year, knots=[1930, 1960], lower_bound=1910, upper_bound=1990, extrapolation='clip')",
    "bs(year, knots=[1930, 1960], lower_bound=1910, upper_bound=1990, extrapolation='zero')",
    "bs(date, df=4)",
    "scale(share, ddof=0)",
    "bs(-year * (year > 1950), 5)",
    "cr(year, df=3)",
    "cr(year, knots=[1930, 1960], lower_bound=1910, upper_bound=1990)",
    "cr(year, df=2, lower_bound=1910, extrapolation='clip')",
    "cc(share, df=3)",
    "cc(year, df=2, lower_bound=1920, upper_bound=1970)",
    "standardize(year, rescale=False)",
    "center(share)",
    "poly(year, degree=2, raw=False)",
]
CHANGED = [
    "I(gov == 1 & female)",
    "I(gov == 2 & female)",
    "I(gov == 0 | female)",
    "I(female + war)",
    "I(female * war)",
    "ns(year, df=4)",
    "bs(year * (year > 1950), df=6)",
    "bs(year, df=3, degree=0)",
    "I(date - 1)",
    "I(school > 'little')",
    "relevel(factor(gov), 1)",
    "C(gov, contr.treatment(base=1))",
]


def coding(factor):
    if hasattr(factor, "levels"):
        return {"levels": repr([factor.levels, factor.reference]), "values": factor.codes(DATA).tolist()}
    return {"levels": None, "values": [float(f"{value:.11g}") for value in factor.values(DATA).ravel()]}


if __name__ == "__main__":
    from socembed.design import cells, formula

    lines = []
    for call in UNCHANGED + CHANGED:
        design = cells.build_design(formula.parse_as_earlier(f"text ~ {call}", DATA.assign(text=""), []), DATA)
        lines.append(f"{json.dumps(call)}: {json.dumps(coding(*design.factors.values()))}")
    with open("first-formulas.json", "x") as file:
        file.write("{\n" + ",\n".join(lines) + "\n}\n")
