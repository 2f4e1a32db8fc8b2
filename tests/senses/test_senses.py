"""Through `fit`. In the topical corpus, 'cell' goes with law in group a and with farms in group b."""

import numpy as np
import pandas as pd
import pytest
from contexts.toy_encoder import neighbours
from helpers import quick_fit

import socembed as se
from socembed.senses.uses import WordUses


@pytest.fixture(scope="module")
def senses(fitted):
    return fitted.senses("cell", k=2)


@pytest.fixture(scope="module")
def sheet(senses):
    return coded(senses.sample(80))


def coded(sheet):
    return sheet.assign(label=np.where(sheet["passage"].str.contains("]] law"), "prison", "plant"))


def test_planted_senses_are_found_and_tested(senses, topical):
    uses = senses.uses.join(topical["group"], on="row")
    table = pd.crosstab(uses["group"], uses["sense"], normalize="index")
    assert table.max(axis=1).min() > 0.95
    assert {words[:3] for words in senses.table["words"]} == {"law", "far"}
    np.testing.assert_allclose(senses.shares("group")["estimate"], table.to_numpy().ravel())
    tests = senses.test().set_index(["term", "sense"])
    assert tests.loc["group", "p_value"].max() < 1e-5
    assert tests.loc["era", "note"].str.contains("the same in every cluster").all()  # group leaves nothing to explain
    assert tests.loc[("group", "1"), "estimate"] == pytest.approx(table["1"].diff()["b"], abs=0.02)


def test_renaming_merges_and_changes_nothing_in_place(fitted, senses):
    three = fitted.senses({"both": ["cell", "ship"]}, k=3)
    n, merged = three.table["n"], three.rename({1: "<b>", "3": "<b>"})
    assert merged.table[["sense", "n"]].to_numpy().tolist() == [["<b>", n[0] + n[2]], ["2", n[1]]]
    assert "<td" in merged._repr_html_()
    assert merged._repr_html_().count("<b>") == 0 < merged._repr_html_().count("&lt;b&gt;")
    assert [text.get_text()[:3] for text in merged.plot("era").get_legend().texts] == ["<b>", "2: "]
    assert three.table["sense"].tolist() == ["1", "2", "3"]
    assert senses.rename({"1": "2"}).test("group")["p_value"].isna().all()
    with pytest.raises(se.SocembedError, match="'9' is not a sense"):
        senses.rename({9: "x"})


def test_coding_every_use_gives_the_exact_shares(senses, topical):
    sheet = senses.sample(len(senses.uses))
    sheet["label"] = np.random.default_rng(0).integers(3, size=len(sheet))
    expected = pd.crosstab(topical["era"][sheet["row"]].to_numpy(), sheet["label"], normalize="index")
    found = senses.label(sheet).shares("era").pivot(index="era", columns="sense", values="estimate")
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("kind", ["csv", "semicolons", "xlsx"])
def test_a_sheet_comes_back_as_people_edit_it(senses, sheet, tmp_path, kind):
    edited = sheet.assign(remark="sure?").rename(columns={"label": "Label "})
    edited.loc[::7, "Label "] = edited["Label "].str.upper() + " "
    edited.loc[70:74, "Label "], edited.loc[75:, "Label "] = "", None
    edited, path = edited.sample(frac=1, random_state=0), tmp_path / ("a.xlsx" if kind == "xlsx" else "a.csv")
    writers = {"csv": lambda: se.write_csv(edited, path), "semicolons": lambda: edited.to_csv(path, sep=";")}
    writers.get(kind, lambda: edited.to_excel(path))()
    found = senses.label(path)
    pd.testing.assert_frame_equal(found.shares("group"), senses.label(sheet.head(70)).shares("group"))
    assert "10 rows of the sheet with no label" in repr(found)


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_labels_come_back_as_typed(senses, sheet, tmp_path, name):
    labels = ["-1", "+1", "=", "=3+1", "@home", "'tis", "N/A", "#N/A", "NA", "None", "null", "nan", "-", "?", ".", "0"]
    typed, path = sheet.assign(label=np.resize(labels, len(sheet))), tmp_path / name
    typed.to_excel(path) if name == "a.xlsx" else se.write_csv(typed, path)
    found = senses.label(path)
    assert found.uses.set_index("use").loc[typed["use"], "sense"].tolist() == typed["label"].tolist()
    assert "no label" not in repr(found)
    assert "Counted as a label: 'NA', 'nan'" in repr(found)


def test_what_r_writes_for_an_empty_cell_is_no_label(senses, sheet, tmp_path):
    labels = ['"NA"'] * 30 + ['"plant"'] * 40 + ["NA"] * 10
    rows = [f'"{use}",{label}\n' for use, label in zip(sheet["use"], labels, strict=True)]
    (tmp_path / "a.csv").write_text("".join(['"use","label"\n', *rows]))
    found = senses.label(tmp_path / "a.csv")
    assert found.uses.query("coded")["sense"].value_counts().to_dict() == {"plant": 40, "NA": 30}


@pytest.fixture(scope="module")
def with_a_rare_level(topical):
    """The senses; and a sheet whose last five rows are the only ones at the level 'rare'."""
    data = topical.assign(period=np.where(topical.index % 12 < 2, "rare", "usual"))
    senses = quick_fit("text ~ period", data, cluster="author").senses("cell", k=2)
    sheet = coded(senses.sample(200))
    is_rare = data["period"][sheet["row"]].to_numpy() == "rare"
    return senses, pd.concat([sheet[~is_rare].head(100), sheet[is_rare].head(5)], ignore_index=True)


@pytest.mark.parametrize("n_coded", [1, 4, 5])
def test_a_level_needs_five_labels_for_a_correction_of_its_own(with_a_rare_level, n_coded):
    senses, sheet = with_a_rare_level
    sheet = sheet.head(100 + n_coded)
    flipped = sheet.copy()
    flipped.loc[100, "label"] = {"plant": "prison", "prison": "plant"}[flipped.loc[100, "label"]]
    fits = [senses.label(sheet), senses.label(flipped)]
    before, after = (own.shares("period").set_index(["period", "sense"]).loc[("rare", "plant"), :] for own in fits)
    tests = [own.test("period").set_index("sense").loc["plant"] for own in fits]
    moved = [abs(after["estimate"] - before["estimate"]), abs(tests[1]["estimate"] - tests[0]["estimate"])]
    assert moved == pytest.approx([0.2, 0.2] if n_coded == 5 else [0, 0], abs=0.03)
    assert ["uncorrected" in after["note"], "uncorrected" in tests[1]["note"]] == [n_coded < 5] * 2
    assert (before["conf_high"] - before["conf_low"] == 1) or n_coded == 5
    shares = fits[1].shares("period").query("sense == 'plant'")["estimate"]
    assert tests[1]["estimate"] == pytest.approx(shares.diff().iloc[-1], abs=1e-5)


def test_sheets_that_do_not_fit_are_refused(fitted, senses, sheet, topical):
    wrong = {
        "another word": coded(fitted.senses("ship", k=2).sample(20)),
        "another corpus": coded(quick_fit("text ~ 1", topical.head(40)).senses("cell", k=2).sample(20)),
        "is empty": senses.sample(20),
        "one column 'use'": sheet.drop(columns="use"),
        "an id looks like": sheet.assign(use=range(80)),
        "different labels": pd.concat([sheet, sheet.head(1).assign(label="other")]),
    }
    for message, own in wrong.items():
        with pytest.raises(se.SocembedError, match=message):
            senses.label(own)
    with pytest.warns(se.SocembedWarning, match="hardly a random sample"):
        senses.label(coded(senses.uses.head(80)))


def test_a_sheet_outlives_saving_and_a_new_encoder(fitted, senses, sheet, tmp_path):
    fitted.save(tmp_path / "model", corpus=True)
    assert se.load(tmp_path / "model").senses("cell", k=2).label(sheet).test().equals(senses.label(sheet).test())
    other = fitted.update(encoder=se.Encoder(neighbours)).senses("cell", k=2)
    assert not other.uses.equals(senses.uses)
    assert other.sample(80)["use"].equals(sheet["use"])
    assert other.label(sheet).test("group")["p_value"].max() < 1e-5


def test_drawn_uses_stand_for_all(fitted, senses, sheet, topical, monkeypatch):
    group = topical["group"][senses.uses["row"]].to_numpy()
    numbers = np.sort(np.append(np.flatnonzero(group == "a")[::4], np.flatnonzero(group == "b")))
    monkeypatch.setattr(WordUses, "drawn", lambda self: (numbers, np.where(group[numbers] == "a", 4.0, 1.0)))
    capped = fitted.senses("cell", k=2)
    assert capped.table["n"].max() > 3 * capped.table["n"].min()
    np.testing.assert_allclose(capped.table["share"], senses.table["share"], atol=0.03)
    np.testing.assert_allclose(capped.label(sheet).table["share"], senses.label(sheet).table["share"], atol=0.03)
    sampled = (topical["group"][capped.sample(200)["row"]] == "a").mean()
    assert sampled == pytest.approx((group == "a").mean(), abs=0.12)
