"""`fit` with no `cluster=`, on texts whose authors and years have habits."""

import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import binomial_margin, quick_fit, with_own_clusters
from models.untrained import untrained_fit

import socembed as se
from socembed.datasets import simulate_panel

HABITS = [f"habit{i}" for i in range(20)]


@pytest.fixture(scope="module")
def panel():
    return simulate_panel(45, 24, seed=1)


@pytest.fixture(scope="module")
def res(panel):
    return quick_fit("text ~ group + era", panel, epochs=1)


@with_own_clusters
def test_each_term_has_the_test_that_naming_its_clusters_gives(res):
    assert res.clusters == {"group": ["speaker"], "era": ["year"]}
    for term, columns in res.clusters.items():
        named = res.update(cluster=columns)
        pd.testing.assert_frame_equal(res.drift(term, top=30), named.drift(term, top=30))
        assert named.clusters == {"group": columns, "era": columns}
    assert res.update(cluster=None).clusters == {"group": [], "era": []}


def test_habits_are_no_drift_and_a_change_is_found(res):
    panels = [simulate_panel(60, 48, seed) for seed in range(3)]
    plain, unclustered = (
        pd.concat(untrained_fit("text ~ group + era", data, cluster=cluster).drift(words=HABITS) for data in panels)
        for cluster in ("auto", None)
    )
    limit = 0.05 + binomial_margin(0.05, len(plain))
    assert (plain["p_value"] < 0.05).mean() < limit < (unclustered["p_value"] < 0.05).mean()
    assert res.drift("group").loc[0, ["word", "significant"]].tolist() == ["cell", True]


@with_own_clusters
def test_a_column_in_by_gets_its_own_clusters(panel):
    res, axis = quick_fit("text ~ 1", panel, epochs=1), (["law0", "law1"], ["farm0", "farm1"])
    for by, baseline, cluster in [("group", "a", "speaker"), ("era", "early", "year")]:
        tables = [one.trajectory("habit0", by, baseline=baseline) for one in (res, res.update(cluster=cluster))]
        pd.testing.assert_frame_equal(*tables)
        named = res.update(cluster=sorted({cluster, *res._tests.documents.clusters.columns}))  # and those of a mean
        tables = [one.association((["habit0"], ["habit1"]), axis, by=by) for one in (res, named)]
        pd.testing.assert_frame_equal(*tables)


def with_habits(data, owners, seed=0):
    """Texts in which each of the `owners` (rows,) tilts each of `HABITS` toward law or farms, and nothing else does."""
    rng, codes = np.random.default_rng(seed), pd.factorize(pd.Series(list(owners)))[0]
    shares = rng.beta(0.5, 0.5, (codes.max() + 1, len(HABITS)))[codes]

    def sentence(word, topic):
        return "{0}{2} {0}{3} {0}{4} {1} {0}{5} {0}{6} {0}{7}".format(topic, word, *rng.integers(10, size=6))

    topics = np.where(rng.random(shares.shape) < shares, "farm", "law")
    return data.assign(text=[" ".join(map(sentence, HABITS, own)) for own in topics])


@pytest.fixture(scope="module")
def waves():
    """Sixty people answer five times in each of two waves, and change sides between them."""
    data = pd.DataFrame([row[:2] for row in itertools.product(range(60), "12", range(5))], columns=["person", "wave"])
    return data.assign(side=np.where((data["person"] + data["wave"].astype(int)) % 2, "a", "b"))


def test_people_who_each_change_in_their_own_way_are_clusters_for_before_and_after(waves):
    changing = with_habits(waves, zip(waves["person"], waves["wave"], strict=True))
    assert untrained_fit("text ~ wave", changing).clusters == {"wave": ["person"]}
    assert untrained_fit("text ~ wave", with_habits(waves, waves["person"])).clusters == {"wave": []}


@with_own_clusters
def test_a_question_has_the_clusters_that_it_needs_even_if_no_term_does(waves, tmp_path):
    data = with_habits(waves, waves["person"])
    res, crossed = (quick_fit(f"text ~ side {sign} wave", data, epochs=1) for sign in "+*")
    res.save(tmp_path / "model")
    assert res.clusters == {"side": [], "wave": []}
    for fit, ask in [
        (res, lambda one: one.compare("habit0", "habit1")),
        (se.load(tmp_path / "model", data=data), lambda one: one.compare("habit0", "habit1")),
        (res, lambda one: one.gap("habit0", "side", by="wave")),
        (crossed, lambda one: one.drift("side", at={"wave": "1"}, words=HABITS[:3])),
    ]:
        pd.testing.assert_frame_equal(ask(fit), ask(fit.update(cluster="person")))


def test_a_few_years_with_events_of_their_own_give_neither_a_trend_nor_a_date():
    years = pd.DataFrame({"year": np.repeat(np.arange(2000, 2006), 60)})
    res = quick_fit("text ~ year", with_habits(years, years["year"]), epochs=1)
    assert res.drift(words=HABITS)["p_value"].isna().all()
    assert res.change_point("habit0", "year")["p_value"].isna().all()


def test_the_points_of_a_rating_are_no_sample_of_groups():
    ratings = pd.DataFrame({"ideology": np.arange(420) % 7 + 1})
    res = untrained_fit("text ~ ideology", with_habits(ratings, ratings["ideology"]))
    assert res.drift(words=HABITS)["p_value"].notna().all()


def test_a_term_between_a_few_groups_that_differ_has_estimates_and_no_p_values(sotu, tmp_path):
    res = quick_fit("text ~ party", sotu.tail(60), max_vocab=300, epochs=1)
    res.save(tmp_path / "model")
    for one in (res, se.load(tmp_path / "model"), se.load(tmp_path / "model", data=sotu.tail(60))):
        table = one.drift(top=50)
        assert one.clusters == {"party": ["president"]}
        assert table["change"].notna().all()
        assert table[["p_value", "p_adjusted", "change_low"]].isna().all(axis=None)
        assert not table["significant"].any()
        assert table["note"].str.contains(r"only between 11 groups \(president\)").all()
        assert "The term party has no p-values" in " ".join(one.summary(top=50).notes)
    assert res.plot_drift(top=50).get_title("left").endswith("no test, estimates only")
    axis = (["war", "nuclear"], ["budget", "tax"])
    for table in (
        res.project(["people"], axis, by="party"),
        res.trajectory("people", "party", baseline="Democratic"),
        res.contrast_neighbors("people", "party", k=2),
        res.senses("people", k=2).test("party"),
    ):
        assert table["p_value"].isna().all()


def test_a_few_groups_that_do_not_differ_cost_nothing(topical):
    data = topical.assign(batch=np.arange(len(topical)) % 10)
    res = quick_fit("text ~ group", data, epochs=1)
    assert res.clusters == {"group": ["author"]}
    assert res.drift().equals(quick_fit("text ~ group", topical, epochs=1).drift())


def test_random_labels_by_president_keep_the_error_rate(sotu):
    rates, presidents = [], pd.factorize(sotu["president"])[0]
    openings = sotu.assign(text=sotu["text"].str[:15_000])
    for seed in range(6):
        labels = (np.random.default_rng(seed).permutation(43) % 2)[presidents]
        res = untrained_fit("text ~ C(label)", openings.assign(label=labels), max_vocab=600)
        rates.append((res.drift(top=150)["p_value"] < 0.05).mean())
    assert np.mean(rates) < 0.05 + 3.5 * np.std(rates, ddof=1) / np.sqrt(6)  # words are correlated
    assert np.mean(rates) < 0.2  # without clusters it is over a half
