"""Axes between two sets of words, and the positions of words and of documents on them."""

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from socembed.design.cells import At, Design
from socembed.design.clusters import combined
from socembed.design.hypotheses import Hypothesis, orthonormal_basis, with_factor, with_intercept
from socembed.design.levels import By, levels_of, with_levels
from socembed.drift.clustering import clusters_of_levels
from socembed.drift.robust import robust_test
from socembed.drift.units import CorpusShift, UnitBuilder, Units
from socembed.drift.word_tests import DriftTests
from socembed.errors import InputError, UnknownNameError, as_list, check_conf_level, counted, joined, listing, warn
from socembed.inference.corrections import adjust
from socembed.inference.regression import (
    CONFOUNDED,
    ESTIMATE_COLUMNS,
    ONE_CLUSTER,
    Regression,
)
from socembed.text.places import find_places
from socembed.text.targets import Target, spelled

_FEWEST_USES = 30
_LEAST_SIGNAL = 0.5  # the share of an axis's squared length that is not sampling noise
_MOST_ALIKE = 0.95  # the cosine between its poles


@dataclass(frozen=True)
class Axis:
    """`direction` and `origin` (dim,) put the first pole at -1 and the second at +1."""

    direction: np.ndarray
    origin: np.ndarray
    note: str

    def positions(self, contexts: np.ndarray) -> np.ndarray:
        return np.asarray((contexts - self.origin) @ self.direction)


def word_sets(
    tests: DriftTests, sets: Any, argument: str, example: str, find: Callable[[Any, str], list[Target]] | None = None
) -> list[list[Target]]:
    """Two lists of targets that have no form in common. `find` takes the place of `TargetFinder.several`."""
    if isinstance(sets, Mapping) and len(sets) == 2:
        sets = list(sets.values())
    if isinstance(sets, str | Mapping | set) or not hasattr(sets, "__len__") or len(sets) != 2:
        raise InputError(f"{argument} takes {example}, not {sets!r}.")
    both = [(find or tests.finder.several)(words, f"A side of {argument}") for words in sets]
    forms = [{form for target in side for form in target.forms} for side in both]
    if shared := [spelled(form, tests.finder.vocabulary) for form in sorted(forms[0] & forms[1])]:
        raise InputError(f"Both sides of {argument} have {listing(shared)}. Choose one.")
    return both


def poles_of(tests: DriftTests, axis: Any) -> list[list[Target]]:
    """A word that has one of the user's vectors, but is not in the vocabulary, is a target without forms."""

    def find(asked: Any, argument: str) -> list[Target]:
        if tests.windows.look_up is None or tests.contexts.is_costly or isinstance(asked, Mapping):
            return tests.finder.several(asked, argument)
        vocabulary, items = tests.finder.vocabulary, as_list(asked)
        plain = [word for word in items if isinstance(word, str) and not set(word) & set("*? ")]
        absent = [word for word in dict.fromkeys(plain) if vocabulary.spelling(word) not in vocabulary.words]
        vectors = tests.windows.look_up(list(map(vocabulary.spelling, absent))) if absent else np.zeros((0, 0))
        given = [absent[i] for i in np.flatnonzero(vectors.any(axis=1))]
        others = [item for item in items if not (isinstance(item, str) and item in given)]
        found = tests.finder.several(others, argument) if others or not given else []
        return found + [Target(word, (), ()) for word in given]

    try:
        return word_sets(tests, axis, "axis=", "two poles, such as (['poor', 'poverty'], ['rich', 'wealth'])", find)
    except UnknownNameError as error:
        if not tests.documents.corpus.keep_places or tests.contexts.is_costly:
            raise
        remedy = "A saved model lacks the other words of vectors=. Give them back with load(path, data, vectors=...)."
        raise UnknownNameError(f"{error} {'Nor is it in vectors=.' if tests.windows.look_up else remedy}") from None


def build_axis(tests: DriftTests, axis: Sequence[Any]) -> Axis:
    """The axis between two poles' mean contexts; or, if the texts lack a word of theirs, between their own vectors."""
    poles = poles_of(tests, axis)
    if all(target.forms for pole in poles for target in pole):
        (low, high), note = _pole_contexts(tests, poles), ""
    else:
        low, high = (np.tile(np.mean([_own_vector(tests, target) for target in pole], axis=0), 2) for pole in poles)
        note = "the poles are the words' given vectors, since the texts have too few uses of one"
    direction = tests.contexts.without_grammar(high - low)
    if not direction @ (high - low) > 0:
        raise InputError("The poles of the axis have the same contexts, or none. Choose other words.")
    return Axis(2 * direction / (direction @ (high - low)), (low + high) / 2, note)


def _own_vector(tests: DriftTests, target: Target) -> np.ndarray:
    """(dim of one side,): the mean of the user's vectors for the target's words."""
    windows, ids = tests.windows.topical, [word for form in target.forms for word in form]
    assert windows.look_up is not None
    vectors = windows.context_vectors[ids] if ids else windows.look_up([tests.finder.vocabulary.spelling(target.name)])
    if not vectors.any():
        raise InputError(f"vectors= lacks {target.name!r}, and the texts lack another pole. Choose other words.")
    return np.asarray(windows.placed(vectors[vectors.any(axis=1)]).mean(axis=0))


def _pole_contexts(tests: DriftTests, poles: list[list[Target]]) -> tuple[np.ndarray, np.ndarray]:
    """Each pole's mean context. It warns if their difference is mostly noise."""
    low, high = (np.mean([_mean_and_halves(tests, target) for target in pole], axis=0) for pole in poles)
    (difference, first_half, second_half), low, high = high - low, low[0], high[0]
    names = [listing((target.name for target in pole), 3) for pole in poles]
    sizes = [sum(target.n for target in pole) for pole in poles]
    for name, n in zip(names, sizes, strict=True):
        if n < _FEWEST_USES:
            uses = counted(n, "use")
            warn(f"The pole {name} is too rare for a steady axis: it has {uses}. Add more common words to it.")
    signal = first_half @ second_half / max(((first_half + second_half) ** 2).sum() / 4, 1e-30)
    alike = low @ high > _MOST_ALIKE * np.linalg.norm(low) * np.linalg.norm(high)
    if min(sizes) >= _FEWEST_USES and difference.any() and (signal < _LEAST_SIGNAL or alike):
        warn(
            f"The poles {names[0]} and {names[1]} are too alike: their contexts hardly differ beyond sampling noise, "
            "so positions on this axis mean little. Choose words that are used differently, or more of them."
        )
    return low, high


def _mean_and_halves(tests: DriftTests, target: Target) -> np.ndarray:
    """(3, dim): the mean context, and those of every other use. A concept's forms stay each other's contexts."""
    forms = (Target(target.name, (form,), (n,)) for form, n in zip(target.forms, target.counts, strict=True))
    profiles = [tests.contexts.topical.halves(tests.places(form)) for form in forms]
    return np.average([[profile.overall, *profile.means] for profile in profiles], axis=0, weights=target.counts)


def axis_scores(tests: DriftTests, axis: Sequence[Any], around: Target | None) -> tuple[np.ndarray, np.ndarray]:
    """Each (documents,): their positions on an axis, and the numbers of words or uses that those rest on."""
    line, contexts, n_documents = build_axis(tests, axis), tests.contexts.topical, len(tests.table.frame)
    if around is None:
        profile, n = contexts.document_profile()
    else:
        places = find_places(tests.documents.corpus, around)
        profile = contexts.profile(places, places.documents, n_documents)
        n = np.bincount(places.documents, minlength=n_documents)
    return np.where(profile.sizes >= 1, line.positions(profile.means), np.nan), n


def projection_table(
    tests: DriftTests, words: Any, axis: Sequence[Any], by: Any, at: At, relative: bool, conf_level: float
) -> pd.DataFrame:
    """A position is linear in the word's contexts, so its uncertainty can be taken between clusters."""
    check_conf_level(conf_level)
    targets, line, of_fit = tests.finder.several(words, "words="), build_axis(tests, axis), tests
    tests, columns = _with_covariates(tests, [by] if isinstance(by, pd.Series) else as_list(by))
    design = tests.documents.design
    terms = [term for term in design.terms if term.columns & set(columns)]
    builder = UnitBuilder(tests.contexts.topical, tests.documents)
    shift = builder.shift.means @ line.direction[:, None]
    combinations = itertools.product(*(design.levels_by(column, at) for column in columns))
    levels = [{name: value for part in parts for name, value in part.items()} for parts in combinations]
    settings = [{**level, **(at or {})} for level in levels]
    marks = [design.documents_at(values, trends=False) for values in settings]

    tables, results = [], []
    for target in targets:
        units = builder.units(target, places := of_fit.places(target))
        units = replace(units, y=line.positions(units.y + units.mean)[:, None], mean=0.0)
        n = np.array([marked[places.documents].sum() for marked in marks])
        found = (
            _positions(design, units, shift, [*settings, settings[n.argmax()]], conf_level)
            if n.any()
            else pd.DataFrame()
        )
        found = found.reindex(index=np.flatnonzero(n), columns=[*ESTIMATE_COLUMNS, "note", "baseline"]).reindex(
            range(len(n))
        )
        tables.append(found.assign(word=target.name, n=n, note=found["note"].where(n > 0, "absent")))
        if terms:
            corpus = CorpusShift(shift, np.zeros_like(shift)) if relative else None
            results.append(robust_test(units, _any_difference(design, design.columns_of(terms), at), corpus))

    table, labels = pd.concat(tables, ignore_index=True), pd.DataFrame(levels * len(targets))
    labels = labels.astype({name: levels_of(design, name, design.frame[name]).labels.dtype for name in labels})
    if results:
        p_values = np.array([test.p_value for test in results])
        table = table.assign(p_value=p_values.repeat(len(levels)), p_adjusted=adjust(p_values).repeat(len(levels)))
        table["note"] = list(map(joined, table["note"], np.repeat([test.note for test in results], len(levels))))
    table["note"] = [joined(note, line.note) for note in table["note"]]
    names = ["n", *ESTIMATE_COLUMNS, *(["p_value", "p_adjusted"] if results else []), "note"]
    names += ["baseline"] if relative else []
    return pd.concat([table["word"], with_levels(table[names], *(values for _, values in labels.items()))], axis=1)


def _with_covariates(tests: DriftTests, by: list[By]) -> tuple[DriftTests, list[Any]]:
    """The tests with clusters for `by`, and with a design in which each is a covariate; and those covariates' names."""
    documents, design, columns, choices = tests.documents, tests.documents.design, [], []
    for one in by:
        if isinstance(one, Hashable) and (
            one in documents.design.formula.columns or one in [a.label for a in documents.design.factors]
        ):
            columns.append(documents.design.find_column(one))
            choices += [documents.clusters_of(term) for term in documents.design.terms if columns[-1] in term.columns]
        else:
            levels = documents.levels(one)
            design = with_factor(design, levels)
            columns.append(design.terms[-1].label)
            choices.append(clusters_of_levels(tests, levels))
    if documents.chosen is not None:
        tests = tests.clustered(combined([*choices, documents.clusters]))
    if design is not documents.design:
        tests = DriftTests(replace(tests.documents, design=design), tests.contexts, tests.windows)
    return tests, list(dict.fromkeys(columns))


def _any_difference(design: Design, columns: np.ndarray, at: At) -> Hypothesis:
    """That the marked `columns` of the design have no effect, given the rest; or none where the others are as `at`."""
    tested, others = design.cells.matrix[:, columns], with_intercept(design.cells.matrix[:, ~columns])
    if not at:
        return Hypothesis(others, tested)
    there = _rows_at(design, np.arange(len(tested)), at)[:, columns]
    contrasts = orthonormal_basis((there - there.mean(axis=0)).T)
    return Hypothesis(np.hstack([others, tested @ linalg.null_space(contrasts.T)]), tested @ contrasts)


def _rows_at(design: Design, cells: np.ndarray, values: At) -> np.ndarray:
    """The design rows of some `cells`, were their covariates set to these values."""
    frame = design.frame_at(values).iloc[design.cells.first_documents[cells]]
    return design.matrix(design.bases(frame), len(frame))


def _positions(design: Design, units: Units, shift: np.ndarray, settings: list[At], conf_level: float) -> pd.DataFrame:
    """A row for each of the covariates' `settings`: a word's position, and the baseline from the corpus's `shift`.

    A position is the mean prediction for the word's units, were they all at that setting. Uses in a party that has one
    president, say, cannot be carried to another decade, and would spoil every level. So that mean is over the units
    whose prediction at the commonest setting, which comes last, rests on no single cluster, unless hardly any does.
    """
    x, ways = with_intercept(design.cells.matrix[units.cell]), units.groupings[:2]
    if np.ptp(ways[0]) == 0:
        return pd.DataFrame({"note": "occurs in too few clusters"}, range(len(settings) - 1))
    baseline = shift[units.cell] + np.average(units.y - shift[units.cell], axis=0, weights=units.weight)
    regression = Regression(x, units.weight, ways)
    *rows, commonest = (with_intercept(_rows_at(design, units.cell, values)) for values in settings)
    overlaps = regression.rests_on_several(commonest)
    weights = units.weight * (overlaps | (len(np.unique(ways[0][overlaps])) < 2))
    mean_rows = np.average(rows, axis=1, weights=weights)
    found = regression.contrast(units.y[:, 0], mean_rows)
    table = found.table(conf_level).assign(baseline=regression.row_weights(mean_rows).T @ baseline[:, 0])
    is_lone = np.isnan(found.error) | (found.given & (len(ways) == 1))
    table.loc[is_lone & table["estimate"].notna(), ["conf_low", "conf_high"]] = -np.inf, np.inf
    if units.why_no_test:
        table[["conf_low", "conf_high"]] = np.nan
    share = f"other terms as in {weights.sum() / units.weight.sum():.0%} of the data; the rest do not overlap"
    notes = [CONFOUNDED, ONE_CLUSTER, f"{ONE_CLUSTER} of one column, which the interval takes as given"]
    return table.assign(
        note=np.select([table["estimate"].isna(), is_lone, found.given], notes, "" if weights.all() else share)
    )
