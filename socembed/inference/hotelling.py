"""The published T-squared test of drift (Han et al. 2018, section 4)."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from socembed.design.factors import Categorical
from socembed.design.formula import Term
from socembed.design.hypotheses import between_values, cells_with, fixed_columns
from socembed.errors import InputError
from socembed.inference.distances import cosine, euclidean, kl_divergence
from socembed.inference.model import FittedModel


def t_squared(difference: np.ndarray, variances: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The squared mean difference over the pooled variance. The first axis of the last two is the side."""
    weights = sizes[..., None] - 1
    return (difference**2 / ((weights * variances).sum(axis=0) / weights.sum(axis=0))).sum(axis=-1)


def paper_tests(
    model: FittedModel,
    term: Term,
    words: np.ndarray,
    between: Sequence[Any] | None,
    at: Mapping[str, Any] | None,
) -> pd.DataFrame:
    """A row per word. `estimate` repeats `l2`, since the paper defines no other effect size."""
    design, stream = model.design, model.corpus.stream
    fixed_columns(design, term, at)
    ends = between_values(design, term, _only_two_levels(model, term) if between is None else between)
    means, variances, sizes, notes = [], [], [], np.full(len(words), "", dtype=object)
    for end in ends:
        cells = design.cells_at({**(at or {}), **end})
        means.append(model.posterior.means(cells.matrix, cells.sizes, words))
        variances.append(model.posterior.variances(cells.matrix, cells.sizes, words))
        description, marked = cells_with(design, {**end, **(at or {})})
        inside = np.repeat(marked[design.cells.of_document], np.diff(stream.starts))
        sizes.append(np.bincount(stream.ids[inside], minlength=stream.n_words)[words])
        notes[sizes[-1] == 1] = f"occurs once in {description}; T-squared needs two uses"
        notes[sizes[-1] == 0] = f"absent from {description}"

    statistic = t_squared(means[0] - means[1], np.array(variances), np.array(sizes).clip(min=2))
    dim, distance = means[0].shape[1], euclidean(*means)
    table = pd.DataFrame(
        {
            "estimate": distance,
            "conf_low": np.nan,
            "conf_high": np.nan,
            "statistic": statistic,
            "df": float(dim),
            "p_value": special.chdtrc(dim, statistic),
            "l2": distance,
            "cosine": cosine(*means),
            "kl": kl_divergence(means[0], variances[0], means[1], variances[1]),
        }
    )
    table.loc[notes != ""] = np.nan
    return table.assign(note=notes.tolist())


def _only_two_levels(model: FittedModel, term: Term) -> list[Any]:
    factor, frame = model.design.factors[term.atoms[0]], model.design.frame
    if len(term.atoms) == 1 and len(term.columns) == 1:
        values = frame[term.atoms[0].columns[0]]
        if isinstance(factor, Categorical) and factor.width == 2:
            codes = factor.codes(frame)
            return [values[codes == code].iloc[0] for code in (0, 1)]
        if values.nunique() == 2:
            return sorted(values.unique())
    raise InputError(
        f"The published test compares two values of one covariate, and {term.label} has more. Name the term "
        "and two of its values with between=(a, b), or use test='robust' for a joint test."
    )
