"""What `encoder=` takes: a kind of `Contexts` by its name, or an encoder."""

from collections.abc import Callable
from typing import Any

from socembed._compute.interrupts import safely_interrupted
from socembed.contexts.encoded import EncodedContexts, reads_texts
from socembed.contexts.encoder import Encoder, is_function, model_name, same_vectors
from socembed.contexts.protocol import Contexts
from socembed.contexts.windows import Windows
from socembed.errors import InputError, check_choice
from socembed.text.corpus import Corpus

# Each is made from the corpus. Every fit has its built-in windows, which a kind may build on or ignore.
KINDS: dict[str, Callable[[Corpus, Windows], Contexts]] = {
    "windows": lambda corpus, windows: windows,
}


@safely_interrupted()
def chosen_encoder(given: Any) -> str | Encoder | None:
    """The argument as a kind's name or as an `Encoder`. A model is looked up now, so a wrong name costs no fit."""
    if given is None or (isinstance(given, str) and given in KINDS):
        return given
    encoder = given if isinstance(given, Encoder) else Encoder(given)
    if callable(encoder.model):
        return encoder
    if is_function(encoder):
        raise InputError(f"{model_name(encoder)} is only the name of a function. Pass the function itself.")
    from socembed.contexts.transformer import resolved

    return resolved(encoder)


def encoded_contexts(
    encoder: str | Encoder | None, corpus: Corpus, old: Contexts | None = None
) -> EncodedContexts | None:
    """The contexts of a chosen `Encoder`, with the `old` ones' vectors if those are what it would give."""
    if not isinstance(encoder, Encoder):
        return None
    if isinstance(old, EncodedContexts) and same_vectors(encoder, old.encoder):
        can_go_on = old.store.from_texts == reads_texts(corpus) if corpus.at_hand else not old.store.from_texts
        return EncodedContexts(encoder, corpus, old.store if can_go_on else None)
    return EncodedContexts(encoder, corpus)


def build_contexts(setting: str | dict[str, Any] | None, corpus: Corpus, windows: Windows) -> Contexts:
    """New contexts, from what `settings` has for `encoder`. No model is loaded until it is needed."""
    if isinstance(setting, dict):
        return EncodedContexts(Encoder(**setting), corpus)
    check_choice("encoder", setting or "windows", KINDS)
    return KINDS[setting or "windows"](corpus, windows)
