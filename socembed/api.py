"""`fit`, the way in."""

import dataclasses
import inspect
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import pandas as pd

from socembed.engines.bbp.options import DeviationOptions, PaperOptions
from socembed.errors import InputError, check_choice, check_count, listing, suggestion, warn
from socembed.inference.model import FittedModel
from socembed.preparation import data_notes, read_table, read_texts
from socembed.report.summary import FitFacts
from socembed.results import Results
from socembed.runtime.progress import progress_bar

_METHODS: dict[str, tuple[type[PaperOptions], str]] = {
    "bbp": (DeviationOptions, "Bayes-by-Backprop with word deviations"),
    "bbp-paper": (PaperOptions, "Bayes-by-Backprop as published"),
}


def fit(
    formula: str,
    data: pd.DataFrame,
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
    data : DataFrame
        A row per document. A text is a string or a list of tokens.
    method : {"bbp", "bbp-paper"}
        "bbp-paper" is the model of Han et al. (2018). "bbp" adds a deviation per word, without which
        one word can hardly move alone.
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
    settings = _method_options(method, options)
    check_choice("missing", missing, ["drop", "raise"])
    bounds = {"dim": (dim, 2), "window": (window, 1), "negatives": (negatives, 1), "min_count": (min_count, 1)}
    bounds |= {"max_vocab": (2 if max_vocab is None else max_vocab, 2), "seed": (seed, 0)}
    for name, (value, minimum) in bounds.items():
        check_count(name, value, minimum)
    if tokenizer is not None and not callable(tokenizer):
        raise InputError(f"tokenizer= takes a function from a string to its tokens, not {tokenizer!r}.")
    stops, joined = _word_list("stopwords", stopwords), _word_list("phrases", phrases)
    table = read_table(formula, data, cluster, missing)

    with progress_bar(progress) as bar:
        bar.stage("Reading texts", 15)
        table, corpus = read_texts(
            table,
            tokenizer=tokenizer,
            stopwords=stops,
            phrases=joined,
            min_count=min_count,
            max_vocab=max_vocab,
            missing=missing,
            progress=bar,
        )
        design, vocabulary = table.design, corpus.vocabulary
        if isinstance(settings, DeviationOptions):
            design.check_size(2 * 4 * vocabulary.size * dim)  # the deviations and Adagrad's sums

        # Imported late, since torch and Lightning take seconds to load.
        from socembed.engines.bbp.training import train
        from socembed.engines.trainer import resolve_device

        where = resolve_device(device)
        trained = train(
            corpus.stream,
            design,
            settings,
            dim=int(dim),
            window=int(window),
            negatives=negatives,
            seed=seed,
            device=where,
            progress=bar,
        )

    convergence, notes = trained.convergence, data_notes(table, corpus)
    if convergence.problem:
        notes.append(f"Training did not converge, which affects vectors but not the robust test. {convergence.problem}")
        if settings.epochs is None:  # someone who fixes the epochs has chosen where to stop
            warn(notes[-1])
    facts = FitFacts(
        formula=formula,
        method=method,
        method_label=_METHODS[method][1],
        nobs=len(table.data),
        dropped=table.dropped,
        n_tokens=len(corpus.tokens.ids),
        n_tokens_in_vocab=len(corpus.stream.ids),
        n_vocab=vocabulary.size,
        min_count=min_count,
        codings={term.label: design.describe(term) for term in design.terms},
        cluster=cluster,
        n_clusters=int(table.clusters.max()) + 1,
        dim=dim,
        window=window,
        negatives=negatives,
        seed=seed,
        device=str(where),
        epochs=len(convergence.losses),
        loss=convergence.losses[-1],
        converged=not convergence.problem,
        convergence=convergence.describe(),
        notes=notes,
    )
    model = FittedModel(
        corpus=corpus,
        design=design,
        row_labels=table.data.index,
        cluster=cluster,
        clusters=table.clusters,
        groupings={nesting.covariate: (nesting.column, nesting.groups) for nesting in table.nestings[::-1]},
        posterior=trained.posterior,
        neutral_contexts=trained.neutral_contexts,
        window=int(window),
        seed=seed,
    )
    return Results(model, facts)


def _method_options(method: str, options: dict[str, Any]) -> PaperOptions:
    check_choice("method", method, _METHODS)
    kind = _METHODS[method][0]
    known = [field.name for field in dataclasses.fields(kind)]
    for name in options:
        if name not in known:
            near = suggestion(name, [*known, *inspect.signature(fit).parameters])
            raise InputError(f"method={method!r} has no option {name!r}.{near} Its options are {listing(known, 20)}.")
    return kind(**options)


def _word_list(argument: str, value: Any) -> list[str]:
    if value is None:
        return []
    if isinstance(value, Iterable) and not isinstance(value, str):
        words = list(value)
        if all(isinstance(word, str) for word in words):
            return words
    raise InputError(f"{argument}= takes a list of words, each a string, not {value!r}.")
