"""False-positive rates of the robust test under random labels, refitting for every labelling."""

import argparse
import itertools
import os
import zlib

import numpy as np
import pandas as pd
from common import hansard, report
from runs import Rows, addresses, refit, run_all

# Each design's formula, cluster, and chances of the levels of `label` (None for a number).
DESIGNS = {
    "two groups": ("text ~ label", None, [0.5, 0.5]),
    "20-80 split": ("text ~ label", None, [0.2, 0.8]),
    "8 levels": ("text ~ label", None, [1 / 8] * 8),
    "trend": ("text ~ label", None, None),
    "interaction": ("text ~ modern * label", None, [0.5, 0.5]),
    "by president given decade": ("text ~ decade + label", "president", [0.5, 0.5]),
    "by member on Hansard": ("text ~ C(decade) + label", "person_id", [0.2, 0.8]),
}
LIMITS = {"p<.05": 0.065, "p<.001": 0.002, "any discovery": 0.15}


def random_labels(design: str, seed: int) -> Rows:
    formula, cluster, chances = DESIGNS[design]
    data = hansard().iloc[::5] if cluster == "person_id" else addresses().assign(modern=lambda d: d["year"] > 1900)
    rng = np.random.default_rng([seed, zlib.crc32(design.encode())])
    groups = np.arange(len(data)) if cluster is None else pd.factorize(data[cluster])[0]
    n = groups.max() + 1
    labels = rng.normal(size=n) if chances is None else rng.choice(len(chances), n, p=chances).astype(str)
    res = refit(formula, data.assign(label=labels[groups]), seed, cluster)
    table = res.drift("modern:label" if "*" in formula else "label", words=res.vocab[seed % 2 : 2000 : 2])
    p = table["p_value"].dropna()
    rates = {"p<.05": (p < 0.05).mean(), "p<.01": (p < 0.01).mean(), "p<.001": (p < 0.001).mean()}
    return [{"design": design, "words": len(p), **rates, "any discovery": float(table["significant"].any())}]


def calibration_targets(means: pd.DataFrame, errors: pd.DataFrame) -> dict[str, tuple[float, bool]]:
    return {
        f"{design}, {rate} at most {limit} within two standard errors": (
            means.loc[design, rate],
            means.loc[design, rate] <= limit + 2 * errors.loc[design, rate],
        )
        for design, (rate, limit) in itertools.product(means.index, LIMITS.items())
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labellings", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    arguments = parser.parse_args()
    designs = [name for name in arguments.designs if "Hansard" not in name or os.environ.get("SOCEMBED_REFERENCE_DATA")]
    if len(designs) < len(arguments.designs):
        print("Hansard is skipped: SOCEMBED_REFERENCE_DATA is not set.")
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.labellings)
    by_design = run_all(random_labels, itertools.product(designs, seeds)).groupby("design", sort=False)
    means, errors = by_design.mean(), by_design.sem()
    print(means.round(4).to_string(), "\nStandard errors, over labellings", errors.round(4).to_string(), sep="\n")
    report(calibration_targets(means, errors))


if __name__ == "__main__":
    main()
