"""The kinds of `Contexts`, by their name in `encoder=`."""

from collections.abc import Callable

from socembed.contexts.protocol import Contexts
from socembed.contexts.windows import Windows
from socembed.errors import check_choice
from socembed.text.corpus import Corpus

# Each is made from the corpus. Every fit has its built-in windows, which a kind may build on or ignore.
KINDS: dict[str, Callable[[Corpus, Windows], Contexts]] = {
    "windows": lambda corpus, windows: windows,
}


def check_encoder(encoder: str | None) -> None:
    if encoder is not None:
        check_choice("encoder", encoder, KINDS)


def build_contexts(encoder: str | None, corpus: Corpus, windows: Windows) -> Contexts:
    check_encoder(encoder)
    return KINDS[encoder or "windows"](corpus, windows)
