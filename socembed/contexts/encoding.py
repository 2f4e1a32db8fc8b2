"""Run an encoder over the uses that have no vector yet."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from time import monotonic

import numpy as np

from socembed._compute.interrupts import safely_interrupted
from socembed._compute.progress import LONG, progress_bar
from socembed.contexts.encoder import Encoder, EncodingFunction, is_function, model_name
from socembed.contexts.excerpts import excerpt_ranges, excerpts
from socembed.contexts.store import Store, use_keys, use_ranges
from socembed.errors import InputError, warn
from socembed.text.corpus import Corpus
from socembed.text.places import Passage

Batches = Callable[[list[Passage]], Iterator[tuple[np.ndarray, np.ndarray]]]

_WARN_FROM = 1800  # seconds
_TRIALS, _TRIAL_SIZE = 2, 8  # the first may include warming up
_SORTED_TOGETHER = 2048  # passages
_FUNCTION_BATCH = 64


def shares_passages(encoder: Encoder) -> bool:
    """Whether one reading of a passage serves all the uses in it."""
    return not is_function(encoder) and encoder.marks is None


@safely_interrupted()
def encode(encoder: Encoder, corpus: Corpus, keys: np.ndarray, store: Store, show: bool) -> None:
    """Add the vectors of the uses with these `keys` to the `store`, batch by batch, so an interrupt loses one batch."""
    _check_source(encoder, corpus, store)
    batches = _batches(encoder, store)
    corpus = _readable(corpus, store)
    readings = use_keys(excerpt_ranges(corpus, use_ranges(keys), encoder.window)) if shares_passages(encoder) else keys
    order = np.argsort(readings, kind="stable")
    keys, reading = keys[order], np.unique(readings[order], return_inverse=True)[1]
    n_readings, trials_end = int(reading[-1]) + 1, _TRIALS * _TRIAL_SIZE
    firsts = [*range(0, trials_end, _TRIAL_SIZE), *range(trials_end, n_readings, _SORTED_TOGETHER)]
    parts = [part for part in np.split(keys, np.searchsorted(reading, firsts[1:])) if len(part)]

    done = 0
    seconds: list[float] = []
    with progress_bar(show, LONG) as progress:
        progress.stage(f"Encoding {len(keys):,} uses", 100)
        for number, part in enumerate(parts):
            if number == _TRIALS:
                _warn_if_long(len(keys), min(seconds) * n_readings / _TRIAL_SIZE)
            passages, begun = excerpts(corpus, use_ranges(part), encoder.window), monotonic()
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


def _batches(encoder: Encoder, store: Store) -> Batches:
    if callable(encoder.model):
        return partial(_function_batches, encoder.model, store)
    from socembed.contexts.transformer import loaded

    return loaded(replace(encoder, max_uses=None)).batches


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


def _warn_if_long(n_uses: int, seconds: float) -> None:
    if seconds >= _WARN_FROM:
        warn(
            f"Encoding these {n_uses:,} uses will take about {seconds / 3600:.1f} hours here. You can interrupt it, "
            "and what is done is kept. For less, name the words in words=, lower top= or se.Encoder(max_uses=), or "
            "use a GPU."
        )
