"""The object that `Results.senses` returns. Each method is a docstring and a call."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from socembed._compute.calls import forgiving
from socembed._compute.files import PathLike
from socembed.coding.files import named_sheets
from socembed.design.levels import By
from socembed.errors import InputError, as_list
from socembed.report.captions import captioned
from socembed.report.cells import printable
from socembed.report.layout import Summary
from socembed.report.table import Table, titled
from socembed.senses import tables
from socembed.senses.agreement import agreement_table, disagreement_table
from socembed.senses.inventory import CodedSenses, Inventory, labelled, renamed
from socembed.senses.sheets import read_coding
from socembed.senses.uses import WIDTH

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from socembed.coding.widget import Coder


@forgiving
class Senses:
    """The senses of one word or concept, made by `Results.senses`. It cannot be changed. See docs/senses.md.

    Examples
    --------
    >>> res.senses("power", k=3).table["sense"].tolist()
    ['1', '2', '3']
    """

    def __init__(self, inventory: Inventory, latest: dict[str, CodedSenses]) -> None:
        self._inventory, self._latest, self._word = inventory, latest, repr(inventory.uses.target.name)
        if inventory.coded is not None:  # the fit saves each word's latest coding
            latest[inventory.uses.key] = inventory.coded

    def __repr__(self) -> str:
        lines = [tables.title(self._inventory)]
        for row in self.table.itertuples():
            lines += ["", f"{row.sense}: {row.share:.1%}, n = {row.n:,}", f"  {row.words}", f"  {row.example}"]
        return "\n".join(map(printable, [*lines, "", *tables.notes(self._inventory)]))

    def _repr_html_(self) -> str:
        table = self.table.assign(share=self.table["share"].map("{:.1%}".format))
        return Summary(
            tables=[titled(table, tables.title(self._inventory), [], advice=tables.notes(self._inventory))]
        )._repr_html_()

    @property
    def table(self) -> Table:
        """A row per sense: its `n` uses, its `share`, the `words` that mark it, and a typical `example`."""
        return captioned(self._table.copy(), "senses", self._word)

    @cached_property
    def _table(self) -> pd.DataFrame:
        return tables.sense_table(self._inventory)

    @property
    def uses(self) -> Table:
        """A row per use: its id `use`, the `row` of its document in the data, the `passage` and its `sense`.

        Where an encoder saw only a sample, `weight` says how many uses each stands for. After `label`, `coded` marks
        those whose sense is the sheet's and no prediction.
        """
        return Table(self._uses.copy())

    @cached_property
    def _uses(self) -> pd.DataFrame:
        return tables.use_table(self._inventory)

    @property
    def agreement(self) -> Table:
        """After `label`, a row per `measure`, with its `estimate`, a 95% interval, and the `n` uses that it rests on.

        "alpha" is Krippendorff's between the coders, and "unanimous" the share of uses on which they all agree.
        "accuracy" is the share of labels that are predicted without being seen, and "commonest label" that which a
        constant guess would get.
        """
        return captioned(agreement_table(self._inventory), "agreement", self._word)

    @property
    def disagreements(self) -> Table:
        """After `label`, the uses on which coders differ: `use`, `row`, `passage`, and a column for each coder."""
        return Table(disagreement_table(self._inventory))

    def examples(self, k: int = 5, *, width: int = WIDTH) -> Table:
        """The most typical uses of each sense.

        Parameters
        ----------
        k, width : int
            How many uses, and how many words on each side.

        Returns
        -------
        Table
            `use`, `row`, `passage` and `sense`, as in `uses`.

        Examples
        --------
        >>> res.senses("power", k=3).examples(2).shape
        (6, 4)
        """
        return titled(tables.typical_uses(self._inventory, k, width), f"Typical uses of {self._word}, by sense", [])

    def shares(self, by: By | list[By] = None, *, conf_level: float = 0.95) -> Table:
        """Each sense's share of the uses at each level of a column. No term is held equal.

        Parameters
        ----------
        by : str, Series or list, optional
            Any column of the data, a Series with its index, or an expression such as "cut(year, 4)"; or several.
            Over 500 numbers or dates are cut into ten ranges.
        conf_level : float
            The level of the intervals.

        Returns
        -------
        Table
            The columns `by`, `sense`, its `n` uses there, and its share `estimate` with an interval that allows for
            the fit's clusters, and after `label` for the coding.

        Examples
        --------
        >>> res.senses("power", k=3).shares("party").groupby("party")["estimate"].sum().round(6).tolist()
        [1.0, 1.0]
        """
        return captioned(
            tables.share_table(self._inventory, by, conf_level), "shares", self._word, conf_level=conf_level
        )

    def test(self, term: str | None = None, *, conf_level: float = 0.95) -> Table:
        """Test whether the senses' shares depend on a term, given the other terms.

        Parameters
        ----------
        term : str, optional
            By default, each term.
        conf_level : float
            The level of the interval.

        Returns
        -------
        Table
            Per term, a row per sense, with `p_adjusted` by Benjamini and Hochberg over those; and the joint test,
            "(any)". `measure` says what `estimate` is: a difference in share, a slope, or the spread over several
            levels. The row "(any)" has `change`, within `change_low` and `change_high`: the share of a level's uses
            that would have to take another sense to make the levels alike, less what chance adds to that. What cannot
            be tested has NaN, and the reason in `note`.

        Examples
        --------
        >>> res.senses("power", k=2).test("party")["sense"].tolist()
        ['1', '2', '(any)']
        """
        return captioned(
            tables.term_table(self._inventory, term, conf_level), "sense_tests", self._word, conf_level=conf_level
        )

    def rename(self, names: Mapping[Any, Any]) -> "Senses":
        """Name or merge senses.

        Parameters
        ----------
        names : dict
            New names by old ones. Senses that get one name merge, and those left out keep theirs.

        Returns
        -------
        Senses
            New ones. These are unchanged.

        Examples
        --------
        >>> res.senses("power", k=3).rename({1: "might", 3: "might"}).table["sense"].tolist()
        ['might', '2']
        """
        return Senses(renamed(self._inventory, names), self._latest)

    def sample(self, n: int, seed: int = 0, *, by: By | list[By] = None, width: int = WIDTH) -> Table:
        """A sheet of random uses to code. It shows no covariate and no sense, and is in random order.

        Write it with `socembed.write_csv` or `to_excel`: neither replaces a sheet that has been coded.

        Parameters
        ----------
        n : int
            How many uses.
        seed : int
        by : str, Series or list, optional
            As in `shares`. Each level gets as many uses, or all that it has. The ids carry what `label` needs to allow
            for that.
        width : int
            How many words on each side.

        Returns
        -------
        Table
            `use`, `row`, `passage` and an empty `label`.

        Examples
        --------
        >>> res.senses("power", k=2).sample(50).columns.tolist()
        ['use', 'row', 'passage', 'label']
        """
        return Table(tables.sample_table(self._inventory, n, by, seed, width))

    def code(
        self,
        file: PathLike,
        n: int | None = None,
        *,
        by: By | list[By] = None,
        labels: Iterable[str] = (),
        seed: int = 0,
        width: int = 2 * WIDTH,
    ) -> "Coder":
        """Code a `sample` in the notebook, by keyboard. It needs the extra `coding`.

        It shows one passage at a time, without its period or group. Every label is written to the file at once, and
        the same call resumes. A second coder makes that call with another file.

        Parameters
        ----------
        file : str or Path
            A CSV file: the sheet, for `label`.
        n : int, optional
            How many uses. By default those in the file, or else 100. A larger number adds to the file.
        by, seed, width
            As in `sample`.
        labels : list of str
            Labels to begin with, on the keys from 1 on. The coder can add others.

        Returns
        -------
        Coder
            A widget. Let it end a cell.

        Examples
        --------
        >>> coder = res.senses("power", k=2).code(folder / "power.csv", n=40, by="party", labels=["might", "energy"])
        >>> len((folder / "power.csv").read_text("utf-8").splitlines())
        41
        """
        from socembed.coding.widget import Coder

        return Coder.resuming(self._inventory, file, n, by, as_list(labels), seed, width)

    def label(
        self,
        sheet: pd.DataFrame | PathLike | Sequence[pd.DataFrame | PathLike] | Mapping[str, pd.DataFrame | PathLike],
        *,
        predictions: Callable[[list[str]], Iterable[Any]] | None = None,
    ) -> "Senses":
        """Take the labels of a coded `sample` for the senses. `Results.save` keeps each word's latest.

        Parameters
        ----------
        sheet : DataFrame or path; or a list or dict of them, one for each coder
            With the columns `use` and `label`. Other columns, the order of rows, and the case of labels do not matter.
            Rows whose label is empty are left out and counted. Anything else is a label, also "N/A" or "None". Where
            coders differ, each label counts for its share of them; see `agreement`.
        predictions : callable, optional
            A function, such as a call of a language model, from a list of passages to a label for each. It is called
            once, with the passages of all `uses`, and takes the place of the vectors in predicting the coders' labels.

        Returns
        -------
        Senses
            New ones, whose shares and tests the sample corrects.

        Examples
        --------
        >>> senses = res.senses("power", k=2)
        >>> sheet = senses.sample(100)
        >>> sheet["label"] = ["money" if "purchasing" in passage else "other" for passage in sheet["passage"]]
        >>> senses.label(sheet).table["sense"].tolist()
        ['other', 'money']
        """
        coding = read_coding(self._inventory.uses, named_sheets(sheet))
        return Senses(labelled(self._inventory, coding, predictions), self._latest)

    def plot(self, by: By, *, conf_level: float = 0.95, ax: "Axes | None" = None) -> "Axes":
        """The `shares` by a column, with their intervals. Years or dates with few uses are pooled into periods.

        Parameters
        ----------
        by, conf_level
            As in `shares`.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> res.senses("power", k=2).plot("party").get_xlabel()
        'party'
        """
        from socembed.report.plots.paths import share_plot

        if by is None or isinstance(by, list):
            raise InputError("plot() needs one column to plot shares by, as in plot('decade').")
        legend = {name: name for name in self._inventory.names}
        for name, words in zip(legend, self.table["words"], strict=True):
            if name.isdigit() and len(self._inventory.outcomes.coded) == 0:  # a number alone tells a reader nothing
                legend[name] = f"{name}: {', '.join(words.split(', ')[:3])}"
        title = f"Senses of {self._word}"
        return share_plot(
            tables.share_table(self._inventory, by, conf_level, for_plot=True), legend, title, conf_level, ax
        )
