from collections import Counter

import pytest

import socembed as se
from socembed.text.tokenizer import tokenize


def test_the_bundled_corpus(sotu):
    assert list(sotu.columns) == ["year", "decade", "president", "party", "text"]
    assert sotu["decade"].cat.categories[:2].tolist() == [1790, 1800]
    assert {"John Adams", "John Quincy Adams"} <= set(sotu["president"])


def test_planting_moves_the_donors_uses_and_nothing_else(sotu):
    data = sotu.tail(40)
    planted = se.datasets.plant_drift(data, n_words=10, ranks=(100, 300), seed=1)
    assert planted.truth[["target", "donor"]].stack().nunique() == 20
    for half, rows in planted.data.groupby("half"):
        expected = Counter(token for text in data.loc[rows.index, "text"] for token in tokenize(text))
        if half == "planted":
            for target, donor, moved in planted.truth.itertuples(index=False):
                assert moved == min(round(expected[target] / 2), expected[donor])
                expected[donor] -= moved
        assert len(rows) == 20
        assert Counter(token for tokens in rows["text"] for token in tokens) == expected


def test_planting_needs_enough_words(topical):
    with pytest.raises(se.SocembedError, match="Widen ranks"):
        se.datasets.plant_drift(topical)
