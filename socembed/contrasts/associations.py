"""Cosines between mean contexts, by group: two word sets against two others, and a word against its neighbours."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from socembed.contexts.base import Contexts
from socembed.contrasts.axes import word_sets
from socembed.contrasts.groups import Groups, Means, average, contrast
from socembed.design.cells import At
from socembed.design.hypotheses import Adjusters, adjusting_terms, terms_held_fixed
from socembed.design.levels import By, term_levels, with_levels
from socembed.drift.clustering import clustered_by
from socembed.drift.word_tests import DriftTests
from socembed.errors import InputError, check_conf_level, check_count, joined, listing
from socembed.formula.terms import Term
from socembed.inference.regression import ONE_GIVEN
from socembed.text.places import Places
from socembed.text.targets import Target, word_targets

_LEAST_SIGNAL = 0.25  # of a mean's squared length, however much of it seems to be noise
_CANDIDATES, _USES_PER_CANDIDATE, _ENCODED_USES = 2000, 200, 50


def association_table(
    tests: DriftTests, targets: Any, attributes: Any, by: By, at: At, conf_level: float
) -> pd.DataFrame:
    """WEAT's difference of mean cosines, at each level of `by`."""
    sets = four_sets(tests, targets, attributes)
    if shared := {t.name for t in sets[0] + sets[1]} & {t.name for t in sets[2] + sets[3]}:
        raise InputError(f"{listing(sorted(shared))} cannot be both a target and an attribute.")
    inside, levels = tests.documents.design.documents_at(at), None if by is None else tests.documents.levels(by)
    codes = np.zeros(len(inside), np.int64)
    if levels is not None:
        tests, codes = clustered_by(tests, levels, tests.documents.clusters), levels.codes
    design = tests.documents.design
    groups = Groups(tests, codes, Adjusters.of(design, terms_held_fixed(design, levels) if levels else [*design.terms]))
    x, y, a, b = ([tests.places(word, inside) for word in words] for words in sets)

    def direction(places: Places) -> Means:
        means = groups.means(tests.contexts.topical, places)
        return means.map(partial(_unit_length, means=means))

    axis = average(map(direction, a)).less(average(map(direction, b)))
    # For each target word, the mean cosine with the first attributes less that with the second.
    leanings = [direction(places).map(lambda u, v: np.vecdot(u, v)[..., None], axis) for places in x + y]
    apart = average(leanings[: len(x)]).less(average(leanings[len(x) :]))
    found = contrast(lambda means: means[:, 0], apart, np.minimum(apart.clusters, axis.clusters))

    uses = np.array([np.bincount(codes[places.documents], minlength=codes.max() + 1) for places in x + y + a + b])
    names = np.array([target.name for words in sets for target in words], object)
    absent = [f"absent: {listing(names[counts == 0])}" if 0 in counts else "" for counts in uses.T]
    table = found.table(conf_level).assign(
        n=uses.sum(axis=0),
        p_value=found.p_value,
        effect_size=found.estimate / pd.DataFrame([leaning.estimate[:, 0] for leaning in leanings]).std().to_numpy(),
        note=[
            joined(*notes, axis.why_no_test) for notes in zip(absent, np.where(found.given, ONE_GIVEN, ""), strict=True)
        ],
        held_fixed=groups.others.held_fixed,
    )
    return table if levels is None else with_levels(table, pd.Series(levels.labels, name=levels.column))


def four_sets(tests: DriftTests, targets: Any, attributes: Any) -> list[list[Target]]:
    """The two sets of targets, and then the two of attributes."""
    example = "two lists of words, such as (['he', 'man'], ['she', 'woman'])"
    return word_sets(tests, targets, "targets=", example) + word_sets(tests, attributes, "attributes=", example)


def neighbor_contrast_table(
    tests: DriftTests, target: Target, term: Term, between: Sequence[Any] | None, k: int, conf_level: float
) -> pd.DataFrame:
    """The words whose cosine with the target differs most surely between two levels, by Bonferroni's bound."""
    check_count("k", k)
    check_conf_level(conf_level)
    tests, levels = tests.for_term(term), term_levels(tests.documents.design, term, between)
    if levels.size != 2:
        raise InputError(f"{term.label} has {levels.size} levels. Name two of them with between=(a, b).")
    design = tests.documents.design
    groups = Groups(tests, levels.codes % 3, Adjusters.of(design, adjusting_terms(design, term)))
    places = tests.places(target, levels.codes >= 0)
    means = groups.means(tests.contexts.topical, places)
    if np.isnan(means.estimate[:2]).any():
        raise InputError(f"{target.name!r} does not occur in both of {listing(levels.values)}, so nothing compares.")

    itself = {word for form in target.forms for word in form}
    ids = [i for i in np.flatnonzero(~tests.kinds.is_function)[:_CANDIDATES] if i not in itself]
    words = word_targets(tests.finder.vocabulary, ids)
    directions = _directions(tests, tests.windows.topical, words, _USES_PER_CANDIDATE)
    if tests.contexts.is_costly:  # it reads only the words that the windows put near
        by_windows = groups.means(tests.windows.topical, places).estimate[:2] @ directions.T
        words = [words[i] for i in np.unique(np.argsort(-by_windows)[:, : 2 * k])]
        directions = _directions(tests, tests.contexts, words, _ENCODED_USES)

    def cosines(contexts: np.ndarray) -> np.ndarray:
        return np.asarray(_unit_length(contexts, means)[:2] @ directions.T)

    found = contrast(lambda contexts: np.diff(cosines(contexts), axis=0)[0], means, means.clusters[:, :2].min(axis=1))
    first, second = cosines(means.estimate)
    table = found.table(1 - (1 - conf_level) / len(ids)).assign(
        n=[word.n for word in words],
        cosine_first=first,
        cosine_second=second,
        p_value=found.p_value,
        p_adjusted=np.minimum(found.p_value * len(ids), 1),
        note=means.why_no_test or np.where(found.given, ONE_GIVEN, ""),
    )
    table[["conf_low", "conf_high"]] = table[["conf_low", "conf_high"]].clip(-2, 2)  # as far as two cosines can differ
    table.insert(0, "word", [word.name for word in words])
    table.insert(1, "nearer_in", [levels.values[int(estimate > 0)] for estimate in found.estimate])
    # Of the words near it on one side, those that are most surely nearer there. `conf_level` does not choose them.
    bounds, sides = found.table(1 - 0.05 / len(ids)), []
    for cosine, sign, bound in ((first, -1, "conf_high"), (second, 1, "conf_low")):
        near = bounds.iloc[np.argsort(-cosine, kind="stable")[: 5 * k]]
        sides += list(near[sign * near["estimate"] > 0].sort_values([bound, "estimate"], ascending=sign < 0).index[:k])
    return table.loc[sides].reset_index(drop=True)


def _unit_length(contexts: np.ndarray, means: Means) -> np.ndarray:
    """(..., groups, dim), divided by their lengths without noise. Else a cosine would shrink where text is scarce."""
    whole = (means.estimate**2).sum(axis=-1)
    signal = np.maximum(whole - means.noise, _LEAST_SIGNAL * whole).clip(min=1e-30)
    # Without a fold, the square moves by twice that fold's product with the others.
    moved = signal - 2 * np.vecdot(contexts, means.estimate - contexts)
    return np.asarray(contexts / np.sqrt(np.maximum(moved, _LEAST_SIGNAL * signal))[..., None])


def _directions(tests: DriftTests, contexts: Contexts, words: list[Target], n_uses: int) -> np.ndarray:
    """(words, dim): mean contexts in the whole corpus, of unit length."""
    samples = (tests.documents.places(word).in_order(tests.documents.corpus, n_uses) for word in words)
    means = np.array([contexts.halves(places).overall for places in samples])
    return np.asarray(means / np.linalg.norm(means, axis=1, keepdims=True).clip(min=1e-30))
