"""Samples by level, several coders, a user's predictions, the size of a change, and saving."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import binomial_margin, quick_fit

import socembed as se

CHANGE = ["change", "change_low", "change_high"]


@pytest.fixture(scope="module")
def data():
    """One use each. No context shows the sense. 'a' has a share of 0.8 early, where a tenth are, and 0.3 late."""
    rng = np.random.default_rng(0)
    texts = [" ".join([*rng.choice([f"w{i}" for i in range(30)], 8), "cell", f"n{row}"]) for row in range(600)]
    row = np.arange(600)
    sense = np.where(row // 10 % 10 < np.where(row % 10 == 0, 8, 3), "a", "b")
    return pd.DataFrame({"text": texts, "era": np.where(row % 10 == 0, "early", "late"), "sense": sense})


@pytest.fixture(scope="module")
def senses(data):
    return fit(data).senses("cell", k=2)


def fit(data, formula="text ~ era"):
    return quick_fit(formula, data, cluster=None, epochs=1)


def coded(sheet, data):
    return sheet.assign(label=data["sense"][sheet["row"]].to_numpy())


def rows_of(passages):
    return [int(passage.rpartition(" n")[2]) for passage in passages]


def test_levels_get_equal_numbers_or_all_they_have(senses, data):
    for n, expected in {40: [20, 20], 200: [60, 140]}.items():
        sheet = senses.sample(n, by="era")
        assert data["era"][sheet["row"]].value_counts().sort_index().tolist() == expected
        assert sheet.columns.tolist() == ["use", "row", "passage", "label"]
    assert sheet.head(40).equals(senses.sample(40, by="era"))
    with pytest.raises(se.SocembedError, match="too many for n=3"):
        senses.sample(3, by="era")


@pytest.mark.parametrize("wrong_early", [False, True])
def test_a_sample_by_level_is_free_of_bias_and_its_intervals_cover(senses, data, wrong_early):
    guesses = data["sense"].mask(data["era"] == "early", "b")
    predictions = (lambda passages: guesses[rows_of(passages)]) if wrong_early else None
    found = []
    for seed in range(60):
        sheet = coded(senses.sample(40, seed, by="era"), data)[["use", "label"]]
        own = senses.label(sheet, predictions=predictions)
        found.append([own.shares().set_index("sense").loc["a", "estimate"], *own.test().iloc[-1][CHANGE]])
    share, change, low, high = np.array(found).T
    for estimates, truth in ((share, 0.35), (change, 0.5)):  # unweighted, the share would be 0.55
        assert estimates.mean() == pytest.approx(truth, abs=3.5 * estimates.std() / np.sqrt(60))
    assert ((low <= 0.5) & (high >= 0.5)).mean() >= 0.95 - binomial_margin(0.95, 60)
    assert (high - low).mean() < 0.6


def test_samples_of_two_kinds_can_be_pooled_and_a_missing_level_is_named(senses, data):
    both = coded(pd.concat([senses.sample(300), senses.sample(120, 1, by="era")]), data)
    assert senses.label(both).shares().set_index("sense").loc["a", "estimate"] == pytest.approx(0.35, abs=0.06)
    sheet = coded(senses.sample(80, by="era"), data)
    with pytest.warns(se.SocembedWarning, match="levels with 60 uses have no label"):
        late = senses.label(sheet[sheet["row"] % 10 > 0])
    assert late.test().iloc[-1][CHANGE[1:]].tolist() == [0, 1]


def test_change_is_the_dissimilarity_index_given_the_other_terms(data):
    third = np.array(["x", "y", "z"])[np.arange(600) % 3]
    data = data.assign(third=third, sense=np.where(third == "x", "a", np.where(np.arange(600) % 12 < 6, "b", "c")))
    data = data.assign(side=np.where((third == "x") ^ (np.arange(600) // 12 % 5 == 0), "left", "right"))
    senses = fit(data, "text ~ third + side").senses("cell", k=1)
    found = senses.label(coded(senses.sample(600), data)).test().query("sense == '(any)'").set_index("term")
    # Two thirds of x's uses must change, and a third of y's and of z's; that is 4/9, and at most it is 2/3.
    assert found.loc["third", "change"] == pytest.approx(2 / 3, abs=0.01)
    assert found.loc["side", CHANGE[:2]].tolist() == pytest.approx([0, 0], abs=0.01)


def test_good_predictions_narrow_the_interval_and_bad_ones_are_refused(senses, data):
    sheet, widths = coded(senses.sample(60, by="era"), data), []
    for guesses in (data["sense"].map({"a": "Own", "b": "words"}), pd.Series(np.arange(600) % 7)):
        own = senses.label(sheet, predictions=lambda passages, guesses=guesses: guesses[rows_of(passages)].tolist())
        widths.append(np.ptp(own.shares().iloc[0][["conf_low", "conf_high"]]))
        assert (own.agreement.set_index("measure").loc["accuracy", "estimate"] == 1) == (len(widths) == 1)
    assert widths[0] < widths[1] / 2
    for predictions in (lambda passages: ["a"], lambda passages: [{"label": "a"}] * len(passages), ["a"]):
        with pytest.raises(se.SocembedError, match="predictions= takes a function"):
            senses.label(sheet, predictions=predictions)


def test_alpha_is_that_of_krippendorffs_own_example(senses, tmp_path):
    """Four coders and twelve units with gaps, from "Computing Krippendorff's Alpha-Reliability" (2011): 0.743."""
    labels = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    sheet, paths = senses.sample(12), [tmp_path / f"{name}.csv" for name in "ABCD"]
    for path, row in zip(paths, labels, strict=True):
        se.write_csv(sheet.assign(label=[label.strip(".") for label in row])[::-1], path)
    found = senses.label(paths)
    alpha = found.agreement.set_index("measure").loc["alpha"]
    assert (alpha["estimate"], alpha["n"]) == (pytest.approx(0.743, abs=5e-4), 11)
    assert alpha["conf_low"] < 0.743 < alpha["conf_high"]
    assert set(found.disagreements["use"]) == set(sheet["use"][[1, 5, 7]])
    assert found.disagreements.columns.tolist() == ["use", "row", "passage", *"ABCD"]
    assert len(found.rename({"2": "1", "3": "1"}).disagreements) == 1
    with pytest.raises(se.SocembedError, match="one file twice"):
        senses.label([paths[0], str(paths[0])])


def test_coders_who_differ_count_alike(senses):
    sheet = senses.sample(600)
    found = senses.label({"ann": sheet.assign(label="a"), "bo": sheet.assign(label="b"), "cy": sheet.assign(label="A")})
    assert found.table[["sense", "n"]].to_numpy().tolist() == [["a", 600], ["b", 0]]
    assert found.table["share"].tolist() == pytest.approx([2 / 3, 1 / 3])


@pytest.mark.parametrize("predictions", [None, lambda passages: [len(passage) % 3 for passage in passages]])
def test_coded_senses_are_saved_with_the_model(data, tmp_path, predictions):
    res, path = fit(data), tmp_path / "model"
    senses = res.senses("cell", k=3, seed=4)
    sheet = coded(senses.sample(60, by="era"), data)
    sheets = {"ann": sheet, "bo": sheet.assign(label=np.resize(["a", "b", "c"], 60))}
    expected = senses.label(sheets, predictions=predictions).rename({"c": "a", "b": "other"})
    assert res.senses("cell", k=2).table["sense"].tolist() == ["1", "2"]
    res.save(path)
    assert b'"ann"' not in zipfile.ZipFile(path).read("manifest.json")
    se.load(path).save(path)  # without the texts, it still keeps them
    loaded = se.load(path, data=data)
    for found in (loaded.senses("cell"), loaded.update(cluster=None).senses({"renamed": ["cell"]})):
        for ask in (se.Senses.test, lambda own: own.agreement, lambda own: own.uses):
            pd.testing.assert_frame_equal(ask(found), ask(expected))
    assert loaded.senses("cell", k=2).table["sense"].tolist() == ["1", "2"]
