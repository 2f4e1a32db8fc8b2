"""Find words that a corpus spells in two ways, so that the test's windows can read them as one.

docs/methods.md has both methods: for the misspellings of a damaged source, and for spellings that split by group.
"""

import itertools
import string
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import regex
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from socembed._compute.large import looked_up
from socembed.text.count_vectors import count_pairs
from socembed.text.stream import TokenStream
from socembed.text.tokenizer import is_unspaced
from socembed.text.vocabulary import Vocabulary

_TIMES_RARER = 10  # a misspelling, than its word
_MOST_CANDIDATES = 5  # for one word
_LONGEST = 30  # letters
_NEIGHBOURS = 200  # the most frequent words, which are told apart as neighbours; all others count as one
_PRIOR_NEIGHBOURS = 40  # the weight of the Dirichlet prior, which is centred on the corpus's own shares
_LEAST_SD = 0.01  # of the documents' shares of suspects
_LOG_PRIOR_ODDS = 3  # in a damaged corpus, that a rare word near a frequent one is that word
_FEWEST_USES, _FEWEST_PAIRS = 5, 3  # of each of two spellings; that show a letter to be written in two ways
_MOST_GROUPS, _PERIODS = 200, 12
# Two spellings are split if chance would give so many meetings in a group, and at most this share of them occur.
_APART, _MOSTLY_APART = (6, 0.25), (100, 0.75)  # the latter will do if only marks or a gap differ
_RATES_WITHIN = 3  # times each other
_USES_COMPARED, _SHORTEST = 100, 5  # of each spelling's neighbours; the letters of a word that is judged by them
_MARK, _LATIN_NAME = regex.compile(r"\p{Mn}"), regex.compile(r"LATIN SMALL (?:LETTER|LIGATURE) (\w\w?)(?: WITH .*)?")
_WORD = regex.compile(r"[\p{L}\p{M}'\u00b7]+")


class Respellings(NamedTuple):
    """Ids of words. `misspelled` and `split` (2, any) have those that are read as others, and below them the others.

    `joined` (3, any) has two words that in a row are read as the third.
    """

    misspelled: np.ndarray = np.empty((2, 0), np.int64)
    split: np.ndarray = np.empty((2, 0), np.int64)
    joined: np.ndarray = np.empty((3, 0), np.int64)


def find_respellings(tokens: TokenStream, vocabulary: Vocabulary, columns: pd.DataFrame) -> Respellings:
    """`columns` are all of the table's but the texts, so no formula or label is singled out."""
    words = _Words(tokens, vocabulary)
    groupings = list(_groupings(columns)) if vocabulary.rules.folds else []
    if not groupings:
        return Respellings(_misspellings(words))
    return Respellings(_misspellings(words), *_split_spellings(words, groupings))


class _Words:
    def __init__(self, tokens: TokenStream, vocabulary: Vocabulary) -> None:
        self.tokens, self.vocabulary, self.counts = tokens, vocabulary, vocabulary.type_counts

    @cached_property
    def followed_by(self) -> sparse.csr_array:
        """(words, words): how often the second stands just after the first."""
        tokens = self.tokens
        unpadded = TokenStream(tokens.ids, tokens.starts, tokens.n_words) if len(tokens.pads) else tokens
        pairs = count_pairs(unpadded, 1, before=False)
        return sparse.csr_array((pairs.count, pairs.context, pairs.indptr[pairs.word_starts]), (tokens.n_words,) * 2)

    @cached_property
    def beside(self) -> sparse.csr_array:
        """(words, twice the kinds of neighbour): how often each kind stands just before each word, and just after."""
        kind = np.full(self.tokens.n_words, _NEIGHBOURS)
        commonest = np.argsort(-self.counts, kind="stable")[:_NEIGHBOURS]
        kind[commonest] = np.arange(len(commonest))
        by_kind = sparse.eye_array(_NEIGHBOURS + 1, format="csr")[kind]
        return sparse.hstack([self.followed_by.T @ by_kind, self.followed_by @ by_kind], format="csr")

    @cached_property
    def patterns(self) -> pd.DataFrame:
        return _patterns(self.vocabulary.types)

    def one_letter_apart(self, first: np.ndarray, second: np.ndarray) -> pd.DataFrame:
        """Ids `word_x`, marked `first`, and `word_y`, marked `second`, with a letter more, less or changed."""
        sides = (self.patterns[marked[self.patterns["word"]]] for marked in (first, second))
        return pd.merge(*sides, on="pattern")[["word_x", "word_y"]].drop_duplicates()


def _groupings(columns: pd.DataFrame) -> Iterator[np.ndarray]:
    """Each document's group by every column that has few values, or its period by one of numbers or dates."""
    for _, values in columns.items():
        if values.dtype.kind in "iufM" and values.nunique() > _PERIODS:
            values = values.rank(pct=True) * _PERIODS // 1
        codes = pd.factorize(values.astype(str) if values.dtype == object else values, use_na_sentinel=False)[0]
        if 0 < codes.max() < _MOST_GROUPS:
            yield codes


def _split_spellings(words: _Words, groupings: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The `split` and `joined` of `Respellings`."""
    types, tokens = words.vocabulary.types, words.tokens
    is_word = np.array([bool(_WORD.fullmatch(word)) and not is_unspaced(word) for word in types])
    is_common = is_word & (words.counts >= _FEWEST_USES)
    common = {types[word]: word for word in np.flatnonzero(is_common).tolist()}
    near = words.one_letter_apart(is_common, is_common).query("word_x < word_y").to_numpy().tolist()
    near += [[word, common[other]] for one, word in common.items() for other in _digraphs(one) if other in common]
    unmarked = _alike_but_for_marks(common)
    pairs = np.array(near + unmarked, np.int64).reshape(-1, 2).T
    runs = _written_apart(words, is_common, is_common, _FEWEST_USES)
    is_sure = np.arange(pairs.shape[1] + runs.shape[1]) >= len(near)
    is_apart, is_mostly_apart = _split_by_any(tokens, groupings, pairs, runs)
    pairs_split, runs_split = np.split(is_apart | (is_sure & is_mostly_apart), [pairs.shape[1]])

    is_sure, pairs = is_sure[: pairs.shape[1]][pairs_split], pairs[:, pairs_split]
    edits = [_edit(types[first], types[second]) for first, second in pairs.T.tolist()]
    is_inner = np.array([edit.is_inner for edit in edits], bool)
    is_sure |= is_inner & (_log_bayes_factors(words.beside, pairs, _USES_COMPARED) + _LOG_PRIOR_ODDS > 0)
    links = [*pairs[:, is_sure].T.tolist(), *_by_letters(words, pairs, edits)]
    split = _to_commonest(np.array(links, np.int64).reshape(-1, 2).T, words.counts)
    return split, _by_affixes(words, runs[:, runs_split])


def _split_by_any(tokens: TokenStream, groupings: list[np.ndarray], pairs: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """`_are_split` by any of the groupings: for the `pairs` of words, and then the `runs` with their whole words."""
    used, places = np.unique(np.concatenate([pairs.ravel(), runs[2]]), return_inverse=True)
    of_words = sparse.vstack([bag[:, used] for _, bag in tokens.bags()])
    counts = sparse.hstack([of_words, _run_counts(tokens, runs)], format="csr")
    whole_and_apart = [places[pairs.size :], len(used) + np.arange(runs.shape[1])]
    columns = np.hstack([places[: pairs.size].reshape(2, -1), whole_and_apart])
    return np.asarray(np.any([_are_split(counts, tokens.lengths, groups, columns) for groups in groupings], axis=0))


@cache
def _in_ascii(letter: str) -> str:
    """A Latin letter as its Unicode name spells it, such as o with a stroke, or the ligature oe. Others stay."""
    named = _LATIN_NAME.fullmatch(unicodedata.name(letter, ""))
    return named[1].lower() if named else letter


def _alike_but_for_marks(ids: dict[str, int]) -> list[list[int]]:
    """The pairs of words that are one on a keyboard without accents, on which German has ss and ue."""
    alike = defaultdict(list)
    for word, number in ids.items():
        apart = unicodedata.normalize("NFD", word)
        for typed in {apart, apart.replace("\u0308", "e")}:
            bare = typed if typed.isascii() else "".join(map(_in_ascii, _MARK.sub("", typed))).casefold()
            alike[bare].append(number)
    return list(map(list, sorted({pair for words in alike.values() for pair in itertools.combinations(words, 2)})))


def _digraphs(word: str) -> Iterator[str]:
    """The word with two plain letters for one of its others, as Danish has aa and Serbian dj."""
    for letter in [] if word.isascii() else dict.fromkeys(word):
        if (plain := _in_ascii(letter)) != letter:
            yield from (word.replace(letter, plain + second) for second in string.ascii_lowercase)


def _written_apart(words: _Words, is_part: np.ndarray, is_whole: np.ndarray, fewest: int) -> np.ndarray:
    """(3, any): two words in a row, the `fewest` times, of which one `is_part`; and a word that they spell together."""
    types, position, runs = words.vocabulary.types, words.vocabulary.position, words.followed_by.tocoo()
    often = (runs.data >= fewest) & (is_part[runs.row] | is_part[runs.col])
    pairs = zip(runs.row[often].tolist(), runs.col[often].tolist(), strict=True)
    found = ([first, second, position(types[first] + types[second])] for first, second in pairs)
    return np.array([run for run in found if run[2] is not None and is_whole[run[2]]], np.int64).reshape(-1, 3).T


def _by_affixes(words: _Words, runs: np.ndarray) -> np.ndarray:
    """With rare runs too, for an affix that a source writes apart: a third of its uses are in several split `runs`."""
    if runs.size == 0:
        return runs
    parts, uses, n_words = runs[:2].ravel(), words.followed_by[runs[0], runs[1]], len(words.counts)
    is_affix = 3 * np.bincount(parts, np.tile(uses, 2), n_words) >= words.counts
    is_affix &= np.bincount(parts, minlength=n_words) >= _FEWEST_PAIRS
    return np.unique(np.hstack([runs, _written_apart(words, is_affix, words.counts > 0, 1)]), axis=1)


def runs_in(tokens: TokenStream, runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each of the `runs` (2 or more, any) of two words begins in the `tokens`, and which one it is."""
    if runs.size == 0:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    is_first, is_second = (looked_up(np.isin(np.arange(tokens.n_words), side), tokens.ids) for side in runs[:2])
    is_second[tokens.starts[:-1][tokens.lengths > 0]] = False
    starts = np.flatnonzero(is_first[:-1] & is_second[1:])
    keys = tokens.ids[starts].astype(np.int64) * tokens.n_words + tokens.ids[starts + 1]
    which = pd.Index(runs[0] * tokens.n_words + runs[1]).get_indexer(keys)
    return starts[which >= 0], which[which >= 0]


def _run_counts(tokens: TokenStream, runs: np.ndarray) -> sparse.csr_array:
    """(documents, runs)."""
    starts, which = runs_in(tokens, runs)
    documents = np.searchsorted(tokens.starts, starts, "right") - 1
    return sparse.csr_array((np.ones(len(starts), np.float32), (documents, which)), (tokens.n_documents, runs.shape[1]))


def _are_split(counts: sparse.csr_array, lengths: np.ndarray, groups: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """(2, pairs): whether two columns of `counts` (documents, any) are `_APART`, and `_MOSTLY_APART`.

    Each must also have about the same rate in the groups where it is the commoner.
    """
    members = sparse.eye_array(groups.max() + 1, dtype=np.float32, format="csr")[groups].T
    first, second = np.moveaxis((members @ counts).toarray()[:, pairs], 1, 0)
    both, sizes = first + second, members @ lengths
    totals = both.sum(axis=0)
    meetings = (first * second / (both - 1).clip(min=1)).sum(axis=0)
    by_chance = (both * (both > 1)).sum(axis=0) * first.sum(axis=0) * second.sum(axis=0) / (totals * (totals - 1))
    rates = [
        (one * (one > other)).sum(axis=0) / (sizes @ (one > other)).clip(min=1)
        for one, other in ((first, second), (second, first))
    ]
    are_alike = np.maximum(*rates) <= _RATES_WITHIN * np.minimum(*rates)
    levels = (_APART, _MOSTLY_APART)
    return np.array([are_alike & (by_chance >= fewest) & (meetings <= share * by_chance) for fewest, share in levels])


class _Edit(NamedTuple):
    """Where two spellings differ, one has `first` and the other `second`. Endings and beginnings are often grammar."""

    first: str
    second: str
    is_inner: bool


def _edit(first: str, second: str) -> _Edit:
    start = _shared_start(first, second)
    end = _shared_start(first[start:][::-1], second[start:][::-1])
    is_inner = start > 0 and end > 0 and max(len(first), len(second)) >= _SHORTEST
    for one, other in ((1, 2), (2, 1)):  # a digraph may stand several times
        ours, theirs = first[start : start + one], second[start : start + other]
        if not (ours + theirs).isascii() and first.replace(ours, theirs) == second:
            return _Edit(ours, theirs, is_inner)
    return _Edit(first[start : len(first) - end], second[start : len(second) - end], is_inner)


def _shared_start(first: str, second: str) -> int:
    return len(list(itertools.takewhile(bool, map(str.__eq__, first, second))))


def _by_letters(words: _Words, pairs: np.ndarray, edits: list[_Edit]) -> Iterator[list[int]]:
    """Pairs of any words, rare ones too, that differ only in letters that a source writes otherwise throughout.

    Those are letters of which a third of all uses are in several split `pairs`, with one and the same replacement.
    """
    types, in_pairs = words.vocabulary.types, Counter[tuple[str, str]]()
    n_pairs = Counter(frozenset(edit[:2]) for edit in edits)
    for pair, edit in zip(pairs.T.tolist(), edits, strict=True):
        if n_pairs[frozenset(edit[:2])] < _FEWEST_PAIRS:
            continue
        for word, (letter, other) in zip(pair, itertools.permutations(edit[:2]), strict=True):
            in_pairs[letter, other] += words.counts[word] * (len(letter) == 1)
    uses = {letter: words.counts @ [letter in word for word in types] for letter in {letter for letter, _ in +in_pairs}}
    shares = {(letter, other): n / uses[letter] for (letter, other), n in (+in_pairs).items() if 3 * n >= uses[letter]}
    table: dict[str, str] = {}
    for letter, other in sorted(shares, key=lambda edit: (-shares[edit], edit)):
        if letter not in table and table.get(other) != letter:
            table[letter] = other
    first_with: dict[str, int] = {}
    for word, spelling in enumerate(types if table else []):
        if (first := first_with.setdefault(spelling.translate(str.maketrans(table)), word)) != word:
            yield [first, word]


def _to_commonest(links: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(2, any): each word that the `links` connect with a commoner one, and the commonest of those."""
    sets = connected_components(sparse.coo_array((np.ones(links.shape[1]), links), (len(counts),) * 2))[1]
    commonest = pd.Series(counts).groupby(sets).transform("idxmax").to_numpy()
    others = np.flatnonzero(commonest != np.arange(len(counts)))
    return np.array([others, commonest[others]])


def _misspellings(words: _Words) -> np.ndarray:
    """(2, misspellings): the id of each, and that of the word that it stands for. No covariate is looked at.

    A suspect is one letter away from a word that is ten times as frequent, and stands beside the same words. Clean text
    has some, such as "towards", spread evenly. Only where some documents have far more than others are any returned.
    """
    pairs, tokens, vocabulary = _suspects(words), words.tokens, words.vocabulary
    if pairs.size == 0:
        return pairs
    evidence = _log_bayes_factors(words.beside, pairs)
    likeliest_first = np.argsort(-evidence - np.log(vocabulary.type_counts[pairs[1]]), kind="stable")
    best = likeliest_first[np.unique(pairs[0, likeliest_first], return_index=True)[1]]
    pairs, evidence = pairs[:, best], evidence[best]
    if not _is_uneven(tokens, pairs[0, evidence > 0]):
        return pairs[:, :0]
    pairs = pairs[:, evidence + _LOG_PRIOR_ODDS > 0]
    reads_as = np.arange(tokens.n_words)
    reads_as[pairs[0]] = pairs[1]
    return np.array([pairs[0], reads_as[pairs[1]]])  # a misspelling of a misspelling has two wrong letters


def _suspects(words: _Words) -> np.ndarray:
    """(2, pairs): the ids of a word and of a much more frequent one that has a letter more, less or changed."""
    vocabulary = words.vocabulary
    types, counts = vocabulary.types, vocabulary.type_counts
    can_be_right = np.array([word.isalpha() and not is_unspaced(word) for word in types]) & (counts >= _TIMES_RARER)
    can_be_wrong = np.array([not word.isdigit() and word not in vocabulary.stopwords for word in types])
    pairs = words.one_letter_apart(can_be_wrong, can_be_right)
    pairs = pairs[counts[pairs["word_y"]] >= _TIMES_RARER * counts[pairs["word_x"]]]
    pairs = pairs.assign(rarity=lambda pairs: -counts[pairs["word_y"]])
    pairs = pairs.sort_values(["word_x", "rarity", "word_y"]).groupby("word_x").head(_MOST_CANDIDATES)
    return np.array([pairs["word_x"], pairs["word_y"]], np.int64)


def _patterns(types: list[str]) -> pd.DataFrame:
    """A hash of each `word` with a blank in place of each letter, and with one put in at each place: its `pattern`s.

    The hash is a weighted sum of the letters' codes, modulo 2**64, in which a blank is 0.
    """
    lengths = np.fromiter(map(len, types), np.int64)
    letters = np.array(types, f"U{_LONGEST + 1}").view(np.uint32).reshape(len(types), -1)
    weights = np.random.default_rng(0).integers(2**64, size=_LONGEST + 2, dtype=np.uint64)
    whole = letters @ weights[:-1]
    inserted = letters @ weights[1:]  # with the blank before the first letter
    words, patterns = [], []
    for place in range(_LONGEST + 1):
        here = np.flatnonzero((place <= lengths) & (lengths <= _LONGEST))
        letter = letters[here, place]
        words += [here, here]
        patterns += [inserted[here], whole[here] - letter * weights[place]]
        inserted[here] += letter * weights[place] - letter * weights[place + 1]  # the blank moves past the letter
    return pd.DataFrame({"word": np.concatenate(words), "pattern": np.concatenate(patterns)})


def _log_bayes_factors(beside: sparse.csr_array, pairs: np.ndarray, most: int | None = None) -> np.ndarray:
    """(pairs,): the evidence that the two words' neighbours come from one multinomial distribution, and not two.

    Each word counts as at `most` so many uses, if given, or any small difference between two sources would decide.
    """
    prior = _PRIOR_NEIGHBOURS * (beside.sum(axis=0) + 1) / (beside.sum() + beside.shape[1])
    if most is not None:
        beside = sparse.csr_array(beside.multiply(2 * most / beside.sum(axis=1).clip(min=2 * most)[:, None]))
    totals = beside.sum(axis=1)[pairs]
    rare = beside[pairs[0]].tocoo()
    frequent, row = np.unique(pairs[1], return_inverse=True)
    seen_before = beside[frequent].toarray()[row[rare.row], rare.col]

    def log_probability(by_kind: np.ndarray, in_all: np.ndarray) -> np.ndarray:
        """Of the rare word's neighbours, under a Dirichlet distribution with these parameters and their sum."""
        gains = special.gammaln(by_kind + rare.data) - special.gammaln(by_kind)
        return np.bincount(rare.row, gains, len(row)) - special.gammaln(in_all + totals[0]) + special.gammaln(in_all)

    as_one = log_probability(prior[rare.col] + seen_before, _PRIOR_NEIGHBOURS + totals[1])
    return np.asarray(as_one - log_probability(prior[rare.col], np.array(_PRIOR_NEIGHBOURS)))


def _is_uneven(tokens: TokenStream, suspects: np.ndarray) -> bool:
    """Whether the documents' shares of suspects vary by `_LEAST_SD`, and by five standard errors more than chance.

    That variance is the mean product of two different words' deviations within a document, so a topic that repeats
    one rare word adds nothing to it.
    """
    is_suspect = np.zeros(tokens.n_words)
    is_suspect[suspects] = 1
    share = tokens.counts @ is_suspect / len(tokens.ids)
    deviations = is_suspect - share
    products = np.zeros(tokens.n_documents)
    for documents, bag in tokens.bags():
        same_word = sparse.csr_array(bag[:, suspects].tocoo()).power(2).sum(axis=1)  # the conversion adds up repeats
        products[documents] = (bag @ deviations) ** 2 - bag @ (deviations**2 - is_suspect) - same_word
    variance = (products / (tokens.lengths - 1).clip(min=1)).sum() / len(tokens.ids)
    error = share * np.sqrt(2 * tokens.n_documents) / len(tokens.ids)
    return bool(variance > max(_LEAST_SD**2, 5 * error))
