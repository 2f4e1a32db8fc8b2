"""False-positive rates on the user's own corpus, under shuffled labels."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from socembed.design.documents import Documents
from socembed.design.formula import Term
from socembed.design.hypotheses import build_hypothesis
from socembed.drift.corrections import adjust
from socembed.drift.word_tests import DriftTests, run_tests
from socembed.runtime.progress import Progress


@dataclass(frozen=True)
class Placebo:
    """`p_values` has a row per labelling and a column per word, with NaN where a word was untestable."""

    term: str
    shuffled_by: str
    p_values: np.ndarray

    def rates(self, levels: np.ndarray) -> pd.DataFrame:
        """The share of p-values under each level. Words are correlated, so its error comes from the labellings."""
        shares = pd.DataFrame(
            [[(p < level).mean() for level in levels] for p in self._tested()], columns=range(len(levels))
        )
        return pd.DataFrame({"nominal": levels, "rate": shares.mean(), "std_error": shares.sem()})

    def table(self) -> pd.DataFrame:
        levels = np.array([0.05, 0.01, 0.001])
        found = pd.Series([(adjust(p, "fdr_bh", 0.05) <= 0.05).any() for p in self._tested()], dtype=float)
        table = self.rates(levels)
        table.loc[len(table)] = [0.05, found.mean(), found.sem()]
        table.insert(0, "outcome", [*(f"p < {level}" for level in levels), "any discovery at FDR 5%"])
        table.insert(0, "term", self.term)
        return table.assign(n_labellings=len(found), shuffled_by=self.shuffled_by)

    def _tested(self) -> list[np.ndarray]:
        return [p[~np.isnan(p)] for p in self.p_values if not np.isnan(p).all()]


def run_placebo(tests: DriftTests, term: Term, ids: np.ndarray, n: int, seed: int, progress: Progress) -> Placebo:
    """Test `n` shuffles. No refit is needed, since the contexts never saw the labels."""
    rng, design = np.random.default_rng(seed), tests.documents.design
    columns = list(term.atoms[-1].columns)  # shuffling one side of an interaction is enough
    blocks, shuffled_by = _blocks(tests.documents, columns)
    firsts = np.unique(blocks, return_index=True)[1]
    rows = []
    progress.stage("Shuffling labels", 100)
    for done in range(n):
        donors = rng.permutation(firsts)[blocks]
        frame = design.frame.assign(**{c: design.frame[c].iloc[donors].reset_index(drop=True) for c in columns})
        shuffled = replace(design, frame=frame)
        results = run_tests(tests.builder_for(tests.contexts, shuffled), [build_hypothesis(shuffled, term)], ids)
        rows.append([result.p_value for (result,) in results])
        progress.advance((done + 1) / n)
    return Placebo(term.label, shuffled_by, np.array(rows))


def _blocks(documents: Documents, columns: list[str]) -> tuple[np.ndarray, str]:
    """Each document's block, and the blocks' name. Those of one group with one value get their label together."""
    groups = documents.likely_clusters.get(columns[0], documents.clusters)
    blocks = documents.design.frame.groupby([groups.codes, *columns], observed=True, sort=False).ngroup().to_numpy()
    if blocks.max() + 1 == len(blocks):
        return blocks, "document"
    return blocks, f"{groups.column} and {', '.join(columns)}" if blocks.max() >= groups.size else str(groups.column)
