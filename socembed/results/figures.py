"""A plot for each table worth seeing. Each takes `ax=` and returns the Axes."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from socembed.design.hypotheses import describe_values
from socembed.errors import InputError, check_choice, check_count, listing
from socembed.inference.family import as_list
from socembed.results.base import At
from socembed.results.testing import Testing
from socembed.results.uncertainty import Uncertainty
from socembed.results.words import Words

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_METRICS = {"cosine": "cosine similarity", "kl": "KL divergence", "euclidean": "Euclidean distance"}


class Figures(Testing, Words, Uncertainty):
    """The plots."""

    __slots__ = ()

    def plot_drift(self, term: str | None = None, *, k: int = 15, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """The first `k` rows of `drift(term, **options)`, with their intervals. By default, for the first term.

        Examples
        --------
        >>> len(res.plot_drift("decade", top=100, k=5).get_yticklabels())
        5
        """
        from socembed.report.plots.estimates import drift_plot

        check_count("k", k)
        table = self.drift(self._term(term), **options)
        title = f"Drift by {table['term'][0]}"
        if options.get("between") is not None:
            title += ", {} against {}".format(*options["between"])
        title += (
            f"{_where(options.get('at'))}: {table['significant'].sum():,} of {table['p_value'].count():,} significant"
        )
        measure = "Drift, with 95% interval (1 is as far as another word)"
        return drift_plot(table.head(k), title, "Euclidean distance" if "l2" in table else measure, ax)

    def plot_similarity(
        self,
        a: str,
        b: str | Iterable[str],
        *,
        by: str | None = None,
        at: At = None,
        metric: str = "cosine",
        rank: bool = False,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """`similarity` of one or more words `b` to `a`, across `by`. With `rank`, their rank among its neighbours.

        Examples
        --------
        >>> res.plot_similarity("tax", ["income", "peace"], by="decade", rank=True).get_xlabel()
        'decade'
        """
        from socembed.report.plots.estimates import level_plot

        by, others = self._covariate(by), as_list(b) if isinstance(b, Iterable) else [b]
        self._model.corpus.vocabulary.indices(others, "b")
        tables = [self.similarity(a, other, by=by, at=at, metric=metric) for other in others]
        table = pd.concat(_by_level(one, one.iloc[:, 0], other) for one, other in zip(tables, others, strict=True))
        table["absent"] = (table["n_a"] == 0) | (table["n_b"] == 0)
        measure = _METRICS[metric][0].upper() + _METRICS[metric][1:]
        if rank:
            table, measure = (
                table.drop(columns="conf_low").assign(estimate=table["rank"]),
                f"Rank by {_METRICS[metric]}",
            )
        elif table["conf_low"].notna().any():
            measure += ", with 95% interval"
        return level_plot(table, (f"Nearness to {a!r}{_where(at)}", by, measure), ax, rank)

    def plot_neighbors(
        self,
        word: str,
        *,
        by: str | None = None,
        levels: Sequence[Any] | None = None,
        metric: str = "cosine",
        k: int = 5,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The `k` nearest `neighbors` at each of the `levels` of `by`; by default, at those in which the word occurs.

        Examples
        --------
        >>> len(res.plot_neighbors("tax", by="party", k=3).texts)
        6
        """
        from socembed.report.plots.words import neighbor_plot

        by, model = self._covariate(by), self._model
        ids = [model.corpus.vocabulary.index(word)]
        if levels is None:
            every = model.design.levels_by(by, None)
            levels = [at[by] for at in every if model.uses(ids, model.design.documents_at(at, trends=False))[0]]
        if isinstance(levels, str) or not isinstance(levels, Iterable) or len(levels) == 0:
            raise InputError(f"levels= takes a list of values of {by!r}, not {levels!r}.")
        tables = (self.neighbors(word, at={by: x}, metric=metric, k=k).assign(level=x) for x in dict.fromkeys(levels))
        return neighbor_plot(pd.concat(tables), f"Nearest neighbours of {word!r}", by, metric, ax)

    def plot_graph(self, seeds: Iterable[str], *, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw `graph(seeds, **options)`, with the seeds marked.

        Examples
        --------
        >>> "tax" in [text.get_text() for text in res.plot_graph(["tax", "peace"], k=3).texts]
        True
        """
        from socembed.report.plots.words import graph_plot

        graph, filtered = (
            self.graph(seeds, **options),
            ", filtered by T-squared" * bool(options.get("t_squared_filter")),
        )
        return graph_plot(
            graph, f"Nearest pairs by {_METRICS[graph.graph['metric']]}{filtered}{_where(options.get('at'))}", ax
        )

    def plot_projection(
        self, words: Iterable[str], axis: Sequence[Iterable[str]], *, by: str | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """The positions from `project`, across `by`.

        Examples
        --------
        >>> res.plot_projection(["tax"], (["war"], ["budget"]), by="party").get_xlabel()
        'party'
        """
        from socembed.report.plots.estimates import level_plot

        table = self.project(words, axis, by=(by := self._covariate(by)))
        low, high = (listing(as_list(pole), 3) for pole in axis)
        labels = (f"From {low} (-1) to {high} (+1)", by, "Position, with 95% interval")
        return level_plot(_by_level(table, table.iloc[:, 1], table.iloc[:, 0]), labels, ax)

    def plot_placebo(
        self,
        term: str,
        *,
        n: int = 20,
        top: int | None = 2000,
        seed: int = 0,
        progress: bool = True,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The rates of `placebo` against their nominal levels. Points above the diagonal are a fault.

        Examples
        --------
        >>> res.plot_placebo("party", n=3, top=50, progress=False).get_xlabel()
        'Nominal level of the test'
        """
        from socembed.report.plots.checks import calibration_plot

        placebo = self._placebo(term, n, top, seed, progress)
        rates = placebo.rates(np.array([0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5]))
        return calibration_plot(rates, f"Placebo: {placebo.term}, shuffled by {placebo.shuffled_by}", ax)

    def plot_loss(self, *, ax: "Axes | None" = None) -> "Axes":
        """The loss during training, which should level off.

        Examples
        --------
        >>> res.plot_loss().get_xlabel()
        'Epoch'
        """
        from socembed.report.plots.checks import loss_plot

        diagnostics = self._model.diagnostics
        if not diagnostics.losses:
            raise InputError(f"method={self._facts.method!r} descends no loss. For chains, use plot_trace().")
        step = diagnostics.table["of"][0].split()[0]
        return loss_plot(diagnostics.losses, step, f"{self._facts.method}: {diagnostics.description}", ax)

    def plot_trace(self, quantity: str = "log likelihood", *, ax: "Axes | None" = None) -> "Axes":
        """Each chain's draws of "log likelihood", or of the worst-mixing "co-occurrence" or "cosine".

        Examples
        --------
        >>> import socembed as se
        >>> pairs = se.datasets.simulate_pairs(5000, n_words=10, dim=2).pairs
        >>> len(se.fit_pairs(pairs, dim=2, progress=False).plot_trace().lines)
        2
        """
        from socembed.report.plots.checks import trace_plot

        traces = self._model.diagnostics.traces
        if len(traces) == 0:
            raise InputError(f"method={self._facts.method!r} runs no chains. Use plot_loss(), or method='gibbs'.")
        table = self._model.diagnostics.table[: len(traces)]
        check_choice("quantity", quantity, table["quantity"].unique().tolist())
        row = table[table["quantity"] == quantity].sort_values("r_hat", na_position="first").iloc[-1]
        title = f"{row['of']}: R-hat {row['r_hat']:.3f}, effective sample size {row['ess_bulk']:,.0f}"
        return trace_plot(traces[row.name], title, quantity.capitalize(), ax)

    def plot_draws(
        self,
        word: Any,
        *,
        dims: tuple[int, int] = (0, 1),
        at: At = None,
        aligned: bool = True,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Two coordinates of `draws(word)`, a point per draw.

        Examples
        --------
        >>> import socembed as se
        >>> pairs = se.datasets.simulate_pairs(5000, n_words=10, dim=2).pairs
        >>> se.fit_pairs(pairs, dim=2, progress=False).plot_draws("w0", aligned=False).get_ylabel()
        'Coordinate 1'
        """
        from socembed.report.plots.checks import scatter_plot

        draws = self.draws(word, at=at, aligned=aligned)
        if not isinstance(dims, Sequence) or len(dims) != 2 or len(set(dims) & set(draws.columns)) != 2:
            raise InputError(f"dims={dims!r} must be two different coordinates, from 0 to {draws.shape[1] - 1}.")
        title = f"{self._facts.method}: {'raw ' * (not aligned)}draws of {word!r}{_where(at)}"
        return scatter_plot(draws[list(dims)], title, ax)

    def _term(self, name: str | None) -> str:
        if name is None and not self._model.design.terms:
            raise InputError("This plot compares levels, and the formula has no covariates. Fit again with one.")
        return self._model.design.terms[0].label if name is None else name

    def _covariate(self, name: str | None) -> str:
        """By default, the first."""
        design = self._model.design
        return design.find_term(self._term(None)).atoms[0].columns[0] if name is None else design.find_column(name)


def _where(at: At) -> str:
    return f" ({describe_values(at)})" if at else ""


def _by_level(table: pd.DataFrame, levels: pd.Series, series: Any) -> pd.DataFrame:
    return table.assign(level=levels, series=series)
