"""Several fits' tests of the same words, as one table."""

from typing import NamedTuple

import pandas as pd

from socembed.report.facts import FitFacts
from socembed.report.layout import Summary, Table
from socembed.report.summary import CHANGE_LEGEND, CODES_LEGEND, cluster_text, p_value_text, significance_code


class Specification(NamedTuple):
    """`drift` has a row for each word that this fit knows, and `missing` says why it lacks others."""

    facts: FitFacts
    term: str | None
    drift: pd.DataFrame
    missing: dict[str, str]


def specification_table(fits: dict[str, Specification], words: list[str], term: str, correction: str) -> Summary:
    """Three rows per word, as in a table of regressions: the change with its stars, its interval, and its p-value."""
    rows, remarks = [], []
    for word in words:
        cells = []
        for name, fit in fits.items():
            found = fit.drift[fit.drift["word"] == word]
            cells.append(_cells(found.iloc[0]) if len(found) else ["", "", ""])
            if note := found["note"].iloc[0] if len(found) else fit.missing[word]:
                remarks.append(f"{word}, in {name}: {note.removesuffix('.')}.")
        rows += [list(row) for row in zip([str(word), "", ""], *cells, strict=True)]
    texts = [fit.facts.text for fit in fits.values() if fit.facts.text is not None]
    rows.append(["Documents", *(f"{fit.facts.nobs:,}" for fit in fits.values())])
    rows.append(["Clusters", *(cluster_text(text, fit.term) for text, fit in zip(texts, fits.values(), strict=True))])
    facts = [(name, " ".join(text.formula.split())) for name, text in zip(fits, texts, strict=True)]
    table = Table(f"Change by {term}", ["", *fits], "w" * (len(fits) + 1), rows, remarks)
    legend = [CHANGE_LEGEND, f"Each fit's p-values are adjusted over these words ({correction}).", CODES_LEGEND]
    return Summary("Specifications side by side", facts, [table], legend, [])


def _cells(row: pd.Series) -> list[str]:
    if pd.isna(row["p_value"]):
        return ["" if pd.isna(row["change"]) else f"{row['change']:z.2f}", "", ""]
    stars, p_value = significance_code(row["p_adjusted"]), f"p adj. {p_value_text(row['p_adjusted'])}"
    if pd.isna(row["change"]):  # an older file without texts
        return [stars, "", p_value]
    return [f"{row['change']:z.2f} {stars}".strip(), f"[{row['change_low']:z.2f}, {row['change_high']:z.2f}]", p_value]
