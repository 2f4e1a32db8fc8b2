"""When did a word change? The split that parts its positions best. The summary's dates come from here too."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from socembed._compute.kernels import for_each, sum_by
from socembed._compute.progress import Progress
from socembed.contrasts.positions import PositionDesign, Positions
from socembed.design.documents import Documents
from socembed.design.factors import Categorical
from socembed.design.hypotheses import Hypothesis, terms_held_fixed
from socembed.design.levels import By, Levels, shown, term_levels
from socembed.drift.explanation import most_distinct
from socembed.drift.intervals import as_change
from socembed.drift.robust import robust_estimate
from socembed.drift.word_tests import DriftTests, StoredTests
from socembed.errors import check_conf_level
from socembed.formula.terms import Term
from socembed.inference.corrections import adjust
from socembed.inference.regression import ESTIMATE_COLUMNS, t_quantile
from socembed.text.targets import Target

_FEW_LEVELS = 4
STORY_COLUMNS = ["where", "rose", "fell"]
_LEAST_SHARE = 0.05  # of the weight, on each side of a split
_LEAST_CLUSTERS = 4  # on each side: with fewer, one author's habits would win the search
_FAR_BETTER = 1.5  # times the sum of squares
_COMES_BACK = "neither a step nor a line fits: it turns back; see curve()"
_NOTES = {
    "none": "no change was found, so the date means nothing",
    "line": "a line fits better: this is steady drift, and the date only its middle",
    "unclear": "a line fits as well: this may be steady drift, and no change point",
    "step": "",
}


@dataclass(frozen=True)
class Splits:
    """The levels at which a step may come, and the sum of squares of the positions that each would explain."""

    levels: np.ndarray
    explained: np.ndarray

    @classmethod
    def of(cls, positions: Positions, by: Levels) -> "Splits":
        """There are none for a word that occurs at one level."""
        level, weights = by.codes[positions.documents], positions.weights * positions.counts
        if len(splits := np.unique(level)[1:]) == 0:
            return cls(splits, splits)
        model, root = positions.design.plain.adjust(positions.cells, weights), np.sqrt(weights)
        columns = np.column_stack([root, model.residuals(root * positions.unscaled), model.nuisance])
        later = sum_by(level, columns, root)[::-1].cumsum(axis=0)[::-1][splits]
        information = later[:, 0] - (later[:, 2:] ** 2).sum(axis=1)
        explained = later[:, 1] ** 2 / np.where(information > 1e-9 * weights.sum(), information, np.inf)

        counts = []
        for way in positions.design.tests.documents.tested_clusters.ways:
            spans = pd.Series(level).groupby(way.codes[positions.documents])
            counts.append(np.searchsorted(np.sort(spans.min()), splits))
            counts.append(spans.ngroups - np.searchsorted(np.sort(spans.max()), splits))
        clusters, share = np.min(counts, axis=0), later[:, 0] / weights.sum()
        balance = np.where(clusters >= min(_LEAST_CLUSTERS, clusters.max()), np.minimum(share, 1 - share), -1)
        allowed = balance >= min(_LEAST_SHARE, balance.max())
        return cls(splits[allowed], explained[allowed])

    @property
    def best(self) -> int:
        return int(self.levels[self.explained.argmax()])


def change_point_table(tests: DriftTests, targets: list[Target], by: By, conf_level: float) -> pd.DataFrame:
    """A row per target: the first level after the best split, within the splits that fit about as well."""
    check_conf_level(conf_level)
    levels = tests.documents.levels(by)
    levels.check_ordered("A change point needs an earlier and a later.")
    design = PositionDesign.over(tests, levels)
    tests.prepare(targets, Progress())
    rows = [
        {"word": target.name, **_change(Positions(tests, design, target), levels, conf_level)} for target in targets
    ]
    table = pd.DataFrame(rows, columns=["word", *ESTIMATE_COLUMNS, "n", "p_value", "change", "shape", "note"])
    table.insert(6, "p_adjusted", adjust(table["p_value"].to_numpy(float)))
    return table.assign(held_fixed=", ".join(term.label for term in terms_held_fixed(tests.documents.design, levels)))


def _change(positions: Positions, by: Levels, conf_level: float) -> dict[str, Any]:
    design, test, splits = positions.design, positions.test, Splits.of(positions, by)
    if len(splits.levels) == 0:
        return {"n": len(positions.places), "shape": "", "note": f"occurs at fewer than two levels of {by.column}"}
    level = by.codes[design.cells.first_documents]
    step = Hypothesis(design.plain.nuisance, 1.0 * (level[:, None] >= splits.best))
    size = robust_estimate(positions.units, step, design.builder.shift)

    # The step and the line, each free of the other terms and of unit length: a square of theirs is a sum of squares.
    weights, present = positions.weights * positions.counts, np.unique(by.codes[positions.documents])
    shapes = [
        shape.adjust(positions.cells, weights).effect / np.sqrt(weights)[:, None] for shape in (step, design.plain)
    ]
    shapes = weights[:, None] * np.hstack(shapes) / np.sqrt(weights @ np.hstack(shapes) ** 2).clip(min=1e-30)
    x = np.hstack([step.nuisance, step.tested, design.plain.tested])[positions.cells]
    regression = positions.regression(x, design.tests.documents.clusters)
    found = regression.weighted_sums(positions.unscaled, shapes @ [[1, 1], [0, -1]])

    line = found.estimate[0] - found.estimate[1]

    low, high, shape = present[1], present[-1], "none"
    if test.p_value < 0.05:  # the step's sum of squares less the line's has the sign of this contrast (Hotelling 1940)
        is_clear, is_step = found.p_value[1] < 0.05, np.abs(found.estimate[0]) > abs(line)
        shape = "step" if len(present) == 2 or (is_clear and is_step) else "line" if is_clear else "unclear"
    curve = design.flexible.adjust(positions.cells, weights).tested.T @ (np.sqrt(weights) * positions.unscaled)
    if comes_back := shape != "none" and curve @ curve > _FAR_BETTER * max(found.estimate[0] ** 2, line**2):
        shape = "unclear"
    if test.p_value < 1 - conf_level and found.error[0] > 0:
        # Hansen's (2000) likelihood ratio. The search leaves out the edges, so an interval that reaches one goes on.
        error = found.error[0] * t_quantile(conf_level, found.df[0]) / t_quantile(conf_level, np.inf)
        near = splits.explained.max() - splits.explained <= -2 * np.log(1 - np.sqrt(conf_level)) * error**2
        low, high = low if near[0] else splits.levels[near][0], high if near[-1] else splits.levels[near][-1]
    row = dict(zip(ESTIMATE_COLUMNS, by.values[[splits.best, low, high]], strict=True))
    row |= {"n": len(positions.places), "p_value": test.p_value, "change": as_change(size.estimate / size.length)}
    if test.note:
        return row | {"conf_low": None, "conf_high": None, "shape": "", "note": test.note}
    return row | {"shape": shape, "note": _COMES_BACK if comes_back else _NOTES[shape]}


def with_stories(
    shown: pd.DataFrame, tests: DriftTests | StoredTests, targets: list[Target], terms: Sequence[Term]
) -> pd.DataFrame:
    """Rows of a drift table, with the `STORY_COLUMNS` filled in where significant. Noise would make a story too."""
    by_name, table = {target.name: target for target in targets}, shown.assign(**dict.fromkeys(STORY_COLUMNS, ""))
    for term in terms:
        rows = table.index[(table["term"] == term.label) & table["significant"]]
        told = [by_name[name] for name in table.loc[rows, "word"]]
        if told and isinstance(tests, StoredTests):
            table.loc[rows, STORY_COLUMNS] = tests.rows(term.label, told)[STORY_COLUMNS].to_numpy()
        elif told:
            story = partial(_story, tests.with_texts(), term, _story_levels(tests.with_texts().documents, term))
            table.loc[rows, STORY_COLUMNS] = [story(told[0]), *for_each(story, told[1:])]  # the first prepares for all
    return table


def _story_levels(documents: Documents, term: Term) -> Levels:
    """If the term has an order, the levels that `change_point` would take for it."""
    levels, atom = term_levels(documents.design, term), term.atoms[0]
    if not levels.ordered or documents.design.frame[list(atom.columns)].isna().any(axis=None):
        return replace(levels, ordered=False)
    return documents.levels(atom.label if isinstance(documents.design.factors[atom], Categorical) else atom.columns[0])


def sides_of(tests: DriftTests, term: Term, target: Target, between: Sequence[Any] | None) -> Levels:
    """The levels that `explain` compares. Along a scale, those before the word's change point and those after."""
    levels = term_levels(tests.design, term, between)
    is_trend = not isinstance(tests.design.factors[term.atoms[0]], Categorical)
    if (
        between is None
        and (is_trend or levels.size > _FEW_LEVELS)
        and (scale := _story_levels(tests.documents, term)).ordered
    ):
        return _split(tests, scale, target) or levels
    return levels


def _split(tests: DriftTests, levels: Levels, target: Target) -> Levels | None:
    splits = Splits.of(Positions(tests, PositionDesign.over(tests, levels), target), levels)
    if len(splits.levels) == 0:
        return None
    date = shown(levels.values[splits.best])
    return Levels(
        levels.column, pd.Index([f"before {date}", f"{date} on"]), (levels.codes >= splits.best).astype(np.int64)
    )


def _story(tests: DriftTests, term: Term, levels: Levels, target: Target) -> tuple[str, str, str]:
    """A drift in brief: where it is, and the context words that rose and fell there."""
    sides = _split(tests, levels, target) if levels.ordered else levels
    return ("", "", "") if sides is None else most_distinct(tests.for_term(term), term, sides, target)
