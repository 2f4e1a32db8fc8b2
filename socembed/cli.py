"""The `socembed` command. Tables go to standard output; progress, warnings and errors to standard error."""

import argparse
import io
import json
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import socembed as se
from socembed.errors import InputError
from socembed.runtime.files import check_writable

_EXIT_CODES = "Exit codes: 0 done; 1 a problem with the data or a file; 2 a wrong command line; 130 interrupted."
_SIZES = ["dim", "window", "negatives", "min_count", "max_vocab", "seed", "epochs", "draws", "chains", "devices"]
_NAMES = {"duplicates": "once|keep", "method": "NAME", "device": "NAME", "checkpoint": "FILE", "vectors": "FILE"}
_READING = ["format", "encoding", "sep", "sheet", "decimal", "date_format", "metadata", "pattern"]


def main(arguments: Sequence[str] | None = None) -> int:
    parsed = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", se.SocembedWarning)
            warnings.showwarning = lambda message, *_, **__: print(f"socembed: warning: {message}", file=sys.stderr)
            parsed.run(parsed)
            sys.stdout.flush()
    except BrokenPipeError:  # a reader such as `head` has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (se.SocembedError, OSError) as error:
        flags = (
            " Here, an argument such as date_format= is written --date-format." if "read_corpus()" in str(error) else ""
        )
        print(f"socembed: {error}{flags}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="socembed", description=se.__doc__, epilog=_EXIT_CODES)
    parser.add_argument("--version", action="version", version=f"socembed {se.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, about: str, run: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=about, description=about, epilog=_EXIT_CODES)
        own.set_defaults(run=run)
        return own

    command("demo", "fit the State of the Union addresses by decade and party, and print the summary", _demo)
    _fit_arguments(command("fit", "fit a formula to a file or a folder of texts, and print the summary", _fit))
    summary = command("summary", "print the summary of a saved model", _summary)
    drift = command("drift", "print or export the drift table of a saved model", _drift)
    for own in (summary, drift):
        own.add_argument("model", metavar="MODEL", help="a file from `socembed fit -o` or from save()")
        own.add_argument("--top", type=count_or_all, default=2000, help="test this many frequent words, or 'all'")
        own.add_argument("--correction", default="fdr_bh", help="such as BH (the default), BY, holm or none")
        own.add_argument("--alpha", type=float, default=0.05, help="the level for significance (0.05)")
        own.add_argument("--words", nargs="+", metavar="WORD", help="test these words, globs or phrases only")
        own.add_argument("--min-change", type=float, default=0, help="test that the change exceeds this (0)")
        own.add_argument(
            "--skip", action="append", default=[], choices=["names", "numbers", "stopwords"], help="words to leave out"
        )
    summary.add_argument("--rows", type=int, default=10, help="words to show per term (10)")
    summary.add_argument("--kinds", nargs="+", metavar="KIND", help="word (default), phrase, name, number, function")
    summary.add_argument("--format", choices=["text", "html", "latex"], default="text", help="how to print it (text)")
    drift.add_argument("--csv", metavar="FILE", help="write the table there, or with - to standard output")
    drift.add_argument("--term", help="one term of the formula (by default, each)")
    drift.add_argument("--between", nargs=2, metavar=("A", "B"), help="contrast two of the term's values")
    drift.add_argument("--sort", choices=["estimate", "change", "p_value"], help="the order of the rows (estimate)")
    return parser


def _fit_arguments(fit: argparse.ArgumentParser) -> None:
    fit.add_argument("formula", metavar="FORMULA", help="in quotes, as in 'text ~ decade + party'")
    fit.add_argument("file", metavar="FILE", help="a table (CSV, Excel, SPSS, R, ...), or a folder or zip of documents")
    fit.add_argument("-o", "--output", metavar="MODEL", help="save the model there")
    fit.add_argument("--no-corpus", action="store_true", help="leave the texts out of the saved model")
    fit.add_argument("--quiet", action="store_true", help="show no progress bar")
    model = fit.add_argument_group(
        "the model", "as in socembed.fit; name --cluster whenever an author wrote several rows"
    )
    model.add_argument("--cluster", action="append", metavar="COLUMN", help="for two columns, give it twice or as A,B")
    for name, value in _NAMES.items():
        model.add_argument(f"--{name}", metavar=value)
    for name in _SIZES:
        model.add_argument(f"--{name.replace('_', '-')}", type=int, metavar="N")
    reading = fit.add_argument_group("reading", "as in socembed.read_corpus; each overrides a guess")
    for name in _READING:
        reading.add_argument(f"--{name.replace('_', '-')}", metavar="VALUE")
    reading.add_argument("--header", type=int, metavar="LINE")
    reading.add_argument("--skip", type=count_or_lines, metavar="N", help="rows under the header, or lines as in 2,3")
    for name in ("dayfirst", "quoted", "fill"):
        reading.add_argument(f"--{name}", action=argparse.BooleanOptionalAction)
    reading.add_argument("--na-values", action="append", metavar="VALUE")
    reading.add_argument("--types", action="append", default=[], metavar="COLUMN=KIND")


def count_or_all(text: str) -> int | None:
    return None if text == "all" else int(text)


def count_or_lines(text: str) -> int | list[int]:
    return [int(line) for line in text.split(",") if line] if "," in text else int(text)


def _given(parsed: argparse.Namespace, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(parsed, name) for name in names if getattr(parsed, name) is not None}


def _demo(parsed: argparse.Namespace) -> None:
    print(se.fit("text ~ decade + party", se.datasets.load_sotu(), cluster="president").summary())


def _fit(parsed: argparse.Namespace) -> None:
    from socembed.io.tables.options import ReadOptions
    from socembed.io.tables.sources import read_path

    if parsed.output:
        _check_output(parsed.output, parsed.file)
    reading = _given(parsed, [*_READING, "header", "skip", "dayfirst", "quoted", "fill", "na_values"])
    reading |= {"sep": "\t"} if parsed.sep in ("\\t", "tab") else {}
    folder = {name: reading.pop(name, None) for name in ("metadata", "pattern")}
    types = dict(item.rpartition("=")[::2] for item in parsed.types)
    data = read_path(parsed.file, ReadOptions.streaming(parsed.formula, **reading, types=types), **folder)
    cluster = parsed.cluster
    if cluster and len(cluster) == 1 and cluster[0] not in data.spelled_as(cluster).frame:
        cluster = [name.strip() for name in cluster[0].split(",")]
    res = se.fit(parsed.formula, data, cluster=cluster, progress=not parsed.quiet, **_given(parsed, [*_NAMES, *_SIZES]))
    if parsed.output:
        res.save(parsed.output, corpus=not parsed.no_corpus)
    print(res.summary())


def _summary(parsed: argparse.Namespace) -> None:
    options = _given(parsed, ["correction", "alpha", "rows", "skip", "words", "kinds", "min_change"])
    summary = se.load(parsed.model).summary(parsed.top, **options)
    print(getattr(summary, f"as_{parsed.format}")())


def _drift(parsed: argparse.Namespace) -> None:
    from socembed.report.export import csv_text
    from socembed.report.layout import printable

    if parsed.csv not in (None, "-"):
        _check_output(parsed.csv, parsed.model)
    between = parsed.between and [_value(text) for text in parsed.between]
    options = _given(parsed, ["term", "words", "correction", "alpha", "skip", "min_change", "sort"])
    table = se.load(parsed.model).drift(top=parsed.top, between=between, **options)
    if parsed.csv is None:
        print(table.assign(word=table["word"].map(printable)).to_string(index=False, float_format="{:.4g}".format))
    elif parsed.csv == "-":
        sys.stdout.write(csv_text(table).replace("\r\n", "\n"))
    else:
        se.write_csv(table, parsed.csv)


def _value(text: str) -> Any:
    try:
        return value if isinstance(value := json.loads(text), int | float) else text
    except ValueError:
        return text


def _check_output(output: str, source: str) -> None:
    """Before the work, which may take an hour."""
    if os.path.exists(output) and os.path.exists(source) and os.path.samefile(output, source):
        raise InputError(f"Writing {output!r} would replace the input. Name another file.")
    check_writable(output)
