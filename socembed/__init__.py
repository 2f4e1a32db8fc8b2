"""Word embeddings with formulas and tests: does a word mean something different across groups?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from socembed._compute.interrupts import collector_paused, safely_interrupted
from socembed.errors import SocembedError, SocembedWarning

if TYPE_CHECKING:
    from socembed import datasets, studies
    from socembed.api import d_co, fit, fit_pairs, load, read_corpus, side_by_side
    from socembed.contexts.encoder import Encoder
    from socembed.report.table import Table, write_csv
    from socembed.results import Results
    from socembed.word_senses import Senses

__version__ = "0.2.0"
__all__ = [
    "Encoder",
    "Results",
    "Senses",
    "SocembedError",
    "SocembedWarning",
    "Table",
    "d_co",
    "datasets",
    "fit",
    "fit_pairs",
    "load",
    "read_corpus",
    "side_by_side",
    "studies",
    "write_csv",
]

# Loaded on first use, so that `import socembed` and `socembed --help` are instant.
_HOMES = {
    **dict.fromkeys(["d_co", "fit", "fit_pairs", "load", "read_corpus", "side_by_side"], "socembed.api"),
    **dict.fromkeys(["Table", "write_csv"], "socembed.report.table"),
    "Encoder": "socembed.contexts.encoder",
    "Results": "socembed.results",
    "Senses": "socembed.word_senses",
}


def __getattr__(name: str) -> Any:
    with safely_interrupted(), collector_paused():
        if name in ("datasets", "studies"):
            return import_module(f"socembed.{name}")
        if name in _HOMES:
            return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'socembed' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
