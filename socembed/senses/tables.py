"""The tables of shares and of tests: senses meet the fit's covariates and clusters."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.cells import Design
from socembed.design.columns import is_missing, one_spelling
from socembed.design.documents import Documents
from socembed.design.factors import Categorical
from socembed.design.hypotheses import build_hypothesis
from socembed.design.levels import levels_in, term_levels
from socembed.design.regrouping import Split
from socembed.drift.clustering import by_split
from socembed.drift.corrections import adjust
from socembed.errors import InputError, counted
from socembed.formula.terms import Term
from socembed.formula.vectors import plain_column
from socembed.senses.inventory import Inventory
from socembed.senses.outcomes import FEW_CODED
from socembed.senses.regression import sense_tests
from socembed.senses.shares import shares_by
from socembed.senses.sheets import ANY

_MOST_VALUES, _RANGES = 500, 10
_SHARE_COLUMNS = ["sense", "n", "estimate", "conf_low", "conf_high", "note"]
_TEST_COLUMNS = ["sense", "term", "estimate", "p_value", "p_adjusted", "measure", "df", "note"]


def share_table(inventory: Inventory, by: Hashable) -> pd.DataFrame:
    """A row per sense and level at which the target occurs. Without `by`, all uses are one level."""
    documents, inside = inventory.uses.tests.documents, inventory.described.documents
    names, outcomes = inventory.names, inventory.outcomes
    name, levels, values = None, np.zeros(len(inside), np.int64), [None]
    if by is not None:
        split = _split(documents, by)
        name, (levels, values) = split.column, _levels(split, inside)
        documents = by_split(inventory.uses.tests, split, documents.clusters).documents
    ways, why_no_test = documents.tested_clusters.ways, documents.clusters.why_no_test
    found = shares_by(outcomes, levels, inside, [way.codes[inside] for way in ways])
    if why_no_test:
        found.low[:], found.high[:] = np.nan, np.nan

    n_coded = np.bincount(levels[outcomes.coded], minlength=len(values))
    notes = []
    for given, n, too_few in zip(found.given.T, n_coded, outcomes.too_few_coded(levels), strict=True):
        lone = [str(way.column or "document") for way, is_lone in zip(ways, given, strict=True) if is_lone]
        own = [f"one {' and one '.join(lone)}, which the interval takes as given"] if lone else []
        if too_few:
            coded = f"only {counted(n, 'coded use')}" if n else "no coded use"
            own.append(f"{coded}, so this is an uncorrected prediction")
        notes.append("; ".join(filter(None, [*own, why_no_test])))

    counts = np.bincount(levels * len(names) + inventory.senses, minlength=found.estimate.size)
    columns = [names * len(values), counts, found.estimate.ravel(), found.low.ravel(), found.high.ravel()]
    table = pd.DataFrame(dict(zip(_SHARE_COLUMNS, [*columns, np.repeat(notes, len(names))], strict=True)))
    if len(outcomes.coded):
        table.insert(5, "n_coded", np.repeat(n_coded, len(names)))
    if by is not None:
        table.insert(0, f"{name}_level" if name in table else name, pd.Index(values).repeat(len(names)))
    return table


def term_table(inventory: Inventory, name: str | None) -> pd.DataFrame:
    """For the named term or for each: a row per sense, and one for all of them together."""
    design = inventory.uses.tests.documents.design
    terms = design.terms if name is None else [design.find_term(name)]
    if not terms:
        raise InputError("The formula has no covariates to test. Add one with update('. ~ . + party').")
    return pd.concat([_one_term(inventory, term) for term in terms], ignore_index=True)


def _one_term(inventory: Inventory, term: Term) -> pd.DataFrame:
    documents, inside = inventory.uses.tests.for_term(term).documents, inventory.described.documents
    design, outcomes = documents.design, inventory.outcomes
    hypothesis, cells = build_hypothesis(design, term), design.cells.of_document[inside]
    levels = term_levels(design, term).of_document[inside]
    ways = [way.codes[inside] for way in documents.tested_clusters.ways]
    found = sense_tests(outcomes.unbiased_totals(levels), outcomes.weights, cells, ways, hypothesis)
    # As in the shares, a few labels must not decide a level's estimate. A trend draws on the labels of all its range.
    n_uncorrected = int(outcomes.too_few_coded(levels).sum())
    if n_uncorrected and any(isinstance(design.factors[atom], Categorical) for atom in term.atoms):
        note = f"the estimate is uncorrected at {counted(n_uncorrected, 'level')} with under {FEW_CODED} coded uses"
        found = found.with_estimates_of(outcomes.totals(levels), outcomes.weights, cells)
        found = replace(found, notes=[own or note for own in found.notes])

    if why_no_test := documents.clusters.why_no_test:
        found = replace(found, p_values=np.full(len(found.notes), np.nan), notes=[why_no_test] * len(found.notes))

    step, measure = _step(design, term)
    if step is None or found.df != 1:
        estimates, measure = 2 * found.spreads, "twice the SD of the share between levels"
    else:
        estimates = found.slopes(step)
    table = {
        "sense": [*inventory.names, ANY],
        "term": term.label,
        "estimate": [*estimates, np.abs(estimates).sum() / 2],
        "p_value": found.p_values,
        "p_adjusted": [*adjust(found.p_values[:-1], "fdr_bh", 0.05), found.p_values[-1]],
        "measure": [measure] * len(estimates) + ["half the sum of the senses' sizes"],
        "df": [found.df] * len(estimates) + [found.df * (len(estimates) - 1)],
        "note": found.notes,
    }
    return pd.DataFrame(table)[_TEST_COLUMNS]


def _step(design: Design, term: Term) -> tuple[np.ndarray | None, str]:
    """The term's one column (cells,) as R codes it, and what its coefficient means; or None if it has several."""
    frame = design.frame.iloc[design.cells.first_documents]
    column, parts = np.ones(len(frame)), []
    for atom in term.atoms:
        factor = design.factors[atom]
        if isinstance(factor, Categorical) and factor.width == 2:
            other = 1 - factor.levels.index(factor.reference)
            column = column * (factor.codes(frame) == other)
            parts.append(f"{factor.levels[other]} less {factor.reference}")
        elif not isinstance(factor, Categorical) and len(factor.center) == 1:
            column = column * (factor.values(frame)[:, 0] - factor.center)
            is_date = design.frame[atom.columns[0]].dtype.kind == "M"
            parts.append("per year" if is_date and atom.label in atom.columns else f"per unit of {atom.label}")
        else:
            return None, ""
    return column, ", by ".join(parts)


def _split(documents: Documents, by: Hashable) -> Split:
    """Unlike the analyses' `split_by`, it takes any number of values. Missing ones have the code after the last."""
    design, table = documents.design, documents.table
    if isinstance(by, str) and by in [atom.label for atom in design.factors if len(atom.columns) == 1]:
        by = design.find_column(by)
    name = table.own_name(by)
    table.check_has(name, "by=")
    column = table.using([name]).whole([name])[name].reset_index(drop=True)
    present = ~is_missing(column)
    codes, values, ordered = levels_in(design, name, plain_column(one_spelling(column[present])))
    of_document = np.full(len(present), len(values))
    of_document[present] = codes
    return Split(name, values, of_document, ordered)


def _levels(split: Split, inside: np.ndarray) -> tuple[np.ndarray, Any]:
    """Each use's level, and the levels in order. Missing values are a level, and the last."""
    values = split.values
    found, levels = np.unique(split.codes[inside], return_inverse=True)
    known = found[found < len(values)]
    values = values[known]
    if len(known) > _MOST_VALUES and values.dtype.kind in "iufM":
        sizes = np.bincount(levels)[: len(known)]
        ranges = pd.factorize((np.cumsum(sizes) - sizes / 2) * _RANGES // sizes.sum())[0]
        values = pd.Index([f"{own.iloc[0]} to {own.iloc[-1]}" for _, own in pd.Series(values).groupby(ranges)])
        levels = np.append(ranges, len(values))[levels]
    return levels, values if len(known) == len(found) else [*values, None]
