"""Table 1 of the poster: how often 90% intervals cover the true co-occurrence probabilities."""

import argparse
import warnings

import pandas as pd
from common import report
from runs import Rows, run_all

import socembed as se

SIZES = [1000, 5000, 20_000, 50_000, 100_000]
PUBLISHED = {
    "gibbs": [91.1, 83.3, 88.9, 90.0, 91.1],
    "hmc": [91.9, 88.8, 88.1, 85.8, 86.8],
    "laplace": [92.0, 90.2, 87.8, 85.7, 86.2],
    "mfvi": [86.2, 84.0, 80.2, 78.8, 61.1],
}


def coverage(method: str, n: int, seed: int) -> Rows:
    simulated = se.datasets.simulate_pairs(n, seed=seed)
    options = {"chains": 2, "draws": 500, "warmup": 200} if method in ("gibbs", "hmc") else {}
    with warnings.catch_warnings(action="ignore", category=se.SocembedWarning):  # counted below
        res = se.fit_pairs(simulated.pairs, dim=5, method=method, seed=seed, progress=False, **options)
    table = res.cooccurrence(0.9).merge(simulated.truth)
    covered = 100 * table["probability"].between(table["conf_low"], table["conf_high"]).mean()
    figures = {"coverage": covered, "d_co": se.d_co(table, simulated.truth), "converged": res.glance()["converged"][0]}
    return [{"method": method, "n": n, **figures}]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1)
    first = parser.parse_args().first_seed
    tasks = [(m, n, first + i) for m in PUBLISHED for n in SIZES for i in range(3 if m == "hmc" else 10)]
    runs = run_all(coverage, tasks).groupby(["method", "n"])
    ours, published = runs["coverage"].mean().unstack(), pd.DataFrame(PUBLISHED, SIZES).T
    tables = {"coverage": ours, "published": published, "standard error": runs["coverage"].sem().unstack()}
    print(pd.concat(tables).swaplevel().sort_index(level=0, sort_remaining=False).round(1).to_string())
    print("\nMean d_co to the truth", runs["d_co"].mean().unstack().round(4).to_string(), sep="\n")
    print("\nShare of fits that converged", runs["converged"].mean().unstack().round(2).to_string(), sep="\n")
    rates = ours.loc[["gibbs", "hmc"]].stack()
    report({f"{method} covers 86-94% at N = {n:,}": (rate, 86 <= rate <= 94) for (method, n), rate in rates.items()})


if __name__ == "__main__":
    main()
