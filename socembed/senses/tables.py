"""The tables of `Senses`: shares and tests under the fit's covariates and clusters, marking words and passages."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse, special

from socembed.design.cells import Design
from socembed.design.clusters import combined
from socembed.design.factors import Categorical
from socembed.design.hypotheses import build_hypothesis, with_intercept
from socembed.design.levels import (
    PLOTTED_CLUSTERS,
    PLOTTED_PERIODS,
    By,
    Levels,
    column_levels,
    crossed_levels,
    periods_of,
    term_levels,
    with_levels,
)
from socembed.drift.clustering import clustered_by
from socembed.drift.intervals import CHANGE_COLUMNS
from socembed.errors import InputError, check_count, counted, joined
from socembed.formula.terms import Term
from socembed.inference.corrections import adjust
from socembed.inference.regression import ONE_GIVEN
from socembed.senses.change import dissimilarity
from socembed.senses.inventory import Inventory
from socembed.senses.shares import FEW_CODED, sense_effects, sense_tests, shares_by
from socembed.senses.sheets import ANY, draw_sheet
from socembed.senses.uses import WIDTH
from socembed.text.stream import evenly

_MOST_VALUES, _RANGES = 500, 10
_PLOTTED_USES, _PLOTTED_CODED = 40, 20  # the fewest at a point
_MARKERS, _READ_USES = 8, 20_000


def share_table(inventory: Inventory, by: By | list[By], conf_level: float, for_plot: bool = False) -> pd.DataFrame:
    """A row per sense and combination of levels at which the target occurs. Without `by`, all uses are one level."""
    tests, inside = inventory.uses.tests, inventory.described.documents
    names, outcomes = inventory.names, inventory.outcomes
    several = _levels(inventory, by)
    choices = [clustered_by(tests, _with_missing(levels)).documents.clusters for levels in several]
    documents = tests.clustered(combined([tests.documents.clusters, *choices])).documents
    ways, why_no_test = documents.tested_clusters.ways, documents.clusters.why_no_test
    several = [_with_missing(_pooled(inventory, levels, ways[0].codes, for_plot)) for levels in several]
    levels, labels = crossed_levels(several, inside)

    found = shares_by(outcomes, levels, inside, [way.codes[inside] for way in ways], conf_level)
    n_coded, notes = np.bincount(levels[outcomes.coded], minlength=len(found.given)), []
    for given, n, too_few in zip(found.given, n_coded, outcomes.too_few_coded(levels), strict=True):
        coded = f"only {counted(n, 'coded use')}" if n else "no coded use"
        uncorrected = f"{coded}, so this is an uncorrected prediction" if too_few else ""
        notes.append(joined(ONE_GIVEN if given else "", uncorrected, why_no_test))

    counts = np.bincount(levels * len(names) + inventory.senses, minlength=found.estimate.size)
    table = pd.DataFrame({"sense": names * len(notes), "n": counts, "estimate": found.estimate.ravel()})
    table[["conf_low", "conf_high"]] = (
        np.nan if why_no_test else np.column_stack([found.low.ravel(), found.high.ravel()])
    )
    if len(outcomes.coded):
        table["n_coded"] = np.repeat(n_coded, len(names))
    table["note"] = np.repeat(notes, len(names))
    return with_levels(table, *(values.repeat(len(names)) for values in labels))


def sample_table(inventory: Inventory, n: int, by: By | list[By], seed: int, width: int) -> pd.DataFrame:
    """A sheet, with equal numbers at each combination of the levels of `by`."""
    uses, drawn = inventory.uses, inventory.drawn
    several = [_with_missing(levels) for levels in _levels(inventory, by)]
    levels = crossed_levels(several, uses.places.documents[uses.tested])[0]
    return draw_sheet(uses, levels, drawn.numbers, drawn.weights, n, seed, width)


def _levels(inventory: Inventory, by: By | list[By]) -> list[Levels]:
    tests, named = inventory.uses.tests, by if isinstance(by, list) else [by]
    return [column_levels(tests.design, tests.table, one) for one in named if one is not None]


def _with_missing(levels: Levels) -> Levels:
    """Missing values are a level, and the last."""
    if (levels.codes >= 0).all():
        return levels
    return replace(
        levels, values=pd.Index([*levels.values, None], dtype=object), codes=levels.codes % (levels.size + 1)
    )


def _pooled(inventory: Inventory, levels: Levels, clusters: np.ndarray, for_plot: bool) -> Levels:
    """Very many numbers or dates are cut into ranges. In a plot, so is any scale whose levels have few uses."""
    uses, coded = inventory.described.documents, inventory.outcomes.coded
    if for_plot and levels.is_scale:
        uses, fewest = (uses[coded], _PLOTTED_CODED) if len(coded) else (uses, _PLOTTED_USES)
        fewest = max(fewest, len(uses) // (2 * PLOTTED_PERIODS))
        return levels.in_periods(periods_of(levels, uses, clusters, (fewest, PLOTTED_CLUSTERS)), "middle")
    if len(np.unique(levels.codes[uses])) > _MOST_VALUES and levels.values.dtype.kind in "iufM":
        sizes = np.bincount(levels.codes[uses] + 1, minlength=levels.size + 1)[1:]
        return levels.in_periods(pd.factorize((sizes.cumsum() - sizes / 2) * _RANGES // (sizes.sum() + 1e-6))[0])
    return levels


def term_table(inventory: Inventory, name: str | None, conf_level: float) -> pd.DataFrame:
    """For the named term or for each: a row per sense, and one for all of them together."""
    design = inventory.uses.tests.documents.design
    terms = design.terms if name is None else [design.find_term(name)]
    if not terms:
        raise InputError("The formula has no covariates to test. Add one with update('. ~ . + party').")
    return pd.concat([_one_term(inventory, term, conf_level) for term in terms], ignore_index=True)


def _one_term(inventory: Inventory, term: Term, conf_level: float) -> pd.DataFrame:
    documents, inside = inventory.uses.tests.for_term(term).documents, inventory.described.documents
    design, outcomes = documents.design, inventory.outcomes
    hypothesis, cells = build_hypothesis(design, term), design.cells.of_document[inside]
    levels = term_levels(design, term).codes[inside]
    ways = [way.codes[inside] for way in documents.tested_clusters.ways]
    table = pd.DataFrame(sense_tests(outcomes, levels, cells, ways, hypothesis), columns=["p_value", "note"])
    # As in the shares, a few labels must not decide a level's estimate. A trend draws on the labels of all its range.
    n_uncorrected = int(outcomes.too_few_coded(levels).sum())
    if n_uncorrected and any(isinstance(design.factors[atom], Categorical) for atom in term.atoms):
        note = f"the estimate is uncorrected at {counted(n_uncorrected, 'level')} with under {FEW_CODED} coded uses"
        table["note"] = table["note"].replace("", note)
    else:
        levels = outcomes.unbiased_levels(levels)
    margins = design.columns_of([other for other in design.terms if other != term and term.contains(other)])
    lower_order = with_intercept(design.cells.matrix[:, margins])
    change = dissimilarity(outcomes, levels, cells, ways, hypothesis, lower_order, conf_level)
    table.loc[len(table) - 1, CHANGE_COLUMNS] = change
    if why_no_test := documents.clusters.why_no_test:
        table = table.assign(p_value=np.nan, change_low=np.nan, change_high=np.nan, note=why_no_test)

    step, measure = _step(design, term)
    estimates, df = sense_effects(outcomes.totals(levels), outcomes.sizes, cells, hypothesis, step)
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
    return table[["sense", "term", "estimate", "p_value", "p_adjusted", *CHANGE_COLUMNS, "measure", "df", "note"]]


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


def sense_table(inventory: Inventory) -> pd.DataFrame:
    examples = typical_uses(inventory, 1, WIDTH)["passage"]
    counts = np.bincount(inventory.senses, minlength=len(inventory.names))
    table = {"sense": inventory.names, "n": counts, "share": inventory.shares}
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
    truth = inventory.outcomes.predicted[coded] + inventory.outcomes.errors
    for sense in range(len(inventory.names)):
        read = evenly(np.flatnonzero(inventory.senses == sense), max(_READ_USES, 2 * k))
        uses = np.union1d(read, coded[inventory.senses[coded] == sense])
        members.append(uses if len(uses) else coded[truth[:, sense] > 1e-3])  # a label that was always outvoted
    centres = [np.average(described.points[uses], axis=0, weights=described.weights[uses]) for uses in members]
    for sense, uses in enumerate(members):
        distances = [((described.points[uses] - centre) ** 2).sum(axis=1) for centre in centres]
        distance = distances.pop(sense)
        margin = (np.min(distances, axis=0) if distances else 0) - distance
        uses = uses[np.lexsort([-margin, distance > np.median(distance)])]
        turns = pd.Series(uses).groupby(inventory.uses.places.documents[described.numbers[uses]]).cumcount()
        chosen.append(uses[np.lexsort([turns, ~np.isin(uses, coded)])[:k]])
    return _uses(inventory, np.concatenate(chosen), width).assign(
        sense=np.repeat(inventory.names, list(map(len, chosen)))
    )


def title(inventory: Inventory) -> str:
    uses, n_coded = inventory.uses, len(inventory.outcomes.coded)
    origin = f"from {counted(n_coded, 'coded use')}" if n_coded else "grouped by their contexts"
    return f"Senses of {uses.target.name!r}: {counted(len(uses.tested), 'use')}, {origin}"


def notes(inventory: Inventory) -> list[str]:
    uses, n, found = inventory.uses, len(inventory.senses), []
    if n < len(uses.tested):
        found.append(f"`n` counts a random {n:,} of the uses. Shares and tests weigh them to stand for all.")
    if copies := len(uses.places) - len(uses.tested):
        found.append(f"Left out: {counted(copies, 'further use')} in copies, repeated passages or longer words.")
    if len(inventory.outcomes.coded):
        found.append("`n` counts coded and predicted labels. `share` is corrected for the predictions' errors.")
    else:
        found.append("A group need not be a sense. Read them, merge with rename(), or code() a sample and label() it.")
    return [*found, *inventory.coding_notes]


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
