"""The drift table: a test per word and term, corrected over each term's family."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from socembed.design.formula import Term
from socembed.design.hypotheses import Hypothesis, build_hypothesis
from socembed.errors import InputError, check_between, check_choice
from socembed.inference.corrections import adjust, correction_name
from socembed.inference.hotelling import paper_tests
from socembed.inference.model import FittedModel
from socembed.inference.robust import WordTest, robust_test
from socembed.inference.units import UnitBuilder
from socembed.runtime.kernels import thread_map

COLUMNS = ["word", "term", "n", "n_clusters", "estimate", "conf_low", "conf_high", "statistic", "df"]
COLUMNS += ["p_value", "p_adjusted", "significant", "note"]
PAPER_COLUMNS = ["l2", "cosine", "kl"]


class DriftTests:
    """Computes tests on demand, and remembers each word's."""

    def __init__(self, model: FittedModel) -> None:
        self._model = model
        self._known: dict[str, dict[int, WordTest]] = {}

    def table(
        self,
        term: str | None,
        ids: np.ndarray,
        *,
        between: Sequence[Any] | None = None,
        at: Mapping[str, Any] | None = None,
        test: str = "robust",
        correction: str,
        alpha: float,
    ) -> pd.DataFrame:
        """The table for the words `ids`, which are the correction's family."""
        check_choice("test", test, ["robust", "paper"])
        check_between("alpha", alpha, 0, 1)
        correction, design = correction_name(correction), self._model.design
        terms = list(design.terms) if term is None else [design.find_term(term)]
        if between is not None and len(terms) != 1:
            raise InputError("between= needs the term whose values it names, as in drift('decade', between=...).")
        columns = COLUMNS + PAPER_COLUMNS * (test == "paper")
        if not terms:
            return pd.DataFrame(columns=columns)
        if (kept := self._kept(terms, ids)) and test == "robust" and between is None and not at:
            results = kept
        elif test == "robust":
            results = self._robust([build_hypothesis(design, one, between, at) for one in terms], ids)
        else:
            results = [paper_tests(self._model, one, ids, between, at) for one in terms]

        usage, tables = kept[0][COLUMNS[:4]].drop(columns="term") if kept else self._usage(ids), []
        for one, result in zip(terms, results, strict=True):
            adjusted = adjust(result["p_value"].to_numpy(), correction, alpha)
            table = usage.assign(**result).assign(term=one.label, p_adjusted=adjusted, significant=adjusted <= alpha)
            tables.append(table[columns].sort_values(["significant", "estimate"], ascending=False, kind="stable"))
        return pd.concat(tables, ignore_index=True)

    def _kept(self, terms: list[Term], ids: np.ndarray) -> list[pd.DataFrame]:
        """The joint tests that were saved in place of the texts, if they have these words."""
        words, kept = [self._model.corpus.vocabulary.words[i] for i in ids], self._model.kept
        if kept is None or not set(words) <= set(kept.drift["word"]):
            return []
        return [kept.drift[kept.drift["term"] == t.label].set_index("word").loc[words].reset_index() for t in terms]

    def _usage(self, ids: np.ndarray) -> pd.DataFrame:
        vocabulary, stream = self._model.corpus.vocabulary, self._model.corpus.stream
        clusters = (self._model.clusters[stream.documents[stream.occurrences(word)]] for word in ids)
        words, n_clusters = [vocabulary.words[i] for i in ids], [len(pd.unique(found)) for found in clusters]
        return pd.DataFrame({"word": words, "n": vocabulary.counts[ids], "n_clusters": n_clusters})

    def _robust(self, hypotheses: list[Hypothesis], ids: np.ndarray) -> list[pd.DataFrame]:
        caches = [self._known.setdefault(hypothesis.fingerprint(), {}) for hypothesis in hypotheses]
        pending = np.array([word for word in ids.tolist() if any(word not in cache for cache in caches)], int)
        results = run_robust_tests(self._model.unit_builder, hypotheses, pending)
        for word, tests in zip(pending.tolist(), results, strict=True):
            for cache, test in zip(caches, tests, strict=True):
                cache[word] = test
        scale = self._model.windows.word_distance
        return [scaled_table([cache[word] for word in ids.tolist()], scale) for cache in caches]


def run_robust_tests(builder: UnitBuilder, hypotheses: list[Hypothesis], ids: np.ndarray) -> list[list[WordTest]]:
    """Each word's test of each hypothesis."""

    def test_word(word: int) -> list[WordTest]:
        units = builder.units(word)
        return [robust_test(units, builder.corpus_means, hypothesis, builder.corpus_noise) for hypothesis in hypotheses]

    # The matrices are small, so threads do better on words than inside BLAS.
    with threadpool_limits(1, user_api="blas"):
        return list(thread_map(test_word, ids.tolist()))


def scaled_table(tests: list[WordTest], word_distance: float) -> pd.DataFrame:
    """Effects and their intervals, in units of the distance between two words."""
    table = pd.DataFrame([asdict(test) for test in tests])
    table[["estimate", "conf_low", "conf_high"]] /= word_distance
    return table
