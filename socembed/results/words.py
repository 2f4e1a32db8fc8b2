"""Where words are, and what changed."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from socembed.corpus.vector_files import write_word2vec
from socembed.inference.coefficients import coefficient_table, norm_table
from socembed.inference.comparison import compare_words
from socembed.inference.dictionary import Dictionary, dictionary_table
from socembed.inference.explanation import example_table, explanation_table
from socembed.inference.family import choose_family
from socembed.inference.graphs import semantic_graph
from socembed.inference.neighbors import neighbor_table, vector_table
from socembed.inference.projection import projection_table
from socembed.inference.ranking import distance_table
from socembed.inference.similarity import similarity_table
from socembed.results.base import At, Base
from socembed.runtime.files import PathLike

if TYPE_CHECKING:
    import networkx as nx


class Words(Base):
    """Vectors, nearness and explanations."""

    __slots__ = ()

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
            takes the context vectors as known. For methods with draws, the estimate and interval are the mean
            and central 95% over the draws, which treat word pairs as independent.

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
            A covariate. The other terms are held equal across its levels, as they are in the word's uses. Uses
            whose other terms overlap too little with it are left out of that average, and `note` says so.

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

    def coef(self, word: str) -> pd.DataFrame:
        """The word's coefficient vectors, for methods that are linear in the covariates.

        Returns
        -------
        DataFrame
            A row per column of the design as R's `lm` codes it, intercept first, and a column per dimension.
            A row that the data cannot determine is NaN.

        Examples
        --------
        >>> import socembed as se
        >>> addresses = se.datasets.load_sotu().tail(30)
        >>> linear = se.fit("text ~ party", addresses, method="map", dim=4, max_vocab=100, progress=False)
        >>> linear.coef("people").index.tolist()
        ['Intercept', 'party[T.Republican]']
        """
        return coefficient_table(self._model, word)

    def coef_norms(self, word: str) -> pd.DataFrame:
        """conText's summary of `coef`, for `method="alc"`: each row's squared norm, plain and debiased.

        Debiasing subtracts the HC1 variances, or cluster-robust ones if the fit has a `cluster`. `n` counts the
        uses. For tests, use `drift`.

        Examples
        --------
        >>> import socembed as se
        >>> small = se.fit("text ~ party", se.datasets.load_sotu().tail(12), method="alc", vectors=res, progress=False)
        >>> small.coef_norms("tax").columns.tolist()
        ['n', 'squared_norm', 'squared_norm_debiased']
        """
        return norm_table(self._model, word)

    def drift_ranking(
        self, term: str | None = None, *, between: Sequence[Any] | None = None, top: int | None = None
    ) -> pd.DataFrame:
        """Words by the Euclidean distance that their vector moves, as DBE ranks them. It is no test.

        Parameters
        ----------
        term : str, optional
            Needed if the formula has several.
        between : (a, b), optional
            By default, the term's first and last values.
        top : int, optional
            Rank only this many of the most frequent words.

        Returns
        -------
        DataFrame
            `word`, its uses at each end, `l2`, `cosine`, and `rank` (from 1).

        Examples
        --------
        >>> res.drift_ranking("decade", top=3)["rank"].tolist()
        [1, 2, 3]
        """
        return distance_table(self._model, term, between, choose_family(self._model.corpus.vocabulary, None, top).ids)

    def to_word2vec(self, path: PathLike, *, at: At = None, binary: bool = False) -> None:
        """Write `vectors(at)` in word2vec's format, which gensim loads. Spaces in phrases become underscores.

        Examples
        --------
        >>> res.to_word2vec(folder / "1980s.txt", at={"decade": 1980})
        >>> (folder / "1980s.txt").read_text().split()[1:3]
        ['20', 'the']
        """
        write_word2vec(self.vectors(at), path, binary)
