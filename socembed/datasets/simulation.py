"""Simulated texts and word pairs with known truth."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from socembed.errors import check_between, check_count

_TOPICS = ["sea", "farm", "law", "war", "bank", "art"]
_WORDS_PER_TOPIC, _LENGTH = 20, 9
# The share of a word's uses that are about farms and not law, in groups a and b.
FARM_SHARES = {"steady": (0.5, 0.5), "twin": (0.5, 0.5), "shifting": (0.35, 0.65), "moving": (0.1, 0.9)}
_HISTORY_TOPICS = np.array(["law", "farm", "sea", "bank"])
_HISTORY_WORDS, _HISTORY_LENGTH = 15, 7
_YEARS, _SPEAKERS, _FILLERS = 20, 60, 12
_HABIT, _EVENT = 0.5, 0.3  # standard deviations, in log odds
STEP_YEAR = 1961


def simulate_authors(n_authors: int, seed: int) -> pd.DataFrame:
    """Three documents per author, of one-topic sentences: the columns `text`, `group` and `author`.

    Authors have habits: their own favourites within each topic, and their own share for each word of
    `FARM_SHARES`. Only the group means of those shares differ.
    """
    rng, rows = np.random.default_rng(seed), []
    for author in range(n_authors):
        favourites = rng.dirichlet(np.full(_WORDS_PER_TOPIC, 5.0), len(_TOPICS))
        means = np.array([shares[author % 2] for shares in FARM_SHARES.values()])
        own_shares = rng.beta(8 * means, 8 * (1 - means))
        for _ in range(3):
            middles = [(topic, "") for topic in rng.integers(len(_TOPICS), size=30)]
            for word, share in zip(FARM_SHARES, own_shares, strict=True):
                middles += [(1 if about_farms else 2, word) for about_farms in rng.random(rng.poisson(3)) < share]
            rows.append((_sentences(middles, favourites, rng), "ab"[author % 2], author))
    return pd.DataFrame(rows, columns=["text", "group", "author"])


def simulate_panel(n_speakers: int, n_years: int, seed: int) -> pd.DataFrame:
    """Speeches by a third of the speakers in each year, with the habits of both.

    Each speaker and each year tilts each of "habit0" to "habit19" toward law or farms. Groups and eras differ only
    through those tilts, but for "cell", which goes with law in group a and with farms in group b.

    Parameters
    ----------
    n_speakers, n_years, seed : int

    Returns
    -------
    DataFrame
        The columns `text`, `speaker`, `year`, `group` and `era`.

    Examples
    --------
    >>> simulate_panel(12, 6, seed=0)["era"].unique().tolist()
    ['early', 'late']
    """
    rng, rows, even = np.random.default_rng(seed), [], np.full((len(_TOPICS), _WORDS_PER_TOPIC), 1 / _WORDS_PER_TOPIC)
    habits, events = (rng.normal(0, 2, (n, 20)) for n in (n_speakers, n_years))
    for speaker, year in zip(*np.nonzero(rng.random((n_speakers, n_years)) < 1 / 3), strict=True):
        about_farms = rng.random(20) < special.expit(habits[speaker] + events[year])
        middles = [(1 if farms else 2, f"habit{i}") for i, farms in enumerate(about_farms)]
        middles += [(topic, "") for topic in rng.integers(len(_TOPICS), size=12)] + [(2 - speaker % 2, "cell")]
        era = "early" if year < n_years / 2 else "late"
        rows.append((_sentences(middles, even, rng), speaker, 1900 + year, "ab"[speaker % 2], era))
    return pd.DataFrame(rows, columns=["text", "speaker", "year", "group", "era"])


def simulate_smooth_drift(seed: int) -> pd.DataFrame:
    """Ten decades in which "moving" passes from law to farms along a logistic curve, while "steady" stays between.

    The columns are `text`, `year`, and the true `farm_share` of "moving".
    """
    rng, rows = np.random.default_rng(seed), []
    even = np.full((len(_TOPICS), _WORDS_PER_TOPIC), 1 / _WORDS_PER_TOPIC)
    for year in np.repeat(np.arange(1900, 2000, 10), 20):
        shares = {"moving": special.expit((year - 1945) / 15), "steady": 0.5}
        middles = [(topic, "") for topic in rng.integers(len(_TOPICS), size=40)]
        middles += [(1 if draw < share else 2, word) for word, share in shares.items() for draw in rng.random(4)]
        rows.append((_sentences(middles, even, rng), year, shares["moving"]))
    return pd.DataFrame(rows, columns=["text", "year", "farm_share"])


def _sentences(middles: list[tuple[int, str]], chances: np.ndarray, rng: np.random.Generator) -> str:
    """A text with a sentence for each (topic, middle word or ''), in random order.

    `chances` is (topics, words per topic).
    """
    words = []
    for position in rng.permutation(len(middles)):
        topic, middle = middles[position]
        sentence = [f"{_TOPICS[topic]}{i}" for i in rng.choice(_WORDS_PER_TOPIC, _LENGTH, p=chances[topic])]
        sentence[_LENGTH // 2] = middle or sentence[_LENGTH // 2]
        words += sentence
    return " ".join(words)


@dataclass(frozen=True)
class SimulatedPairs:
    """Observations from known vectors.

    Attributes
    ----------
    pairs : DataFrame
        The columns `word`, `context` and `y`, for `fit_pairs`.
    truth : DataFrame
        The `probability` of y = 1 for every `word` and `context`.
    word_vectors, context_vectors : DataFrame
        The true vectors, indexed by word.
    """

    pairs: pd.DataFrame
    truth: pd.DataFrame
    word_vectors: pd.DataFrame
    context_vectors: pd.DataFrame


def simulate_pairs(n: int, *, n_words: int = 100, dim: int = 5, scale: float = 1.0, seed: int = 0) -> SimulatedPairs:
    """The simulation of the poster by Yrjänäinen et al.: Gaussian vectors, and uniformly random pairs.

    Parameters
    ----------
    n : int
        How many observations. With the same seed, a larger `n` adds to the same ones.
    n_words, dim : int
        The size of the vocabulary, and the length of a vector.
    scale : float
        Coordinates have the standard deviation `scale / sqrt(dim)`.
    seed : int
        Decides the vectors and the observations.

    Returns
    -------
    SimulatedPairs
        Its `pairs` are for `fit_pairs`, and its `truth` has their probabilities.

    Examples
    --------
    >>> simulated = simulate_pairs(500, n_words=10, dim=2)
    >>> simulated.pairs.shape, simulated.truth.shape
    ((500, 3), (100, 3))
    """
    for name, value, minimum in (("n", n, 1), ("n_words", n_words, 2), ("dim", dim, 1), ("seed", seed, 0)):
        check_count(name, value, minimum)
    check_between("scale", scale, 0)
    rng = np.random.default_rng(seed)
    names = pd.Index([f"w{i}" for i in range(n_words)], name="word")
    words, contexts = rng.normal(0, scale / np.sqrt(dim), (2, n_words, dim))
    chances = special.expit(words @ contexts.T)
    uniform = rng.random((n, 3)).T
    left, right = (uniform[:2] * n_words).astype(int)
    pairs = pd.DataFrame({"word": pd.Categorical.from_codes(left, names)})
    pairs["context"] = pd.Categorical.from_codes(right, names)
    pairs["y"] = (uniform[2] < chances[left, right]).astype(int)
    every = pd.MultiIndex.from_product([names, names], names=["word", "context"])
    truth = pd.DataFrame({"probability": chances.ravel()}, every).reset_index()
    return SimulatedPairs(pairs, truth, pd.DataFrame(words, names), pd.DataFrame(contexts, names))


def simulate_history(copies: int, seed: int, uses: int = 800) -> pd.DataFrame:
    """Twenty years of simulated speeches by two blocs, with words whose histories are known.

    A use is about law or farms, and each speaker, and each year within a bloc, tilts that. The kinds of word are:

    - "still" is about both alike. "apart" has a constant gap between the blocs, and "closing" one that closes.
    - "step" gains the second sense in half of its uses from `STEP_YEAR` on, and "ramp" shifts steadily.
    - "follower" stands anywhere, and so follows the corpus as that turns from the sea to banks.

    Parameters
    ----------
    copies : int
        How many words of each kind, numbered from 0. Odd copies have law and farms the other way round.
    seed : int
    uses : int
        About how often each word occurs.

    Returns
    -------
    DataFrame
        The columns `text`, `speaker`, `bloc`, `year` and `period` (five years). The speeches per year grow fivefold.

    Examples
    --------
    >>> simulate_history(1, seed=0)["period"].unique().tolist()
    [1950, 1955, 1960, 1965]
    """
    rng = np.random.default_rng(seed)
    growth = np.linspace(1, 5, _YEARS)
    year = np.repeat(np.arange(_YEARS), np.round(14 * growth).astype(int))
    speaker = (3 * year + rng.integers(-15, 15, len(year))) % _SPEAKERS  # careers overlap
    bloc, time = speaker % 2, year / (_YEARS - 1)
    farm_shares = {
        "still": np.full(len(year), 0.5),
        "apart": 0.2 + 0.6 * bloc,
        "closing": 0.5 + (bloc - 0.5) * 0.9 * (1 - time),
        "step": np.where(1950 + year >= STEP_YEAR, 0.5, 0.01),
        "ramp": 0.05 + 0.9 * time,
    }
    documents = [np.repeat(np.arange(len(year)), _FILLERS * copies)]
    topics, middles = [2 + (rng.random(len(documents[0])) < 0.2 + 0.6 * time[documents[0]])], [""]
    for kind, shares in farm_shares.items():
        for copy in range(copies):
            tilt = rng.normal(0, _HABIT, _SPEAKERS)[speaker] + rng.normal(0, _EVENT, (_YEARS, 2))[year, bloc]
            documents.append(own := rng.integers(len(year), size=uses))
            topics.append((rng.random(uses) < special.expit(special.logit(shares) + tilt)[own]) ^ copy % 2)
            middles.append(f"{kind}{copy}")

    words = np.array([f"{topic}{i}" for topic in _HISTORY_TOPICS for i in range(_HISTORY_WORDS)], object)
    topic, document = np.concatenate(topics), np.concatenate(documents)
    sentences = words[
        _HISTORY_WORDS * topic[:, None] + rng.integers(_HISTORY_WORDS, size=(len(topic), _HISTORY_LENGTH))
    ]
    middle = np.repeat(np.array(middles, object), list(map(len, documents)))
    sentences[middle != "", _HISTORY_LENGTH // 2] = middle[middle != ""]
    for copy in range(copies):
        sentences[rng.integers(len(topic), size=uses), 0] = f"follower{copy}"
    shuffled = pd.Series([" ".join(row) for row in sentences], document).sample(frac=1, random_state=rng)
    columns = {"speaker": speaker, "bloc": np.where(bloc, "east", "west"), "year": 1950 + year}
    return pd.DataFrame({"text": shuffled.groupby(level=0).agg(" ".join), **columns, "period": 1950 + year // 5 * 5})
