"""Say what changed: the context words behind a drift, and passages from a group."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from socembed.design.factors import Categorical
from socembed.design.formula import Term
from socembed.design.hypotheses import between_values, build_hypothesis, orthonormal_basis
from socembed.errors import check_count, warn
from socembed.inference.distances import cosine
from socembed.inference.model import FittedModel
from socembed.inference.robust import FOLLOWING
from socembed.inference.windows import evenly

_SAMPLED_USES = 20_000


def explanation_table(model: FittedModel, word: str, name: str, between: Sequence[Any] | None, k: int) -> pd.DataFrame:
    """Split each level's departure from the others, in the test's own space, among the context words."""
    check_count("k", k)
    design, stream, builder = model.design, model.corpus.stream, model.unit_builder
    term, index = design.find_term(name), model.corpus.vocabulary.index(word)
    labels, levels = _levels(model, term, between)
    positions = model.occurrences(index, labels >= 0)
    columns = ["level", "context", "n", "per_1000", "per_1000_elsewhere", "share"]
    if len(np.unique(labels[stream.documents[positions]])) < 2:
        warn(f"{word!r} occurs in fewer than two of those levels of {term.label}, so there is nothing to explain.")
        return pd.DataFrame(columns=columns)
    documents, unit = np.unique(stream.documents[positions], return_inverse=True)
    profile = model.windows.profile(positions, unit, len(documents))
    cells, sizes = design.cells.of_document[documents], profile.sizes.clip(min=1)
    # As in the test, the uses in one cluster and cell weigh together by the root of their number.
    pooled = pd.Series(sizes).groupby([model.clusters[documents], cells]).transform("sum").to_numpy()
    root = np.sqrt(sizes / np.sqrt(pooled))[:, None]
    nuisance = orthonormal_basis(root * build_hypothesis(design, term).nuisance[cells])
    indicators = root * (labels[documents][:, None] == np.arange(len(levels)))
    contrasts = root * (indicators - nuisance @ (nuisance.T @ indicators))

    moves, shifts = contrasts.T @ profile.excess, contrasts.T @ builder.corpus_means[cells]
    moves -= np.clip((moves * shifts).sum() / max((shifts**2).sum(), 1e-30), *FOLLOWING) * shifts
    contexts = model.windows.contexts(positions)
    use, side, offset = np.nonzero(contexts >= 0)
    context, nearness = contexts[use, side, offset], model.window - offset
    unit, table, frames = unit[use], model.windows.table[:, :-1], []
    for number, level in enumerate(levels):
        inside = labels[documents][unit] == number
        if not inside.any() or inside.all() or np.abs(contrasts[:, number]).max() < 1e-8:
            continue
        alignment = table @ moves[number].reshape(2, -1).T
        pull = contrasts[unit, number] / sizes[unit] * nearness
        parts = np.bincount(context, pull * alignment[context, side], stream.n_words)
        here, there = (np.bincount(context[rows], minlength=stream.n_words) for rows in (inside, ~inside))
        rates = [1000 * counts / counts.sum() for counts in (here, there)]
        found = np.flatnonzero((rates[0] > rates[1]) & (parts > 0))
        found = found[np.argsort(-parts[found], kind="stable")[:k]]
        words = [model.corpus.vocabulary.types[i] for i in found]
        values = (level, words, here[found], rates[0][found], rates[1][found], parts[found] / parts[parts > 0].sum())
        frames.append(pd.DataFrame(dict(zip(columns, values, strict=True))))
    if not frames:
        warn(f"Where {word!r} occurs, {term.label} does not vary given the other terms.")
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=columns)


def example_table(model: FittedModel, word: str, at: Mapping[str, Any] | None, k: int, width: int) -> pd.DataFrame:
    """The passages most like the group's mean context, from as many clusters and documents as possible."""
    check_count("k", k)
    check_count("width", width)
    corpus, design = model.corpus, model.design
    index = corpus.vocabulary.index(word)
    inside = design.documents_at(at)
    positions = model.occurrences(index, inside)
    if len(positions) == 0:
        warn(f"{word!r} does not occur in the {int(inside.sum()):,} documents with at={at!r}.")
    # The same uses in the stream of all tokens, which has the rare words that a passage needs.
    in_text = np.flatnonzero(corpus.tokens.ids == index)
    in_text = in_text[inside[np.searchsorted(corpus.tokens.starts, in_text, side="right") - 1]]
    positions, in_text = (evenly(found, max(_SAMPLED_USES, 2 * k)) for found in (positions, in_text))

    profile = model.topical_windows.profile(positions, np.arange(len(positions)), len(positions))
    documents = corpus.stream.documents[positions]
    uses = pd.DataFrame({"document": documents, "cluster": model.clusters[documents], "position": in_text})
    uses = uses.iloc[np.argsort(-cosine(profile.overall + profile.excess, profile.overall), kind="stable")]
    turns = [uses.groupby(column).cumcount() for column in ("cluster", "document")]
    uses = uses.iloc[np.lexsort(turns)[:k]]

    passages = []
    for document, position in zip(uses["document"], uses["position"], strict=True):
        start, stop = corpus.tokens.starts[document : document + 2]
        ids = corpus.tokens.ids[max(start, position - width) : min(stop, position + width + 1)]
        passages.append(" ".join(corpus.vocabulary.types[i] for i in ids))
    parts = [
        pd.DataFrame({"row": model.row_labels[uses["document"]].to_flat_index()}),
        design.frame.iloc[uses["document"]].reset_index(drop=True),
        pd.DataFrame({"passage": pd.Series(passages, dtype=str)}),
    ]
    return pd.concat(parts, axis=1)


def _levels(model: FittedModel, term: Term, between: Sequence[Any] | None) -> tuple[np.ndarray, list[Any]]:
    """Each document's level (-1 if it is left out) and the levels' names. Trends are cut into ranges."""
    design = model.design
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
