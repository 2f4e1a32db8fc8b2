"""A proportion at each level: a word's share of the tokens, or a sense's share of the uses."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np

from socembed._compute.kernels import sum_by
from socembed.inference.regression import Contrast, Regression, t_quantile

_BORROWED_DF = 4  # the most that the other levels lend


def level_means(totals: np.ndarray, sizes: np.ndarray, levels: np.ndarray, ways: Sequence[np.ndarray]) -> Contrast:
    """(levels, outcomes): the sum of `totals` (documents, outcomes) over that of `sizes`, by the regression.

    `levels` and each of the `ways` of clustering have a code per document. No level is empty.
    """
    found = []
    for level in range(levels.max() + 1):
        inside = np.flatnonzero(levels == level)
        regression = Regression(np.ones((len(inside), 1)), sizes[inside], [codes[inside] for codes in ways])
        found.append(astuple(regression.contrast(totals[inside] / sizes[inside, None], np.ones((1, 1)))))
    return Contrast(*map(np.vstack, zip(*found, strict=True)))


def documents_showing(totals: np.ndarray, sizes: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """(levels, outcomes): how many documents have the outcome, or else lack it, whichever are fewer."""
    having, lacking = (sum_by(levels, amounts.clip(0, 1)) for amounts in (totals, sizes[:, None] - totals))
    return np.asarray(np.minimum(having, lacking))


def score_interval(
    found: Contrast, n: np.ndarray, showing: np.ndarray, conf_level: float, further: np.ndarray | float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's interval for proportions (levels, outcomes) of `n` (levels,), with that divided by the design effect.

    A level with few clusters, or with few documents `showing` the outcome, says little about its design effect, and
    borrows from any larger ones of the others (Smyth 2004). `further` is the squared margin of any other error.
    """
    p, n = found.estimate, n[:, None]
    own_df = np.minimum(np.nan_to_num(found.df), showing)
    own = np.nan_to_num(n * found.error**2 / (p * (1 - p)).clip(min=1e-12)).clip(1, n)
    others_df = own_df.sum(axis=0) - own_df
    others = ((own_df * own).sum(axis=0) - own_df * own) / others_df.clip(min=1e-9)
    borrowed = others_df.clip(max=_BORROWED_DF)
    moderated = (own_df * own + borrowed * others) / (own_df + borrowed).clip(min=1e-9)
    design_effect = np.maximum(own, moderated).clip(max=n)

    # The proportions x for which (p - x)^2 <= slope x (1 - x) + further.
    slope = t_quantile(conf_level, np.nan_to_num(found.df, nan=np.inf) + borrowed) ** 2 * design_effect / n
    centre = (p + slope / 2) / (1 + slope)
    margin = np.sqrt(slope * p * (1 - p) + slope**2 / 4 + further * (1 + slope)) / (1 + slope)
    return (centre - margin).clip(0, p), (centre + margin).clip(p, 1)
