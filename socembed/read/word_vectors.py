"""A user's word vectors: match them to a corpus's words, and read and write the formats of GloVe and word2vec."""

import io
import itertools
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from socembed._compute.files import PathLike, as_path, atomic_write, existing
from socembed.contexts.encoder import Encoder
from socembed.errors import InputError, counted, listing, warn
from socembed.read.opening import GUESSED, find_encoding, guessed_encoding, sample_of, unpacked
from socembed.read.stata_spss_r import r_matrix
from socembed.text.tokenizer import normalize
from socembed.text.vocabulary import Vocabulary

_HEADER = re.compile(rb"\s*(\d+)[ \t]+(\d+)\s*")
_NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_MODEL_NAME, _SUFFIX = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?"), re.compile(r"\.[A-Za-z][A-Za-z0-9]*$")
_TAGGED = re.compile(r"(.+)[_|/]([A-Z][A-Z0-9$]{0,5})")
_LEAST_COVERAGE = 0.2  # of the tokens. Another language's vectors cover about a tenth


@dataclass(frozen=True)
class GivenVectors:
    """The `source` that `vectors=` names, for the texts that have this `vocabulary`."""

    source: Any
    vocabulary: Vocabulary
    device: str = "auto"

    @classmethod
    def of(cls, source: Any, vocabulary: Vocabulary, device: str = "auto") -> "GivenVectors":
        """A file becomes a `Path`, so a string that remains is a model's name or folder."""
        if isinstance(source, str | os.PathLike):
            source = os.fspath(source) if is_model(source) else existing(source).absolute()
        return cls(source, vocabulary, device)

    def of_corpus(self) -> np.ndarray:
        """(types, dim). Vectors that cover hardly any of the text are refused."""
        table, counts = self(self.vocabulary.types), self.vocabulary.type_counts
        is_counted = np.array([word not in self.vocabulary.stopwords for word in self.vocabulary.types])
        share = counts @ (table.any(axis=1) & is_counted) / (counts @ is_counted)
        if share < _LEAST_COVERAGE:
            lacking = itertools.compress(self.vocabulary.types, ~table.any(axis=1) & is_counted)
            raise InputError(
                f"vectors= has {f'only {share:.0%}' if share else 'none'} of the texts' words, and lacks "
                f"{listing(itertools.islice(lacking, 5))}. Check that it is indexed by word, and has the texts' "
                "language and letter case."
            )
        return table

    def __call__(self, words: list[str]) -> np.ndarray:
        """(words, dim), with zeros where the source has none.

        A word that lacks a vector under its own spelling takes the first that the tokeniser would spell alike.
        """
        if isinstance(self.source, str):
            return _from_model(Encoder(self.source, device=self.device), words)
        positions, vocabulary = {word: place for place, word in enumerate(dict.fromkeys(words))}, self.vocabulary

        tagged: list[str] = []

        def spelled(word: str) -> str:
            word = normalize(word, vocabulary.rules) if vocabulary.normalized else word
            return word if word in positions else word.replace("_", " ")

        def wanted(word: str) -> bool:
            if (match := _TAGGED.fullmatch(word)) and spelled(word) not in positions and spelled(match[1]) in positions:
                tagged.append(word)
            return word in positions or spelled(word) in positions

        given = _as_frame(read_vectors(self.source, wanted) if isinstance(self.source, Path) else self.source)
        given = given[np.array([isinstance(word, str) and wanted(word) for word in given.index], bool)]
        if len(set(tagged)) > len(given):
            raise InputError(
                f"vectors= has a word class after each word, as in {listing(tagged, 2)}, and the texts have none. Give "
                "texts that are tagged alike; or read the vectors with gensim, and keep one for each bare word."
            )
        if len(twice := given.index[given.index.duplicated()].unique()):
            warn(f"vectors= repeats {counted(len(twice), 'word')} ({listing(twice, 3)}). The first of each is used.")
        values = given.to_numpy(np.float32, na_value=np.nan)
        if len(faulty := given.index[~np.isfinite(values).all(axis=1)]):
            raise InputError(f"vectors= has missing or infinite values for {listing(faulty, 5)}. Drop them.")
        table = np.zeros((len(positions), values.shape[1]), np.float32)
        for spelling in (spelled, str):  # later writes win: exact spellings, and within those the first
            for word, vector in zip(given.index[::-1], values[::-1], strict=True):
                if spelling(word) in positions:
                    table[positions[spelling(word)]] = vector
        return table[[positions[word] for word in words]]


def is_model(source: PathLike) -> bool:
    """Whether it is a model's folder, or else is no file and looks like a name on Hugging Face."""
    if (path := as_path(source)).exists():
        return (path / "config.json").exists()
    return isinstance(source, str) and bool(_MODEL_NAME.fullmatch(source)) and not _SUFFIX.search(source)


def _from_model(encoder: Encoder, words: list[str]) -> np.ndarray:
    from socembed.contexts.transformer import resolved, word_vectors

    return word_vectors(resolved(encoder), words)


def _as_frame(source: Any) -> pd.DataFrame:
    """The vectors of a DataFrame, a gensim object or another fit, as a numeric table indexed by word."""
    source = getattr(source, "wv", source) if not isinstance(source, pd.DataFrame) else source  # a gensim model
    if isinstance(source, pd.DataFrame):
        frame = source
    elif hasattr(source, "index_to_key"):
        frame = pd.DataFrame(source.vectors[: len(source.index_to_key)], index=source.index_to_key, copy=False)
    elif callable(getattr(source, "vectors", None)):  # another fit
        frame = source.vectors()
    else:
        raise InputError(
            "method='alc' needs vectors=: a DataFrame indexed by word, gensim KeyedVectors, the path of a GloVe, "
            "word2vec or R file, a Hugging Face model's name, or another fit. "
            f"It got {'none' if source is None else 'a ' + type(source).__name__}."
        )
    if text := [name for name, dtype in frame.dtypes.items() if not pd.api.types.is_numeric_dtype(dtype)]:
        raise InputError(f"vectors= must hold only numbers, not {listing(text, 3)}. Use .set_index() for the words.")
    return frame


def read_vectors(source: Any, wanted: Callable[[str], bool]) -> pd.DataFrame:
    """The vectors of the wanted words, and perhaps of the first. A file of several GB is never held whole."""
    path = existing(source)
    if path.suffix.lower() in (".rds", ".rda", ".rdata"):
        return r_matrix(path, is_by_word=True)
    with unpacked(path) as file:
        head = file.read(2**16)
    if head.startswith((b"\x80", b"\xba\x16\x4f\x2f")):
        raise InputError(f"{path.name!r} is a gensim or fastText model. Load it with gensim, and pass its vectors.")
    first, _, rest = head.partition(b"\n")
    is_binary = _HEADER.fullmatch(first) and (_NOT_TEXT.search(rest) or path.suffix == ".bin")
    accented = (word for word, _ in _binary_rows(path) if not word.isascii())
    sample = b" ".join(itertools.islice(accented, 100)) if is_binary else sample_of(path)
    encoding = find_encoding(sample)
    if encoding == GUESSED:
        warn(guessed_encoding(repr(path.name), "save it as UTF-8"))
    if is_binary:
        decoded = ((word.decode(encoding, "replace"), values) for word, values in _binary_rows(path))
        rows = [(word, np.frombuffer(values, "<f4")) for word, values in decoded if wanted(word)]
    else:
        # Published files cut some rare words in the middle of a letter, which is no reason to refuse them.
        with unpacked(path) as file, io.TextIOWrapper(file, encoding, "replace") as lines:
            rows = list(_text_rows(lines, wanted, path))
    return pd.DataFrame(np.array([vector for _, vector in rows]), index=pd.Index([w for w, _ in rows], dtype=object))


def _text_rows(lines: Iterator[str], wanted: Callable[[str], bool], path: Path) -> Iterator[tuple[str, np.ndarray]]:
    dim, promised, seen = 0, None, 0
    for number, raw in enumerate(lines, 1):
        line = raw.replace("\t", " ").strip(" \n\ufeff")
        if not line:
            continue
        if dim == 0 and (header := _HEADER.fullmatch(line.encode(errors="replace"))):
            promised, dim = int(header[1]), int(header[2])
            continue
        line = re.sub(" +", " ", line) if "  " in line else line
        dim = dim or line.count(" ")
        seen += 1
        try:
            # Some published files have words with spaces in them, but none that ends in a decimal number.
            word, *values = line.rsplit(" ", dim) if line.count(" ") != dim else line.split(" ", 1)
            if dim < 2 or line.count(" ") < dim or re.search(r" -?\d+\.\d+$", word):
                raise ValueError(
                    f"it has {line.count(' ')} values after the word, not {dim if dim > 1 else '2 or more'}"
                )
            if wanted(word) or seen == 1:  # the first is parsed in any case, to tell a file of another kind
                yield word, np.array(" ".join(values).split(" "), np.float32)
        except ValueError as error:
            raise InputError(
                f"Line {number} of {path.name!r} is not a word and its vector, with spaces between: {error}. Give a "
                "GloVe or word2vec file, or read the table with pandas and pass a DataFrame indexed by word."
            ) from error
    if promised is not None and 0 < seen < promised:
        raise InputError(
            f"{path.name!r} is cut short: its first line promises {promised:,} vectors, and it has {seen:,}. If you "
            f"cut it on purpose, as with head, change that line to '{seen} {dim}'. If not, copy the file again."
        )
    if seen == 0 or promised not in (None, seen):
        raise InputError(f"{path.name!r} has {seen:,} vectors, not {promised or 'one or more'}. Copy the file again.")


def _binary_rows(path: Path) -> Iterator[tuple[bytes, bytes]]:
    """Each word, and its vector's single-precision numbers."""
    with unpacked(path) as file:
        n_words, dim = map(int, file.readline().split())
        buffer, start = b"", 0
        for _ in range(n_words):
            while (space := buffer.find(b" ", start)) < 0 or len(buffer) <= space + 4 * dim:
                if not (more := file.read(2**20)):
                    raise InputError(f"{path.name!r} ends before its {n_words:,} vectors do. Copy the file again.")
                buffer, start = buffer[start:] + more, 0
            word, start = buffer[start:space].lstrip(b"\n"), space + 1 + 4 * dim
            yield word, buffer[space + 1 : start]


def write_word2vec(vectors: pd.DataFrame, path: Any, binary: bool, overwrite: bool) -> None:
    """The format has no room for white space in a word, so that becomes an underscore."""
    names = pd.Index([re.sub(r"\s", "_", str(word)) or "_" for word in vectors.index])
    if names.has_duplicates:
        clash = listing(vectors.index[names.duplicated(keep=False)])
        raise InputError(f"{clash} would get one name, as spaces become underscores. Export vectors() with pandas.")
    with atomic_write(path, ["word vectors"], overwrite) as file:
        file.write(b"%d %d\n" % vectors.shape)
        for name, vector in zip(names, vectors.to_numpy("<f4"), strict=True):
            values = vector.tobytes() if binary else " ".join(map(str, vector)).encode()
            file.write(name.encode(errors="replace") + b" " + values + b"\n")
