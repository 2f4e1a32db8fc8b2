"""Sort words into numbers, names, function words and ordinary words, by the corpus and its language."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import regex

from socembed.text.languages import Language, language_of
from socembed.text.stream import TokenStream
from socembed.text.targets import Target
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
        return language_of({self._spelling(word): float(shares[word]) for word in frequent})

    def _spelling(self, word: int) -> str:
        return str(self.vocabulary.types[word]).lower()

    def _is_number(self, word: int) -> bool:
        spelling, language = self._spelling(word), self._language
        if spelling in language.capitalised_months:  # "may" is a month only where it is capitalised
            return self.vocabulary.is_name(str(self.vocabulary.types[word])) or spelling not in language.grammar
        is_spelled = spelling in language.numbers and spelling not in language.short_list
        return is_spelled or _DIGITS.fullmatch(spelling) is not None

    def _is_name(self, word: int) -> bool:
        spelling = self._spelling(word)
        if spelling in self._language.short_list:  # "I"
            return False
        if self._capitalised_share >= _ALL_CAPITALISED:  # as in a telegram, where capitals tell nothing
            return False
        if _LETTER.fullmatch(spelling):  # an initial, unless it is a word of the language
            return self.vocabulary.is_name(spelling) or not self._is_function(word)
        if not self.vocabulary.is_name(str(self.vocabulary.types[word])):
            return False
        if self._language.capitalises_nouns or self._capitalised_share >= _NOUNS_CAPITALISED:
            return self.stream is not None and self._share_after_articles(self.stream, word) < _NAME_AFTER_ARTICLES
        return True

    def _is_function(self, word: int) -> bool:
        spelling, language, stream = self._spelling(word), self._language, self.stream
        if spelling in language.grammar:
            return True
        if stream is None:
            return spelling in language.short_list
        if not language.recognised:
            return bool(self._is_common[word]) and self._is_even(stream, word)
        is_listed = spelling in language.short_list
        if spelling in language.long_list and not is_listed:
            # Without articles to mark the long list's nouns, only its very common words are taken.
            is_listed = bool(self._is_common[word] or (language.articles and self._is_even(stream, word)))
        return is_listed and self._share_after_articles(stream, word) < _NOUN_AFTER_ARTICLES

    @cached_property
    def _is_common(self) -> np.ndarray:
        """(types,): the words that are very common, both among the tokens and beside the median modelled word."""
        counts = self.vocabulary.type_counts
        return np.asarray(counts >= max(_COMMON * counts.sum(), 20 * np.median(self.vocabulary.counts)))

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
        n_whole, rest = np.divmod(np.diff(self.stream.starts), _STRETCH)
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
        return np.array(
            [word in articles or word.isdigit() for word in map(self._spelling, range(len(self.vocabulary.types)))]
        )

    @cached_property
    def _capitalised_share(self) -> float:
        """The share of the frequent words that are written like names."""
        return float(np.mean([self.vocabulary.is_name(str(word)) for word in self.vocabulary.words[:_FREQUENT]]))
