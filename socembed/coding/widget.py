"""The widget in which a researcher codes a sheet. The file has the truth: each action reads it, and writes it anew."""

from pathlib import Path
from typing import Any

import pandas as pd

from socembed._compute.files import PathLike, as_path, atomic_write
from socembed.coding.files import read_sheet
from socembed.design.levels import By
from socembed.errors import InputError, SocembedError, check_count, from_extra
from socembed.report.table import csv_text
from socembed.senses.inventory import MOST_SENSES, Inventory
from socembed.senses.sheets import ANY, as_name, column_of, label_key
from socembed.senses.tables import sample_table
from socembed.text.places import passages

anywidget = from_extra("anywidget", "coding", "Coding in the notebook")
traitlets = from_extra("traitlets", "coding", "Coding in the notebook")

CANNOT_TELL = "cannot tell"
_USUAL_SIZE, _MOST_ROWS = 100, 5000


class Coder(anywidget.AnyWidget):  # type: ignore[name-defined]
    """The page sends actions, and is told the `state` of the file after each.

    `passages` has for each use the text before it, the use, and the text after it. The page gets nothing else of it.
    """

    _esm, _css = Path(__file__).with_suffix(".js"), Path(__file__).with_suffix(".css")
    passages = traitlets.List().tag(sync=True)
    state = traitlets.Dict().tag(sync=True)

    def __init__(self, path: Path, ids: list[str], shown: list[list[str]], names: list[str]) -> None:
        super().__init__(passages=shown)
        self._path, self._ids, self._names, self._labels = path, ids, names, [""] * len(ids)
        self._show(_read(path), done=None)
        self.on_msg(lambda _, action, buffers: self._act(action))

    @classmethod
    def resuming(
        cls,
        inventory: Inventory,
        file: PathLike,
        n: int | None,
        by: By | list[By],
        names: list[Any],
        seed: int,
        width: int,
    ) -> "Coder":
        """For the sheet in the file, which is drawn if there is none, and extended if it has fewer than `n` rows."""
        path, uses = as_path(file).absolute(), inventory.uses
        if path.suffix.lower() != ".csv":
            raise InputError(f"code() keeps its sheet as CSV. Name a file such as {path.stem + '.csv'!r}.")
        check_count("width", width)
        is_new = not path.exists() or path.stat().st_size == 0
        sheet = pd.DataFrame(columns=["use", "row", "passage", "label"]) if is_new else _read(path)
        n = (len(sheet) or min(_USUAL_SIZE, len(uses.tested))) if n is None else n
        check_count("n", n)
        if max(n, len(sheet)) > _MOST_ROWS:
            raise InputError(
                f"code() takes up to {_MOST_ROWS:,} uses. Lower n, or let label(predictions=) do the rest."
            )
        known = uses.parsed(sheet["use"].tolist())
        if by is not None or n > len(sheet):
            drawn = sample_table(inventory, max(n, len(sheet)), by, seed, width)
            wanted = uses.parsed(drawn["use"].tolist())
            if len(sheet) and wanted["design"][0] not in set(known["design"]):
                raise InputError(
                    f"The sheet in {str(file)!r} was drawn with another by=. Give that one, or name a new file."
                )
            if n > len(sheet):
                further = drawn[~wanted["number"].isin(known["number"])].astype(object)
                sheet = further if is_new else pd.concat([sheet, further]).head(n)
                _write(sheet, path)
        ids = sheet["use"].tolist()
        found = passages(uses.tests.documents.corpus, uses.places[uses.parsed(ids)["number"].to_numpy()], width)
        parts = [(text[:start], text[start:end], text[end:]) for text, start, end in found]
        shown = [[part.encode(errors="replace").decode() for part in three] for three in parts]
        return cls(path, ids, shown, list(map(_checked, names)))

    def __repr__(self) -> str:
        """For a page that shows no widgets."""
        done = f"{sum(map(bool, self._labels))} of {len(self._ids)}"
        return f"<{self._path.name}: {done} uses are coded. Run this cell in a notebook to go on.>"

    def _act(self, action: dict[str, Any]) -> None:
        """An action gives the label `name` to the use at the `place`; or else to all that have the label `old`."""
        try:
            sheet, name = _read(self._path), _checked(action["name"])
            others = [other for other in self._names if other != action.get("old")]
            name = next((other for other in others if label_key(other) == label_key(name)), name)
            if "old" in action:
                rows = sheet["label"].map(label_key) == label_key(action["old"])
                names = others if name in others else [other if other in others else name for other in self._names]
            else:
                rows, names = sheet["use"] == self._ids[action["place"]], [*others, name]
                if not rows.any():
                    raise InputError(f"{self._path.name!r} no longer has this use. Run the cell again.")
            if len(set(map(label_key, names))) >= MOST_SENSES:
                raise InputError(f"That would be {MOST_SENSES} labels, which are too many. Merge some.")
            sheet.loc[rows, "label"] = name
            _write(sheet, self._path)
            self._names = names
            self._show(sheet, action["id"])
        except SocembedError as error:
            self.state = self.state | {"done": action["id"], "error": f"Not saved. {error}"}

    def _show(self, sheet: pd.DataFrame, done: str | None) -> None:
        """`done` is the id of the latest action. Labels keep their keys, and new ones in the file get the next."""
        names = {label_key(CANNOT_TELL): CANNOT_TELL}
        for name in filter(None, [*self._names, *sheet["label"]]):
            names.setdefault(label_key(name), name)
        self._names, by_id = list(names.values()), dict(zip(sheet["use"], sheet["label"], strict=True))
        self._labels = [names.get(label_key(by_id.get(use, "")), "") for use in self._ids]
        self.state = {"file": self._path.name, "names": self._names, "labels": self._labels, "done": done, "error": ""}


def _checked(label: Any) -> str:
    if label_key(name := as_name(label)) in ("", ANY):
        raise InputError(f"A label must not be empty, nor {ANY!r}, which stands for the joint test of all senses.")
    return name


def _read(path: Path) -> pd.DataFrame:
    sheet = read_sheet(path)
    sheet = sheet.rename(columns={column_of(sheet, name): name for name in ("use", "label")})
    return sheet.assign(use=sheet["use"].map(as_name), label=sheet["label"].map(as_name)).astype(object)


def _write(sheet: pd.DataFrame, path: Path) -> None:
    """The file has just been read as this word's sheet. It leaves no record, so no other writer will replace it."""
    with atomic_write(path, overwrite=True) as file:
        file.write(csv_text(sheet).encode("utf-8-sig", errors="backslashreplace"))
