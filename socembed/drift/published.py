"""The published T-squared test of drift (Han et al. 2018, section 4)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from socembed.design.cells import At, Design
from socembed.design.factors import Categorical
from socembed.design.hypotheses import fixed_columns
from socembed.design.levels import between_values, describe_values
from socembed.design.usage import Usage
from socembed.errors import InputError
from socembed.formula.terms import Term
from socembed.models.embedding import Embedding, cosine, euclidean, kl_divergence
from socembed.text.targets import Target


def t_squared(difference: np.ndarray, variances: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The squared mean difference over the pooled variance. The first axis of the last two is the side."""
    weights = sizes[..., None] - 1
    return (difference**2 / ((weights * variances).sum(axis=0) / weights.sum(axis=0))).sum(axis=-1)


def paper_tests(
    embedding: Embedding, usage: Usage, term: Term, targets: list[Target], between: Sequence[Any] | None, at: At
) -> pd.DataFrame:
    """A row per word: its vector at one value of the term against its vector at another."""
    design = embedding.design
    fixed_columns(design, term, at)
    ends = between_values(design, term, _only_two_levels(design, term) if between is None else between)
    sides = [{**end, **(at or {})} for end in ends]
    means = np.array([embedding.target_means(side, targets) for side in sides])
    variances = np.array([embedding.target_variances(side, targets) for side in sides])
    sizes = np.array([usage.targets_at(targets, side) for side in sides])
    return published_table(means, variances, sizes, [describe_values(side) for side in sides])


def published_table(means: np.ndarray, variances: np.ndarray, sizes: np.ndarray, places: list[str]) -> pd.DataFrame:
    """A row per word, from `means` and `variances` (2, words, dim) and `sizes` (2, words). The paper reports `l2`."""
    notes = np.full(sizes.shape[1], "", dtype=object)
    for place, size in zip(places, sizes, strict=True):
        notes[size == 1] = f"occurs once in {place}; T-squared needs two uses"
        notes[size == 0] = f"absent from {place}"
    statistic = t_squared(means[0] - means[1], variances, sizes.clip(min=2))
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


def _only_two_levels(design: Design, term: Term) -> list[Any]:
    factor, frame = design.factors[term.atoms[0]], design.frame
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
