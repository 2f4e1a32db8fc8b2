"""What the widget does with its file, without a page."""

import pandas as pd
import pytest

import socembed as se


@pytest.fixture(scope="module")
def senses(fitted):
    return fitted.senses("cell", k=2)


def act(coder, **action):
    coder._handle_custom_msg(action | {"id": "1"}, [])
    return coder.state


def test_it_resumes_extends_and_keeps_what_others_wrote(senses, tmp_path):
    path = tmp_path / "cell.csv"
    first, second = (senses.code(path, 6, by="era") for _ in range(2))
    act(first, place=0, name="=3+1")
    sheet = pd.read_csv(path, keep_default_na=False).assign(remark=["007", "NA", "", "", "", "1,5"])
    sheet[::-1].to_csv(path, sep=";", index=False)
    assert act(second, place=1, name="N/A")["labels"][:3] == ["=3+1", "N/A", ""]
    longer = senses.code(path, 9, by="era")
    assert longer.state["labels"] == ["", "", "", "", "N/A", "=3+1", "", "", ""]
    saved = pd.read_csv(path, keep_default_na=False, dtype=str)
    assert saved["remark"].tolist() == ["1,5", "", "", "", "NA", "007", "", "", ""]
    assert set(saved["use"]) == set(senses.sample(9, by="era")["use"])
    assert len(senses.code(path).passages) == len(senses.code(path, 3).passages) == 9
    with pytest.raises(se.SocembedError, match="exists and was left"):
        se.write_csv(senses.sample(9, by="era"), path)


def test_renaming_keeps_a_labels_key_and_merging_frees_it(senses, tmp_path):
    coder = senses.code(tmp_path / "cell.csv", 5, labels=["a", "b", "c"])
    for place, name in enumerate("aBcc"):
        act(coder, place=place, name=name)
    assert act(coder, old="a", name="A")["names"] == ["cannot tell", "A", "b", "c"]
    state = act(coder, old="b", name="C")
    assert (state["names"], state["labels"]) == (["cannot tell", "A", "c"], ["A", "c", "c", "c", ""])


def test_it_replaces_no_other_file_and_says_when_it_cannot_save(fitted, senses, topical, tmp_path):
    topical.to_csv(tmp_path / "corpus.csv")
    fitted.senses("ship", k=2).code(tmp_path / "ship.csv", 5)
    coder = senses.code(tmp_path / "cell.csv", 6, by="era")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    refused = {"corpus.csv": "one column 'use'", "ship.csv": "another word", "cell.csv": "another by=", "a.xlsx": "CSV"}
    for name, message in refused.items():
        with pytest.raises(se.SocembedError, match=message):
            senses.code(tmp_path / name, 6, by="group")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    (tmp_path / "cell.csv").unlink()
    state = act(coder, place=0, name="x")
    assert state["error"].startswith("Not saved")
    assert not any(state["labels"])
