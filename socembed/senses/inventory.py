"""Which sense each use of a target has: found by grouping, renamed, or predicted from a coded sample."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, optimize, special, stats

from socembed._compute.interrupts import safely_interrupted
from socembed.drift.word_tests import DriftTests
from socembed.errors import InputError, UnknownNameError, as_list, check_count, counted, listing, noted, suggestion
from socembed.senses.shares import FEW_CODED, Outcomes, corrected_shares
from socembed.senses.sheets import ANY, Coding, as_name, label_key
from socembed.senses.uses import WIDTH, WordUses
from socembed.text.targets import Target

NO_CONTEXT = "(no context)"
_LEARN_FROM, _AT_ONCE = 4000, 10_000  # uses
_NOT_RANDOM = 1e-5  # a p-value
MOST_SENSES = 50
_COMPONENTS, _MOST_BY_DEFAULT, _STARTS = 20, 8, 5
_JUDGED_USES = 1500
_PENALTIES = (0.1, 0.3, 1.0, 3.0, 10.0)
_SLOPE_SD = 10.0  # of a prior that keeps the probabilities finite where the coded uses are perfectly separated


@dataclass(frozen=True)
class Axes:
    """`directions` (dim, size) are principal axes through `centre`, scaled so that points have mean square length 1."""

    centre: np.ndarray
    directions: np.ndarray

    @property
    def size(self) -> int:
        return int(self.directions.shape[1])

    def points(self, vectors: np.ndarray) -> np.ndarray:
        """(uses, size). A use without context lies at the centre."""
        return np.asarray((vectors - self.centre) @ self.directions * vectors.any(axis=1, keepdims=True))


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

    @property
    def sampling(self) -> np.ndarray:
        """The sampling weights of their documents."""
        return np.asarray(self.uses.tests.documents.weights[self.documents])


@dataclass(frozen=True)
class Guesses:
    """What a user's function said of the uses `numbers`, which stand for `weights` uses: `labels`, numbered from 0."""

    numbers: np.ndarray
    weights: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True)
class CodedSenses:
    """All that a model saves of coded senses. With the texts, `from_coding` gives them again.

    The coding's label `i` is the sense `names[merged[i]]`. `seed` is that of `find_senses`.
    """

    seed: int
    coding: Coding
    guesses: Guesses | None
    merged: np.ndarray
    names: list[str]


@dataclass(frozen=True)
class Inventory:
    """`senses` (uses,) has the position in `names` of each `described` use's sense: as coded, or else the likeliest.

    `drawn` are the uses that were grouped, with this `seed`. A sheet may have added others to them.
    """

    drawn: Described
    described: Described
    names: list[str]
    senses: np.ndarray
    outcomes: Outcomes
    seed: int
    coded: CodedSenses | None = None
    coding_notes: Sequence[str] = ()

    @property
    def uses(self) -> WordUses:
        return self.drawn.uses

    @property
    def shares(self) -> np.ndarray:
        return np.asarray(corrected_shares(self.outcomes, np.zeros(len(self.senses), np.int64))[0])


@safely_interrupted()
def find_senses(
    tests: DriftTests, target: Target, k: int | None, seed: int, saved: Mapping[str, CodedSenses]
) -> Inventory:
    """Groups of the target's uses, named "1", "2" and so on by size; or without `k`, its `saved` senses."""
    check_count("seed", seed, 0)
    if k is None and (coded := saved.get(WordUses(tests, target).key)):
        return from_coding(find_senses(tests, target, 1, coded.seed, {}), coded)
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
    axes = _learn_axes(vectors, weights[sample])
    points, has_context = _points(uses, axes, numbers)
    different = _count_different(points[sample])
    if k is not None and k > different:
        raise InputError(f"k={k} is too many: {target.name!r} has {counted(different, 'different context')}. Lower it.")
    centres = _learn_centres(vectors, points[sample], weights[sample], k, rng)

    groups = _nearest(points, centres)
    sizes = np.bincount(groups, weights * has_context)
    order = np.argsort(-sizes, kind="stable")
    names = [str(rank + 1) for rank in range(np.count_nonzero(sizes))]
    senses = np.where(has_context, np.argsort(order)[groups], len(names))
    if senses.max() == len(names):
        names.append(NO_CONTEXT)
    drawn = Described(uses, axes, numbers, weights, points)
    return Inventory(drawn, drawn, names, senses, Outcomes.exact(senses, len(names), weights, drawn.sampling), seed)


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


def labelled(inventory: Inventory, coding: Coding, predictions: Callable[[list[str]], Any] | None) -> Inventory:
    """The coding's labels as senses, from the largest down. They replace any earlier sheet's."""
    if len(coding.names) > MOST_SENSES:
        raise InputError(
            f"The sheet has {len(coding.names):,} different labels, and the most is {MOST_SENSES}. Put remarks in a "
            "column of their own."
        )
    coding, guesses = replace(coding, notes=coding.notes + _sample_notes(inventory.uses, coding)), None
    if predictions is not None:
        described = _including(inventory.drawn, coding.numbers)
        answers = _asked(predictions, inventory.uses.table(described.numbers, WIDTH)["passage"].tolist())
        if n_empty := answers.count(""):
            coding.notes.append(f"predictions= gave no label to {counted(n_empty, 'use')}. Those form a class.")
        ranks = pd.Series(answers).value_counts().index.get_indexer(answers)
        guesses = Guesses(described.numbers, described.weights, ranks.clip(max=MOST_SENSES))
    found = from_coding(
        inventory, CodedSenses(inventory.seed, coding, guesses, np.arange(len(coding.names)), coding.names)
    )
    order = np.argsort(-found.shares, kind="stable")
    return _recoded(found, np.argsort(order), [coding.names[i] for i in order])


def from_coding(inventory: Inventory, saved: CodedSenses) -> Inventory:
    """Every use's label is predicted from the coded ones: by its vector, or else by what the user's function said."""
    coding, guesses, drawn = saved.coding.among(inventory.uses.tested), saved.guesses, inventory.drawn
    if guesses is None:
        described = _including(drawn, coding.numbers)
        features = described.points
    else:
        kept = np.isin(guesses.numbers, drawn.uses.tested)
        points = _points(drawn.uses, drawn.axes, guesses.numbers[kept])[0]
        described = replace(drawn, numbers=guesses.numbers[kept], weights=guesses.weights[kept], points=points)
        features = np.eye(guesses.labels.max() + 1, dtype=np.float32)[guesses.labels[kept]]
    coded, truth = np.searchsorted(described.numbers, coding.numbers), coding.indicators
    predicted = predict_labels(features, coded, truth)
    errors = truth - predicted[coded]
    outcomes = Outcomes(predicted, described.weights, described.sampling, coded, errors, coding.weights)
    senses = predicted.argmax(axis=1)
    senses[coded] = (truth + predicted[coded] / 1000).argmax(axis=1)  # where coders tie, the prediction decides
    unmerged = replace(saved, merged=np.arange(len(coding.names)))
    found = Inventory(drawn, described, coding.names, senses, outcomes, saved.seed, unmerged, coding.notes)
    return _recoded(found, saved.merged, saved.names)


def _asked(predictions: Callable[[list[str]], Any], passages: list[str]) -> list[str]:
    """The function's label for each passage, in one spelling. It is empty where there is none."""
    wanted = f"predictions= takes a function from a list of passages, here {len(passages):,}, to a label for each"
    if not callable(predictions):
        raise InputError(f"{wanted}, not {predictions!r:.60}.")
    answers = as_list(predictions(passages))
    if len(answers) != len(passages):
        raise InputError(f"{wanted}. It returned {len(answers):,}.")
    if odd := [answer for answer in answers if not pd.api.types.is_scalar(answer)]:
        raise InputError(f"{wanted}. It returned values such as {odd[0]!r:.60}. Take the label out of each.")
    return [label_key(as_name(answer)) for answer in answers]


def _points(uses: WordUses, axes: Axes, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(uses, dim): their places on the axes. And (uses,): whether each has any context."""
    points, has_context = np.empty((len(numbers), axes.size), np.float32), np.empty(len(numbers), bool)
    for piece in (slice(start, start + _AT_ONCE) for start in range(0, len(numbers), _AT_ONCE)):
        vectors = uses.vectors(numbers[piece])
        points[piece], has_context[piece] = axes.points(vectors), vectors.any(axis=1)
    return points, has_context


def _recoded(inventory: Inventory, codes: np.ndarray, names: list[str]) -> Inventory:
    """The sense `i` becomes `names[codes[i]]`."""
    merger, old = np.eye(len(names), dtype=np.float32)[codes], inventory.outcomes
    outcomes = replace(old, predicted=old.predicted @ merger, errors=old.errors @ merger)
    coded = inventory.coded and replace(inventory.coded, merged=codes[inventory.coded.merged], names=names)
    return replace(inventory, names=names, senses=codes[inventory.senses], outcomes=outcomes, coded=coded)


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


def _sample_notes(uses: WordUses, coding: Coding) -> list[str]:
    notes, counts = [], coding.indicators.sum(axis=0)
    if rare := [name for name, n in zip(coding.names, counts, strict=True) if n < FEW_CODED]:
        notes.append(f"Fewer than {FEW_CODED} coded uses have the label {listing(rare)}. Merge a slip with rename().")
    positions = (np.searchsorted(uses.tested, coding.numbers) + 0.5) / len(uses.tested)
    if np.ptp(coding.weights) == 0 and stats.kstest(positions, "uniform").pvalue < _NOT_RANDOM:
        notes += noted(
            "The coded uses crowd in a part of the corpus, so they are hardly a random sample, and shares and tests "
            "may be biased. Code the rows of sample() in the order in which it gives them."
        )
    return notes


def _learn_axes(vectors: np.ndarray, weights: np.ndarray) -> Axes:
    centre, dim = np.average(vectors, axis=0, weights=weights), vectors.shape[1]
    centred = np.sqrt(weights / weights.sum())[:, None] * (vectors - centre)
    variances, directions = linalg.eigh(centred.T @ centred, subset_by_index=[max(dim - _COMPONENTS, 0), dim - 1])
    return Axes(centre.astype(np.float32), (directions / np.sqrt(max(variances.sum(), 1e-4))).astype(np.float32))


def _count_different(points: np.ndarray) -> int:
    return len(np.unique(points.round(3) + 0.0, axis=0))


def _learn_centres(
    vectors: np.ndarray, points: np.ndarray, weights: np.ndarray, k: int | None, rng: np.random.Generator
) -> np.ndarray:
    """(groups, size): the groups' centres. Without `k`, of the number whose mean silhouette is highest.

    Silhouettes are taken on the whole `vectors`. The leading components alone make chance groups look distinct.
    """
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.metrics import pairwise_distances, silhouette_samples

    seed = int(rng.integers(2**31))

    def centres(n_groups: int) -> np.ndarray:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # an empty group is left out later
            model = KMeans(n_groups, n_init=_STARTS, random_state=seed).fit(points, sample_weight=weights)
        return np.asarray(model.cluster_centers_)

    if k is not None:
        return centres(k)
    most = min(_MOST_BY_DEFAULT, _count_different(points), len(points) // 2)
    if most < 2:
        return centres(1)
    judged = rng.permutation(len(points))[:_JUDGED_USES]
    distances = pairwise_distances(vectors[judged])

    def silhouette(candidate: np.ndarray) -> float:
        groups = _nearest(points[judged], candidate)
        if np.ptp(groups) == 0:
            return -1.0
        return float(np.average(silhouette_samples(distances, groups, metric="precomputed"), weights=weights[judged]))

    return max(map(centres, range(2, most + 1)), key=silhouette)


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(uses,): the number of each point's centre."""
    return np.asarray((points @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1))


def predict_labels(points: np.ndarray, coded: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(uses, labels): probabilities, from `points` (uses, dim) and the `truth` (coded, labels) of those `coded`.

    Ridge regression gives scores, for a coded use from all the others. Their errors choose the penalty, and how far
    to trust the scores: where they tell nothing, every use gets the sample's shares.
    """
    prior = truth.mean(axis=0).clip(min=1e-9)
    if len(prior) == 1 or len(coded) < 3:
        return np.tile(prior.astype(np.float32), (len(points), 1))
    centre = points[coded].mean(axis=0)
    fits = [_ridge(points[coded] - centre, truth - prior, penalty) for penalty in _PENALTIES]
    coefficients, left_out = min(fits, key=lambda fit: ((fit[1] + prior - truth) ** 2).sum())

    def logits(slopes: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return np.asarray(slopes[0] * np.log(prior) + slopes[1] * scores)

    def loss(slopes: np.ndarray) -> float:
        penalty = (slopes[0] - 1) ** 2 / 2 + (slopes[1] / _SLOPE_SD) ** 2 / 2
        return float(penalty - (truth * special.log_softmax(logits(slopes, left_out), axis=1)).sum())

    slopes = optimize.minimize(loss, [1.0, 1.0], bounds=[(0, None), (0, None)]).x
    scores = points @ coefficients.astype(np.float32) - centre @ coefficients
    scores[coded] = left_out
    return np.asarray(special.softmax(logits(slopes, scores), axis=1), np.float32)


def _ridge(x: np.ndarray, y: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    """For centred `x` and `y`: the coefficients, and each row's prediction by a fit without that row."""
    solver = np.linalg.solve(x.T @ x + penalty * np.eye(x.shape[1]), x.T)
    coefficients, leverage = solver @ y, 1 / len(x) + (x * solver.T).sum(axis=1)
    return coefficients, y - (y - x @ coefficients) / (1 - leverage)[:, None]
