"""The simulation of the poster by Yrjänäinen, Boström, Jonasson and Magnusson."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from socembed._compute.progress import progress_bar
from socembed.api import d_co, fit_pairs
from socembed.datasets import SimulatedPairs, simulate_pairs
from socembed.errors import SocembedWarning, check_count
from socembed.studies.advi import ADVI_STEPS, advi_intervals

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The poster's Table 1, in percent.
PUBLISHED_COVERAGE = pd.DataFrame(
    [
        [91.1, 83.3, 88.9, 90.0, 91.1],
        [91.9, 88.8, 88.1, 85.8, 86.8],
        [92.0, 90.2, 87.8, 85.7, 86.2],
        [86.2, 84.0, 80.2, 78.8, 61.1],
    ],
    index=pd.Index(["gibbs", "hmc", "laplace", "mfvi"], name="method"),
    columns=pd.Index([1000, 5000, 20_000, 50_000, 100_000], name="n"),
)
_PUBLISHED_AS = dict.fromkeys(ADVI_STEPS, "mfvi")


@dataclass(frozen=True)
class PosterStudy:
    """`runs` has a row per `method`, size `n` and `dataset`, from `score_fit`."""

    runs: pd.DataFrame

    def mean(self, column: str) -> pd.DataFrame:
        """The mean of `coverage`, `d_co` or `converged` over the data sets: a row per method, a column per size."""
        return self.runs.pivot_table(column, "method", "n")

    def table(self) -> pd.DataFrame:
        """Table 1: how often 90% intervals cover the truth, in percent, beside the published figures."""
        ours = self.mean("coverage")
        published = PUBLISHED_COVERAGE.reindex([_PUBLISHED_AS.get(name, name) for name in ours.index])
        both = {"ours": ours, "published": published.set_axis(ours.index).reindex_like(ours)}
        return pd.concat(both, names=["source"]).swaplevel().sort_index().round(1)

    def plot_convergence(self, *, ax: "Axes | None" = None) -> "Axes":
        """Figure 3: the distance to the true probabilities, by the size of the data."""
        means = self.runs.groupby(["method", "n"], as_index=False)["d_co"].mean()
        ax = _by_size(means.assign(estimate=means["d_co"]), "Distance to the truth", "d_co", ax)
        ax.set_xscale("log")
        return ax

    def plot_pair(self, *, ax: "Axes | None" = None) -> "Axes":
        """Figure 4: one pair's probability in the first data set, with 90% intervals. The dashes are the truth."""
        first = self.runs[self.runs["dataset"] == self.runs["dataset"].iloc[0]]
        # Sizes as names set the methods' intervals side by side, where bands would cover each other.
        first = first.assign(n=first["n"].map("{:,}".format))
        ax = _by_size(first, "One word pair, and its true value (dashed)", "Probability, with 90% interval", ax)
        ax.axhline(first["probability"].iloc[0], color="black", linestyle="--", linewidth=1)
        return ax


def poster_study(
    sizes: Iterable[int] = tuple(PUBLISHED_COVERAGE.columns),
    *,
    methods: Iterable[str] = tuple(PUBLISHED_COVERAGE.index),
    n_datasets: int = 10,
    n_words: int = 100,
    dim: int = 5,
    draws: int = 500,
    seed: int = 1,
    progress: bool = True,
) -> PosterStudy:
    """Simulate word pairs from known vectors, and fit them with each method at each size.

    Parameters
    ----------
    sizes : list of int
        The numbers of pairs.
    methods : list of str
        Those of `fit_pairs`; or "advi" and "advi-long", mean-field by Stan's optimiser for 300 and 10,000 steps.
    n_datasets : int
        HMC is slow, so it gets a quarter of them.
    n_words, dim : int
        As in `datasets.simulate_pairs`.
    draws : int
        Per chain, of two.
    seed : int
        That of the first data set.
    progress : bool

    Returns
    -------
    PosterStudy
        With the poster's `table()`, `plot_convergence()` and `plot_pair()`.

    Examples
    --------
    >>> study = poster_study([1000], methods=["laplace"], n_datasets=1, n_words=10, dim=2, progress=False)
    >>> study.table().loc[("laplace", "published"), 1000].item()
    92.0
    """
    check_count("n_datasets", n_datasets)
    tasks, rows = study_tasks(sizes, methods, n_datasets, seed), []
    with progress_bar(progress) as bar:
        bar.stage("Fitting", 100)
        for method, n, dataset in tasks:
            rows.append(score_fit(simulate_pairs(n, n_words=n_words, dim=dim, seed=dataset), method, dataset, draws))
            bar.advance(len(rows) / len(tasks))
    return PosterStudy(pd.DataFrame(rows))


def study_tasks(sizes: Iterable[int], methods: Iterable[str], n_datasets: int, seed: int) -> list[tuple[str, int, int]]:
    """The (method, size, data set's seed) of each fit. HMC gets a quarter of the data sets."""
    sizes, tasks = list(sizes), []
    for method in methods:
        count = math.ceil(n_datasets / 4) if method == "hmc" else n_datasets
        tasks += [(method, int(n), seed + i) for n in sizes for i in range(count)]
    return tasks


def score_fit(simulated: SimulatedPairs, method: str, dataset: int, draws: int) -> dict[str, Any]:
    """A fit's coverage and distance to the truth, and its interval for the first pair."""
    options: dict[str, Any] = {"draws": draws, "warmup": 2 * draws // 5} if method in ("gibbs", "hmc") else {}
    dim = simulated.word_vectors.shape[1]
    if method in ADVI_STEPS:
        intervals, converged = advi_intervals(simulated, ADVI_STEPS[method], dataset, draws), math.nan
    else:
        with warnings.catch_warnings(action="ignore", category=SocembedWarning):  # `converged` keeps count
            res = fit_pairs(simulated.pairs, dim=dim, method=method, seed=dataset, progress=False, **options)
        intervals, converged = res.cooccurrence(0.9), float(res.glance()["converged"].item())
    table = simulated.truth.merge(intervals)
    return {
        "method": method,
        "n": len(simulated.pairs),
        "dataset": dataset,
        "coverage": 100 * table["probability"].between(table["conf_low"], table["conf_high"]).mean(),
        "d_co": d_co(table, simulated.truth),
        "converged": converged,
        "estimate": table["mean"][0],
        **table.loc[0, ["conf_low", "conf_high", "probability"]],
    }


def _by_size(table: pd.DataFrame, title: str, measure: str, ax: "Axes | None") -> "Axes":
    """A plot of each method's `estimate` against the size `n`."""
    from socembed.report.plots.paths import level_plot

    return level_plot(table.assign(series=table["method"], level=table["n"]), (title, "Observations", measure), ax)
