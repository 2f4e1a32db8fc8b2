"""False-positive rates on the user's own corpus, under shuffled labels."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from socembed._compute.kernels import for_each
from socembed._compute.progress import Progress
from socembed.design.clusters import MIN_CLUSTERS, Clusters, Grouping, combined
from socembed.design.columns import is_missing
from socembed.design.documents import Documents
from socembed.design.hypotheses import build_hypothesis
from socembed.drift.clustering import clusters_for_term
from socembed.drift.robust import robust_test
from socembed.drift.units import UnitBuilder
from socembed.drift.word_tests import DriftTests
from socembed.errors import InputError
from socembed.formula.terms import Term
from socembed.inference.corrections import adjust
from socembed.text.targets import Target


@dataclass(frozen=True)
class Placebo:
    """`p_values` has a row per labelling and a column per word, with NaN where a word was untestable."""

    term: str
    shuffled_by: str
    p_values: np.ndarray

    def rates(self, levels: np.ndarray) -> pd.DataFrame:
        """The share of p-values under each level. Words are correlated, so its error comes from the labellings."""
        shares = pd.DataFrame([(p[:, None] < levels).mean(axis=0) for p in self._tested()], columns=range(len(levels)))
        return pd.DataFrame({"nominal": levels, "rate": shares.mean(), "std_error": shares.sem()})

    def table(self) -> pd.DataFrame:
        levels = np.array([0.05, 0.01, 0.001])
        found = pd.Series([(adjust(p) <= 0.05).any() for p in self._tested()], dtype=float)
        table = self.rates(levels)
        table.loc[len(table)] = [0.05, found.mean(), found.sem()]
        table.insert(0, "outcome", [*(f"p < {level}" for level in levels), "any discovery at FDR 5%"])
        table.insert(0, "term", self.term)
        return table.assign(n_labellings=len(found), shuffled_by=self.shuffled_by)

    def _tested(self) -> list[np.ndarray]:
        return [p[~np.isnan(p)] for p in self.p_values if not np.isnan(p).all()]


def run_placebo(
    tests: DriftTests, term: Term, targets: list[Target], n: int, shuffle: Hashable, seed: int, progress: Progress
) -> Placebo:
    """Test `n` shuffles. No refit is needed, since the contexts never saw the labels."""
    rng, design = np.random.default_rng(seed), tests.documents.design
    columns = list(term.atoms[-1].columns)  # shuffling one side of an interaction is enough
    values = design.frame.groupby(columns, observed=True, sort=False, dropna=False).ngroup().to_numpy()
    groups = _assigned_to(tests, term, values) if shuffle is None else _named(tests.documents, shuffle)
    clusters = tests.documents.clusters_of(term)
    if tests.documents.chosen is not None and shuffle is not None:  # the rule would find the groups that move together
        clusters = combined([Clusters((groups,)), replace(clusters, too_few=None)])
    if clusters.too_few:
        raise InputError(f"{term.label} has {clusters.why_no_test}. So it has no error rate to measure.")
    tests = tests.clustered(clusters)
    blocks = pd.factorize(groups.crossed(Grouping(None, values)))[0]  # those of one group with one value move together
    firsts = np.unique(blocks, return_index=True)[1]
    if shuffle is not None and len(firsts) < MIN_CLUSTERS:
        raise InputError(
            f"shuffle={shuffle!r} gives only {len(firsts)} groups, so a shuffle would be much like the real labels. "
            f"Name a column with at least {MIN_CLUSTERS}."
        )

    tests.prepare(targets, progress)
    p_values = []
    for done in range(n):
        progress.stage("Shuffling labels", 100 * (done + 1) / n)
        donors = rng.permutation(firsts)[blocks]
        labels = {column: design.frame[column].iloc[donors].reset_index(drop=True) for column in columns}
        documents = replace(tests.documents, design=replace(design, frame=design.frame.assign(**labels)))
        p_values.append(_p_values(tests, documents, term, targets, progress))
    by = f"{groups.column} and {', '.join(columns)}" if len(firsts) > groups.size else str(groups.column)
    return Placebo(term.label, "document" if len(firsts) == len(blocks) else by, np.vstack(p_values))


def _p_values(
    tests: DriftTests, relabelled: Documents, term: Term, targets: list[Target], progress: Progress
) -> list[float]:
    """The uses are those of the real labels: the same copies count, and no other use is encoded."""
    builder, hypothesis = UnitBuilder(tests.contexts, relabelled), build_hypothesis(relabelled.design, term)
    shift = builder.shift

    def p_value(target: Target) -> float:
        return robust_test(builder.units(target, tests.places(target)), hypothesis, shift).p_value

    return for_each(p_value, targets, progress)


def _assigned_to(tests: DriftTests, term: Term, values: np.ndarray) -> Grouping:
    """The largest groups within which the term's `values` hardly vary, or else the clusters that they split least."""
    ways, chosen = tests.documents.clusters_of(term).ways, clusters_for_term(tests, term)
    known = [way for way in (*ways, *chosen.named, chosen.too_few) if way is not None and way.column is not None]
    candidates = [groups for groups in known if groups.mostly_within(Grouping(None, values))]
    return min(candidates or ways, key=lambda groups: groups.crossed(Grouping(None, values)).max())


def _named(documents: Documents, column: Hashable) -> Grouping:
    table = documents.table
    column = table.own_name(column)
    for groups in (*documents.clusters.named, *documents.groupings):
        if groups.column == column:
            return groups
    table.check_has(column, "shuffle=")
    is_missing(table.frame[column])  # refuses what cannot be a group
    return Grouping.of(column, table.frame[column])
