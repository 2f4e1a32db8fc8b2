"""Find the groups to which a covariate was really assigned, such as speakers for party and years for decade.

If documents in such a group resemble each other and it is no cluster, the test takes that for drift.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.cells import Design
from socembed.design.clusters import Clusters, Grouping
from socembed.design.factors import Categorical
from socembed.errors import listing

_FEWEST_GROUPS = 8  # with fewer clusters no word could be tested
_YEARS = (1000, 2200)


@dataclass(frozen=True)
class Nesting:
    """Groups within which a covariate "never" or "almost never" varies."""

    covariate: str
    groups: Grouping
    n_groups: int
    how: str

    def __str__(self) -> str:
        if self.covariate == self.groups.column:
            return f"many documents share each value of {self.covariate!r} ({self.n_groups:,} groups)"
        return f"{self.covariate} {self.how} varies within {self.groups.column!r} ({self.n_groups:,} groups)"


def find_nestings(design: Design, columns: Mapping[Hashable, Any], clusters: Clusters) -> list[Nesting]:
    """The nestings among `columns` that the clusters do not allow for, those with the fewest groups first."""
    found, times = [], _times(design)
    for name, values in columns.items():
        if name in clusters.columns or (name in design.formula.columns and name not in times):
            continue
        try:
            groups = Grouping.of(name, values)
        except TypeError:  # lists and the like cannot be groups
            continue
        known = np.asarray(pd.notna(values))
        n_groups = groups.size - int((~known).sum())
        if known.sum() - n_groups < max(2, 0.05 * len(known)):  # nearly one group per document
            continue
        if clusters.columns and (n_groups < _FEWEST_GROUPS or any(_is_within(groups, way) for way in clusters.ways)):
            continue
        for covariate in design.formula.columns:
            codes = pd.factorize(design.frame[covariate][known], use_na_sentinel=False)[0]
            how = constancy(groups.codes[known], codes)
            if how and (n_groups > codes.max() + 1 > 1 or covariate == name):
                found.append(Nesting(covariate, groups, n_groups, how))
    return sorted(found, key=lambda nesting: nesting.n_groups)


def largest_groups(nestings: list[Nesting]) -> dict[str, Grouping]:
    """For each covariate, the nesting with the fewest groups, which is the safest."""
    return {nesting.covariate: nesting.groups for nesting in reversed(nestings)}


def cluster_hints(nestings: list[Nesting], clusters: Clusters) -> list[str]:
    """A note that names the nestings and the call that allows for them, if there are any."""
    if not nestings:
        return []
    largest = largest_groups(nestings)
    needed: list[Grouping] = []
    for groups in sorted(
        [*largest.values(), *(way for way in clusters.ways if clusters.columns)], key=lambda g: g.size
    ):
        if not any(_is_within(groups, larger) for larger in needed):
            needed.append(groups)
    names = [groups.column for groups in reversed(needed[:2])]
    call = f"cluster={names if len(names) == 2 else names[0]!r}"
    if len(needed) == 1 and not clusters.columns:
        call = " or ".join(dict.fromkeys(f"cluster={nesting.groups.column!r}" for nesting in nestings))
    is_complete = all(n.groups.size == n.n_groups for n in nestings if n.groups.column in names)
    advice = f"use res.update({call})" if clusters.columns and is_complete else f"fit again with {call}"
    if len(needed) > 2:
        others = listing(groups.column for groups in needed[2:])
        check = f"check {others} with placebo(term, shuffle=...), since two columns are the most"
        advice = check if set(names) == set(clusters.columns) else f"{advice}, and {check}"
    if clusters.columns:
        facts = "Not clustered: " + "; ".join(str(n) for n in nestings if n.groups is largest[n.covariate])
    else:
        facts = "No cluster was given, so each document counts as independent. But " + "; ".join(map(str, nestings))
    return [f"{facts}. If documents in such a group resemble each other, the p-values are too small: {advice}."]


def constancy(groups: np.ndarray, codes: np.ndarray) -> str:
    """'never', 'almost never' (a few members change party) or '', for how the codes vary within groups."""
    sizes = pd.DataFrame({"group": groups, "code": codes}).value_counts(sort=False).groupby(level="group").max()
    exceptions = len(groups) - int(sizes.sum())
    by_chance = (len(groups) - len(sizes)) * (1 - np.bincount(codes).max() / len(codes))
    return "never" if exceptions == 0 else "almost never" if exceptions < 0.05 * by_chance else ""


def _is_within(groups: Grouping, larger: Grouping) -> bool:
    """Nearly so counts, as for speakers' names within their ids."""
    return bool(constancy(groups.codes, larger.codes))


def _times(design: Design) -> set[str]:
    """The covariates that hold dates or years, and enter as a trend or in bins. Several documents share each value."""
    times = set()
    for atom, factor in design.factors.items():
        for name in atom.columns:
            values = design.frame[name]
            is_year = values.dtype.kind in "iuf" and values.between(*_YEARS).all() and (values % 1 == 0).all()
            levels = factor.width if isinstance(factor, Categorical) else 0
            if (is_year or values.dtype.kind == "M") and max(levels + 1, _FEWEST_GROUPS) <= values.nunique() <= len(
                values
            ) / 3:
                times.add(name)
    return times
