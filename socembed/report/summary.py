"""What the summary of a fit says, and that of several fits side by side."""

from typing import Any, NamedTuple

import pandas as pd

from socembed.errors import as_list, counted, listing
from socembed.report.cells import p_value_text
from socembed.report.facts import FitFacts, TermClusters, TextFacts
from socembed.report.layout import Summary
from socembed.report.table import Table, titled

_CODES = [(0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, ".")]
_CODES_LEGEND = "Signif. codes, on adjusted p-values: *** .001, ** .01, * .05, and a dot .1."
_CHANGE_LEGEND = "Change: 0 is none of the word's own; 1 is contexts with nothing in common. Intervals are unadjusted."
_LEGEND = [
    _CHANGE_LEGEND,
    "Words are ordered by the lower end of their interval.",
    "Rose, fell: for a significant word, the words near it that are more and less common there.",
    "The test sees any change in a word's contexts, including a change in the topics that it is used for.",
]
_ADVICE = "For each word's curve, contexts and quotations, use res.report()."
_ESTIMATE_LEGEND = ["Estimate: 0 is no drift of the word's own; 1 is as far as another word. Intervals are unadjusted."]
_ESTIMATE_ADVICE = "This file has only its stored table. For `change` and the context words, use load(path, data=...)."
_NEXT_STEP = (
    "Pool words into a concept, as in summary(words={{'work': ['work*', 'job*']}}); compare whole texts with "
    "anova({term!r}); or see each word's `note` in drift({term!r})."
)
_KINDS = {
    "phrase": "resting on one phrase",
    "name": "name",
    "number": "number",
    "function": "function word",
    "word": "ordinary word",
}
_HEADINGS = {"n_clusters": "clusters", "p_value": "p", "p_adjusted": "p adj.", "stars": ""}
_NAMED_PER_KIND = 10
_NEARLY_ALL, _MANY_WORDS = 0.75, 20


def glance_table(facts: FitFacts) -> pd.DataFrame:
    """The same columns for every method, with NaN where one does not apply."""
    names = ["formula", "method", "nobs", "n_dropped", "n_tokens", "n_tokens_in_vocab", "n_vocab", "cluster"]
    names += ["n_clusters", "dim", "window", "negatives", "epochs", "loss", "converged", "seed", "device"]
    values = vars(facts) | facts.sizes
    if facts.text is not None:
        values |= vars(facts.text) | {"n_dropped": sum(facts.text.dropped.values())}
        sizes = [size for choice in facts.text.clusters.values() for _, size in choice.deciding]
        values["n_clusters"] = min([*sizes, *as_list(facts.text.n_clusters)])
        values["cluster"] = facts.settings["cluster"] if facts.text.chosen is not None else facts.text.cluster
    if facts.losses:
        values |= {"epochs": len(facts.losses), "loss": facts.losses[-1]}
    return pd.DataFrame([{name: values.get(name, float("nan")) for name in names}])


def build_summary(
    facts: FitFacts,
    drift: pd.DataFrame,
    shown: pd.DataFrame,
    kinds: list[str],
    family: str,
    decision: dict[str, Any],
    anova: pd.DataFrame | None,
) -> Summary:
    """`drift` is the table for all terms, and `shown` its rows of some `kinds`, with their stories.

    `family` describes its words. `decision` has `alpha`, `min_change`, `conf_level`, `rows` and the `correction`.
    A small corpus has the `anova` of its whole texts too.
    """
    lines = _model_lines(facts)
    by_term = {term: drift[drift["term"] == term] for term in (facts.text.codings if facts.text else ())}
    if not by_term:
        lines.append(("Test", "none, since there are no covariates"))
        return Summary("Conditional word embeddings", lines, [], [], facts.notes.all)
    families = "; ".join(f"{term} {table['p_value'].count():,}" for term, table in by_term.items())
    threshold = f"; tests that change exceeds {decision['min_change']:g}" if decision["min_change"] else ""
    lines += [
        ("Test", f"robust: each term given the others, with the variance taken between clusters{threshold}"),
        ("Correction", "{correction}, alpha = {alpha:g}".format(**decision)),
        ("Family size", f"{families} (the testable among {family})"),
    ]
    has_change = drift["kind"].notna().all()
    tables = [
        _term_table(term, table, shown[shown["term"] == term], kinds, decision["conf_level"], decision["rows"] > 0)
        for term, table in by_term.items()
    ]
    notes = [note for term, table in by_term.items() if (note := _untested_note(term, table))]
    legend = [_CODES_LEGEND, *(_LEGEND if has_change else _ESTIMATE_LEGEND)]
    advice = [_ADVICE if has_change else _ESTIMATE_ADVICE]
    whole_texts = None if anova is None else _anova_table(anova, decision["conf_level"])
    return Summary("Conditional word embeddings", lines, tables, legend, facts.notes.all + notes, whole_texts, advice)


def _anova_table(anova: pd.DataFrame, conf_level: float) -> Table:
    columns = ["term", "df", "n_clusters", "estimate", "conf_low", "conf_high", "p_value", "p_adjusted", "stars"]
    remarks = [f"{', '.join(terms)}: {note}." for note, terms in anova.groupby("note", sort=False)["term"] if note]
    leading = anova[anova["p_adjusted"] <= 0.05].nsmallest(1, "p_value")["term"]
    advice = [f"To read the texts at each end, use res.typical({term!r})." for term in leading]
    table = anova.assign(stars=anova["p_adjusted"].map(significance_code))[columns]
    title, share = "Whole texts: the share of their variance that each term explains", {"estimate": "share"}
    return titled(
        table,
        title,
        remarks,
        advice=advice,
        conf_level=conf_level,
        headings=share,
        as_in_r=_headings(conf_level) | share,
    )


def _headings(conf_level: float) -> dict[str, str]:
    low, high = f"{50 * (1 - conf_level):g}%", f"{50 * (1 + conf_level):g}%"
    return _HEADINGS | {"change_low": low, "change_high": high, "conf_low": low, "conf_high": high}


def significance_code(p_value: float) -> str:
    return next((code for bound, code in _CODES if p_value <= bound), "")


def _model_lines(facts: FitFacts) -> list[tuple[str, str]]:
    data = [("Pairs", f"{facts.nobs:,}"), ("Vocabulary", counted(facts.n_vocab, "word"))]
    settings = ", ".join(f"{name} {value}" for name, value in facts.sizes.items())
    return [
        *(data if facts.text is None else _text_lines(facts, facts.text)),
        ("Method", f"{facts.method}: {facts.method_label} ({settings})"),
        *_vector_lines(facts.settings.get("vectors")),
        *facts.lines,
        ("Convergence", facts.convergence),
        *_encoder_lines(facts.settings.get("encoder")),
    ]


def _vector_lines(source: str | None) -> list[tuple[str, str]]:
    """The settings have the name of a model or file, or else a type in angle brackets."""
    names = {"<Results>": "another fit", "<DataFrame>": "a table", "<Table>": "a table", "<file>": "a file"}
    return [] if source is None else [("Vectors from", names.get(source, source.strip("<>")))]


def _encoder_lines(encoder: Any) -> list[tuple[str, str]]:
    if not isinstance(encoder, dict):
        return []
    model, limit = encoder["model"], encoder["max_uses"]
    if encoder["revision"]:
        model += f" (revision {encoder['revision'][:7]}; layers {', '.join(map(str, encoder['layers']))})"
    model += ", in the space of senses" if encoder.get("space") == "senses" else ""
    return [("Encoder", model if limit is None else f"{model}, on at most {limit:,} uses of a word, which n counts")]


def _text_lines(facts: FitFacts, text: TextFacts) -> list[tuple[str, str]]:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in text.dropped.items())
    dropped = f"{sum(text.dropped.values()):,} dropped ({reasons})" if reasons else "0 dropped"
    weights = []
    if text.weights:
        training = "" if facts.method == "alc" else "; the trained vectors are not weighted"
        weights = [("Weights", "{}, which leaves the worth of {:,} documents".format(*text.weights) + training)]
    return [
        ("Formula", " ".join(text.formula.split())),
        ("Documents", f"{facts.nobs:,} used, {dropped}"),
        *weights,
        ("Tokens", f"{text.n_tokens:,}, of which {text.n_tokens_in_vocab:,} in the vocabulary"),
        ("Vocabulary", f"{counted(facts.n_vocab, 'word')} (min_count {text.min_count})"),
        *(("Term", f"{term}: {coding}") for term, coding in text.codings.items()),
        ("Clusters", _cluster_text(text) if text.chosen is None else _chosen_text(text.clusters)),
    ]


def _cluster_text(text: TextFacts, term: str | None = None) -> str:
    """Those that the user named, or those of one term."""
    sizes = as_list(text.n_clusters)
    columns = zip(text.cluster_columns, sizes, strict=False) if term is None else text.clusters[term].columns
    return "; ".join(f"{size:,}, by {name}" for name, size in columns) or f"{sizes[0]:,}, one per document"


def _chosen_text(chosen: dict[str, TermClusters]) -> str:
    """What cluster="auto" chose, and why. Terms with the same clusters are named together."""
    terms_by_choice: dict[str, list[str]] = {}
    for term, clusters in chosen.items():
        if clusters.too_few:
            choice = "too few for {{}}, which varies only between {1:,} groups of {0}".format(*clusters.too_few)
        elif clusters.columns:
            names = " and ".join(f"{name} ({size:,})" for name, size in clusters.columns)
            choice = f"{names} for {{}}, chosen since documents that share one are not independent"
        else:
            choice = "rows count as independent for {}, since no column has enough groups that go with it"
        terms_by_choice.setdefault(choice, []).append(term)
    parts = [" and ".join(terms).join(choice.rsplit("{}", 1)) for choice, terms in terms_by_choice.items()]
    if not any(clusters.columns or clusters.too_few for clusters in chosen.values()):
        parts = parts or ["rows count as independent"]
        parts.append("if one author wrote several rows, add a column of authors")
    return "; ".join(parts)


def _term_table(
    term: str, drift: pd.DataFrame, shown: pd.DataFrame, kinds: list[str], conf_level: float, has_rows: bool
) -> Table:
    """The rows that are `shown` of a term's whole `drift` table. It `has_rows` unless the user asked for none."""
    columns = ["word", "n", "change", "change_low", "change_high", "p_adjusted", "stars"]
    if drift["kind"].isna().any():  # a file that stored neither kinds nor changes
        columns[2:5] = ["n_clusters", "estimate", "conf_low", "conf_high", "statistic", "df", "p_value"]
    elif shown["significant"].any():
        columns += ["where", "rose", "fell"]
    tested = drift[drift["p_value"].notna()]
    title = f"Drift by {term}: {int(drift['significant'].sum()):,} of {counted(len(tested), 'word')} significant"
    remarks = [f"{row.word}: {row.note}." for row in shown.itertuples() if row.note]
    if tested.empty and len(estimated := drift[drift["estimate"].notna()]):
        title, columns = f"Drift by {term}: estimates only", columns[:3]
        remarks = [f"It has {estimated['note'].iloc[0]}. Much of a rare word's estimate is noise."]
    set_aside, advice = _set_aside(tested[tested["kind"].notna() & ~tested["kind"].isin(kinds)])
    remarks += set_aside
    if len(tested) >= _MANY_WORDS and tested["significant"].mean() >= _NEARLY_ALL:
        remarks.append("Nearly every word is significant: with this much text, any small difference is.")
        advice.append("Judge by the size of the change, or test for a large one with min_change=0.1.")
    if shown.empty and has_rows:
        remarks.append("No word has uses and clusters enough to be shown.")
        advice.append(_NEXT_STEP.format(term=term))
    table = shown.assign(stars=shown["p_adjusted"].map(significance_code))[columns].reset_index(drop=True)
    return titled(table, title, remarks, advice=advice, conf_level=conf_level, as_in_r=_headings(conf_level))


def _set_aside(others: pd.DataFrame) -> tuple[list[str], list[str]]:
    """A remark that counts the tested rows of the kinds that are not shown, with the significant ones; and advice."""
    if others.empty:
        return [], []
    counts, significant = others["kind"].value_counts(), others[others["significant"]]
    parts = [
        f"{counts[kind]:,} {label}" if kind == "phrase" else counted(counts[kind], label)
        for kind, label in _KINDS.items()
        if kind in counts
    ]
    remark = f"Tested, but set aside: {', '.join(parts)}."
    if significant.empty:
        return [f"{remark} None of them is significant."], []
    words = dict(iter(significant.groupby("kind")["word"]))
    kinds = [kind for kind in _KINDS if kind in words]
    named = "; ".join(f"{listing(words[kind], _NAMED_PER_KIND)} ({_KINDS[kind]})" for kind in kinds)
    # Any other change to the call, such as naming the words, would change the family and so the adjusted p-values.
    last_named = significant.groupby("kind").head(_NAMED_PER_KIND).index[-1]
    rows = others[others["kind"].isin(kinds)].index.get_loc(last_named) + 1
    advice = f"To see those rows, repeat this call with kinds={kinds}, rows={rows}."
    return [f"{remark} Significant among them: {named}."], [advice]


def _untested_note(term: str, drift: pd.DataFrame) -> str:
    reasons = drift.loc[drift["estimate"].isna(), "note"].str.replace(r"( \(|:).*", "", regex=True)
    counts = ", ".join(f"{reason}: {count:,}" for reason, count in reasons.value_counts().items())
    return f"{counted(len(reasons), 'word')} could not be tested for {term} ({counts}); see drift()." if counts else ""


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
    rows.append(["Clusters", *(_cluster_text(text, fit.term) for text, fit in zip(texts, fits.values(), strict=True))])
    facts = [(name, " ".join(text.formula.split())) for name, text in zip(fits, texts, strict=True)]
    table = titled(pd.DataFrame(rows, columns=["", *fits]), f"Change by {term}", remarks)
    legend = [_CHANGE_LEGEND, f"Each fit's p-values are adjusted over these words ({correction}).", _CODES_LEGEND]
    return Summary("Specifications side by side", facts, [table], legend, [])


def _cells(row: pd.Series) -> list[str]:
    if pd.isna(row["p_value"]):
        return ["" if pd.isna(row["change"]) else f"{row['change']:z.2f}", "", ""]
    stars, p_value = significance_code(row["p_adjusted"]), f"p adj. {p_value_text(row['p_adjusted'])}"
    if pd.isna(row["change"]):  # an older file without texts
        return [stars, "", p_value]
    return [f"{row['change']:z.2f} {stars}".strip(), f"[{row['change_low']:z.2f}, {row['change_high']:z.2f}]", p_value]
