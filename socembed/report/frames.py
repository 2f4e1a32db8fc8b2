"""Tables that are there to be read."""

from contextlib import AbstractContextManager

import pandas as pd

_MOST_ROWS = 500


class WholeFrame(pd.DataFrame):
    """A DataFrame that shows its rows and cells whole. pandas would cut a passage off before the word in its middle."""

    @property
    def _constructor(self) -> type["WholeFrame"]:
        return WholeFrame

    def __repr__(self) -> str:
        with _uncut():
            return str(super().__repr__())

    def _repr_html_(self) -> str | None:
        with _uncut():
            html: str | None = super()._repr_html_()
        return html


def _uncut() -> AbstractContextManager[None]:
    options = {"max_colwidth": None, "max_rows": _MOST_ROWS, "max_columns": None, "expand_frame_repr": False}
    options["html.use_mathjax"] = False  # or a $ would begin a formula
    context: AbstractContextManager[None] = pd.option_context(
        *(item for name, value in options.items() for item in (f"display.{name}", value))
    )
    return context
