import zipfile
from pathlib import Path

import pandas as pd
import pytest
from helpers import assert_same_result, quick_fit, with_own_clusters
from released.questions import corpus

import socembed as se

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="module")
def data(few_words):
    data = few_words.rename("row {}".format).assign(ward=[f"ward {i % 12}" for i in range(120)])
    data.loc["row 0", "text"], data.loc["row 1", "text"], data.loc["row 2", "era"] = None, "?", None
    return data


@pytest.fixture(scope="module")
def res(data):
    return quick_fit("text ~ group + era", data, cluster="author", subsample=0.01, seed=2, stopwords=["art0"])


@pytest.fixture(scope="module")
def by_ward(res):
    with pytest.warns(se.SocembedWarning, match="Not clustered"):
        return res.update(cluster="ward")


@pytest.fixture(scope="module", params=[True, False], ids=["with texts", "without texts"])
def saved(res, request, tmp_path_factory):
    res.save(path := tmp_path_factory.mktemp("saved") / "model", corpus=request.param)
    return path


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


@pytest.mark.parametrize("with_texts", [True, False])
def test_other_columns_are_saved_only_if_named(res, path, with_texts):
    def manifest():
        with zipfile.ZipFile(path) as archive:
            return archive.read("manifest.json").decode()

    res.save(path, corpus=with_texts)
    assert se.load(path).data.columns.tolist() == ["group", "era"]
    assert "ward 3" not in manifest()
    assert "author 3" not in manifest()
    res.save(path, corpus=with_texts, columns="ward")
    expected = res.data[["group", "era", "ward"]]
    pd.testing.assert_frame_equal(se.load(path).data, expected if with_texts else expected.reset_index(drop=True))


@with_own_clusters
def test_a_saved_column_can_be_the_cluster_and_a_missing_one_asks_for_data(res, by_ward, path):
    res.save(path, corpus=True, columns=["ward"])
    loaded = se.load(path)
    assert loaded.update(cluster="ward").drift().equals(by_ward.drift())
    for needs_more in (
        lambda: loaded.update(cluster="floor"),
        lambda: loaded.update(". ~ . + year"),
        lambda: loaded.save(path, corpus=True, columns=["year"]),
        lambda: loaded._tests.documents.corpus.originals,
    ):
        with pytest.raises(se.SocembedError, match="data="):
            needs_more()


def test_after_load_an_update_keeps_the_clusters_and_can_still_point_to_them(res, path):
    res.save(path, corpus=True)
    assert se.load(path).update(". ~ group", progress=False).drift().equals(res.update(". ~ group").drift())
    assert "cluster it by ['author']" in " ".join(se.load(path).update(cluster=None).summary(top=3).notes)


@pytest.mark.parametrize("form", ["frame", "rows used", "file", "respaced"])
@with_own_clusters
def test_data_gives_everything_back(res, by_ward, data, saved, tmp_path, form):
    data.to_parquet(file := tmp_path / "data.parquet")
    given = {"frame": data, "rows used": data[3:], "file": file, "respaced": data.assign(text=data["text"] + "\r\n")}
    loaded = se.load(saved, data=given[form])
    assert_same_result(loaded, res)
    assert_same_result(loaded.update(cluster="ward"), by_ward)
    assert loaded._tests.documents.corpus.originals[0].strip() == data["text"].iloc[3]


@with_own_clusters
def test_data_may_bring_new_columns_and_loses_no_saved_one(res, data, path):
    res.save(path, columns=["ward"])
    loaded = se.load(path, data=data.drop(columns="ward").assign(floor=[1, 2, 3, 4] * 30))
    assert loaded.data["ward"].equals(res.data["ward"])
    assert loaded.update(cluster="floor").glance()["n_clusters"].item() == 4


def test_rows_dropped_for_an_earlier_formula_stay_dropped(res, data, path):
    (smaller := res.update(". ~ . - era", progress=False)).save(path)
    assert_same_result(se.load(path, data=data), smaller)


def with_one(data, column, value):
    return data.assign(**{column: data[column].mask(data.index == "row 5", value)})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d[:-1].drop("row 1"), "116 usable rows, not 117"),
        (lambda d: pd.concat([d, d[-1:]]), "119 usable rows, not 117"),
        (lambda d: d[::-1], "differ"),
        (lambda d: with_one(d, "text", d["text"]["row 5"].replace("sea1 ", "law1 ", 1)), "texts differ"),
        (lambda d: with_one(d, "text", " ".join(sorted(d["text"]["row 5"].split()))), "texts"),
        (lambda d: with_one(d, "group", "a"), "column 'group' differs"),
        (lambda d: with_one(d, "author", "author 7"), "'author' differs|clusters"),
        (lambda d: d.drop(columns="era"), "'era', which is not in the data"),
    ],
    ids=range(8),
)
def test_another_corpus_is_refused(data, saved, change, message):
    with pytest.raises(se.SocembedError, match=message) as caught:
        se.load(saved, data=change(data))
    assert "data=" in str(caught.value)


def test_a_tokenizer_and_given_vectors_are_asked_for_only_when_needed(few_words, fitted, path):
    res = se.fit("text ~ group", few_words, method="alc", vectors=fitted, tokenizer=str.split, progress=False)
    res.save(path, corpus=True)
    assert_same_result(se.load(path, data=few_words), res)
    res.save(path, corpus=False)
    with pytest.raises(se.SocembedError, match="tokenizer="):
        se.load(path, data=few_words)
    with pytest.raises(se.SocembedError, match="vectors="):
        se.load(path, data=few_words, tokenizer=str.split)
    assert_same_result(se.load(path, data=few_words, tokenizer=str.split, vectors=fitted), res)


def test_a_file_of_version_1_without_texts_gets_them_back():
    whole = se.load(FIXTURES / "version-1-unclustered.socembed")
    restored = se.load(FIXTURES / "version-1-unclustered-without-texts.socembed", data=corpus(60, 12))
    contrast = {"term": "group", "between": ("a", "b")}
    pd.testing.assert_frame_equal(restored.drift(**contrast), whole.drift(**contrast), rtol=2e-3, atol=2e-4)


def test_the_texts_are_no_column_to_save_and_pairs_have_no_data(res, data, path):
    with pytest.raises(se.SocembedError, match="cannot name the texts"):
        res.save(path, columns=["text"])
    pairs = se.fit_pairs(se.datasets.simulate_pairs(3000, n_words=5, dim=2).pairs, dim=2, method="map", progress=False)
    pairs.save(path)
    for needs_texts in (lambda: pairs.data, pairs.update, lambda: se.load(path, data=data)):
        with pytest.raises(se.SocembedError, match="fitted to word pairs"):
            needs_texts()


@with_own_clusters
def test_saved_columns_keep_their_types_and_the_texts_may_be_the_clusters(topical, path):
    day = pd.to_datetime(topical["year"].astype(str), utc=True).mask(topical.index == 0)
    columns = {
        "count": topical["year"].astype("Int64").mask(day.isna()),
        "day": day,
        "band": pd.cut(topical["year"], 3),
    }
    data = topical.assign(**columns).rename(columns={"era": pd.Timestamp("2020")})
    res, names = quick_fit("text ~ group", data, cluster="text", epochs=1), [*columns, pd.Timestamp("2020")]
    for with_texts in (True, False):
        res.save(path, corpus=with_texts, columns=names)
        pd.testing.assert_frame_equal(se.load(path).data[names], data[names])
        assert se.load(path, data=data).update().drift(top=5).equals(res.drift(top=5))
