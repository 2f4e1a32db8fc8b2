"""How well coders agree with each other, and predictions with them."""

import warnings

import numpy as np
import pandas as pd
from scipy import stats

from socembed.errors import InputError, from_extra
from socembed.inference.regression import ESTIMATE_COLUMNS
from socembed.senses.inventory import Inventory
from socembed.senses.sheets import Coding
from socembed.senses.uses import WIDTH

_RESAMPLES = 1000


def agreement_table(inventory: Inventory) -> pd.DataFrame:
    """The figures are those of the coded sample, without weights, as codings are reported."""
    coding, votes = _votes(inventory)
    counts = (votes[:, :, None] == np.arange(len(inventory.names))).sum(axis=1)
    twice, truth = counts[counts.sum(axis=1) > 1], counts / counts.sum(axis=1, keepdims=True)
    likeliest = inventory.outcomes.predicted[inventory.outcomes.coded].argmax(axis=1)
    source = "the vectors" if inventory.coded and inventory.coded.guesses is None else "predictions="
    rows = {"alpha": _alpha(twice, len(coding.coders))}
    if len(twice):
        rows["unanimous"] = _share(twice.max(axis=1) == twice.sum(axis=1), "all coders gave one label")
    rows["accuracy"] = _share(truth[np.arange(len(truth)), likeliest], f"of labels predicted from {source}")
    rows["commonest label"] = _share(truth[:, truth.sum(axis=0).argmax()], "the accuracy of always guessing it")
    table = pd.DataFrame(rows.values(), columns=[*ESTIMATE_COLUMNS, "n", "note"])
    table.insert(0, "measure", list(rows))
    return table


def disagreement_table(inventory: Inventory) -> pd.DataFrame:
    coding, votes = _votes(inventory)
    differ = ((votes >= 0) & (votes != votes.max(axis=1, keepdims=True))).any(axis=1)
    labels = pd.DataFrame(np.array([*inventory.names, ""], object)[votes[differ]], columns=coding.coders)
    return inventory.uses.table(coding.numbers[differ], WIDTH).join(labels, rsuffix="_coder")


def _votes(inventory: Inventory) -> tuple[Coding, np.ndarray]:
    """The coding; and its votes (uses, coders) as places among today's senses, or -1."""
    if inventory.coded is None:
        raise InputError("These senses have not been coded. Code a sample with code(), and give its file to label().")
    coding = inventory.coded.coding.among(inventory.uses.tested)
    return coding, np.append(inventory.coded.merged, -1)[coding.votes]


def _alpha(counts: np.ndarray, n_coders: int) -> tuple[float, float, float, int, str]:
    """From the coders' `counts` (uses, labels). The interval is by resampling uses."""
    if len(counts) == 0 or np.count_nonzero(counts.sum(axis=0)) < 2:
        why = "one coder" if n_coders == 1 else "only one label was given" if len(counts) else "no use was coded twice"
        return np.nan, np.nan, np.nan, len(counts), why
    krippendorff = from_extra("krippendorff", "coding", "The agreement of coders")

    def alpha(rows: np.ndarray) -> float:
        with warnings.catch_warnings(action="ignore"):  # a resample with one label has no alpha
            return float(krippendorff.alpha(value_counts=rows, level_of_measurement="nominal"))

    rng = np.random.default_rng(0)
    low, high = np.nanquantile([alpha(rng.choice(counts, len(counts))) for _ in range(_RESAMPLES)], [0.025, 0.975])
    if low == high:
        return (
            alpha(counts),
            np.nan,
            np.nan,
            len(counts),
            "Krippendorff's; resampling shows no error, so see 'unanimous'",
        )
    return alpha(counts), low, high, len(counts), f"Krippendorff's, between {n_coders} coders"


def _share(hits: np.ndarray, note: str) -> tuple[float, float, float, int, str]:
    interval = stats.binomtest(round(hits.sum()), len(hits)).proportion_ci(method="wilson")
    return hits.mean(), interval.low, interval.high, len(hits), note
