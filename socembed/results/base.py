"""The state that the parts of `Results` share."""

from collections.abc import Mapping
from typing import Any

from socembed.inference.drift import DriftTests
from socembed.inference.model import FittedModel
from socembed.inference.placebo import Placebo
from socembed.report.summary import FitFacts

At = Mapping[str, Any] | None


class Base:
    __slots__ = ("_facts", "_model", "_placebos", "_tests")

    def __init__(self, model: FittedModel, facts: FitFacts) -> None:
        self._model, self._facts, self._tests = model, facts, DriftTests(model)
        self._placebos: dict[tuple[Any, ...], Placebo] = {}
