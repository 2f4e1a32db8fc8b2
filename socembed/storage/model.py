"""A whole model. docs/files.md describes the format; what an older release would misread needs a new version."""

import re
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from socembed._compute.archive import damage_reported, is_archive, manifest_at, read_archive, write_archive
from socembed._compute.files import check_writable
from socembed.design.checks import earlier_notes
from socembed.design.table import Doubt, InputTable
from socembed.drift.word_tests import DriftTests, StoredTests
from socembed.errors import FileError, InputError, SocembedWarning
from socembed.models.diagnostics import Diagnostics
from socembed.models.embedding import Embedding
from socembed.report.facts import FitFacts, Notes, TermClusters, TextFacts
from socembed.storage import parts, privacy, testing
from socembed.storage.values import pack_frame, pack_label, pack_values, unpack_column, unpack_frame, unpack_label
from socembed.text.order import Order

_KIND, FORMAT_VERSION = "socembed model", 4
# A file without "note_counts" has its notes in one list, in the wording of socembed 0.1.0.
_READING_NOTE = re.compile(r"(Read|Took|Skipped|Column|No metadata|No file) |.* where Excel cuts texts off\.$")
_DOCUMENT_NOTE = re.compile(r"Levels of |No cluster |Duplicates: |Only \d|Poor overlap|Too short |.* has the level ")


def check_model_path(path: Any, overwrite: bool) -> None:
    """Raise a `FileError` unless a model may be saved at `path`."""
    check_writable(path, overwrite=overwrite or is_archive(path, _KIND))


def write_model(
    path: Any,
    facts: FitFacts,
    embedding: Embedding,
    tests: DriftTests | StoredTests,
    with_texts: bool,
    columns: Sequence[Hashable] | None,
    overwrite: bool,
) -> None:
    """Without `columns`, it has those of the file that the model came from."""
    check_model_path(path, overwrite)
    if not overwrite and (not with_texts or isinstance(tests, StoredTests)):
        _check_keeps_texts(path, tests)
    columns = tests.table.saved_columns if columns is None else columns
    named = _pack_columns(tests.table, columns, embedding.design.formula.text_column)
    dropping = isinstance(tests, DriftTests) and not with_texts
    if isinstance(tests, DriftTests) and dropping:
        tests = testing.without_texts(tests, embedding)
    if not with_texts or (isinstance(tests, StoredTests) and facts.text is not None):
        privacy.warn_of_ids_kept(facts, embedding.design, tests.table.frame)
        facts, embedding = privacy.without_names(facts, embedding)
        named["doubts"] = []  # they quote cells and files, and load(data=) finds them again
    text = facts.text and replace(facts.text, cluster=_pack_cluster(facts.text.cluster), chosen=None)
    order = tests.order if isinstance(tests, StoredTests) else tests.documents.corpus.order
    content = {
        "facts": asdict(replace(facts, text=text)) | {"notes": facts.notes.all},
        "chosen": _pack_chosen(facts.text.chosen if facts.text else None),
        "order": {"documents": order.documents, "seed": order.seed},
        "note_counts": [len(facts.notes.reading), len(facts.notes.documents)],
        "vocabulary": parts.pack_vocabulary(embedding.vocabulary, rare_words=not dropping),
        "contexts": embedding.own_contexts and parts.pack_vocabulary(embedding.own_contexts, rare_words=True),
        "design": parts.pack_design(embedding.design),
        "columns": named,
        "posterior": parts.pack_posterior(embedding.posterior),
        "diagnostics": vars(embedding.diagnostics) | {"table": pack_frame(embedding.diagnostics.table)},
        "transform": embedding.transform,
        "why_no_texts": tests.why if isinstance(tests, StoredTests) else "",
        "kept": testing.pack_stored(tests) if isinstance(tests, StoredTests) and text else None,
        "texts": testing.pack_texts(tests) if isinstance(tests, DriftTests) else None,
    }
    write_archive(path, _KIND, FORMAT_VERSION, content, overwrite)


def read_model(path: Any) -> tuple[FitFacts, Embedding, DriftTests | StoredTests]:
    content = read_archive(path, _KIND, FORMAT_VERSION)
    with damage_reported(path), warnings.catch_warnings(action="ignore", category=SocembedWarning):  # said when fitted
        facts, diagnostics = _unpack_facts(content), content["diagnostics"]
        embedding = Embedding(
            vocabulary=parts.unpack_vocabulary(content["vocabulary"]),
            design=parts.unpack_design(content["design"], facts.text.cluster_columns if facts.text else []),
            posterior=parts.unpack_posterior(content["posterior"]),
            diagnostics=Diagnostics(**diagnostics | {"table": unpack_frame(diagnostics["table"])}),
            own_contexts=content["contexts"] and parts.unpack_vocabulary(content["contexts"]),
            transform=content["transform"],
        )
        if facts.text is None:
            return facts, embedding, testing.for_pairs(embedding)
        unsaid = [note for note in earlier_notes(embedding.design) if note not in facts.notes.documents]
        facts = replace(facts, notes=facts.notes._replace(documents=unsaid + facts.notes.documents))
        table = _unpack_columns(content.get("columns"), embedding.design.frame, facts.notes.reading)
        order = Order(**content.get("order", {"documents": np.arange(facts.nobs), "seed": facts.sizes["seed"]}))
        if not np.array_equal(np.sort(order.documents), np.arange(facts.nobs)):
            raise ValueError("its order does not match its documents")
        if content["texts"]:
            return facts, embedding, testing.unpack_texts(content["texts"], facts, embedding, table, order)
        return facts, embedding, testing.unpack_stored(content["kept"], embedding, table, order)


def _unpack_facts(content: dict[str, Any]) -> FitFacts:
    text, notes = content["facts"]["text"], content["facts"]["notes"]
    if "note_counts" in content:
        reading, documents = content["note_counts"]
    else:
        reading = sum(_READING_NOTE.match(note) is not None for note in notes)
        documents = sum(_DOCUMENT_NOTE.match(note) is not None for note in notes[reading:])
    chosen = _unpack_chosen(content.get("chosen"))
    text = text and TextFacts(**text | {"cluster": _unpack_cluster(text["cluster"]), "chosen": chosen})
    return FitFacts(**content["facts"] | {"text": text, "notes": Notes(*_split(notes, reading, reading + documents))})


def _check_keeps_texts(path: Any, tests: DriftTests | StoredTests) -> None:
    """A model that has its texts from a file must not take them out of one: they may be the only copy."""
    is_loaded = isinstance(tests, StoredTests) or tests.documents.corpus.at_hand is None
    if is_loaded and manifest_at(path).get("texts"):
        raise FileError(
            f"{str(path)!r} holds texts, and saving this model there would take them out. To keep them, pass "
            "corpus=True or name another file; to take them out, pass overwrite=True."
        )


def _pack_chosen(chosen: dict[str, TermClusters] | None) -> dict[str, Any] | None:
    def packed(column: tuple[Any, int]) -> list[Any]:
        return [pack_label(column[0]), column[1]]

    if chosen is None:
        return None
    return {term: [list(map(packed, own.columns)), own.too_few and packed(own.too_few)] for term, own in chosen.items()}


def _unpack_chosen(packed: dict[str, Any] | None) -> dict[str, TermClusters] | None:
    def column(own: list[Any]) -> tuple[Any, int]:
        return unpack_label(own[0]), own[1]

    if packed is None:
        return None
    return {term: TermClusters(list(map(column, own)), few and column(few)) for term, (own, few) in packed.items()}


def _pack_cluster(cluster: Any) -> Any:
    return {"columns": list(map(pack_label, cluster))} if isinstance(cluster, list) else pack_label(cluster)


def _unpack_cluster(packed: Any) -> Any:
    return list(map(unpack_label, packed["columns"])) if isinstance(packed, dict) else unpack_label(packed)


def _split(notes: list[str], first: int, second: int) -> tuple[list[str], list[str], list[str]]:
    return notes[:first], notes[first:second], notes[second:]


def _pack_columns(table: InputTable, columns: Sequence[Hashable], text_column: str) -> dict[str, Any]:
    columns = list(dict.fromkeys(map(table.own_name, columns)))
    for name in columns:
        if name == text_column:
            raise InputError(
                "columns= cannot name the texts, which are saved as tokens. Give them back with load(data=)."
            )
        table.check_has(name, "columns=")
    doubts = [list(doubt) for doubt in table.doubts if doubt.column in columns]
    values = [[pack_label(name), str(own.dtype), pack_values(own)] for name, own in table.whole(columns).items()]
    return {"values": values, "doubts": doubts, "from_file": table.from_file}


def _unpack_columns(packed: dict[str, Any] | None, covariates: pd.DataFrame, notes: list[str]) -> InputTable:
    plain = {name: values.tolist() if values.dtype == object else values for name, values in covariates.items()}
    table = InputTable(pd.DataFrame(plain, covariates.index), notes, partial=True)
    if packed is None:
        return table
    for name, dtype, values in packed["values"]:
        plain[unpack_label(name)] = unpack_column(values, dtype)
    frame = pd.DataFrame(plain, covariates.index)
    doubts, names = [Doubt(*each) for each in packed["doubts"]], [unpack_label(own[0]) for own in packed["values"]]
    return replace(table, frame=frame, doubts=doubts, from_file=packed["from_file"], saved_columns=tuple(names))
