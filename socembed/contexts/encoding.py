"""Run an encoder over the uses that have no vector yet, each in its passage, and keep the vectors."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from time import monotonic

import numpy as np

from socembed._compute import large
from socembed._compute.interrupts import safely_interrupted
from socembed._compute.progress import LONG, progress_bar
from socembed.contexts.encoder import Encoder, EncodingFunction, is_function, model_name
from socembed.errors import InputError, counted, warn
from socembed.text.corpus import Corpus
from socembed.text.places import Passage, locate, whole_text

Batches = Callable[[list[Passage]], Iterator[tuple[np.ndarray, np.ndarray]]]

_WARN_FROM = 1800  # seconds
_TRIALS, _TRIAL_SIZE = 2, 8  # the first may include warming up
_SORTED_TOGETHER = 2048  # passages
_FUNCTION_BATCH = 64
_EDGE = 8  # the most characters that a passage takes in at each end, to reach white space
_TO_SPACE = re.compile(r"\S*")
_LENGTHS = 2**12  # no phrase has as many tokens


def use_keys(ranges: np.ndarray) -> np.ndarray:
    """(uses,): a number for each of the `ranges` (2, uses) of tokens. They sort as the uses stand in the corpus."""
    starts, stops = ranges.astype(np.int64)
    return np.asarray(starts * _LENGTHS + stops - starts)


def text_keys(corpus: Corpus) -> np.ndarray:
    """(documents,): the keys of the whole texts, which are those of empty ranges at their starts."""
    return use_keys(np.tile(corpus.tokens.starts[:-1], (2, 1)))


def use_ranges(keys: np.ndarray) -> np.ndarray:
    starts, lengths = np.divmod(keys, _LENGTHS)
    return np.array([starts, starts + lengths])


class Store:
    """Vectors by their uses' keys, as the encoder gave them. Many are kept on disk.

    `from_texts` says whether they come from the original texts or from the tokens. The two must never be mixed.
    """

    def __init__(self, from_texts: bool) -> None:
        self.from_texts = from_texts
        self._rows: dict[int, int] = {}
        self._vectors = np.empty((0, 0), np.float32)

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def keys(self) -> np.ndarray:
        return np.fromiter(self._rows, np.int64, len(self))

    @property
    def vectors(self) -> np.ndarray:
        """(uses, dim), in the order of `keys`."""
        return self._vectors[: len(self)]

    def missing(self, keys: np.ndarray) -> np.ndarray:
        """Those without a vector, once each and in order."""
        return np.unique(np.array([key for key in keys.tolist() if key not in self._rows], np.int64))

    def get(self, keys: np.ndarray) -> np.ndarray:
        """(keys, dim): a copy of their vectors."""
        return self._vectors[np.array([self._rows[key] for key in keys.tolist()], np.int64)]

    def add(self, keys: np.ndarray, vectors: np.ndarray) -> None:
        """The keys must be new. They are entered last, so an interrupt leaves none without its vector."""
        first, stop = len(self), len(self) + len(keys)
        if stop > len(self._vectors):
            capacity, dim = max(stop, 2 * first), vectors.shape[1]
            grown = large.zeros(capacity * dim, np.float32).reshape(capacity, dim)
            if first:
                grown[:first] = self.vectors
            self._vectors = grown
        self._vectors[first:stop] = vectors
        self._rows.update(zip(keys.tolist(), range(first, stop), strict=True))


def shares_passages(encoder: Encoder) -> bool:
    """Whether one reading of a passage serves all the uses in it."""
    return not is_function(encoder) and encoder.marks is None


@safely_interrupted()
def encode(encoder: Encoder, corpus: Corpus, keys: np.ndarray, store: Store, show: bool) -> None:
    """Add the vectors with these `keys`, all of uses or all of texts, to the `store`. An interrupt loses one batch."""
    _check_source(encoder, corpus, store)
    are_texts = keys[0] % _LENGTHS == 0
    batches, corpus, readings = _batches(encoder, store, are_texts), _readable(corpus, store), keys
    if shares_passages(encoder) and not are_texts:
        readings = use_keys(excerpt_ranges(corpus, use_ranges(keys), encoder.window))
    order = np.argsort(readings, kind="stable")
    keys, reading = keys[order], np.unique(readings[order], return_inverse=True)[1]
    n_readings, trials_end = int(reading[-1]) + 1, _TRIALS * _TRIAL_SIZE
    firsts = [*range(0, trials_end, _TRIAL_SIZE), *range(trials_end, n_readings, _SORTED_TOGETHER)]
    parts = [part for part in np.split(keys, np.searchsorted(reading, firsts[1:])) if len(part)]

    done, what = 0, counted(len(keys), "text" if are_texts else "use")
    seconds: list[float] = []
    with progress_bar(show, LONG) as progress:
        progress.stage(f"Encoding {what}", 100)
        for number, part in enumerate(parts):
            if number == _TRIALS:
                _warn_if_long(what, min(seconds) * n_readings / _TRIAL_SIZE)
            passages = _texts(corpus, part) if are_texts else excerpts(corpus, use_ranges(part), encoder.window)
            begun = monotonic()
            for uses, vectors in batches(passages):
                _check_finite(vectors, passages, uses)
                store.add(part[uses], vectors)
                done += len(uses)
                progress.advance(done / len(keys))
            seconds.append(monotonic() - begun)


def _check_source(encoder: Encoder, corpus: Corpus, store: Store) -> None:
    if is_function(encoder) and not callable(encoder.model):
        raise InputError(
            f"This needs uses that are not in the saved model, and a file cannot hold its encoder, the function "
            f"{model_name(encoder)}. Use load(path, data=...).update(encoder=se.Encoder(function))."
        )
    if store.from_texts and corpus.at_hand is None and len(store):
        raise InputError(
            "This needs uses that were not encoded before the model was saved. The others were read in the original "
            "texts, and a saved model has only tokens. Pass data= to load(), or name the encoded words in words=."
        )


def _readable(corpus: Corpus, store: Store) -> Corpus:
    """The corpus, without its texts if the store's vectors come from tokens. An empty store can still turn to those."""
    if store.from_texts and corpus.at_hand is None:
        warn(
            "A saved model has only tokens, so the encoder reads those, without capitals or punctuation. For the "
            "results of the original texts, pass data= to load()."
        )
        store.from_texts = False
    return corpus if store.from_texts else replace(corpus, at_hand=None)


def _batches(encoder: Encoder, store: Store, are_texts: bool) -> Batches:
    if callable(encoder.model):
        return partial(_function_batches, encoder.model, store)
    from socembed.contexts.transformer import loaded

    model = loaded(replace(encoder, max_uses=None, space=None), are_texts)
    return model.text_batches if are_texts else model.batches


def _function_batches(
    function: EncodingFunction, store: Store, passages: list[Passage]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for first in range(0, len(passages), _FUNCTION_BATCH):
        batch = passages[first : first + _FUNCTION_BATCH]
        given = function([passage.text for passage in batch], [(passage.start, passage.end) for passage in batch])
        yield first + np.arange(len(batch)), _checked_array(given, len(batch), store.vectors.shape[1])


def _checked_array(given: object, n_uses: int, dim: int) -> np.ndarray:
    """`dim` is 0 until it is known."""
    wanted = f"The encoder's function must return an array of numbers (uses, dim), here ({n_uses}, {dim or 'dim'})"
    try:
        with np.errstate(over="ignore"):
            vectors = np.asarray(given, np.float32)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{wanted}, but its {type(given).__name__} cannot be made one: {error}") from error
    if vectors.ndim != 2 or vectors.size == 0 or vectors.shape != (n_uses, dim or vectors.shape[1]):
        raise InputError(f"{wanted}, but it returned {'None' if given is None else vectors.shape}.")
    return vectors


def _check_finite(vectors: np.ndarray, passages: list[Passage], uses: np.ndarray) -> None:
    if len(bad := uses[~np.isfinite(vectors).all(axis=1)]):
        raise InputError(
            f"The encoder gave NaN or infinity for {passages[bad[0]].marked()!r}. A function must give numbers for any "
            "word. A model may overflow at half precision: use se.Encoder(model, device='cpu')."
        )


def _warn_if_long(what: str, seconds: float) -> None:
    if seconds >= _WARN_FROM:
        warn(
            f"Encoding these {what} will take about {seconds / 3600:.1f} hours here. You can interrupt it, "
            "and what is done is kept. For less, name the words in words=, lower top= or se.Encoder(max_uses=), or "
            "use a GPU."
        )


def excerpt_ranges(corpus: Corpus, uses: np.ndarray, window: int) -> np.ndarray:
    """(2, uses): where each one's passage starts and stops in `corpus.tokens`, as `uses` (2, uses) has the use.

    It depends on the use's place alone, and neighbours share it. A document is cut into blocks of `window` tokens.
    A use's passage is its block with one more on each side, moved
    inward at the document's ends.
    """
    bounds = corpus.tokens.starts
    documents = corpus.tokens.documents_at(uses[0])
    first, last = bounds[documents], bounds[documents + 1]
    block = first + (uses[0] - first) // window * window
    starts = np.maximum(np.minimum(block - window, last - 3 * window), first)
    stops = np.maximum(starts + 3 * window, uses[1] + window)  # a phrase may reach out of its block
    return np.array([starts, np.minimum(stops, last)])


def excerpts(corpus: Corpus, uses: np.ndarray, window: int) -> list[Passage]:
    """The passages of `uses` (2, uses). That is quickest when a document's uses come together."""
    documents = corpus.tokens.documents_at(uses[0])
    ranges = np.vstack([uses, excerpt_ranges(corpus, uses, window)]) - corpus.tokens.starts[documents]
    found, current = [], -1
    for document, (use_start, use_stop, start, stop) in zip(documents.tolist(), ranges.T.tolist(), strict=True):
        if document != current:
            current, (text, spans) = document, locate(corpus, document)
        begin, end = int(spans[start:stop].min()), int(spans[start:stop].max())
        begin -= _to_space(text[max(begin - _EDGE, 0) : begin][::-1])
        end += _to_space(text[end : end + _EDGE])
        found.append(Passage(text[begin:end], int(spans[use_start, 0]) - begin, int(spans[use_stop - 1, 1]) - begin))
    return found


def _texts(corpus: Corpus, keys: np.ndarray) -> list[Passage]:
    texts = (whole_text(corpus, document) for document in corpus.tokens.documents_at(use_ranges(keys)[0]).tolist())
    return [Passage(text, 0, len(text)) for text in texts]


def _to_space(text: str) -> int:
    return len(_TO_SPACE.findall(text)[0])
