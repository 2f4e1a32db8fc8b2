"""What a file without texts may say of its fit: nothing that could name a cluster or a file.

A note is copied only if it is of a kind that is listed as harmless. Any other, also one that is added to the package
later, is replaced by a sentence made of the words in this file, a count, and the names of the model's columns.
"""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from socembed.design.cells import Design
from socembed.design.factors import Categorical
from socembed.design.formula import names_in
from socembed.design.vectors import kind_of
from socembed.errors import listing, warn
from socembed.models.embedding import Embedding
from socembed.report.facts import FitFacts, Notes

_WITHHELD = "Not saved, as it may name files or clusters:"
# How the notes begin that hold only counts, names of columns, terms and their levels.
_HARMLESS = re.compile(
    "|".join(
        [
            _WITHHELD,
            r"Levels of (?!cluster=)|(?!cluster=)\S+ has the level |The term |No cluster was given|Not clustered: ",
            r"Spellings: |Repeated passages: |Misspellings: ",
            r"Duplicates: |Only \d+ clusters|Poor overlap: |Too short to give a word pair: |Kept as in R, ",
            r"With [\d,]+ tokens the corpus|Kept [\d,]+ of [\d,]+ draws|The MAP estimate is zero",
            r"The block approximation|The posterior treats word pairs|Left out, having no neighbour with a vector: ",
        ]
    )
)
_OPTIONS = ["keep", "alc", "gibbs", "auto"]  # which those notes quote in their advice
_QUOTED = re.compile(r"""(?<!\w)(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")""")
_FILE_NAME = re.compile(r"[/\\]|\w\.[^\W\d]\w*\b")
_COUNT = re.compile(
    r"(?<![^\s(])\d{1,3}(,\d{3})* (PDF file|file|row|cell|line|document|text|value|use|word|page)s?(?=[\s,:;)]|\.?$)"
)
_TOPICS = {
    r"differ only in": "groups that differ only in case, spaces or type",
    r"missing": "values that are or may be missing",
    r"Windows-1252|UTF-8|encoding": "the encoding",
    r"quote marks": "quote marks",
    r"header": "the header",
    r"skipped|left out": "what was skipped",
    r"metadata": "files and their metadata",
    r"read as text": "a column that was read as text",
    r"\bdates?\b|time zone": "dates",
    r"\blabel": "value labels",
    r"Qualtrics|survey": "a survey's export",
    r"\bdigits\b": "long numbers",
    r"Excel cuts": "texts that Excel may have cut off",
    r"repair|mojibake|HTML|line break|escape|hyphen": "damaged or repaired texts",
    r"no text|scanned": "files without text",
    r"hashtag|handle|emoji|links": "tags, handles, links or emoji",
    r"stop ?words": "stopwords",
    r"vectors cover": "words that the vectors lack",
}
_STAGES = {"reading": "reading the data", "documents": "the documents"}


def without_names(facts: FitFacts, embedding: Embedding) -> tuple[FitFacts, Embedding]:
    """The facts and the embedding, with only what may be shared."""
    design, clusters = embedding.design, _cluster_columns(facts)
    known = _known_quotes(design, clusters)
    columns = [*design.formula.columns, *clusters]

    def shared(note: str, stage: str) -> str:
        is_harmless = note == embedding.diagnostics.problem or _HARMLESS.match(note)
        return note if is_harmless and set(_QUOTED.findall(note)) <= known else _gist(note, stage, columns)

    notes = Notes(**{stage: [shared(note, stage) for note in own] for stage, own in facts.notes._asdict().items()})
    lines = [(name, line if _names_nothing(line, known) else "not saved") for name, line in facts.lines]
    settings = {name: "<file>" if _names_a_file(name, value) else value for name, value in facts.settings.items()}

    # The table's other columns may be named after clusters, as dummies are.
    used, said = {*names_in(design.formula.source), *columns}, " ".join(notes.all)
    names = tuple(name for name in design.formula.data_columns if name in used or repr(name) in said)
    design = replace(design, formula=replace(design.formula, data_columns=names))
    return replace(facts, notes=notes, lines=lines, settings=settings), replace(embedding, design=design)


def warn_of_ids_kept(facts: FitFacts, design: Design, columns: pd.DataFrame) -> None:
    """Warn where clusters' names are among what a model cannot do without. Years and other numbers name nobody."""
    listed = {word.casefold() for setting in ("stopwords", "phrases") for word in facts.settings.get(setting, [])}
    for name in _cluster_columns(facts):
        if name not in columns or kind_of(columns[name]) != "text":
            continue
        if name in design.frame:
            warn(
                f"The file holds the values of {name!r}, since that cluster column is a covariate too. If they must "
                "stay private, replace them by codes and fit again."
            )
        elif shared := [value for value in columns[name].unique() if str(value).casefold() in listed]:
            warn(
                f"The file holds stopwords= and phrases=, in which are values of {name!r}: {listing(shared, 3)}. If "
                "they must stay private, take them out of the texts instead, and fit again."
            )


def _cluster_columns(facts: FitFacts) -> list[Any]:
    if facts.text is None:
        return []
    chosen = [name for own in (facts.text.chosen or {}).values() for name, _ in own.columns]
    return list(dict.fromkeys([*facts.text.cluster_columns, *chosen]))


def _known_quotes(design: Design, clusters: Sequence[Hashable]) -> set[str]:
    """Whatever stands in quote marks when a note names the options, a column, a term or a covariate's level."""
    levels = [level for factor in design.factors.values() if isinstance(factor, Categorical) for level in factor.levels]
    written = map(repr, [*_OPTIONS, *design.formula.data_columns, *clusters, *levels])
    return {quote for text in [*written, *(atom.label for atom in design.factors)] for quote in _QUOTED.findall(text)}


def _names_nothing(line: str, known: set[str]) -> bool:
    return set(_QUOTED.findall(line)) <= known and not _FILE_NAME.search(_QUOTED.sub("", line))


def _gist(note: str, stage: str, columns: list[Any]) -> str:
    """That there was a note, and roughly on what."""
    plain = _QUOTED.sub("", note)
    topics = [topic for pattern, topic in _TOPICS.items() if re.search(pattern, plain, re.IGNORECASE)]
    details = [repr(name) for name in dict.fromkeys(columns) if isinstance(name, str) and repr(name) in note]
    if count := _COUNT.search(plain):
        details.append(count[0])
    gist = f"{_WITHHELD} a note on {'; '.join(topics) or _STAGES.get(stage, stage)}"
    return f"{gist} ({', '.join(details)})." if details else f"{gist}."


def _names_a_file(setting: str, value: Any) -> bool:
    """A table or a function is recorded as <its kind>."""
    if not isinstance(value, str) or setting in ("formula", "cluster") or re.fullmatch(r"<[\w.<>]+>", value):
        return False
    return setting in ("vectors", "checkpoint") or _FILE_NAME.search(value) is not None
