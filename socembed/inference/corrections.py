"""Corrections for testing many words, from statsmodels."""

import numpy as np

from socembed.errors import check_choice

LABELS = {
    "fdr_bh": "Benjamini-Hochberg false discovery rate",
    "fdr_by": "Benjamini-Yekutieli false discovery rate",
    "fdr_tsbh": "two-stage Benjamini-Hochberg false discovery rate",
    "fdr_tsbky": "two-stage Benjamini-Krieger-Yekutieli false discovery rate",
    "bonferroni": "Bonferroni family-wise error rate",
    "holm": "Holm family-wise error rate",
    "holm-sidak": "Holm-Sidak family-wise error rate",
    "sidak": "Sidak family-wise error rate",
    "simes-hochberg": "Hochberg family-wise error rate",
    "hommel": "Hommel family-wise error rate",
    "none": "no correction",
}
_R_NAMES = {"bh": "fdr_bh", "fdr": "fdr_bh", "by": "fdr_by", "hochberg": "simes-hochberg"}


def correction_name(name: str | None) -> str:
    """The statsmodels name of a correction, given that or R's."""
    key = _R_NAMES.get(str(name).lower(), str(name).lower())
    if key not in LABELS:
        check_choice("correction", name, ["BH", "BY", "hochberg", *LABELS])
    return key


def adjust(p_values: np.ndarray, correction: str = "fdr_bh", alpha: float = 0.05) -> np.ndarray:
    """Adjusted p-values. NaNs stay, and are not part of the family."""
    from statsmodels.stats.multitest import multipletests

    adjusted, tested = p_values.astype(float), ~np.isnan(p_values)
    if (correction := correction_name(correction)) != "none" and tested.any():
        with np.errstate(divide="ignore"):  # it takes log(1 - p), and p may be 1
            adjusted[tested] = multipletests(p_values[tested], alpha=alpha, method=correction)[1]
    return adjusted
