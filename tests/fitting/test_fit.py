import numpy as np
import pandas as pd
import pytest
from helpers import quick_fit, with_own_clusters

import socembed as se
from socembed._compute import kernels
from socembed.models import bbp_training


def test_the_seed_decides_the_result(topical, monkeypatch):
    monkeypatch.setattr(kernels, "thread_count", lambda: 3)
    first = quick_fit("text ~ group", topical, subsample=1e-2)
    drift = first.drift()
    monkeypatch.setattr(kernels, "thread_count", lambda: 1)  # our own loops do not depend on the number of threads
    again, other = (quick_fit("text ~ group", topical, subsample=1e-2, seed=seed) for seed in (0, 1))
    pd.testing.assert_frame_equal(drift, again.drift(), check_exact=True)
    pd.testing.assert_frame_equal(first.vectors(), again.vectors(), check_exact=True)
    assert not first.vectors().equals(other.vectors())


def test_the_form_of_the_input_changes_nothing(few_words):
    expected = quick_fit("text ~ group", few_words)
    data = few_words.assign(text=few_words["text"].str.split(), group=pd.Categorical(few_words["group"], [*"zba"]))
    data.index = ["same"] * len(data)
    before = data.copy()
    found = quick_fit("text ~ group", data)
    pd.testing.assert_frame_equal(found.drift(), expected.drift(), check_exact=True)
    pd.testing.assert_frame_equal(found.vectors({"group": "a"}), expected.vectors({"group": "a"}), check_exact=True)
    pd.testing.assert_frame_equal(data, before)


@with_own_clusters
def test_dropped_rows_are_counted_and_leave_no_trace(few_words):
    data = few_words.astype({"year": float})
    data.loc[0, "text"], data.loc[1, "year"], data.loc[2, "author"], data.loc[3, "text"] = (None, np.nan, None, "?!")
    formula = "text ~ group + center(year)"
    res = quick_fit(formula, data, cluster="author", epochs=1)
    assert (res.nobs, res.glance()["n_dropped"].item()) == (116, 4)
    assert "4 dropped (1 missing text, 1 missing year, 1 missing author, 1 empty text)" in str(res.summary())
    pd.testing.assert_frame_equal(res.drift(), quick_fit(formula, few_words[4:], cluster="author", epochs=1).drift())


@pytest.mark.parametrize("column", ["group", "author"])
def test_lookalike_levels_and_clusters_are_merged_and_counted(few_words, column):
    own = few_words[column]
    data = few_words.assign(**{column: own.mask(own.index < 9, own.str.upper() + " ")})
    for formula, cluster in [("text ~ group", "author"), ("text ~ relevel(group, 'b')", "auto")]:
        res, clean = (quick_fit(formula, one, cluster=cluster, epochs=1) for one in (data, few_words))
        pd.testing.assert_frame_equal(res.drift(), clean.drift())
        (note,) = (note for note in res.summary(top=5).notes if "differ only in case" in note)
        assert f"in {column!r}" in note
        assert "in 9 documents" in note


def test_copies_are_reported(topical):
    res = quick_fit("text ~ group", pd.concat([topical, topical[:3]]), epochs=1)
    assert "Duplicates: 3 documents" in str(res.summary(top=5))


@pytest.mark.parametrize("method", ["bbp", "bbp-paper"])
@pytest.mark.parametrize("right", ["1", "year", "group * bs(year, df=3)"])
def test_formulas_fit_end_to_end(topical, method, right):
    res = quick_fit(f"text ~ {right}", topical, method=method)
    assert res.neighbors("ship", k=5)["word"].str.startswith("sea").all()
    assert res.drift()["p_value"].notna().sum() == {"1": 0, "year": 74}.get(right, 3 * 74)
    assert right in str(res.summary())


def test_a_random_start_learns_too(topical):
    res = quick_fit("text ~ 1", topical, init="random", epochs=30, learning_rate=0.2)
    assert res.neighbors("ship", k=5)["word"].str.startswith("sea").all()


def test_defaults_work_on_a_vocabulary_smaller_than_dim(topical):
    res = se.fit("text ~ group", topical, progress=False)
    assert res.vectors().shape == (74, 100)
    assert res.glance()["converged"].item()
    assert res.drift().loc[0, ["word", "significant"]].tolist() == ["cell", True]


def test_an_unfinished_fit_says_so(topical):
    res = quick_fit("text ~ group", topical, epochs=1)
    assert "NOT converged" in str(res.summary(top=5))
    assert not res.glance()["converged"].item()


@pytest.mark.parametrize(
    ("formula", "columns", "options", "message"),
    [
        ("text ~ gruop", {}, {}, "Did you mean 'group'"),
        ("text ~ group", {}, {"cluster": "autor"}, "Did you mean 'author'"),
        ("text ~ group", {}, {"cluster": ["author", "era", "year"]}, "one column, or two"),
        ("text ~ group", {"author": "me"}, {"cluster": "author"}, "only one group"),
        ("text ~ group", {"text": None}, {}, "no text"),
        ("text ~ group", {"text": " ... "}, {}, "no text"),
        ("year ~ group", {}, {}, "must hold text"),
        ("text ~ group", {"group": "a"}, {}, "group has only one level"),
        ("text ~ group + era + author", {}, {}, "group is fully confounded with author:"),
        ("text ~ group", {}, {"min_count": 10**6}, "vocabulary is empty.*Lower min_count"),
        ("text ~ group", {"text": ["yes", "no"] * 60}, {}, "nothing to learn"),
        ("text ~ group", {"group": ["a", "b", None] * 40}, {"missing": "raise"}, "40 rows with missing group"),
        ("text ~ group", {}, {"method": "glove"}, "'bbp', 'bbp-paper'"),
        ("text ~ group", {}, {"draws": 5}, "no option 'draws'.*'epochs'"),
        ("text ~ group", {}, {"clusters": "author"}, "Did you mean 'cluster'"),
        ("text ~ group", {}, {"method": "bbp-paper", "deviation_sd": 1}, "no option"),
        ("text ~ group", {}, {"epochs": 0}, "at least 1"),
        ("text ~ group", {}, {"dim": 2.5}, "whole number"),
        ("text ~ group", {}, {"stopwords": "english"}, "list of words"),
        ("text ~ group", {}, {"device": "cuda:99"}, "not available"),
        ("text ~ group", {}, {"device": "mps"}, "not supported"),
        ("text ~ C(year)", {}, {"dim": 5000}, r"GB of memory.*C\(year\) alone"),
    ],
)
def test_bad_input_is_refused_before_training(topical, monkeypatch, formula, columns, options, message):
    monkeypatch.setattr(bbp_training, "run_trainer", lambda *_: pytest.fail("training began"))
    monkeypatch.setattr("socembed._compute.large.memory_limit", lambda: 10**8)
    with pytest.raises(se.SocembedError, match=message) as caught:
        quick_fit(formula, topical.assign(**columns), **options)
    assert isinstance(caught.value, ValueError)


def test_the_code_variant_changes_defaults_and_no_choice(topical):
    def settings(**options):
        res = se.fit("text ~ group", topical, method="bbp-paper", dim=4, epochs=1, progress=False, **options)
        names = ["variant", "negatives", "negative_power", "subsample", "kl", "kl_batch_size"]
        return [res.settings[name] for name in names]

    assert settings() == ["text", 6, 1, None, "pass", 128]
    assert settings(variant="code") == ["code", 1, 0, 1e-5, "example", 6400]
    assert settings(variant="code", negatives=6, subsample=None) == ["code", 6, 0, None, "example", 6400]
    with pytest.raises(se.SocembedError, match="'text', 'code'"):
        settings(variant="figures")
    with pytest.raises(se.SocembedError, match="no option 'variant'"):
        quick_fit("text ~ group", topical, variant="code")
