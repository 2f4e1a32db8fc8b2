"""Read and write word vectors in the formats of GloVe and word2vec."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from socembed.errors import InputError, listing
from socembed.runtime.files import atomic_write, existing, unpacked

_HEADER = re.compile(rb"\s*(\d+)[ \t]+(\d+)\s*")
_NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1f]")


def read_vectors(source: Any, wanted: Callable[[str], bool]) -> pd.DataFrame:
    """The vectors of the wanted words. A file of several GB is read in one pass, and never held whole."""
    path = existing(source)
    with unpacked(path) as file:
        sample = file.read(2**16)
    wide = sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    first, _, rest = sample.partition(b"\n")
    header = None if wide else _HEADER.fullmatch(first)
    if sample.startswith((b"\x80", b"\xba\x16\x4f\x2f")):
        raise InputError(
            f"{path.name!r} is a gensim or fastText model. Load it with gensim, and pass its KeyedVectors."
        )
    with unpacked(path) as file:
        if header and (_NOT_TEXT.search(rest) or path.suffix == ".bin"):
            file.readline()
            rows = list(_binary_rows(file, int(header[1]), int(header[2]), wanted, path))
        else:
            lines = io.TextIOWrapper(file, "utf-16" if wide else "utf-8-sig", errors="surrogateescape")
            rows = list(_text_rows(lines, wanted, path))
    return pd.DataFrame(np.array([vector for _, vector in rows]), index=pd.Index([w for w, _ in rows], dtype=object))


def _text_rows(lines: Iterator[str], wanted: Callable[[str], bool], path: Path) -> Iterator[tuple[str, np.ndarray]]:
    dim, promised, seen = 0, None, 0
    for number, raw in enumerate(lines, 1):
        line = raw.replace("\t", " ").strip(" \n")
        if not line:
            continue
        if dim == 0 and (header := _HEADER.fullmatch(line.encode(errors="replace"))):
            promised, dim = int(header[1]), int(header[2])
            continue
        line = re.sub(" +", " ", line) if "  " in line else line
        dim, seen = dim or line.count(" "), seen + 1
        try:
            # Some published files have words with spaces in them, but none that ends in a decimal number.
            word, *values = line.rsplit(" ", dim) if line.count(" ") != dim else line.split(" ", 1)
            if dim < 2 or line.count(" ") < dim or re.search(r" -?\d+\.\d+$", word):
                raise ValueError(f"it has {line.count(' ')} values after the word" + f", not {dim}" * (dim > 1))
            if wanted(word := _decoded(word)) or seen == 1:
                vector = np.array(" ".join(values).split(" "), np.float32)
                yield from [(word, vector)] * wanted(word)
        except ValueError as error:
            raise InputError(
                f"Line {number} of {path.name!r} is not a word and its vector, with spaces between: {error}. Give a "
                "GloVe or word2vec file, or read the table with pandas and pass a DataFrame indexed by word."
            ) from error
    if seen == 0 or promised not in (None, seen):
        raise InputError(f"{path.name!r} has {seen:,} vectors, not {promised or 'one or more'}. Copy the file again.")


def _binary_rows(
    file: IO[bytes], n_words: int, dim: int, wanted: Callable[[str], bool], path: Path
) -> Iterator[tuple[str, np.ndarray]]:
    buffer, start = b"", 0
    for _ in range(n_words):
        while (space := buffer.find(b" ", start)) < 0 or len(buffer) <= space + 4 * dim:
            if not (more := file.read(2**20)):
                raise InputError(f"{path.name!r} ends before its {n_words:,} vectors do. Copy the file again.")
            buffer, start = buffer[start:] + more, 0
        word = _decoded(buffer[start:space].lstrip(b"\n").decode(errors="surrogateescape"))
        start = space + 1 + 4 * dim
        if wanted(word):
            yield word, np.frombuffer(buffer[space + 1 : start], "<f4")


def _decoded(word: str) -> str:
    """A word that is not UTF-8 is taken as Windows-1252."""
    if word.isascii() or not any("\udc80" <= character <= "\udcff" for character in word):
        return word
    return word.encode(errors="surrogateescape").decode("cp1252", errors="replace")


def write_word2vec(vectors: pd.DataFrame, path: Any, binary: bool) -> None:
    """The format has no room for white space in a word, so that becomes an underscore."""
    names = pd.Index([re.sub(r"\s", "_", str(word)) or "_" for word in vectors.index])
    if names.has_duplicates:
        clash = listing(vectors.index[names.duplicated(keep=False)])
        raise InputError(f"{clash} would get one name, as spaces become underscores. Export vectors() with pandas.")
    with atomic_write(path) as file:
        file.write(b"%d %d\n" % vectors.shape)
        for name, vector in zip(names, vectors.to_numpy("<f4"), strict=True):
            values = vector.tobytes() if binary else " ".join(map(str, vector)).encode()
            file.write(name.encode(errors="replace") + b" " + values + b"\n")
