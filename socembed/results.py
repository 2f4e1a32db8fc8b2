"""The object that `fit` returns. Each method is a docstring and a call."""

import copy
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from socembed._compute.files import PathLike
from socembed._compute.progress import LONG, progress_bar
from socembed.contrasts.associations import association_labels, association_table, neighbor_contrast_table
from socembed.contrasts.axes import poles_of
from socembed.contrasts.change_point import change_point_table
from socembed.contrasts.distances import gap_table, trajectory_table
from socembed.contrasts.projection import projection_table
from socembed.contrasts.scores import score_table
from socembed.design.cells import At
from socembed.design.hypotheses import describe_values
from socembed.drift.comparison import compare_words
from socembed.drift.corrections import LABELS, correction_name
from socembed.drift.explanation import explanation_table
from socembed.drift.family import choose_family
from socembed.drift.findings import checked_kinds, findings, leading_rows
from socembed.drift.influence import influence_table
from socembed.drift.placebo import Placebo, run_placebo
from socembed.drift.table import Decision, ask, drift_table
from socembed.errors import InputError, as_list, check_count
from socembed.fitting.robustness import robustness_table
from socembed.fitting.training import Parts
from socembed.fitting.updating import update
from socembed.read.formats import as_pandas
from socembed.read.word_vectors import write_word2vec
from socembed.report.frames import ResultFrame, WholeFrame
from socembed.report.layout import Summary
from socembed.report.summary import build_summary, glance_table
from socembed.senses.inventory import find_senses
from socembed.storage.model import write_model
from socembed.text.targets import Target, Targets, Word
from socembed.vectors.coefficients import coefficient_table, norm_table
from socembed.vectors.dictionary import Dictionary, dictionary_table
from socembed.vectors.draws import arviz_data, cooccurrence_table, draw_table, log_likelihood
from socembed.vectors.examples import example_table
from socembed.vectors.graphs import semantic_graph
from socembed.vectors.neighbors import neighbor_table, neighbors_by_level, vector_table
from socembed.vectors.ranking import distance_table
from socembed.vectors.similarity import similarity_table
from socembed.word_senses import Senses

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.axes import Axes


class Results:
    """A fitted model, made by `fit`. It cannot be changed; tests are computed when first asked for.

    Examples
    --------
    The examples of the methods use this fit, and an empty `folder`.

    >>> import socembed as se
    >>> res = se.fit("text ~ decade + party", se.datasets.load_sotu().tail(60), dim=20, progress=False)
    >>> res.nobs, res.vocab[:2]
    (60, ['the', 'and'])
    """

    __slots__ = ("_embedding", "_facts", "_placebos", "_tests")

    def __init__(self, parts: Parts) -> None:
        self._facts, self._embedding, self._tests = parts
        self._placebos: dict[tuple[Any, ...], Placebo] = {}

    def __repr__(self) -> str:
        facts = self._facts
        data = f"{facts.nobs:,} pairs" if facts.text is None else f"{facts.text.formula!r}, {facts.nobs:,} documents"
        return f"<socembed.Results: {facts.method}, {data}, {facts.n_vocab:,} words; see .summary()>"

    @property
    def nobs(self) -> int:
        """The number of documents used, or of pairs given to `fit_pairs`."""
        return self._facts.nobs

    @property
    def vocab(self) -> list[str]:
        """The modelled words, most frequent first."""
        return list(self._embedding.vocabulary.words)

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments of the fit, with the `versions` of the libraries that made it."""
        return copy.deepcopy(self._facts.settings | {"versions": self._facts.versions})

    @property
    def clusters(self) -> dict[str, list[Hashable]]:
        """Each term's cluster columns, whether chosen or named. The list is empty where rows count as independent.

        A term that has no test, since its groups are too few, has the column of those groups.
        """
        by_term = self._facts.text.clusters if self._facts.text else {}
        return {term: [name for name, _ in own.deciding] for term, own in by_term.items()}

    @property
    def data(self) -> pd.DataFrame:
        """The documents used, with all of their columns but the text. After `load`, with those that were saved."""
        return ResultFrame((self._tests.with_texts() if self._facts.text is None else self._tests).table.whole())

    def update(
        self,
        formula: str | None = None,
        *,
        cluster: Any = ...,
        duplicates: Any = ...,
        encoder: Any = ...,
        device: str | None = None,
        progress: bool = True,
    ) -> "Results":
        """A new result for the same documents, as in R. It reads no text again, and trains only for new terms.

        Parameters
        ----------
        formula : str, optional
            A dot stands for that side of the old formula, as in ". ~ . + party" or ". ~ . - party".
        cluster, duplicates, encoder : optional
            As in `fit`; if left out, as before. Any column of `data` can be the cluster, "auto" chooses anew, and
            None makes each document one. A new column must have no missing values, since the documents stay the same.
        device, progress
            As in `fit`, for new terms. By default it trains where the fit did.

        Examples
        --------
        >>> res.update(cluster="president").glance().loc[0, "n_clusters"].item()
        11
        """
        named = {"cluster": cluster, "duplicates": duplicates, "encoder": encoder}
        given = {name: value for name, value in named.items() if value is not ...}
        return Results(update(Parts(self._facts, self._embedding, self._tests), formula, given, device, progress))

    def save(
        self,
        path: PathLike,
        *,
        corpus: bool = False,
        columns: Iterable[Hashable] | None = None,
        overwrite: bool = False,
    ) -> None:
        """Write the model to one file, whole or not at all; `socembed.load` opens it.

        Parameters
        ----------
        path : str or Path
        corpus : bool
            Whether the file holds the texts, as tokens, and the row labels. Without them it keeps the default
            summary, vectors, neighbours and similarities; `load(path, data=)` brings back the rest. See
            docs/files.md for what remains.
        columns : list, optional
            The columns of `data` that it holds beside the covariates. A loaded model keeps those that it came with.
        overwrite : bool
            It replaces a saved model. Any other file at `path` needs True.

        Examples
        --------
        >>> import socembed as se
        >>> res.save(folder / "recent.socembed")
        >>> se.load(folder / "recent.socembed").vectors().equals(res.vectors())
        True
        """
        named = None if columns is None else as_list(columns)
        write_model(path, self._facts, self._embedding, self._tests, corpus, named, overwrite)

    def glance(self) -> pd.DataFrame:
        """One row of facts about the fit, as in broom.

        Examples
        --------
        >>> res.glance().loc[0, "method"]
        'bbp'
        """
        return ResultFrame(glance_table(self._facts))

    def summary(
        self,
        top: int | None = 2000,
        correction: str = "fdr_bh",
        alpha: float = 0.05,
        rows: int = 10,
        *,
        skip: Iterable[str] = (),
        exclude: Iterable[str] = (),
        words: Targets | None = None,
        kinds: Sequence[str] | None = ("word",),
        min_change: float = 0,
        progress: bool = True,
    ) -> Summary:
        """Facts about the fit, then for each term the words that changed most, with the contexts that show it.

        Parameters
        ----------
        top, correction, alpha, skip, exclude, min_change, progress
            As in `drift`.
        rows : int
            How many words to show per term, by `change_low`.
        words : list or dict, optional
            As in `drift`. All of them are shown, whatever `rows` and `kinds` say.
        kinds : list of {"word", "phrase", "name", "number", "function"}, or None for all
            Which rows to show. Neither this nor `rows` changes the family that is corrected over.

        Returns
        -------
        Summary
            Prints as text and shows as HTML in Jupyter; has `as_text()`, `as_html()`, `as_latex()` and
            `to_docx(path)`.

        Examples
        --------
        >>> print(res.summary(top=100).as_text().splitlines()[2])
        Formula:     text ~ decade + party
        """
        family, decision = (
            choose_family(self._tests, words, top, skip, exclude),
            Decision(correction, alpha, min_change),
        )
        with progress_bar(progress, LONG) as bar:
            found = findings(self._tests, self._embedding, family, decision, kinds, rows, words is not None, bar)
        return build_summary(
            self._facts, *found, family.description, LABELS[correction_name(correction)], alpha, min_change
        )

    def drift(
        self,
        term: str | None = None,
        *,
        words: Targets | None = None,
        top: int | None = 2000,
        between: Sequence[Any] | None = None,
        at: At = None,
        test: str = "robust",
        correction: str = "fdr_bh",
        alpha: float = 0.05,
        skip: Iterable[str] = (),
        exclude: Iterable[str] = (),
        min_change: float = 0,
        sort: str | None = None,
        progress: bool = True,
    ) -> pd.DataFrame:
        """Test, word by word, whether usage depends on a term, given the other terms.

        Parameters
        ----------
        term : str, optional
            A term as written in the formula. By default, each term.
        words : list or dict, optional
            The words or concepts to test (see `matches`). They are the family that is corrected over, so choose
            them beforehand.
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
            Leave the words of `kind` "name", "number" or "function" out of the family.
        exclude : list of str
            Further words, globs, phrases or concepts to leave out.
        min_change : float
            Test that `change` exceeds this, and not only zero. It alters the p-values, and drops no row.
        sort : {"change", "estimate", "p_value"}, optional
            Within a term: by `change_low`, as in the summary, which is the default; significant words first and then
            by `estimate`, which is the published test's default; or by p-value.
        progress : bool
            Whether to show a progress bar if it takes long.

        Returns
        -------
        DataFrame
            A row per word and term. `change` runs from 0, none, to 1, contexts with nothing in common, and
            `percentile` places it among words of like frequency. `kind` is "number", "name", "function",
            "phrase" or "word". A word that cannot be tested has NaN, and the reason in `note`.

        Examples
        --------
        >>> res.drift("decade", words={"tax": ["tax*"], "peace": ["peace"]}, between=(1970, 2010)).shape
        (2, 18)
        """
        targets, design = choose_family(self._tests, words, top, skip, exclude).targets, self._embedding.design
        decision = Decision(correction, alpha, min_change, sort or ("estimate" if test == "paper" else "change"), test)
        with progress_bar(progress, LONG) as bar:
            table = drift_table(self._tests, self._embedding, targets, ask(design, term, between, at), decision, bar)
        return ResultFrame(table)

    def matches(self, targets: Targets) -> pd.DataFrame:
        """What words, globs, phrases and concepts match: `target`, `form`, and `n`, its uses in all documents.

        Wherever a method takes a word, it takes a glob ("immigra*"), a phrase ("illegal alien") or a concept,
        `{"name": [patterns]}`, whose uses are pooled. Patterns also match words too rare for the vocabulary.
        A pattern that matches nothing is named in a warning.

        Examples
        --------
        >>> res.matches({"rights": ["human right*", "civil rights"]})["form"].tolist()[:2]
        ['human rights', 'civil rights']
        """
        return ResultFrame(self._tests.finder.match_table(targets))

    def influence(self, word: Word, term: str, *, between: Sequence[Any] | None = None, k: int = 5) -> pd.DataFrame:
        """The word's test without each of the `k` clusters, and the `k` context words, that matter most.

        Returns
        -------
        DataFrame
            `left_out`, `what` it is ("cluster" or "context"), and the `change` and `p_value` without it, beside
            `change_with_all`. A context word is left out with the uses that it stands near: `n_left_out`.

        Examples
        --------
        >>> res.influence("tax", "decade", k=2)["what"].value_counts().tolist()
        [2, 2]
        """
        tests, own = self._tests.with_texts(), self._embedding.design.find_term(term)
        return WholeFrame(influence_table(tests, tests.finder.one(word), own, between, k))

    def robustness(
        self,
        words: Targets,
        term: str,
        *,
        between: Sequence[Any] | None = None,
        at: At = None,
        seeds: Iterable[int] | None = None,
        windows: Iterable[int] | None = None,
        dims: Iterable[int] | None = None,
        progress: bool = True,
    ) -> pd.DataFrame:
        """The test of `drift` as a fit with another window, dimension or seed would give it. It trains nothing.

        One setting is `varied` at a time: by default to half and twice the window and the test's dimension, which is
        at least 100. No seed changes the test. There is a row per word and variant, the fit's own first.

        Examples
        --------
        >>> res.robustness(["tax"], "party", dims=[], progress=False)["window"].tolist()
        [3, 1, 6]
        """
        parts, asked = Parts(self._facts, self._embedding, self._tests), {"seed": seeds, "window": windows, "dim": dims}
        targets, question = self._tests.finder.several(words, "words"), ask(self._embedding.design, term, between, at)
        with progress_bar(progress, LONG) as bar:
            return WholeFrame(robustness_table(parts, targets, question, asked, bar))

    def tidy(self, term: str | None = None, **options: Any) -> pd.DataFrame:
        """The drift table under broom's name. It takes the arguments of `drift`.

        Examples
        --------
        >>> res.tidy(top=50)["term"].unique().tolist()
        ['decade', 'party']
        """
        return self.drift(term, **options)

    def placebo(
        self,
        term: str,
        *,
        shuffle: Hashable = None,
        n: int = 20,
        top: int | None = 2000,
        seed: int = 0,
        progress: bool = True,
    ) -> pd.DataFrame:
        """How often the test rejects on this corpus when the term's labels are shuffled.

        Labels move between the groups to which they were assigned (presidents for party, years for decade), whether
        or not those are clusters, and the other terms stay. `shuffle` names another column of `data` for that.
        The `n` labellings share one reading of each word, so each is quicker than `drift(term, top=top)`.

        Returns
        -------
        DataFrame
            The `rate` of p-values under .05, .01 and .001, and of labellings with any discovery, beside
            the `nominal` rate. `shuffled_by` names the groups.

        Examples
        --------
        >>> res.placebo("decade", n=3, top=50, progress=False)["nominal"].tolist()
        [0.05, 0.01, 0.001, 0.05]
        """
        return ResultFrame(self._placebo(term, shuffle, n, top, seed, progress).table())

    def _placebo(self, name: str, shuffle: Hashable, n: int, top: int | None, seed: int, progress: bool) -> Placebo:
        check_count("n", n)
        check_count("seed", seed, 0)
        term, targets = self._embedding.design.find_term(name), choose_family(self._tests, None, top).targets
        if (key := (term, repr(shuffle), n, top, seed)) not in self._placebos:
            with progress_bar(progress) as bar:
                self._placebos[key] = run_placebo(self._tests.with_texts(), term, targets, n, shuffle, seed, bar)
        return self._placebos[key]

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
        return ResultFrame(vector_table(self._embedding, at))

    def neighbors(self, word: Word, *, at: At = None, metric: str = "cosine", k: int = 10) -> pd.DataFrame:
        """The `k` words nearest to `word`, with the columns `word`, `rank` (from 1) and `score`.

        Only words that are used at the values in `at` are listed, and none if `word` itself is not.

        Parameters
        ----------
        word : str or dict
            A word of the vocabulary. A concept has the mean of its forms' vectors, weighted by their uses.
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
        return ResultFrame(neighbor_table(self._embedding, self._tests.usage, self._target(word), at, metric, k))

    def similarity(
        self, a: Word, b: Word, *, by: str | None = None, at: At = None, metric: str = "cosine"
    ) -> pd.DataFrame:
        """How near `b` is to `a`, at each level of the covariate `by`. `at` and `metric` are as in `neighbors`.

        Returns
        -------
        DataFrame
            `estimate`, its 95% interval, the `rank` of `b` among the neighbours of `a`, and each word's uses
            at that level. The interval has the two words' sampling error, also between clusters, and
            takes the context vectors as known. For methods with draws, the estimate and interval are the mean
            and central 95% over the draws, which treat word pairs as independent.

        Examples
        --------
        >>> res.similarity("tax", "income", by="party")["party"].tolist()
        ['Democratic', 'Republican']
        """
        table = similarity_table(self._embedding, self._tests, self._facts.settings, a, b, by, at, metric)
        return ResultFrame(table).__finalize__(table)  # with the `attrs` that its plot reads

    def compare(self, a: Word, b: Word, *, at: At = None, test: str = "robust") -> pd.DataFrame:
        """Test whether two words have the same vector, given the covariates, in the documents `at` names.

        `test` and the columns of the one row are as in `drift`; `estimate` is near 1 for unrelated words.

        Examples
        --------
        >>> bool(res.compare("tax", "peace")["p_value"].item() < 0.05)
        True
        """
        return ResultFrame(compare_words(self._tests.with_texts(), self._embedding, a, b, at, test))

    def project(
        self,
        words: Targets,
        axis: Sequence[Targets],
        *,
        by: str | Sequence[str] | None = None,
        at: At = None,
        relative: bool = True,
    ) -> pd.DataFrame:
        """Place words, by their contexts, on an axis between two poles, at each level of the covariate `by`.

        Parameters
        ----------
        words : list of str
            The words to place.
        axis : (list of str, list of str)
            The poles. The first is at -1 and the second at +1. Poles too rare or too alike give a warning.
        by : str or list, optional
            One covariate or several. The other terms are held equal across its levels, as they are in the word's uses.
            Uses whose other terms overlap too little with it are left out of that average, and `note` says so.
        at : dict, optional
            Values of other covariates, at which to place the words and to test them.
        relative : bool
            Allow for the shift of the whole corpus along the axis, as `drift` does.

        Returns
        -------
        DataFrame
            A row per word and level, with a 95% interval from the differences between clusters; the axis is
            taken as known. `baseline` is where the corpus's own shift would put the word. `p_value` tests whether
            the word does other than stand still or follow that shift, and `p_adjusted` corrects that over `words`.
            With `relative=False` there is no baseline, and any difference between levels counts.

        Examples
        --------
        >>> res.project(["tax"], (["war"], ["budget", "spending"]), by="party").shape
        (2, 10)
        """
        return ResultFrame(projection_table(self._tests.with_texts(), words, axis, by, at, relative))

    def gap(self, word: Word, term: str, *, by: Hashable, between: Sequence[Any] | None = None) -> pd.DataFrame:
        """How far apart the groups of `term` are in their use of a word, at each level of `by`. Do they converge?

        `by` is any column of `data`, and the formula needs no interaction. `between` names two of the groups.

        Returns
        -------
        DataFrame
            A row per level. `estimate` is on the scale of `change`, given the formula's other terms, and does not
            depend on the amount of text. `trend` is its slope per unit of `by` (per year for dates, and per level for
            what is no number), and `trend_p_value` the two-sided test of that slope. Text with no evident order has no
            trend. `held_fixed` names the terms that were adjusted for.

        Examples
        --------
        >>> res.gap("people", "party", by="decade").columns.tolist()[:5]
        ['decade', 'estimate', 'conf_low', 'conf_high', 'n']
        """
        tests, own = self._tests.with_texts(), self._embedding.design.find_term(term)
        return ResultFrame(gap_table(tests, self._target(word), own, by, between))

    def trajectory(self, word: Word, by: Hashable, *, baseline: Any = None) -> pd.DataFrame:
        """How far a word has moved from a baseline at each level of `by`, on the scale of `change`.

        `by` is any column of `data`. `baseline` is one of its values, or a list of them to pool; by default, the first
        at which the word occurs. Text with no evident order has no first, and needs it named. As in `drift`, following
        the whole corpus is no move. `held_fixed` names the terms that were adjusted for: those that measure something
        else than `by` does.

        Examples
        --------
        >>> res.trajectory("people", "decade", baseline=1980).set_index("decade").loc[1980, "estimate"].item()
        0.0
        """
        return ResultFrame(trajectory_table(self._tests.with_texts(), self._target(word), by, baseline))

    def change_point(self, word: Word, by: Hashable) -> pd.DataFrame:
        """When a word changed: the split of the values of `by`, any column of `data`, that parts its uses best.

        Returns
        -------
        DataFrame
            One row. `estimate` is the first value after the change, with a 95% interval. `p_value` tests for no change
            at all, and pays for the search. `change` is the step's size, which the search makes somewhat too large.
            `shape` is "step"; "line", if steady drift fits as well; or "none".

        Examples
        --------
        >>> res.change_point("people", "year").shape
        (1, 10)
        """
        return ResultFrame(change_point_table(self._tests.with_texts(), self._target(word), by))

    def association(
        self, targets: Sequence[Targets], attributes: Sequence[Targets], *, by: Hashable = None, at: At = None
    ) -> pd.DataFrame:
        """Whether one set of words leans toward some attributes more than another does, as in WEAT.

        Parameters
        ----------
        targets, attributes : (list, list)
            Two sets of words each. A word's leaning is its mean cosine with the first attributes, less the second.
        by : optional
            Any column of `data`, for a row per level.
        at : dict, optional
            Use only the documents with these covariate values.

        Returns
        -------
        DataFrame
            `estimate` is the first targets' mean leaning less the second's. Its interval and `p_value` have the
            sampling of clusters, and take the word lists as given. `effect_size` is WEAT's: the estimate over the
            standard deviation of all the targets' leanings.

        Examples
        --------
        >>> found = res.association((["tax", "budget"], ["war", "nuclear"]), (["spending"], ["weapons"]))
        >>> bool(found["conf_low"].item() > 0)
        True
        """
        return ResultFrame(association_table(self._tests.with_texts(), targets, attributes, by, at))

    def contrast_neighbors(
        self, word: Word, term: str, *, between: Sequence[Any] | None = None, k: int = 10
    ) -> pd.DataFrame:
        """The words that are nearer to `word` in one of two groups than in the other: up to `k` for each.

        Returns
        -------
        DataFrame
            `estimate` is `cosine_second` less `cosine_first`: those between the neighbour's contexts in the whole
            corpus and the word's in each group, given the other terms. The intervals and `p_adjusted` pay for the
            search among the 2,000 most frequent words that are no function words. `n` counts the neighbour's uses.

        Examples
        --------
        >>> res.contrast_neighbors("tax", "party", k=2)["nearer_in"].tolist()
        ['Democratic', 'Democratic', 'Republican', 'Republican']
        """
        own = self._embedding.design.find_term(term)
        return WholeFrame(neighbor_contrast_table(self._tests.with_texts(), self._target(word), own, between, k))

    def score_documents(
        self, axis: Sequence[Targets], *, around: Word | None = None, with_data: bool = False
    ) -> pd.DataFrame:
        """Each document's position on the `axis` of `project`; or with `around`, that of its uses of one word.

        Returns
        -------
        DataFrame
            `estimate` and `n`, the words or uses that it rests on, indexed as the data. A document without any has
            NaN. With `with_data=True` the columns of `data` stand beside them, which is right for any index. Without
            it, an index with repeated labels is refused, since `join` would mix up the documents.

        Examples
        --------
        >>> res.score_documents((["war", "nuclear"], ["budget", "tax"])).index.equals(res.data.index)
        True
        """
        return ResultFrame(
            score_table(self._tests.with_texts(), axis, None if around is None else self._target(around), with_data)
        )

    def explain(self, word: Word, term: str, *, between: Sequence[Any] | None = None, k: int = 5) -> pd.DataFrame:
        """The `k` context words that do most to set each level apart, given the other terms.

        Returns
        -------
        DataFrame
            Per `level` and `context`: how often it stands near `word` there (`n`, and per 1,000 context
            tokens), the same rate elsewhere, and its `share` of what sets the level apart. `level_share` is the
            level's share of the drift. Function words come last. It describes the sample and is no test. A trend
            is cut into ranges.

        Examples
        --------
        >>> res.explain("tax", "party", k=3)["level"].unique().tolist()
        ['Democratic', 'Republican']
        """
        tests, own = self._tests.with_texts(), self._embedding.design.find_term(term)
        return WholeFrame(explanation_table(tests, self._target(word), own, between, k))

    def examples(
        self, word: Word, *, at: At = None, k: int = 5, width: int = 12, columns: Iterable[Hashable] = ()
    ) -> pd.DataFrame:
        """The word's most typical passages in the documents that have the values in `at`.

        Returns
        -------
        DataFrame
            `row` (the label in the data), the covariates, the `columns` of `data` that you name, and the
            `passage` as it was written, with the word in [[brackets]] and `width` words on each side. They come
            from as many different clusters as there are. A loaded model quotes its tokens, unless it has `data=`.

        Examples
        --------
        >>> set(res.examples("peace", at={"decade": 1970})["decade"])
        {1970}
        """
        tests = self._tests.with_texts()
        return WholeFrame(example_table(tests, self._target(word), at, k, width, as_list(columns)))

    def senses(self, word: Word, *, k: int | None = None, seed: int = 0) -> Senses:
        """Group the uses of a word or concept by their contexts, without looking at any covariate.

        Parameters
        ----------
        word : str or dict
            A word or a concept.
        k : int, optional
            How many groups. By default, the number from 2 to 8 that separates the uses best.
        seed : int
            For the random starts of the grouping.

        Returns
        -------
        Senses
            Shows as a table. It has the senses' shares and tests, and takes your own coding of a sample.

        Examples
        --------
        >>> res.senses("power", k=3).shares("party").shape
        (6, 7)
        """
        return Senses(find_senses(self._tests.with_texts(), self._target(word), k, seed))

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
        dictionary = dictionary if isinstance(dictionary, Mapping) else as_pandas(dictionary)
        return ResultFrame(dictionary_table(self._embedding, self._tests.usage, dictionary, at, metric, top, by_word))

    def graph(
        self,
        seeds: Targets,
        *,
        at: At = None,
        metric: str = "kl",
        k: int = 10,
        keep: float = 0.1,
        t_squared_filter: bool | str = False,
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
        t_squared_filter : bool or "paper"
            True keeps the edges that are also in the lowest share `keep` by the published T-squared: the words that
            are hardest to tell apart. "paper" keeps those in the highest, as the paper's sentence says.

        Examples
        --------
        >>> res.graph(["tax", "peace"]).nodes["tax"]["seed"]
        True
        """
        targets = self._tests.finder.several(seeds, "seeds=")
        return semantic_graph(self._embedding, self._tests.usage, targets, at, metric, k, keep, t_squared_filter)

    def coef(self, word: Word) -> pd.DataFrame:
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
        return ResultFrame(coefficient_table(self._embedding, self._tests.usage, self._target(word)))

    def coef_norms(self, word: Word) -> pd.DataFrame:
        """conText's summary of `coef`, for `method="alc"`: each row's squared norm, plain and debiased.

        Debiasing subtracts the HC1 variances, or cluster-robust ones if the fit has a `cluster`. `n` counts the
        uses, and `std_error` is that of the debiased norm. For tests, use `drift`.

        Examples
        --------
        >>> import socembed as se
        >>> small = se.fit("text ~ party", se.datasets.load_sotu().tail(12), method="alc", vectors=res, progress=False)
        >>> small.coef_norms("tax").columns.tolist()
        ['n', 'squared_norm', 'squared_norm_debiased', 'std_error']
        """
        tests = self._tests.with_texts()
        return ResultFrame(norm_table(self._embedding, tests.documents, tests.windows, self._target(word)))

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
            `word`, its uses at each end, `l2`, `cosine`, `rank` (from 1); if absent from an end, NaN and a `note`.

        Examples
        --------
        >>> res.drift_ranking("decade", top=3)["rank"].tolist()
        [1, 2, 3]
        """
        ids = np.arange(len(choose_family(self._tests, None, top).targets))
        return ResultFrame(distance_table(self._embedding, self._tests.usage, term, between, ids))

    def to_word2vec(self, path: PathLike, *, at: At = None, binary: bool = False, overwrite: bool = False) -> None:
        """Write `vectors(at)` in word2vec's format, which gensim loads. Spaces in phrases become underscores.

        It replaces vectors that it wrote before, unless they were edited. Any other file needs `overwrite=True`.

        Examples
        --------
        >>> res.to_word2vec(folder / "1980s.txt", at={"decade": 1980})
        >>> (folder / "1980s.txt").read_text().split()[1:3]
        ['20', 'the']
        """
        write_word2vec(self.vectors(at), path, binary, overwrite)

    def cooccurrence(
        self,
        level: float = 0.9,
        *,
        words: Iterable[Any] | None = None,
        contexts: Iterable[Any] | None = None,
        at: At = None,
    ) -> pd.DataFrame:
        """The probability that a (word, context) pair is observed and not a negative sample.

        Parameters
        ----------
        level : float
            The posterior mass of the central interval. It treats word pairs as independent.
        words, contexts : list, optional
            By default, all.
        at : dict, optional
            As in `vectors`.

        Examples
        --------
        >>> res.cooccurrence(words=["tax"], contexts=["income", "peace"]).shape
        (2, 5)
        """
        finder = replace(self._tests.finder, vocabulary=self._embedding.context_vocabulary)
        sides = self._tests.finder.named_or_all(words, "words="), finder.named_or_all(contexts, "contexts=")
        return ResultFrame(cooccurrence_table(self._embedding, level, *sides, at, self._facts.sizes["seed"]))

    def log_likelihood(self, pairs: pd.DataFrame, *, at: At = None) -> float:
        """The mean log posterior predictive probability of (`word`, `context`, `y`) rows, such as held-out ones.

        Examples
        --------
        >>> res.log_likelihood(pd.DataFrame({"word": ["tax"], "context": ["income"], "y": [1]})) < 0
        True
        """
        return log_likelihood(self._embedding, as_pandas(pairs), at, self._facts.sizes["seed"])

    def diagnostics(self) -> pd.DataFrame:
        """Evidence on convergence: a row per `quantity` and what it is `of`, with its `value`.

        Training gives its loss by epoch. Chains give `r_hat`, `ess_bulk` and `ess_tail` for quantities that no
        rotation changes. With `holdout=`, the last row is the held-out log likelihood.

        Examples
        --------
        >>> res.diagnostics().loc[0, ["quantity", "of"]].tolist()
        ['loss', 'epoch 1']
        """
        return ResultFrame(self._embedding.diagnostics.table.copy())

    def draws(self, word: Any, *, at: At = None, aligned: bool = True) -> pd.DataFrame:
        """A word's vector in each draw, indexed by chain and draw. Raw draws (`aligned=False`) turn freely.

        Examples
        --------
        >>> import socembed as se
        >>> pairs = se.datasets.simulate_pairs(5000, n_words=10, dim=2).pairs
        >>> se.fit_pairs(pairs, dim=2, progress=False).draws("w0", aligned=False).shape
        (2000, 2)
        """
        return ResultFrame(draw_table(self._embedding, self._target(word), at, aligned))

    def to_arviz(self, *, aligned: bool = True) -> Any:
        """The draws for ArviZ: `word_vectors`, `context_vectors`, any `deviations`, and the `monitored` quantities.

        Examples
        --------
        >>> import socembed as se
        >>> pairs = se.datasets.simulate_pairs(5000, n_words=10, dim=2).pairs
        >>> se.fit_pairs(pairs, dim=2, progress=False).to_arviz().posterior["word_vectors"].shape
        (2, 1000, 10, 2)
        """
        return arviz_data(self._embedding, aligned)

    def plot_drift(
        self,
        term: str | None = None,
        *,
        k: int = 15,
        kinds: Sequence[str] | None = ("word",),
        ax: "Axes | None" = None,
        **options: Any,
    ) -> "Axes":
        """The `change` of the first `k` words in the summary's order, with intervals. By default, for the first term.

        `kinds` is as in `summary`, and the other options are those of `drift`.

        Examples
        --------
        >>> len(res.plot_drift("decade", top=100, k=5).get_yticklabels())
        5
        """
        from socembed.report.plots.estimates import drift_plot

        check_count("k", k)
        table = self.drift(self._term(term), **options)
        shown = table.head(k) if options.get("words") is not None else leading_rows(table, checked_kinds(kinds), k)
        return drift_plot(table, shown, options.get("between"), _where(options.get("at")), ax)

    def plot_similarity(
        self,
        a: Word,
        b: Targets,
        *,
        by: str | None = None,
        at: At = None,
        metric: str = "cosine",
        rank: bool = False,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """`similarity` of one or more words `b` to `a`, across `by`. With `rank`, their rank among its neighbours.

        Examples
        --------
        >>> res.plot_similarity("tax", ["income", "peace"], by="decade", rank=True).get_xlabel()
        'decade'
        """
        from socembed.report.plots.estimates import similarity_plot

        by, others = self._covariate(by), self._tests.finder.several(b, "b")
        tables = {other.name: self.similarity(a, other, by=by, at=at, metric=metric) for other in others}
        return similarity_plot(tables, f"Nearness to {self._target(a).name!r}{_where(at)}", metric, rank, ax)

    def plot_neighbors(
        self,
        word: Word,
        *,
        by: str | None = None,
        levels: Sequence[Any] | None = None,
        metric: str = "cosine",
        k: int = 5,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The `k` nearest `neighbors` at each of the `levels` of `by`; by default, at those in which the word occurs.

        Examples
        --------
        >>> len(res.plot_neighbors("tax", by="party", k=3).texts)
        6
        """
        from socembed.report.plots.words import neighbor_plot

        by, target = self._covariate(by), self._target(word)
        table = neighbors_by_level(self._embedding, self._tests.usage, target, by, levels, metric, k)
        return neighbor_plot(table, f"Nearest neighbours of {target.name!r}", by, metric, ax)

    def plot_graph(self, seeds: Targets, *, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw `graph(seeds, **options)`, with the seeds marked.

        Examples
        --------
        >>> "tax" in [text.get_text() for text in res.plot_graph(["tax", "peace"], k=3).texts]
        True
        """
        from socembed.report.plots.words import graph_plot

        side = options.get("t_squared_filter")
        filtered = f", with {'high' if side == 'paper' else 'low'} T-squared" if side else ""
        return graph_plot(self.graph(seeds, **options), filtered + _where(options.get("at")), ax)

    def plot_projection(
        self,
        words: Targets,
        axis: Sequence[Targets],
        *,
        by: str | Sequence[str] | None = None,
        at: At = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The positions from `project`, across `by`.

        Examples
        --------
        >>> res.plot_projection(["tax"], (["war"], ["budget"]), by="party").get_xlabel()
        'party'
        """
        from socembed.report.plots.estimates import projection_plot

        table = self.project(words, axis, by=by or self._covariate(None), at=at)
        poles = [[target.name for target in pole] for pole in poles_of(self._tests.with_texts(), axis)]
        return projection_plot(table, poles, ax)

    def plot_gap(
        self, word: Targets, term: str, *, by: Hashable, between: Sequence[Any] | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """The `gap` of one word or several, across `by`.

        Examples
        --------
        >>> res.plot_gap("people", "party", by="decade").get_xlabel()
        'decade'
        """
        from socembed.report.plots.estimates import distance_plot

        tables = {t.name: self.gap(t, term, by=by, between=between) for t in self._tests.finder.several(word, "word")}
        groups = f"by {term}" if between is None else "between {} and {}".format(*between)
        return distance_plot(tables, f"Gap {groups}", "Gap", ax)

    def plot_trajectory(self, word: Targets, by: Hashable, *, baseline: Any = None, ax: "Axes | None" = None) -> "Axes":
        """The `trajectory` of one word or several.

        Examples
        --------
        >>> res.plot_trajectory(["people", "tax"], "decade", baseline=1970).get_xlabel()
        'decade'
        """
        from socembed.report.plots.estimates import distance_plot

        tables = {t.name: self.trajectory(t, by, baseline=baseline) for t in self._tests.finder.several(word, "word")}
        return distance_plot(tables, f"Change from {'the first level' if baseline is None else baseline}", "Change", ax)

    def plot_association(
        self,
        targets: Sequence[Targets],
        attributes: Sequence[Targets],
        *,
        by: Hashable = None,
        at: At = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The `association`, across `by`.

        Examples
        --------
        >>> res.plot_association((["tax"], ["war"]), (["spending"], ["weapons"]), by="party").get_xlabel()
        'party'
        """
        from socembed.report.plots.estimates import association_plot

        table = self.association(targets, attributes, by=self._covariate(None) if by is None else by, at=at)
        return association_plot(table, *association_labels(self._tests.with_texts(), targets, attributes, at), ax)

    def plot_contrast_neighbors(
        self, word: Word, term: str, *, between: Sequence[Any] | None = None, k: int = 8, ax: "Axes | None" = None
    ) -> "Axes":
        """The words of `contrast_neighbors`, with their intervals.

        Examples
        --------
        >>> len(res.plot_contrast_neighbors("tax", "party", k=2).get_yticklabels())
        4
        """
        from socembed.report.plots.estimates import neighbor_contrast_plot

        table = self.contrast_neighbors(word, term, between=between, k=k)
        return neighbor_contrast_plot(table, f"Neighbours of {self._target(word).name!r}, by {term}", ax)

    def plot_placebo(
        self,
        term: str,
        *,
        shuffle: Hashable = None,
        n: int = 20,
        top: int | None = 2000,
        seed: int = 0,
        progress: bool = True,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The rates of `placebo` against their nominal levels. Points above the diagonal are a fault.

        Examples
        --------
        >>> res.plot_placebo("decade", n=3, top=50, progress=False).get_xlabel()
        'Nominal level of the test'
        """
        from socembed.report.plots.checks import calibration_plot

        placebo = self._placebo(term, shuffle, n, top, seed, progress)
        rates = placebo.rates(np.array([0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5]))
        return calibration_plot(rates, f"Placebo: {placebo.term}, shuffled by {placebo.shuffled_by}", ax)

    def plot_loss(self, *, ax: "Axes | None" = None) -> "Axes":
        """The loss during training, which should level off.

        Examples
        --------
        >>> res.plot_loss().get_xlabel()
        'Epoch'
        """
        from socembed.report.plots.checks import loss_plot

        return loss_plot(self.diagnostics(), self._facts.method, self._facts.convergence, ax)

    def plot_trace(self, quantity: str = "log likelihood", *, ax: "Axes | None" = None) -> "Axes":
        """Each chain's draws of "log likelihood", or of the worst-mixing "co-occurrence" or "cosine".

        Examples
        --------
        >>> import socembed as se
        >>> pairs = se.datasets.simulate_pairs(5000, n_words=10, dim=2).pairs
        >>> len(se.fit_pairs(pairs, dim=2, progress=False).plot_trace().lines)
        2
        """
        from socembed.report.plots.checks import trace_plot

        return trace_plot(self.diagnostics(), self._embedding.diagnostics.traces, quantity, self._facts.method, ax)

    def plot_draws(
        self,
        word: Any,
        *,
        dims: tuple[int, int] = (0, 1),
        at: At = None,
        aligned: bool = True,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Two coordinates of `draws(word)`, a point per draw.

        Examples
        --------
        >>> import socembed as se
        >>> pairs = se.datasets.simulate_pairs(5000, n_words=10, dim=2).pairs
        >>> se.fit_pairs(pairs, dim=2, progress=False).plot_draws("w0", aligned=False).get_ylabel()
        'Coordinate 1'
        """
        from socembed.report.plots.checks import scatter_plot

        title = (
            f"{self._facts.method}: {'draws' if aligned else 'raw draws'} of {self._target(word).name!r}{_where(at)}"
        )
        return scatter_plot(self.draws(word, at=at, aligned=aligned), dims, title, ax)

    def _target(self, word: Any) -> Target:
        return self._tests.finder.one(word)

    def _term(self, name: str | None) -> str:
        if name is None and not self._embedding.design.terms:
            raise InputError("This plot compares levels, and the formula has no covariates. Fit again with one.")
        return self._embedding.design.terms[0].label if name is None else name

    def _covariate(self, name: str | None) -> str:
        """By default, the first."""
        design = self._embedding.design
        return design.find_term(self._term(None)).atoms[0].columns[0] if name is None else design.find_column(name)


def _where(at: At) -> str:
    return f" ({describe_values(at)})" if at else ""
