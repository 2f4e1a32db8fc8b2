"""The report. It is built from a result's public tables and plots alone, and names the call behind each part."""

import base64
import html
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from socembed._compute.files import PathLike, atomic_write
from socembed._compute.progress import Progress, quietly
from socembed.errors import SocembedError, SocembedWarning, as_list, counted, warn
from socembed.report.cells import Shown, p_text, without_advice
from socembed.report.layout import render
from socembed.report.table import titled

_QUOTATIONS, _CONTEXTS, _TYPICAL = 3, 5, 3  # for each side
_CHECKS = {"nothing": "As fitted", "encoder": "Without the encoder", "topic": "Topic held fixed"}
_CHECKS |= {"window": "A window of {window}", "dim": "{dim} dimensions"}


@dataclass(frozen=True, repr=False)
class Report:
    """What `Results.report` returns. It shows in a notebook.

    Attributes
    ----------
    html : str
        The whole page.
    """

    html: str

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write one HTML file, which needs no network, server or kernel.

        Parameters
        ----------
        path : str or Path
        overwrite : bool
            It replaces a report that it wrote before, unless that was edited. Any other file needs True.

        Examples
        --------
        >>> res.report(["peace"], quotations=False).save(folder / "report.html")
        """
        with atomic_write(path, ["report"], overwrite) as file:
            file.write(self.html.encode())

    def __repr__(self) -> str:
        return "<socembed report: show it in a notebook, or write it with .save('report.html')>"

    def _repr_html_(self) -> str:
        """In a frame of its own, so that its style and its links stay out of the notebook's."""
        page = html.escape(self.html.replace("<head>", '<head><base href="about:srcdoc">', 1))
        style = "width:100%;height:42em;border:1px solid #8884"
        return f'<iframe title="Report" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


@dataclass
class _Part:
    """A table, a figure or some quotations, with the `call` that gives it. If there is none, `remarks` say why."""

    title: str
    call: str
    content: Any = None
    remarks: list[str] = field(default_factory=list)


class _Asker:
    """Makes a result's calls, each of which becomes a `_Part`."""

    def __init__(self, res: Any, conf_level: float) -> None:
        self.res, self.level = res, {} if conf_level == 0.95 else {"conf_level": conf_level}

    def ask(self, title: str, method: str, *arguments: Any, **named: Any) -> _Part:
        written = [*map(repr, arguments), *(f"{name}={value!r}" for name, value in named.items())]
        part = _Part(title, f"res.{method}({', '.join(written)})")
        call = getattr(self.res, method)
        with warnings.catch_warnings(record=True) as warned, quietly():
            warnings.simplefilter("always", SocembedWarning)
            try:
                is_plot = method.startswith("plot_")
                part.content = (
                    _picture(lambda ax: call(*arguments, **named, ax=ax)) if is_plot else call(*arguments, **named)
                )
            except SocembedError as error:
                part.remarks.append(without_advice(str(error)).split(". ")[0].removesuffix(".") + ".")
        ours = (str(one.message) for one in warned if one.category is SocembedWarning)
        part.remarks += [without_advice(remark) for remark in ours if "font" not in remark]  # the browser has its own
        return part


def _picture(draw: Callable[[Any], Any]) -> str:
    from socembed.report.plots.canvas import as_svg

    return f"data:image/svg+xml;base64,{base64.b64encode(as_svg(draw)).decode()}"


def by_name(words: Any) -> dict[Any, Any]:
    """Words and concepts as the user gave them, each by itself, under its name."""
    found: dict[Any, Any] = {}
    for item in [words] if isinstance(words, Mapping) else as_list(words):
        found |= {name: {name: forms} for name, forms in item.items()} if isinstance(item, Mapping) else {item: item}
    return found


def build_report(
    res: Any,
    terms: dict[str, dict[str, bool]],
    family: dict[str, Any],
    rows: int,
    conf_level: float,
    quotations: bool,
    progress: Progress,
) -> Report:
    """`terms` has each one's variables, and whether those have an order. `family` has the arguments of the test."""
    progress.stage("Testing words", 25)
    asker, usual = _Asker(res, conf_level), {"top": 2000, "correction": "fdr_bh", "alpha": 0.05, "min_change": 0}
    family = {name: value for name, value in family.items() if name != "words" or value is not None}
    if "words" in family:
        family["words"] = list(by_name(family["words"]).values())
    asked = {name: value for name, value in family.items() if name not in usual or value != usual[name]} | asker.level
    asked |= {} if rows == 10 else {"rows": rows}
    summary = res.summary(**asked, progress=False)
    survey = (
        []
        if summary.whole_texts is None
        else [asker.ask(f"Typical texts by {term}", "typical", term, k=_TYPICAL) for term in terms]
    )
    for term, part in zip(terms, survey, strict=False):
        part.content = part.content if part.content is None else _typical(part, term, quotations)

    concepts = by_name(family.get("words"))
    pages: dict[Any, list[dict[str, Any]]] = {}
    findings = [
        (term, row) for term, table in zip(terms, summary.tables, strict=True) for row in table.to_dict("records")
    ]
    needs_texts = asker.ask("", "uses", res.vocab[-1], per="document").remarks if findings else []
    if needs_texts:
        warn("The report has only the summary, since the model has no texts. Pass data= to load(), or --data.")
    progress.stage("Writing the pages", 100)
    for done, (term, row) in enumerate(findings):
        word = concepts.get(row["word"], row["word"])
        section = {"term": term, "finding": _finding(row, term, family, conf_level)}
        is_significant = row["p_adjusted"] <= family["alpha"]
        if not needs_texts:
            section |= _evidence(asker, word, term, terms[term], row.get("where", ""), quotations)
            section |= _checks(asker, word, term, is_significant)
        pages.setdefault(row["word"], []).append(section | {"is_significant": is_significant})
        progress.advance((done + 1) / len(findings))
    whole_texts = None if summary.whole_texts is None else Shown.for_journal(summary.whole_texts)
    return Report(
        render(
            "report.html",
            facts=[(name, without_advice(value)) for name, value in summary.facts],
            notes=list(filter(None, map(without_advice, summary.notes))),
            legend=summary.legend,
            call=f"res.summary({', '.join(f'{name}={value!r}' for name, value in asked.items())})",
            whole_texts=whole_texts,
            survey=survey,
            tables=[(Shown.for_journal(table), table["word"].tolist()) for table in summary.tables],
            pages=pages,
            methods=res.methods(**family).split("\n"),
            has_texts=not needs_texts,
            quotations=quotations,
        )
    )


def _heading(variable: str, level: Any) -> str:
    """A bare 0 or True would say nothing."""
    return level if isinstance(level, str) else f"{variable} = {level}"


def _typical(part: _Part, term: str, quotations: bool) -> list[tuple[Any, str, list[str]]]:
    """Each level with its marking words and its texts."""
    part.remarks += [f"Note: {without_advice(note)}." for note in part.content["note"].unique() if note]
    levels = part.content.groupby("level", sort=False, observed=True)
    return [
        (
            _heading(term, level),
            own["words"].iloc[0],
            [" ".join(text.split()) for text in own["text"]] if quotations else [],
        )
        for level, own in levels
    ]


def _finding(row: dict[str, Any], term: str, family: dict[str, Any], conf_level: float) -> str:
    word, change = f"\u201c{row['word']}\u201d", row.get("change", float("nan"))
    if pd.isna(row.setdefault("p_adjusted", float("nan"))):
        size = "" if pd.isna(change) else f" Its change is estimated at {change:z.2f}, which may be mere noise."
        return f"{word} could not be tested for {term}; the note under the summary says why.{size}"
    figures = f"adjusted p {p_text(row['p_adjusted'])}"
    if not pd.isna(change):
        interval = f"{100 * conf_level:g}% CI [{row['change_low']:z.2f}, {row['change_high']:z.2f}]"
        figures = f"change {change:z.2f}, {interval}, {figures}"
    beyond = f" by more than {family['min_change']:g}" if family["min_change"] else ""
    if row["p_adjusted"] > family["alpha"]:
        return f"The texts do not show that the contexts of {word} differ by {term}{beyond} ({figures})."
    where = f"{'from' if row.get('where', '').endswith(' on') else 'for'} {row.get('where')}"
    story = f": {where}, it stands more with {row['rose']}" if row.get("rose") else ""
    story += f", and less with {row['fell']}" if story and row["fell"] else ""
    return f"The contexts of {word} differ by {term}{beyond} ({figures}){story}."


def _evidence(
    asker: _Asker, word: Any, term: str, parts: dict[str, bool], where: str, quotations: bool
) -> dict[str, Any]:
    """The figures, the words on each side, and quotations. Levels without an order are compared two at a time."""
    by, *others = sorted(parts, key=lambda name: not parts[name])
    group, between = {"group": others[0]} if others else {}, {}
    rate = asker.ask("How often it is used", "plot_rate", word, by, **group, **asker.level)
    if parts[by]:
        figure = asker.ask("Its path", "plot_curve", word, by, **group, **asker.level)
    elif others:
        figure = asker.ask("The gap between the groups", "plot_gap", word, others[0], by=by, **asker.level)
    else:
        counts = asker.ask("", "rate", word, by).content
        if counts is not None and len(counts) > 2:
            levels = counts.sort_values("n", ascending=False, kind="stable").iloc[:, 1].tolist()
            between = {"between": tuple(sorted(levels, key=lambda level: str(level) != where)[:2])}
        title = "Its neighbours in each group"
        figure = asker.ask(title, "plot_contrast_neighbors", word, term, **between, k=5, **asker.level)
    contexts = asker.ask("The words that it stands with", "explain", word, term, **between, k=_CONTEXTS)
    sides = [] if contexts.content is None else contexts.content["level"].unique().tolist()
    quoted = []
    for side in sides[:4] if quotations and not others else []:
        quoted.append(part := asker.ask(_heading(by, side), "examples", word, at={by: side}, k=_QUOTATIONS, width=18))
        part.content = [] if part.content is None else [_marked(text) for text in part.content["passage"]]
    if contexts.content is not None:
        columns = ["level", "context", "n", "per_1000", "per_1000_elsewhere"]
        note = ["Rates are per 1,000 words that stand near it." if len(contexts.content) else "No word stands out."]
        contexts.content = Shown.for_journal(titled(contexts.content[columns], "", note))
    return {"figures": [figure, rate], "contexts": contexts, "quoted": quoted}


def _marked(passage: str) -> tuple[str, str, str]:
    before, _, rest = passage.partition("[[")
    return before, *rest.partition("]]")[::2]


def _checks(asker: _Asker, word: Any, term: str, is_significant: bool) -> dict[str, Any]:
    part = asker.ask("Does it hold under other settings?", "robustness", [word], term, **asker.level)
    if part.content is None:
        return {"checks": part}
    table = part.content.assign(check=[_CHECKS[row["varied"]].format(**row) for row in part.content.to_dict("records")])
    others, verdict = table.iloc[1:], ""
    failed = others.loc[~(others["p_value"] < 0.05), "check"].str.lower().tolist()
    if is_significant:
        verdict = f"The finding survives {len(others) - len(failed)} of {counted(len(others), 'check')}, at p < .05."
        verdict += f" It does not survive: {'; '.join(failed)}." if failed else ""
    table = table[["check", "change", "change_low", "change_high", "p_value", "note"]]
    part.content = Shown.for_journal(titled(table, "", ["These p-values are not adjusted."]))
    return {"checks": part, "verdict": verdict}
