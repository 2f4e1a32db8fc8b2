"""Sort words into numbers, names, function words and ordinary words, by the corpus and its language."""

import itertools
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import resources

import numpy as np
import pandas as pd
import regex

from socembed._compute.large import tally
from socembed.text.stream import TokenStream
from socembed.text.targets import Target
from socembed.text.tokenizer import normalize, plain_word
from socembed.text.vocabulary import Vocabulary

KINDS = ("number", "name", "function", "phrase", "word")

_DIGITS = regex.compile(r"[\p{Sc}+-]?\p{N}[\p{N}.,:/-]*(?:\p{L}{1,2}|'s|%)?")
_LETTER = regex.compile(r"[\p{Lu}\p{Ll}]")
_FREQUENT = 2000
_STRETCH = 1000  # tokens
_EVEN = 0.85  # a word without a topic is in about as many stretches of text as chance would put it in
_COMMON = 2e-3  # of the tokens
_NOUNS_CAPITALISED, _ALL_CAPITALISED = 0.3, 0.9  # of the frequent words
_NOUN_AFTER_ARTICLES, _NAME_AFTER_ARTICLES = 0.2, 0.05  # the least and the most, of a word's uses
_LEAST_COVERAGE = 0.1  # of the tokens, for a language's stop words

_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*")
_ENDS_SENTENCE = regex.compile(r"[.!?:][\p{Pe}\p{Pf}\"']*$")
# The shares of its uses that a name may have in lower case: alone, and as part of a longer name ("United States").
# Common nouns that are often capitalised, such as "government", lie between the two.
_LOWER_ALONE, _LOWER_AS_PART = 0.02, 0.2
_AS_PART = 0.6
_CARELESS_FROM, _MOST_CARELESS = 0.15, 0.3
_ABBREVIATION_LENGTH, _DOTTED = 3, 0.95


class Language:
    """A language's words, from languages.toml and stopwords-iso. English stands in for one that is not `recognised`.

    `grammar` are function words for certain, while the `stop_list` may have nouns. `articles` is empty where the
    language has none, or they are not known. `numbers` has the months too, but for the `capitalised_months`.
    """

    def __init__(self, shares: Mapping[str, float]) -> None:
        """The language whose stop words make most of the tokens, given the frequent words' shares of those."""
        import stopwordsiso

        languages = tomllib.loads(resources.files(__package__).joinpath("languages.toml").read_text("utf-8"))
        coverage = {
            code: sum(shares[word] for word in stopwordsiso.stopwords(code) & shares.keys()) for code in languages
        }
        self.recognised = max(coverage.values()) >= _LEAST_COVERAGE
        self.code = max(coverage, key=coverage.__getitem__) if self.recognised else "en"
        listed = languages[self.code]
        self.articles = set(listed.get("articles", "").split())
        self.grammar = self.articles | set(listed.get("function", "").split())
        self.stop_list = self.grammar if listed.get("complete") else stopwordsiso.stopwords(self.code)
        months = listed.get("months", "").split()
        self.capitalised_months = {month.lower() for month in months if not month.islower()}
        numbers = set(listed.get("numbers", "").split())
        plurals = {f"{word}s" for word in numbers if len(word) > 2}  # "millions"
        self.numbers = numbers | plurals | set(filter(str.islower, months))


@dataclass(frozen=True)
class WordKinds:
    """`stream` has all tokens, with stop words and rare words. Without it, only spelling and word lists decide.

    Nothing is sampled, or counted across the end of a document, so the order of the documents does not matter.
    """

    vocabulary: Vocabulary
    stream: TokenStream | None

    def of_target(self, target: Target) -> str:
        """A concept has the kind that all its forms share, or else is a word."""
        kinds = {self.of_word(word) for form in target.forms for word in form}
        return kinds.pop() if len(kinds) == 1 else "word"

    def of_word(self, word: int) -> str:
        if word not in self._known:
            tests = {"number": self._is_number, "name": self._is_name, "function": self._is_function}
            self._known[word] = next((kind for kind, test in tests.items() if test(word)), "word")
        return self._known[word]

    @cached_property
    def is_function(self) -> np.ndarray:
        """(modelled words,). A number word that is also an article, as in French, counts."""
        return np.array([self._is_function(word) for word in range(self.vocabulary.size)])

    @cached_property
    def _known(self) -> dict[int, str]:
        return {}

    @cached_property
    def _language(self) -> Language:
        shares = self.vocabulary.type_counts / self.vocabulary.type_counts.sum()
        frequent = np.argsort(-shares, kind="stable")[:_FREQUENT]  # with any that stopwords= took out
        return Language({self._spelling(word): float(shares[word]) for word in frequent})

    def _spelling(self, word: int) -> str:
        return str(self.vocabulary.types[word]).lower()

    def _is_number(self, word: int) -> bool:
        spelling = self._spelling(word)
        language = self._language
        if spelling in language.capitalised_months:  # "may" is a month only where it is capitalised
            return self.vocabulary.is_name(str(self.vocabulary.types[word])) or spelling not in language.grammar
        is_spelled = spelling in language.numbers and not self._is_listed_function(word)
        return is_spelled or _DIGITS.fullmatch(spelling) is not None

    def _is_name(self, word: int) -> bool:
        spelling = self._spelling(word)
        if self._is_listed_function(word):  # "I"
            return False
        if self._capitalised_share >= _ALL_CAPITALISED:  # as in a telegram, where capitals tell nothing
            return False
        if _LETTER.fullmatch(spelling):  # an initial, unless it is a word of the language
            return self.vocabulary.is_name(spelling) or not self._is_function(word)
        if not self.vocabulary.is_name(str(self.vocabulary.types[word])):
            return False
        if self._language.code == "de" or self._capitalised_share >= _NOUNS_CAPITALISED:
            return self.stream is not None and self._share_after_articles(self.stream, word) < _NAME_AFTER_ARTICLES
        return True

    def _is_listed_function(self, word: int) -> bool:
        """Whether the lists and the word's count say that it is a function word."""
        spelling = self._spelling(word)
        return spelling in self._language.grammar or (spelling in self._language.stop_list and self._is_common[word])

    def _is_function(self, word: int) -> bool:
        if self.stream is None or self._spelling(word) in self._language.grammar:
            return self._is_listed_function(word)
        if not self._language.recognised:
            return self._is_common[word] and self._is_even(self.stream, word)
        return (
            self._spelling(word) in self._language.stop_list
            and (self._is_common[word] or self._is_even(self.stream, word))
            and self._share_after_articles(self.stream, word) < _NOUN_AFTER_ARTICLES
        )

    @cached_property
    def _is_common(self) -> list[bool]:
        """(types,): the words that are very common, both among the tokens and beside the median modelled word."""
        counts = self.vocabulary.type_counts
        return list((counts >= max(_COMMON * counts.sum(), 20 * np.median(self.vocabulary.counts))).tolist())

    def _is_even(self, stream: TokenStream, word: int) -> bool:
        """Whether the word is in about as many stretches as chance would put it in. Documents are cut into those."""
        positions = stream.occurrences(word)
        stretch_starts = positions - (positions - stream.starts[stream.documents_at(positions)]) % _STRETCH
        chances = -np.expm1(-len(positions) * np.arange(_STRETCH + 1) / len(stream.ids))  # by a stretch's length
        return bool(np.count_nonzero(np.diff(stretch_starts)) + 1 >= _EVEN * (chances @ self._stretches_by_length))

    @cached_property
    def _stretches_by_length(self) -> np.ndarray:
        """How many stretches have 0, 1, ... tokens."""
        assert self.stream is not None
        n_whole, rest = np.divmod(self.stream.lengths, _STRETCH)
        return np.append(np.bincount(rest, minlength=_STRETCH), n_whole.sum())

    def _share_after_articles(self, stream: TokenStream, word: int) -> float:
        """The share of a word's uses that follow an article or a numeral, which marks a common noun or an adjective."""
        positions = stream.occurrences(word)
        inner = positions[positions > stream.starts[stream.documents_at(positions)]]
        return np.count_nonzero(self._is_article[stream.ids[inner - 1]]) / max(len(positions), 1)

    @cached_property
    def _is_article(self) -> np.ndarray:
        """(types,). Numerals count, since a plural such as "Minuten" often has one in place of an article."""
        articles = self._language.articles | self._language.numbers
        spellings = map(self._spelling, range(len(self.vocabulary.types)))
        return np.array([word in articles or word.isdigit() for word in spellings])

    @cached_property
    def _capitalised_share(self) -> float:
        """The share of the frequent words that are written like names."""
        return float(np.mean([self.vocabulary.is_name(str(word)) for word in self.vocabulary.words[:_FREQUENT]]))


class NameFinder:
    """Finds the names of a corpus by how they are written, before the tokeniser lowers their case.

    It counts the uses of each chunk between spaces: all, those that open a sentence, and the others that have a
    capital and stand beside one.
    """

    def __init__(self) -> None:
        self._ends_sentence = np.zeros(0, bool)
        self._has_capital = np.zeros(0, bool)
        self.counts = np.zeros((3, 0), np.int64)

    def add(self, new_chunks: list[str], stream: TokenStream) -> None:
        """Count a stream of chunks. `new_chunks` spells the ids that no earlier stream could have."""
        ends = [not chunk[-1].isalnum() and _ENDS_SENTENCE.search(chunk, concurrent=False) for chunk in new_chunks]
        self._ends_sentence = np.append(self._ends_sentence, np.fromiter(map(bool, ends), bool))
        self._has_capital = np.append(self._has_capital, np.array([chunk[0].isupper() for chunk in new_chunks], bool))
        ids = stream.ids
        opens = np.roll(self._ends_sentence.take(ids), 1)
        opens[stream.starts[stream.starts < len(ids)]] = True
        inner = self._has_capital.take(ids) & ~opens
        beside = inner & (np.roll(inner, 1) | np.roll(inner, -1))
        counts = np.array([stream.counts, tally(ids[opens], stream.n_words), tally(ids[beside], stream.n_words)])
        self.counts = np.pad(self.counts, ((0, 0), (0, len(new_chunks)))) + counts

    def names(self, chunks: list[str], pieces: Sequence[Sequence[str]]) -> frozenset[str]:
        """The tokens that are capitalised inside sentences and hardly ever in lower case, and abbreviations.

        `pieces` has the tokens of each of the `chunks`.
        """
        owners = np.repeat(np.arange(len(chunks)), np.fromiter(map(len, pieces), np.int64))
        uses, opening, beside = self.counts[:, owners]
        capital = np.fromiter(itertools.chain.from_iterable(map(_capitalised, chunks, pieces)), bool)
        token, tokens = pd.factorize(np.fromiter(itertools.chain.from_iterable(pieces), object))
        upper = np.bincount(token, capital * (uses - opening))
        lower = np.bincount(token, ~capital * uses)

        # Writers who often begin sentences in lower case do the same to names.
        lower_openings = self.counts[1] @ [chunk[0].islower() for chunk in chunks] / max(opening.sum(), 1)
        careless = min(lower_openings, _MOST_CARELESS) if lower_openings >= _CARELESS_FROM else 0
        as_part = np.bincount(token, beside) >= _AS_PART * upper.clip(min=1)
        allowed = np.where(as_part, _LOWER_AS_PART, _LOWER_ALONE) + careless
        capitalised = (np.bincount(token, capital * uses) > 0) & (lower <= allowed * (upper + lower))

        short = np.fromiter(map(len, tokens), np.int64) <= _ABBREVIATION_LENGTH
        dotted = np.zeros(len(token), bool)
        for i in np.flatnonzero(short[token]).tolist():
            dotted[i] = f"{tokens[token[i]]}." in chunks[owners[i]].lower()
        abbreviated = np.bincount(token, dotted * uses) > _DOTTED * np.bincount(token, uses)
        return frozenset(tokens[capitalised | abbreviated])


def _capitalised(chunk: str, tokens: Sequence[str]) -> list[bool]:
    """For each of a chunk's tokens, whether it began with a capital letter."""
    if chunk.islower():
        return [False] * len(tokens)
    if word := plain_word(chunk):
        return [word[0].isupper()] * len(tokens)
    capitals = [normalize(word) for word in _WORD.findall(chunk, concurrent=False) if word[0].isupper()]
    return [token.split("'")[0] in capitals for token in tokens]
