"""Turn texts into one array of token ids.

A corpus has far fewer distinct chunks between white space than tokens. So strings are split into chunks first, and
each distinct chunk is searched for damage and tokenised once.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute

from socembed._compute.interrupts import collector_paused
from socembed._compute.kernels import kernel, offsets, one_ahead
from socembed._compute.large import read_back, scratch_errors, scratch_file, tally
from socembed._compute.progress import Progress
from socembed.errors import InputError
from socembed.text import repairs
from socembed.text.damage import Sign, Survey, by_document, signs_of
from socembed.text.folding import letters_of
from socembed.text.kinds import NameFinder
from socembed.text.originals import Originals
from socembed.text.stream import TokenStream
from socembed.text.tokenizer import DEFAULT, Rules, is_whole_phrase, misreading, tokenize, tokenize_chunks

Tokenizer = Callable[[str], Iterable[str]]
Split = tuple[list[bytes], TokenStream]  # the distinct chunks of some texts, and the texts as a stream of those
_BATCH_CHARACTERS, _TOKEN_CHARACTERS = 2**23, 6
_UNSEGMENTED = 0.03  # of the tokens


@dataclass(frozen=True)
class NumberedTexts:
    """Document `d` is `types[i] for i in ids[starts[d]:starts[d + 1]]`. Some types may not occur."""

    types: list[str]
    ids: np.ndarray
    starts: np.ndarray
    normalized: bool  # whether a built-in tokeniser made any of the tokens
    names: frozenset[str]  # of those, the ones that were capitalised like names
    rules: Rules = DEFAULT  # that tokeniser's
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
        """A message if `split` would make another word of it, or ''."""
        is_checked = self.normalized and self.rules.thorough
        return misreading(text, tokenize(text, self.rules), self.rules) if is_checked else ""

    def adapted_rules(self) -> Rules:
        """The rules with what these tokens show: which letters the corpus writes, and whether it lacks spaces."""
        if not (self.normalized and self.rules.folds):
            return self.rules
        counts = zip(self.types, tally(self.ids, len(self.types)).tolist(), strict=True)
        beyond_ascii = {word: count for word, count in counts if not word.isascii()}
        n_phrases = sum(count for word, count in beyond_ascii.items() if is_whole_phrase(word))
        letters = self.rules.letters or letters_of(beyond_ascii, len(self.ids))
        return self.rules._replace(
            letters=letters, segments=self.rules.segments or n_phrases > _UNSEGMENTED * len(self.ids)
        )

    def select(self, keep: np.ndarray) -> "NumberedTexts":
        """Only the tokens marked in `keep`, (tokens,)."""
        kept = TokenStream(self.ids, self.starts, len(self.types)).select(keep)
        return replace(self, ids=kept.ids, starts=kept.starts)


@collector_paused()
def number_texts(
    texts: Sequence[Any] | Originals,
    tokenizer: Tokenizer | None,
    progress: Progress,
    rules: Rules = DEFAULT,
    repair: bool = False,
) -> NumberedTexts:
    """The texts as token ids. Token lists are taken as they are.

    Strings go to the user's `tokenizer`, or else to the built-in one with these `rules`, and only then are repaired.
    """
    words = _Numbers()
    reader = _StringReader(words, rules, repair and tokenizer is None)
    starts = [0]
    breaks: dict[int, bool] = {}  # the position of the token after each cut at a hyphen, and whether that ends a line
    has_strings = False
    with scratch_file() as file:
        for batch, split in one_ahead(lambda some: split_texts(_strings_in(some)), _batches(texts)):
            has_strings = has_strings or split[1].n_documents > 0
            chunks, cuts = reader.read(_strings_in(batch), split)
            encoded = iter(reader.tokenize(chunks) if tokenizer is None else [])
            documents = []
            for text in batch:
                is_built_in = isinstance(text, str) and tokenizer is None
                parts = [next(encoded) if is_built_in else _numbered_tokens(text, tokenizer, words)]
                position = starts[-1] + len(parts[0])
                for ends_line in next(cuts) if is_built_in else []:
                    parts.append(next(encoded))
                    if len(parts[-2]) and len(parts[-1]):
                        breaks[position] = ends_line
                    position += len(parts[-1])
                documents += parts
                starts.append(position)
            with scratch_errors():
                file.write(np.concatenate(documents).data)
            progress.advance((len(starts) - 1) / len(texts))
        ids = read_back(file, np.int32)

    types = _checked_types(words.index)
    stream = TokenStream(ids, np.array(starts), len(types))
    normalized = has_strings and tokenizer is None
    if not has_strings:
        reader.survey.count_lists(types, stream)
    notes = _damage_notes(reader.survey, types, stream, normalized, rules, repair)
    notes += repairs.rejoin_words(types, stream.ids, breaks, reader.compounds() if breaks else Counter(), rules)
    numbered = NumberedTexts(types, stream.ids, stream.starts, normalized, reader.names(), rules, notes)
    return numbered.select(stream.ids >= 0) if breaks else numbered


def _damage_notes(
    survey: Survey, types: list[str], stream: TokenStream, normalized: bool, rules: Rules, repair: bool
) -> list[str]:
    """The notes on damage. With `repair`, what cannot be mended is refused, unless a saved model was fitted to it."""
    strict = repair and rules.thorough
    survey.count_odd_tokens(types, stream)
    notes = survey.repair_notes(repaired=repair and normalized, wanted=repair)
    ignored = Sign(0) if normalized else Sign.SOCIAL | Sign.LINKS
    if rules.social:
        ignored |= Sign.SOCIAL
    if notes and not (repair and normalized):  # the note on what was not repaired covers these
        ignored |= Sign.LOST_LETTERS
    return notes + survey.notes(stream, ignored, strict)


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


def split_texts(texts: Sequence[str]) -> Split:
    """Split at ASCII white space, without a Python object for every piece. The tokeniser splits further."""
    # By way of bytes, since Arrow refuses a string with half of a surrogate pair, which scraped text can have.
    stripped = (text.encode("utf-8", "surrogatepass").strip() for text in texts)
    strings = pa.array([text or None for text in stripped], pa.large_binary()).view(pa.large_string())
    lists = compute.ascii_split_whitespace(strings)
    numbered = lists.flatten().dictionary_encode()
    distinct = numbered.dictionary.view(pa.large_binary()).to_numpy(zero_copy_only=False).tolist()
    return distinct, TokenStream(numbered.indices.to_numpy(), lists.offsets.to_numpy().astype(np.int64), len(distinct))


class _Numbers:
    """Numbers tokens or chunks in order of first appearance."""

    def __init__(self) -> None:
        self.index: defaultdict[Any, int] = defaultdict(itertools.count().__next__)

    def __call__(self, tokens: Iterable[Any]) -> np.ndarray:
        return np.fromiter(map(self.index.__getitem__, tokens), np.int32)


class _StringReader:
    """Takes batches of strings: counts their damage, mends it if it is to `repair`, and tokenises their chunks."""

    def __init__(self, words: _Numbers, rules: Rules, repair: bool) -> None:
        self.survey = Survey()
        self._words, self._rules, self._repair = words, rules, repair
        self._finder = NameFinder()
        self._numbers = _Numbers()
        # For each distinct chunk so far: its spelling, its signs of damage, its tokens, and how many those are.
        self._chunks: list[str] = []
        self._signs = np.empty(0, np.uint8)
        self._tokens: list[tuple[str, ...]] = []
        self._sizes = np.empty(0, np.int64)
        self._token_ids = np.empty(0, np.int32)  # of all those tokens, in a row

    def read(self, texts: list[str], split: Split) -> tuple[TokenStream, Iterator[list[bool]]]:
        """The stream of chunks, and for each text whether each of its cuts at a hyphen ends a line.

        Each part of a text that was cut is a document of the stream.
        """
        chunks = self._numbered(split)
        n_chunks = len(chunks.ids)
        signs = by_document(self._signs, chunks)
        mended = list(texts)
        for place in np.flatnonzero(signs & Sign.REPAIRABLE.value).tolist():
            mended[place], kinds = repairs.repair(texts[place], self._rules)
            self.survey.repairs.update(kinds)
        if self._repair and mended != texts:
            texts = mended
            chunks = self._numbered(split_texts(texts))
            signs = by_document(self._signs, chunks)
        self.survey.count_strings(texts, signs)
        hyphenated = np.flatnonzero(signs & Sign.HYPHEN.value).tolist() if self._repair else []
        cuts = repairs.cut_at_hyphens({place: texts[place] for place in hyphenated}, n_chunks, self._rules)
        all_cuts = [cuts.get(place, ([text], [])) for place, text in enumerate(texts)]
        if cuts:
            chunks = self._numbered(split_texts([part for parts, _ in all_cuts for part in parts]))
        return chunks, (end_lines for _, end_lines in all_cuts)

    def _numbered(self, split: Split) -> TokenStream:
        """The stream with the corpus's numbers for its chunks, in place of the batch's."""
        distinct, stream = split
        numbers = self._numbers(distinct)
        new = [distinct[i].decode("utf-8", "surrogatepass") for i in np.flatnonzero(numbers >= len(self._chunks))]
        self._chunks += new
        self._signs = np.append(self._signs, signs_of(new))
        return TokenStream(numbers.take(stream.ids), stream.starts, len(self._chunks))

    def tokenize(self, chunks: TokenStream) -> list[np.ndarray]:
        """An array of token ids for each document of a stream of chunks."""
        new = self._chunks[len(self._tokens) :]
        self._finder.add(new, chunks)
        tokens = tokenize_chunks(new, self._rules)
        self._tokens += tokens
        self._sizes = np.append(self._sizes, np.fromiter(map(len, tokens), np.int64))
        self._token_ids = np.append(self._token_ids, self._words(itertools.chain.from_iterable(tokens)))
        ids = np.empty(chunks.counts @ self._sizes, np.int32)
        ends = _expand(chunks.ids, chunks.starts, self._token_ids, offsets(self._sizes), ids)
        return [ids[start:stop] for start, stop in itertools.pairwise([0, *ends.tolist()])]

    def names(self) -> frozenset[str]:
        return self._finder.names(self._chunks[: len(self._tokens)], self._tokens)

    def compounds(self) -> Counter[tuple[str, ...]]:
        """How often each pair of tokens was a chunk by itself, as the two of 'well-being' are."""
        found: Counter[tuple[str, ...]] = Counter()
        for chunk in np.flatnonzero(self._sizes == 2).tolist():
            found[self._tokens[chunk]] += int(self._finder.counts[0, chunk])
        return found


@kernel
def _expand(chunks: np.ndarray, starts: np.ndarray, tokens: np.ndarray, firsts: np.ndarray, ids: np.ndarray) -> Any:
    """Fill `ids` with `tokens[firsts[c]:firsts[c + 1]]` for each `c` of `chunks`. Returns where each document ends."""
    ends = starts[1:].copy()
    done = 0
    for document in range(len(ends)):
        for chunk in chunks[starts[document] : starts[document + 1]]:
            for token in range(firsts[chunk], firsts[chunk + 1]):
                ids[done] = tokens[token]
                done += 1
        ends[document] = done
    return ends


def _numbered_tokens(text: Any, tokenizer: Tokenizer | None, words: _Numbers) -> np.ndarray:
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
