"""Say what changed: the context words behind a drift."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from socembed.contexts.protocol import profile
from socembed.design.cells import Design
from socembed.design.factors import Categorical
from socembed.design.formula import Term
from socembed.design.hypotheses import between_values, build_hypothesis, orthonormal_basis
from socembed.drift.robust import FOLLOWING
from socembed.drift.word_tests import DriftTests
from socembed.errors import check_count, warn

_COLUMNS = ["level", "context", "n", "per_1000", "per_1000_elsewhere", "share"]


def explanation_table(tests: DriftTests, word: str, name: str, between: Sequence[Any] | None, k: int) -> pd.DataFrame:
    """Split each level's departure from the others, in the space of the windows, among the context words."""
    check_count("k", k)
    corpus, design, windows = tests.documents.corpus, tests.documents.design, tests.windows
    term, index = design.find_term(name), corpus.vocabulary.index(word)
    labels, levels = _levels(design, term, between)
    positions = tests.documents.occurrences(index, labels >= 0)
    documents, unit = np.unique(corpus.stream.documents[positions], return_inverse=True)
    if len(np.unique(labels[documents])) < 2:
        warn(f"{word!r} occurs in fewer than two of those levels of {term.label}, so there is nothing to explain.")
        return pd.DataFrame(columns=_COLUMNS)
    uses = windows.uses(positions)
    by_document = profile(uses, unit, len(documents))
    cells, sizes = design.cells.of_document[documents], by_document.sizes.clip(min=1)
    # As in the test, the uses in one cluster and cell weigh together by the root of their number.
    pooled = (
        pd.Series(sizes)
        .groupby([tests.documents.tested_clusters.signed[-1][1][documents], cells])
        .transform("sum")
        .to_numpy()
    )
    root = np.sqrt(sizes / np.sqrt(pooled))[:, None]
    nuisance = orthonormal_basis(root * build_hypothesis(design, term).nuisance[cells])
    indicators = root * (labels[documents][:, None] == np.arange(len(levels)))
    contrasts = root * (indicators - nuisance @ (nuisance.T @ indicators))

    moves, shifts = contrasts.T @ by_document.excess, contrasts.T @ tests.window_builder.corpus.means[cells]
    moves -= np.clip((moves * shifts).sum() / max((shifts**2).sum(), 1e-30), *FOLLOWING) * shifts
    # From here on, arrays have an entry per context token.
    use, side, offset = np.nonzero(uses.words >= 0)
    context, unit = uses.words[use, side, offset], unit[use]
    frames, n_words = [], corpus.stream.n_words
    for number, level in enumerate(levels):
        inside = labels[documents][unit] == number
        if not inside.any() or inside.all() or np.abs(contrasts[:, number]).max() < 1e-8:
            continue
        alignment = windows.table[:, :-1] @ moves[number].reshape(2, -1).T
        pull = contrasts[unit, number] / sizes[unit] * (windows.window - offset)
        parts = np.bincount(context, pull * alignment[context, side], n_words)
        here, there = (np.bincount(context[rows], minlength=n_words) for rows in (inside, ~inside))
        rate_here, rate_there = 1000 * here / here.sum(), 1000 * there / there.sum()
        found = np.flatnonzero((rate_here > rate_there) & (parts > 0))
        found = found[np.argsort(-parts[found], kind="stable")[:k]]
        words = [corpus.vocabulary.types[i] for i in found]
        values = (level, words, here[found], rate_here[found], rate_there[found], parts[found] / parts[parts > 0].sum())
        frames.append(pd.DataFrame(dict(zip(_COLUMNS, values, strict=True))))
    if not frames:
        warn(f"Where {word!r} occurs, {term.label} does not vary given the other terms.")
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=_COLUMNS)


def _levels(design: Design, term: Term, between: Sequence[Any] | None) -> tuple[np.ndarray, list[Any]]:
    """Each document's level (-1 if it is left out) and the levels' names. Trends are cut into ranges."""
    codes, names = np.zeros(len(design.frame), np.int64), [()]
    for atom in term.atoms:
        factor = design.factors[atom]
        if isinstance(factor, Categorical):
            own, levels = factor.codes(design.frame), factor.levels
        else:
            column = design.frame[atom.columns[0]]
            order = pd.Series(pd.factorize(column, sort=True)[0]).rank() - 0.5
            own = pd.factorize(order * (factor.width + 1) // len(order), sort=True)[0]
            levels = [f"{min(values)} to {max(values)}" for _, values in column.groupby(own)]
        codes, names = codes * len(levels) + own, [(*name, level) for name in names for level in levels]
    if between is not None:
        ends = between_values(design, term, between)
        sides = [design.documents_at(end) for end in ends]
        return np.select(sides, [0, 1], -1), [next(iter(end.values())) for end in ends]
    return codes, [name[0] if len(name) == 1 else ", ".join(map(str, name)) for name in names]
