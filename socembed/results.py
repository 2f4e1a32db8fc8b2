"""The object that `fit` returns."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from socembed.errors import check_count
from socembed.inference.corrections import LABELS, correction_name
from socembed.inference.drift import DriftTests
from socembed.inference.model import FittedModel
from socembed.inference.neighbors import neighbor_table, vector_table
from socembed.report.layout import Summary
from socembed.report.summary import FitFacts, build_summary, glance_table


class Results:
    """A fitted model, made by `fit`. It cannot be changed; tests are computed when first asked for.

    Examples
    --------
    The examples of the methods use this fit.

    >>> import socembed as se
    >>> res = se.fit("text ~ decade + party", se.datasets.load_sotu().tail(60), dim=20, progress=False)
    >>> res.nobs, res.vocab[:2]
    (60, ['the', 'and'])
    """

    __slots__ = ("_facts", "_model", "_tests")

    def __init__(self, model: FittedModel, facts: FitFacts) -> None:
        self._model, self._facts, self._tests = model, facts, DriftTests(model)

    def __repr__(self) -> str:
        facts = self._facts
        return (
            f"<socembed.Results: {facts.formula!r}, {facts.method}, {facts.nobs:,} documents, "
            f"{facts.n_vocab:,} words; see .summary()>"
        )

    @property
    def nobs(self) -> int:
        """The number of documents used."""
        return self._facts.nobs

    @property
    def vocab(self) -> list[str]:
        """The modelled words, most frequent first."""
        return list(self._model.corpus.vocabulary.words)

    def summary(
        self, top: int | None = 2000, correction: str = "fdr_bh", alpha: float = 0.05, rows: int = 10
    ) -> Summary:
        """Facts about the fit, then the words that drift most for each term.

        Parameters
        ----------
        top, correction, alpha
            As in `drift`.
        rows : int
            How many words to show per term. It does not change the family that is corrected over.

        Returns
        -------
        Summary
            Prints as text and shows as HTML in Jupyter; has `as_text()`, `as_html()` and `as_latex()`.

        Examples
        --------
        >>> print(res.summary(top=100).as_text().splitlines()[2])
        Formula:     text ~ decade + party
        """
        check_count("rows", rows, 0)
        drift = self.drift(top=top, correction=correction, alpha=alpha)
        return build_summary(self._facts, drift, LABELS[correction_name(correction)], alpha, rows)

    def drift(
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
        """Test, word by word, whether usage depends on a term, given the other terms.

        Parameters
        ----------
        term : str, optional
            A term as written in the formula. By default, each term.
        words : list of str, optional
            The words to test. They are the family that is corrected over, so choose them beforehand.
        top : int or None
            Without `words`, test this many of the most frequent words; None tests all.
        between : (a, b), optional
            Contrast two levels or values, in place of the joint test of the term.
        at : dict, optional
            Test at these values of covariates that interact with the term.
        test : {"robust", "paper"}
            "paper" is the published T-squared. It compares two levels, adds the columns `l2`, `cosine`
            and `kl`, ignores clusters, and does not hold its error rate.
        correction : str
            A statsmodels method, or R's "BH", "BY", "holm", "hochberg", "bonferroni" or "none".
        alpha : float
            The level for `significant`.

        Returns
        -------
        DataFrame
            A row per word and term; within a term, significant words first, then by `estimate`. A word that
            cannot be tested has NaN, and the reason in `note`.

        Examples
        --------
        >>> res.drift("decade", words=["tax", "peace"], between=(1970, 2010)).shape
        (2, 13)
        """
        return self._tests.table(
            term, words=words, top=top, between=between, at=at, test=test, correction=correction, alpha=alpha
        )

    def tidy(self, term: str | None = None, **options: Any) -> pd.DataFrame:
        """The drift table under broom's name. It takes the arguments of `drift`.

        Examples
        --------
        >>> res.tidy(top=50)["term"].unique().tolist()
        ['decade', 'party']
        """
        return self.drift(term, **options)

    def glance(self) -> pd.DataFrame:
        """One row of facts about the fit, as in broom.

        Examples
        --------
        >>> res.glance().loc[0, "method"]
        'bbp'
        """
        return glance_table(self._facts)

    def vectors(self, at: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """The posterior mean of every word's vector, indexed by word.

        Parameters
        ----------
        at : dict, optional
            Covariate values. Those left out are averaged over the documents.

        Examples
        --------
        >>> res.vectors(at={"decade": 1980}).loc["peace"].shape
        (20,)
        """
        return vector_table(self._model, at)

    def neighbors(
        self, word: str, *, at: Mapping[str, Any] | None = None, metric: str = "cosine", k: int = 10
    ) -> pd.DataFrame:
        """The `k` words nearest to `word`, with the columns `word`, `rank` (from 1) and `score`.

        Parameters
        ----------
        word : str
            A word of the vocabulary.
        at : dict, optional
            As in `vectors`.
        metric : {"cosine", "kl", "euclidean"}
            Cosine similarity after subtracting the mean vector (higher is nearer); KL divergence from the
            word to the neighbour, or the distance between their means (lower is nearer).
        k : int
            How many neighbours.

        Examples
        --------
        >>> res.neighbors("tax", at={"party": "Republican"}, k=3)["rank"].tolist()
        [1, 2, 3]
        """
        return neighbor_table(self._model, word, at, metric, k)
