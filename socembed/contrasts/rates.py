"""Did they just use the word more? Its rate at each level, and the words whose rates depend on a term.

Counts are of the texts as they are. Copies of a text are in one cluster.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from socembed._compute.kernels import crossed, for_each, offsets, sum_by
from socembed.design.cells import Cells, Design
from socembed.design.clusters import combined
from socembed.design.documents import Documents
from socembed.design.factors import Categorical
from socembed.design.hypotheses import (
    Adjusters,
    Hypothesis,
    build_hypothesis,
    last_columns,
    shapes,
    term_of,
    terms_held_fixed,
)
from socembed.design.levels import By, Levels, crossed_levels, evenly_pooled, term_levels, with_levels
from socembed.drift.clustering import clusters_of_levels
from socembed.drift.shares import ShareTest, ShareUnits
from socembed.drift.table import Decision
from socembed.drift.word_tests import DriftTests, Question
from socembed.errors import InputError, check_conf_level, joined
from socembed.formula.terms import Term
from socembed.inference.corrections import adjust
from socembed.inference.proportions import documents_showing, level_means, score_interval
from socembed.inference.regression import CONFOUNDED, ESTIMATE_COLUMNS, ONE_GIVEN, Contrast, Regression
from socembed.text.corpus import Corpus
from socembed.text.places import find_places
from socembed.text.targets import Target

PER = 10_000  # words
_TESTED_DF = 4
_FEWEST_USING = 3  # clusters
_LEAST_DF = 6  # of a ratio's interval; what it lacks, it borrows
_ENTRIES_AT_ONCE = 2_000_000
_FEWEST_CLUSTERS = 2  # of a level that is to be the highest or the lowest of several


def document_counts(corpus: Corpus, targets: list[Target]) -> sparse.csc_array:
    """(documents, targets)."""
    found = [find_places(corpus, target).documents for target in targets]
    counted = [np.unique(documents, return_counts=True) for documents in found]
    documents, counts = (np.concatenate(parts) for parts in zip(*counted, strict=True))
    bounds = offsets(np.array([len(some) for some, _ in counted]))
    return sparse.csc_array((counts, documents, bounds), (corpus.tokens.n_documents, len(targets)), float)


def rate_table(
    tests: DriftTests, targets: list[Target], by: By, group: By, conf_level: float, pooled: bool = False
) -> pd.DataFrame:
    """A row per target and combination of levels that has text. For a plot, a scale is `pooled` into periods."""
    check_conf_level(conf_level)
    documents, everything = tests.documents, np.arange(tests.documents.corpus.tokens.n_documents)
    compared = [documents.levels(given, name) for given, name in ((by, "by="), (group, "group=")) if given is not None]
    choices = [clusters_of_levels(tests, levels, is_step=True) for levels in compared]
    clusters = combined([*(replace(choice, too_few=None) for choice in choices), documents.clusters])
    ways = [way.codes for way in tests.clustered(clusters).documents.tested_clusters.ways]
    counts, lengths = document_counts(documents.corpus, targets).toarray(), documents.corpus.tokens.lengths * 1.0

    tested = {}
    if by is not None:
        others = Adjusters.of(documents.design, terms_held_fixed(documents.design, *compared))
        p_values, notes = _rate_tests(tests.clustered(combined(choices)), compared, others, counts)
        tested = {"p_value": p_values, "p_adjusted": adjust(p_values), "held_fixed": others.held_fixed, "note": notes}
        if pooled and compared[0].is_scale:
            compared[0] = evenly_pooled(compared[0], ways[0])

    level, labels = crossed_levels(compared[::-1], everything)
    sizes, n_words = documents.weights * lengths, np.bincount(level, lengths)
    found = level_means(documents.weights[:, None] * counts, sizes, level, ways)
    effective = np.bincount(level, sizes) ** 2 / np.bincount(level, documents.weights * sizes)
    low, high = score_interval(found, effective, documents_showing(counts, lengths, level), conf_level)
    numbers = {"estimate": found.estimate, "conf_low": low, "conf_high": high, "std_error": found.error}
    table = pd.DataFrame({name: PER * values.T.ravel() for name, values in numbers.items()})
    target, row = np.divmod(np.arange(len(table)), len(n_words))
    table = table.assign(n=sum_by(level, counts).T.ravel().astype(int), n_words=n_words.astype(int)[row])
    table = table.join(pd.DataFrame({"note": "", **tested}, range(len(targets))).iloc[target].set_axis(table.index))
    table["note"] = list(map(joined, np.where(found.given.T.ravel(), ONE_GIVEN, ""), table.pop("note")))
    table = with_levels(table, *(values.iloc[row] for values in labels[::-1]))
    return pd.concat([pd.Series([targets[i].name for i in target], name="word"), table], axis=1)


def _rate_tests(
    tests: DriftTests, compared: list[Levels], others: Adjusters, counts: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """Whether the rates depend on the first of the `compared`, given any second and the `others`."""
    design, by = tests.documents.design, compared[0]
    if len(compared) == 1 and (term := term_of(design, by)) and isinstance(design.factors[term.atoms[0]], Categorical):
        cells, hypothesis = design.cells, build_hypothesis(design, term)  # the very question of `keywords`
    else:
        codes, firsts = crossed(*(levels.codes for levels in compared))
        tested = shapes(by, _TESTED_DF)[by.codes[firsts]]
        groups = [np.eye(levels.size)[levels.codes[firsts]] for levels in compared[1:]]
        cells = others.with_groups(codes, np.hstack([*groups, tested]))
        hypothesis = last_columns(cells, tested.shape[1])
    found = _word_tests(tests.documents, _units(tests.documents, cells), hypothesis, sparse.csc_array(counts))
    return found["p_value"].to_numpy(), found["note"].tolist()


def _units(documents: Documents, cells: Cells) -> ShareUnits:
    ways = [way.codes for way in documents.tested_clusters.ways]
    return ShareUnits.of(documents.corpus.tokens.lengths * 1.0, documents.weights, cells.of_document, ways)


def _word_tests(
    documents: Documents, units: ShareUnits, hypothesis: Hypothesis, counts: sparse.csc_array
) -> pd.DataFrame:
    """A row per column of `counts`: `n_clusters`, `p_value` and `note`. Clusters without the word are evidence too."""
    test, sums = ShareTest(units, hypothesis), (units.members @ counts).tocsc()
    p_values = np.concatenate(
        for_each(
            lambda words: test.p_values(sums[:, words]),
            _pieces(np.arange(sums.shape[1]), len(units.sizes) * max(test.df, 1)),
        )
    )
    members = (sparse.eye_array(way.size, format="csc")[:, way.codes] for way in documents.tested_clusters.ways)
    n_clusters = np.min([((marks @ counts) > 0).sum(axis=0) for marks in members], axis=0)
    notes = [
        documents.clusters.why_no_test
        or test.note
        or (f"in too few clusters ({n}; the test needs {_FEWEST_USING})" if n < _FEWEST_USING else "")
        or ("its rate is the same in every cluster" if np.isnan(p_value) else "")
        for n, p_value in zip(n_clusters, p_values, strict=True)
    ]
    return pd.DataFrame(
        {"n_clusters": n_clusters, "p_value": np.where(np.array(notes) == "", p_values, np.nan), "note": notes}
    )


def _pieces(words: np.ndarray, entries_per_word: int) -> list[np.ndarray]:
    return np.array_split(words, min(len(words) * entries_per_word // _ENTRIES_AT_ONCE + 1, len(words)))


def keyword_table(tests: DriftTests, targets: list[Target], question: Question, decision: Decision) -> pd.DataFrame:
    """For each term, a row per target: first the significant, by the least ratio that their intervals allow."""
    if not question.terms:
        raise InputError("keywords() compares the levels of a term, and the formula has none. Add one with update().")
    counts, tables = document_counts(tests.documents.corpus, targets), []
    words = {"word": [target.name for target in targets], "term": "", "n": [target.n for target in targets]}
    for term in question.terms:
        documents = tests.for_term(term).documents
        design, hypothesis = documents.design, build_hypothesis(documents.design, term, question.between)
        units = _units(documents, design.cells)
        found = _word_tests(documents, units, hypothesis, counts)
        ratios = RateRatios(design, term, question.between, hypothesis, units).table(counts, decision.conf_level)
        may_be_zero = found["p_value"] >= 1 - decision.conf_level  # the test allows for bursts better than the interval
        ratios["conf_low"] = ratios["conf_low"].mask(may_be_zero, ratios["conf_low"].clip(upper=0))
        ratios["conf_high"] = ratios["conf_high"].mask(may_be_zero, ratios["conf_high"].clip(lower=0))
        ratios.loc[found["p_value"].isna(), ["conf_low", "conf_high"]] = np.nan
        adjusted = adjust(found["p_value"].to_numpy(), decision.correction, decision.alpha)
        table = pd.DataFrame(words).assign(term=term.label, n_clusters=found["n_clusters"], **ratios[ESTIMATE_COLUMNS])
        table = table.assign(p_value=found["p_value"], p_adjusted=adjusted, significant=adjusted <= decision.alpha)
        table = table.assign(**ratios[["where", "against"]], kind=list(map(tests.kind, targets)))
        table["note"] = list(map(joined, found["note"], ratios["note"]))
        least = np.fmax(table["conf_low"], -table["conf_high"]).where(table["significant"], 0)
        tables.append(table.iloc[np.lexsort([table["p_value"], -least, ~table["significant"]])])
    return pd.concat(tables, ignore_index=True)


class RateRatios:
    """Ratios of rates between a term's levels, given the other terms.

    A regression's difference is one weighted mean of the rates less another. Their ratio is Mantel and Haenszel's
    where the other terms are strata, and the plain ratio where there are none.
    """

    def __init__(
        self, design: Design, term: Term, between: Sequence[Any] | None, hypothesis: Hypothesis, units: ShareUnits
    ) -> None:
        self._units, self._is_interaction = units, len(term.atoms) > 1
        levels, tested = term_levels(design, term, between), hypothesis.tested[units.cell]
        self._names, self._is_pair = (
            list(levels.values),
            between is not None or tested.shape[1] == 1 or levels.size == 2,
        )
        if tested.shape[1] == 1 and (between is not None or len(np.unique(tested.round(11))) > 2):
            at_levels = np.array([[0], [1]])
            self._names = self._names if between is not None else [f"low {term.label}", f"high {term.label}"]
        else:
            rows = sum_by(levels.codes, hypothesis.tested[design.cells.of_document], size=levels.size)
            at_levels = rows / np.bincount(levels.codes, minlength=levels.size).clip(min=1)[:, None]
        nuisance = hypothesis.nuisance[units.cell]
        self._regression = Regression(np.hstack([nuisance, tested]), units.sizes, units.ways)
        level = levels.codes[design.cells.first_documents][units.cell]
        self._sizes = np.bincount(level[level >= 0], units.sizes[level >= 0], levels.size)
        # Each level against the largest. Any two levels' difference follows from those.
        contrasts = np.pad(at_levels - at_levels[self._sizes.argmax()], [(0, 0), (nuisance.shape[1], 0)])
        self._weights = self._regression.row_weights(contrasts)
        n_clusters = np.min(
            [[len(np.unique(way[level == i])) for i in range(levels.size)] for way in units.ways], axis=0
        )
        self._candidates = np.flatnonzero(~np.isnan(self._weights[0]))
        if (n_clusters[self._candidates] >= _FEWEST_CLUSTERS).sum() >= 2:
            self._candidates = self._candidates[n_clusters[self._candidates] >= _FEWEST_CLUSTERS]

    def table(self, counts: sparse.csc_array, conf_level: float) -> pd.DataFrame:
        """A row per column of `counts`: the log2 ratio with its interval, `where`, `against` and `note`."""
        table = pd.DataFrame(np.nan, range(counts.shape[1]), ESTIMATE_COLUMNS).assign(where="", against="", note="")
        if self._is_interaction or len(self._candidates) < 2:
            return table.assign(
                note="an interaction has no one ratio: see rate()" if self._is_interaction else CONFOUNDED
            )
        rates = (sparse.diags_array(1 / self._units.sizes) @ self._units.members @ counts).tocsc()
        lower, upper = np.zeros(len(table), int), np.ones(len(table), int)
        if not self._is_pair:
            # Half a use toward the others, or the smallest level would be the highest or the lowest for most words.
            adjusted, half = rates.T @ self._weights[:, self._candidates], 0.5 / self._sizes[self._candidates]
            upper = (adjusted - half).argmax(axis=1)
            lower = np.where(np.arange(len(half)) == upper[:, None], np.inf, adjusted + half).argmin(axis=1)
            lower, upper = self._candidates[lower], self._candidates[upper]
        numbers = np.empty((len(table), 3))
        for (low, high), words in table.groupby([lower, upper]).indices.items():
            for piece in _pieces(words, len(self._units.sizes)):
                found = self._log_ratio(self._weights[:, high] - self._weights[:, low], rates[:, piece].toarray())
                numbers[piece] = found.table(conf_level)
        table[ESTIMATE_COLUMNS] = numbers
        names, is_up = np.array([*self._names, None], object), numbers[:, 0] >= 0
        return table.assign(where=names[np.where(is_up, upper, lower)], against=names[np.where(is_up, lower, upper)])

    def _log_ratio(self, difference: np.ndarray, rates: np.ndarray) -> Contrast:
        """(words,), by the delta method. A side without uses gets half of one.

        Counts vary at least as Poisson's do. Levels with very few clusters borrow the word's overdispersion in all.
        """
        sizes = self._units.sizes
        weights = np.column_stack([difference.clip(min=0), (-difference).clip(min=0), sizes / sizes.sum()])
        found = self._regression.weighted_sums(rates, np.column_stack([weights, difference]))
        one_use = ((weights**2 / self._units.effective_sizes[:, None]).sum(axis=0) / weights.sum(axis=0))[:, None]
        is_absent = found.estimate[:3] < 1e-3 * one_use
        means, variances = np.where(is_absent, one_use / 2, found.estimate[:3]), found.error**2
        relative, poisson = variances[:3] / means**2, one_use / means
        covariance = (variances[0] + variances[1] - variances[3]) / 2
        pooled = np.fmax(relative[2] / poisson[2], 1) * poisson[:2]
        own = np.where(is_absent[:2], pooled, relative[:2]).sum(axis=0) - 2 * covariance / (means[0] * means[1])
        borrowed = (_LEAST_DF - found.df[3]).clip(min=0)
        variance = (found.df[3] * own + borrowed * pooled.sum(axis=0)) / (found.df[3] + borrowed)
        error = np.sqrt(np.maximum(variance, poisson[:2].sum(axis=0)))
        scale = weights[:, 0].sum() / np.log(2)  # the two means lie 1 / sum(weights) units of the term apart
        return Contrast(scale * np.log(means[0] / means[1]), scale * error, found.df[3] + borrowed, found.given[3])
