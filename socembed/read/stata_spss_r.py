"""Read the files of Stata, SPSS and R. Their numbers may have labels, which make a column a factor."""

import io
import itertools
import math
import re
import warnings
from collections.abc import Iterable, Mapping
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd

from socembed._compute.files import PathLike, existing
from socembed.errors import InputError, SocembedError, counted, from_extra, listing
from socembed.read.cell_types import MISSING, cell_text
from socembed.read.opening import GUESSED, find_encoding, guessed_encoding
from socembed.read.options import ReadOptions

Labels = Mapping[Any, str]
_UNICODE_STATA = tuple(b"<stata_dta><header><release>%d" % release for release in (118, 119, 120, 121))
_SAMPLE_STRINGS = 200
_SPSS_DATE = re.compile(r"[AEJS]?DATE|QYR|MOYR|WKYR|YMDHMS")  # how the names of its date formats begin
_SPSS_EPOCH = 12_219_379_200  # the seconds from 14 October 1582, where SPSS starts to count, to 1970
_NO_ANSWER = re.compile(  # how a label begins that stands for no answer
    r"[\W\d]*(refus(ed|al)|(do ?n.?t|does ?n.?t|not) (know|known|apply)|dk|n/a|na$|iap|inap(plicable)?|missing|unknown"
    r"|no (answer|response|data)|not (applicable|available|answered|asked|ascertained|stated)|skipped|can.?t choose"
    r"|declined? to|prefer not to)\b",
    re.IGNORECASE,
)
_USUAL_MISSING_CODE = re.compile(r"9+[7-9]")


def stata_table(file: IO[bytes], name: str, options: ReadOptions) -> pd.DataFrame:
    is_unicode = file.read(len(_UNICODE_STATA[0])) in _UNICODE_STATA
    file.seek(0)
    with pd.read_stata(file, convert_categoricals=False, iterator=True) as reader:
        table, sets = reader.read(), reader.value_labels()
        # pandas has no public way to tell which set of labels a column has.
        labels = [sets.get(title, {}) for title in reader._lbllist]
    if not is_unicode:
        for column, values in table.items():
            if pd.api.types.infer_dtype(values) == "string":
                table[column] = _decoded(values.tolist(), name, options)
        labels = [dict(zip(named, _decoded(named.values(), name, options), strict=True)) for named in labels]
        table.columns = _decoded(table.columns, name, options)
    return _with_labels(table, dict(zip(table.columns, labels, strict=True)), options)


def _decoded(strings: Iterable[str], name: str, options: ReadOptions) -> list[str]:
    """The real text of what pandas took for Latin-1.

    Before version 14, a Stata file names no encoding, and its columns may differ: pandas writes long ones in UTF-8.
    """
    raw = [string.encode("latin-1") for string in strings]
    sample = b" ".join(itertools.islice((one for one in raw if not one.isascii()), _SAMPLE_STRINGS))
    encoding = options.encoding or find_encoding(sample)
    if encoding == GUESSED and not options.encoding:  # no warning, since it is Stata's own on Windows
        options.note(guessed_encoding(repr(name)), "the encoding")
    decoded = [string.decode(encoding, "replace") for string in raw]
    if n_damaged := sum("\ufffd" in string for string in decoded):
        found = f"{name!r} has {counted(n_damaged, 'string')} with bytes that could not be decoded."
        if not options.encoding:
            raise InputError(
                f"{found} Pass its encoding to read_corpus(), as in encoding='cp1252'. If it is UTF-8 and the "
                "strings were only cut short, pass encoding='utf-8'."
            )
        options.notice(found, "the encoding")
    return decoded


def spss_table(file: IO[bytes], name: str, options: ReadOptions) -> pd.DataFrame:
    """Values that the file declares missing are missing."""
    pyreadstat = from_extra("pyreadstat", "files", f"Reading {name!r}")
    table, about = pyreadstat.read_sav(file, dates_as_pandas_datetime=True, encoding=options.encoding)
    for column, form in about.original_variable_types.items():
        if _SPSS_DATE.match(form or "") and table[column].dtype.kind == "f":  # pyreadstat leaves some as seconds
            table[column] = _times(table[column].to_numpy() - _SPSS_EPOCH, "UTC")
    return _with_labels(_with_integers(table), about.variable_value_labels, options)


def r_table(file: IO[bytes], name: str, options: ReadOptions) -> pd.DataFrame:
    """The data frame of an .rds file, or one of those in an .RData file. No R code is run."""
    content = _r_content(file, name, options.encoding)
    if isinstance(content, Mapping):
        frames = {str(title): value for title, value in content.items() if isinstance(value, _RFrame)}
        if frames:
            content = frames[options.chosen(list(frames), list(frames), name, "data frames")]
    if not isinstance(content, _RFrame):
        raise InputError(
            f"{name!r} holds no data frame, corpus or tokens. In R, save one with a row per document, using saveRDS()."
        )
    columns = {str(column): values for column, values in content.columns.items()}
    labels = {column: values.labels for column, values in columns.items() if isinstance(values, _RLabelled)}
    if content.row_names.dtype == object:
        columns = {"column_1": content.row_names} | columns  # as in the file that write.csv would give
    table = pd.DataFrame({column: _r_column(column, values, name) for column, values in columns.items()})
    for column, times in table.select_dtypes("datetimetz").items():
        _doubt_zone(column, times.dropna(), options)
    return _with_labels(_with_integers(table), labels, options)


def r_matrix(source: PathLike, is_by_word: bool) -> pd.DataFrame:
    """The one matrix of an R file that has its rows named by word; or the one that is square."""
    path = existing(source)
    with path.open("rb") as file:
        try:
            content = _r_content(file, path.name, None)
        except SocembedError:
            raise
        except Exception as error:  # the parser has no error of its own
            raise InputError(f"{path.name!r} is no .rds or .rda file ({error}). In R, use saveRDS().") from error
    found: dict[str, pd.DataFrame] = {}
    for title, value in (content if isinstance(content, Mapping) else {"": content}).items():
        if isinstance(value, _RFrame) and value.row_names.dtype == object:
            value = pd.DataFrame(value.columns, value.row_names)
        if getattr(value, "ndim", 0) == 2:
            matrix = value.to_pandas() if hasattr(value, "to_pandas") else pd.DataFrame(value)
            fits = matrix.index.inferred_type != "integer" if is_by_word else matrix.shape[0] == matrix.shape[1]
            found |= {str(title): matrix} if fits else {}
    if len(found) != 1:
        kind = "matrix with the words as its rownames()" if is_by_word else "square matrix"
        held = f"{len(found)}: {listing(found)}" if found else "none"
        raise InputError(f"{path.name!r} must hold one {kind}, and has {held}. In R, save that one with saveRDS().")
    return found.popitem()[1]


def _doubt_zone(column: str, times: pd.Series, options: ReadOptions) -> None:
    """Warn of R's times that name no zone. Local midnights are refused: in UTC their day may differ."""
    clock = times - times.dt.normalize()
    if options.kind(column) == "date" or (clock == pd.Timedelta(0)).all():
        return
    are_days = clock.nunique() <= 2 and (times == times.dt.floor("15min")).all()  # two, with summer time
    found = "seems to hold the midnights of an unnamed time zone" if are_days else "has times without a zone"
    remedy = f"To take them in UTC, pass types={{{column!r}: 'date'}}." if are_days else "They were read in UTC."
    in_r = 'For local days and hours, set its "tzone" in R, or use format() on it.'
    options.doubt(column, f"Column {column!r} {found}. {remedy} {in_r}", "dates", fatal=bool(are_days))


class _RFrame(NamedTuple):
    columns: dict[str, Any]
    row_names: np.ndarray


class _RLabelled(NamedTuple):
    codes: Any
    labels: Labels


def _r_content(file: IO[bytes], name: str, encoding: str | None) -> Any:
    """What the file holds, with R's classes of columns as pandas types."""
    rdata = from_extra("rdata", "files", f"Reading {name!r}")

    class Converter(rdata.conversion.SimpleConverter):  # type: ignore[name-defined]
        def _convert_next(self, data: Any) -> Any:
            """rdata would pad each string to the longest, so that one long speech could fill the memory."""
            if isinstance(data, rdata.parser.RObject) and data.info.type.name == "STR":
                about = rdata.conversion.convert_attrs(data, self._convert_next)
                declared = list(about.get("na_values", []))  # haven's, from SPSS
                strings = map(self._convert_next, data.value)
                found = np.array([None if string in declared else string for string in strings], object)
                return _quanteda(found, about) if "docvars" in about else found
            return super()._convert_next(data)

    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "data.frame": lambda columns, about: _RFrame(columns, about["row.names"]),
        "tokens": lambda lists, about: _quanteda(_quanteda_tokens(lists, about), about),
        "corpus": lambda parts, about: parts["documents"],  # as quanteda 1 stored it
        "Date": lambda days, about: _times(_floats(days) * 86_400, "UTC"),
        "POSIXct": lambda seconds, about: _times(_floats(seconds), about.get("tzone", [""])[0]),
        "integer64": lambda bits, about: np.ma.masked_equal(np.asarray(bits, float).view(np.int64), -(2**63)),
        **dict.fromkeys(["haven_labelled", "haven_labelled_spss", "labelled_spss"], _r_labelled),
    }
    with warnings.catch_warnings(action="ignore"):  # about each class that it does not know, such as a tibble's
        parsed = rdata.parser.parse_file(io.BytesIO(file.read()))
        return Converter(classes, default_encoding=encoding or parsed.extra.encoding or "utf-8").convert(parsed)


def _quanteda(texts: Any, about: Mapping[str, Any]) -> _RFrame:
    """The `texts` of a corpus or tokens object, beside its document variables."""
    variables = dict(about["docvars"].columns)
    names = variables.pop("docname_", about.get("names"))
    variables = {
        "text_docvar" if name == "text" else name: values
        for name, values in variables.items()
        if name not in ("docid_", "segid_")
    }
    return _RFrame({"doc_id": names, "text": texts, **variables}, np.arange(len(texts)))


def _quanteda_tokens(lists: Any, about: Mapping[str, Any]) -> list[list[str]]:
    """Each document has its tokens as numbers from 1, and 0 for padding."""
    types = np.array(["", *about["types"]], object)
    return [
        types[np.asarray(numbers, int)].tolist()
        for numbers in (lists.values() if isinstance(lists, Mapping) else lists)
    ]


def _floats(values: Any) -> np.ndarray:
    """An R vector with its NA as an ordinary NaN. R's own makes NumPy warn."""
    floats = np.ma.masked_array(getattr(values, "values", values), dtype=float).filled(np.nan)
    return np.where(np.isnan(floats), np.nan, floats)


def _times(seconds: np.ndarray, zone: str) -> pd.Series:
    """The local times in `zone`, given seconds since 1970. Without a zone, they are marked as UTC."""
    times = pd.Series((seconds * 1e6).round().astype("datetime64[us]")).dt.tz_localize("UTC")
    return times.dt.tz_convert(zone).dt.tz_localize(None) if zone else times


def _r_labelled(codes: np.ndarray, about: Mapping[str, Any]) -> _RLabelled:
    """A column of numbers that the haven package read from Stata or SPSS. Its labels are a named vector."""
    codes = _floats(codes)
    low, high = about.get("na_range", (math.inf, math.inf))
    codes[np.isin(codes, about.get("na_values", [])) | ((low <= codes) & (codes <= high))] = np.nan
    if not hasattr(about.get("labels"), "to_series"):
        return _RLabelled(codes, {})
    named = about["labels"].to_series()
    return _RLabelled(codes, dict(zip(named, named.index, strict=True)))


def _r_column(column: str, values: Any, name: str) -> pd.Series:
    values = values.codes if isinstance(values, _RLabelled) else values
    if isinstance(values, pd.Series | pd.Categorical):
        return pd.Series(values)
    if isinstance(values, _RFrame) or getattr(values, "ndim", 1) > 1:
        raise InputError(f"Column {column!r} of {name!r} is a table or a matrix. In R, drop it or split it up.")
    if getattr(values, "dtype", None) == np.float64:
        return pd.Series(_floats(values))
    cells = list(values.values()) if isinstance(values, Mapping) else values
    cells = cells if isinstance(cells, list) else getattr(cells, "values", cells).tolist()  # R's NA becomes None
    if any(isinstance(cell, bytes) for cell in cells):
        raise InputError(f"Column {column!r} of {name!r} is in an unknown encoding. Name it, as in encoding='cp1252'.")
    return pd.Series(cells, dtype=object)


def _with_integers(table: pd.DataFrame) -> pd.DataFrame:
    """SPSS and R keep most whole numbers as floats. A year or an id should read as it does from other files."""
    floats = {column: values for column, values in table.items() if values.dtype.kind == "f"}
    whole = [column for column, values in floats.items() if ((values.round() == values) & (values.abs() < 1e15)).all()]
    return table.astype(dict.fromkeys(whole, np.int64))


def _with_labels(table: pd.DataFrame, labels: Mapping[str, Labels], options: ReadOptions) -> pd.DataFrame:
    """The table with factors or numbers for the columns that have `labels`."""
    for column in labels:
        if labels[column] and table[column].dtype.kind != "M":
            table[column] = _labelled(column, table[column], labels[column], options)
    return table


def _labelled(column: str, codes: pd.Series, labels: Labels, options: ReadOptions) -> pd.Series:
    """A factor in the order of its codes, if most of them have a label; or else numbers.

    Codes that share a label are one level. `na_values` may name a code or its label.
    """
    present = sorted(codes.dropna().unique().tolist())
    names = {code: labels.get(code, "").strip() or cell_text(code) for code in present}
    declared = set(options.missing_values(column))
    if missing := [code for code, label in names.items() if declared & {label, cell_text(code)}]:
        codes = codes.mask(codes.isin(missing))
        names = {code: label for code, label in names.items() if code not in missing}
    labelled = {code: label for code, label in names.items() if labels.get(code, "").strip()}
    kind = options.kind(column)
    are_strings = pd.api.types.infer_dtype(codes) == "string"
    if not labelled or kind == "date" or (kind == "number" and are_strings):
        return codes
    if kind != "text" and not are_strings:
        if kind == "number" or len(labelled) <= len(names) / 2:
            return _numbers(column, codes, labelled, options)
        if bare := [names[code] for code in names if code not in labelled]:
            doubt = f"Column {column!r} was read as a factor of its labels, but has none for {listing(bare, 5)}."
            options.doubt(column, f"{doubt} For its numbers, pass types={{{column!r}: 'number'}}.", "value labels")
    return codes.map(names).astype(pd.CategoricalDtype(list(dict.fromkeys(names.values())), ordered=True))


def _numbers(column: str, codes: pd.Series, labels: Labels, options: ReadOptions) -> pd.Series:
    """The codes as numbers, and missing where the label says that there is no answer.

    Any other labelled code must lie on the scale of the unlabelled ones, as its ends do, or the column is refused.
    """

    def described(some: list[Any]) -> str:
        return ", ".join(f"{cell_text(code)} is {labels[code]!r}" for code in some[:5])

    scale = np.unique(codes[~codes.isin(list(labels))].dropna().to_numpy(float))
    if unanswered := [code for code, label in labels.items() if _NO_ANSWER.match(label)]:
        rows = counted(int(codes.isin(unanswered).sum()), "row")
        options.doubt(column, f"Took {rows} of {column!r} as missing: {described(unanswered)}.", MISSING, rows)
    others = [code for code in labels if code not in unanswered and options.kind(column) is None]
    if odd := [code for code in others if not _is_on_scale(code, scale)]:
        doubt = (
            f"Column {column!r} holds numbers, and labelled codes that may be none: {described(odd)}. In "
            f"read_corpus(), pass na_values={{{column!r}: [{', '.join(map(cell_text, odd))}]}} if they mean missing, "
            f"types={{{column!r}: 'number'}} if they are numbers, or types={{{column!r}: 'text'}} for a factor."
        )
        options.doubt(column, doubt, fatal=True)
    return codes.mask(codes.isin(unanswered)) if unanswered else codes


def _is_on_scale(code: float, scale: np.ndarray) -> bool:
    """Whether a labelled code is among the sorted values of `scale`, or a step beyond them."""
    if scale[0] <= code <= scale[-1]:
        return True
    if code < 0 <= scale[0] or _USUAL_MISSING_CODE.fullmatch(cell_text(code)):
        return False
    step = np.diff(scale).max(initial=1)
    return bool(scale[0] - step <= code <= scale[-1] + step)
