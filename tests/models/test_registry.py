import pytest
from helpers import quick_fit
from models.toy_method import Bigrams

import socembed as se
from socembed.models.registry import METHODS


def test_a_new_method_is_one_module_and_one_line(topical, monkeypatch, tmp_path):
    monkeypatch.setitem(METHODS, "bigrams", Bigrams)
    res = se.fit("text ~ group", topical, method="bigrams", power=1, dim=30, progress=False)

    assert res.vectors().loc["cell", 0] == " ".join(topical["text"]).count(f"cell {res.vocab[0]} ")
    assert res.neighbors("law0", k=1)["word"].item()[:3] == "law"
    assert "bigrams: counts of the next word" in str(res.summary())
    assert res.drift().equals(quick_fit("text ~ group", topical, dim=30, subsample=1e-4).drift())
    res.save(tmp_path / "model", corpus=True, columns=["era"])
    assert se.load(tmp_path / "model").update(". ~ . + era", progress=False).settings["power"] == 1
    with pytest.raises(se.SocembedError, match="Did you mean 'power'"):
        se.fit("text ~ group", topical, method="bigrams", pwer=1)
