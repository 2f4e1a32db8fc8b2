"""Table 1 of the poster: how often 90% intervals cover the true co-occurrence probabilities."""

import argparse

from common import report
from runs import Rows, run_all

import socembed as se
from socembed.studies.poster import PUBLISHED_COVERAGE, PosterStudy, score_fit, study_tasks


def coverage(method: str, n: int, seed: int) -> Rows:
    return [score_fit(se.datasets.simulate_pairs(n, seed=seed), method, seed, draws=500)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1)
    tasks = study_tasks(PUBLISHED_COVERAGE.columns, PUBLISHED_COVERAGE.index, 10, parser.parse_args().first_seed)
    study = PosterStudy(run_all(coverage, tasks))
    for title, table in {
        "Coverage": study.table(),
        "Its standard error": study.runs.pivot_table("coverage", "method", "n", "sem").round(1),
        "Mean d_co to the truth": study.mean("d_co").round(4),
        "Share of fits that converged": study.mean("converged").round(2),
    }.items():
        print(f"\n{title}", table.to_string(), sep="\n")
    rates = study.mean("coverage").loc[["gibbs", "hmc"]].stack()
    report({f"{method} covers 86-94% at N = {n:,}": (rate, 86 <= rate <= 94) for (method, n), rate in rates.items()})


if __name__ == "__main__":
    main()
