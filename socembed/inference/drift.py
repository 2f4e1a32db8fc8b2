"""The drift table: a test per word and term, corrected over each term's family."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from socembed.design.formula import Term
from socembed.design.hypotheses import build_hypothesis
from socembed.errors import InputError, check_between, check_choice, check_count
from socembed.inference.corrections import adjust, correction_name
from socembed.inference.hotelling import paper_tests
from socembed.inference.model import FittedModel
from socembed.inference.robust import WordTest, robust_test
from socembed.runtime.kernels import thread_map

COLUMNS = ["word", "term", "n", "n_clusters", "estimate", "conf_low", "conf_high", "statistic", "df"]
COLUMNS += ["p_value", "p_adjusted", "significant", "note"]
PAPER_COLUMNS = ["l2", "cosine", "kl"]


class DriftTests:
    """Computes tests on demand, and remembers each word's."""

    def __init__(self, model: FittedModel) -> None:
        self._model = model
        self._known: dict[tuple[Term, str], dict[int, WordTest]] = {}

    def table(
        self,
        term: str | None = None,
        *,
        words: Iterable[str] | None = None,
        top: int | None = 2000,
        between: Sequence[Any] | None = None,
        at: Mapping[str, Any] | None = None,
        test: str = "robust",
        correction: str = "fdr_bh",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        check_choice("test", test, ["robust", "paper"])
        check_between("alpha", alpha, 0, 1)
        correction, design = correction_name(correction), self._model.design
        terms = list(design.terms) if term is None else [design.find_term(term)]
        if between is not None and len(terms) != 1:
            raise InputError(
                "between= needs the term whose values it names, as in drift('decade', between=...)."
            )
        ids = self._family(words, top)
        if test == "robust":
            results = self._robust(terms, ids, between, at)
        else:
            results = [paper_tests(self._model, one, ids, between, at) for one in terms]

        columns = COLUMNS + PAPER_COLUMNS * (test == "paper")
        if not terms:
            return pd.DataFrame(columns=columns)
        usage = self._usage(ids)
        tables = []
        for one, result in zip(terms, results, strict=True):
            adjusted = adjust(result["p_value"].to_numpy(), correction, alpha)
            table = usage.join(result).assign(
                term=one.label, p_adjusted=adjusted, significant=adjusted <= alpha
            )
            tables.append(
                table[columns].sort_values(["significant", "estimate"], ascending=False, kind="stable")
            )
        return pd.concat(tables, ignore_index=True)

    def _family(self, words: Iterable[str] | None, top: int | None) -> np.ndarray:
        vocabulary = self._model.corpus.vocabulary
        if words is None:
            if top is not None:
                check_count("top", top)
            return np.arange(vocabulary.size)[:top]
        named = [words] if isinstance(words, str) or not isinstance(words, Iterable) else list(words)
        if not named:
            raise InputError("words= is empty. Name at least one word, or leave it out.")
        return np.unique([vocabulary.index(word) for word in named])

    def _usage(self, ids: np.ndarray) -> pd.DataFrame:
        vocabulary, stream, clusters = (
            self._model.corpus.vocabulary,
            self._model.corpus.stream,
            self._model.clusters,
        )
        n_clusters = [
            np.count_nonzero(np.bincount(clusters[stream.documents[stream.occurrences(i)]])) for i in ids
        ]
        words = [vocabulary.words[i] for i in ids]
        return pd.DataFrame({"word": words, "n": vocabulary.counts[ids], "n_clusters": n_clusters})

    def _robust(
        self, terms: list[Term], ids: np.ndarray, between: Sequence[Any] | None, at: Mapping[str, Any] | None
    ) -> list[pd.DataFrame]:
        if not terms:
            return []
        builder, scale = self._model.unit_builder, self._model.windows.word_distance
        hypotheses = [build_hypothesis(self._model.design, term, between, at) for term in terms]
        caches = [self._known.setdefault((h.term, h.fingerprint()), {}) for h in hypotheses]

        def test_words(chunk: np.ndarray) -> None:
            for word in chunk.tolist():
                units = builder.units(word)
                for hypothesis, cache in zip(hypotheses, caches, strict=True):
                    if word not in cache:
                        cache[word] = robust_test(units, builder.corpus_means, hypothesis)

        pending = np.array([word for word in ids.tolist() if any(word not in cache for cache in caches)], int)
        # The matrices are small, so threads do better on words than inside BLAS.
        with threadpool_limits(1, user_api="blas"):
            list(thread_map(test_words, np.array_split(pending, len(pending) // 16 + 1)))

        tables = []
        for cache in caches:
            table = pd.DataFrame([asdict(cache[word]) for word in ids.tolist()])
            estimate, margin = (table[name] / scale for name in ("estimate", "margin"))
            tables.append(
                table.assign(estimate=estimate, conf_low=estimate - margin, conf_high=estimate + margin)
            )
        return tables
