"""A corpus ready for counting: its vocabulary, its tokens as ids, its order, and the way back to its texts."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from socembed._compute.kernels import kernel, offsets
from socembed._compute.large import looked_up, tally
from socembed._compute.progress import Progress
from socembed.errors import InputError, Note, SocembedWarning, check_count, counted, listing, noted, warn
from socembed.text.numbering import NumberedTexts, Tokenizer, number_texts
from socembed.text.originals import Originals
from socembed.text.spellings import Respellings, find_respellings, runs_in
from socembed.text.stream import TokenStream
from socembed.text.tokenizer import DEFAULT, SOCIAL, Rules, normalize
from socembed.text.vocabulary import Vocabulary

SMALL_CORPUS = 200_000  # tokens: with fewer, vectors are poor, and few words have uses enough for a test
_SEGMENTED = Note("Text without spaces was cut into words by the dictionaries of ICU.", quotes_user=False)
_HASH_BASE = np.uint64(0x9E3779B97F4A7C15)  # any large odd number


@dataclass(frozen=True)
class TextOptions:
    """The arguments of `fit` that decide the tokens and the vocabulary."""

    tokenizer: Tokenizer | str | None = None
    stopwords: Sequence[str] = ()
    phrases: Sequence[str] = ()
    min_count: int = 1
    max_vocab: int | None = None
    repair: bool = True

    def __post_init__(self) -> None:
        check_count("min_count", self.min_count)
        if self.max_vocab is not None:
            check_count("max_vocab", self.max_vocab, 2)
        is_built_in = isinstance(self.tokenizer, str) and self.tokenizer in ("social", "icu")
        if not (self.tokenizer is None or is_built_in or callable(self.tokenizer)):
            raise InputError(
                f"tokenizer= takes 'social', 'icu' or a function from a string to its tokens, not {self.tokenizer!r}."
            )
        if not isinstance(self.repair, bool | np.bool_):
            raise InputError(f"repair={self.repair!r} must be True or False.")

    @property
    def function(self) -> Tokenizer | None:
        """The user's own tokeniser, if there is one."""
        return self.tokenizer if callable(self.tokenizer) else None


@dataclass(frozen=True)
class Order:
    """`documents` lists the documents' numbers in the order in which tests draw from them and merge them.

    Only a saved model may have a `seed`. Its test draws with that, and knows no repeated passages or misspellings.
    """

    documents: np.ndarray
    seed: int | None = None

    @cached_property
    def ranks(self) -> np.ndarray:
        """(documents,): each one's place in the order."""
        return np.argsort(self.documents)

    def lots(self, *key: int) -> np.random.Generator:
        """A fixed sequence of numbers that look random, for choices that must not follow the texts."""
        return np.random.default_rng([self.seed or 0, *key])

    def renumbered(self, codes: np.ndarray) -> np.ndarray:
        """The same groups of documents, numbered as they come in the order."""
        return np.asarray(pd.factorize(codes[self.documents])[0][self.ranks])


@dataclass(frozen=True)
class Corpus:
    """`tokens` has every token, as an id into `vocabulary.types`.

    With `keep_places`, a word outside the vocabulary keeps its place in a window. A corpus from a saved model has no
    texts `at_hand`, and may have their `checksums`. `notes` say what reading the texts found. `respellings` are
    for the tests' windows alone.
    """

    vocabulary: Vocabulary
    tokens: TokenStream
    order: Order
    keep_places: bool = False
    at_hand: Originals | None = None
    checksums: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    respellings: Respellings = field(default_factory=Respellings)

    @property
    def originals(self) -> Originals:
        if self.at_hand is None:
            raise InputError("This needs the original texts, and a saved model has only tokens. Pass data= to load().")
        return self.at_hand

    @cached_property
    def modelled(self) -> TokenStream:
        """The tokens of vocabulary words. As in word2vec, the gaps close."""
        return self.tokens.select(self.tokens.ids < self.vocabulary.size, self.vocabulary.size)

    @cached_property
    def stream(self) -> TokenStream:
        """The tokens that windows are formed on."""
        return self.tokens.select(self._in_stream()) if self.keep_places else self.modelled

    @cached_property
    def stream_positions(self) -> np.ndarray:
        """(stream's tokens,): the position of each in `tokens`."""
        numbered = np.arange(len(self.tokens.ids), dtype=np.int32 if len(self.tokens.ids) < 2**31 else np.int64)
        return numbered[self._in_stream()]

    @cached_property
    def window_ids(self) -> np.ndarray:
        """(types,): the word of `stream` as which each is read in a test's window, or -1 if the gap closes."""
        ids = np.arange(len(self.vocabulary.types), dtype=np.int32)
        ids[self.respellings.misspelled[0]] = self.respellings.misspelled[1]
        commonest = np.arange(len(ids), dtype=np.int32)
        commonest[self.respellings.split[0]] = self.respellings.split[1]
        return np.where(self._types_in_stream()[commonest[ids]], commonest[ids], -1)

    @cached_property
    def written_apart(self) -> tuple[np.ndarray, np.ndarray]:
        """Where two tokens begin that the windows read as one word, and that word."""
        starts, which = runs_in(self.tokens, self.respellings.joined)
        return starts, self.respellings.joined[2, which]

    def _in_stream(self) -> np.ndarray:
        return looked_up(self._types_in_stream(), self.tokens.ids)

    def _types_in_stream(self) -> np.ndarray:
        if not self.keep_places:
            return np.arange(len(self.vocabulary.types)) < self.vocabulary.size
        return np.array([word not in self.vocabulary.stopwords for word in self.vocabulary.types])

    def count_copies(self, clusters: np.ndarray) -> tuple[int, int]:
        """Documents that repeat an earlier one token for token, and how many of those are in another cluster."""
        first_cluster: dict[int, int] = {}
        copies = across = 0
        for ids, cluster in zip(np.split(self.tokens.ids, self.tokens.starts[1:-1]), clusters.tolist(), strict=True):
            key = hash(ids.tobytes())
            copies += key in first_cluster
            across += first_cluster.setdefault(key, cluster) != cluster
        return copies, across


def build_corpus(
    texts: Originals, options: TextOptions, progress: Progress, keep_places: bool = False, rules: Rules | None = None
) -> tuple[Corpus, np.ndarray]:
    """The corpus of the texts that have any words, and a mask (texts,) of those.

    `rules` are those of a saved model.
    """
    rules = rules or (SOCIAL if options.tokenizer == "social" else DEFAULT)
    rules = rules._replace(segments=rules.segments or options.tokenizer == "icu")
    numbered = number_texts(texts, options.function, progress, rules, options.repair)
    first, rules = rules, numbered.adapted_rules()
    has_twins = rules.letters and set(rules.letters[::2]) & set("".join(numbered.types))
    if has_twins or "I" in rules.letters.removeprefix(first.letters) or rules.segments != first.segments:
        with warnings.catch_warnings(action="ignore", category=SocembedWarning):  # they have been given
            numbered = number_texts(texts, options.function, Progress(), rules, options.repair)
    numbered = replace(numbered, rules=rules, notes=numbered.notes + [_SEGMENTED] * rules.segments)
    numbered = _join_phrases(numbered, options.phrases, options.function)
    stream = TokenStream(numbered.ids, numbered.starts, len(numbered.types))
    notes = list(numbered.notes)
    if "" in numbered.types and rules.reads_lists:
        stream = stream.padded_by(numbered.types.index(""))
        pads = counted(len(numbered.ids) - len(stream.ids), "empty token")
        notes.append(Note(f"Took {pads} as padding, which holds a place and is no word.", quotes_user=False))

    has_words = stream.lengths > 0
    if not has_words.any():
        raise InputError(f"Column {texts.column.name!r} has no text. Check that it holds words.")
    numbered = replace(numbered, ids=stream.ids, starts=offsets(stream.lengths[has_words]))
    stops = set(options.stopwords)
    if stops and rules.reads_lists:
        stops, stop_notes = _stop_tokens(numbered, options.stopwords, options.function)
        notes += stop_notes
    vocabulary, new_ids = build_vocabulary(numbered, options.min_count, options.max_vocab, stops)
    tokens = TokenStream(looked_up(new_ids, numbered.ids), numbered.starts, len(vocabulary.types), stream.pads)
    originals = replace(
        texts, column=texts.column[has_words], repaired=options.repair and numbered.normalized, rules=rules
    )
    by_rows = Order(np.arange(tokens.n_documents))
    return Corpus(vocabulary, tokens, by_rows, keep_places, originals, notes=notes), has_words


def _join_phrases(texts: NumberedTexts, phrases: Sequence[str], tokenizer: Tokenizer | None) -> NumberedTexts:
    """The texts with each run of a phrase's tokens as one token, with spaces inside. Longer phrases go first."""
    for phrase in phrases:
        if problem := texts.misreading(phrase):
            raise InputError(f"phrases= has {phrase!r}. {problem}")
    wanted = {tuple(texts.split(phrase, tokenizer)): phrase for phrase in phrases}
    if not wanted:
        return texts
    index = {word: position for position, word in enumerate(texts.types)}
    ids = texts.ids.copy()
    unseen = []
    for parts in sorted(wanted, key=len, reverse=True):
        starts = _phrase_starts(ids, texts.starts, [index.get(part) for part in parts])
        if len(starts) == 0:
            unseen.append(wanted[parts])
            continue
        ids[starts[:, None] + np.arange(len(parts))] = -1
        ids[starts] = index.setdefault(" ".join(parts), len(index))
    if unseen:
        warn(f"These phrases never occur, or only inside longer ones: {listing(unseen)}. Check their spelling.")
    return replace(texts, types=list(index), ids=ids).select(ids >= 0)


def _phrase_starts(ids: np.ndarray, bounds: np.ndarray, parts: list[int | None]) -> np.ndarray:
    """The positions in `ids`, (matches,), where `parts` begin in a row within one document, without overlaps."""
    if not parts or None in parts:
        return np.empty(0, np.int64)
    starts = np.flatnonzero(ids == parts[0])
    starts = starts[starts + len(parts) <= bounds[np.searchsorted(bounds, starts, side="right")]]
    for offset, part in enumerate(parts[1:], start=1):
        starts = starts[ids[starts + offset] == part]
    apart: list[int] = []
    for start in starts.tolist():
        if not apart or start >= apart[-1] + len(parts):
            apart.append(start)
    return np.array(apart, dtype=np.int64)


def _stop_tokens(
    texts: NumberedTexts, entries: Sequence[str], tokenizer: Tokenizer | None
) -> tuple[set[str], list[str]]:
    """The tokens to remove, and notes. An entry that is no token of the corpus goes through the tokeniser."""
    present = {texts.types[i] for i in np.flatnonzero(tally(texts.ids, len(texts.types)))}
    stops = set(entries)
    split, unmatched, misread = [], [], []
    for entry in dict.fromkeys(entries):
        if entry in present or (texts.normalized and normalize(entry, texts.rules).strip() in present):
            continue
        parts = texts.split(entry, tokenizer) if texts.normalized or tokenizer else [entry.strip()]
        tokens = [" ".join(parts)] if " ".join(parts) in present else parts  # one of the phrases, or its words
        if not tokens or not present.issuperset(tokens):
            unmatched.append(entry)
        elif texts.misreading(entry):  # not refused, since published lists have such entries
            misread.append((entry, tokens))
        else:
            stops.update(tokens)
            split += [entry] if len(tokens) > 1 else []
    notes = []
    removed = {normalize(word, texts.rules).strip() for word in stops}
    if unused := [entry for entry, tokens in misread if not removed.issuperset(tokens)]:
        message = f"Nothing was removed for the stop words {listing(unused, 6)}. {texts.misreading(unused[0])}"
        notes += noted(Note(message, "stopwords"))
    if split:
        message = f"The tokeniser splits the stop words {listing(split, 6)}, so each of their parts is one."
        notes.append(Note(f"{message} To remove only the whole, name it in phrases= too.", "stopwords"))
    if unmatched:
        message = f"Of the stop words, {len(unmatched):,} never occur: {listing(unmatched, 6)}."
        notes += noted(Note(f"{message} If they should, check their spelling and language.", "stopwords"))
    return stops, notes


def build_vocabulary(
    texts: NumberedTexts, min_count: int, max_vocab: int | None, stopwords: Iterable[str]
) -> tuple[Vocabulary, np.ndarray]:
    """The vocabulary, and the new id of each of `texts.types`, (types,), or -1 if it does not occur."""
    counts = tally(texts.ids, len(texts.types))
    stops = set(stopwords)
    if texts.normalized:
        stops |= {normalize(word, texts.rules).strip() for word in stops}
    eligible = (counts >= min_count) & np.array([word not in stops for word in texts.types], dtype=bool)
    size = int(eligible.sum()) if max_vocab is None else min(int(eligible.sum()), max_vocab)
    if size < 2:
        causes = "".join(f" {note}" for note in texts.notes)
        raise InputError(
            f"The vocabulary is {'empty' if size == 0 else 'a single word'}: of "
            f"{counted(int((counts > 0).sum()), 'distinct word')} in {counted(len(texts.ids), 'token')}, "
            f"{int((counts >= min_count).sum()):,} occur at least min_count={min_count} times"
            f"{f', and {size} of those are not stop words' if stops else ''}. "
            f"Lower min_count{', shorten stopwords' if stops else ''} or add text.{causes}"
        )
    # Ties go by spelling, so that the order of the rows does not decide the vocabulary.
    keys = list(zip((~eligible).tolist(), (-counts).tolist(), texts.types, strict=True))
    order = sorted(np.flatnonzero(counts).tolist(), key=keys.__getitem__)
    new_ids = np.full(len(texts.types), -1, np.int32)
    new_ids[order] = np.arange(len(order))
    types = [texts.types[i] for i in order]
    vocabulary = Vocabulary(
        types, counts[order], size, frozenset(stops), min_count, texts.normalized, texts.names, rules=texts.rules
    )
    return vocabulary, new_ids


def ready_for_tests(corpus: Corpus, columns: pd.DataFrame, repair: bool) -> Corpus:
    """The corpus with its order and, if it is to be repaired, its respellings. `columns` are the table's others."""
    corpus = replace(corpus, order=_order_by_content(corpus.tokens, columns))
    if not repair:
        return corpus
    return replace(corpus, respellings=find_respellings(corpus.tokens, corpus.vocabulary, columns))


def _order_by_content(tokens: TokenStream, columns: pd.DataFrame) -> Order:
    """The longest text first. Equal texts go by the table's other `columns`, from left to right."""
    hashes = _document_hashes(tokens.ids, tokens.starts)
    tied = pd.Series(hashes).duplicated(keep=False).to_numpy()
    tie_breaks = np.zeros(len(hashes), np.int64)
    if tied.any():
        rows = [repr(list(map(str, row))) for row in columns[tied].to_numpy(object)]
        tie_breaks[tied] = pd.factorize(np.array(rows, object), sort=True)[0]
    return Order(np.lexsort([tie_breaks, hashes, -tokens.lengths]))


@kernel
def _document_hashes(ids: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """A number of 64 bits for each document's tokens, (documents,). It decides the order, so it must never change."""
    hashes = np.empty(len(starts) - 1, np.uint64)
    for document in range(len(hashes)):
        value = np.uint64(0)
        for position in range(starts[document], starts[document + 1]):
            value = (value ^ (value >> np.uint64(29))) * _HASH_BASE + np.uint64(ids[position] + 1)
        hashes[document] = (value ^ (value >> np.uint64(29))) * _HASH_BASE
    return hashes
