"""Rejoin words that a hyphen split at the end of a line. Only the whole corpus can say which ones are words."""

import itertools
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from socembed._compute.large import tally
from socembed.errors import counted
from socembed.text.tokenizer import EARLIER_RULES

_HYPHENS = "-\u2010\u2011\u00ad\u00ac"  # with the soft hyphen, and the sign that OCR programs write for it
_BREAK = re.compile(rf"[{_HYPHENS}](?<=[^\W\d_].)(?:(?P<line>[ \t]*[\r\n\f]\s*)|[ \t])(?=[^\W\d_])")
# Shares of the tokens. Clean corpora have a stray break or two, and keep their tokens.
_COMMON, _STRAY = 1 / 2000, 1 / 20_000


def ends_in_hyphen(chunk: str) -> bool:
    return len(chunk) > 1 and chunk[-1] in _HYPHENS and chunk[-2].isalpha()


class Cut(NamedTuple):
    """A text in `parts`, and for each place between two of them whether it ends a line."""

    parts: list[str]
    end_lines: list[bool]


def worth_cutting(cuts: dict[int, Cut], n_chunks: int) -> dict[int, Cut]:
    """Of the cut texts among `n_chunks` chunks, those with a line's end; or all, if cuts are not rare."""
    if sum(len(cut.end_lines) for cut in cuts.values()) > _COMMON / 2 * n_chunks:
        return cuts
    return {place: cut for place, cut in cuts.items() if any(cut.end_lines)}


def cut_at_hyphens(text: str) -> Cut:
    """The text, cut where a hyphen and white space stand between letters."""
    breaks = [match for match in _BREAK.finditer(text) if match["line"] or text[match.end()].islower()]
    bounds = [0, *(match.end() for match in breaks), len(text)]
    parts = [text[start:stop] for start, stop in itertools.pairwise(bounds)]
    return Cut(parts, [bool(match["line"]) for match in breaks])


@dataclass
class Breaks:
    """Each cut's document, the place in it of the token after the cut, and whether the cut ends a line."""

    documents: list[int] = field(default_factory=list)
    places: list[int] = field(default_factory=list)
    end_lines: list[bool] = field(default_factory=list)

    def add(self, document: int, lengths: list[int], end_lines: list[bool]) -> None:
        """`lengths` counts the tokens of each of the document's parts."""
        place = 0
        for before, after, ends_line in zip(lengths, lengths[1:], end_lines, strict=False):
            place += before
            if before and after:
                self.documents.append(document)
                self.places.append(place)
                self.end_lines.append(ends_line)

    def rejoin(
        self,
        types: list[str],
        ids: np.ndarray,
        starts: np.ndarray,
        hyphenated: Callable[[set[tuple[str, str]]], dict[tuple[str, ...], int]],
        rules: str,
    ) -> tuple[int, list[str]]:
        """Write each rejoined word into `ids`, with -1 after it. Returns their number, and notes.

        The halves are joined if the corpus has them as one word, and no less often than with a hyphen inside a line.
        `hyphenated` counts the latter, for pairs of halves. They are also joined if the second is nowhere a word by
        itself. The earlier `rules` had only the first condition, and only at the end of a line. A word
        that is new is appended to `types`.
        """
        are_stray = sum(self.end_lines) <= _STRAY * len(ids)
        if are_stray and len(self.places) <= _COMMON * len(ids):
            return 0, []
        seconds = starts[self.documents] + self.places
        halves = [(types[left], types[right]) for left, right in zip(ids[seconds - 1], ids[seconds], strict=True)]
        index, counts = {word: i for i, word in enumerate(types)}, tally(ids, len(types))
        compounds = hyphenated(set(halves))
        as_second = Counter(right for _, right in halves)
        fragments = {right for right, count in as_second.items() if count == counts[index[right]]}
        is_earlier = rules in EARLIER_RULES
        splits, unknown, spaced = [], 0, 0
        for second, pair, ends_line in zip(seconds.tolist(), halves, self.end_lines, strict=True):
            word = "".join(pair)
            as_one = counts[index[word]] if word in index else 0
            if compounds.get(pair, 0) > as_one:
                continue
            spaced += as_one > 0 and not ends_line
            if as_one > 0 or (pair[1] in fragments and not is_earlier):
                splits.append((second, word, ends_line))
            else:
                unknown += ends_line
        # In a clean corpus, a rare hyphen before a space is a dash, or is as in 'pre- and post-war'.
        joins_spaced = spaced > _COMMON * len(ids) and not is_earlier
        joined: Counter[bool] = Counter()
        for second, word, ends_line in splits:
            if (ends_line or joins_spaced) and ids[second - 1] >= 0:
                if index.setdefault(word, len(types)) == len(types):
                    types.append(word)
                ids[second - 1 : second + 1] = index[word], -1
                joined[ends_line] += 1
        return joined.total(), _notes(joined[True], joined[False], unknown)


def _notes(at_line_ends: int, at_spaces: int, unknown: int) -> list[str]:
    notes = []
    if at_line_ends:
        notes.append(f"Repaired {counted(at_line_ends, 'word')} that a hyphen split at the end of a line.")
    if at_spaces:
        notes.append(f"Repaired {counted(at_spaces, 'word')} that a hyphen and a space split, as in 'govern- ment'.")
    if unknown:
        notes.append(
            f"Took {counted(unknown, 'word')} with a hyphen at the end of a line as two words, since the corpus has "
            "the second half by itself, and never the whole."
        )
    return notes
