"""The object that `Results.senses` returns. Each method is a docstring and a call."""

import html
import os
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from socembed._compute.files import PathLike
from socembed.errors import InputError, UnknownNameError
from socembed.read.options import ReadOptions
from socembed.read.sources import read_path
from socembed.report.export import as_typed
from socembed.report.frames import ResultFrame, WholeFrame
from socembed.report.layout import printable
from socembed.senses import reading
from socembed.senses.inventory import Inventory, labelled, renamed
from socembed.senses.sheets import draw_sheet
from socembed.senses.tables import share_table, term_table
from socembed.senses.uses import WIDTH

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Senses:
    """The senses of one word or concept, made by `Results.senses`. It cannot be changed. See docs/senses.md.

    Examples
    --------
    >>> res.senses("power", k=3).table["sense"].tolist()
    ['1', '2', '3']
    """

    __slots__ = ("_inventory", "_known")

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._known: dict[str, pd.DataFrame] = {}

    def __repr__(self) -> str:
        lines = [reading.title(self._inventory)]
        for row in self.table.itertuples():
            lines += ["", f"{row.sense}: {row.share:.1%}, n = {row.n:,}", f"  {row.words}", f"  {row.example}"]
        return "\n".join(map(printable, [*lines, "", *reading.notes(self._inventory)]))

    def _repr_html_(self) -> str:
        table = self.table.to_html(index=False, justify="left", border=0, formatters={"share": "{:.1%}".format})
        table = table.replace("<td>", '<td style="text-align: left; vertical-align: top">')
        notes = "<br>".join(map(html.escape, reading.notes(self._inventory)))
        title = html.escape(reading.title(self._inventory))
        return f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{title}</b></p>{table}<p>{notes}</p></div>'

    @property
    def table(self) -> pd.DataFrame:
        """A row per sense: its `n` uses, its `share`, the `words` that mark it, and a typical `example`."""
        if "table" not in self._known:
            self._known["table"] = reading.sense_table(self._inventory)
        return WholeFrame(self._known["table"].copy())

    @property
    def uses(self) -> pd.DataFrame:
        """A row per use: its id `use`, the `row` of its document in the data, the `passage` and its `sense`.

        Where an encoder saw only a sample, `weight` says how many uses each stands for. After `label`, `coded` marks
        those whose sense is the sheet's and no prediction.
        """
        if "uses" not in self._known:
            self._known["uses"] = reading.use_table(self._inventory)
        return WholeFrame(self._known["uses"].copy())

    def examples(self, k: int = 5, *, width: int = WIDTH) -> pd.DataFrame:
        """The `k` most typical uses of each sense, with `width` words on each side.

        Examples
        --------
        >>> res.senses("power", k=3).examples(2).shape
        (6, 4)
        """
        return WholeFrame(reading.example_table(self._inventory, k, width))

    def shares(self, by: Hashable = None) -> pd.DataFrame:
        """Each sense's share of the uses at each level of `by`, any column of the data. No term is held equal.

        Returns
        -------
        DataFrame
            The column `by`, `sense`, its `n` uses there, and its share `estimate` with a 95% interval that allows for
            the fit's clusters, and after `label` for the coding. Over 500 numbers or dates are cut into ten ranges.

        Examples
        --------
        >>> res.senses("power", k=3).shares("party").groupby("party")["estimate"].sum().round(6).tolist()
        [1.0, 1.0]
        """
        return ResultFrame(share_table(self._inventory, by))

    def test(self, term: str | None = None) -> pd.DataFrame:
        """Test whether the senses' shares depend on a term, given the other terms. By default, on each term.

        Returns
        -------
        DataFrame
            Per term, a row per sense, with `p_adjusted` by Benjamini and Hochberg over those; and the joint test,
            "(any)". `measure` says what `estimate` is: a difference in share, a slope, or the spread over several
            levels. What cannot be tested has NaN, and the reason in `note`.

        Examples
        --------
        >>> res.senses("power", k=2).test("party")["sense"].tolist()
        ['1', '2', '(any)']
        """
        return ResultFrame(term_table(self._inventory, term))

    def rename(self, names: Mapping[Any, Any]) -> "Senses":
        """New `Senses` with these names. Senses that get one name merge, and those left out keep theirs.

        Examples
        --------
        >>> res.senses("power", k=3).rename({1: "might", 3: "might"}).table["sense"].tolist()
        ['might', '2']
        """
        return Senses(renamed(self._inventory, names))

    def sample(self, n: int, seed: int = 0, *, width: int = WIDTH) -> pd.DataFrame:
        """A sheet of `n` random uses to code: `use`, `row`, `passage` and an empty `label`.

        It shows no covariate and no sense, and is in random order. Write it with `socembed.write_csv` or `to_excel`:
        neither replaces a sheet that has been coded.

        Examples
        --------
        >>> res.senses("power", k=2).sample(50).columns.tolist()
        ['use', 'row', 'passage', 'label']
        """
        drawn = self._inventory.drawn
        return WholeFrame(draw_sheet(drawn.uses, drawn.numbers, drawn.weights, n, seed, width))

    def label(self, sheet: pd.DataFrame | PathLike) -> "Senses":
        """New `Senses` whose senses are the labels of a coded `sample`, and whose shares and tests it corrects.

        Parameters
        ----------
        sheet : DataFrame or path
            With the columns `use` and `label`. Other columns, the order of rows, and the case of labels do not matter.
            Rows whose label is empty are left out and counted. Anything else is a label, also "N/A" or "None".

        Examples
        --------
        >>> senses = res.senses("power", k=2)
        >>> sheet = senses.sample(100)
        >>> sheet["label"] = ["money" if "purchasing" in passage else "other" for passage in sheet["passage"]]
        >>> senses.label(sheet).table["sense"].tolist()
        ['other', 'money']
        """
        return Senses(labelled(self._inventory, _read_sheet(sheet).astype(object).map(as_typed)))

    def plot(self, by: Hashable, *, ax: "Axes | None" = None) -> "Axes":
        """The `shares` by a column, with their intervals.

        Examples
        --------
        >>> res.senses("power", k=2).plot("party").get_xlabel()
        'party'
        """
        from socembed.report.plots.senses import share_plot

        if by is None:
            raise InputError("plot() needs the column to plot shares by, as in plot('decade').")
        title, names = f"Senses of {self._inventory.uses.target.name!r}", self._inventory.names
        legend = {name: name for name in names}
        if len(self._inventory.outcomes.coded) == 0:  # a number alone tells a reader nothing
            marks = (", ".join(words.split(", ")[:3]) for words in self.table["words"])
            legend = {n: f"{n}: {own}" if n.isdigit() else n for n, own in zip(names, marks, strict=True)}
        return share_plot(self.shares(by), legend, title, ax)


def _read_sheet(sheet: Any) -> pd.DataFrame:
    if isinstance(sheet, pd.DataFrame):
        return sheet
    if not isinstance(sheet, str | os.PathLike) or os.path.isdir(sheet):
        raise InputError(f"label() takes a coded sample(), as a DataFrame or the path of a file, not {sheet!r:.60}.")
    try:
        return read_path(sheet, ReadOptions(fill=True, keep_errors=True, types={"use": "text", "label": "text"})).frame
    except UnknownNameError:  # a column is missing, which `labelled` explains
        return read_path(sheet, ReadOptions(fill=True, keep_errors=True)).frame
