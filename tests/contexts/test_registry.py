import pytest
from contexts.toy_contexts import NextInitial
from helpers import quick_fit
from socembed.contexts.registry import KINDS

import socembed as se


def test_a_new_kind_is_one_module_and_one_line(topical, monkeypatch, tmp_path):
    monkeypatch.setitem(KINDS, "initials", NextInitial)
    # A change of case, which the tokens and so the windows cannot see.
    shouted = topical["text"].str.replace("ship s", "ship S")
    data = topical.assign(text=shouted.where(topical["era"] == "late", topical["text"]))
    plain = quick_fit("text ~ era", data)
    res = quick_fit("text ~ era", data, encoder="initials")

    assert plain.drift(words=["ship"])["p_value"].item() > 0.001
    assert res.drift().loc[0, ["word", "significant"]].tolist() == ["ship", True]
    assert res.compare("cell", "ship")["p_value"].item() < 0.001
    assert res.placebo("era", n=3, progress=False)["rate"][2] < 0.02
    assert plain.update(encoder="initials").drift().equals(res.drift())
    assert res.update(encoder=None).drift().equals(plain.drift())
    assert res.explain("cell", "era").equals(plain.explain("cell", "era"))

    res.save(tmp_path / "model", corpus=True)
    assert se.load(tmp_path / "model", data=data).drift().equals(res.drift())
    with pytest.raises(se.SocembedError, match="data="):
        se.load(tmp_path / "model").drift()
