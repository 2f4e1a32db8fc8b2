"""Sort words into numbers, names, function words and ordinary words, by the corpus and its language."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import regex

from socembed.text.languages import Language, language_of
from socembed.text.stream import TokenStream, evenly
from socembed.text.targets import Target
from socembed.text.vocabulary import Vocabulary

KINDS = ("number", "name", "function", "phrase", "word")

_DIGITS = regex.compile(r"[\p{Sc}+-]?\p{N}[\p{N}.,:/-]*(?:\p{L}{1,2}|'s|%)?")
_LETTER = regex.compile(r"[\p{Lu}\p{Ll}]")
_FREQUENT = 2000
_STRETCH = 1000  # tokens
_EVEN = 0.85  # a word without a topic is in about as many stretches of text as chance would put it in
_COMMON_WITHOUT_LIST = 2e-3  # of the tokens
_NOUNS_CAPITALISED = 0.3  # of the frequent words
_BEFORE_GRAMMAR, _AFTER_ARTICLES = 0.2, 0.2  # of a word's uses
_SAMPLED_USES = 5000


@dataclass(frozen=True)
class WordKinds:
    """`stream` has the modelled tokens. Without it, only spelling and the short list of stop words decide."""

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
            return self.vocabulary.is_name(str(self.vocabulary.types[word])) or spelling not in language.stop_words
        is_spelled = spelling in language.numbers and spelling not in language.grammar
        return is_spelled or _DIGITS.fullmatch(spelling) is not None

    def _is_name(self, word: int) -> bool:
        spelling = self._spelling(word)
        if spelling in self._language.grammar:  # "I"
            return False
        if _LETTER.fullmatch(spelling):  # an initial, unless it is a word of the language
            return self.vocabulary.is_name(spelling) or not self._is_function(word)
        is_capitalised = self.vocabulary.is_name(str(self.vocabulary.types[word]))
        return is_capitalised and not (self._capitalises_nouns and self._follows_articles(word))

    def _is_function(self, word: int) -> bool:
        spelling, language = self._spelling(word), self._language
        if spelling in language.grammar:
            return True
        if self.stream is None or word >= self.stream.n_words:
            return False
        if language.recognised:
            is_listed = spelling in language.stop_words
            return is_listed and self._is_even(self.stream, word) and not self._follows_articles(word)
        counts = self.stream.counts
        is_common = counts[word] >= max(_COMMON_WITHOUT_LIST * len(self.stream.ids), 20 * np.median(counts))
        return bool(is_common) and self._is_even(self.stream, word)

    @staticmethod
    def _is_even(stream: TokenStream, word: int) -> bool:
        positions, n_stretches = stream.occurrences(word), max(len(stream.ids) / _STRETCH, 1)
        expected = n_stretches * -np.expm1(-len(positions) / n_stretches)
        return bool(np.count_nonzero(np.diff(positions // _STRETCH)) + 1 >= _EVEN * expected)

    def _follows_articles(self, word: int) -> bool:
        """That marks a common noun or an adjective."""
        if self.stream is None or word >= self.stream.n_words:
            return False
        before = self.stream.ids[evenly(self.stream.occurrences(word), _SAMPLED_USES) - 1]
        return bool(self._is_article[before].mean() >= _AFTER_ARTICLES)

    @cached_property
    def _is_article(self) -> np.ndarray:
        """(modelled words,): the function words that another seldom follows, such as "the" and "our"."""
        assert self.stream is not None
        is_grammar = np.array([self._spelling(word) in self._language.grammar for word in range(self.stream.n_words)])
        marked = np.zeros(len(is_grammar), bool)
        for word in np.flatnonzero(is_grammar).tolist():
            after = self.stream.ids.take(evenly(self.stream.occurrences(word), _SAMPLED_USES) + 1, mode="clip")
            marked[word] = is_grammar[after].mean() < _BEFORE_GRAMMAR
        return marked

    @cached_property
    def _capitalises_nouns(self) -> bool:
        """As German does."""
        frequent = self.vocabulary.words[:_FREQUENT]
        return bool(np.mean([self.vocabulary.is_name(str(word)) for word in frequent]) >= _NOUNS_CAPITALISED)
