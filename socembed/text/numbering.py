"""Turn texts into one array of token ids."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from socembed._compute.kernels import expand_ranges, offsets, one_ahead
from socembed._compute.large import read_back, scratch_errors, scratch_file, tally
from socembed._compute.progress import Progress
from socembed.errors import InputError
from socembed.text import repairs
from socembed.text.chunks import Chunks, split_texts
from socembed.text.hyphens import Breaks, Cut, cut_at_hyphens, worth_cutting
from socembed.text.originals import Originals
from socembed.text.signs import Sign, Survey, by_document
from socembed.text.stream import TokenStream
from socembed.text.tokenizer import DEFAULT, EARLIER_RULES, SOCIAL, is_unspaced, misreading, tokenize, tokenize_chunks
from socembed.text.word_classes import NameFinder

Tokenizer = Callable[[str], Iterable[str]]
_BATCH_CHARACTERS, _TOKEN_CHARACTERS = 2**23, 6


@dataclass(frozen=True)
class NumberedTexts:
    """Document `d` is `types[i] for i in ids[starts[d]:starts[d + 1]]`. Some types may not occur."""

    types: list[str]
    ids: np.ndarray
    starts: np.ndarray
    normalized: bool  # whether a built-in tokeniser made any of the tokens
    names: frozenset[str]  # of those, the ones that were capitalised like names
    rules: str = DEFAULT  # that tokeniser's
    notes: list[str] = field(default_factory=list)  # on what was repaired, and on what looks wrong

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    def split(self, text: str, tokenizer: Tokenizer | None) -> list[str]:
        """The tokens of a phrase or a stop word, made as those of the texts were."""
        if tokenizer is not None:
            return list(tokenizer(text))
        return tokenize(text, self.rules) if self.normalized else text.split()

    def misreading(self, text: str) -> str:
        """A message if `split` would make another word of it, or ''. The earlier rules let it do so."""
        is_checked = self.normalized and self.rules not in EARLIER_RULES
        return misreading(text, tokenize(text, self.rules), self.rules) if is_checked else ""

    def select(self, keep: np.ndarray) -> "NumberedTexts":
        """Only the tokens marked in `keep`, (tokens,)."""
        kept = TokenStream(self.ids, self.starts, len(self.types)).select(keep)
        return replace(self, ids=kept.ids, starts=kept.starts)


class _Encoder:
    """Numbers tokens in order of first appearance."""

    def __init__(self) -> None:
        self.index: defaultdict[Any, int] = defaultdict(itertools.count().__next__)

    def __call__(self, tokens: Iterable[Any]) -> np.ndarray:
        return np.fromiter(map(self.index.__getitem__, tokens), np.int32)


def number_texts(
    texts: Sequence[Any] | Originals,
    tokenizer: Tokenizer | None,
    progress: Progress,
    rules: str = DEFAULT,
    repair: bool = False,
) -> NumberedTexts:
    """The texts as token ids. Token lists are taken as they are.

    Strings go to the user's `tokenizer`, or else to the built-in one with these `rules`, and only then are repaired.
    """
    words, survey = _Encoder(), Survey()
    strings = _Strings(words, rules)
    reader = _Reader(strings, survey, repair and tokenizer is None, rules)
    lengths: list[int] = []
    has_strings = False

    with scratch_file() as file:
        for batch, chunks in one_ahead(lambda some: split_texts(_strings_in(some)), _batches(texts)):
            numbers = [number for number, text in enumerate(batch, len(lengths)) if isinstance(text, str)]
            has_strings = has_strings or len(numbers) > 0
            cuts = reader.inspect(_strings_in(batch), chunks)
            if tokenizer is None:
                encoded = iter(reader.encode(chunks, cuts, numbers))
                documents = [next(encoded) if isinstance(t, str) else _encode_text(t, None, words) for t in batch]
            else:
                documents = [_encode_text(text, tokenizer, words) for text in batch]
            lengths += map(len, documents)
            with scratch_errors():
                file.write(np.concatenate(documents).data)
            progress.advance(len(lengths) / len(texts))
        ids = read_back(file, np.int32)

    starts, normalized = offsets(np.array(lengths, np.int64)), has_strings and tokenizer is None
    numbered = NumberedTexts(_checked_types(words.index), ids, starts, normalized, strings.names(), rules)
    if normalized and repair and rules not in EARLIER_RULES:
        _check_spaced(numbered)
    if not has_strings:
        _inspect_tokens(numbered, survey)
    survey.count_odd_tokens(numbered.types, ids, starts)
    notes = survey.repair_notes(repaired=repair and normalized, wanted=repair)
    n_joined, hyphen_notes = reader.breaks.rejoin(numbered.types, ids, starts, strings.count_pairs, rules)
    if n_joined:
        numbered = numbered.select(ids >= 0)

    ignored = Sign.SOCIAL | Sign.LINKS if not normalized else Sign.SOCIAL if rules == SOCIAL else Sign(0)
    if notes and not (repair and normalized):  # the note on what was not repaired covers these
        ignored |= Sign.LOST_LETTERS
    notes += survey.notes(len(lengths), len(ids), ignored, strict=repair and rules not in EARLIER_RULES)
    return replace(numbered, notes=notes + hyphen_notes)


def _strings_in(batch: list[Any]) -> list[str]:
    return [text for text in batch if isinstance(text, str)]


def _batches(texts: Iterable[Any]) -> Iterator[list[Any]]:
    """Consecutive lists of texts, of about `_BATCH_CHARACTERS` each."""
    batch, size = [], 0
    for text in texts:
        batch.append(text)
        size += len(text) * (1 if isinstance(text, str) else _TOKEN_CHARACTERS)
        if size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _Strings:
    """Encodes strings with a built-in tokeniser.

    A corpus has far fewer distinct chunks between spaces than tokens, so each chunk is tokenised once.
    """

    def __init__(self, words: _Encoder, rules: str) -> None:
        self._words, self._chunks, self._rules = words, _Encoder(), rules
        self._finder = NameFinder()
        self._pieces: list[tuple[str, ...]] = []
        self._sizes, self._tokens = np.empty(0, np.int64), np.empty(0, np.int32)

    def __call__(self, batch: Chunks) -> list[np.ndarray]:
        """An array of token ids for each document of the batch."""
        numbers = self._chunks(batch.distinct)
        new = [batch.distinct[i] for i in np.flatnonzero(numbers >= len(self._pieces))]
        pieces = tokenize_chunks(new, self._rules)
        self._finder.add(new, numbers.astype(np.intp).take(batch.ids), batch.starts)
        self._pieces += pieces
        self._sizes = np.append(self._sizes, np.fromiter(map(len, pieces), np.int64))
        self._tokens = np.append(self._tokens, self._words(itertools.chain.from_iterable(pieces)))
        sizes = self._sizes[numbers]
        return batch.expanded(self._tokens[expand_ranges(offsets(self._sizes)[numbers], sizes)], sizes)

    def names(self) -> frozenset[str]:
        return self._finder.names(self._pieces)

    def count_pairs(self, pairs: set[tuple[str, str]]) -> dict[tuple[str, ...], int]:
        """How often each pair of tokens was a chunk by itself, as the two of 'well-being' are."""
        found: Counter[tuple[str, ...]] = Counter()
        for chunk in np.flatnonzero(self._sizes == 2).tolist():
            if self._pieces[chunk] in pairs:
                found[self._pieces[chunk]] += int(self._finder.uses[chunk])
        return found


class _Reader:
    """Looks for damage in batches of strings. With `repair`, it encodes the mended strings in place of those."""

    def __init__(self, strings: _Strings, survey: Survey, repair: bool, rules: str) -> None:
        self._strings, self._survey, self._repair, self._rules = strings, survey, repair, rules
        self.breaks = Breaks()

    def inspect(self, texts: list[str], chunks: Chunks) -> dict[int, Cut]:
        """Count the batch's damage. Returns the texts that must be split again, by their place in it."""
        signs, changed = self._survey.look(chunks), {}
        for place in np.flatnonzero(signs & Sign.REPAIRABLE.value).tolist():
            mended, kinds = repairs.repair(texts[place], self._rules)
            self._survey.repairs.update(kinds)
            if kinds and self._repair:
                changed[place] = mended
        if changed:
            signs[list(changed)] = self._survey.look(split_texts(list(changed.values())))
        self._survey.count(signs)
        self._survey.count_in_texts([changed.get(place, text) for place, text in enumerate(texts)], signs)
        if not self._repair:
            return {}
        hyphenated = np.flatnonzero(signs & Sign.HYPHEN.value).tolist()
        cuts = {place: cut_at_hyphens(changed.get(place, texts[place])) for place in hyphenated}
        return {place: Cut([text], []) for place, text in changed.items()} | worth_cutting(cuts, len(chunks.ids))

    def encode(self, chunks: Chunks, cuts: dict[int, Cut], numbers: list[int]) -> list[np.ndarray]:
        """An array of token ids for each text of the batch. `numbers` are the texts' own in the corpus."""
        documents = self._strings(chunks.emptied(list(cuts)))
        if cuts:
            encoded = iter(self._strings(split_texts([part for parts, _ in cuts.values() for part in parts])))
            for place, (parts, end_lines) in cuts.items():
                own = list(itertools.islice(encoded, len(parts)))
                documents[place] = np.concatenate(own)
                self.breaks.add(numbers[place], list(map(len, own)), end_lines)
        return documents


def _inspect_tokens(texts: NumberedTexts, survey: Survey) -> None:
    """Count the damage in lists of tokens."""
    signs = survey.look(split_texts(texts.types))
    survey.count(by_document(signs, texts.ids, texts.starts))
    kinds = {i: repairs.repair(texts.types[i])[1] for i in np.flatnonzero(signs & Sign.REPAIRABLE.value).tolist()}
    for kind in set().union(*kinds.values()):
        damaged = np.zeros(len(signs), np.uint16)
        damaged[[i for i, own in kinds.items() if kind in own]] = 1
        survey.repairs[kind] += int(by_document(damaged, texts.ids, texts.starts).sum())


def _encode_text(text: Any, tokenizer: Tokenizer | None, words: _Encoder) -> np.ndarray:
    """The token ids, (tokens,), of a list of tokens or of a string that the user's tokeniser splits."""
    tokens = tokenizer(text) if tokenizer and isinstance(text, str) else text
    if isinstance(tokens, str) or not isinstance(tokens, Iterable):
        raise InputError(f"tokenizer= must return a list of strings, but returned a {type(tokens).__name__}.")
    try:
        return words(tokens)
    except TypeError as error:
        raise InputError(
            f"A document must be one flat list of strings ({error}). Join lists of sentences into one list."
        ) from error


def _checked_types(index: Iterable[Any]) -> list[str]:
    """The distinct tokens as plain strings. A token of another type raises an error."""
    for token in index:
        if not isinstance(token, str):
            raise InputError(
                f"Tokens must be strings, but one is {token!r} ({type(token).__name__}). Convert each token with str()."
            )
    return [str(token) for token in index]


def _check_spaced(encoded: NumberedTexts) -> None:
    # Text that was segmented beforehand has short tokens; long ones are whole phrases.
    suspect = np.array([len(token) > 6 and is_unspaced(token) for token in encoded.types], dtype=bool)
    if suspect.any() and tally(encoded.ids, len(suspect)) @ suspect > 0.1 * len(encoded.ids):
        raise InputError(
            "Much of the text is in a script without spaces between words, so whole phrases would count as words. "
            "Pass a word segmenter as tokenizer=, or give lists of tokens. To fit it as it is, pass repair=False."
        )
