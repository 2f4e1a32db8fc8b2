"""Several fits in one table."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from socembed.design.cells import At
from socembed.drift.corrections import LABELS, correction_name
from socembed.errors import InputError, UnknownNameError, as_list
from socembed.report.layout import Summary
from socembed.report.specifications import Specification, specification_table
from socembed.results import Results
from socembed.text.targets import Targets


def side_by_side(
    results: Mapping[str, Results],
    words: Targets,
    term: str,
    *,
    between: Sequence[Any] | None = None,
    at: At = None,
    correction: str = "fdr_bh",
    min_change: float = 0,
) -> Summary:
    """The `change` of some words under several specifications, a column for each, as in a table of regressions.

    Parameters
    ----------
    results : dict
        The fits, by the names that head their columns.
    words, term, between, at, correction, min_change
        As in `Results.drift`. A word that one fit lacks has an empty cell there, and the reason under the table.

    Returns
    -------
    Summary
        Prints as text and shows as HTML in Jupyter; has `as_text()`, `as_html()`, `as_latex()` and `to_docx(path)`.

    Examples
    --------
    >>> fits = {"Plain": res, "Clustered": res.update(cluster="president")}
    >>> side_by_side(fits, ["tax", "peace"], "party").tables[0].header
    ['', 'Plain', 'Clustered']
    """
    if not isinstance(results, Mapping) or not results or not all(isinstance(r, Results) for r in results.values()):
        raise InputError("side_by_side() takes a dict of fits by name, such as {'Plain': res, 'Clustered': other}.")
    asked: dict[Any, Any] = {}
    for item in [words] if isinstance(words, Mapping) else as_list(words):
        asked |= {name: {name: own} for name, own in item.items()} if isinstance(item, Mapping) else {item: item}
    options = {"between": between, "at": at, "correction": correction, "min_change": min_change}
    fits = {str(name): _specification(str(name), res, asked, term, options) for name, res in results.items()}
    for word in asked:
        if all(word in fit.missing for fit in fits.values()):
            raise UnknownNameError(next(iter(fits.values())).missing[word])
    label = term if between is None else "{}, {} against {}".format(term, *between)
    label += "".join(f", at {name} = {value}" for name, value in (at or {}).items())
    label += f", tested against {min_change:g}" if min_change else ""
    return specification_table(fits, list(asked), label, LABELS[correction_name(correction)])


def _specification(name: str, res: Results, asked: dict[Any, Any], term: str, options: dict[str, Any]) -> Specification:
    targets, missing = {}, {}
    for word, own in asked.items():
        try:
            targets[word] = res._target(own)
        except UnknownNameError as error:
            missing[word] = str(error)
    if missing and not targets:
        return Specification(res._facts, None, pd.DataFrame(columns=["word"]), missing)
    try:
        drift = res.drift(term, words=list(targets.values()), **options).set_index("word")
    except UnknownNameError as error:
        raise UnknownNameError(f"In the fit {name!r}: {error}") from None
    rows = drift.loc[[target.name for target in targets.values()]]
    return Specification(
        res._facts, rows["term"].iloc[0], rows.assign(word=list(targets)).reset_index(drop=True), missing
    )
