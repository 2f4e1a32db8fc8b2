"""The functions that users call."""

import inspect
import os
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from socembed._compute.files import PathLike
from socembed._compute.interrupts import safely_interrupted
from socembed._compute.large import running_out_explained
from socembed._compute.progress import progress_bar
from socembed.contexts.encoded import chosen_encoder, encoded_contexts
from socembed.contexts.encoder import Encoder, EncodingFunction
from socembed.design.cells import At
from socembed.design.clusters import AUTO, ClusterRequest
from socembed.design.documents import DocumentOptions, read_documents
from socembed.drift.clustering import with_clusters
from socembed.errors import InputError, UnknownNameError, as_list, check_choice, listing, warn
from socembed.fitting.provenance import plain_settings, reading_rules
from socembed.fitting.restoring import restore
from socembed.fitting.training import Parts, build_tests, check_size, train_on_documents, train_on_pairs
from socembed.inference.corrections import LABELS, correction_name
from socembed.models.posterior_methods import TEXT_ONLY, Map
from socembed.models.registry import METHODS, build_method
from socembed.read.formats import as_pandas
from socembed.read.options import ReadOptions
from socembed.read.sources import as_frame, as_table, read_path
from socembed.read.stata_spss_r import r_matrix
from socembed.read.word_vectors import GivenVectors
from socembed.report.layout import Summary
from socembed.report.pages import by_name
from socembed.report.summary import Specification, specification_table
from socembed.results import Results
from socembed.storage.model import read_model
from socembed.text.corpus import TextOptions
from socembed.text.targets import Targets
from socembed.vectors.draws import cooccurrence_distance


class _Default(int):
    """A default that can be told from the same number given by the user."""


_NEGATIVES = _Default(6)


@safely_interrupted()
def fit(
    formula: str,
    data: pd.DataFrame | PathLike,
    *,
    method: str = "bbp",
    cluster: Hashable | list[Hashable] = "auto",
    weights: Hashable = None,
    duplicates: str = "once",
    encoder: PathLike | Encoder | EncodingFunction | None = None,
    dim: int = 100,
    window: int = 3,
    negatives: int = _NEGATIVES,
    min_count: int = 10,
    max_vocab: int | None = 25_000,
    tokenizer: Callable[[str], Iterable[str]] | str | None = None,
    repair: bool = True,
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
        its texts are never all in memory. A polars or pyarrow table, a dict of lists or a list of dicts will do too.
    method : str
        "bbp-paper" is the model of Han et al. (2018); add variant="code" for the settings behind their figures.
        "bbp" adds a deviation per word, without which one word can hardly move alone.
        "gibbs", "hmc", "laplace", "mfvi" and "map" are as in `fit_pairs`,
        with word vectors linear in the covariates; they suit a small `max_vocab` and `dim`. "dbe" is dynamic
        Bernoulli embeddings over one ordered term. "alc" is embedding regression on pretrained `vectors=`,
        for a corpus too small to train on: a file, a table, another fit, or a Hugging Face model's name.
    cluster : "auto", str, list of two, or None
        The columns whose groups are independent, such as the speaker and the year. "auto" chooses them for each term
        among all columns of the table, so keep the column of authors in it; `Results.clusters` has the choice. With
        two columns, documents that share either may depend on each other. None makes each row a cluster.
    weights : str, optional
        The column of sampling weights. Tests and estimates then refer to the population; counts such as `n`
        stay those of the sample. Rows with a weight of zero are dropped and counted, and a missing or negative one is
        refused. Training ignores them, except for method="alc". See docs/surveys.md.
    duplicates : {"once", "keep"}
        Of a set of copies or near-copies, tests use one per level of the formula's factors, in one cluster, and they
        leave out passages that many documents repeat, such as footers. "keep" uses all. Training always does.
    encoder : str, Path or Encoder, optional
        What describes a use of a word, or a whole text, in the tests: the built-in "windows", which is the default,
        or a Hugging Face model's name or folder. `Encoder` has the options, and takes a function too. See
        docs/encoders.md.
    dim : int
        The length of a word vector. The tests' own vectors have at least 100 dimensions.
    window : int
        Context words on each side. Windows never cross documents.
    negatives : int
        Negative samples per pair. "bbp-paper" averages them and trains on that mean's expectation, so there the
        number has no effect, unless negative_reduction="sum".
    min_count, max_vocab : int
        The vocabulary has the `max_vocab` most frequent words that occur at least `min_count` times.
    tokenizer : "social", "icu" or callable, optional
        The default lowers the case, keeps words and numbers, and drops links. "social" also keeps hashtags,
        handles and emoji. Both cut Chinese, Japanese and Thai into words, with the extra `segmenter`, if much text
        has no spaces; "icu" always does. A function goes from a string to its tokens. See docs/languages.md.
    repair : bool
        Whether to undo the damage of scraping, such as "&amp;" and wrong encodings, before a built-in tokeniser
        reads the texts. The summary counts it; see docs/texts.md.
    stopwords : list of str, optional
        Words to remove before windows are formed. They go through the tokeniser.
    phrases : list of str, optional
        Runs of words to treat as one word, such as "social security".
    missing : {"drop", "raise"}
        What to do with rows that lack their text, a covariate or the cluster. Dropped rows are counted.
    seed : int
        The same seed gives the same vectors on the same machine. The default test does not depend on it.
    device : {"auto", "cpu", "cuda"}
        Where to train, and to run an encoder. "auto" is CUDA if there is one that works, and else the CPU.
    progress : bool
        Whether to show a progress bar. With False, the result's calls show one only if they are given progress=True.
    **options
        The method's own options, such as `epochs`; see docs/api.md.

    Returns
    -------
    Results
        Begin with its `summary()`.

    References
    ----------
    Han, Gill, Spirling and Cho (2018), Conditional word embedding and hypothesis testing via Bayes-by-Backprop.

    Examples
    --------
    >>> import socembed as se
    >>> addresses = se.datasets.load_sotu().tail(150)
    >>> se.fit("text ~ party", addresses, dim=20, progress=False).clusters
    {'party': ['president']}
    """
    if not isinstance(formula, str) or ("~" not in formula and isinstance(data, str) and "~" in data[1:]):
        raise InputError("The formula comes first and is a string, as in R: fit('text ~ decade + party', data).")
    check_choice("method", method, METHODS)
    if isinstance(options.get("transform"), str | os.PathLike):
        options["transform"] = r_matrix(options["transform"], is_by_word=False).to_numpy()
    chosen = build_method(method, options, inspect.signature(fit).parameters)
    if negatives is _NEGATIVES:
        negatives = chosen.usual_negatives or int(negatives)
    encoder = chosen_encoder(encoder, device)
    sizes = {"dim": dim, "window": window, "negatives": negatives, "seed": seed}
    for name, value in sizes.items():
        check_size(name, value)
    reading = TextOptions(
        tokenizer, _word_list("stopwords", stopwords), _word_list("phrases", phrases), min_count, max_vocab, repair
    )
    arguments: dict[str, Any] = {"formula": formula, "method": method, "cluster": AUTO, "duplicates": duplicates}
    arguments |= {"encoder": encoder, "weights": weights}
    settings = plain_settings(arguments | sizes | vars(reading) | {"missing": missing} | vars(chosen))
    rules, notes = reading_rules(chosen, settings)
    table = as_table(data, formula, rules)
    table = replace(table, notes=table.notes + notes)
    rows = DocumentOptions(formula, ClusterRequest.read(cluster, table.frame.columns), weights, missing, duplicates)

    with progress_bar(progress) as bar, running_out_explained():
        documents = read_documents(table, rows, reading, rules, chosen.has_trends, chosen.takes_vectors, bar)
        if not rows.clusters.is_auto:
            settings |= plain_settings({"cluster": documents.clusters.argument})
        given = look_up = None
        if chosen.takes_vectors:
            bar.stage("Reading vectors", 18)
            look_up = GivenVectors.of(options.get("vectors"), documents.corpus.vocabulary, device)
            given = look_up.of_corpus()
        elif (n_words := documents.corpus.vocabulary.size) < dim and not isinstance(encoder, Encoder):
            warn(
                f"The vocabulary has {n_words:,} words, fewer than dim={dim}, so it cannot fill vectors of that "
                "length. Check that the tokens are words; then lower min_count or dim, or add text."
            )
        bar.stage("Describing contexts", 19)
        tests = build_tests(documents, given, settings, encoded_contexts(encoder, documents.corpus), look_up)
        bar.stage("Choosing clusters", 20)
        tests = with_clusters(tests, rows.clusters.is_auto)
        return Results(train_on_documents(chosen, tests, settings, device, bar), quiet=not progress, device=device)


@safely_interrupted()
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

    Returns
    -------
    Results
        It has no texts, and so no `drift`. See its `cooccurrence()`, `draws()` and `diagnostics()`.

    Examples
    --------
    >>> import socembed as se
    >>> simulated = se.datasets.simulate_pairs(5000, n_words=10, dim=2)
    >>> res = se.fit_pairs(simulated.pairs, dim=2, progress=False)
    >>> res.cooccurrence().columns.tolist()
    ['word', 'context', 'mean', 'conf_low', 'conf_high']
    """
    check_choice("method", method, [name for name, kind in METHODS.items() if issubclass(kind, Map)])
    chosen = build_method(method, options | {"prior_sd": prior_sd}, inspect.signature(fit_pairs).parameters, TEXT_ONLY)
    assert isinstance(chosen, Map)
    check_size("dim", dim, least=1)
    check_size("seed", seed)
    used = {name: value for name, value in vars(chosen).items() if name not in TEXT_ONLY}
    settings = plain_settings({"method": method, "dim": dim, "seed": seed, **used})
    with progress_bar(progress) as bar, running_out_explained():
        return Results(train_on_pairs(chosen, as_pandas(pairs), settings, device, bar))


def read_corpus(
    path: PathLike,
    *,
    format: str | None = None,
    encoding: str | None = None,
    sep: str | None = None,
    quoted: bool | None = None,
    header: int | bool | None = None,
    fill: bool = False,
    sheet: str | int | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    date_format: str | None = None,
    na_values: Collection[Any] | Mapping[str, Any] = (),
    types: Mapping[str, str] | None = None,
    skip: int | Collection[int] | None = None,
    metadata: PathLike | pd.DataFrame | None = None,
    on: str | Mapping[str, str] | None = None,
    pattern: str | None = None,
) -> pd.DataFrame:
    """Read a table of texts, or a folder of them. Every argument overrides a guess; see docs/files.md.

    Parameters
    ----------
    path : str or Path
        Delimited text (also compressed), Excel, Parquet, Feather, JSON, Stata, SPSS or R; or a folder or zip file
        of .txt, .docx or .pdf files, or of Parquet parts.
    format : {"delimited", "excel", "parquet", "feather", "json", "stata", "spss", "r"}, optional
    encoding, sep : str, optional
        Such as "cp1250" and ";".
    quoted : bool, optional
        False if quote marks are just text.
    header : int or False, optional
        The line that names the columns, counted from 1. With False, they are named column_1 and so on.
    fill : bool
        Take cells that are absent from the end of a row as empty.
    sheet : str or int, optional
        A sheet's name, or its position from 0. Likewise a data frame of an .RData file, or an array of a JSON file.
    decimal : {".", ","}, optional
    dayfirst : bool, optional
        Whether 01/02/1990 is in February.
    date_format : str, optional
        Such as "%Y%m%d" or "%d/%m/%y".
    na_values : list, or dict of lists by column
        What means missing, beside an empty cell.
    types : dict, optional
        "text", "number" or "date", by column.
    skip : int or list of int, optional
        How many rows under the header are no data, or the lines on which such rows begin, counted from 1. If just
        so many lines stand above the header, it means those, as in R.
    metadata : str, Path or DataFrame, optional
        For a folder: a table in which one column names the files. By default, the folder's only table. With `on`, any
        table of covariates, or a folder of them.
    on : str or dict, optional
        The column of ids by which to join `metadata` to a table of texts, or to a folder of such tables; or its two
        names, as in {"id": "ID"}. In texts without a header it is the first. Rows without a partner are counted.
    pattern : str, optional
        For a folder: the fields in the files' names, as in "{year}_{party}.txt", or a regular expression with
        named groups.

    Returns
    -------
    DataFrame
        A row per document, with its columns typed as numbers, dates or text.

    Examples
    --------
    >>> _ = (folder / "speeches.csv").write_text("text;share;region\\nPeace, at last;0,5;NA")
    >>> read_corpus(folder / "speeches.csv").to_dict("records")
    [{'text': 'Peace, at last', 'share': 0.5, 'region': 'NA'}]
    """
    cells = (decimal, dayfirst, date_format, na_values, types or {})
    options = ReadOptions(
        format, encoding, sep, quoted, None if header is True else header, fill, sheet, *cells, skip=skip
    )
    return as_frame(read_path(path, options, metadata, pattern, on))


def load(
    path: PathLike,
    data: pd.DataFrame | PathLike | None = None,
    *,
    tokenizer: Callable[[str], Iterable[str]] | str | None = None,
    vectors: Any = None,
) -> Results:
    """Open a file that `Results.save` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or Path
    data : DataFrame or path, optional
        The table that the model was fitted to. It gives the model its texts and all columns back, and may have new
        columns. Other data are refused.
    tokenizer, vectors : optional
        Those of the fit, which a file does not hold. An error asks for them if `data` cannot be used without.

    Returns
    -------
    Results

    Examples
    --------
    >>> import socembed as se
    >>> res.save(folder / "recent.socembed")
    >>> load(folder / "recent.socembed").data.columns.tolist()
    ['decade', 'party']
    >>> load(folder / "recent.socembed", data=se.datasets.load_sotu().tail(60)).data.columns.tolist()
    ['year', 'decade', 'president', 'party']
    """
    facts, embedding, tests, senses = read_model(path)
    saved = Parts(facts, embedding, tests)
    return Results(saved if data is None else restore(saved, data, tokenizer, vectors), senses)


def d_co(first: Results | pd.DataFrame, second: Results | pd.DataFrame) -> float:
    """The poster's distance between embeddings: the root mean squared difference of co-occurrence probabilities.

    Parameters
    ----------
    first, second : Results or DataFrame
        A fit, a table from `cooccurrence()`, or the `truth` of `datasets.simulate_pairs`.

    Returns
    -------
    float
        It does not depend on how either is rotated.

    Examples
    --------
    >>> import socembed as se
    >>> simulated = se.datasets.simulate_pairs(5000, n_words=10, dim=2)
    >>> se.d_co(se.fit_pairs(simulated.pairs, dim=2, method="map", progress=False), simulated.truth) < 0.06
    True
    """
    tables = [side.cooccurrence() if isinstance(side, Results) else as_pandas(side) for side in (first, second)]
    return cooccurrence_distance(*tables)


def side_by_side(
    results: Mapping[str, Results],
    words: Targets,
    term: str,
    *,
    between: Sequence[Any] | None = None,
    at: At = None,
    correction: str = "fdr_bh",
    min_change: float = 0,
    conf_level: float = 0.95,
) -> Summary:
    """The `change` of some words under several specifications, a column for each, as in a table of regressions.

    Parameters
    ----------
    results : dict
        The fits, by the names that head their columns.
    words, term, between, at, correction, min_change, conf_level
        As in `Results.drift`. A word that one fit lacks has an empty cell there, and the reason under the table.

    Returns
    -------
    Summary
        Prints as text and shows as HTML in Jupyter; has `as_text()`, `as_html()`, `as_latex()` and `to_docx(path)`.

    Examples
    --------
    >>> fits = {"Plain": res, "Clustered": res.update(cluster="president")}
    >>> side_by_side(fits, ["tax", "peace"], "party").tables[0].columns.tolist()
    ['', 'Plain', 'Clustered']
    """
    if not isinstance(results, Mapping) or not results or not all(isinstance(r, Results) for r in results.values()):
        raise InputError("side_by_side() takes a dict of fits by name, such as {'Plain': res, 'Clustered': other}.")
    asked = by_name(words)
    options = {
        "between": between,
        "at": at,
        "correction": correction,
        "min_change": min_change,
        "conf_level": conf_level,
    }
    fits = {str(name): _specification(str(name), res, asked, term, options) for name, res in results.items()}
    for word in asked:
        if all(word in fit.missing for fit in fits.values()):
            raise UnknownNameError(next(iter(fits.values())).missing[word])
    label = term if between is None else "{}, {} against {}".format(term, *between)
    label += "".join(f", at {name} = {value}" for name, value in (at or {}).items())
    label += f", tested against {min_change:g}" if min_change else ""
    label += f", with {100 * conf_level:g}% intervals" if conf_level != 0.95 else ""
    return specification_table(fits, list(asked), label, LABELS[correction_name(correction)])


def _specification(name: str, res: Results, asked: dict[Any, Any], term: str, options: dict[str, Any]) -> Specification:
    targets, missing = {}, {}
    for word, target in asked.items():
        try:
            targets[word] = res._target(target)
        except UnknownNameError as error:
            missing[word] = str(error)
    if missing and not targets:
        return Specification(res._facts, None, pd.DataFrame(columns=["word"]), missing)
    try:
        drift = res.drift(term, words=list(targets.values()), **options).set_index("word")
    except UnknownNameError as error:
        raise UnknownNameError(f"In the fit {name!r}: {error}") from None
    rows = drift.loc[[target.name for target in targets.values()]]
    return Specification(res._facts, rows["term"].iloc[0], rows.assign(word=list(targets)), missing)


def _word_list(argument: str, value: Any) -> list[str]:
    if value is None:
        return []
    if isinstance(value, str) or not (isinstance(value, Iterable) or hasattr(value, "shape")):
        raise InputError(f"{argument}= takes a list of words, each a string, not {value!r}.")
    words = as_list(value)
    if others := [word for word in words if not isinstance(word, str)]:
        raise InputError(
            f"{argument}= takes a list of words, each a string, but has {listing(others, 3)}. pandas reads the words "
            "'null' and 'nan' as missing, unless it is given keep_default_na=False."
        )
    return list(map(str, words))
