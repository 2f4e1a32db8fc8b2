"""The options of a contextual encoder."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from socembed.errors import InputError, as_list, check_choice, check_count

EncodingFunction = Callable[[list[str], list[tuple[int, int]]], Any]
# By model, the (dim, 64) matrix of space="senses". scripts/sense_projection.py builds it.
PROJECTIONS = dict.fromkeys(
    ["google-bert/bert-base-uncased", "bert-base-uncased"], Path(__file__).parent / "projections/bert-base-uncased.npy"
)


@dataclass(frozen=True)
class Encoder:
    """Describes each use of a word by a transformer's vector for it. Pass it as `fit(encoder=)`; see docs/encoders.md.

    Parameters
    ----------
    model : str, Path or callable
        A Hugging Face model's name or folder, or `function(passages, spans)`. That gets a list of strings and a
        list of (start, end), such that `passage[start:end]` is the use, and returns an array (uses, dim).
    layers : int or list of int, optional
        The layers whose vectors are averaged: 0 is the input, and -1 the last. By default those from a half to
        three quarters of the way up, or with `marks` the last. A BERT computes none above them.
    max_uses : int or None
        The most uses of a word that are encoded and tested. They are drawn at random, and small cells keep theirs.
    window : int
        The least number of words on each side of a use, where its document has them. A passage has three times this.
    marks : (str, str), optional
        For a sentence model that takes its target between two marks and averages the whole passage. A model with
        "xl-lexeme" in its own name, or with these marks as tokens, gets ("<t>", "</t>").
    corpus_sample : int
        How many random passages stand for the whole corpus, to standardise the vectors and to find its own shift.
    revision : str, optional
        A branch, tag or commit of the model. The commit that was used is in the result's `settings`.
    device : str
        "auto" is CUDA, at half precision, if there is one. Or "cpu", or a device as torch names it.
    space : {"senses", "plain"}, optional
        "senses" projects a use's vector on 64 directions that tell senses apart. Only bert-base-uncased has them.

    Examples
    --------
    >>> import socembed as se
    >>> se.Encoder("google-bert/bert-base-uncased", layers=[8, 9], max_uses=300).layers
    (8, 9)
    """

    model: str | os.PathLike[str] | EncodingFunction
    layers: int | Iterable[int] | None = None
    max_uses: int | None = 1000
    window: int = 12
    marks: tuple[str, str] | None = None
    corpus_sample: int = 500
    revision: str | None = None
    device: str = "auto"
    space: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.model, os.PathLike):
            object.__setattr__(self, "model", os.fspath(self.model))
        self._check_model()
        for name, least in {"max_uses": 10, "window": 1, "corpus_sample": 50}.items():
            if name != "max_uses" or self.max_uses is not None:
                check_count(name, getattr(self, name), least)
                object.__setattr__(self, name, int(getattr(self, name)))
        if self.layers is not None:
            object.__setattr__(self, "layers", _checked_layers(self.layers))
        if self.marks is not None:
            marks = tuple(as_list(self.marks))
            if len(marks) != 2 or not all(isinstance(mark, str) and mark.strip() for mark in marks):
                raise InputError(f"marks= takes two strings, such as ('<t>', '</t>'), not {self.marks!r}.")
            object.__setattr__(self, "marks", marks)
        if not isinstance(self.revision, str | None):
            raise InputError(f"revision= takes the name of a branch, tag or commit, not {self.revision!r}.")
        object.__setattr__(self, "device", str(self.device))
        if self.space is not None:
            check_choice("space", self.space, ["senses", "plain"])
        if self.space == "senses" and (model_name(self) not in PROJECTIONS or self.marks):
            raise InputError(
                "space='senses' was learnt for 'google-bert/bert-base-uncased', without marks=, and fits no other "
                "vectors. Name that model, or use space='plain'."
            )

    def _check_model(self) -> None:
        if hasattr(self.model, "state_dict"):  # a network can be called, but not with passages
            raise InputError(
                f"An encoder cannot be a loaded {type(self.model).__name__}. Give its name or folder, or wrap it in a "
                "function(passages, spans)."
            )
        if not callable(self.model) and not (isinstance(self.model, str) and self.model.strip()):
            raise InputError(
                "An encoder is 'windows', a Hugging Face model's name or folder, or a function(passages, spans), "
                f"not {self.model!r}."
            )
        given = [name for name in ("layers", "marks", "revision") if getattr(self, name) is not None]
        if callable(self.model) and given:
            raise InputError(f"{given[0]}= is for a Hugging Face model, and has no effect on a function. Leave it out.")


def model_name(encoder: Encoder) -> str:
    """A function's name stands in angle brackets."""
    model = encoder.model
    return model if isinstance(model, str) else f"<{getattr(model, '__qualname__', type(model).__name__)}>"


def as_settings(encoder: Encoder) -> dict[str, Any]:
    """The options as plain values. The device is the machine's affair."""
    options = vars(encoder) | {"model": model_name(encoder)}
    del options["device"]
    return {name: list(value) if isinstance(value, tuple) else value for name, value in options.items()}


def is_function(encoder: Encoder) -> bool:
    """Also where a saved model has only the function's name."""
    return model_name(encoder).startswith("<")


def same_vectors(first: Encoder, second: Encoder) -> bool:
    """Whether two encoders give a use the same vector. A revision stands for a model, wherever that is kept."""
    one, other = ((each.revision or each.model, each.layers, each.window, each.marks) for each in (first, second))
    return one == other


def _checked_layers(layers: Any) -> tuple[int, ...]:
    listed = as_list(layers)
    if not listed or not all(hasattr(layer, "__index__") and not isinstance(layer, bool) for layer in listed):
        raise InputError(f"layers= takes a layer's number or a list of them, such as [8, 9], not {layers!r}.")
    return tuple(sorted({int(layer) for layer in listed}))
