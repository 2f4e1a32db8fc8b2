"""The object that `fit` returns. Each method is a docstring and a call."""

import copy
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from socembed._compute.calls import forgiving
from socembed._compute.files import PathLike
from socembed._compute.progress import LONG, progress_bar
from socembed.contrasts.associations import association_table, four_sets, neighbor_contrast_table
from socembed.contrasts.axes import poles_of, projection_table
from socembed.contrasts.change_point import change_point_table, sides_of, with_stories
from socembed.contrasts.curves import CurveQuestion, curve_table, lead_table
from socembed.contrasts.gaps import gap_table
from socembed.contrasts.rates import keyword_table, rate_table
from socembed.contrasts.text_scores import score_table, typical_table
from socembed.contrasts.trajectory import trajectory_table
from socembed.contrasts.uses import use_table
from socembed.design.cells import At
from socembed.design.levels import By, describe_values, term_parts
from socembed.drift.explanation import checked_kinds, example_table, explanation_table, influence_table, leading_rows
from socembed.drift.placebo import Placebo, run_placebo
from socembed.drift.table import Decision, choose_family, comparison_table, drift_table
from socembed.drift.whole_texts import anova_table, can_test_texts
from socembed.drift.word_tests import DriftTests, Question
from socembed.errors import InputError, UnknownNameError, as_list, check_choice, check_count, listing
from socembed.fitting.training import Parts
from socembed.fitting.updating import robustness_table, shareable, update
from socembed.formula.terms import Term
from socembed.inference.corrections import LABELS, correction_name
from socembed.models.embedding import Embedding
from socembed.read.formats import as_pandas
from socembed.read.word_vectors import write_word2vec
from socembed.report.captions import captioned, clustering_remarks
from socembed.report.facts import FitFacts
from socembed.report.layout import Summary
from socembed.report.methods import Paragraph, methods_paragraph
from socembed.report.pages import Report, build_report
from socembed.report.summary import build_summary, glance_table
from socembed.report.table import Table, titled
from socembed.senses.inventory import CodedSenses, find_senses
from socembed.storage.model import check_model_path, write_model
from socembed.text.corpus import SMALL_CORPUS
from socembed.text.kinds import KINDS
from socembed.text.targets import Target, Targets, Word
from socembed.vectors.coefficients import coefficient_table, norm_table
from socembed.vectors.draws import arviz_data, cooccurrence_table, draw_table, log_likelihood
from socembed.vectors.graphs import semantic_graph
from socembed.vectors.neighbors import Dictionary, dictionary_table, neighbor_table, neighbors_by_level, ranking_table
from socembed.vectors.similarity import similarity_table
from socembed.word_senses import Senses

if TYPE_CHECKING:
    import networkx
    from matplotlib.axes import Axes


@forgiving
class Results:
    """A fitted model, made by `fit`. It cannot be changed; tests are computed when first asked for.

    So are the vectors, beside an encoder or from five million words on, unless `fit` was given an option of training.

    Examples
    --------
    The examples of the methods use this fit, and an empty `folder`.

    >>> import socembed as se
    >>> res = se.fit("text ~ decade + party", se.datasets.load_sotu().tail(60), dim=20, progress=False)
    >>> res.nobs, res.vocab[:2]
    (60, ['the', 'and'])
    """

    __slots__ = ("_coded", "_device", "_parts", "_placebos", "_quiet", "_saved", "_tests")

    def __init__(
        self,
        parts: Parts,
        saved: Mapping[str, CodedSenses] | None = None,
        quiet: bool = False,
        device: str | None = None,
    ) -> None:
        self._parts, self._tests, self._quiet = parts, parts.tests, quiet
        self._device = device  # as the user asked for it. That is the machine's affair, so a loaded model has none
        self._saved = dict(saved or {})  # the coded senses that came from a file
        self._coded = dict(self._saved)  # each word's latest, which `Senses` enters here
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
        return list(self._tests.finder.vocabulary.words)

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
        return {term: [name for name, _ in choice.deciding] for term, choice in by_term.items()}

    @property
    def data(self) -> Table:
        """The documents used, with all of their columns but the text. After `load`, with those that were saved."""
        return Table((self._texts if self._facts.text is None else self._tests).table.whole())

    def update(
        self,
        formula: str | None = None,
        *,
        cluster: Any = ...,
        weights: Any = ...,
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
        cluster, weights, duplicates, encoder : optional
            As in `fit`; if left out, as before. Any column of `data` can be the cluster, "auto" chooses anew, and
            None makes each document one. A new column must have no missing values, since the documents stay the same.
        device, progress
            As in `fit`, for new terms. By default the fit's; for a loaded model "auto", unless it had the CPU.

        Returns
        -------
        Results
            It equals a fresh fit of the same documents. The old one is unchanged.

        Examples
        --------
        >>> res.update(cluster="president").glance().loc[0, "n_clusters"].item()
        11
        """
        named = {"cluster": cluster, "weights": weights, "duplicates": duplicates, "encoder": encoder}
        given = {name: value for name, value in named.items() if value is not ...}
        parts = update(self._parts, formula, given, device or self._device, progress)
        updated = Results(parts, self._saved, self._quiet or not progress, device or self._device)
        updated._coded |= self._coded
        return updated

    def save(
        self,
        path: PathLike,
        *,
        corpus: bool = False,
        columns: Iterable[Hashable] | None = None,
        overwrite: bool = False,
    ) -> None:
        """Write the model to one file, whole or not at all, with the latest coding of each word's `senses`.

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

        See Also
        --------
        socembed.load : Opens the file.

        Examples
        --------
        >>> import socembed as se
        >>> res.save(folder / "recent.socembed")
        >>> se.load(folder / "recent.socembed").vectors().equals(res.vectors())
        True
        """
        check_model_path(path, overwrite)  # before any training
        parts, named = self._trained, None if columns is None else as_list(columns)
        write_model(path, parts.facts, parts.embedding, parts.tests, self._coded, corpus, named, overwrite)

    def glance(self) -> Table:
        """One row of facts about the fit, as in broom.

        Returns
        -------
        Table
            `formula`, `method`, the numbers of documents, tokens, words and clusters, the settings, and how training
            ended. What does not apply to a method is NaN.

        Examples
        --------
        >>> res.glance().loc[0, "method"]
        'bbp'
        """
        return captioned(glance_table(self._trained.facts), "glance")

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
        conf_level: float = 0.95,
        progress: bool = True,
    ) -> Summary:
        """Facts about the fit, then for each term the words that changed most, with the contexts that show it.

        Under 200,000 words of text it begins with `anova`, and shows a word only if it is significant or has 20 uses.

        Parameters
        ----------
        top, correction, alpha, skip, exclude, min_change, conf_level, progress
            As in `drift`.
        rows : int
            How many words to show per term, by `change_low`. If no more than that are significant, they are among them.
        words : list or dict, optional
            As in `drift`. All of them are shown, whatever `rows` and `kinds` say.
        kinds : list of {"word", "phrase", "name", "number", "function"}, or None for all
            Which rows to show. Neither this nor `rows` changes the family that is corrected over.

        Returns
        -------
        Summary
            Prints as text and shows as HTML in Jupyter; has `as_text()`, `as_html()`, `as_latex()` and
            `to_docx(path)`, and a `Table` per term in `tables`.

        See Also
        --------
        drift : All rows and columns.

        Examples
        --------
        >>> print(res.summary(top=100).as_text().splitlines()[2])
        Formula:     text ~ decade + party
        """
        check_count("rows", rows, 0)
        targets, family = choose_family(self._tests, words, top, skip, exclude)
        decision, shown_kinds = Decision(correction, alpha, min_change, conf_level), checked_kinds(kinds)
        question = Question.about(self._tests.design, None)
        small, anova = words is None and _is_small(self._facts), None
        if small and can_test_texts(self._tests):
            anova = anova_table(self._tests, question, conf_level, progress)
        with progress_bar(progress, LONG) as bar:
            drift = drift_table(self._tests, targets, question, decision, bar)
            shown = leading_rows(drift, shown_kinds, rows, small) if words is None else drift
            shown = with_stories(shown, self._tests, targets, question.terms)
        judged = vars(decision) | {"correction": LABELS[correction_name(correction)], "rows": rows}
        shown_kinds = shown_kinds if words is None else list(KINDS)
        return build_summary(self._facts, drift, shown, shown_kinds, family, judged, anova)

    def report(
        self,
        words: Targets | None = None,
        *,
        quotations: bool = True,
        top: int | None = 2000,
        rows: int = 10,
        correction: str = "fdr_bh",
        alpha: float = 0.05,
        min_change: float = 0,
        conf_level: float = 0.95,
        progress: bool = True,
    ) -> Report:
        """One page for a co-author: what was fitted, the summary, the evidence on each of its words, and the methods.

        Parameters
        ----------
        words : list or dict, optional
            The words or concepts to test and report on. By default, those of the summary.
        quotations : bool
            False leaves out every passage, row label and cluster's name.
        top, rows, correction, alpha, min_change, conf_level, progress
            As in `summary`.

        Returns
        -------
        Report
            It shows in a notebook, and `save(path)` writes one HTML file that needs no network.

        Examples
        --------
        >>> res.report(["peace"]).save(folder / "report.html")
        """
        family = {"top": top, "correction": correction, "alpha": alpha, "min_change": min_change, "words": words}
        shared = self if quotations else Results(shareable(self._parts))
        terms = {term.label: term_parts(self._tests.design, term) for term in self._tests.design.terms}
        with progress_bar(progress, LONG) as bar:
            return build_report(shared, terms, family, rows, conf_level, quotations, bar)

    def methods(
        self,
        words: Targets | None = None,
        *,
        top: int | None = 2000,
        correction: str = "fdr_bh",
        alpha: float = 0.05,
        skip: Iterable[str] = (),
        exclude: Iterable[str] = (),
        min_change: float = 0,
        analyses: Iterable[str] = (),
    ) -> Paragraph:
        """A methods paragraph for this fit and its `summary`, with references.

        Parameters
        ----------
        words, top, correction, alpha, skip, exclude, min_change
            Those that you gave to `summary` or `drift`.
        analyses : list of {"curve", "lead", "gap", "change_point", "rate", "keywords", "typical"}
            Further calls that your paper uses.

        Returns
        -------
        str

        Examples
        --------
        >>> "60 documents" in res.methods()
        True
        """
        Decision(correction, alpha, min_change)  # checks them
        family = choose_family(self._tests, words, top, skip, exclude)[1]
        order = self._tests.documents.corpus.order if isinstance(self._tests, DriftTests) else self._tests.order
        judged = (family, (name := correction_name(correction), LABELS[name]), alpha, min_change)
        has_anova = words is None and _is_small(self._facts) and can_test_texts(self._tests)
        return methods_paragraph(self._facts, *judged, has_anova, order.seed is not None, as_list(analyses))

    def anova(
        self,
        term: str | None = None,
        *,
        between: Sequence[Any] | None = None,
        conf_level: float = 0.95,
        progress: bool = True,
    ) -> Table:
        """Test whether whole texts, such as survey answers, depend on each term, given the other terms.

        It is the test of `drift`, with one vector for each document: the encoder's, or else the mean of its words'.
        An encoder's vectors vary with a text's length, so there length is held fixed too. See docs/surveys.md.

        Parameters
        ----------
        term, between, conf_level, progress
            As in `drift`.

        Returns
        -------
        Table
            A row per `term`, with its `df`, and the `n` documents in `n_clusters`. `estimate` is the share of the
            variance between documents that the term explains, beyond what is `held_fixed`. It is free of sampling
            bias, so it can be negative, and lies within `conf_low` and `conf_high`. `statistic` and `p_value` test for
            no difference, and `p_adjusted` corrects that over the rows. `clusters` names their columns, if any.

        See Also
        --------
        typical, score_documents : How the texts differ.

        Examples
        --------
        >>> res.anova()["term"].tolist()
        ['decade', 'party']
        """
        question = Question.about(self._tests.design, term, between)
        return captioned(anova_table(self._tests, question, conf_level, progress), "anova", conf_level=conf_level)

    def typical(self, term: str, k: int = 5, *, between: Sequence[Any] | None = None, progress: bool = True) -> Table:
        """The documents that stand at each end of a term's difference, and the words that mark them.

        Parameters
        ----------
        term, between, progress
            As in `anova`. A trend is cut into two ranges. Each of several levels is set against the others.
        k : int
            How many documents of each level: distinct texts, from as many clusters as possible.

        Returns
        -------
        Table
            `row` (the label in the data), `level`, and the `text` as it was written. `estimate` is how far it stands
            toward its level, as in `score_documents`. `words` are those that go most with that end. These are extreme
            cases, and no sample; `note` says if the texts do not differ beyond chance.

        Examples
        --------
        >>> res.typical("party", k=1)["level"].tolist()
        ['Democratic', 'Republican']
        """
        return captioned(typical_table(self._texts, self._term(term), between, k, progress), "typical", term)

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
        conf_level: float = 0.95,
        sort: str | None = None,
        progress: bool = True,
    ) -> Table:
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
        conf_level : float
            The level of the intervals, which are not adjusted for the family.
        sort : {"change", "estimate", "p_value"}, optional
            Within a term: by `change_low`, as in the summary, which is the default; significant words first and then
            by `estimate`, which is the published test's default; or by p-value.
        progress : bool
            Whether to show a progress bar if it takes long.

        Returns
        -------
        Table
            A row per `word` and `term`, with its `n` uses in `n_clusters`. `estimate` is the squared distance moved,
            within `conf_low` and `conf_high`, tested by `statistic`, `df`, `p_value`, `p_adjusted` and `significant`.
            `change` runs from 0, none, to 1, contexts with nothing in common, within `change_low` and `change_high`;
            `percentile` places it among words of like frequency. `kind` is "number", "name", "function", "phrase" or
            "word". A word that cannot be tested has NaN, and the reason in `note`.

        See Also
        --------
        explain, examples : What changed.
        placebo : The test's error rate on this corpus.

        References
        ----------
        docs/methods.md derives the robust test. The published one is that of
        Han, Gill, Spirling and Cho (2018), Conditional word embedding and hypothesis testing via Bayes-by-Backprop.

        Examples
        --------
        >>> res.drift("decade", words=["tax", "peace"]).shape
        (2, 18)
        >>> res.drift("decade", words={"taxes": ["tax*"]}, between=(1970, 2010))["word"].item()
        'taxes'
        """
        if term in self.vocab and term not in self._tests.design.formula.columns:
            raise UnknownNameError(f"{term!r} is a word, and not a term. Write drift(words=[{term!r}]).")
        targets, _ = choose_family(self._tests, words, top, skip, exclude)
        sort = sort or ("estimate" if test == "paper" else "change")
        decision = Decision(correction, alpha, min_change, conf_level, sort, test)
        question = Question.about(self._tests.design, term, between, at)
        embedding = self._embedding_for(test)
        with progress_bar(progress, LONG) as bar:
            table = drift_table(self._tests, targets, question, decision, bar, embedding)
        table = captioned(table, "drift" if test == "robust" else "published", conf_level=conf_level)
        table.attrs["title"] += _contrast(between, at)
        if test == "robust" and not at:
            table.attrs["remarks"] += clustering_remarks(
                {term.label: self.clusters[term.label] for term in question.terms}
            )
        return table

    def tidy(self, term: str | None = None, **options: Any) -> Table:
        """The drift table under broom's name.

        Parameters
        ----------
        term, **options
            As in `drift`.

        Returns
        -------
        Table
            That of `drift`.

        Examples
        --------
        >>> res.tidy(top=50)["term"].unique().tolist()
        ['decade', 'party']
        """
        return self.drift(term, **options)

    def matches(self, targets: Targets) -> Table:
        """What words, globs, phrases and concepts match.

        Wherever a method takes a word, it takes a glob ("immigra*"), a phrase ("illegal alien") or a concept,
        `{"name": [patterns]}`, whose uses are pooled. Patterns also match words too rare for the vocabulary.

        Parameters
        ----------
        targets : str, dict or list
            A pattern that matches nothing is named in a warning.

        Returns
        -------
        Table
            `target`, `form`, and `n`, its uses in all documents.

        Examples
        --------
        >>> res.matches({"rights": ["human right*", "civil rights"]})["form"].tolist()[:2]
        ['human rights', 'civil rights']
        """
        return captioned(self._tests.finder.match_table(targets), "matches")

    def influence(self, word: Targets, term: str, *, between: Sequence[Any] | None = None, k: int = 5) -> Table:
        """The word's test without each of the clusters, and the context words, that matter most.

        Parameters
        ----------
        word : str, dict or list
            A word, glob, phrase or concept (see `matches`); or a list of them, which a first column then names.
        term : str
            A term as written in the formula.
        between : (a, b), optional
            Two levels or values of the term, in place of all.
        k : int
            How many of each.

        Returns
        -------
        Table
            `left_out`, `what` it is ("cluster" or "context"), and the `change` and `p_value` without it, beside
            `change_with_all`. A context word is left out with the uses that it stands near: `n_left_out`.

        Examples
        --------
        >>> res.influence("tax", "decade", k=2)["what"].value_counts().tolist()
        [2, 2]
        """
        table = self._each(word, lambda one: influence_table(self._texts, one, self._term(term), between, k))
        return captioned(table, "influence", self._named(word))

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
        conf_level: float = 0.95,
        progress: bool = True,
    ) -> Table:
        """The test of `drift` with another window, dimension or seed, and with the passage's topic held fixed.

        Parameters
        ----------
        words, term, between, at, conf_level, progress
            As in `drift`.
        seeds, windows, dims : list of int, optional
            The other values. By default, half and twice the window and the test's dimension, which is at least 100.
            No seed changes the test.

        Returns
        -------
        Table
            A row per word and variant, the fit's own first. It says which setting was `varied`, and has the settings
            and the `change` and p-values of `drift`. A finding that goes in the last, "topic", may only show that the
            groups talk of different things.

        Examples
        --------
        >>> res.robustness(["tax"], "party", dims=[], progress=False)["varied"].tolist()
        ['nothing', 'window', 'window', 'topic']
        """
        targets, asked = self._tests.finder.several(words, "words"), {"seed": seeds, "window": windows, "dim": dims}
        question = Question.about(self._tests.design, term, between, at)
        with progress_bar(progress, LONG) as bar:
            table = robustness_table(self._parts, targets, question, asked, conf_level, bar)
        return captioned(table, "robustness", f"{term}{_contrast(between, at)}", conf_level=conf_level)

    def placebo(
        self,
        term: str,
        *,
        shuffle: Hashable = None,
        n: int = 20,
        top: int | None = 2000,
        seed: int = 0,
        progress: bool = True,
    ) -> Table:
        """How often the test rejects on this corpus when the term's labels are shuffled.

        Labels move between the groups to which they were assigned (presidents for party, years for decade), whether
        or not those are clusters, and the other terms stay.

        Parameters
        ----------
        term : str
            A term as written in the formula.
        shuffle : str, optional
            Another column of `data`, between whose groups the labels move.
        n : int
            How many labellings. Each takes about as long as `drift(term, top=top)`.
        top : int or None
            As in `drift`.
        seed : int
            For the shuffles.
        progress : bool
            Whether to show a progress bar if it takes long.

        Returns
        -------
        Table
            The `rate` of p-values under .05, .01 and .001, and of labellings with any discovery, with its
            `std_error` and beside the `nominal` rate. `shuffled_by` names the groups.

        Examples
        --------
        >>> res.placebo("decade", n=3, top=50, progress=False)["nominal"].tolist()
        [0.05, 0.01, 0.001, 0.05]
        """
        return captioned(self._placebo(term, shuffle, n, top, seed, progress).table(), "placebo", term)

    def vectors(self, at: At = None) -> Table:
        """The posterior mean of every word's vector.

        Parameters
        ----------
        at : dict, optional
            Covariate values. Those left out are averaged over the documents.

        Returns
        -------
        Table
            A column per dimension, indexed by word.

        Examples
        --------
        >>> res.vectors(at={"decade": 1980}).loc["peace"].shape
        (20,)
        """
        return Table(self._embedding.means(at), index=pd.Index(self.vocab, name="word"))

    def neighbors(self, word: Targets, *, at: At = None, metric: str = "cosine", k: int = 10) -> Table:
        """The words nearest to a word.

        Parameters
        ----------
        word : str, dict or list
            A word of the vocabulary. A concept has the mean of its forms' vectors, weighted by their uses. With a list,
            the column `target` names each.
        at : dict, optional
            As in `vectors`. Only words that are used there are listed, and none if `word` itself is not.
        metric : {"cosine", "kl", "euclidean"}
            Cosine similarity after subtracting the mean vector (higher is nearer); KL divergence from the
            word to the neighbour, or the distance between their means (lower is nearer).
        k : int
            How many neighbours.

        Returns
        -------
        Table
            `word`, `rank` (from 1) and `score`.

        Examples
        --------
        >>> res.neighbors("tax", at={"party": "Republican"}, k=3)["rank"].tolist()
        [1, 2, 3]
        """
        table = self._each(word, lambda one: neighbor_table(self._embedding, self._tests.usage, one, at, metric, k))
        return captioned(table, "neighbors", self._named(word) + _where(at))

    def similarity(
        self,
        a: Word,
        b: Word,
        *,
        by: str | None = None,
        at: At = None,
        metric: str = "cosine",
        conf_level: float = 0.95,
    ) -> Table:
        """How near two words are, at each level of a covariate.

        Parameters
        ----------
        a, b : str or dict
            Words or concepts.
        by : str, optional
            A covariate.
        at, metric
            As in `neighbors`.
        conf_level : float
            The level of the intervals.

        Returns
        -------
        Table
            `estimate`, `conf_low`, `conf_high`, the `rank` of `b` among the neighbours of `a`, and each word's uses at
            that level. The interval has the two words' sampling error, also between clusters, and takes the context
            vectors as known. For methods with draws, the estimate and interval are the mean and the central interval of
            the draws, which treat word pairs as independent.

        Examples
        --------
        >>> res.similarity("tax", "income", by="party")["party"].tolist()
        ['Democratic', 'Republican']
        """
        table = similarity_table(self._embedding, self._tests, self._facts.settings, a, b, by, at, metric, conf_level)
        return captioned(table, "similarity", self._named(a), self._named(b) + _where(at), conf_level=conf_level)

    def compare(self, a: Word, b: Word, *, at: At = None, test: str = "robust", conf_level: float = 0.95) -> Table:
        """Test whether two words have the same vector, given the covariates.

        Parameters
        ----------
        a, b : str or dict
            Words or concepts.
        at : dict, optional
            Use only the documents with these covariate values.
        test, conf_level
            As in `drift`.

        Returns
        -------
        Table
            One row, with the columns of `drift`. `estimate` is near 1 for unrelated words.

        Examples
        --------
        >>> bool(res.compare("tax", "peace")["p_value"].item() < 0.05)
        True
        """
        table = comparison_table(self._texts, a, b, at, conf_level, self._embedding_for(test))
        return captioned(table, "compare" if test == "robust" else "published", conf_level=conf_level)

    def project(
        self,
        words: Targets,
        axis: Sequence[Targets],
        *,
        by: By | Sequence[By] = None,
        at: At = None,
        relative: bool = True,
        conf_level: float = 0.95,
    ) -> Table:
        """Place words, by their contexts, on an axis between two poles, at each level of a covariate.

        Parameters
        ----------
        words : list of str
            The words to place.
        axis : (list of str, list of str)
            The poles. The first is at -1 and the second at +1. Poles too rare or too alike give a warning. With
            `vectors=`, a pole may have words that the texts lack; both poles are then the words' own vectors.
        by : str, Series or list, optional
            One covariate or several, coded as in the formula; or anything else that `curve` takes, as levels.
            The other terms are held equal across its levels, as they are in the word's uses.
            Uses whose other terms overlap too little with it are left out of that average, and `note` says so.
        at : dict, optional
            Values of other covariates, at which to place the words and to test them.
        relative : bool
            Allow for the shift of the whole corpus along the axis, as `drift` does.
        conf_level : float
            The level of the intervals.

        Returns
        -------
        Table
            A row per word and level, with an `estimate` and an interval from the differences between clusters; the axis
            is taken as known. `baseline` is where the corpus's own shift would put the word. `p_value` tests whether
            the word does other than stand still or follow that shift, and `p_adjusted` corrects that over `words`.
            With `relative=False` there is no baseline, and any difference between levels counts.

        Examples
        --------
        >>> res.project(["tax"], (["war"], ["budget", "spending"]), by="party").shape
        (2, 10)
        """
        table = projection_table(self._texts, words, axis, by, at, relative, conf_level)
        poles = [_names(pole, 3) for pole in poles_of(self._texts, axis)]
        return captioned(table, "project", *poles, conf_level=conf_level)

    def curve(
        self,
        word: Targets,
        by: By,
        *,
        group: By = None,
        axis: Sequence[Targets] | None = None,
        df: int | None = None,
        conf_level: float = 0.95,
    ) -> Table:
        """A word's path through time: a smooth position along the direction in which it moved. Later is higher.

        Parameters
        ----------
        word : str, dict or list
            A word, glob, phrase or concept (see `matches`), or a list of them.
        by, group : str or Series
            Time or anything else with an order; and optionally groups, which get a curve each. Each is a column of
            `data`, a Series with its index, or an expression such as "cut(year, 4)".
        axis : (list of str, list of str), optional
            Two poles, as in `project`, to take as the direction. The second is higher.
        df : int, optional
            The spline's degrees of freedom. By default 5: fewer for little text, and up to 10 at a sharp turn.
        conf_level : float
            The level of the band at each point.

        Returns
        -------
        Table
            A row per word, group and level, with its `n` uses. `estimate` is in standard deviations of single uses from
            their mean, less any following of the whole corpus, and given the terms in `held_fixed`. It has a band and a
            `std_error`. `p_value` is the drift test of whether the word moved at all, and `p_adjusted` corrects that
            over the words. `low_end` and `high_end` are the words that stand with the lowest and the highest uses.
            `knots` and `clusters` are those of the regression. A point that too few uses bear on has NaN, and the
            reason in `note`.

        See Also
        --------
        lead : Which group moved first.
        rate : How often the word was used.
        uses : The positions behind the curve.

        Examples
        --------
        >>> res.curve("people", "year", group="party").columns.tolist()[:7]
        ['word', 'year', 'party', 'estimate', 'conf_low', 'conf_high', 'n']
        """
        question = CurveQuestion.of(self._texts, by, group, axis, df)
        table = curve_table(question, self._targets(word), conf_level)
        return captioned(table, "curve", self._named(word), conf_level=conf_level)

    def lead(
        self,
        word: Targets,
        by: By,
        *,
        group: By,
        axis: Sequence[Targets] | None = None,
        df: int | None = None,
        conf_level: float = 0.95,
    ) -> Table:
        """Which group moved first, and by how long: the area between two groups' curves, over their common rise.

        Parameters
        ----------
        word, by, group, axis, df, conf_level
            As in `curve`.

        Returns
        -------
        Table
            A row per word and pair of groups. `estimate` is in the units of `by` (years for dates, days for durations,
            and levels for what is no number), and positive if `first` moved earlier. It has Fieller's interval, and a
            `p_value` that `p_adjusted` corrects over the rows. For a word that did not move, or that came back to where
            it began, it is NaN with the reason in `note`.

        Examples
        --------
        >>> res.lead("people", "year", group="party")[["first", "second"]].values.tolist()
        [['Democratic', 'Republican']]
        """
        question = CurveQuestion.of(self._texts, by, group, axis, df)
        table = lead_table(question, self._targets(word), conf_level)
        return captioned(table, "lead", self._named(word), conf_level=conf_level)

    def rate(self, word: Targets, by: By = None, *, group: By = None, conf_level: float = 0.95) -> Table:
        """How often a word is used: its uses per 10,000 words, at each level.

        Parameters
        ----------
        word, by, group, conf_level
            As in `curve`, but `by` needs no order. Without it, the rate is that of the whole corpus.

        Returns
        -------
        Table
            A row per word, group and level that has text. `estimate` is the plain rate, of `n` uses in `n_words`, or
            under `weights=` the weighted one. It has an interval and a `std_error` between clusters. `p_value` tests
            whether the rate depends on `by`, given the group and the terms in `held_fixed`, and `p_adjusted` corrects
            that over the words.

        See Also
        --------
        keywords : The same question for many words.

        Examples
        --------
        >>> row = res.rate("tax", "party").iloc[0]
        >>> bool(abs(row["estimate"] - 10_000 * row["n"] / row["n_words"]) < 1e-9)
        True
        """
        table = rate_table(self._texts, self._targets(word), by, group, conf_level)
        return captioned(table, "rate", self._named(word), conf_level=conf_level)

    def keywords(
        self,
        term: str | None = None,
        *,
        words: Targets | None = None,
        top: int | None = 2000,
        between: Sequence[Any] | None = None,
        correction: str = "fdr_bh",
        alpha: float = 0.05,
        skip: Iterable[str] = (),
        exclude: Iterable[str] = (),
        conf_level: float = 0.95,
    ) -> Table:
        """Test, word by word, whether the rate of use depends on a term, given the other terms.

        Parameters
        ----------
        term, words, top, between, correction, alpha, skip, exclude, conf_level
            As in `drift`.

        Returns
        -------
        Table
            A row per `word` and `term`, with its `n` uses in `n_clusters`; the significant ones first. `estimate` is
            the log2 ratio of rates, with an interval: of the second of two levels to the first, of the highest of
            several to the lowest, or over two standard deviations of a trend. The word is commoner at the level `where`
            than at the one `against`. `p_value`, `p_adjusted`, `significant`, `kind` and `note` are as in `drift`.

        See Also
        --------
        rate : One word's rates.

        Examples
        --------
        >>> res.keywords("decade", top=None).shape == (len(res.vocab), 14)
        True
        """
        targets, _ = choose_family(self._texts, words, top, skip, exclude)
        question, decision = (
            Question.about(self._tests.design, term, between),
            Decision(correction, alpha, 0, conf_level),
        )
        return captioned(keyword_table(self._texts, targets, question, decision), "keywords", conf_level=conf_level)

    def uses(
        self,
        word: Targets,
        *,
        by: By = None,
        axis: Sequence[Targets] | None = None,
        vectors: bool = False,
        width: int = 12,
        per: str = "use",
    ) -> Table:
        """The data behind the results: a row for each use of a word, to read or to take to R.

        Parameters
        ----------
        word, by, axis
            As in `curve`. With `by`, each use has the `position` behind that curve, and its `weight` in the regression.
        vectors : bool
            Whether to add each use's vector, as the columns `dim_0` and so on.
        width : int
            How many words on each side.
        per : {"use", "document"}
            "document" gives the data behind `rate` instead: a row for every document, with `n` uses in `n_words`.

        Returns
        -------
        Table
            `word`, `row` (the label in the data), the `passage` with the word in [[brackets]], and every column of
            `data`; one that has the name of ours ends in "_data". A use that tests leave out, such as one in a copy or
            beyond an encoder's `max_uses`, has NaN for its position and vector.

        Examples
        --------
        >>> res.uses("peace", by="year").columns.tolist()[:6]
        ['word', 'row', 'passage', 'position', 'weight', 'year']
        """
        return titled(
            use_table(self._texts, self._targets(word), by, axis, vectors, width, per),
            f"Uses of {self._named(word)}",
            [],
        )

    def gap(
        self, word: Targets, term: str, *, by: By, between: Sequence[Any] | None = None, conf_level: float = 0.95
    ) -> Table:
        """How far apart two groups are in their use of a word, at each level of `by`. Do they converge?

        Parameters
        ----------
        word, by, conf_level
            As in `curve`, but `by` needs no order. The formula needs no interaction.
        term : str
            A term as written in the formula.
        between : (a, b), optional
            Two levels or values of the term. Of more than two, the default is those that differ most surely in this
            word, or if none do, those that use it most.

        Returns
        -------
        Table
            A row per level; for a list of words, with the column `word`. `estimate` is the distance between the groups
            `first` and `second`, along the direction in which they mostly differ, in standard deviations of single
            uses. It is given the terms in `held_fixed`, and has an interval and a `p_value`. With too little text it is
            NaN, and `note` says so. `trend` is its slope per unit of `by` (per year for dates, and per level for what
            is no number), within `trend_low` and `trend_high`, and tested by `trend_p_value`. A positive gap that
            closes has a negative trend. Text with no evident order has none. The direction is learnt on other
            clusters, so a gap is negative where the groups have changed places, or by chance.

        Examples
        --------
        >>> res.gap("people", "party", by="decade").columns.tolist()[:5]
        ['decade', 'estimate', 'conf_low', 'conf_high', 'n']
        """
        table = self._each(word, lambda one: gap_table(self._texts, one, self._term(term), by, between, conf_level))
        return captioned(table, "gap", term, self._named(word), conf_level=conf_level)

    def trajectory(self, word: Targets, by: By, *, baseline: Any = None, conf_level: float = 0.95) -> Table:
        """How far a word has moved from a baseline at each level of `by`. Following the whole corpus is no move.

        Parameters
        ----------
        word, by, conf_level
            As in `curve`.
        baseline : optional
            One of its values, or a list of them to pool; by default, the first at which the word occurs. Text with no
            evident order has no first, and needs it named.

        Returns
        -------
        Table
            A row per level; for a list of words, with the column `word`. `estimate` is on the scale of `change`, with
            its interval and its `p_value`. Among many ordered levels, those with little text are `pooled` into periods,
            and have their period's numbers. `held_fixed` names the terms that were adjusted for: those that measure
            something else than `by` does.

        See Also
        --------
        curve : The path along one direction, which needs far less text.

        Examples
        --------
        >>> res.trajectory("people", "decade", baseline=1980).set_index("decade").loc[1980, "estimate"].item()
        0.0
        """
        table = self._each(word, lambda one: trajectory_table(self._texts, one, by, baseline, conf_level))
        return captioned(table, "trajectory", self._named(word), conf_level=conf_level)

    def change_point(self, word: Targets, by: By, *, conf_level: float = 0.95) -> Table:
        """When a word changed: the split of the values of `by` that parts its uses best.

        Parameters
        ----------
        word, by, conf_level
            As in `curve`.

        Returns
        -------
        Table
            A row per word. `estimate` is the first value after the change, with its interval; for a term of the
            formula, it is the summary's date. `p_value` is that of `curve`, and tests for no change at all. `change` is
            the step's size, which the search makes somewhat too large. `shape` is "step" or "line", whichever fits
            clearly better; "unclear", if the data cannot tell; "none"; or empty, if there is no test.

        References
        ----------
        Hansen (2000), Sample splitting and threshold estimation.

        Examples
        --------
        >>> res.change_point(["people", "tax"], "year").shape
        (2, 11)
        """
        table = change_point_table(self._texts, self._targets(word), by, conf_level)
        return captioned(table, "change_point", self._named(word), conf_level=conf_level)

    def association(
        self,
        targets: Sequence[Targets],
        attributes: Sequence[Targets],
        *,
        by: By = None,
        at: At = None,
        conf_level: float = 0.95,
    ) -> Table:
        """Whether one set of words leans toward some attributes more than another does, as in WEAT.

        Parameters
        ----------
        targets, attributes : (list, list)
            Two sets of words each. A word's leaning is its mean cosine with the first attributes, less the second.
        by : str or Series, optional
            As in `rate`, for a row per level.
        at : dict, optional
            Use only the documents with these covariate values.
        conf_level : float
            The level of the intervals.

        Returns
        -------
        Table
            `estimate` is the first targets' mean leaning less the second's. Its interval and `p_value` have the
            sampling of clusters, and take the word lists as given. `effect_size` is WEAT's: the estimate over the
            standard deviation of all the targets' leanings.

        References
        ----------
        Caliskan, Bryson and Narayanan (2017), Semantics derived automatically from language corpora contain human-like
        biases.

        Examples
        --------
        >>> found = res.association((["tax", "budget"], ["war", "nuclear"]), (["spending"], ["weapons"]))
        >>> bool(found["conf_low"].item() > 0)
        True
        """
        table = association_table(self._texts, targets, attributes, by, at, conf_level)
        sets = [_names(words, 2) for words in four_sets(self._texts, targets, attributes)]
        return captioned(table, "association", *sets, conf_level=conf_level)

    def contrast_neighbors(
        self, word: Targets, term: str, *, between: Sequence[Any] | None = None, k: int = 10, conf_level: float = 0.95
    ) -> Table:
        """The words that are nearer to a word in one of two groups than in the other.

        Parameters
        ----------
        word : str, dict or list
            A word, glob, phrase or concept (see `matches`); or a list of them, which a first column then names.
        term : str
            A term as written in the formula.
        between : (a, b), optional
            Two levels or values of the term, in place of all.
        k : int
            The most words for each group.
        conf_level : float
            The level at which the intervals of all candidates hold together.

        Returns
        -------
        Table
            `estimate` is `cosine_second` less `cosine_first`: those between the neighbour's contexts in the whole
            corpus and the word's in each group, given the other terms. The intervals and `p_adjusted` pay for the
            search among the 2,000 most frequent words that are no function words. `n` counts the neighbour's uses.

        Examples
        --------
        >>> res.contrast_neighbors("tax", "party", k=2)["nearer_in"].tolist()
        ['Democratic', 'Democratic', 'Republican', 'Republican']
        """
        table = self._each(
            word, lambda one: neighbor_contrast_table(self._texts, one, self._term(term), between, k, conf_level)
        )
        return captioned(table, "contrast_neighbors", self._named(word), conf_level=conf_level)

    def score_documents(
        self,
        axis: Sequence[Targets] | None = None,
        *,
        term: str | None = None,
        between: Sequence[Any] | None = None,
        around: Word | None = None,
        with_data: bool = False,
    ) -> Table:
        """Each document's position on an axis, or along the difference that a term makes to whole texts.

        Parameters
        ----------
        axis : (list of str, list of str), optional
            The poles, as in `project`.
        term, between : optional
            As in `anova`, in place of an axis. Scores are then in standard deviations, and later levels are higher.
            Each document's direction is learnt from other clusters. To test the term itself, use `anova`.
        around : str or dict, optional
            With an axis, score the document's uses of this word, and not all its words.
        with_data : bool
            Put the columns of `data` beside the scores, which is right for any index. Without it, an index with
            repeated labels is refused, since `join` would mix up the documents.

        Returns
        -------
        Table
            `estimate` and `n`, the words or uses that it rests on, indexed as the data. A document without any has NaN.

        Examples
        --------
        >>> res.score_documents((["war", "nuclear"], ["budget", "tax"])).index.equals(res.data.index)
        True
        """
        word, along = None if around is None else self._target(around), None if term is None else self._term(term)
        return titled(score_table(self._texts, axis, word, along, between, with_data), "Positions of the documents", [])

    def explain(self, word: Targets, term: str, *, between: Sequence[Any] | None = None, k: int = 5) -> Table:
        """The context words that do most to set each level apart, given the other terms. It is no test.

        Parameters
        ----------
        word : str, dict or list
            A word, glob, phrase or concept (see `matches`); or a list of them, which a first column then names.
        term : str
            A term as written in the formula. A trend, or over four ordered levels, is cut in two at the word's
            `change_point`, as "before 1950" and "1950 on".
        between : (a, b), optional
            Two levels or values of the term, in place of all.
        k : int
            How many words per level, each with uses in several clusters. Function words come last.

        Returns
        -------
        Table
            Per `level` and `context`: how often it stands near `word` there (`n`, and per 1,000 context tokens), the
            same rate elsewhere, and its `share` of what sets the level apart. `level_share` is the level's share of
            the drift.

        Examples
        --------
        >>> res.explain("tax", "party", k=3)["level"].unique().tolist()
        ['Democratic', 'Republican']
        """

        def explained(one: Target) -> pd.DataFrame:
            return explanation_table(self._texts, one, found, sides_of(self._texts, found, one, between), k)

        found = self._term(term)
        return captioned(self._each(word, explained), "explain", self._named(word))

    def examples(
        self, word: Targets, *, at: At = None, k: int = 5, width: int = 12, columns: Iterable[Hashable] = ()
    ) -> Table:
        """The word's most typical passages: distinct ones, from as many documents and clusters as there are.

        Parameters
        ----------
        word : str, dict or list
            A word, glob, phrase or concept (see `matches`); or a list of them, which a first column then names.
        at : dict, optional
            Use only the documents with these values of any columns: one value, a list, or a range as in the summary,
            such as "1950 on", "before 1950" or "1900 to 1950".
        k, width : int
            How many passages, and how many words on each side.
        columns : list, optional
            Further columns of `data` to show.

        Returns
        -------
        Table
            `row` (the label in the data), the covariates, the `columns`, and the `passage` as it was written, with the
            word in [[brackets]]. A loaded model quotes its tokens, unless it has `data=`.

        Examples
        --------
        >>> set(res.examples("peace", at={"decade": 1970})["decade"])
        {1970}
        """
        table = self._each(word, lambda one: example_table(self._texts, one, at, k, width, as_list(columns)))
        return titled(table, f"Typical uses of {self._named(word)}{_where(at)}", [])

    def senses(self, word: Word, *, k: int | None = None, seed: int = 0) -> Senses:
        """Group the uses of a word or concept by their contexts, without looking at any covariate.

        Parameters
        ----------
        word : str or dict
            A word, glob, phrase or concept; see `matches`.
        k : int, optional
            How many groups. By default, the number from 2 to 8 that separates the uses best; but a loaded model gives
            the word's coded senses, if it was saved with any.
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
        return Senses(find_senses(self._texts, self._target(word), k, seed, self._saved), self._coded)

    def dictionary_ranks(
        self,
        dictionary: Dictionary,
        *,
        at: At = None,
        metric: str = "kl",
        top: int | None = 2000,
        by_word: bool = False,
    ) -> Table:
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
        Table
            `mean_rank`, its `percentile` of the vocabulary, and `chance_rank`, which `top` words drawn at
            random would get. Judge by that one: KL puts frequent words far from everything.

        References
        ----------
        Han, Gill, Spirling and Cho (2018), Conditional word embedding and hypothesis testing via Bayes-by-Backprop.

        Examples
        --------
        >>> res.dictionary_ranks({"fiscal": ["tax", "taxes", "budget", "zzz*"]})["n_words"].item()
        3
        """
        dictionary = dictionary if isinstance(dictionary, Mapping) else as_pandas(dictionary)
        return captioned(
            dictionary_table(self._embedding, self._tests.usage, dictionary, at, metric, top, by_word), "dictionary"
        )

    def graph(
        self,
        seeds: Targets,
        *,
        at: At = None,
        metric: str = "kl",
        k: int = 10,
        keep: float = 0.1,
        t_squared_filter: bool | str = False,
    ) -> "networkx.Graph":
        """The paper's semantic graph around some seed words. It needs the extra `graphs`.

        Parameters
        ----------
        seeds : list of str
        at : dict, optional
            Covariate values, as in `vectors`.
        metric : {"kl", "cosine"}
            The edges' `distance`: the symmetric KL divergence, or the angle. `weight` is higher when nearer.
        k : int
            The nodes are the seeds, and this many of their nearest neighbours by cosine and by KL.
        keep : float
            The share of all pairs, nearest first, that get an edge.
        t_squared_filter : bool or "paper"
            True keeps the edges that are also in the lowest share `keep` by the published T-squared: the words that
            are hardest to tell apart. "paper" keeps those in the highest, as the paper's sentence says.

        Returns
        -------
        networkx.Graph
            Nodes have `seed` and `n`, and edges `weight`, `distance` and `t_squared`.

        References
        ----------
        Han, Gill, Spirling and Cho (2018), Conditional word embedding and hypothesis testing via Bayes-by-Backprop.

        Examples
        --------
        >>> res.graph(["tax", "peace"]).nodes["tax"]["seed"]
        True
        """
        targets = self._tests.finder.several(seeds, "seeds=")
        return semantic_graph(self._embedding, self._tests.usage, targets, at, metric, k, keep, t_squared_filter)

    def coef(self, word: Word) -> Table:
        """The word's coefficient vectors, for methods that are linear in the covariates.

        Parameters
        ----------
        word : str or dict
            A word, glob, phrase or concept; see `matches`.

        Returns
        -------
        Table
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
        return captioned(
            coefficient_table(self._embedding, self._tests.usage, self._target(word)), "coef", self._named(word)
        )

    def coef_norms(self, word: Word) -> Table:
        """conText's summary of `coef`, for `method="alc"`. For tests, use `drift`.

        Parameters
        ----------
        word : str or dict
            A word, glob, phrase or concept; see `matches`.

        Returns
        -------
        Table
            For each row of `coef` but the first: the `n` uses, the `squared_norm`, and `squared_norm_debiased` with its
            `std_error`. Debiasing subtracts the HC1 variances, or cluster-robust ones if the fit has clusters.

        References
        ----------
        Rodriguez, Spirling and Stewart (2023), Embedding regression.

        Examples
        --------
        >>> import socembed as se
        >>> small = se.fit("text ~ party", se.datasets.load_sotu().tail(12), method="alc", vectors=res, progress=False)
        >>> small.coef_norms("tax").columns.tolist()
        ['n', 'squared_norm', 'squared_norm_debiased', 'std_error']
        """
        table = norm_table(self._embedding, self._texts.documents, self._texts.windows, self._target(word))
        return captioned(table, "coef", self._named(word))

    def drift_ranking(
        self, term: str | None = None, *, between: Sequence[Any] | None = None, top: int | None = None
    ) -> Table:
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
        Table
            `word`, its uses at each end, `l2`, `cosine`, `rank` (from 1); if absent from an end, NaN and a `note`.

        Examples
        --------
        >>> res.drift_ranking("decade", top=3)["rank"].tolist()
        [1, 2, 3]
        """
        ids = np.arange(len(choose_family(self._tests, None, top)[0]))
        return captioned(ranking_table(self._embedding, self._tests.usage, term, between, ids), "ranking")

    def to_word2vec(self, path: PathLike, *, at: At = None, binary: bool = False, overwrite: bool = False) -> None:
        """Write the vectors in word2vec's format, which gensim loads. Spaces in phrases become underscores.

        Parameters
        ----------
        path : str or Path
        at : dict, optional
            Covariate values, as in `vectors`.
        binary : bool
            Use the binary format, and not text.
        overwrite : bool
            It replaces vectors that it wrote before, unless they were edited. Any other file needs True.

        Examples
        --------
        >>> res.to_word2vec(folder / "1980s.txt", at={"decade": 1980})
        >>> (folder / "1980s.txt").read_text().split()[1:3]
        ['20', 'the']
        """
        write_word2vec(self.vectors(at), path, binary, overwrite)

    def cooccurrence(
        self,
        conf_level: float = 0.9,
        *,
        words: Iterable[Any] | None = None,
        contexts: Iterable[Any] | None = None,
        at: At = None,
    ) -> Table:
        """The probability that a (word, context) pair is observed and not a negative sample.

        Parameters
        ----------
        conf_level : float
            The posterior mass of the central interval. It treats word pairs as independent.
        words, contexts : list, optional
            By default, all.
        at : dict, optional
            Covariate values, as in `vectors`.

        Returns
        -------
        Table
            `word`, `context`, the posterior `mean`, `conf_low` and `conf_high`.

        Examples
        --------
        >>> res.cooccurrence(words=["tax"], contexts=["income", "peace"]).shape
        (2, 5)
        """
        finder = replace(self._tests.finder, vocabulary=self._embedding.context_vocabulary)
        sides = self._tests.finder.named_or_all(words, "words="), finder.named_or_all(contexts, "contexts=")
        table = cooccurrence_table(self._embedding, conf_level, *sides, at, self._facts.sizes["seed"])
        return captioned(table, "cooccurrence", conf_level=conf_level)

    def log_likelihood(self, pairs: pd.DataFrame, *, at: At = None) -> float:
        """How well the model predicts some word pairs, such as held-out ones.

        Parameters
        ----------
        pairs : DataFrame
            With the columns `word`, `context` and `y`, as in `fit_pairs`.
        at : dict, optional
            Covariate values, as in `vectors`.

        Returns
        -------
        float
            The mean log posterior predictive probability of a row.

        Examples
        --------
        >>> res.log_likelihood(pd.DataFrame({"word": ["tax"], "context": ["income"], "y": [1]})) < 0
        True
        """
        return log_likelihood(self._embedding, as_pandas(pairs), at, self._facts.sizes["seed"])

    def diagnostics(self) -> Table:
        """Evidence on convergence.

        Returns
        -------
        Table
            A row per `quantity` and what it is `of`, with its `value`. Training gives its loss by epoch. Chains give
            `r_hat`, `ess_bulk` and `ess_tail` for quantities that no rotation changes. With `holdout=`, the last row is
            the held-out log likelihood.

        Examples
        --------
        >>> res.diagnostics().loc[0, ["quantity", "of"]].tolist()
        ['loss', 'epoch 1']
        """
        return captioned(self._embedding.diagnostics.table.copy(), "diagnostics")

    def draws(self, word: Any, *, at: At = None, aligned: bool = True) -> Table:
        """A word's vector in each draw from the posterior.

        Parameters
        ----------
        word : str or dict
            A word, glob, phrase or concept; see `matches`.
        at : dict, optional
            Covariate values, as in `vectors`.
        aligned : bool
            Whether the draws are turned to a common position. Raw draws turn freely.

        Returns
        -------
        Table
            A column per dimension, indexed by chain and draw.

        Examples
        --------
        >>> import socembed as se
        >>> pairs = se.datasets.simulate_pairs(5000, n_words=10, dim=2).pairs
        >>> se.fit_pairs(pairs, dim=2, progress=False).draws("w0", aligned=False).shape
        (2000, 2)
        """
        return Table(draw_table(self._embedding, self._target(word), at, aligned))

    def to_arviz(self, *, aligned: bool = True) -> Any:
        """The draws for ArviZ. It needs the extra `arviz`.

        Parameters
        ----------
        aligned : bool
            As in `draws`.

        Returns
        -------
        InferenceData, or from ArviZ 1.0 on a DataTree
            With `word_vectors`, `context_vectors`, any `deviations`, and the `monitored` quantities.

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
        conf_level: float = 0.95,
        ax: "Axes | None" = None,
        **options: Any,
    ) -> "Axes":
        """The `change` of the first words in the summary's order, with intervals.

        Parameters
        ----------
        term : str, optional
            By default, the first.
        k : int
            How many words.
        kinds : list, optional
            As in `summary`. If no more than `k` words are significant, all of those are shown.
        conf_level, **options
            As in `drift`.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> len(res.plot_drift("decade", top=100, k=5).get_yticklabels())
        5
        """
        from socembed.report.plots.estimates import drift_plot

        check_count("k", k)
        table = self.drift(self._first_term().label if term is None else term, conf_level=conf_level, **options)
        is_named = options.get("words") is not None
        shown = table.head(k) if is_named else leading_rows(table, checked_kinds(kinds), k, any_kind=True)
        return drift_plot(table, shown, _contrast(options.get("between"), options.get("at")), conf_level, ax)

    def plot_similarity(
        self,
        a: Word,
        b: Targets,
        *,
        by: str | None = None,
        at: At = None,
        metric: str = "cosine",
        rank: bool = False,
        conf_level: float = 0.95,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The `similarity` of one or more words to a word, across a covariate.

        Parameters
        ----------
        a, b, at, metric, conf_level
            As in `similarity`, but `b` may be a list.
        by : str, optional
            By default, the first covariate.
        rank : bool
            Show their rank among its neighbours.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> res.plot_similarity("tax", ["income", "peace"], by="decade", rank=True).get_xlabel()
        'decade'
        """
        from socembed.report.plots.paths import similarity_plot

        ask = partial(self.similarity, a, by=self._covariate(by), at=at, metric=metric, conf_level=conf_level)
        tables = {other.name: ask(other) for other in self._tests.finder.several(b, "b")}
        title = f"Nearness to {self._target(a).name!r}{_where(at)}"
        return similarity_plot(tables, title, metric, rank, conf_level, ax)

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
        """The nearest `neighbors` at each level of a covariate.

        Parameters
        ----------
        word, metric, k
            As in `neighbors`.
        by : str, optional
            By default, the first covariate.
        levels : list, optional
            By default, those in which the word occurs.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes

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
        """Draw the semantic `graph`, with the seeds marked.

        Parameters
        ----------
        seeds, **options
            As in `graph`.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes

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
        by: By | Sequence[By] = None,
        at: At = None,
        conf_level: float = 0.95,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The positions from `project`, across a covariate.

        Parameters
        ----------
        words, axis, at, conf_level
            As in `project`.
        by : str or list, optional
            By default, the first covariate. Further ones get a line for each of their values.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> res.plot_projection(["tax"], (["war"], ["budget"]), by="party").get_xlabel()
        'party'
        """
        from socembed.report.plots.paths import projection_plot

        table = self.project(words, axis, by=self._covariate(None) if by is None else by, at=at, conf_level=conf_level)
        compared = set(table.columns[1 : table.columns.get_loc("n")])
        is_additive = len(compared) > 1 and not any(compared <= term.columns for term in self._tests.design.terms)
        poles = [_names(pole, 3) for pole in poles_of(self._texts, axis)]
        return projection_plot(table, poles, is_additive, conf_level, ax)

    def plot_curve(
        self,
        word: Targets,
        by: By,
        *,
        group: By = None,
        axis: Sequence[Targets] | None = None,
        df: int | None = None,
        conf_level: float = 0.95,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The `curve` of one word or several: a line for each group, with its band.

        Parameters
        ----------
        word, by, group, axis, df, conf_level
            As in `curve`.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> res.plot_curve("people", "year").get_xlabel()
        'year'
        """
        from socembed.report.plots.paths import curve_plot

        table = self.curve(word, by, group=group, axis=axis, df=df, conf_level=conf_level)
        poles = None if axis is None else [_names(pole, 3) for pole in poles_of(self._texts, axis)]
        return curve_plot(table, poles, conf_level, ax)

    def plot_change_point(self, word: Word, by: By, *, conf_level: float = 0.95, ax: "Axes | None" = None) -> "Axes":
        """A word's `curve`, with its `change_point` and that date's interval.

        Parameters
        ----------
        word, by, conf_level
            As in `change_point`, for one word or concept.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> res.plot_change_point("people", "year").get_xlabel()
        'year'
        """
        from socembed.report.plots.paths import change_point_plot

        curve, point = (ask(self._target(word), by, conf_level=conf_level) for ask in (self.curve, self.change_point))
        return change_point_plot(curve, point.iloc[0], conf_level, ax)

    def plot_rate(
        self, word: Targets, by: By, *, group: By = None, conf_level: float = 0.95, ax: "Axes | None" = None
    ) -> "Axes":
        """The `rate` of one word or several. Many years or dates are pooled into about twenty periods.

        Parameters
        ----------
        word, by, group, conf_level
            As in `rate`.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> res.plot_rate(["tax", "peace"], "year").get_xlabel()
        'year'
        """
        from socembed.report.plots.paths import rate_plot

        if by is None:
            raise InputError("plot_rate() needs the column to plot the rate by, as in plot_rate('tax', 'year').")
        return rate_plot(
            rate_table(self._texts, self._targets(word), by, group, conf_level, pooled=True), conf_level, ax
        )

    def plot_keywords(
        self,
        term: str | None = None,
        *,
        k: int = 16,
        kinds: Sequence[str] | None = ("word",),
        conf_level: float = 0.95,
        ax: "Axes | None" = None,
        **options: Any,
    ) -> "Axes":
        """The first `keywords`, with their intervals. Of two levels, each gets half of the places.

        Parameters
        ----------
        term, k, kinds
            As in `plot_drift`.
        conf_level, **options
            As in `keywords`.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> len(res.plot_keywords("decade", k=6).get_yticklabels())
        6
        """
        from socembed.report.plots.estimates import keyword_plot

        check_count("k", k)
        table = self.keywords(self._first_term().label if term is None else term, conf_level=conf_level, **options)
        shown = table if options.get("words") is not None else leading_rows(table, checked_kinds(kinds), len(table))
        return keyword_plot(table, shown, k, conf_level, ax)

    def plot_gap(
        self,
        word: Targets,
        term: str,
        *,
        by: By,
        between: Sequence[Any] | None = None,
        conf_level: float = 0.95,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The `gap` of one word or several, across a column.

        Parameters
        ----------
        word : str, dict or list
            One word or concept, or several.
        term, by, between, conf_level
            As in `gap`.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> res.update(cluster=None).plot_gap("people", "party", by="year > 1995").get_xlabel()
        'year > 1995'
        """
        from socembed.report.plots.paths import gap_plot

        table = self.gap(self._targets(word), term, by=by, between=between, conf_level=conf_level)
        return gap_plot(table, conf_level, ax)

    def plot_trajectory(
        self, word: Targets, by: By, *, baseline: Any = None, conf_level: float = 0.95, ax: "Axes | None" = None
    ) -> "Axes":
        """The `trajectory` of one word or several.

        Parameters
        ----------
        word : str, dict or list
            One word or concept, or several.
        by, baseline, conf_level
            As in `trajectory`.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> res.plot_trajectory(["people", "tax"], "decade", baseline=1970).get_xlabel()
        'decade'
        """
        from socembed.report.plots.paths import trajectory_plot

        return trajectory_plot(
            self.trajectory(self._targets(word), by, baseline=baseline, conf_level=conf_level), conf_level, ax
        )

    def plot_association(
        self,
        targets: Sequence[Targets],
        attributes: Sequence[Targets],
        *,
        by: By = None,
        at: At = None,
        conf_level: float = 0.95,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The `association`, across a column.

        Parameters
        ----------
        targets, attributes, at, conf_level
            As in `association`.
        by : str or Series, optional
            By default, the first covariate.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> by_president = res.update(cluster="president")
        >>> by_president.plot_association((["tax"], ["war"]), (["spending"], ["weapons"]), by="party").get_xlabel()
        'party'
        """
        from socembed.report.plots.paths import contrast_plot

        by = self._covariate(None) if by is None else by
        table = self.association(targets, attributes, by=by, at=at, conf_level=conf_level)
        x, y, a, b = (_names(words, 2) for words in four_sets(self._texts, targets, attributes))
        title = f"Toward {a}, and away from {b}{_where(at)}"
        return contrast_plot(
            table.assign(level=table.iloc[:, 0], series=f"{x} against {y}"),
            (title, table.columns[0], "Association"),
            conf_level,
            ax,
        )

    def plot_contrast_neighbors(
        self,
        word: Word,
        term: str,
        *,
        between: Sequence[Any] | None = None,
        k: int = 8,
        conf_level: float = 0.95,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The words of `contrast_neighbors`, with their intervals.

        Parameters
        ----------
        word, term, between, k, conf_level
            As in `contrast_neighbors`.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> len(res.plot_contrast_neighbors("tax", "party", k=2).get_yticklabels())
        4
        """
        from socembed.report.plots.estimates import neighbor_contrast_plot

        table = self.contrast_neighbors(word, term, between=between, k=k, conf_level=conf_level)
        title = f"Neighbours of {self._target(word).name!r}, by {term}"
        return neighbor_contrast_plot(table, title, conf_level, ax)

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

        Parameters
        ----------
        term, shuffle, n, top, seed, progress
            As in `placebo`.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes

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

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> res.plot_loss().get_xlabel()
        'Epoch'
        """
        from socembed.report.plots.checks import loss_plot

        return loss_plot(self.diagnostics(), self._facts.method, self._facts.convergence, ax)

    def plot_trace(self, quantity: str = "log likelihood", *, ax: "Axes | None" = None) -> "Axes":
        """Each chain's draws of one quantity.

        Parameters
        ----------
        quantity : {"log likelihood", "co-occurrence", "cosine"}
            Of the last two, it shows the one that mixes worst.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import socembed as se
        >>> pairs = se.datasets.simulate_pairs(5000, n_words=10, dim=2).pairs
        >>> len(se.fit_pairs(pairs, dim=2, progress=False).plot_trace().lines)
        2
        """
        from socembed.report.plots.checks import trace_plot

        traces = self._embedding.diagnostics.traces
        return trace_plot(self.diagnostics(), traces, quantity, self._facts.method, ax)

    def plot_draws(
        self,
        word: Any,
        *,
        dims: tuple[int, int] = (0, 1),
        at: At = None,
        aligned: bool = True,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Two coordinates of a word's `draws`, a point per draw.

        Parameters
        ----------
        word, at, aligned
            As in `draws`.
        dims : (int, int)
            Which coordinates.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import socembed as se
        >>> pairs = se.datasets.simulate_pairs(5000, n_words=10, dim=2).pairs
        >>> se.fit_pairs(pairs, dim=2, progress=False).plot_draws("w0", aligned=False).get_ylabel()
        'Coordinate 1'
        """
        from socembed.report.plots.checks import scatter_plot

        what = f"{'draws' if aligned else 'raw draws'} of {self._target(word).name!r}{_where(at)}"
        return scatter_plot(self.draws(word, at=at, aligned=aligned), dims, f"{self._facts.method}: {what}", ax)

    @property
    def _facts(self) -> FitFacts:
        return self._parts.facts

    @property
    def _trained(self) -> Parts:
        self._parts = self._parts.trained()
        return self._parts

    @property
    def _embedding(self) -> Embedding:
        return self._trained.embedding

    def _embedding_for(self, test: str) -> Embedding | None:
        """Only the published test uses the vectors."""
        check_choice("test", test, ["robust", "paper"])
        if test == "paper" and "weights" in self._facts.settings:
            raise InputError("The published test cannot use weights=. Use test='robust', or update(weights=None).")
        return self._embedding if test == "paper" else None

    @property
    def _texts(self) -> DriftTests:
        """The tests, for a question that needs the texts. A model that lacks them says how to give them back."""
        return self._tests.with_texts()

    def _placebo(self, name: str, shuffle: Hashable, n: int, top: int | None, seed: int, progress: bool) -> Placebo:
        check_count("n", n)
        check_count("seed", seed, 0)
        term, (targets, _) = self._term(name), choose_family(self._tests, None, top)
        if (key := (term, repr(shuffle), n, top, seed)) not in self._placebos:
            with progress_bar(progress) as bar:
                self._placebos[key] = run_placebo(self._texts, term, targets, n, shuffle, seed, bar)
        return self._placebos[key]

    def _target(self, word: Any) -> Target:
        return self._tests.finder.one(word)

    def _targets(self, words: Targets) -> list[Target]:
        return self._tests.finder.several(words, "word")

    def _each(self, words: Targets, ask: Callable[[Target], pd.DataFrame]) -> Table:
        """One word's table; or those of a list, one under the other, after a column that names the word."""
        tables = {target.name: ask(target) for target in self._targets(words)}
        table = pd.concat(tables.values(), ignore_index=True)
        if len(tables) > 1 or not isinstance(words, str | Mapping | Target):
            names = [name for name, part in tables.items() for _ in range(len(part))]
            table.insert(0, "target" if "word" in table else "word", names)
        return Table(table)

    def _named(self, words: Targets) -> str:
        return _names(self._targets(words), 4)

    def _term(self, name: str) -> Term:
        return self._tests.design.find_term(name)

    def _first_term(self) -> Term:
        if not self._tests.design.terms:
            raise InputError("This plot compares levels, and the formula has no covariates. Fit again with one.")
        return self._tests.design.terms[0]

    def _covariate(self, name: str | None) -> str:
        """The named covariate, or else the first."""
        return self._first_term().atoms[0].columns[0] if name is None else self._tests.design.find_column(name)


def _is_small(facts: FitFacts) -> bool:
    return facts.text is not None and facts.text.n_tokens < SMALL_CORPUS


def _contrast(between: Sequence[Any] | None, at: At) -> str:
    return ("" if between is None else ", {} against {}".format(*between)) + _where(at)


def _where(at: At) -> str:
    return f" ({describe_values(at)})" if at else ""


def _names(targets: list[Target], limit: int) -> str:
    return listing((target.name for target in targets), limit)
