import networkx as nx
import numpy as np
import pandas as pd
import pytest

import socembed as se


@pytest.mark.parametrize("metric", ["kl", "cosine"])
def test_dictionary_ranks_are_mean_ranks_among_neighbours(fitted, metric):
    dictionary = {"sea": ["SEA?", "sea1*", "whale*"], "mixed": ["sea0", "war0", "art0"], "empty": ["zz"]}
    table = fitted.dictionary_ranks(dictionary, metric=metric).set_index("category")
    assert table[["n_words", "n_unmatched"]].to_numpy().tolist() == [[12, 1], [3, 0], [0, 1]]
    near = [fitted.neighbors(word, metric=metric, k=999) for word in dictionary["mixed"]]
    expected = np.mean([t.loc[t["word"].isin(dictionary["mixed"]), "rank"].mean() for t in near])
    assert table.loc["mixed", "mean_rank"] == pytest.approx(expected)
    assert table.loc["sea", "mean_rank"] < 8  # eleven fellows and 'ship'
    assert table.loc["sea", "chance_rank"] == len(fitted.vocab) / 2
    assert np.isnan(table.loc["empty", "mean_rank"])


def test_a_dictionary_may_be_a_table_and_follows_at(fitted):
    dictionary = pd.DataFrame({"category": "law", "pattern": ["law*", "cell"]})
    tables = [fitted.dictionary_ranks(dictionary, at={"group": g}, metric="cosine", by_word=True) for g in "ab"]
    in_a, in_b = (table.set_index("word").loc["cell", "mean_rank"] for table in tables)
    assert in_a < 12 < in_b


@pytest.mark.parametrize("dictionary", [["tax"], {"a": [1]}, {"a": {"b": ["tax"]}}, {}])
def test_bad_dictionaries(fitted, dictionary):
    with pytest.raises(se.SocembedError, match="maps each category"):
        fitted.dictionary_ranks(dictionary)


@pytest.mark.parametrize("metric", ["kl", "cosine"])
def test_graph_edges_join_the_nearest_pairs_which_share_a_topic(fitted, metric):
    graph = fitted.graph(["war0", "art0"], metric=metric, keep=0.2)
    assert isinstance(graph, nx.Graph)
    assert {word for word, seed in graph.nodes(data="seed") if seed} == {"war0", "art0"}
    assert all(a[:3] == b[:3] for a, b in graph.edges)
    complete = fitted.graph(["war0", "art0"], metric=metric, keep=1)
    assert len(graph.edges) == pytest.approx(0.2 * len(complete.edges), abs=1)
    edges = nx.to_pandas_edgelist(complete).sort_values("distance")
    assert edges["weight"].is_monotonic_decreasing
    assert nx.to_pandas_edgelist(graph)["distance"].max() == edges["distance"].iloc[len(graph.edges) - 1]


def test_the_filter_drops_edges_with_a_high_t_squared(fitted):
    plain, filtered = (fitted.graph(["war0", "art0"], metric="cosine", t_squared_filter=f) for f in (False, True))
    kept, dropped = (
        [value for *edge, value in plain.edges(data="t_squared") if filtered.has_edge(*edge) == has]
        for has in (True, False)
    )
    assert len(kept) == len(filtered.edges)
    assert max(kept) < min(dropped)
    a, b, value = next(iter(plain.edges(data="t_squared")))
    assert value == pytest.approx(fitted.compare(a, b, test="paper")["statistic"].item())


def test_the_papers_filter_keeps_the_highest_t_squared_and_ours_the_lowest(fitted):
    def statistics(**options):
        graph = fitted.graph(["war0", "art0"], metric="cosine", **options)
        return np.array([value for _, _, value in graph.edges(data="t_squared")])

    everything = statistics(keep=1)
    low, high = (statistics(keep=0.7, t_squared_filter=side) for side in (True, "paper"))
    assert low.min() < np.quantile(everything, 0.3) <= high.min()
    assert low.max() <= np.quantile(everything, 0.7)
    with pytest.raises(se.SocembedError, match="False, True or 'paper'"):
        statistics(t_squared_filter="high")
