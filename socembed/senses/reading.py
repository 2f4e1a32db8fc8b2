"""Senses for a reader: the words that mark each, typical passages, and all uses."""

import numpy as np
import pandas as pd
from scipy import sparse, special

from socembed.errors import check_count, counted
from socembed.senses.inventory import Inventory
from socembed.senses.uses import WIDTH
from socembed.text.stream import evenly

_MARKERS, _READ_USES = 8, 20_000


def sense_table(inventory: Inventory) -> pd.DataFrame:
    examples = example_table(inventory, 1, WIDTH)["passage"]
    table = {"sense": inventory.names, "n": np.bincount(inventory.senses), "share": inventory.shares}
    return pd.DataFrame(table | {"words": _markers(inventory), "example": examples})


def use_table(inventory: Inventory) -> pd.DataFrame:
    described, coded = inventory.described, inventory.outcomes.coded
    table = _uses(inventory, np.arange(len(described.numbers)), WIDTH)
    if len(described.numbers) < len(inventory.uses.tested):
        table["weight"] = described.weights
    return table.assign(coded=table.index.isin(coded)) if len(coded) else table


def example_table(inventory: Inventory, k: int, width: int) -> pd.DataFrame:
    """Each sense's most typical uses, from as many documents as possible. Coded ones come first.

    Those nearest to the mean are often bland, so of the nearer half, those lead that are least like any other sense.
    """
    check_count("k", k)
    check_count("width", width)
    described, members, chosen = inventory.described, [], []
    coded = inventory.outcomes.coded
    for sense in range(len(inventory.names)):
        read = evenly(np.flatnonzero(inventory.senses == sense), max(_READ_USES, 2 * k))
        members.append(np.union1d(read, coded[inventory.senses[coded] == sense]))
    centres = [np.average(described.points[own], axis=0, weights=described.weights[own]) for own in members]
    for sense, own in enumerate(members):
        distances = [((described.points[own] - centre) ** 2).sum(axis=1) for centre in centres]
        distance = distances.pop(sense)
        margin = (np.min(distances, axis=0) if distances else 0) - distance
        own = own[np.lexsort([-margin, distance > np.median(distance)])]
        turns = pd.Series(own).groupby(inventory.uses.places.documents[described.numbers[own]]).cumcount()
        chosen.append(own[np.lexsort([turns, ~np.isin(own, coded)])[:k]])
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
    uses, numbers = inventory.uses, inventory.described.numbers[chosen]
    table = {"use": uses.ids(numbers), "row": uses.rows(numbers), "passage": uses.passages(numbers, width)}
    return pd.DataFrame(table | {"sense": np.array(inventory.names, object)[inventory.senses[chosen]]})


def _markers(inventory: Inventory) -> list[str]:
    """For each sense, the words that stand near more of its uses than of the others', by Dunning's log likelihood."""
    uses, n_senses = inventory.uses, len(inventory.names)
    chosen = np.sort(np.random.default_rng(0).permutation(len(inventory.senses))[:_READ_USES])
    around = uses.windows.uses(uses.places[inventory.described.numbers[chosen]]).words.reshape(len(chosen), -1)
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
    for own, marked, count in zip(strength, marks, counts, strict=True):
        order = np.lexsort([-own, is_function, count < 2])
        found.append(", ".join(str(vocabulary.types[word]) for word in words[order[marked[order]][:_MARKERS]]))
    return found


def _fit(hits: np.ndarray, n: np.ndarray | int) -> np.ndarray:
    """The binomial log likelihood at its maximum."""
    return np.asarray(special.xlogy(hits, hits) + special.xlogy(n - hits, n - hits) - special.xlogy(n, n))
