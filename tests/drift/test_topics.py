import numpy as np
import pandas as pd
import pytest
from helpers import quick_fit


def corpus(n_groups, seed=0):
    """Groups prefer topics. The `common` words take their topic's contexts; `moved` has others in the first group."""
    rng, rows = np.random.default_rng(seed), []
    for row in range(600 * n_groups):
        group = row % n_groups
        topic = group if rng.random() < 0.6 else rng.integers(n_groups)
        words = [f"t{topic}w{i}" if i < 30 else f"any{i}" for i in rng.integers(70, size=70)]
        for place, number in zip((5, 20, 35), rng.integers(20, size=3), strict=True):
            words[place - 1 : place + 2] = [f"t{topic}left", f"common{number}", f"t{topic}right"]
        words[50:53] = [f"side{rng.integers(3) + 3 * (group == 0 and rng.random() < 0.5)}", "moved", "any40"]
        rows.append((" ".join(words), "abc"[group]))
    return pd.DataFrame(rows, columns=["text", "group"])


@pytest.mark.parametrize("n_groups", [2, 3])
def test_holding_the_topic_fixed_clears_what_only_follows_it(n_groups):
    res = quick_fit("text ~ group", corpus(n_groups), cluster=None, epochs=1)
    words = ["moved", *(f"common{i}" for i in range(20))]
    table = res.robustness(words, "group", windows=[], dims=[]).pivot(
        index="word", columns="varied", values="significant"
    )
    assert table["nothing"].sum() >= 16
    assert table.loc["moved", "topic"]
    assert table["topic"].drop("moved").sum() <= (table["nothing"].sum() - 1) / 4
