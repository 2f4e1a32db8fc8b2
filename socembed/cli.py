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
from socembed._compute.files import as_path, check_writable
from socembed.errors import InputError

_EXIT_CODES = "Exit codes: 0 done; 1 a problem with the data or a file; 2 a wrong command line; 130 interrupted."
_SIZES = ["dim", "window", "negatives", "min_count", "max_vocab", "seed", "epochs", "draws", "chains", "devices"]
_NAMES = {
    "weights": "COLUMN",
    "duplicates": "once|keep",
    "encoder": "MODEL",
    "method": "NAME",
    "device": "NAME",
    "tokenizer": "social|icu",
}
_NAMES |= {"checkpoint": "FILE", "vectors": "FILE|MODEL"}
_READING = ["encoding", "sep", "sheet", "decimal", "date_format", "metadata", "on", "pattern"]
_SPELLING = (
    "(Errors name arguments as Python does. Here, data= is --data FILE, overwrite=True is --overwrite, and so on.)"
)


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
        print(f"socembed: {error} {_SPELLING}" if "=" in str(error) else f"socembed: {error}", file=sys.stderr)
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

    demo = command("demo", "fit the State of the Union addresses, print the summary and write the report", _demo)
    _fit_arguments(command("fit", "fit a formula to a file or a folder of texts, and print the summary", _fit))
    report = command("report", "write the report of a saved model, or of a formula and a file of texts", _report)
    report.add_argument("model", metavar="MODEL|FORMULA", help="a saved model, or a formula in quotes")
    report.add_argument("file", nargs="?", metavar="FILE", help="with a formula, the table or folder of texts")
    report.add_argument("--quotations", action=argparse.BooleanOptionalAction, default=True, help="quote the texts")
    _model_arguments(report)
    for own in (demo, report):
        own.add_argument("-o", "--output", default="report.html", metavar="FILE", help="where to write (report.html)")
        own.add_argument("--overwrite", action="store_true", help="let -o replace a file that is no unedited report")
    summary = command("summary", "print the summary of a saved model", _summary)
    drift = command("drift", "print or export the drift table of a saved model", _drift)
    for own in (summary, drift):
        own.add_argument("model", metavar="MODEL", help="a file from `socembed fit -o` or from save()")
        own.add_argument(
            "--skip", action="append", default=[], choices=["names", "numbers", "stopwords"], help="words to leave out"
        )
        own.add_argument("--vectors", metavar="FILE", help="with --data, the fit's pretrained vectors, if it had any")
    for own in (summary, drift, report):
        own.add_argument("--top", type=count_or_all, default=2000, help="test this many frequent words, or 'all'")
        own.add_argument("--correction", default="fdr_bh", help="such as BH (the default), BY, holm or none")
        own.add_argument("--alpha", type=float, default=0.05, help="the level for significance (0.05)")
        own.add_argument("--words", nargs="+", metavar="WORD", help="test these words, globs or phrases only")
        own.add_argument("--min-change", type=float, default=0, help="test that the change exceeds this (0)")
        own.add_argument("--data", metavar="FILE", help="the table or folder that was fitted, to give the texts back")
        _reading_arguments(own, "--data-")  # --format and --skip mean something else here
    for own in (summary, report):
        own.add_argument("--rows", type=int, default=10, help="words to show per term (10)")
    summary.add_argument("--kinds", nargs="+", metavar="KIND", help="word (default), phrase, name, number, function")
    summary.add_argument("--format", choices=["text", "html", "latex"], default="text", help="how to print it (text)")
    drift.add_argument("--csv", metavar="FILE", help="write the table there, or with - to standard output")
    drift.add_argument("--overwrite", action="store_true", help="let --csv replace a file that is no unedited result")
    drift.add_argument("--term", help="one term of the formula (by default, each)")
    drift.add_argument("--between", nargs=2, metavar=("A", "B"), help="contrast two of the term's values")
    drift.add_argument(
        "--sort",
        choices=["estimate", "change", "p_value"],
        help="the order of the rows; by default the summary's (change)",
    )
    return parser


def _fit_arguments(fit: argparse.ArgumentParser) -> None:
    fit.add_argument("formula", metavar="FORMULA", help="in quotes, as in 'text ~ decade + party'")
    fit.add_argument("file", metavar="FILE", help="a table (CSV, Excel, SPSS, R, ...), or a folder or zip of documents")
    fit.add_argument("-o", "--output", metavar="MODEL", help="save the model there")
    fit.add_argument(
        "--corpus",
        action=argparse.BooleanOptionalAction,
        default=False,
        help="keep the texts in the saved model; by default they are left out",
    )
    fit.add_argument("--overwrite", action="store_true", help="let -o replace a file that is no saved model")
    _model_arguments(fit)
    _reading_arguments(fit, "--")


def _model_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("--quiet", action="store_true", help="show no progress bar")
    model = command.add_argument_group("the model", "as in socembed.fit")
    model.add_argument(
        "--cluster",
        action="append",
        metavar="COLUMN",
        help="a column; two, as A,B; auto (the default) to choose from the table; or none",
    )
    for name, value in _NAMES.items():
        model.add_argument(f"--{name}", metavar=value)
    for name in _SIZES:
        model.add_argument(f"--{name.replace('_', '-')}", type=int, metavar="N")


def _reading_arguments(command: argparse.ArgumentParser, prefix: str) -> None:
    """The options of `read_corpus`. Those for `format` and `skip` begin with `prefix`."""
    reading = command.add_argument_group("reading the data", "as in socembed.read_corpus; each overrides a guess")
    reading.add_argument(f"{prefix}format", dest="data_format", metavar="VALUE")
    for name in _READING:
        reading.add_argument(f"--{name.replace('_', '-')}", metavar="VALUE")
    reading.add_argument("--header", type=int, metavar="LINE")
    reading.add_argument(
        "--no-header", dest="header", action="store_const", const=False, help="name them column_1, ..."
    )
    reading.add_argument(
        f"{prefix}skip",
        dest="data_skip",
        type=count_or_lines,
        metavar="N",
        help="rows under the header, or lines as in 2,3",
    )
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
    check_writable(parsed.output, ["report"], parsed.overwrite)
    res = se.fit("text ~ decade + party", se.datasets.load_sotu())
    print(res.summary(), flush=True)
    _write_report(res.report(), parsed)


def _report(parsed: argparse.Namespace) -> None:
    _check_is_no_input(parsed.output, parsed.model, parsed.file, parsed.data, parsed.metadata, parsed.vectors)
    check_writable(parsed.output, ["report"], parsed.overwrite)
    formula, file = parsed.model, parsed.file or parsed.data
    if parsed.file and os.path.exists(formula) and "~" in file[1:]:
        formula, file = file, formula
    if "~" in formula[1:] and not os.path.exists(formula):
        if file is None:
            raise InputError("Name the file of texts after the formula: socembed report 'text ~ party' speeches.csv")
        res = _fitted(parsed, formula, file)
    elif unused := set(_given(parsed, [*_NAMES, *_SIZES, "cluster"])) - {"vectors"}:
        raise InputError(f"--{unused.pop()} is for a new fit, and {formula!r} is a saved model. Leave it out.")
    else:
        parsed.data = file
        res = _load(parsed)
    options = _given(parsed, ["correction", "alpha", "rows", "words", "min_change", "quotations"])
    _write_report(res.report(top=parsed.top, progress=not parsed.quiet, **options), parsed)


def _write_report(report: Any, parsed: argparse.Namespace) -> None:
    report.save(parsed.output, overwrite=parsed.overwrite)
    print(f"The report is in {as_path(parsed.output).absolute()}")


def _read(parsed: argparse.Namespace, path: str, formula: str, rules: Any = None) -> Any:
    """The table at `path`, read with the command's reading options."""
    from socembed.read.options import ReadOptions
    from socembed.read.sources import as_fitted, read_path

    reading = _given(parsed, [*_READING, "header", "dayfirst", "quoted", "fill", "na_values"])
    reading |= {"format": parsed.data_format, "skip": parsed.data_skip}
    reading |= {"sep": "\t"} if parsed.sep in ("\\t", "tab") else {}
    folder = {name: reading.pop(name, None) for name in ("metadata", "pattern", "on")}
    reading |= {} if rules is None else as_fitted(rules)
    types = dict(item.rpartition("=")[::2] for item in parsed.types)
    return read_path(path, ReadOptions.streaming(formula, **reading, types=types), **folder)


def _fit(parsed: argparse.Namespace) -> None:
    from socembed.storage.model import check_model_path

    if parsed.output:
        _check_is_no_input(parsed.output, parsed.file, parsed.metadata, parsed.vectors, parsed.checkpoint)
        check_model_path(parsed.output, parsed.overwrite)
    res = _fitted(parsed, parsed.formula, parsed.file)
    if parsed.output:
        res.save(parsed.output, corpus=parsed.corpus, overwrite=parsed.overwrite)
    print(res.summary())


def _fitted(parsed: argparse.Namespace, formula: str, file: str) -> "se.Results":
    data, options = _read(parsed, file, formula), _given(parsed, [*_NAMES, *_SIZES])
    if parsed.cluster:
        options["cluster"] = _cluster(parsed.cluster, data)
    return se.fit(formula, data, progress=not parsed.quiet, **options)


def _cluster(names: list[str], data: Any) -> list[str] | str | None:
    """The `cluster=` that the values of --cluster stand for. A column's name comes before any other meaning."""
    if len(names) > 1 or names[0] in data.spelled_as(names).frame:
        return names
    return {"auto": "auto", "none": None}.get(names[0].casefold(), [name.strip() for name in names[0].split(",")])


def _load(parsed: argparse.Namespace) -> "se.Results":
    res = se.load(parsed.model)
    if parsed.data is None:
        return res
    data = _read(parsed, parsed.data, res.settings.get("formula", ""), res._embedding.vocabulary.rules)
    return se.load(parsed.model, data=data, vectors=parsed.vectors)


def _summary(parsed: argparse.Namespace) -> None:
    options = _given(parsed, ["correction", "alpha", "rows", "skip", "words", "kinds", "min_change"])
    summary = _load(parsed).summary(parsed.top, **options)
    print(getattr(summary, f"as_{parsed.format}")())


def _drift(parsed: argparse.Namespace) -> None:
    from socembed.report.cells import printable
    from socembed.report.table import TABLE, csv_text

    if parsed.csv not in (None, "-"):
        _check_is_no_input(parsed.csv, parsed.model, parsed.data, parsed.metadata, parsed.vectors)
        check_writable(parsed.csv, [TABLE], parsed.overwrite)
    between = parsed.between and [_value(text) for text in parsed.between]
    options = _given(parsed, ["term", "words", "correction", "alpha", "skip", "min_change", "sort"])
    table = _load(parsed).drift(top=parsed.top, between=between, **options)
    if parsed.csv is None:
        print(table.assign(word=table["word"].map(printable)).to_string(index=False, float_format="{:.4g}".format))
    elif parsed.csv == "-":
        sys.stdout.write(csv_text(table).replace("\r\n", "\n"))
    else:
        se.write_csv(table, parsed.csv, overwrite=parsed.overwrite)


def _value(text: str) -> Any:
    try:
        return value if isinstance(value := json.loads(text), int | float) else text
    except ValueError:
        return text


def _check_is_no_input(output: str, *inputs: str | None) -> None:
    """Not even --overwrite lets a command replace what it reads."""
    if os.path.realpath(as_path(output)) in [os.path.realpath(as_path(path)) for path in inputs if path]:
        raise InputError(f"Writing {output!r} would replace the input. Name another file.")
