"""The ways in."""

import inspect
import os
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from socembed.corpus.corpus import Corpus
from socembed.corpus.observations import check_observations, label_vocabulary
from socembed.corpus.vocabulary import Vocabulary
from socembed.engines.bilinear.options import TEXT_ONLY
from socembed.errors import InputError, check_choice, check_count
from socembed.files import NOTES, SHELF, options_for_fit, read_path, spelled_as_asked
from socembed.inference.draws import cooccurrence_distance
from socembed.inference.model import FittedModel
from socembed.methods import bilinear
from socembed.methods.registry import FOR_PAIRS, METHODS, method_options
from socembed.methods.task import Fitted, Task
from socembed.preparation import Table, data_notes, read_table, read_texts
from socembed.provenance import library_versions, open_checkpoint, plain_settings
from socembed.report.summary import FitFacts, TextFacts
from socembed.results import Results
from socembed.runtime.files import PathLike
from socembed.runtime.memory import running_out_explained
from socembed.runtime.progress import progress_bar


def fit(
    formula: str,
    data: pd.DataFrame | PathLike,
    *,
    method: str = "bbp",
    cluster: Hashable = None,
    dim: int = 100,
    window: int = 3,
    negatives: int = 6,
    min_count: int = 10,
    max_vocab: int | None = 25_000,
    tokenizer: Callable[[str], Iterable[str]] | None = None,
    stopwords: Iterable[str] | None = None,
    phrases: Iterable[str] | None = None,
    missing: str = "drop",
    seed: int = 0,
    device: str = "auto",
    progress: bool = True,
    **options: Any,
) -> Results:
    """Fit word vectors that depend on the covariates of each document.

    Parameters
    ----------
    formula : str
        As in R, with the column of texts on the left: "text ~ decade + party".
    data : DataFrame or path
        A row per document. A text is a string or a list of tokens. A path is read as by `read_corpus`, but
        its texts are never all in memory.
    method : str
        "bbp-paper" is the model of Han et al. (2018). "bbp" adds a deviation per word, without which
        one word can hardly move alone. "gibbs", "hmc", "laplace", "mfvi" and "map" are as in `fit_pairs`,
        with word vectors linear in the covariates; they suit a small `max_vocab` and `dim`. "dbe" is dynamic
        Bernoulli embeddings over one ordered term. "alc" is embedding regression on pretrained `vectors=`,
        for a corpus too small to train on.
    cluster : str, optional
        The column whose groups are independent, such as the speaker. Name it whenever one author wrote
        several rows, or p-values will be too small. By default each row is a cluster.
    dim : int
        The length of a word vector.
    window : int
        Context words on each side. Windows never cross documents.
    negatives : int
        Negative samples per pair.
    min_count, max_vocab : int
        The vocabulary has the `max_vocab` most frequent words that occur at least `min_count` times.
    tokenizer : callable, optional
        From a string to its tokens. The default lowers the case and keeps words and numbers.
    stopwords : list of str, optional
        Words to remove before windows are formed.
    phrases : list of str, optional
        Runs of words to treat as one word, such as "social security".
    missing : {"drop", "raise"}
        What to do with rows that lack their text, a covariate or the cluster. Dropped rows are counted.
    seed : int
        The same seed gives the same result on the same machine.
    device : {"auto", "cpu", "cuda"}
        Where to train. "auto" is CUDA if there is one.
    progress : bool
        Whether to show a progress bar.
    **options
        The method's own options, such as `epochs`; see docs/api.md.

    Examples
    --------
    >>> import socembed as se
    >>> addresses = se.datasets.load_sotu().tail(30)
    >>> se.fit("text ~ party", addresses, cluster="president", dim=20, progress=False).nobs
    30
    """
    check_choice("method", method, METHODS)
    settings = method_options(method, options, inspect.signature(fit).parameters)
    check_choice("missing", missing, ["drop", "raise"])
    bounds = {"dim": (dim, 2), "window": (window, 1), "negatives": (negatives, 1), "min_count": (min_count, 1)}
    bounds |= {"max_vocab": (2 if max_vocab is None else max_vocab, 2), "seed": (seed, 0)}
    for name, (value, minimum) in bounds.items():
        check_count(name, value, minimum)
    if tokenizer is not None and not callable(tokenizer):
        raise InputError(f"tokenizer= takes a function from a string to its tokens, not {tokenizer!r}.")
    stops, joined = _word_list("stopwords", stopwords), _word_list("phrases", phrases)
    sizes = {"dim": int(dim), "window": int(window), "negatives": int(negatives), "seed": int(seed)}
    reading: dict[str, Any] = {"tokenizer": tokenizer, "stopwords": stops, "phrases": joined, "min_count": min_count}
    reading |= {"max_vocab": max_vocab, "missing": missing}
    record = plain_settings(
        {"formula": formula, "method": method, "cluster": cluster, **sizes, **reading, **vars(settings)}
    )
    if isinstance(data, str | os.PathLike):
        data = read_path(data, options_for_fit(formula, cluster))
    if isinstance(data, pd.DataFrame) and NOTES in data.attrs:
        data = spelled_as_asked(data, formula, cluster)
    table = read_table(formula, data, cluster, missing, METHODS[method].trends)

    with progress_bar(progress) as bar, running_out_explained():
        bar.stage("Reading texts", 15)
        table, corpus = read_texts(table, data.attrs.get(SHELF), **reading, progress=bar)
        notes, cells = [*data.attrs.get(NOTES, []), *data_notes(table, corpus)], table.design.cells
        arrays = [corpus.tokens.ids, corpus.tokens.starts, cells.of_document, cells.matrix]
        checkpoint = open_checkpoint(options.get("checkpoint"), record, arrays)
        task = Task(corpus, table.design, **sizes, device=device, progress=bar, checkpoint=checkpoint)
        fitted = METHODS[method].fit_text(task, settings)
    if fitted.transform is not None:  # the given vectors decide
        sizes = {"dim": len(fitted.transform), "window": int(window), "seed": int(seed)}

    text = TextFacts(
        formula=formula,
        dropped=table.dropped,
        n_tokens=len(corpus.tokens.ids),
        n_tokens_in_vocab=int(corpus.vocabulary.counts.sum()),
        min_count=int(min_count),
        codings={term.label: table.design.describe(term) for term in table.design.terms},
        cluster=cluster,
        n_clusters=int(table.clusters.max()) + 1,
    )
    facts = _facts(method, fitted, text, len(table.data), corpus.vocabulary.size, sizes, notes, record)
    return Results(_model(table, corpus, corpus.vocabulary, fitted, sizes), facts)


def fit_pairs(
    pairs: pd.DataFrame,
    *,
    dim: int,
    method: str = "gibbs",
    prior_sd: float | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: bool = True,
    **options: Any,
) -> Results:
    """The posterior of word and context vectors, when P(y = 1) is the sigmoid of their product.

    Parameters
    ----------
    pairs : DataFrame
        A row per observation: `word`, `context`, and `y`, which is 0 or 1. Rows are taken as independent.
    dim : int
        The length of a vector.
    method : {"gibbs", "hmc", "laplace", "mfvi", "map"}
        Gibbs sampling and Hamiltonian Monte Carlo draw from the posterior. The Laplace and mean-field methods
        approximate it, and "map" is its mode.
    prior_sd : float, optional
        The standard deviation of each coordinate's Gaussian prior; by default 1 / sqrt(dim).
    seed, device, progress
        As in `fit`.
    **options
        The method's own options, such as `draws`, `chains` and `identify`; see docs/posterior.md.

    Examples
    --------
    >>> import socembed as se
    >>> simulated = se.datasets.simulate_pairs(5000, n_words=10, dim=2)
    >>> res = se.fit_pairs(simulated.pairs, dim=2, progress=False)
    >>> res.cooccurrence().columns.tolist()
    ['word', 'context', 'mean', 'conf_low', 'conf_high']
    """
    check_choice("method", method, FOR_PAIRS)
    arguments = inspect.signature(fit_pairs).parameters
    settings = method_options(method, options | {"prior_sd": prior_sd}, arguments, TEXT_ONLY)
    check_count("dim", dim)
    check_count("seed", seed, 0)
    observed, sizes = check_observations(pairs), {"dim": int(dim), "seed": int(seed)}
    words, contexts = label_vocabulary(pairs["word"]), label_vocabulary(pairs["context"])
    record = plain_settings(
        {"method": method, **sizes, **{k: v for k, v in vars(settings).items() if k not in TEXT_ONLY}}
    )
    digest = pd.util.hash_pandas_object(pairs[["word", "context", "y"]], index=False).to_numpy()
    checkpoint = open_checkpoint(options.get("checkpoint"), record, [digest, np.array([words.size, contexts.size])])
    with progress_bar(progress) as bar, running_out_explained():
        fitted = bilinear.fit_observations(
            method, settings, observed, words, contexts, **sizes, device=device, progress=bar, checkpoint=checkpoint
        )
    corpus = Corpus(words, None, "this model was fitted to word pairs. Use fit() on the texts.")
    table = read_table("text ~ 1", pd.DataFrame({"text": ["all pairs"]}), None, "raise")
    facts = _facts(method, fitted, None, len(pairs), words.size, sizes, [], record)
    return Results(_model(table, corpus, contexts, fitted, sizes), facts)


def d_co(first: Results | pd.DataFrame, second: Results | pd.DataFrame) -> float:
    """The poster's distance between embeddings: the root mean squared difference of co-occurrence probabilities.

    It does not depend on how either is rotated. Each side is a fit, a table from `cooccurrence()`, or the `truth`
    of `datasets.simulate_pairs`.

    Examples
    --------
    >>> import socembed as se
    >>> simulated = se.datasets.simulate_pairs(5000, n_words=10, dim=2)
    >>> se.d_co(se.fit_pairs(simulated.pairs, dim=2, method="map", progress=False), simulated.truth) < 0.06
    True
    """
    return cooccurrence_distance(
        *(side.cooccurrence() if isinstance(side, Results) else side for side in (first, second))
    )


def _facts(
    method: str,
    fitted: Fitted,
    text: TextFacts | None,
    nobs: int,
    n_vocab: int,
    sizes: dict[str, int],
    notes: list[str],
    settings: dict[str, Any],
) -> FitFacts:
    diagnostics = fitted.diagnostics
    return FitFacts(
        text=text,
        method=method,
        method_label=METHODS[method].label,
        nobs=nobs,
        n_vocab=n_vocab,
        sizes=sizes,
        lines=fitted.lines,
        device=fitted.device,
        losses=diagnostics.losses,
        converged=not diagnostics.problem,
        convergence=diagnostics.description,
        notes=[*notes, *filter(None, [diagnostics.problem]), *fitted.notes],
        settings=settings,
        versions=library_versions(),
    )


def _model(table: Table, corpus: Corpus, contexts: Vocabulary, fitted: Fitted, sizes: dict[str, int]) -> FittedModel:
    return FittedModel(
        corpus=fitted.corpus or corpus,
        design=table.design,
        row_labels=table.data.index,
        cluster=table.cluster,
        clusters=table.clusters,
        groupings={nesting.covariate: (nesting.column, nesting.groups) for nesting in table.nestings[::-1]},
        posterior=fitted.posterior,
        diagnostics=fitted.diagnostics,
        context_vocabulary=contexts,
        neutral_contexts=fitted.neutral_contexts,
        transform=fitted.transform,
        window=sizes.get("window", 0),
        seed=sizes["seed"],
    )


def _word_list(argument: str, value: Any) -> list[str]:
    if value is None:
        return []
    if isinstance(value, Iterable) and not isinstance(value, str):
        words = list(value)
        if all(isinstance(word, str) for word in words):
            return words
    raise InputError(f"{argument}= takes a list of words, each a string, not {value!r}.")
