"""The drift analysis of Han et al. (2018): are the words that DBE ranks highest significant?"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from socembed.results import Results


@dataclass(frozen=True)
class DriftComparison:
    """`table` has a row per word, in the order of `dbe_rank`."""

    table: pd.DataFrame

    def rows(self, words: Iterable[str]) -> pd.DataFrame:
        """The paper's Table 2 for some words. One that was not compared has a row that says so."""
        return self.table.reindex(list(words)).fillna({"note": "not among the words compared"})

    def counts(self, first: int = 100, alpha: float = 0.1) -> pd.DataFrame:
        """Of DBE's `first` words, how many each test can test, and how many have an unadjusted p under `alpha`."""
        p_values = self.table.head(first)[["p_published", "p_robust"]].set_axis(["published", "robust"], axis=1)
        return pd.DataFrame({"testable": p_values.count(), "significant": (p_values < alpha).sum()}).rename_axis("test")


def compare_drifts(
    dbe: Results, paper: Results, default: Results, term: str, between: Sequence[Any], *, top: int | None = 2000
) -> DriftComparison:
    """Set DBE's ranking of the `top` most frequent words beside the published test and the robust one.

    Parameters
    ----------
    dbe, paper, default : Results
        Fits of one corpus, with `method="dbe"`, `"bbp-paper"` and `"bbp"`.
    term, between, top
        As in `Results.drift`.

    Returns
    -------
    DriftComparison
        Its `table` has `dbe_rank`; the published `l2`, `cosine`, `kl`, `t_squared` and `p_published`; and the robust
        test's `estimate`, `p_robust` and `note`.

    Examples
    --------
    >>> compare_drifts(res, res, res, "decade", (1970, 2010), top=5).table.shape  # one fit stands in for all three
    (5, 9)
    """
    ranking = dbe.drift_ranking(term, between=between, top=top).set_index("word")
    published, robust = (
        res.drift(term, words=ranking.index, between=between, test=test).set_index("word")
        for res, test in ((paper, "paper"), (default, "robust"))
    )
    columns = {
        "dbe_rank": ranking["rank"],
        **published[["l2", "cosine", "kl"]],
        "t_squared": published["statistic"],
        "p_published": published["p_value"],
        "estimate": robust["estimate"],
        "p_robust": robust["p_value"],
        "note": robust["note"],
    }
    return DriftComparison(pd.DataFrame(columns, index=ranking.index))
