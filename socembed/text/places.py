"""Where the uses of a target stand in a corpus."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from socembed.text.corpus import Corpus
from socembed.text.stream import TokenStream, evenly
from socembed.text.targets import Target, find_forms


@dataclass(frozen=True)
class Places:
    """Use `i` is in `documents[i]`, and fills `starts[i]:stops[i]` of `corpus.stream`. All three are (uses,).

    That range is empty for a word that the stream lacks. `own` has the ids of the target's single words.
    A concept's places have `in_text` (2, uses), their ranges in `corpus.tokens`. Where the uses were drawn from
    more, `weights` (uses,) has the inverse of each one's chance.
    """

    documents: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    own: np.ndarray
    in_text: np.ndarray | None = None
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Places":
        in_text = None if self.in_text is None else self.in_text[:, chosen]
        weights = None if self.weights is None else self.weights[chosen]
        return Places(self.documents[chosen], self.starts[chosen], self.stops[chosen], self.own, in_text, weights)

    def in_order(self, corpus: Corpus, limit: int | None = None) -> "Places":
        """The uses as their documents come in the corpus's `order`; at most `limit` of them, evenly spaced."""
        order = np.argsort(corpus.order.ranks[self.documents], kind="stable")
        return self[order if limit is None else evenly(order, limit)]

    def token_ranges(self, corpus: Corpus) -> np.ndarray:
        """(2, uses): where each use starts and stops in `corpus.tokens`."""
        if self.in_text is not None:
            return self.in_text
        starts = corpus.stream_positions[self.starts].astype(np.int64)
        return np.array([starts, starts + 1])


def places_at(stream: TokenStream, positions: np.ndarray, own: Sequence[int] = ()) -> Places:
    """The places of single tokens of the stream."""
    return Places(stream.documents_at(positions), positions, positions + 1, np.array(own, np.int64))


def find_places(corpus: Corpus, target: Target) -> Places:
    """The target's uses in all documents, in order."""
    if (word := target.word(corpus.vocabulary.size)) is not None:
        return places_at(corpus.stream, corpus.stream.occurrences(word), [word])
    starts, which = find_forms(corpus.tokens, target.forms)
    in_text = np.array([starts, starts + np.array([len(form) for form in target.forms])[which]])
    documents = np.searchsorted(corpus.tokens.starts, starts, side="right") - 1
    own = [form[0] for form in target.forms if len(form) == 1 and form[0] < corpus.stream.n_words]
    in_stream = np.searchsorted(corpus.stream_positions, in_text.astype(corpus.stream_positions.dtype))
    return Places(documents, in_stream[0], in_stream[1], np.array(own, np.int64), in_text)


def joined_places(corpus: Corpus, first: Places, second: Places) -> Places:
    """The first's uses, then the second's."""
    in_text = weights = None
    if first.weights is not None or second.weights is not None:
        weights = np.concatenate([np.ones(len(own)) if own.weights is None else own.weights for own in (first, second)])
    if first.in_text is not None or second.in_text is not None:
        in_text = np.hstack([first.token_ranges(corpus), second.token_ranges(corpus)])
    return Places(
        np.concatenate([first.documents, second.documents]),
        np.concatenate([first.starts, second.starts]),
        np.concatenate([first.stops, second.stops]),
        np.concatenate([first.own, second.own]),
        in_text,
        weights,
    )
