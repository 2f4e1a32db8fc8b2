import copy
import pickle
from pathlib import Path

import pandas as pd
import pytest
from helpers import assert_same_result, quick_fit, with_own_clusters
from hypothesis import given
from hypothesis import strategies as st
from released.questions import OPTIONS, corpus

import socembed as se
from socembed.formula.terms import parse_formula, updated_source
from socembed.models.bbp import BbpPaper
from socembed.text import corpus as corpus_module

pytestmark = pytest.mark.filterwarnings("ignore:The chains have not mixed", "ignore:Training did not converge")
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def forbid(monkeypatch):
    def forbid(training=True):
        monkeypatch.setattr(corpus_module, "number_texts", lambda *_: pytest.fail("the texts were read again"))
        if training:
            monkeypatch.setattr(BbpPaper, "fit", lambda *_: pytest.fail("it trained again"))

    return forbid


@pytest.mark.parametrize(("before", "after"), [(None, "author"), ("author", None), ("author", "year"), (None, "auto")])
@with_own_clusters
def test_a_new_cluster_trains_nothing_and_equals_a_fresh_fit(few_words, forbid, before, after):
    data = pd.concat([few_words, few_words[:2].assign(year=1)], ignore_index=True)  # copies, whose note names clusters
    old, fresh = (quick_fit("text ~ group + era", data, cluster=cluster, epochs=1) for cluster in (before, after))
    table = old.drift()
    forbid()
    assert_same_result(old.update(cluster=after), fresh)
    assert not table.equals(fresh.drift())
    assert old.drift().equals(table)


def test_a_new_formula_reads_no_text_and_equals_a_fresh_fit(few_words, forbid):
    old = quick_fit("text ~ group", few_words, subsample=0.01, seed=3, phrases=["sea1 sea2"])
    fresh = quick_fit("text ~ group + era", few_words, cluster="author", subsample=0.01, seed=3, phrases=["sea1 sea2"])
    forbid(training=False)
    new = old.update(". ~ . + era", cluster="author", progress=False)
    assert_same_result(new, fresh)
    assert_same_result(new.update("~ . - era", cluster="auto", progress=False), old)


@pytest.mark.parametrize("method", OPTIONS)
def test_every_method_is_updated_with_its_own_options_also_after_load(few_words, fitted, method, tmp_path):
    options = OPTIONS[method] | ({"vectors": fitted} if method == "alc" else {"subsample": 0.05})
    options |= {"chains": 1} if method == "hmc" else {}
    old, fresh = (
        se.fit(formula, few_words.head(16), method=method, dim=3, min_count=5, progress=False, **options)
        for formula in ("text ~ year" if method != "dbe" else "text ~ C(year)", "text ~ group")
    )
    old.save(tmp_path / "model", corpus=True, columns=["group"])
    new = se.load(tmp_path / "model").update("text ~ group", progress=False)
    pd.testing.assert_frame_equal(new.vectors({"group": "b"}), fresh.vectors({"group": "b"}), atol=1e-5)
    pd.testing.assert_frame_equal(new.drift(), fresh.drift())
    assert new.settings == fresh.settings


def test_an_update_leaves_the_fits_checkpoint_alone(topical, tmp_path):
    old = quick_fit("text ~ group", topical, checkpoint=tmp_path / "state", epochs=1)
    before = (tmp_path / "state").read_bytes()
    assert old.update(". ~ . + era", progress=False).settings["checkpoint"] is None
    assert (tmp_path / "state").read_bytes() == before


@pytest.mark.parametrize(
    ("old", "change", "new"),
    [
        ("text ~ a + b", ". ~ . + c", "text ~ a + b + c"),
        ("text ~ a + b", ". ~ . * c", "text ~ a + b + c + a:c + b:c"),
        ("text ~ a * b", ". ~ . - a:b", "text ~ a + b"),
        ("text ~ a + b", "~ .^2", "text ~ a + b + a:b"),
        ("text ~ a", ". ~ . - a", "text ~ 1"),
        ("text ~ 1", "text ~ . + bs(a, df=4)", "text ~ bs(a, df=4)"),
        ("text ~ I(a * .5)", ". ~ b + .", "text ~ b + I(a * .5)"),
        ("text ~ a", ". ~ b*c", "text ~ b*c"),
        ("`my text` ~ . - text - a - b", ". ~ .", "`my text` ~ c"),
        ("text ~ . - a - b - c", ". ~ . + a", "text ~ `my text` + a"),
    ],
)
def test_a_dot_is_the_old_side_as_in_r(old, change, new):
    columns = pd.DataFrame(columns=["text", "my text", "a", "b", "c"])
    assert updated_source(parse_formula(old, columns), change, columns) == new


@given(st.lists(st.sampled_from(["a", "b", "a:b", "b*c", "log(c)", "`my text`", "a/c"]), min_size=1, max_size=4))
def test_writing_a_formula_out_keeps_its_meaning(terms):
    columns = pd.DataFrame(columns=["text", "my text", "a", "b", "c"])
    old = parse_formula(f"text ~ {' + '.join(terms)}", columns)
    assert parse_formula(updated_source(old, ". ~ .", columns), columns).meaning == old.meaning


def test_the_terms_of_a_dot_do_not_follow_the_cluster(few_words, forbid, tmp_path):
    data = few_words.drop(columns="year").rename(columns={"era": "the era"})
    old = quick_fit("text ~ .", data, cluster="author", epochs=1)
    forbid()
    old.update(cluster=None).save(tmp_path / "model")
    assert se.load(tmp_path / "model").drift()["term"].unique().tolist() == ["group", "`the era`"]


@pytest.fixture(scope="module")
def with_gaps(topical):
    return quick_fit("text ~ group", topical.assign(gaps=["x", "y", " "] * 40, same=1), epochs=1)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (". ~ . + gaps", {}, r"'gaps' is missing in 40 documents.*fit\(\)"),
        (None, {"cluster": "gaps"}, r"'gaps' is missing in 40 documents.*fit\(\)"),
        (None, {"cluster": "autor"}, "Did you mean 'author'"),
        (None, {"cluster": "same"}, "only one group"),
        (". ~ . + eras", {}, "Did you mean 'era'"),
        (". ~ . - gruop", {}, "Did you mean 'group'"),
        (None, {"cluster": pd.Series([1, 2])}, "not a Series of values"),
        (". ~ . + author", {}, "fully confounded"),
        ("era ~ .", {}, r"keeps the texts of 'text'.*fit\(\)"),
        ("+ era", {}, "a formula such as"),
        (3, {}, "a formula such as"),
        (None, {"encoder": 3}, "'windows'"),
    ],
)
def test_what_cannot_be_updated_is_refused(with_gaps, forbid, formula, options, message):
    forbid()
    with pytest.raises(se.SocembedError, match=message):
        with_gaps.update(formula, **options)


def test_data_has_the_rows_used_and_belongs_to_nobody_else(topical):
    data = topical.rename("row {}".format).assign(tags=[["x"]] * 120)
    data.loc["row 0", "group"], data.loc["row 1", "text"] = None, "?"
    expected = data.iloc[2:].drop(columns="text")
    res = quick_fit("text ~ group", data, epochs=1)
    data.loc["row 2", ["author", "text"]] = "changed later"
    res.data.pop("era")
    pd.testing.assert_frame_equal(res.data, expected)
    assert res._tests.documents.corpus.originals[0] == topical["text"][2]


def test_a_files_other_columns_are_whole_and_are_checked_when_first_used(few_words, tmp_path):
    data = few_words.assign(
        essay=few_words["author"] * 40, day=["01/02/1990", "03/04/1990"] * 60, age=["NA", *range(119)]
    )
    data.rename(columns=str.title).to_csv(tmp_path / "a.csv", index=False)
    res = quick_fit("text ~ group", tmp_path / "a.csv")
    assert res.data["Essay"].tolist() == data["essay"].tolist()
    assert_same_result(res.update(cluster="author"), quick_fit("text ~ group", tmp_path / "a.csv", cluster="author"))
    assert res.update(". ~ . - Group + Era", cluster="Author", progress=False).settings["formula"] == "text ~ Era"
    res.save(tmp_path / "model", corpus=True, columns=["day", "age", "Group"])
    assert se.load(tmp_path / "model").data.columns.tolist() == ["group", "Day", "Age"]
    for one in (res, se.load(tmp_path / "model")):
        with pytest.raises(se.SocembedError, match="dayfirst="):
            one.update(". ~ . + day")
        with pytest.warns(se.SocembedWarning, match="'NA' as missing"), pytest.raises(se.SocembedError, match="fit"):
            one.update(". ~ . + age")


def test_a_result_from_a_file_keeps_its_texts_when_the_file_is_gone_and_when_copied(topical, tmp_path):
    topical.to_parquet(tmp_path / "a.parquet")
    res = quick_fit("text ~ group", tmp_path / "a.parquet", epochs=1)
    (tmp_path / "a.parquet").unlink()
    for one in (res, copy.deepcopy(res), pickle.loads(pickle.dumps(res))):
        assert list(one._tests.documents.corpus.originals) == topical["text"].tolist()
        assert one.drift(top=3).equals(res.drift(top=3))


def test_a_file_of_version_1_is_updated_and_keeps_the_notes_that_still_hold():
    old = se.load(FIXTURES / "version-1-unclustered.socembed")
    reading, hint, copies, training = old.summary(top=3).notes
    first, advice, *rest = old.update().summary(top=3).notes
    assert [first, *rest] == [reading, copies, training]
    assert "would cluster it by ['author']" in advice
    assert old.update(". ~ 1", progress=False).summary().notes[0] == reading
    with pytest.raises(se.SocembedError, match=r"'year'.*data="):
        old.update(cluster="year")

    new = se.load(FIXTURES / "version-1-unclustered.socembed", data=corpus(60, 12)).update(cluster="author")
    notes = new.summary(top=3).notes
    assert (notes[0], notes[-1], hint in notes) == (reading, training, False)
    assert new.drift(top=3)["n_clusters"].tolist() == [20] * 3
