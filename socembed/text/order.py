"""An order of the documents that their content decides, so that no test depends on the order of the rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from socembed.text.repeats import hash_ranges
from socembed.text.stream import TokenStream


@dataclass(frozen=True)
class Order:
    """`documents` lists the documents' numbers in the order in which tests draw from them and merge them.

    A model that was fitted by socembed 0.1 keeps its test: that has the order of the rows, and the fit's `seed`.
    """

    documents: np.ndarray
    seed: int | None = None

    @cached_property
    def ranks(self) -> np.ndarray:
        """(documents,): each one's place in the order."""
        return np.argsort(self.documents)

    def lots(self, *key: int) -> np.random.Generator:
        """A fixed sequence of numbers that look random, for choices that must not follow the texts."""
        return np.random.default_rng([self.seed or 0, *key])

    def renumbered(self, codes: np.ndarray) -> np.ndarray:
        """The same groups of documents, numbered as they come in the order."""
        return np.asarray(pd.factorize(codes[self.documents])[0][self.ranks])


def order_by_content(tokens: TokenStream, columns: pd.DataFrame) -> Order:
    """The longest text first. Equal texts go by the table's other `columns`, from left to right."""
    hashes = hash_ranges(tokens.ids, tokens.starts[:-1], tokens.starts[1:])
    tied, tie_breaks = pd.Series(hashes).duplicated(keep=False).to_numpy(), np.zeros(len(hashes), np.int64)
    if tied.any():
        rows = [repr(list(map(str, row))) for row in columns[tied].to_numpy(object)]
        tie_breaks[tied] = pd.factorize(np.array(rows, object), sort=True)[0]
    return Order(np.lexsort([tie_breaks, hashes, -np.diff(tokens.starts)]))
