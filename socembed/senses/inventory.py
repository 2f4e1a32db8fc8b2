"""Which sense each use of a target has: found by grouping, renamed, or predicted from a coded sample."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from socembed._compute.interrupts import safely_interrupted
from socembed.drift.word_tests import DriftTests
from socembed.errors import InputError, UnknownNameError, check_count, counted, listing, noted, suggestion
from socembed.senses.grouping import MOST_SENSES, Axes, count_different, learn_axes, learn_centres, nearest
from socembed.senses.outcomes import FEW_CODED, Outcomes
from socembed.senses.prediction import predict_labels
from socembed.senses.shares import corrected_shares
from socembed.senses.sheets import ANY, Coding, as_name, read_coding
from socembed.senses.uses import WordUses, pieces
from socembed.text.targets import Target

NO_CONTEXT = "(no context)"
_LEARN_FROM = 4000
_NOT_RANDOM = 1e-5  # a p-value


@dataclass(frozen=True)
class Described:
    """Uses with rising `numbers`. Each stands for `weights` uses, and lies at `points` (uses, dim) on the `axes`."""

    uses: WordUses
    axes: Axes
    numbers: np.ndarray
    weights: np.ndarray
    points: np.ndarray

    @property
    def documents(self) -> np.ndarray:
        return np.asarray(self.uses.places.documents[self.numbers])


@dataclass(frozen=True)
class Inventory:
    """`senses` (uses,) has the position in `names` of each `described` use's sense: as coded, or else the likeliest.

    `drawn` are the uses that were grouped. A sheet may have added others to them.
    """

    drawn: Described
    described: Described
    names: list[str]
    senses: np.ndarray
    outcomes: Outcomes
    coding_notes: list[str]

    @property
    def uses(self) -> WordUses:
        return self.drawn.uses

    @property
    def shares(self) -> np.ndarray:
        return np.asarray(corrected_shares(self.outcomes, np.zeros(len(self.senses), np.int64))[0])


@safely_interrupted()
def find_senses(tests: DriftTests, target: Target, k: int | None, seed: int) -> Inventory:
    """Groups of the target's uses, named "1", "2" and so on from the largest down."""
    check_count("seed", seed, 0)
    if k is not None:
        check_count("k", k)
        if k > MOST_SENSES:
            raise InputError(f"k={k} is too many senses to read or test. The most is {MOST_SENSES}.")
    uses, rng = WordUses(tests, target), np.random.default_rng(seed)
    numbers, weights = uses.drawn()
    if len(numbers) == 0:
        raise InputError(f"{target.name!r} occurs only in repeated text. Use update(duplicates='keep').")
    sample = np.sort(rng.permutation(len(numbers))[:_LEARN_FROM])
    vectors = uses.vectors(numbers[sample])
    sample, vectors = sample[vectors.any(axis=1)], vectors[vectors.any(axis=1)]
    if len(sample) == 0:
        raise InputError(f"No use of {target.name!r} has another vocabulary word near it. Lower min_count.")
    axes = learn_axes(vectors, weights[sample])
    points, has_context = _points(uses, axes, numbers)
    different = count_different(points[sample])
    if k is not None and k > different:
        raise InputError(f"k={k} is too many: {target.name!r} has {counted(different, 'different context')}. Lower it.")
    centres = learn_centres(vectors, points[sample], weights[sample], k, rng)

    groups = np.concatenate([nearest(points[piece], centres) for piece in pieces(len(points))])
    sizes = np.bincount(groups, weights * has_context)
    order = np.argsort(-sizes, kind="stable")
    names = [str(rank + 1) for rank in range(np.count_nonzero(sizes))]
    senses = np.where(has_context, np.argsort(order)[groups], len(names))
    if senses.max() == len(names):
        names.append(NO_CONTEXT)
    drawn = Described(uses, axes, numbers, weights, points)
    return Inventory(drawn, drawn, names, senses, Outcomes.exact(senses, len(names), weights), [])


def renamed(inventory: Inventory, names: Any) -> Inventory:
    if not isinstance(names, Mapping | pd.Series):
        raise InputError(f"rename() takes a dict from senses to names, such as {{'1': 'electric'}}, not {names!r}.")
    new = {as_name(old): as_name(name) for old, name in names.items()}
    for old, name in new.items():
        if old not in inventory.names:
            hint = suggestion(old, inventory.names)
            raise UnknownNameError(f"{old!r} is not a sense.{hint} The senses are {listing(inventory.names, 50)}.")
        if name in ("", ANY):
            raise InputError(f"The sense {old!r} needs a name that is not empty, and not {ANY!r}.")
    codes, distinct = pd.factorize(pd.Series([new.get(name, name) for name in inventory.names]))
    return _recoded(inventory, codes, distinct.tolist())


def labelled(inventory: Inventory, sheet: pd.DataFrame) -> Inventory:
    """The sheet's labels as senses, from the largest down. They replace any earlier sheet's."""
    coding = read_coding(inventory.uses, sheet)
    described = _including(inventory.drawn, coding.numbers)
    coded, n_labels = np.searchsorted(described.numbers, coding.numbers), len(coding.names)
    if n_labels > MOST_SENSES:
        raise InputError(
            f"The sheet has {n_labels:,} different labels, and the most is {MOST_SENSES}. Put remarks in a column "
            "of their own."
        )
    predicted = predict_labels(described.points, coded, coding.labels, n_labels)
    outcomes = Outcomes(predicted, described.weights, coded, np.eye(n_labels)[coding.labels] - predicted[coded])
    senses = predicted.argmax(axis=1)
    senses[coded] = coding.labels
    notes = coding.notes + _sample_notes(inventory, coding)
    found = Inventory(inventory.drawn, described, coding.names, senses, outcomes, notes)
    order = np.argsort(-found.shares, kind="stable")
    return _recoded(found, np.argsort(order), [coding.names[i] for i in order])


def _points(uses: WordUses, axes: Axes, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(uses, dim): their places on the axes. And (uses,): whether each has any context."""
    points, has_context = np.empty((len(numbers), axes.size), np.float32), np.empty(len(numbers), bool)
    for piece in pieces(len(numbers)):
        vectors = uses.vectors(numbers[piece])
        points[piece], has_context[piece] = axes.points(vectors), vectors.any(axis=1)
    return points, has_context


def _recoded(inventory: Inventory, codes: np.ndarray, names: list[str]) -> Inventory:
    """The sense `i` becomes `names[codes[i]]`."""
    merger, old = np.eye(len(names), dtype=np.float32)[codes], inventory.outcomes
    outcomes = replace(old, predicted=old.predicted @ merger, errors=old.errors @ merger)
    return replace(inventory, names=names, senses=codes[inventory.senses], outcomes=outcomes)


def _including(drawn: Described, coded: np.ndarray) -> Described:
    """With the coded uses that were not drawn, as when the sheet is from a fit with another encoder.

    Each of those stands for itself, and so the drawn uses stand for that many fewer of the others.
    """
    further = np.setdiff1d(coded, drawn.numbers)
    if len(further) == 0:
        return drawn
    taken = len(further) / (len(drawn.uses.tested) - len(drawn.numbers))
    numbers = np.append(drawn.numbers, further)
    weights = np.append(drawn.weights - taken * (drawn.weights - 1), np.ones(len(further)))
    points, order = np.vstack([drawn.points, _points(drawn.uses, drawn.axes, further)[0]]), np.argsort(numbers)
    return replace(drawn, numbers=numbers[order], weights=weights[order], points=points[order])


def _sample_notes(inventory: Inventory, coding: Coding) -> list[str]:
    notes, tested = [], inventory.uses.tested
    if rare := [name for name, n in zip(coding.names, np.bincount(coding.labels), strict=True) if n < FEW_CODED]:
        notes.append(f"Fewer than {FEW_CODED} coded uses have the label {listing(rare)}. Merge a slip with rename().")
    positions = (np.searchsorted(tested, coding.numbers) + 0.5) / len(tested)
    if stats.kstest(positions, "uniform").pvalue < _NOT_RANDOM:
        notes += noted(
            "The coded uses crowd in a part of the corpus, so they are hardly a random sample, and shares and tests "
            "may be biased. Code the rows of sample() in the order in which it gives them."
        )
    return notes
