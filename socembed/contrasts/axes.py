"""Mean contexts of whole words, and axes between two sets of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from socembed.contexts.protocol import Contexts, profile
from socembed.drift.word_tests import DriftTests
from socembed.errors import InputError, counted, listing, warn
from socembed.text.targets import Target, spelled

_FEWEST_USES = 30
_LEAST_SIGNAL = 0.5  # the share of an axis's squared length that is not sampling noise
_MOST_ALIKE = 0.95  # the cosine between its poles


@dataclass(frozen=True)
class Axis:
    """`direction` and `origin` (dim,) put the first pole at -1 and the second at +1."""

    direction: np.ndarray
    origin: np.ndarray

    def positions(self, contexts: np.ndarray) -> np.ndarray:
        return np.asarray((contexts - self.origin) @ self.direction)


def reading_contexts(tests: DriftTests) -> Contexts:
    """What positions and cosines are read from: an encoder, or else the windows with grammatical words set aside."""
    return tests.windows.topical if tests.contexts is tests.windows else tests.contexts


def word_sets(tests: DriftTests, sets: Any, argument: str, example: str) -> list[list[Target]]:
    """Two lists of targets that have no form in common."""
    if isinstance(sets, Mapping) and len(sets) == 2:
        sets = list(sets.values())
    if isinstance(sets, str | Mapping | set) or not hasattr(sets, "__len__") or len(sets) != 2:
        raise InputError(f"{argument} takes {example}, not {sets!r}.")
    both = [tests.finder.several(own, f"A side of {argument}") for own in sets]
    forms = [{form for target in own for form in target.forms} for own in both]
    if shared := [spelled(form, tests.finder.vocabulary) for form in sorted(forms[0] & forms[1])]:
        raise InputError(f"Both sides of {argument} have {listing(shared)}. Choose one.")
    return both


def poles_of(tests: DriftTests, axis: Any) -> list[list[Target]]:
    return word_sets(tests, axis, "axis=", "two poles, such as (['poor', 'poverty'], ['rich', 'wealth'])")


def build_axis(tests: DriftTests, axis: Sequence[Any]) -> Axis:
    poles = poles_of(tests, axis)
    (low, low_halves), (high, high_halves) = (
        [np.mean(own, axis=0) for own in zip(*(_with_halves(tests, target) for target in pole), strict=True)]
        for pole in poles
    )
    direction = high - low
    if tests.contexts is tests.windows:  # the side on which a context stands tells of grammar, so both count alike
        direction = np.tile(direction.reshape(2, -1).mean(axis=0), 2)
    if not direction @ (high - low) > 0:
        raise InputError("The poles of the axis have the same contexts, or none. Choose other words.")
    first, second = high_halves - low_halves
    _check(poles, first @ second / max(((first + second) ** 2).sum() / 4, 1e-30), low, high)
    return Axis(2 * direction / (direction @ (high - low)), (low + high) / 2)


def _with_halves(tests: DriftTests, target: Target) -> tuple[np.ndarray, np.ndarray]:
    """The mean context (dim,), and those of every other use (2, dim). A concept's forms stay each other's contexts."""
    means, halves = [], []
    for form, n in zip(target.forms, target.counts, strict=True):
        places = tests.builder.places(Target(target.name, (form,), (n,)))
        by_half = profile(reading_contexts(tests).uses(places), np.arange(len(places)) % 2, 2)
        means.append(by_half.overall)
        halves.append(by_half.overall + by_half.excess)
    return np.average(means, axis=0, weights=target.counts), np.average(halves, axis=0, weights=target.counts)


def _check(poles: list[list[Target]], signal: float, low: np.ndarray, high: np.ndarray) -> None:
    names = [listing((target.name for target in pole), 3) for pole in poles]
    rare = [(name, n) for name, pole in zip(names, poles, strict=True) if (n := sum(t.n for t in pole)) < _FEWEST_USES]
    for name, n in rare:
        warn(f"The pole {name} is too rare for a steady axis: it has {counted(n, 'use')}. Add more common words to it.")
    alike = low @ high > _MOST_ALIKE * np.linalg.norm(low) * np.linalg.norm(high)
    if not rare and (signal < _LEAST_SIGNAL or alike):
        warn(
            f"The poles {names[0]} and {names[1]} are too alike: their contexts hardly differ beyond sampling noise, "
            "so positions on this axis mean little. Choose words that are used differently, or more of them."
        )
