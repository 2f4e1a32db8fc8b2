"""The test depends on the documents alone: not on the seed, the order of the rows, or a small `dim`."""

import pandas as pd
import pytest
from helpers import quick_fit, topical_corpus

from socembed.datasets import simulate_panel
from socembed.datasets.nulls import add_form_letters, cut_passages

CORPORA = {
    "rows that are merged": lambda sotu: cut_passages(sotu.tail(30), 1200).assign(group=["a", "b", "b"] * 400),
    "copies": lambda sotu: add_form_letters(sotu.tail(30), 600, 0.3, seed=0).rename(columns={"half": "group"}),
    "authors and years": lambda _: simulate_panel(45, 24, seed=0),
}


@pytest.mark.parametrize(
    ("name", "cluster"), [*((name, "auto") for name in CORPORA), ("authors and years", ["speaker", "year"])]
)
def test_another_seed_and_a_shuffled_table_give_the_same_table(sotu, name, cluster):
    data = CORPORA[name](sotu)
    first, second = (
        quick_fit("text ~ group", rows, cluster=cluster, seed=seed, subsample=1e-3, epochs=1).drift(top=60)
        for seed, rows in enumerate([data, data.sample(frac=1, random_state=0)])
    )
    assert first["p_value"].notna().all()
    pd.testing.assert_frame_equal(first, second, rtol=1e-4, atol=1e-6)  # sums in single precision


def test_a_small_model_does_not_blind_the_test():
    small, usual = (quick_fit("text ~ group", topical_corpus(), dim=dim, epochs=1).drift() for dim in (2, 100))
    pd.testing.assert_frame_equal(small, usual)
    assert small.loc[0, "word"] == "cell"
    assert small.loc[0, "change"] > 0.8
