"""The tables of `Senses`: shares and tests under the fit's covariates and clusters, marking words and passages."""

import itertools
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from socembed.design.cells import Design
from socembed.design.factors import Categorical
from socembed.design.hypotheses import build_hypothesis
from socembed.design.levels import Levels, column_levels, term_levels
from socembed.drift.clustering import clustered_by
from socembed.errors import InputError, check_count, counted, joined
from socembed.formula.terms import Term
from socembed.inference.corrections import adjust
from socembed.senses.inventory import Inventory
from socembed.senses.shares import FEW_CODED, shares_by
from socembed.senses.term_tests import sense_effects, sense_tests
from socembed.senses.uses import ANY, WIDTH
from socembed.text.stream import evenly

_MOST_VALUES, _RANGES = 500, 10
_MARKERS, _READ_USES = 8, 20_000


def share_table(inventory: Inventory, by: Hashable, conf_level: float) -> pd.DataFrame:
    """A row per sense and level at which the target occurs. Without `by`, all uses are one level."""
    documents, inside = inventory.uses.tests.documents, inventory.described.documents
    names, outcomes = inventory.names, inventory.outcomes
    levels, values = np.zeros(len(inside), np.int64), [None]
    if by is not None:
        column = column_levels(documents.design, documents.table, by)
        column = replace(column, codes=np.where(column.codes < 0, column.size, column.codes))  # missing is a level
        levels, values = _levels_with_uses(column, inside)
        documents = clustered_by(inventory.uses.tests, column, documents.clusters).documents

    ways, why_no_test = documents.tested_clusters.ways, documents.clusters.why_no_test
    found = shares_by(outcomes, levels, inside, [way.codes[inside] for way in ways], conf_level)
    n_coded, notes = np.bincount(levels[outcomes.coded], minlength=len(values)), []
    for given, n, too_few in zip(found.given.T, n_coded, outcomes.too_few_coded(levels), strict=True):
        lone = " and ".join(f"one {way.column or 'document'}" for way in itertools.compress(ways, given))
        coded = f"only {counted(n, 'coded use')}" if n else "no coded use"
        uncorrected = f"{coded}, so this is an uncorrected prediction" if too_few else ""
        notes.append(joined(lone and f"{lone}, which the interval takes as given", uncorrected, why_no_test))

    counts = np.bincount(levels * len(names) + inventory.senses, minlength=found.estimate.size)
    table = pd.DataFrame({"sense": names * len(values), "n": counts, "estimate": found.estimate.ravel()})
    table[["conf_low", "conf_high"]] = (
        np.nan if why_no_test else np.column_stack([found.low.ravel(), found.high.ravel()])
    )
    if len(outcomes.coded):
        table["n_coded"] = np.repeat(n_coded, len(names))
    table["note"] = np.repeat(notes, len(names))
    if by is not None:
        name = f"{column.column}_level" if column.column in table else column.column
        table.insert(0, name, pd.Index(values).repeat(len(names)))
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
    levels = term_levels(design, term).codes[inside]
    ways, totals = [way.codes[inside] for way in documents.tested_clusters.ways], outcomes.unbiased_totals(levels)
    table = pd.DataFrame(sense_tests(totals, outcomes.weights, cells, ways, hypothesis), columns=["p_value", "note"])
    # As in the shares, a few labels must not decide a level's estimate. A trend draws on the labels of all its range.
    n_uncorrected = int(outcomes.too_few_coded(levels).sum())
    if n_uncorrected and any(isinstance(design.factors[atom], Categorical) for atom in term.atoms):
        note = f"the estimate is uncorrected at {counted(n_uncorrected, 'level')} with under {FEW_CODED} coded uses"
        table["note"], totals = table["note"].replace("", note), outcomes.totals(levels)
    if why_no_test := documents.clusters.why_no_test:
        table = table.assign(p_value=np.nan, note=why_no_test)

    step, measure = _step(design, term)
    estimates, df = sense_effects(totals, outcomes.weights, cells, hypothesis, step)
    measure = measure if step is not None and df == 1 else "twice the SD of the share between levels"
    p_values, n_senses = table["p_value"].to_numpy(), len(estimates)
    table = table.assign(
        sense=[*inventory.names, ANY],
        term=term.label,
        estimate=[*estimates, np.abs(estimates).sum() / 2],
        p_adjusted=[*adjust(p_values[:-1]), p_values[-1]],
        measure=[measure] * n_senses + ["half the sum of the senses' sizes"],
        df=[df] * n_senses + [df * (n_senses - 1)],
    )
    return table[["sense", "term", "estimate", "p_value", "p_adjusted", "measure", "df", "note"]]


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


def _levels_with_uses(column: Levels, inside: np.ndarray) -> tuple[np.ndarray, Any]:
    """Each use's level, and the levels in order. Missing values are a level, and the last."""
    found, levels = np.unique(column.codes[inside], return_inverse=True)
    known = found[found < column.size]
    values = column.values[known]
    if len(known) > _MOST_VALUES and values.dtype.kind in "iufM":
        sizes = np.bincount(levels)[: len(known)]
        ranges = pd.factorize((np.cumsum(sizes) - sizes / 2) * _RANGES // sizes.sum())[0]
        values = pd.Index([f"{part.iloc[0]} to {part.iloc[-1]}" for _, part in pd.Series(values).groupby(ranges)])
        levels = np.append(ranges, len(values))[levels]
    return levels, values if len(known) == len(found) else [*values, None]


def sense_table(inventory: Inventory) -> pd.DataFrame:
    examples = typical_uses(inventory, 1, WIDTH)["passage"]
    table = {"sense": inventory.names, "n": np.bincount(inventory.senses), "share": inventory.shares}
    return pd.DataFrame(table | {"words": _markers(inventory), "example": examples})


def use_table(inventory: Inventory) -> pd.DataFrame:
    described, coded = inventory.described, inventory.outcomes.coded
    table = _uses(inventory, np.arange(len(described.numbers)), WIDTH)
    if len(described.numbers) < len(inventory.uses.tested):
        table["weight"] = described.weights
    return table.assign(coded=table.index.isin(coded)) if len(coded) else table


def typical_uses(inventory: Inventory, k: int, width: int) -> pd.DataFrame:
    """Each sense's most typical uses, from as many documents as possible. Coded ones come first.

    Those nearest to the mean are often bland, so of the nearer half, those lead that are least like any other sense.
    """
    check_count("k", k)
    described, members, chosen = inventory.described, [], []
    coded = inventory.outcomes.coded
    for sense in range(len(inventory.names)):
        read = evenly(np.flatnonzero(inventory.senses == sense), max(_READ_USES, 2 * k))
        members.append(np.union1d(read, coded[inventory.senses[coded] == sense]))
    centres = [np.average(described.points[uses], axis=0, weights=described.weights[uses]) for uses in members]
    for sense, uses in enumerate(members):
        distances = [((described.points[uses] - centre) ** 2).sum(axis=1) for centre in centres]
        distance = distances.pop(sense)
        margin = (np.min(distances, axis=0) if distances else 0) - distance
        uses = uses[np.lexsort([-margin, distance > np.median(distance)])]
        turns = pd.Series(uses).groupby(inventory.uses.places.documents[described.numbers[uses]]).cumcount()
        chosen.append(uses[np.lexsort([turns, ~np.isin(uses, coded)])[:k]])
    return _uses(inventory, np.concatenate(chosen), width)


def title(inventory: Inventory) -> str:
    uses, n_coded = inventory.uses, len(inventory.outcomes.coded)
    origin = f"from {counted(n_coded, 'coded use')}" if n_coded else "grouped by their contexts"
    return f"Senses of {uses.target.name!r}: {counted(len(uses.tested), 'use')}, {origin}"


def notes(inventory: Inventory) -> list[str]:
    uses, n, found = inventory.uses, len(inventory.senses), []
    if n < len(uses.tested):
        found.append(f"`n` counts a random {n:,} of the uses. Shares and tests weigh them to stand for all.")
    if copies := len(uses.places) - len(uses.tested):
        found.append(f"Left out: {counted(copies, 'further use')} in copies or repeated passages.")
    if len(inventory.outcomes.coded):
        found.append("`n` counts coded and predicted labels. `share` is corrected for the predictions' errors.")
    else:
        found.append("A group need not be a sense. Read them, merge with rename(), or code a sample() and label() it.")
    return found + inventory.coding_notes


def _uses(inventory: Inventory, chosen: np.ndarray, width: int) -> pd.DataFrame:
    table = inventory.uses.table(inventory.described.numbers[chosen], width)
    return table.assign(sense=np.array(inventory.names, object)[inventory.senses[chosen]])


def _markers(inventory: Inventory) -> list[str]:
    """For each sense, the words that stand near more of its uses than of the others', by Dunning's log likelihood."""
    uses, n_senses = inventory.uses, len(inventory.names)
    chosen = np.sort(np.random.default_rng(0).permutation(len(inventory.senses))[:_READ_USES])
    around = uses.tests.windows.wide.uses(uses.places[inventory.described.numbers[chosen]]).words.reshape(
        len(chosen), -1
    )
    words, column = np.unique(around[around >= 0], return_inverse=True)
    near = sparse.csr_array((np.ones(len(column)), (np.nonzero(around >= 0)[0], column)), (len(chosen), len(words))) > 0

    members = np.eye(n_senses)[inventory.senses[chosen]]
    counts, sizes = (near.T @ members).T, members.sum(axis=0)[:, None]
    totals, n = counts.sum(axis=0), len(chosen)
    strength = _fit(counts, sizes) + _fit(totals - counts, n - sizes) - _fit(totals, n)
    marks = counts * n > totals * sizes
    if n_senses == 1:
        strength, marks = counts, counts > 0
    vocabulary = uses.tests.documents.corpus.vocabulary
    is_function = np.isin(words, np.flatnonzero(uses.tests.kinds.is_function))
    found = []
    for strengths, marked, count in zip(strength, marks, counts, strict=True):
        order = np.lexsort([-strengths, is_function, count < 2])
        found.append(", ".join(str(vocabulary.types[word]) for word in words[order[marked[order]][:_MARKERS]]))
    return found


def _fit(hits: np.ndarray, n: np.ndarray | int) -> np.ndarray:
    """The binomial log likelihood at its maximum."""
    return np.asarray(special.xlogy(hits, hits) + special.xlogy(n - hits, n - hits) - special.xlogy(n, n))
