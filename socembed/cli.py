"""The `socembed` command. Tables go to standard output, progress and errors to standard error."""

import argparse
import sys
from collections.abc import Sequence

import socembed as se


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="socembed", description=se.__doc__)
    parser.add_argument("--version", action="version", version=f"socembed {se.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    about = "fit the State of the Union addresses by decade and party, and print the summary"
    commands.add_parser("demo", help=about, description=about).set_defaults(run=_demo)
    parsed = parser.parse_args(arguments)
    try:
        parsed.run()
    except se.SocembedError as error:
        print(f"socembed: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _demo() -> None:
    print(se.fit("text ~ decade + party", se.datasets.load_sotu(), cluster="president").summary())
