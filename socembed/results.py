"""The object that `fit` returns."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from socembed.errors import check_count
from socembed.inference.comparison import compare_words
from socembed.inference.corrections import LABELS, correction_name
from socembed.inference.dictionary import Dictionary, dictionary_table
from socembed.inference.drift import DriftTests
from socembed.inference.explanation import example_table, explanation_table
from socembed.inference.family import choose_family
from socembed.inference.graphs import semantic_graph
from socembed.inference.model import FittedModel
from socembed.inference.neighbors import neighbor_table, vector_table
from socembed.inference.placebo import Placebo, run_placebo
from socembed.inference.projection import projection_table
from socembed.inference.similarity import similarity_table
from socembed.report.layout import Summary
from socembed.report.plots import calibration_plot
from socembed.report.summary import FitFacts, build_summary, glance_table
from socembed.runtime.progress import progress_bar

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.axes import Axes

At = Mapping[str, Any] | None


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

    __slots__ = ("_facts", "_model", "_placebos", "_tests")

    def __init__(self, model: FittedModel, facts: FitFacts) -> None:
        self._model, self._facts, self._tests = model, facts, DriftTests(model)
        self._placebos: dict[tuple[Any, ...], Placebo] = {}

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

    def plot_placebo(
        self,
        term: str,
        *,
        n: int = 20,
        top: int | None = 2000,
        seed: int = 0,
        progress: bool = True,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Plot the rates of `placebo` against their nominal levels. Points above the diagonal are a fault.

        Examples
        --------
        >>> res.plot_placebo("party", n=3, top=50, progress=False).get_xlabel()
        'Nominal level of the test'
        """
        placebo = self._placebo(term, n, top, seed, progress)
        rates = placebo.rates(np.array([0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5]))
        return calibration_plot(rates, f"Placebo: {placebo.term}, shuffled by {placebo.shuffled_by}", ax)

    def _placebo(self, name: str, n: int, top: int | None, seed: int, progress: bool) -> Placebo:
        check_count("n", n)
        check_count("seed", seed, 0)
        term, ids = (self._model.design.find_term(name), choose_family(self._model.corpus.vocabulary, None, top).ids)
        if (key := (term, n, top, seed)) not in self._placebos:
            with progress_bar(progress) as bar:
                bar.stage("Shuffling labels", 100)
                self._placebos[key] = run_placebo(self._model, term, ids, n, seed, bar)
        return self._placebos[key]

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

    def vectors(self, at: At = None) -> pd.DataFrame:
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

    def neighbors(self, word: str, *, at: At = None, metric: str = "cosine", k: int = 10) -> pd.DataFrame:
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

    def similarity(
        self, a: str, b: str, *, by: str | None = None, at: At = None, metric: str = "cosine"
    ) -> pd.DataFrame:
        """How near `b` is to `a`, at each level of the covariate `by`. `at` and `metric` are as in `neighbors`.

        Returns
        -------
        DataFrame
            `estimate`, its 95% interval, the `rank` of `b` among the neighbours of `a`, and each word's uses
            at that level. The interval has the two words' posterior uncertainty, widened for clusters, and
            takes the context vectors as known.

        Examples
        --------
        >>> res.similarity("tax", "income", by="party")["party"].tolist()
        ['Democratic', 'Republican']
        """
        return similarity_table(self._model, a, b, by, at, metric)

    def compare(self, a: str, b: str, *, at: At = None, test: str = "robust") -> pd.DataFrame:
        """Test whether two words have the same vector, given the covariates, in the documents `at` names.

        `test` and the columns of the one row are as in `drift`; `estimate` is near 1 for unrelated words.

        Examples
        --------
        >>> bool(res.compare("tax", "peace")["p_value"].item() < 0.001)
        True
        """
        return compare_words(self._model, a, b, at, test)

    def project(self, words: Iterable[str], axis: Sequence[Iterable[str]], *, by: str | None = None) -> pd.DataFrame:
        """Place words, by their contexts, on an axis between two poles, at each level of the covariate `by`.

        Parameters
        ----------
        words : list of str
            The words to place.
        axis : (list of str, list of str)
            The poles. The first is at -1 and the second at +1.
        by : str, optional
            A covariate. The other terms are held equal across its levels.

        Returns
        -------
        DataFrame
            A row per word and level, with a 95% interval from the differences between clusters; the axis is
            taken as known. `p_value` tests whether the word's position differs between levels, and
            `p_adjusted` corrects that over `words`.

        Examples
        --------
        >>> res.project(["tax"], (["war"], ["budget", "spending"]), by="party").shape
        (2, 9)
        """
        return projection_table(self._model, words, axis, by)

    def explain(self, word: str, term: str, *, between: Sequence[Any] | None = None, k: int = 5) -> pd.DataFrame:
        """The `k` context words that do most to set each level apart, given the other terms.

        Returns
        -------
        DataFrame
            Per `level` and `context`: how often it stands near `word` there (`n`, and per 1,000 context
            tokens), the same rate elsewhere, and its `share` of what sets the level apart. It describes the
            sample and is no test. A trend is cut into ranges.

        Examples
        --------
        >>> res.explain("tax", "party", k=3)["level"].unique().tolist()
        ['Democratic', 'Republican']
        """
        return explanation_table(self._model, word, term, between, k)

    def examples(self, word: str, *, at: At = None, k: int = 5, width: int = 12) -> pd.DataFrame:
        """The word's most typical passages in the documents that have the values in `at`.

        Returns
        -------
        DataFrame
            `row` (the label in the data), the covariates, and the `passage`: `width` tokens on each side.
            They come from as many different clusters as there are.

        Examples
        --------
        >>> set(res.examples("peace", at={"decade": 1970})["decade"])
        {1970}
        """
        return example_table(self._model, word, at, k, width)

    def dictionary_ranks(
        self,
        dictionary: Dictionary,
        *,
        at: At = None,
        metric: str = "kl",
        top: int | None = 2000,
        by_word: bool = False,
    ) -> pd.DataFrame:
        """The mean rank of each category's words among each other's neighbours; low is coherent.

        Parameters
        ----------
        dictionary : dict or DataFrame
            Glob patterns by category, or a table with the columns `category` and `pattern`.
        at, metric
            As in `neighbors`.
        top : int or None
            Patterns match among this many frequent words, as in the paper. Ranks are over all words.
        by_word : bool
            Give a row per word, in place of one per category.

        Returns
        -------
        DataFrame
            `mean_rank`, its `percentile` of the vocabulary, and `chance_rank`, which `top` words drawn at
            random would get. Judge by that one: KL puts frequent words far from everything.

        Examples
        --------
        >>> res.dictionary_ranks({"fiscal": ["tax", "taxes", "budget", "zzz*"]})["n_words"].item()
        3
        """
        return dictionary_table(self._model, dictionary, at, metric, top, by_word)

    def graph(
        self,
        seeds: Iterable[str],
        *,
        at: At = None,
        metric: str = "kl",
        k: int = 10,
        keep: float = 0.1,
        t_squared_filter: bool = False,
    ) -> "nx.Graph":
        """The paper's semantic graph around some seed words, as a networkx graph.

        Parameters
        ----------
        seeds : list of str
            The nodes are these and their `k` nearest neighbours by cosine and by KL.
        at : dict, optional
            As in `vectors`.
        metric : {"kl", "cosine"}
            The edges' `distance`: the symmetric KL divergence, or the angle. `weight` is higher when nearer.
        keep : float
            The share of all pairs, nearest first, that get an edge.
        t_squared_filter : bool
            Keep only those edges that are in the nearest share by the published T-squared too.

        Examples
        --------
        >>> res.graph(["tax", "peace"]).nodes["tax"]["seed"]
        True
        """
        return semantic_graph(self._model, seeds, at, metric, k, keep, t_squared_filter)
