"""Read Parquet and Feather files, and folders of Parquet parts."""

import re
from pathlib import Path, PurePosixPath
from typing import IO, Any
from urllib.parse import unquote

import pandas as pd

from socembed._compute.files import reading
from socembed.design.table import column_key
from socembed.errors import counted, listing
from socembed.read.libraries import read_as
from socembed.read.options import ReadOptions

_PARQUET_ROWS = 256
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def arrow_frame(table: Any) -> pd.DataFrame:
    """A pyarrow table in pandas. A named index becomes columns, and whole numbers stay exact beside a null."""
    frame = table.to_pandas(integer_object_nulls=True)
    named = [level for level in frame.index.names if level is not None and level not in frame.columns]
    return frame.reset_index(named) if named else frame


def feather_table(file: IO[bytes], name: str, options: ReadOptions) -> pd.DataFrame:
    from pyarrow import ipc

    is_stream = file.read(6) != b"ARROW1"
    file.seek(0)
    return arrow_frame((ipc.open_stream(file) if is_stream else ipc.open_file(file)).read_all())


def parquet_table(file: IO[bytes], name: str, options: ReadOptions) -> pd.DataFrame:
    """The table of a Parquet file. With a shelf, the texts go there in batches, and the table holds tickets."""
    from pyarrow import parquet

    source = parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
    names = source.schema_arrow.names
    texts = [column for column in names if column_key(column) == options.text]
    if options.shelf is None or len(texts) != 1:
        return arrow_frame(source.read())
    batches = source.iter_batches(_PARQUET_ROWS, columns=texts)
    tickets = [options.shelf.put(cell) for batch in batches for cell in batch[0].to_pylist()]
    others = [column for column in names if column not in texts]
    table = arrow_frame(source.read(others)) if others else pd.DataFrame(index=range(len(tickets)))
    table[texts[0]] = pd.Series(tickets, table.index, object)
    return table[[column for column in names if column in table]]


def parts_table(paths: dict[str, Path], options: ReadOptions) -> pd.DataFrame:
    """The rows of all parts, with part-2 before part-10. A folder such as year=1990 gives its rows that column."""
    parts, keys = {}, set()
    for name in sorted(paths, key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(20), name)):
        with reading(paths[name]), open(paths[name], "rb") as file, read_as("parquet", name, "Write it again."):
            part = parquet_table(file, name, options)
        for key, is_partition, value in (unquote(folder).partition("=") for folder in PurePosixPath(name).parent.parts):
            if is_partition and key not in part:
                part[key] = pd.Series(None if value == _NO_PARTITION else value, part.index, object)
                keys.add(key)
        parts[name] = part
    table = pd.concat(parts.values(), ignore_index=True)
    if lacking := [name for name, part in parts.items() if len(part.columns) < len(table.columns)]:
        absent = listing(table.columns.difference(parts[lacking[0]].columns), 4)
        options.notice(f"Some columns are missing in {counted(len(lacking), 'part')}: {lacking[0]!r} lacks {absent}.")
    for key in keys:
        if table[key].dropna().astype(str).str.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?").all():
            table[key] = pd.to_numeric(table[key])
    return table
