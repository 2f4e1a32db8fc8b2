"""Ask again with another formula, cluster or kind of contexts, and repeat only the work that depends on it."""

import copy
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from socembed._compute.large import running_out_explained
from socembed._compute.progress import Progress, progress_bar
from socembed.contexts.encoded import chosen_encoder, encoded_contexts
from socembed.design.cells import Design
from socembed.design.clusters import AUTO, ClusterRequest, group_by
from socembed.design.columns import is_missing, plain_factors, required_columns, undefined_rows
from socembed.design.documents import DUPLICATES, Documents, checked_design, repeats_in, with_notes, with_one_spelling
from socembed.design.hypotheses import tested_cells
from socembed.design.table import InputTable, column_key
from socembed.design.weights import sampling_weights, weight_columns
from socembed.drift.clustering import with_clusters
from socembed.drift.intervals import tabulated
from socembed.drift.robust import WordTest
from socembed.drift.topics import topic_tests
from socembed.drift.word_tests import Question
from socembed.errors import InputError, UnknownNameError, as_list, check_choice, counted
from socembed.fitting.provenance import plain_settings
from socembed.fitting.training import LIMITS, Parts, build_tests, check_size, train_on_documents, with_documents
from socembed.formula.terms import Formula, has_dot, names_in, parse_formula, respelled, updated_source
from socembed.formula.vectors import is_factor, kind_of
from socembed.inference.corrections import adjust
from socembed.models.embedding import Embedding
from socembed.models.registry import METHODS
from socembed.storage.without_texts import cluster_columns, without_names
from socembed.text.count_vectors import LEAST_TEST_DIM
from socembed.text.targets import Target

_VARIED = ["seed", "window", "dim"]
_ROBUSTNESS_COLUMNS = ["word", "term", "varied", "encoder", *_VARIED, "n", "change", "change_low", "change_high"]
_ROBUSTNESS_COLUMNS += ["p_value", "p_adjusted", "significant", "note"]


def update(old: Parts, change: str | None, arguments: dict[str, Any], device: str | None, progress: bool) -> Parts:
    """`arguments` has `cluster`, `weights`, `duplicates` and `encoder`, if they were given."""
    tests, kind = old.tests.with_texts(), METHODS[old.facts.method]
    documents, contexts = tests.documents, tests.contexts
    if "encoder" in arguments:
        arguments = arguments | {"encoder": chosen_encoder(arguments["encoder"], device or "auto")}
        contexts = encoded_contexts(arguments["encoder"], documents.corpus, contexts) or tests.windows
    if "duplicates" in arguments:
        check_choice("duplicates", arguments["duplicates"], DUPLICATES)
        copies, repeated = repeats_in(documents.corpus, arguments["duplicates"])
        documents = replace(documents, copies=copies, repeated=repeated)
    clusters = ClusterRequest(documents.named_clusters.columns, is_auto=documents.chosen is not None)
    if "cluster" in arguments:
        clusters = ClusterRequest.read(arguments["cluster"], documents.table.frame.columns)
    if "weights" in arguments:
        documents = _reweighted(documents, arguments["weights"])
    documents = _updated_documents(documents, change, clusters.columns, kind.has_trends)

    as_used = {
        "formula": documents.design.formula.source,
        "cluster": AUTO if clusters.is_auto else documents.clusters.argument,
        "weights": documents.weighted_by,
    }
    settings = plain_settings(old.facts.settings | arguments | as_used)
    is_reweighted = not np.array_equal(documents.weights, tests.documents.weights)
    encoded, windows = contexts if contexts.is_costly else None, tests.windows
    tests = build_tests(documents, windows.context_vectors, settings, encoded, windows.look_up)
    tests = with_clusters(tests, clusters.is_auto)
    if documents.design.formula.meaning != old.tests.design.formula.meaning or (is_reweighted and kind.takes_vectors):
        method = kind.as_before(settings, old.embedding.transform if kind.takes_vectors else None)
        settings |= {"checkpoint": None} if "checkpoint" in settings else {}
        with progress_bar(progress) as bar, running_out_explained():
            return train_on_documents(
                method, tests, settings, device or ("cpu" if old.facts.device == "cpu" else "auto"), bar
            )
    facts = with_documents(replace(old.facts, settings=settings), tests.documents)
    vectors = replace(old.vectors, design=documents.design) if isinstance(old.vectors, Embedding) else old.vectors
    return Parts(facts, vectors, tests)


def shareable(parts: Parts) -> Parts:
    """The same fit, with facts and notes that name no cluster, row or file."""
    design = parts.tests.design
    for name in cluster_columns(parts.facts):
        if name in design.frame and kind_of(design.frame[name]) == "text":
            raise InputError(
                f"quotations=False cannot hide the values of {name!r}, since that cluster column is a covariate too. "
                "Take it out with update(), or replace its values by numbers and fit again."
            )
    return replace(parts, facts=without_names(parts.facts, design))


def robustness_table(
    parts: Parts,
    targets: list[Target],
    question: Question,
    asked: dict[str, Any],
    conf_level: float,
    progress: Progress,
) -> pd.DataFrame:
    """A row per target and variant. `asked` has for each setting its other values, or None for the usual ones.

    Nothing is trained, since the test uses only the count vectors.
    """
    tests, settings = parts.tests.with_texts(), parts.facts.settings | parts.facts.sizes
    given = tests.windows.context_vectors if METHODS[parts.facts.method].takes_vectors else None
    if given is not None and asked["dim"] is not None:
        raise InputError("dims= cannot vary, since the fit was given its vectors. Fit again with others.")
    window, dim = settings["window"], max(settings["dim"], LEAST_TEST_DIM)
    dims = [other for other in (dim // 2, 2 * dim) if given is None and LEAST_TEST_DIM <= other <= LIMITS["dim"][0]]
    usual = {"seed": [], "window": [max(window // 2, 1), min(2 * window, LIMITS["window"][0])], "dim": dims}
    variants: list[tuple[str, dict[str, Any]]] = [("nothing", {})]
    if tests.by_windows is not tests:  # windows and dimensions belong to the built-in contexts
        variants.append(("encoder", {}))
    for name in _VARIED:
        for value in usual[name] if asked[name] is None else as_list(asked[name]):
            check_size(name, value)
            variants += [(name, {name: value})] if value != settings[name] else []

    tables, cells = [], tested_cells(tests.design, question.terms[0], question.between, question.at)
    for number, (varied, changed) in enumerate(variants):
        progress.stage("Testing variants", 100 * (number + 1) / len(variants))
        variant = tests.by_windows if varied == "encoder" else tests
        if varied in ("window", "dim"):
            build = partial(build_tests, tests.documents, given, settings | changed | {"encoder": None})
            variant = tests.remembered((varied, changed[varied]), build)
        tested = variant.robust(question, targets)[0]
        table = _judged(tested, targets, conf_level).assign(
            n=variant.for_term(question.terms[0], question.at).counts(targets, cells)["n"]
        )
        encoder = "windows" if variant.by_windows is variant else "as fitted"
        tables.append(
            table.assign(varied=varied, encoder=encoder, **{name: settings[name] for name in _VARIED} | changed)
        )
    held = _judged(topic_tests(tests, targets, question), targets, conf_level)
    tables.append(held.assign(**tables[0][["n", "encoder", *_VARIED]], varied="topic"))
    table = pd.concat(tables).assign(term=question.terms[0].label)[_ROBUSTNESS_COLUMNS]
    return table.sort_index(kind="stable").reset_index(drop=True)


def _judged(results: list[WordTest], targets: list[Target], conf_level: float) -> pd.DataFrame:
    """A row per target, with the targets as the correction's family."""
    table = tabulated(results, conf_level=conf_level).assign(word=[target.name for target in targets])
    table["note"] = table["note"].mask(table["phrase"] != "", table["phrase"].map('rests on the phrase "{}"'.format))
    adjusted = adjust(table["p_value"].to_numpy())
    return table.assign(p_adjusted=adjusted, significant=adjusted <= 0.05)


def _reweighted(old: Documents, weights: Any) -> Documents:
    table = old.table.spelled_as(columns := weight_columns(weights))
    for column in columns:
        table.check_has(column, "weights=")
    table = table.using(columns)
    return replace(old, table=table, weights=sampling_weights(table, weights), weighted_by=weights)


def _updated_documents(old: Documents, change: str | None, by: list[Hashable], trends: bool) -> Documents:
    before = old.design.formula
    if change is None and has_dot(before.source):  # what the dot stood for must not follow the cluster
        change = ". ~ ."
    # A file's columns answer to other spellings. Those in use keep their names, and the others take the ones asked for.
    in_use = {column_key(name) for name in [*before.columns, *old.named_clusters.columns, old.weighted_by]}

    def spelling(name: Any) -> Any:
        return old.table.own_name(name) if column_key(name) in in_use else name

    by, change = list(map(spelling, by)), respelled(change, spelling) if isinstance(change, str) else change
    table = old.table.spelled_as([*names_in(change), *by])
    saved = [way for way in (*old.groupings, *old.clusters.named) if way.column not in [None, *old.table.frame]]
    new_clusters = [name for name in by if name not in [way.column for way in saved]]
    for name in new_clusters:
        table.check_has(name, "cluster=")
    formula = before if change is None else _parsed(before, change, table, by + weight_columns(old.weighted_by))
    new_columns = [name for name in formula.columns if name not in before.columns]
    table = _with_complete(table, new_columns + new_clusters + required_columns(formula))
    table = with_one_spelling(table, [name for name in plain_factors(formula) if name in new_columns])

    if formula.meaning == before.meaning:
        factors = zip(formula.atoms, old.design.factors.values(), strict=True)
        design = replace(old.design, formula=formula, factors={atom: replace(f, atom=atom) for atom, f in factors})
    else:
        design = _new_design(old.design, formula, table, trends)
    clusters = group_by(table.frame, by, known=saved)
    return with_notes(replace(old, design=design, clusters=clusters, table=table, groupings=saved, chosen=None))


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
