"""The semantic graphs of Han et al. (2018, Figure 4)."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from socembed.design.cells import At
from socembed.design.usage import Usage
from socembed.drift.published import t_squared
from socembed.errors import InputError, check_between, check_choice, check_count, from_extra
from socembed.models.embedding import Embedding
from socembed.text.targets import Target, word_targets
from socembed.vectors.neighbors import Space, used_targets

if TYPE_CHECKING:
    import networkx


def semantic_graph(
    embedding: Embedding,
    usage: Usage,
    seeds: list[Target],
    at: At,
    metric: str,
    k: int,
    keep: float,
    filtered: bool | str,
) -> "networkx.Graph":
    """A graph of the seeds and their `k` nearest words, with edges for the nearest share `keep` of all pairs.

    With `filtered`, a pair's T-squared must be in the lowest share `keep` too, or for "paper" in the highest; and
    each word must be used more than once. A word without a use at the values in `at` is no node.
    """
    nx = from_extra("networkx", "graphs", "graph()")
    check_choice("metric", metric, ["kl", "cosine"])
    check_count("k", k)
    if isinstance(filtered, str) and filtered != "paper":
        raise InputError(f"t_squared_filter={filtered!r} is not known. Use False, True or 'paper'.")
    if keep != 1:
        check_between("keep", keep, 0, 1)
    embedding.design.frame_at(at)  # checks it
    has_variance = embedding.posterior.has_variance
    graph, seeds = nx.Graph(metric=metric, trends=usage.trends(at or {})), used_targets(usage, seeds, at)
    if not seeds:
        return graph
    spaces = {name: Space(embedding, usage, at, name, seeds) for name in ("cosine", "kl" if has_variance else metric)}
    seed_ids = list(dict.fromkeys(spaces[metric].ids))
    # Both metrics choose the nodes, so that their graphs can be compared.
    near = (space.nearest(seed)[:k].tolist() for seed in seed_ids for space in spaces.values())
    ids = np.array(list(dict.fromkeys([*seed_ids, *(word for words in near for word in words)])))
    pairs = np.array(np.triu_indices(len(ids), 1))
    space = spaces[metric]
    ends = ids[pairs]  # (2, pairs)
    means = space.means[ends]  # (2, pairs, dim)

    there = space.score(ends[0], means[0], ends[1], means[1])
    back = space.score(ends[1], means[1], ends[0], means[0])
    if metric == "kl":
        distance = (there + back) / 2
        weight = special.expit((distance.mean() - distance) / (distance.std() or 1))
    else:
        distance = np.arccos(there)
        weight = 1 - distance / np.pi
    by_id = dict(zip(space.ids, seeds, strict=True))
    nodes = [by_id.get(i) or word_targets(embedding.vocabulary, [i])[0] for i in ids.tolist()]
    sizes, statistic = usage.targets_at(nodes, at), np.full(len(distance), np.nan)
    if has_variance or filtered:
        statistic = t_squared(means[0] - means[1], space.variances[ends], sizes.clip(min=2)[pairs])
    chosen = distance <= np.quantile(distance, keep)
    if filtered:
        ranked = -statistic if filtered == "paper" else statistic
        chosen &= (ranked <= np.quantile(ranked, keep)) & (sizes[pairs] > 1).all(axis=0)

    words = [node.name for node in nodes]
    for word, index, size in zip(words, ids.tolist(), usage.target_counts(nodes, at).tolist(), strict=True):
        graph.add_node(word, seed=index in seed_ids, n=size)
    for edge in np.flatnonzero(chosen):
        values = {"weight": weight[edge], "distance": distance[edge], "t_squared": statistic[edge]}
        graph.add_edge(words[pairs[0, edge]], words[pairs[1, edge]], **{n: float(v) for n, v in values.items()})
    return graph
