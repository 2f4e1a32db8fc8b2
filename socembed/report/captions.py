"""What each kind of result is called in a paper, and what the note beneath it says."""

from typing import Any, NamedTuple

import pandas as pd

from socembed.report.table import Table, titled


class _Caption(NamedTuple):
    """`estimate` heads that column. The `minor` columns are shown only on request.

    Those in `beneath` go under the table if they say the same in every row.
    """

    title: str
    note: str = ""
    estimate: str = "estimate"
    minor: str = ""
    beneath: str = ""


_CHANGE = "Change is 0 for none of the word's own, or less by noise, and 1 for contexts with nothing in common."
_TEST = "estimate conf_low conf_high statistic df"
_AS_IN_SUMMARY = ["word", "term", "n", "change", "change_low", "change_high", "p_value", "p_adjusted", "kind", "note"]
_POSITION = "in standard deviations of single uses"
_CAPTIONS = {
    "glance": _Caption("The fit"),
    "anova": _Caption(
        "Differences between whole texts",
        "The share is that of the variance between texts which a term explains, less what chance would give.",
        "share",
        "statistic",
        "clusters",
    ),
    "typical": _Caption("Typical texts by {}", "These are extreme cases, and no sample.", "score"),
    "drift": _Caption(
        "Change in words' contexts",
        f"{_CHANGE} Intervals are not adjusted for the number of words.",
        minor=_TEST,
        beneath="term kind",
    ),
    "published": _Caption("The published T-squared test", estimate="distance", beneath="term"),
    "matches": _Caption("Forms that were matched"),
    "influence": _Caption(
        "Change in {} without its most influential clusters and contexts", _CHANGE, beneath="change_with_all"
    ),
    "robustness": _Caption(
        "Change by {} under other settings",
        f"{_CHANGE} The row 'topic' holds the topic of each passage fixed.",
        minor="term significant",
        beneath="word encoder seed n",
    ),
    "placebo": _Caption("Rates of rejection when {} is shuffled", beneath="term shuffled_by"),
    "neighbors": _Caption("Nearest neighbours of {}"),
    "similarity": _Caption("Nearness of {} and {}"),
    "compare": _Caption("Difference between the contexts of two words", _CHANGE, minor=_TEST),
    "project": _Caption(
        "Positions from {} to {}",
        "The poles are at -1 and 1. The baseline is where the shift of the whole corpus would put a word.",
        "position",
        beneath="word p_value p_adjusted",
    ),
    "curve": _Caption(
        "The path of {}",
        f"Positions are along the direction of change, {_POSITION}. p tests for any move.",
        "position",
        "std_error knots",
        "word p_value p_adjusted low_end high_end clusters",
    ),
    "lead": _Caption(
        "Which group moved first in its use of {}",
        "The lead is positive if the first group moved earlier.",
        "lead",
        beneath="word",
    ),
    "rate": _Caption(
        "The rate of {}",
        "Rates are uses per 10,000 words. p tests whether they differ.",
        "rate",
        "std_error",
        "word p_value p_adjusted",
    ),
    "keywords": _Caption(
        "Words whose rates differ",
        "A word is commoner at the level 'where' than at the one 'against'.",
        "log2 ratio",
        "n_clusters significant",
        "term kind",
    ),
    "gap": _Caption(
        "The gap by {} in the use of {}",
        f"Gaps are {_POSITION}, along a direction that is learnt on other clusters. So a negative one is noise, or a "
        "reversal. The trend is their slope per unit, such as a year.",
        "gap",
        beneath="word first second trend trend_p_value",
    ),
    "trajectory": _Caption("Change in {} from a baseline", _CHANGE, "change", beneath="word"),
    "change_point": _Caption("When {} changed", f"The date is the first value after the change. {_CHANGE}", "date"),
    "association": _Caption("How much more {} than {} lean toward {}, and away from {}", estimate="association"),
    "contrast_neighbors": _Caption(
        "Neighbours of {} that are nearer in one group",
        "Intervals hold jointly for all candidates.",
        "difference",
        beneath="first second",
    ),
    "explain": _Caption(
        "The words that stand with {}",
        "Rates are per 1,000 context words. The share is a word's part in what sets its level apart.",
        minor="level_share",
    ),
    "dictionary": _Caption("Mean ranks of each category's words among each other's neighbours"),
    "coef": _Caption("Coefficients of {}"),
    "ranking": _Caption("Words by the distance that their vectors move"),
    "cooccurrence": _Caption("Probabilities of co-occurrence"),
    "diagnostics": _Caption("Convergence"),
    "senses": _Caption("Senses of {}"),
    "shares": _Caption("Shares of the senses of {}", estimate="share"),
    "sense_tests": _Caption(
        "Differences in the senses of {}",
        "Change is the share of a level's uses that would have to take another sense to make the levels alike.",
        minor="df",
        beneath="term",
    ),
    "agreement": _Caption("Agreement on the senses of {}"),
}


def clustering_remarks(clusters: dict[str, list[Any]]) -> list[str]:
    """From each term's cluster columns."""
    named = [f"{term}, by {' and '.join(map(str, columns)) or 'document'}" for term, columns in clusters.items()]
    return [f"Clustered: {'; '.join(named)}."]


def captioned(table: pd.DataFrame, kind: str, *subjects: Any, conf_level: float = 0.95) -> Table:
    """The result, with the caption of its `kind`. The `subjects`, such as its word and its term, go into the title."""
    caption = _CAPTIONS[kind]
    attrs: dict[str, Any] = {"conf_level": conf_level, "headings": {"estimate": caption.estimate}}
    attrs |= {"beneath": ["held_fixed", *caption.beneath.split()]}
    if caption.minor and not (kind == "drift" and table["change"].isna().all()):
        chief = [name for name in table.columns if name not in caption.minor.split()]
        attrs |= {"columns": list(table.columns), "chief": _AS_IN_SUMMARY if kind == "drift" else chief}
    return titled(table, caption.title.format(*subjects), [caption.note] if caption.note else [], **attrs)
