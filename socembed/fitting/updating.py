"""Ask again with another formula, cluster or kind of contexts, and repeat only the work that depends on it."""

import copy
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import pandas as pd

from socembed._compute.memory import running_out_explained
from socembed._compute.progress import progress_bar
from socembed.contexts.encoded import EncodedContexts
from socembed.contexts.registry import chosen_encoder, encoded_contexts
from socembed.design.cells import Design
from socembed.design.clusters import AUTO, cluster_columns, group_by, is_auto
from socembed.design.columns import is_missing, plain_factors, required_columns, undefined_rows
from socembed.design.documents import (
    Documents,
    check_duplicates,
    checked_design,
    repeats_in,
    reviewed,
    with_one_spelling,
)
from socembed.design.table import InputTable, column_key
from socembed.errors import InputError, UnknownNameError, counted
from socembed.fitting.clustering import with_clusters
from socembed.fitting.provenance import plain_settings
from socembed.fitting.training import Parts, build_tests, train_on_documents, with_documents
from socembed.formula.terms import Formula, has_dot, names_in, parse_formula, respelled, updated_source
from socembed.formula.vectors import is_factor
from socembed.models.registry import METHODS


def update(old: Parts, change: str | None, arguments: dict[str, Any], device: str | None, progress: bool) -> Parts:
    """`arguments` has `cluster`, `duplicates` and `encoder`, if they were given."""
    tests, kind = old.tests.with_texts(), METHODS[old.facts.method]
    encoded = tests.contexts if isinstance(tests.contexts, EncodedContexts) else None
    if "encoder" in arguments:
        arguments = arguments | {"encoder": chosen_encoder(arguments["encoder"])}
        encoded = encoded_contexts(arguments["encoder"], tests.documents.corpus, encoded)
    documents = tests.documents
    cluster = arguments.get("cluster", documents.clusters.argument if documents.chosen is None else AUTO)
    if "duplicates" in arguments:
        check_duplicates(arguments["duplicates"])
        copies, repeated = repeats_in(documents.corpus, arguments["duplicates"])
        documents = replace(documents, copies=copies, repeated=repeated)
    documents = _updated_documents(
        documents, change, cluster_columns(cluster, documents.table.frame.columns), kind.has_trends
    )
    cluster = AUTO if is_auto(cluster) else documents.clusters.argument
    settings = plain_settings(
        old.facts.settings | arguments | {"formula": documents.design.formula.source, "cluster": cluster}
    )
    tests = with_clusters(build_tests(documents, tests.windows.context_vectors, settings, encoded), is_auto(cluster))

    if documents.design.formula.meaning != old.embedding.design.formula.meaning:
        method = kind.as_before(settings, old.embedding)
        settings |= {"checkpoint": None} if "checkpoint" in settings else {}
        with progress_bar(progress) as bar, running_out_explained():
            return train_on_documents(method, tests, settings, device or old.facts.device, bar)
    facts = with_documents(replace(old.facts, settings=settings), tests.documents)
    return Parts(facts, replace(old.embedding, design=documents.design), tests)


def _updated_documents(old: Documents, change: str | None, by: list[Hashable], trends: bool) -> Documents:
    before = old.design.formula
    if change is None and has_dot(before.source):  # what the dot stood for must not follow the cluster
        change = ". ~ ."
    # A file's columns answer to other spellings. Those in use keep their names, and the others take the ones asked for.
    in_use = {column_key(name) for name in [*before.columns, *old.named_clusters.columns]}

    def spelling(name: Any) -> Any:
        return old.table.own_name(name) if column_key(name) in in_use else name

    by, change = list(map(spelling, by)), respelled(change, spelling) if isinstance(change, str) else change
    table = old.table.spelled_as([*names_in(change), *by])
    saved = [own for own in (*old.groupings, *old.clusters.named) if own.column not in [None, *old.table.frame]]
    new_clusters = [name for name in by if name not in [own.column for own in saved]]
    for name in new_clusters:
        table.check_has(name, "cluster=")
    formula = before if change is None else _parsed(before, change, table, by)
    new_columns = [name for name in formula.columns if name not in before.columns]
    table = _with_complete(table, new_columns + new_clusters + required_columns(formula))
    table = with_one_spelling(table, [name for name in plain_factors(formula) if name in new_columns])

    if formula.meaning == before.meaning:
        factors = zip(formula.atoms, old.design.factors.values(), strict=True)
        design = replace(old.design, formula=formula, factors={atom: replace(f, atom=atom) for atom, f in factors})
    else:
        design = _new_design(old.design, formula, table, trends)
    clusters = group_by(table.frame, by, known=saved)
    return reviewed(replace(old, design=design, clusters=clusters, table=table, groupings=saved, chosen=None))


def _new_design(old: Design, formula: Formula, table: InputTable, trends: bool) -> Design:
    """The old covariates keep the types that they were fitted with, and the old atoms their knots and breaks."""
    covariates = table.whole(formula.columns).reset_index(drop=True)
    for name in set(formula.columns) & set(old.frame.columns):
        if not (is_factor(covariates[name]) and is_factor(old.frame[name])):  # the table has unused categories too
            covariates[name] = old.frame[name]
    states = copy.deepcopy(old.states)
    for atom, rows in undefined_rows(formula, covariates, states).items():
        raise _incomplete(atom.label, int(rows.sum()))
    return checked_design(formula, covariates, trends, states)


def _parsed(before: Formula, change: str, table: InputTable, by: list[Hashable]) -> Formula:
    """The terms that a dot stands for keep their meaning, also if an earlier version gave it to them."""
    columns = pd.DataFrame(columns=[before.text_column, *table.frame.columns])
    try:
        source = updated_source(before, change, columns)
        return parse_formula(source, columns, by, before.atoms if has_dot(change) else ())
    except UnknownNameError as error:
        raise table.lacking(error) from None


def _with_complete(table: InputTable, columns: list[Any]) -> InputTable:
    """The table, ready for these columns to be used. Dropping rows would change the vocabulary and the vectors."""
    table = table.using(columns)
    for name in columns:
        if missing := int(is_missing(table.frame[name]).sum()):
            raise _incomplete(repr(name), missing)
    return table


def _incomplete(what: str, n_missing: int) -> InputError:
    return InputError(
        f"{what} is missing in {counted(n_missing, 'document')}, and update() keeps the same documents. "
        "Use fit() on the data, which drops and counts those rows."
    )
