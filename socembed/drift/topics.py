"""The drift test with the passage's topic held fixed: a check of sensitivity. docs/methods.md has the method."""

import warnings
from dataclasses import replace

import numpy as np
from scipy import sparse

from socembed._compute.kernels import expand_ranges, numbered
from socembed.design.hypotheses import Hypothesis, build_hypothesis
from socembed.drift.robust import WordTest, robust_test
from socembed.drift.word_tests import DriftTests, Question
from socembed.text.places import Places, places_at
from socembed.text.stream import evenly
from socembed.text.targets import Target

_REACH = 200  # words on each side
_LEARN_FROM, _AT_ONCE = 10_000, 10_000  # passages
_DIMENSIONS, _PENALTY, _FOLDS, _STRATA = 200, 0.3, 5, 8


def topic_tests(tests: DriftTests, targets: list[Target], question: Question) -> list[WordTest]:
    """Each target's test of the question's one term."""
    hypothesis = build_hypothesis(tests.design, question.terms[0], question.between, question.at)
    tests = tests.for_term(question.terms[0], question.at)
    return list(
        map(tests.remembered(("topics", hypothesis.fingerprint), lambda: _TopicTests(tests, hypothesis)).test, targets)
    )


class _TopicTests:
    """A passage's topic score is what its words, without the target and its window, predict of the tested columns."""

    def __init__(self, tests: DriftTests, hypothesis: Hypothesis) -> None:
        from sklearn.utils.extmath import randomized_svd

        self._tests, self._hypothesis = tests, hypothesis
        self._around = replace(tests.windows.topical, window=tests.windows.window + _REACH)
        stream, in_order = tests.documents.corpus.stream, tests.documents.corpus.order.documents
        sample = places_at(
            stream, evenly(expand_ranges(stream.starts[in_order], stream.lengths[in_order]), _LEARN_FROM)
        )
        bags = self._bags(sample)
        self._axes = randomized_svd(bags, _DIMENSIONS, random_state=0)[2].T  # latent semantic analysis
        x, fold = bags @ self._axes, self._folds(sample)
        self._centre = x.mean(axis=0)
        x -= self._centre
        y = hypothesis.adjust(tests.design.cells.of_document[sample.documents], np.ones(len(sample))).tested
        ridge = _PENALTY * (x**2).sum(axis=0).mean() * np.eye(x.shape[1])
        others = [fold != own for own in range(_FOLDS)]  # or the score would learn a document's own label
        self._coefficients = [np.linalg.lstsq(x[rows].T @ x[rows] + ridge, x[rows].T @ y[rows])[0] for rows in others]

    def test(self, target: Target) -> WordTest:
        """The word's uses are split into strata of like scores, and the stratum is one more term."""
        tests, hypothesis = self._tests, self._hypothesis
        places = tests.places(target)
        if len(places) < _STRATA or self._coefficients[0].size == 0:
            return WordTest(note="too few uses at different values of the term")
        scores = np.vstack(
            [self._scores(places[start : start + _AT_ONCE]) for start in range(0, len(places), _AT_ONCE)]
        )
        units = tests.builder.units(target, places, _strata(scores))
        if len(units.cell) == 0:
            return WordTest(note="it has no contexts")
        present, numbers = numbered(units.cell)
        stratum, cell = np.divmod(present, len(hypothesis.tested))
        nuisance = np.hstack([hypothesis.nuisance[cell], np.eye(2 * _STRATA)[stratum]])
        required = {name: marked[cell] for name, marked in hypothesis.required.items()}
        shift = replace(
            tests.builder.shift, means=tests.builder.shift.means[cell], noise=tests.builder.shift.noise_at(cell)
        )
        return robust_test(replace(units, cell=numbers), Hypothesis(nuisance, hypothesis.tested[cell], required), shift)

    def _scores(self, places: Places) -> np.ndarray:
        """(uses, df), each from the documents of the other folds."""
        x = self._bags(places) @ self._axes - self._centre
        return np.asarray((x @ np.array(self._coefficients))[self._folds(places), np.arange(len(places))])

    def _folds(self, places: Places) -> np.ndarray:
        return np.asarray(self._tests.documents.corpus.order.ranks[places.documents] % _FOLDS)

    def _bags(self, places: Places) -> sparse.csr_array:
        """(uses, words). Common words weigh less, and so does a short passage, which says less of its topic."""
        words, weights = self._around.uses(places).words[:, :, -_REACH:], self._around.table[:, -1]
        use, word = np.nonzero(words >= 0)[0], words[words >= 0]
        entries = weights[word] / np.sqrt(np.bincount(use, weights[word]))[use]
        return sparse.csr_array((entries, (use, word)), (len(places), len(weights)))


def _strata(scores: np.ndarray) -> np.ndarray:
    """(uses,): groups of like `scores` (uses, any), numbered from 0. Scores of several columns need twice as many."""
    from sklearn.cluster import KMeans

    in_order = scores[np.lexsort(scores.T)]  # so that the order of the rows does not matter
    with warnings.catch_warnings(action="ignore"):  # that there are fewer different scores than groups
        model = KMeans(min(_STRATA * min(scores.shape[1], 2), len(scores)), n_init=1, random_state=0).fit(
            evenly(in_order, _LEARN_FROM)
        )
    return np.asarray(np.unique(model.predict(scores), return_inverse=True)[1])
