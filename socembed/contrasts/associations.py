"""Cosines between mean contexts, by group: two word sets against two others, and a word against its neighbours."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from socembed.contexts.protocol import Contexts, profile
from socembed.contrasts.axes import reading_contexts, word_sets
from socembed.contrasts.means import Groups, Means, average, contrast
from socembed.design.cells import At
from socembed.design.hypotheses import describe_values
from socembed.design.levels import term_levels
from socembed.design.regrouping import Regrouped, other_terms, split_by
from socembed.drift.clustering import by_split
from socembed.drift.word_tests import DriftTests
from socembed.errors import InputError, check_count, listing
from socembed.formula.terms import Term
from socembed.text.places import Places
from socembed.text.targets import Target, word_targets

GIVEN = "one cluster, which the interval takes as given"
_LEAST_SIGNAL = 0.25  # of a mean's squared length, however much of it seems to be noise
_CANDIDATES, _USES_PER_CANDIDATE, _ENCODED_USES = 2000, 200, 50


def association_table(tests: DriftTests, targets: Any, attributes: Any, by: Hashable, at: At) -> pd.DataFrame:
    sets = _four_sets(tests, targets, attributes)
    words = [target for own in sets for target in own]
    if shared := {t.name for t in sets[0] + sets[1]} & {t.name for t in sets[2] + sets[3]}:
        raise InputError(f"{listing(sorted(shared))} cannot be both a target and an attribute.")
    design, splits = tests.documents.design, [] if by is None else [split_by(tests.documents, by)]
    inside = design.documents_at(at)
    tests = by_split(tests, splits[0], tests.documents.clusters) if splits else tests
    codes = splits[0].codes if splits else np.zeros(len(inside), np.int64)
    groups = Groups(tests.documents, Regrouped.of(design, other_terms(design, splits), codes))
    x, y, a, b = ([tests.builder.places(word, inside) for word in own] for own in sets)

    def direction(places: Places) -> Means:
        means = groups.means(groups.sample(reading_contexts(tests), places))
        return means.map(partial(_unit_length, means=means))

    axis = _difference(average(map(direction, a)), average(map(direction, b)))
    # For each target word, the mean cosine with the first attributes less that with the second.
    leanings = [direction(own).map(lambda u, v: np.vecdot(u, v)[..., None], axis) for own in x + y]
    apart = _difference(average(leanings[: len(x)]), average(leanings[len(x) :]))
    found = contrast(lambda own: own[:, 0], [apart], np.minimum(apart.clusters, axis.clusters))
    spread = pd.DataFrame([own.estimate[:, 0] for own in leanings]).std().to_numpy()
    uses = np.array([np.bincount(codes[own.documents], minlength=groups.design.n_groups) for own in x + y + a + b])
    absent = [listing(word.name for word, n in zip(words, own, strict=True) if n == 0) for own in uses.T]
    notes = [
        "; ".join(filter(None, [names and f"absent: {names}", GIVEN if given else "", axis.why_no_test]))
        for names, given in zip(absent, found.given, strict=True)
    ]
    table = found.table().assign(
        n=uses.sum(axis=0), p_value=found.p_value, effect_size=found.estimate / spread, note=notes
    )
    for split in splits:
        table.insert(0, split.column, split.values, allow_duplicates=True)
    return table.assign(held_fixed=groups.design.held_fixed)


def association_labels(tests: DriftTests, targets: Any, attributes: Any, at: At) -> tuple[str, str]:
    """A title and a name for a plot."""
    x, y, a, b = (listing((target.name for target in own), 2) for own in _four_sets(tests, targets, attributes))
    return f"Toward {a}, and away from {b}{f' ({describe_values(at)})' if at else ''}", f"{x} against {y}"


def _four_sets(tests: DriftTests, targets: Any, attributes: Any) -> list[list[Target]]:
    example = "two lists of words, such as (['he', 'man'], ['she', 'woman'])"
    return word_sets(tests, targets, "targets=", example) + word_sets(tests, attributes, "attributes=", example)


def neighbor_contrast_table(
    tests: DriftTests, target: Target, term: Term, between: Sequence[Any] | None, k: int
) -> pd.DataFrame:
    check_count("k", k)
    tests = tests.for_term(term)
    design, levels = tests.documents.design, term_levels(tests.documents.design, term, between)
    if len(levels.names) != 2:
        raise InputError(f"{term.label} has {len(levels.names)} levels. Name two of them with between=(a, b).")
    codes = np.where(levels.of_document < 0, 2, levels.of_document)
    groups = Groups(tests.documents, Regrouped.of(design, other_terms(design, [], term), codes))
    places = tests.builder.places(target, codes < 2)
    means = groups.means(groups.sample(reading_contexts(tests), places))
    if not means.weights[:2].all():
        raise InputError(f"{target.name!r} does not occur in both of {listing(levels.names)}, so nothing compares.")

    vocabulary, own = tests.finder.vocabulary, {word for form in target.forms for word in form}
    ids = [i for i in np.flatnonzero(~tests.kinds.is_function)[:_CANDIDATES] if i not in own]
    words = word_targets(vocabulary, ids)
    directions = _directions(tests, tests.windows.topical, words, _USES_PER_CANDIDATE)
    if tests.contexts is not tests.windows:  # an encoder reads only the words that the windows put near
        by_windows = groups.means(groups.sample(tests.windows.topical, places)).estimate[:2] @ directions.T
        words = [words[i] for i in np.unique(np.argsort(-by_windows)[:, : 2 * k])]
        directions = _directions(tests, tests.contexts, words, _ENCODED_USES)

    def cosines(contexts: np.ndarray) -> np.ndarray:
        return np.asarray(_unit_length(contexts, means)[..., :2, :] @ directions.T)

    found = contrast(lambda own: np.diff(cosines(own), axis=-2)[..., 0, :], [means], means.clusters[:, :2].min(axis=1))
    first, second = cosines(means.estimate)
    table = found.table(len(ids)).assign(
        n=[word.n for word in words],
        cosine_first=first,
        cosine_second=second,
        p_value=found.p_value,
        p_adjusted=np.minimum(found.p_value * len(ids), 1),
        note=means.why_no_test or np.where(found.given, GIVEN, ""),
    )
    table.insert(0, "word", [word.name for word in words])
    table.insert(1, "nearer_in", pd.Series(levels.names).iloc[(found.estimate > 0).astype(int)].to_numpy())
    # Of the words near it on one side, those that are most surely nearer there.
    sides = [
        table.iloc[np.argsort(-near, kind="stable")[: 5 * k]]
        .query(f"{sign} * estimate > 0")
        .sort_values([bound, "estimate"], ascending=sign < 0)
        .head(k)
        for near, sign, bound in ((first, -1, "conf_high"), (second, 1, "conf_low"))
    ]
    return pd.concat(sides, ignore_index=True)


def _unit_length(contexts: np.ndarray, means: Means) -> np.ndarray:
    """(..., groups, dim), divided by their lengths without noise. Else a cosine would shrink where text is scarce."""
    whole = (means.estimate**2).sum(axis=-1)
    signal = np.maximum(whole - means.noise, _LEAST_SIGNAL * whole).clip(min=1e-30)
    # Without a fold, the square moves by twice that fold's product with the others.
    moved = signal - 2 * np.vecdot(contexts, means.estimate - contexts)
    return np.asarray(contexts / np.sqrt(np.maximum(moved, _LEAST_SIGNAL * signal))[..., None])


def _difference(first: Means, second: Means) -> Means:
    return replace(first.map(np.subtract, second), clusters=np.minimum(first.clusters, second.clusters))


def _directions(tests: DriftTests, contexts: Contexts, words: list[Target], n_uses: int) -> np.ndarray:
    """(words, dim): mean contexts in the whole corpus, of unit length."""
    samples = (tests.documents.places(word).in_order(tests.documents.corpus, n_uses) for word in words)
    means = np.array([profile(contexts.uses(own), np.zeros(len(own), np.int64), 1).overall for own in samples])
    return np.asarray(means / np.linalg.norm(means, axis=1, keepdims=True).clip(min=1e-30))
