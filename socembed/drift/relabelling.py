"""Test words under several labellings of the documents, reading each word's contexts only once.

Documents that have the same cluster, and the same cell under every labelling, are a pool. Every unit is made of pools.
"""

from dataclasses import dataclass, replace

import numpy as np

from socembed._compute.kernels import numbered
from socembed._compute.progress import Progress
from socembed.contexts.encoded import EncodedContexts
from socembed.contexts.protocol import Profile, Uses
from socembed.design.cells import Design
from socembed.design.documents import Documents
from socembed.design.hypotheses import build_hypothesis
from socembed.drift.robust import robust_test
from socembed.drift.sharing import sum_rows
from socembed.drift.units import UnitBuilder, corpus_means
from socembed.drift.word_tests import DriftTests, for_each
from socembed.formula.terms import Term
from socembed.text.targets import Target


@dataclass(frozen=True)
class _PooledUses:
    """`Uses` of which each is a pool of several. `totals` (pools, dim) are their `sums` with weights of 1."""

    sizes: np.ndarray
    mean: np.ndarray
    totals: np.ndarray

    def sums(self, groups: np.ndarray, weights: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
        return self.mean, sum_rows(self.totals, groups, weights)


def relabelled_p_values(
    tests: DriftTests, designs: list[Design], term: Term, targets: list[Target], progress: Progress
) -> np.ndarray:
    """(designs, targets). The uses are those of the real labels: the same copies count, and no other is encoded."""
    labellings = [replace(tests.documents, design=design) for design in designs]
    builders = [UnitBuilder(tests.contexts, documents) for documents in labellings]
    hypotheses = [build_hypothesis(design, term) for design in designs]
    pools = _pools(labellings)
    firsts = np.unique(pools, return_index=True)[1]
    if is_encoded := isinstance(tests.contexts, EncodedContexts):
        shifts = [builder.corpus for builder in builders]
    else:
        by_pool = tests.contexts.corpus_profile(pools)
        shifts = [corpus_means(lambda groups: _merged(by_pool, groups[firsts]), own) for own in labellings]
        # The shift's noise enters only the estimate, which a placebo does not need.
        shifts = [replace(shift, noise=np.zeros((len(shift.means), 1))) for shift in shifts]

    def p_values(target: Target) -> list[float]:
        places = tests.builder.places(target)
        uses, documents = tests.contexts.uses(places), places.documents
        if len(places) and not is_encoded:  # an encoder's uses are few, and have weights of their own
            present, pool = numbered(pools[documents])
            uses, documents = _pooled(uses, pool, len(present)), firsts[present]
        units = (builder.units_of(target, uses, documents, places.weights) for builder in builders)
        return [robust_test(*own, with_effect=False).p_value for own in zip(units, hypotheses, shifts, strict=True)]

    return np.array(list(for_each(p_values, targets, progress, tests.builder.is_brief))).T


def _pools(labellings: list[Documents]) -> np.ndarray:
    """(documents,): each one's pool, numbered from 0."""
    pools = labellings[0].tested_clusters.signed[-1][1].astype(np.int64)
    for documents in labellings:
        cells = documents.design.cells
        pools = numbered((pools * len(cells.sizes) + cells.of_document) * 2 + documents.tested)[1]
    return pools


def _pooled(uses: Uses, pool: np.ndarray, n_pools: int) -> Uses:
    return _PooledUses(np.bincount(pool, uses.sizes), *uses.sums(pool, np.ones(len(pool)), n_pools))


def _merged(profile: Profile, groups: np.ndarray) -> Profile:
    """The profile of larger groups. `groups` has the one to which each of the profile's own belongs."""
    sizes = np.bincount(groups, profile.sizes)
    excess = sum_rows(profile.excess, groups, profile.sizes) / sizes.clip(min=1e-9)[:, None]
    return Profile(profile.overall, excess, sizes)
