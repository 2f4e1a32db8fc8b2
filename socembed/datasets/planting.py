"""Plant known changes of meaning in real text."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from socembed._compute.progress import Progress
from socembed.design.columns import check_texts
from socembed.errors import InputError, check_between, check_count
from socembed.formula.terms import check_column
from socembed.read.formats import as_pandas
from socembed.text.corpus import build_vocabulary
from socembed.text.numbering import number_texts


@dataclass(frozen=True)
class PlantedDrift:
    """A corpus with planted drift, and the truth about it.

    Attributes
    ----------
    data : DataFrame
        The input, with its texts as token lists and a new column `half`: "plain" or "planted".
    truth : DataFrame
        A row per planted word: `target`, `donor`, and `n_moved`, the uses that changed hands.
    """

    data: pd.DataFrame
    truth: pd.DataFrame


def plant_drift(
    data: pd.DataFrame,
    *,
    text: str = "text",
    by: str | None = None,
    n_words: int = 40,
    share: float = 0.5,
    ranks: tuple[int, int] = (300, 1500),
    seed: int = 0,
) -> PlantedDrift:
    """Split the documents into random halves, and give some words a second sense in one half.

    Each target word is paired with a donor, its neighbour in frequency rank. In the planted half,
    `share` of the target's uses are deleted, and as many of the donor's are rewritten as the target.
    So the target keeps its frequency and gains the donor's sense. If the donor has too few uses,
    fewer are moved.

    Parameters
    ----------
    data : DataFrame
        A row per document.
    text : str
        The column of strings or token lists.
    by : str, optional
        A column whose groups, such as authors, go whole into one half.
    n_words : int
        How many words to change.
    share : float
        The part of a target's uses, in the planted half, that take the donor's sense.
    ranks : (int, int)
        Targets and donors come from this range of frequency ranks.
    seed : int
        Decides the halves, the words and the uses.

    Returns
    -------
    PlantedDrift
        Its `data` have the new column `half`, and its `truth` lists the words.

    Examples
    --------
    >>> import socembed as se
    >>> planted = se.datasets.plant_drift(se.datasets.load_sotu(), n_words=5)
    >>> planted.truth.shape, sorted(set(planted.data["half"]))
    ((5, 3), ['plain', 'planted'])
    """
    check_count("n_words", n_words)
    check_count("seed", seed, 0)
    if share != 1:
        check_between("share", share, 0, 1)
    data = as_pandas(data)
    check_column(data, text, "text=")
    if by is not None:
        check_column(data, by, "by=")
    if "half" in data.columns:
        raise InputError("The data already has a column 'half', which plant_drift writes. Rename it first.")
    if check_texts(data[text]).any():
        raise InputError(f"Column {text!r} has missing texts. Drop those rows first.")

    texts = number_texts(data[text].tolist(), None, Progress())
    vocabulary, new_ids = build_vocabulary(texts, min_count=1, max_vocab=None, stopwords=())
    rng = np.random.default_rng(seed)
    pairs = _choose_pairs(n_words, ranks, vocabulary.size, rng)
    groups = np.arange(len(data)) if by is None else pd.factorize(data[by], use_na_sentinel=False)[0]
    in_planted_half = (rng.permutation(groups.max() + 1) < (groups.max() + 1) // 2)[groups]

    ids = new_ids[texts.ids]
    eligible = np.repeat(in_planted_half, texts.lengths)
    moved = []
    for target, donor in pairs:
        own, given = np.flatnonzero(eligible & (ids == target)), np.flatnonzero(eligible & (ids == donor))
        moved.append(min(round(share * len(own)), len(given)))
        ids[rng.choice(own, moved[-1], replace=False)] = -1
        ids[rng.choice(given, moved[-1], replace=False)] = target

    words = np.array(vocabulary.types, dtype=object)
    documents = [words[tokens[tokens >= 0]].tolist() for tokens in np.split(ids, texts.starts[1:-1])]
    planted = data.assign(half=np.where(in_planted_half, "planted", "plain"))
    planted[text] = pd.Series(documents, index=data.index, dtype=object)
    truth = pd.DataFrame({"target": words[pairs[:, 0]], "donor": words[pairs[:, 1]], "n_moved": moved})
    return PlantedDrift(planted, truth)


def _choose_pairs(n_words: int, ranks: tuple[int, int], n_types: int, rng: np.random.Generator) -> np.ndarray:
    """The ids of disjoint (target, donor) pairs of adjacent ranks, (n_words, 2)."""
    firsts = np.arange(max(ranks[0], 0), min(ranks[1], n_types) - 1, 2)
    if len(firsts) < n_words:
        raise InputError(
            f"ranks={ranks} holds {len(firsts)} pairs of this corpus's {n_types:,} words, fewer than "
            f"n_words={n_words}. Widen ranks or lower n_words."
        )
    chosen = np.sort(rng.choice(firsts, n_words, replace=False))
    return rng.permuted(np.column_stack([chosen, chosen + 1]), axis=1)
