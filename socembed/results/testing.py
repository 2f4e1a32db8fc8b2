"""Whether words drift."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from socembed.errors import check_count
from socembed.inference.corrections import LABELS, correction_name
from socembed.inference.family import choose_family
from socembed.inference.placebo import Placebo, run_placebo
from socembed.report.layout import Summary
from socembed.report.summary import build_summary
from socembed.results.base import At, Base
from socembed.runtime.progress import progress_bar


class Testing(Base):
    """The drift tests and their placebos."""

    __slots__ = ()

    def summary(
        self,
        top: int | None = 2000,
        correction: str = "fdr_bh",
        alpha: float = 0.05,
        rows: int = 10,
        *,
        skip: Iterable[str] = (),
        exclude: Iterable[str] = (),
    ) -> Summary:
        """Facts about the fit, then the words that drift most for each term.

        Parameters
        ----------
        top, correction, alpha, skip, exclude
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
        family = choose_family(self._model.corpus.vocabulary, None, top, skip, exclude)
        drift = self._tests.table(None, family.ids, correction=correction, alpha=alpha)
        return build_summary(self._facts, drift, family.description, LABELS[correction_name(correction)], alpha, rows)

    def drift(
        self,
        term: str | None = None,
        *,
        words: Iterable[str] | None = None,
        top: int | None = 2000,
        between: Sequence[Any] | None = None,
        at: At = None,
        test: str = "robust",
        correction: str = "fdr_bh",
        alpha: float = 0.05,
        skip: Iterable[str] = (),
        exclude: Iterable[str] = (),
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
        skip : list of {"names", "numbers", "stopwords"}
            Kinds of word to leave out of the family: words capitalised inside sentences, numbers in
            digits, and English function words.
        exclude : list of str
            Further words to leave out.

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
        ids = choose_family(self._model.corpus.vocabulary, words, top, skip, exclude).ids
        return self._tests.table(term, ids, between=between, at=at, test=test, correction=correction, alpha=alpha)

    def tidy(self, term: str | None = None, **options: Any) -> pd.DataFrame:
        """The drift table under broom's name. It takes the arguments of `drift`.

        Examples
        --------
        >>> res.tidy(top=50)["term"].unique().tolist()
        ['decade', 'party']
        """
        return self.drift(term, **options)

    def placebo(
        self, term: str, *, n: int = 20, top: int | None = 2000, seed: int = 0, progress: bool = True
    ) -> pd.DataFrame:
        """How often the test rejects on this corpus when the term's labels are shuffled.

        Labels move between the groups in which they vary (presidents, for party), and the other terms stay.
        Each of the `n` labellings takes as long as `drift(term, top=top)`.

        Returns
        -------
        DataFrame
            The `rate` of p-values under .05, .01 and .001, and of labellings with any discovery, beside
            the `nominal` rate. `shuffled_by` names the groups.

        Examples
        --------
        >>> res.placebo("party", n=3, top=50, progress=False)["nominal"].tolist()
        [0.05, 0.01, 0.001, 0.05]
        """
        return self._placebo(term, n, top, seed, progress).table()

    def _placebo(self, name: str, n: int, top: int | None, seed: int, progress: bool) -> Placebo:
        check_count("n", n)
        check_count("seed", seed, 0)
        term, ids = (self._model.design.find_term(name), choose_family(self._model.corpus.vocabulary, None, top).ids)
        if (key := (term, n, top, seed)) not in self._placebos:
            with progress_bar(progress) as bar:
                bar.stage("Shuffling labels", 100)
                self._placebos[key] = run_placebo(self._model, term, ids, n, seed, bar)
        return self._placebos[key]
