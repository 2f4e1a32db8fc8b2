"""The object that `fit` returns: a thin front to the layers beneath, in parts by topic."""

import copy
from typing import Any

import pandas as pd

from socembed.report.summary import glance_table
from socembed.results.figures import Figures
from socembed.runtime.files import PathLike, check_writable
from socembed.storage import write_model


class Results(Figures):
    """A fitted model, made by `fit`. It cannot be changed; tests are computed when first asked for.

    Examples
    --------
    The examples of the methods use this fit, and an empty `folder`.

    >>> import socembed as se
    >>> res = se.fit("text ~ decade + party", se.datasets.load_sotu().tail(60), dim=20, progress=False)
    >>> res.nobs, res.vocab[:2]
    (60, ['the', 'and'])
    """

    __slots__ = ()

    def __repr__(self) -> str:
        facts = self._facts
        data = f"{facts.nobs:,} pairs" if facts.text is None else f"{facts.text.formula!r}, {facts.nobs:,} documents"
        return f"<socembed.Results: {facts.method}, {data}, {facts.n_vocab:,} words; see .summary()>"

    @property
    def nobs(self) -> int:
        """The number of documents used, or of pairs given to `fit_pairs`."""
        return self._facts.nobs

    @property
    def vocab(self) -> list[str]:
        """The modelled words, most frequent first."""
        return list(self._model.corpus.vocabulary.words)

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments of the fit, with the `versions` of the libraries that made it."""
        return copy.deepcopy(self._facts.settings | {"versions": self._facts.versions})

    def save(self, path: PathLike, *, corpus: bool = True) -> None:
        """Write the model to one file, whole or not at all; `socembed.load` opens it.

        The file holds the texts, as tokens. With `corpus=False` it does not: it then keeps the default summary,
        vectors, neighbours and similarities, and what needs the texts says so. See docs/files.md for what remains.

        Examples
        --------
        >>> import socembed as se
        >>> res.save(folder / "recent.socembed")
        >>> se.load(folder / "recent.socembed").vectors().equals(res.vectors())
        True
        """
        check_writable(path)
        write_model(path, self._model, self._facts, self._tests, corpus)

    def glance(self) -> pd.DataFrame:
        """One row of facts about the fit, as in broom.

        Examples
        --------
        >>> res.glance().loc[0, "method"]
        'bbp'
        """
        return glance_table(self._facts)
