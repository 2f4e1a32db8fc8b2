"""A word's path through time, by group, and which group moved first: a spline regression of its positions."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from socembed._compute.progress import Progress
from socembed.contrasts.axes import build_axis
from socembed.contrasts.positions import PositionDesign, Positions, end_words
from socembed.design.clusters import Clusters, Grouping, combined
from socembed.design.hypotheses import Adjusters, knots_of, spline, terms_held_fixed, with_intercept
from socembed.design.levels import By, Levels, shown, with_levels
from socembed.drift.clustering import clusters_between, clusters_of_levels
from socembed.drift.word_tests import DriftTests
from socembed.errors import InputError, check_conf_level, check_count, joined
from socembed.inference.corrections import adjust
from socembed.inference.regression import CONFOUNDED, ESTIMATE_COLUMNS, ONE_CLUSTER, Contrast, Regression, fieller
from socembed.text.targets import Target

_DF, _MOST_DF, _LEAST_DF = 5, 10, 3
_USES_PER_DF, _CLUSTERS_PER_DF = 20, 4
_FEWEST_USES, _FEWEST_CLUSTERS = 20, 4  # of a group that gets a curve
_FEWEST_NEAR = 5  # uses that a point of a curve must be worth
_LEAST_BAND_DF = 1.5
_LEAST_ERROR = 0.5  # as a share of that which independent uses would give, if they varied alike at all times
_MISFIT = 2.0  # the mean squared difference from a richer curve, in standard errors, at which that takes its place
_MOST_GROUPS = 20
_MOVED = 0.05  # a p-value
_CURVE_COLUMNS = [*ESTIMATE_COLUMNS, "n", "std_error", "p_value", "p_adjusted"]
_CURVE_COLUMNS += ["low_end", "high_end", "knots", "clusters", "held_fixed", "note"]
_NO_MOVE = "the word did not move beyond chance"


@dataclass(frozen=True)
class Curves:
    """Each group's curve. `points` (groups, levels, k) are the design rows at which the `regression` predicts them.

    `y` are the positions of the documents that it uses. `why_not` (groups, levels) says why a point is not estimated.
    No band rests on less than `least_error`. `knots` are the levels at which the spline has its inner knots.
    """

    regression: Regression
    y: np.ndarray
    points: np.ndarray
    predictions: Contrast
    least_error: np.ndarray
    why_not: np.ndarray
    knots: np.ndarray

    @classmethod
    def fit(
        cls, positions: Positions, by: Levels, groups: Levels, others: Adjusters, clusters: Clusters, df: int | None
    ) -> "Curves | str":
        """R's `position ~ ns(by, knots) * group + others`; or the reason why there is no curve."""
        level, group = by.codes[positions.documents], groups.codes[positions.documents]
        uses = np.bincount(group, positions.counts, groups.size)
        n_clusters = np.min([_count_by(group, way.codes[positions.documents], groups.size) for way in clusters.ways], 0)
        why_not = _out_of_reach(by, level, group, uses, n_clusters)
        has_curve = (why_not == "").any(axis=1)
        if not has_curve.any():
            return str(why_not[uses.argmax(), 0])

        rows = np.flatnonzero(has_curve[group])
        at_mean = others.centred(positions.documents[rows], (positions.weights * positions.counts)[rows])
        # A cluster counts once at each level, lest one author's burst of uses draw the knots to itself.
        occupied = np.unique([level[rows], clusters.ways[0].codes[positions.documents[rows]]], axis=1)[0]

        def with_df(df: int) -> Curves:
            basis = with_intercept(spline(by, knots := knots_of(occupied, df)))
            paths = np.einsum("gh,lk->glhk", np.eye(groups.size)[:, has_curve], basis).reshape(*why_not.shape, -1)
            regression = positions.regression(np.hstack([paths[group[rows], level[rows]], at_mean]), clusters, rows)
            points = np.pad(paths, [(0, 0), (0, 0), (0, at_mean.shape[1])])
            row_weights = regression.row_weights(points.reshape(why_not.size, -1))
            found = regression.weighted_sums(positions.values[rows], row_weights)
            inverse_n = (row_weights**2 / positions.counts[rows, None]).sum(axis=0)
            lacks = [np.isnan(found.estimate), inverse_n > 1 / _FEWEST_NEAR, ~(found.df >= _LEAST_BAND_DF)]
            reasons = np.select(lacks, [CONFOUNDED, "too few uses near here", "too few clusters near here"], "")
            reasons = np.where(why_not == "", reasons.reshape(why_not.shape), why_not)
            is_patchy = 2 * (reasons == "").sum(axis=1) < (why_not == "").sum(axis=1)
            reasons[is_patchy[:, None] & (reasons == "")] = "too few uses for most of this curve: try a lower df"
            found = replace(found, estimate=np.where(reasons.ravel() == "", found.estimate, np.nan))
            # Where nearly all uses have one sense, those at hand may happen to lack the other, and show no error.
            fitted = found.estimate.reshape(reasons.shape)[group[rows], level[rows]].repeat(positions.counts[rows])
            least_error = _LEAST_ERROR * np.sqrt(inverse_n * max(1 - pd.Series(fitted).var(ddof=0), 0))
            return cls(regression, positions.values[rows], points, found, least_error, reasons, knots[1:-1])

        if df is not None:
            return with_df(df)
        typical = np.average(np.array([uses, n_clusters])[:, has_curve], axis=1, weights=uses[has_curve])
        most = int(max(min(typical[0] // _USES_PER_DF, max(typical[1] // _CLUSTERS_PER_DF, _LEAST_DF), _MOST_DF), 1))
        plain, richest = with_df(min(_DF, most)), with_df(min(_MOST_DF, 3 * most))
        if not plain.misses(richest):
            return plain
        chosen = richest if most == _MOST_DF else with_df(most)
        if (chosen.why_not != "").sum() > (plain.why_not != "").sum() + why_not.size // 10:
            chosen = plain
        return chosen.allowing_for(richest)

    def misses(self, richer: "Curves") -> bool:
        """Whether the `richer` curves leave these by more than noise, as at a sharp turn."""
        found, other = self.predictions, richer.predictions
        return bool(pd.Series(((other.estimate - found.estimate) / found.error) ** 2).mean() > _MISFIT)

    def allowing_for(self, richer: "Curves") -> "Curves":
        """With bands that take in the mean squared bias of the smoothing, as the `richer` curves show it."""
        found, other = self.predictions, richer.predictions
        bias = np.fmax(pd.Series((other.estimate - found.estimate) ** 2 - other.error**2 + found.error**2).mean(), 0)
        return replace(self, least_error=np.fmax(self.least_error, np.sqrt(found.error**2 + bias)))


def _out_of_reach(
    by: Levels, level: np.ndarray, group: np.ndarray, uses: np.ndarray, n_clusters: np.ndarray
) -> np.ndarray:
    """(groups, levels): why a curve has no point, whatever its spline; or ''. `level` and `group` are by document."""
    why_not = np.full((len(uses), by.size), "", object)
    for number in np.flatnonzero(uses):
        why_not[number, : level[group == number].min()] = "before its first use"
        why_not[number, level[group == number].max() + 1 :] = "after its last use"
    why_not[_count_by(group, level, len(uses)) == 1] = f"used at only one level of {by.column}"
    why_not[n_clusters < _FEWEST_CLUSTERS] = f"too few clusters: a curve needs {_FEWEST_CLUSTERS}"
    why_not[uses < _FEWEST_USES] = f"too few uses: a curve needs {_FEWEST_USES}"
    return why_not


def _count_by(group: np.ndarray, codes: np.ndarray, n_groups: int) -> np.ndarray:
    """(groups,): the distinct `codes` in each."""
    return np.bincount(np.unique([group, codes], axis=1)[0], minlength=n_groups)


@dataclass(frozen=True)
class CurveQuestion:
    """What `curve`, `lead` and `uses` ask of any word. Without `group=`, the `groups` have one level and no column."""

    tests: DriftTests
    by: Levels
    groups: Levels
    design: PositionDesign
    axis: np.ndarray | None
    df: int | None

    @classmethod
    def of(
        cls, tests: DriftTests, by: By, group: By, axis: Sequence[Any] | None, df: int | None = None
    ) -> "CurveQuestion":
        levels = tests.documents.levels(by)
        levels.check_ordered("A curve needs an earlier and a later.")
        groups = Levels(None, pd.Index([""]), np.zeros_like(levels.codes))
        if group is not None:
            groups = tests.documents.levels(group, "group=")
        if groups.size > _MOST_GROUPS:
            raise InputError(
                f"group={groups.column!r} has {groups.size} values, and the most is {_MOST_GROUPS}. Pool them."
            )
        if group is not None and Grouping(None, groups.codes).lies_within(Grouping(None, levels.codes)):
            raise InputError(f"Each group of {groups.column!r} has one value of {levels.column!r}, so it has no curve.")
        if df is not None:
            check_count("df", df)
        design = PositionDesign.over(tests, levels)
        if axis is None:
            return cls(tests, levels, groups, design, None, df)
        return cls(tests, levels, groups, design.along_axes(), build_axis(tests, axis).direction, df)

    def positions(self, target: Target) -> Positions:
        return Positions(self.tests, self.design, target, axis=self.axis)

    @property
    def compared(self) -> list[Levels]:
        return [self.by, self.groups] if self.groups.size > 1 else [self.by]

    def others(self) -> Adjusters:
        design = self.tests.documents.design
        return Adjusters.of(design, terms_held_fixed(design, *self.compared), along=self.by)


def curve_table(question: CurveQuestion, targets: list[Target], conf_level: float) -> pd.DataFrame:
    """A row per target, group and level. A band is also about the curve's height, so a mean's clusters count."""
    check_conf_level(conf_level)
    tests, others = question.tests, question.others()
    of_groups = [clusters_of_levels(tests, groups) for groups in question.compared[1:]]
    clusters = combined([question.design.tests.documents.clusters, *of_groups, tests.documents.clusters])
    tests.prepare(targets, Progress())
    tables = [_curve(question, question.positions(target), others, clusters, conf_level) for target in targets]
    n_points, p_values = len(tables[0]), np.array([table["p_value"][0] for table in tables])
    table = pd.concat(tables, ignore_index=True).assign(
        p_adjusted=adjust(p_values).repeat(n_points),
        clusters=", ".join(map(str, clusters.columns)),
        held_fixed=others.held_fixed,
    )
    if clusters.why_no_test:
        table[["conf_low", "conf_high", "std_error"]] = np.nan
    group, level = np.divmod(table.index % n_points, question.by.size)
    labels = [
        pd.Series(one.labels[codes], name=one.column)
        for one, codes in zip(question.compared, (level, group), strict=False)
    ]
    table = with_levels(table.reindex(columns=_CURVE_COLUMNS), *labels)
    table.insert(0, "word", [target.name for target in targets for _ in range(n_points)])
    return table


def _curve(
    question: CurveQuestion, positions: Positions, others: Adjusters, clusters: Clusters, conf_level: float
) -> pd.DataFrame:
    """One word's rows, group by group."""
    by, groups, test = question.by, question.groups, positions.test
    point = (groups.codes * by.size + by.codes)[positions.places.documents]
    table = pd.DataFrame({"n": np.bincount(point, minlength=groups.size * by.size), "p_value": test.p_value})
    curves = Curves.fit(positions, by, groups, others, clusters, question.df)
    if isinstance(curves, str):
        return table.assign(note=curves)
    found, (low_end, high_end) = curves.predictions, end_words(positions)
    note = joined(clusters.why_no_test or test.note, _NO_MOVE if test.p_value >= _MOVED else "", others.note)
    return table.join(replace(found, error=np.fmax(found.error, curves.least_error)).table(conf_level)).assign(
        std_error=np.where(np.isnan(found.estimate), np.nan, found.error),
        low_end=low_end,
        high_end=high_end,
        knots=", ".join(str(shown(value)) for value in by.values[curves.knots]),
        note=[reason or note for reason in curves.why_not.ravel()],
    )


def lead_table(question: CurveQuestion, targets: list[Target], conf_level: float) -> pd.DataFrame:
    """A row per target and pair of groups."""
    check_conf_level(conf_level)
    tests, by, groups, others = question.tests, question.by, question.groups, question.others()
    if groups.size == 1:
        raise InputError("lead() compares groups. Name their column, as in group='party'.")
    clusters, rows = clusters_between(tests, groups, clusters_of_levels(tests, groups), by, others), []
    tests.prepare(targets, Progress())
    for target in targets:
        positions = question.positions(target)
        no_move = positions.test.note or (_NO_MOVE if positions.test.p_value >= _MOVED else "")
        curves = no_move or Curves.fit(positions, by, groups, others, clusters, question.df)
        n = np.bincount(groups.codes[positions.places.documents], minlength=groups.size)
        for pair in map(list, itertools.combinations(range(groups.size), 2)):
            found = {"note": curves} if isinstance(curves, str) else _lead(curves, pair, by, conf_level)
            if clusters.why_no_test and "estimate" in found:
                found = {"estimate": found["estimate"], "note": clusters.why_no_test}
            first, second = groups.values[pair]
            rows.append({"word": target.name, "first": first, "second": second, "n": n[pair].sum(), **found})
    table = pd.DataFrame(rows, columns=["word", "first", "second", *ESTIMATE_COLUMNS, "n", "p_value", "note"])
    table.insert(len(table.columns) - 1, "p_adjusted", adjust(table["p_value"].to_numpy(float)))
    return table.assign(held_fixed=others.held_fixed)


def _lead(curves: Curves, pair: list[int], by: Levels, conf_level: float) -> dict[str, Any]:
    """The area between two curves, over their mean rise. If one is the other shifted in time, that is the shift."""
    shared = np.flatnonzero((curves.why_not[pair] == "").all(axis=0))
    if len(shared) < 2:
        lacking = [reasons[0] for reasons in curves.why_not[pair] if (reasons != "").all()]
        return {"note": f"one group has no curve: {lacking[0]}" if lacking else "their curves do not overlap in time"}
    first, second = curves.points[pair][:, shared]
    area = np.trapezoid(first - second, by.positions[shared], axis=0)
    rise = (first[-1] - first[0] + second[-1] - second[0]) / 2
    found = curves.regression.contrast(curves.y, np.array([area, rise, area + rise]))
    low, high = fieller(found, conf_level)
    if np.isnan(found.error).any():
        return {"note": ONE_CLUSTER}
    heights = curves.predictions.estimate.reshape(curves.why_not.shape)[pair][:, shared].mean(axis=0)
    if abs(found.estimate[1]) < np.ptp(heights) / 2:
        return {"note": "the curves end too near where they begin to measure a lead"}
    # A lead opens a gap where the curves are steep, and none where they are flat.
    slopes = np.abs(np.gradient(heights, by.positions[shared]))
    flat = (first - second)[slopes <= np.median(slopes)].mean(axis=0) * np.ptp(by.positions[shared])
    standing = curves.regression.contrast(curves.y, flat[None])
    is_standing = standing.p_value[0] < _MOVED and standing.estimate[0] / found.estimate[0] > 0.5
    note = "the groups differ where the curves are flattest too, so this may be no lead" if is_standing else ""
    if np.isnan(low):
        low, high, note = -np.inf, np.inf, "the rise is too uncertain to bound the lead"
    estimate = found.estimate[0] / found.estimate[1]
    return {"estimate": estimate, "conf_low": low, "conf_high": high, "p_value": found.p_value[0], "note": note}
