"""What the summary says."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from socembed.errors import as_list, counted
from socembed.report.facts import FitFacts, TextFacts
from socembed.report.layout import Summary, Table

_CODES = [(0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, ".")]
_LEGEND = [
    "Signif. codes, on adjusted p-values:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1",
    "Estimate: 0 is no drift of the word's own; 1 is as far as another word. Intervals are unadjusted.",
    "The test sees any change in a word's contexts, including a change in the topics that it is used for.",
]


def glance_table(facts: FitFacts) -> pd.DataFrame:
    """The same columns for every method, with NaN where one does not apply."""
    names = ["formula", "method", "nobs", "n_dropped", "n_tokens", "n_tokens_in_vocab", "n_vocab", "cluster"]
    names += ["n_clusters", "dim", "window", "negatives", "epochs", "loss", "converged", "seed", "device"]
    values = vars(facts) | facts.sizes
    if facts.text is not None:
        values |= vars(facts.text) | {"n_dropped": sum(facts.text.dropped.values())}
        values["n_clusters"] = min(as_list(facts.text.n_clusters))
    if facts.losses:
        values |= {"epochs": len(facts.losses), "loss": facts.losses[-1]}
    return pd.DataFrame([{name: values.get(name, float("nan")) for name in names}])


def build_summary(
    facts: FitFacts, drift: pd.DataFrame, family: str, correction: str, alpha: float, rows: int
) -> Summary:
    """`drift` is the table for all terms, and `family` and `correction` describe it in words."""
    lines = _model_lines(facts)
    by_term = {term: drift[drift["term"] == term] for term in (facts.text.codings if facts.text else ())}
    if not by_term:
        lines.append(("Test", "none, since there are no covariates"))
        return Summary("Conditional word embeddings", lines, [], [], facts.notes.all)
    families = "; ".join(f"{term} {table['p_value'].count():,}" for term, table in by_term.items())
    lines += [
        ("Test", "robust: each term given the others, with the variance taken between clusters"),
        ("Correction", f"{correction}, alpha = {alpha:g}"),
        ("Family size", f"{families} (the testable among {family})"),
    ]
    tables = [_term_table(term, table, rows) for term, table in by_term.items()]
    notes = [note for term, table in by_term.items() if (note := _untested_note(term, table))]
    return Summary("Conditional word embeddings", lines, tables, _LEGEND, facts.notes.all + notes)


def significance_code(p_value: float) -> str:
    return next((code for bound, code in _CODES if p_value <= bound), "")


def _model_lines(facts: FitFacts) -> list[tuple[str, str]]:
    data = [("Pairs", f"{facts.nobs:,}"), ("Vocabulary", counted(facts.n_vocab, "word"))]
    settings = ", ".join(f"{name} {value}" for name, value in facts.sizes.items())
    return [
        *(data if facts.text is None else _text_lines(facts, facts.text)),
        ("Method", f"{facts.method}: {facts.method_label} ({settings})"),
        *facts.lines,
        ("Convergence", facts.convergence),
    ]


def _text_lines(facts: FitFacts, text: TextFacts) -> list[tuple[str, str]]:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in text.dropped.items())
    dropped = f"{sum(text.dropped.values()):,} dropped ({reasons})" if reasons else "0 dropped"
    sizes = as_list(text.n_clusters)
    clusters = "; ".join(f"{size:,}, by {name}" for size, name in zip(sizes, text.cluster_columns, strict=False))
    return [
        ("Formula", " ".join(text.formula.split())),
        ("Documents", f"{facts.nobs:,} used, {dropped}"),
        ("Tokens", f"{text.n_tokens:,}, of which {text.n_tokens_in_vocab:,} in the vocabulary"),
        ("Vocabulary", f"{counted(facts.n_vocab, 'word')} (min_count {text.min_count})"),
        *(("Term", f"{term}: {coding}") for term, coding in text.codings.items()),
        ("Clusters", clusters or f"{sizes[0]:,}, one per document"),
    ]


def _p_value(value: float) -> str:
    return "<2e-16" if value < 2e-16 else f"{value:.1e}" if value < 1e-3 else f"{value:.4f}"


_FORMATS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "word": ("word", str),
    "n": ("n", "{:,}".format),
    "n_clusters": ("clusters", "{:,}".format),
    "estimate": ("estimate", "{:.3f}".format),
    "conf_low": ("2.5%", "{:.3f}".format),
    "conf_high": ("97.5%", "{:.3f}".format),
    "statistic": ("statistic", "{:.2f}".format),
    "df": ("df", "{:.0f}".format),
    "p_value": ("p", _p_value),
    "p_adjusted": ("p adjusted", _p_value),
}


def _term_table(term: str, drift: pd.DataFrame, rows: int) -> Table:
    tested = drift[drift["p_value"].notna()]
    body = [
        [*(show(row[column]) for column, (_, show) in _FORMATS.items()), significance_code(row["p_adjusted"])]
        for row in tested.head(rows).to_dict("records")
    ]
    title = f"Drift by {term}: {int(drift['significant'].sum()):,} of {counted(len(tested), 'word')} significant"
    header = [*(label for label, _ in _FORMATS.values()), ""]
    return Table(title, header, "l" + "r" * (len(_FORMATS) - 1) + "l", body)


def _untested_note(term: str, drift: pd.DataFrame) -> str:
    reasons = drift.loc[drift["p_value"].isna(), "note"].str.replace(r"( \(|:).*", "", regex=True)
    counts = ", ".join(f"{reason}: {count:,}" for reason, count in reasons.value_counts().items())
    return f"{counted(len(reasons), 'word')} could not be tested for {term} ({counts}); see drift()." if counts else ""
