"""Scores stay with their documents, whatever the index."""

import numpy as np
import pytest
from helpers import quick_fit

import socembed as se

AXIS = (["law0", "law1"], ["farm0", "farm1"])


@pytest.mark.parametrize("index", [np.arange(120) % 57, [5, *range(1, 120)]], ids=["concatenated", "twin dropped"])
def test_a_repeated_index_cannot_mix_up_the_documents(topical, index):
    data = topical.assign(group=topical["group"].mask(topical.index == 0), n=range(120))
    expected = data.rename(columns={"n": "n_data"}).join(quick_fit("text ~ group", data).score_documents(AXIS))
    res = quick_fit("text ~ group", data.set_axis(index))
    with pytest.raises(se.SocembedError, match=r"repeated labels.*with_data=True"):
        res.score_documents(AXIS)
    scored = res.score_documents(AXIS, with_data=True)
    assert scored.to_dict("list") == expected.iloc[1:].drop(columns="text").to_dict("list")
