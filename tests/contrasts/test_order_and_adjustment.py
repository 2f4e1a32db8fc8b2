"""Which level comes first, and which terms an analysis holds fixed."""

import numpy as np
import pandas as pd
import pytest
from helpers import quick_fit

import socembed as se
from socembed.design.ordering import sorted_levels


@pytest.mark.parametrize(
    "labels",
    [
        ["W1", "W2", "W10"],
        ["wave-1", "wave-2", "wave-10"],
        ["9th Congress", "21st Congress", "103rd Congress"],
        ["Jan", "February", "Sept", "dec"],
        ["Q4 2019", "Q1 2020", "Q2 2020"],
        ["Nov 2019", "April 2020", "May 2020"],
        ["31/12/1999", "13/01/2000", "01/02/2000"],
        ["1999-12-31", "2000-2-1", "2000-10-1"],
        ["5-17", "18-24", "65+"],
        ["-2", "-1", "0.5", "10"],
    ],
    ids=lambda labels: labels[0],
)
def test_text_that_counts_or_dates_sorts_as_what_it_is(labels):
    codes, levels, ordered = sorted_levels(pd.Series(labels[::-1]))
    assert (levels.tolist(), codes.tolist(), ordered) == (labels, list(range(len(labels)))[::-1], True)


@pytest.mark.parametrize(
    "labels",
    [
        *(["pre", "post"], ["a1", "b2"], ["01/02/2000", "02/01/2000"], ["Jan 05", "Feb 03"], ["T-20", "T-1"]),
        *(["FY98", "FY03"], ["Q4 15", "Q1 16"], ["12/19", "01/20"], ["98-99", "00-01"], ["90s", "00s"]),
        *(["500 BC", "400 BC"], ["2 days", "1 week"], ["9am", "1pm"]),
    ],
    ids=lambda labels: labels[0],
)
def test_other_text_has_no_order_until_the_user_gives_one(labels):
    assert not sorted_levels(pd.Series(labels))[2]
    _, levels, ordered = sorted_levels(pd.Series(pd.Categorical(labels, labels, ordered=True)))
    assert (levels.tolist(), ordered) == (labels, True)


@pytest.fixture(scope="module")
def history():
    data = se.datasets.simulate_history(2, 0)
    wave = data["year"] - data["year"].min() + 1
    phase = np.where(wave <= 10, "pre", "post")
    return data.assign(wave=wave.map("W{}".format), phase=phase, stage=pd.Categorical(phase, ["pre", "post"], True))


@pytest.fixture(scope="module")
def res(history):
    return quick_fit("text ~ C(period) + bloc", history, epochs=1)


def test_waves_are_dated_as_their_years(res):
    by_wave, by_year = (res.change_point("step0", by).iloc[0] for by in ("wave", "year"))
    assert by_wave["estimate"] == "W12"
    assert by_wave["p_value"] == pytest.approx(by_year["p_value"], rel=0.01)


def test_text_without_an_order_gives_no_trend_date_or_baseline(res):
    unordered, ordered = (res.gap("closing0", "bloc", by=by).set_index(by) for by in ("phase", "stage"))
    assert unordered[["trend", "trend_p_value"]].isna().all(axis=None)
    margin = (ordered["conf_high"] - ordered["estimate"]).min()  # with an order, the trend helps to find the direction
    assert unordered["estimate"].to_dict() == pytest.approx(ordered["estimate"].to_dict(), abs=margin / 5)
    assert (ordered["trend"] < 0).all()
    for call in (res.trajectory, res.change_point):
        with pytest.raises(se.SocembedError, match=r"no evident order.*pd\.Categorical"):
            call("step0", "phase")


def test_a_bloc_in_office_stays_adjusted_for(history):
    in_office = np.array(sorted(set(history["bloc"])))[[0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 1, 1, 1, 0, 1, 1, 1, 0, 1, 1]]
    data = history[history["bloc"] == in_office[history["year"] - history["year"].min()]]
    res = quick_fit("text ~ year + bloc", data, epochs=1)
    for word in ("apart0", "apart1"):
        row = res.change_point(word, "year").iloc[0]
        assert (row["held_fixed"], row["shape"]) == ("bloc", "none")


@pytest.fixture(scope="module")
def addresses(sotu):
    eras = {f"from_{year}": sotu["year"] >= year for year in (1950, 1953)}
    return quick_fit("text ~ decade + party", sotu.assign(**eras), max_vocab=3000, subsample=1e-4, epochs=1)


def test_another_cut_of_time_is_not_held_fixed(addresses):
    at_a_decade, within_one = (addresses.trajectory("defense", by).iloc[1] for by in ("from_1950", "from_1953"))
    assert at_a_decade["held_fixed"] == within_one["held_fixed"] == "party"
    assert within_one["conf_low"] > 0
    assert within_one["conf_low"] < at_a_decade["estimate"] < within_one["conf_high"]


def test_a_gap_within_eras_holds_their_decades_fixed(addresses):
    assert addresses.gap("defense", "party", by="from_1953")["held_fixed"].tolist() == ["decade"] * 2


def test_a_trajectory_and_a_contrast_give_one_answer(addresses):
    row = addresses.trajectory("power", "decade", baseline=1880).set_index("decade").loc[1980]
    contrast = addresses.drift("decade", words=["power"], between=(1880, 1980)).iloc[0]
    assert (row["estimate"], row["p_value"]) == pytest.approx((contrast["change"], contrast["p_value"]), rel=1e-12)


def test_an_absurd_window_is_refused_before_any_work(addresses):
    with pytest.raises(se.SocembedError, match="window=1000000 is too large"):
        addresses.robustness(["power"], "decade", windows=[10**6])


def test_a_word_has_one_date_and_one_verdict(addresses):
    shown = addresses.summary(top=500, rows=12).tables[0]
    by_decade, by_year = (addresses.change_point(shown["word"], by) for by in ("decade", "year"))
    assert shown["where"].tolist() == [f"{decade} on" for decade in by_decade["estimate"]]
    assert (by_decade["shape"] != "none").all()
    assert all({a, b} != {"line", "step"} for a, b in zip(by_decade["shape"], by_year["shape"], strict=True))


def test_the_summarys_date_along_a_trend_is_the_change_points(history):
    res = quick_fit("text ~ year + bloc", history, epochs=1)
    assert res.summary(words=["step0"]).tables[0]["where"].item() == "1961 on"
    assert res.change_point("step0", "year")["estimate"].item() == 1961


def test_a_change_point_finds_what_drift_does_with_two_cluster_columns(res):
    two_way, words = res.update(cluster=["speaker", "year"]), ["step0", "step1", "ramp0", "ramp1"]
    p_values = two_way.drift("period", words=words).set_index("word").loc[words, "p_value"]
    assert (two_way.change_point(words, "year")["p_value"].to_numpy() <= 3 * p_values).all()


def test_thin_decades_are_pooled_and_parties_with_an_era_of_their_own_stay_on_the_path(addresses):
    path = addresses.trajectory("government", "decade")
    assert path[["estimate", "conf_high"]].notna().all(axis=None)
    assert (path["conf_high"] - path["conf_low"]).max() < 0.6
    assert "not held fixed for 'Democratic-Republican', 'Federalist', 'Nonpartisan'" in path["note"].iloc[-1]


def test_a_number_that_does_not_run_with_time_is_held_fixed(history):
    rng, year = np.random.default_rng(0), history["year"] - 1950
    numbers = {
        "age": rng.uniform(20, 80, len(year)),
        "jobless": rng.normal(size=20)[year],
        "war": rng.integers(2, size=20)[year],
    }
    data = history.assign(**numbers, date=pd.to_datetime(history["year"].astype(str)))
    res = quick_fit("text ~ date + age + jobless + war", data, cluster=None, method="bbp-paper", epochs=1)
    for by in ("year", "period", "year > 1959"):
        for table in (res.change_point("step0", by), res.rate("step0", by)):
            assert table["held_fixed"].iloc[0] == "age, jobless, war"


def test_periods_and_years_as_text_are_measured_in_years(history, res):
    year = history["year"] // 2 * 2
    trends = [
        res.gap("closing0", "bloc", by=by)["trend"][0]
        for by in (year, year.astype(str), year.astype(str).astype("period[Y]"))
    ]
    assert trends == pytest.approx([trends[0]] * 3, rel=0.01)
    with pytest.raises(se.SocembedError, match="infinite"):
        res.curve("step0", "log(year - 1950)")


def test_a_copy_of_a_term_with_missing_values_is_no_cluster(history):
    gaps = np.random.default_rng(0).random(len(history)) < 0.1
    assert quick_fit("text ~ bloc", history.assign(side=history["bloc"].mask(gaps)), epochs=1).clusters == {
        "bloc": ["speaker"]
    }


def test_a_word_of_a_few_years_has_a_rate_test_but_no_trajectory(addresses):
    path = addresses.trajectory({"internet": ["internet"]}, "decade")
    assert path["estimate"].isna().all()
    assert addresses.rate({"internet": ["internet"]}, "year")["p_value"].notna().all()


def test_a_loaded_model_knows_which_groups_are_missing_values(history, tmp_path):
    gaps = np.random.default_rng(0).random(len(history)) < 0.1
    data = history.assign(team=(history["speaker"].factorize()[0] // 6))
    res = quick_fit("text ~ year", data.assign(team=data["team"].mask(gaps)), epochs=1)
    res.save(tmp_path / "m.socembed", corpus=True)
    unknown = [
        {way.column: way.n_unknown for way in one._tests.documents.groupings}["team"]
        for one in (res, se.load(tmp_path / "m.socembed"))
    ]
    assert unknown == [gaps.sum()] * 2
