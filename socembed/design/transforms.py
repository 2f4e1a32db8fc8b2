"""The functions that a formula may call. Nothing else in a formula is run."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from formulaic.transforms.cubic_spline import cubic_spline
from formulaic.utils.stateful_transforms import stateful_transform


@dataclass(frozen=True)
class Contrasts:
    """A choice of coding. Only its reference level is kept, as no fit or test depends on the coding."""

    reference: Any = None


@dataclass(frozen=True)
class AsFactor:
    """Values that the formula marks as categorical."""

    values: pd.Series
    levels: list[Any] | None = None
    reference: Any = None


def _factor(values: Any, contrasts: Contrasts | None = None, levels: Any = None) -> AsFactor:
    """The values marked as categorical: `C()` and `factor()` in a formula."""
    if contrasts is not None and not isinstance(contrasts, Contrasts):
        raise TypeError("name a reference level as in C(party, Treatment('Whig')), and levels with levels=")
    reference = None if contrasts is None else contrasts.reference
    return AsFactor(pd.Series(values), None if levels is None else list(levels), reference)


def _relevel(values: Any, ref: Any) -> AsFactor:
    """The values as a factor with the reference level `ref`, as in R."""
    inner = values if isinstance(values, AsFactor) else _factor(values)
    return AsFactor(inner.values, inner.levels, ref)


def _treatment(reference: Any = None, base: Any = None) -> Contrasts:
    return Contrasts(base if reference is None else reference)


def _centred_spline(cyclic: bool) -> Any:
    """A transform that gives a natural or cyclic cubic spline's basis, with columns of mean zero."""
    # Without the constraint the basis spans the intercept, and df= would buy one column less than in R.
    return stateful_transform(partial(cubic_spline, cyclic=cyclic, constraints="center"))


_CODINGS = ["Sum", "Helmert", "Diff", "Poly", "contr.sum", "contr.helmert", "contr.diff", "contr.poly"]

FUNCTIONS: dict[str, Any] = {
    **dict.fromkeys(["C", "factor", "as.factor"], _factor),
    "relevel": _relevel,
    **dict.fromkeys(["Treatment", "contr.treatment"], _treatment),
    "c": lambda *values: list(values),
    "as.numeric": lambda values: pd.to_numeric(pd.Series(values).astype(object)),
    **{name: TRANSFORMS[name] for name in ["I", "bs", "poly", "center", "scale", "standardize"]},
    **dict.fromkeys(["ns", "cr"], _centred_spline(cyclic=False)),
    "cc": _centred_spline(cyclic=True),
    **{name: getattr(np, name) for name in ["log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "floor"]},
}
CONSTANTS: dict[str, Any] = {"TRUE": True, "FALSE": False, **dict.fromkeys(_CODINGS, Contrasts())}
ENVIRONMENT = {name.replace(".", "_"): value for name, value in (CONSTANTS | FUNCTIONS).items()}
