"""A record of what made a fit: for the saved file, and for telling whether a checkpoint belongs to it."""

import importlib.metadata
import os
import platform
from typing import Any

import numpy as np

from socembed._compute.checkpoint import Checkpoint
from socembed._compute.files import as_path
from socembed.contexts.encoder import Encoder, as_settings
from socembed.models.method import Method
from socembed.read.word_vectors import is_model
from socembed.storage.migration import checkpoint_rules
from socembed.text.tokenizer import DEFAULT, SOCIAL, Rules

_LIBRARIES = ["socembed", "numba", "numpy", "pandas", "pyro-ppl", "pytorch-lightning", "scipy", "torch"]
_IF_GIVEN = ("encoder", "weights")


def library_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in _LIBRARIES:
        found = next(iter(importlib.metadata.distributions(name=name)), None)
        versions[name] = "unknown" if found is None else found.version
    return versions


def plain_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """A function or a table is recorded by its name or kind, a file by its name alone, and some only if given."""
    return {name: _plain(name, value) for name, value in settings.items() if name not in _IF_GIVEN or value is not None}


def open_checkpoint(method: Method, settings: dict[str, Any], data: list[np.ndarray]) -> Checkpoint:
    ignored = ["checkpoint", "encoder", "cluster", "weights", "duplicates"]
    ignored += ["repair", "variant"]  # they show in the rest
    identity = {name: repr(value) for name, value in settings.items() if name not in ignored}
    rules, _ = reading_rules(method, settings)
    return Checkpoint(getattr(method, "checkpoint", None), {"data": data, **identity}, rules.name)


def reading_rules(method: Method, settings: dict[str, Any]) -> tuple[Rules, list[str]]:
    """Those by which a fit reads its data, with any note. It resumes only under the rules with which it began."""
    current = SOCIAL if settings.get("tokenizer") == "social" else DEFAULT
    return checkpoint_rules(getattr(method, "checkpoint", None), current)


def _plain(name: str, value: Any) -> Any:
    if name == "encoder":
        return as_settings(value) if isinstance(value, Encoder) else value
    if name == "vectors" and isinstance(value, str) and is_model(value) and not as_path(value).exists():
        return value
    if isinstance(value, os.PathLike) or (name in ("vectors", "checkpoint") and isinstance(value, str)):
        return os.path.basename(value)
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if name == "cluster" and isinstance(value, list):
        return [_plain(name, column) for column in value]
    if name in ("stopwords", "phrases"):
        return sorted(value)
    return f"<{getattr(value, '__qualname__', type(value).__name__)}>"
