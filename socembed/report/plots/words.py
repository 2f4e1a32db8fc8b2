"""Plots whose marks are words."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy import optimize, spatial

from socembed.errors import InputError, from_extra
from socembed.report.plots.canvas import COLOURS, GREY, METRICS, axes, finish, interpolated, plain, shrink

_PLACES_PER_WORD, _CELL_SHAPE = 2.2, 2.6


def neighbor_plot(table: pd.DataFrame, title: str, by: str, metric: str, ax: Axes | None) -> Axes:
    """A heat map with a row per `level` and a column per `rank`, and each `word` on the colour of its `score`."""
    levels = table["level"].unique()
    cells = pd.Index(levels).get_indexer(table["level"]), table["rank"].fillna(1).to_numpy(int) - 1
    shape = len(levels), cells[1].max() + 1  # a level may have fewer words, or none
    words, scores = np.full(shape, "", object), np.full(shape, np.nan)
    words[cells], scores[cells] = table["word"].fillna(""), table["score"]
    ax = axes(ax, 2.5 + 1.15 * words.shape[1], 1.6 + 0.3 * len(levels))
    sns.heatmap(
        scores,
        annot=np.vectorize(plain)(words, 20),
        fmt="",
        cmap="Blues" if metric == "cosine" else "Blues_r",
        linewidths=1,
        xticklabels=list(map(str, range(1, words.shape[1] + 1))),
        yticklabels=[plain(level, 24) for level in levels],
        cbar_kws={"label": metric},
        ax=ax,
    )
    for row in np.flatnonzero(np.isnan(scores[:, 0])):
        ax.text(0.5, row + 0.5, "(no use)", ha="center", va="center", color=GREY)
    ax.tick_params(axis="y", rotation=0)
    finish(ax, interpolated(title, table.attrs["trends"]), "Rank among the neighbours", by)
    shrink(ax, list(ax.texts), *words.shape[::-1])
    shrink(ax, ax.get_yticklabels(), 1, len(levels))
    return ax


def graph_plot(graph: Any, details: str, ax: Axes | None) -> Axes:
    """A drawing of a networkx graph of words.

    Each takes the free place of a grid nearest to where springs would put it, so none covers another.
    """
    if not graph:
        raise InputError("None of the seeds is used there, so there is no graph to draw. Choose other values in at=.")
    nx = from_extra("networkx", "graphs", "plot_graph()")
    words = [word for word, is_seed in graph.nodes(data="seed") if is_seed or graph.degree(word) > 0]
    columns = int(np.ceil(np.sqrt(_PLACES_PER_WORD * len(words) / _CELL_SHAPE)))
    rows = int(np.ceil(_PLACES_PER_WORD * len(words) / columns))
    grid = np.array([(column + 0.5 + row % 2 / 2, row + 0.5) for row in range(rows) for column in range(columns)])
    grid /= [columns + 0.5, rows]

    shown = nx.Graph()  # a subgraph view would order its nodes by their hashes
    shown.add_nodes_from(words)
    shown.add_edges_from(graph.edges)
    steps = np.minimum(nx.floyd_warshall_numpy(shown), 4)  # separate groups count as a few steps apart
    wanted = nx.kamada_kawai_layout(shown, {a: dict(zip(words, steps[i], strict=True)) for i, a in enumerate(words)})
    costs = spatial.distance.cdist([wanted[word] / 2 + 0.5 for word in words], grid, "sqeuclidean")
    places = dict(zip(words, grid[optimize.linear_sum_assignment(costs)[1]], strict=True))

    ax = axes(ax, 9, 7)
    edges = [(places[a], places[b]) for a, b in graph.edges]
    ax.add_collection(LineCollection(edges, color=COLOURS[0], alpha=0.3, linewidth=0.7))
    labels = []
    for word, (x, y) in places.items():
        face, weight = (COLOURS[9], "bold") if graph.nodes[word]["seed"] else ("white", "normal")
        box = {"boxstyle": "round,pad=0.1", "facecolor": face, "linewidth": 0, "alpha": 0.9}
        label = ax.text(x, y, plain(word, 20), ha="center", va="center", size=9, weight=weight, color="black", bbox=box)
        labels.append(label)
    ax.set(xlim=(0, 1), ylim=(0, 1), xticks=[], yticks=[])
    sizes = f"{len(graph.edges):,} edges; {len(graph) - len(words)} of {len(graph)} words have none and are not shown"
    title = interpolated(f"Nearest pairs by {METRICS[graph.graph['metric']]}{details}", graph.graph["trends"])
    shrink(finish(ax, title, sizes, "Layout, without units"), labels, columns + 0.5, rows)
    return ax
