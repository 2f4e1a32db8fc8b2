"""Which words get a vector, and why the others do not."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from socembed.errors import InputError, UnknownNameError, as_list, counted, listing, suggestion
from socembed.text.tokenizer import DEFAULT, SOCIAL, Rules, normalize, tokenize


@dataclass(frozen=True)
class Vocabulary:
    """Every distinct token with its count. The first `size` are modelled, most frequent first."""

    types: list[str]
    type_counts: np.ndarray
    size: int
    stopwords: frozenset[str]
    min_count: int
    normalized: bool
    names: frozenset[str]
    complete: bool = True  # False once the tokens that are not modelled have been left out
    rules: Rules = DEFAULT  # of the built-in tokeniser, if `normalized`

    @cached_property
    def words(self) -> list[str]:
        return self.types[: self.size]

    @property
    def counts(self) -> np.ndarray:
        return self.type_counts[: self.size]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.types)}

    @cached_property
    def phrases(self) -> dict[int, list[str]]:
        """The words of each token that has several, as those that phrases= joined do, by its id."""
        return {i: word.split(" ") for i, word in enumerate(self.types) if isinstance(word, str) and " " in word}

    def spelling(self, word: Any) -> str:
        """The word as the tokeniser would write it. A phrase may be written with underscores."""
        if isinstance(word, Hashable) and word in self._positions:  # the words of `fit_pairs` may be numbers
            return word
        if not isinstance(word, str) and isinstance(self.types[0], str):
            raise InputError(f"A word must be a string, not {word!r}.")
        word = str(word)
        spelling = normalize(word, self.rules).strip() if self.normalized else word
        if self.normalized and self.rules.folds and "\u00b7" in "".join(parts := self.split(word)) and len(parts) == 1:
            spelling = parts[0]  # a form for all genders
        phrase = " ".join(self.split(word.replace("_", " ")) if self.normalized else word.split("_"))
        return phrase if " " in phrase and phrase in self._positions and spelling not in self._positions else spelling

    def split(self, text: str) -> list[str]:
        """A phrase's words, as the tokeniser would write them."""
        return tokenize(text, self.rules) if self.normalized else text.split()

    def position(self, spelling: Any) -> int | None:
        """The id of any token, modelled or not."""
        return self._positions.get(spelling)

    def is_name(self, word: str) -> bool:
        """Whether every part of a word or phrase is capitalised, or was so in the texts like a name."""
        return all(part in self.names or part[:1].isupper() for part in word.split(" "))

    def indices(self, words: Any, argument: str) -> list[int]:
        """The ids of one word or of several."""
        named = as_list(words)
        if not named:
            raise InputError(f"{argument} is empty. Name at least one word.")
        return [self.index(word) for word in named]

    def index(self, word: Any) -> int:
        """A modelled word's id. Any other word raises an error that says why it is missing."""
        spelling = self.spelling(word)
        position = self._positions.get(spelling)
        if position is not None and position < self.size:
            return position
        raise UnknownNameError(
            f"{word!r} is not in the vocabulary: {self._why_missing(spelling)}{suggestion(word, self.words)}"
        )

    def _why_missing(self, word: str) -> str:
        """The end of an error message: why a word is not modelled, and what to do."""
        if word in self.stopwords:
            return "it is a stop word. Take it out of stopwords= and fit again."
        if word not in self._positions:
            if self.normalized and self.split(word) != [word]:
                return self._what_the_tokeniser_did(word)
            if joined := [self.types[i] for i, words in self.phrases.items() if word in words]:
                return f"phrases= made it part of {listing(joined, 3)}. Ask for that, or name the word in a concept."
            if not self.complete:
                return f"it occurs fewer than min_count={self.min_count} times, or max_vocab left it out."
            return "it never occurs in the data."
        count = int(self.type_counts[self._positions[word]])
        occurs = f"it occurs {counted(count, 'time')}"
        if count < self.min_count:
            return f"{occurs}, fewer than min_count={self.min_count}. Lower min_count and fit again."
        return f"{occurs}, but max_vocab={self.size} keeps only the most frequent words. Raise max_vocab."

    def _what_the_tokeniser_did(self, word: str) -> str:
        parts = self.split(word)
        if len(parts) > 1:
            did, remedy = f"splits it into {listing(parts)}", " To keep it whole, name it in phrases=."
        else:
            did, remedy = f"reads it as {parts[0]!r}" if parts else "drops it", ""
        if not self.rules.social and tokenize(word, SOCIAL) == [normalize(word, SOCIAL)]:
            remedy = " To keep hashtags, handles and emoji, fit with tokenizer='social'."
        return f"the tokeniser {did}.{remedy}"
