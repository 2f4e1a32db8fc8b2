"""Two cluster columns: against dense algebra, against simulations with known truth, and through `fit`."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_result, binomial_margin, design_of, quick_fit, with_own_clusters
from hypothesis import given
from hypothesis import strategies as st

import socembed as se
from socembed.cli import main
from socembed.datasets.simulation import simulate_panel
from socembed.design.hypotheses import build_hypothesis
from socembed.drift import units as units_module
from socembed.drift.intervals import tabulated
from socembed.drift.pairs import SharedPairs, debias
from socembed.drift.robust import robust_test
from socembed.drift.units import Units

BOTH = ["speaker", "year"]


def grid(n_speakers, n_years, rng, share=0.4):
    """The speaker and the year of the units that exist, in order."""
    return np.array(np.nonzero(rng.random((n_speakers, n_years)) < share))


def prepare(ways, labels, other):
    data = pd.DataFrame({"label": labels.astype(str), "other": other})
    design = design_of("text ~ label + other", data)
    hypothesis, n = build_hypothesis(design, design.terms[0]), len(data)
    return lambda y: robust_test(Units(y, np.ones(n), design.cells.of_document, np.arange(n), 20, ways), hypothesis)


@given(st.integers(0, 1000))
def test_debiased_weights_have_mean_zero_under_any_shocks(seed):
    rng = np.random.default_rng(seed)
    ways = grid(12, 10, rng, 0.7)
    n = ways.shape[1]
    nuisance, tested = np.hsplit(np.linalg.qr(np.column_stack([np.ones(n), rng.normal(size=(n, 3))]))[0], [2])
    weights = debias(SharedPairs.of([*ways, np.arange(n)]), nuisance, tested) @ np.eye(n)
    shared = (ways[:, :, None] == ways[:, None]).any(axis=0)
    assert np.abs(weights[shared]).max() < 1e-6 * np.abs(weights).max()
    assert np.abs(weights @ nuisance).max() < 1e-4 * np.abs(weights).max()  # so M A M = A


@pytest.mark.parametrize("seed", range(6))  # in some the two-way variance decides, and in others its floor
def test_the_statistic_equals_its_definition(seed):
    rng = np.random.default_rng(seed)
    ways = grid(14, 12, rng)
    n = ways.shape[1]
    labels, other = rng.integers(2, size=n), rng.normal(size=n)
    y = rng.normal(size=(n, 5)) + sum(rng.normal(size=(14, 5))[codes] for codes in ways)
    x = np.column_stack([np.ones(n), other])
    hat = x @ np.linalg.pinv(x)
    m, shared = np.eye(n) - hat, (ways[:, :, None] == ways[:, None]).any(axis=0)
    q = m @ labels / np.linalg.norm(m @ labels)

    def debiased(matrix, rounds):
        for _ in range(rounds):
            matrix = matrix - m @ (matrix * shared) @ m
        return matrix * ~shared

    def same_cluster(codes):
        own = codes[:, None] == codes
        leverage = (q * ((hat * own) @ q)) @ own / (q**2 @ own)
        return own / (1 - leverage)

    w = debiased(np.outer(q, q), 60) * debiased(m @ y @ y.T @ m, 5)
    a, b, both = map(same_cluster, [*ways, np.arange(n)])
    variance = max(2 * np.trace(w @ omega @ w @ omega) for omega in (a, b, a + b - both))
    assert prepare(ways, labels, other)(y).statistic == pytest.approx(w.sum() / np.sqrt(variance), rel=1e-3)


@pytest.mark.parametrize("by", ["speaker", "year", "product", "unit"])
def test_the_error_rate_holds_and_the_interval_covers_under_shocks_of_both_kinds(by):
    rng, n = np.random.default_rng(0), 300
    ways = grid(30, 24, rng, 0.3)
    labels = {"speaker": ways[0], "year": ways[1], "product": ways.sum(axis=0)}.get(by, np.arange(ways.shape[1])) % 2
    test = prepare(ways, labels, ways[1] // 6 == 0)

    def noise():
        return sum(rng.normal(size=(codes.max() + 1, 10))[codes] for codes in [*ways, np.arange(len(labels))]) / 4

    null = pd.DataFrame([test(noise()) for _ in range(n)])
    assert (null["p_value"] < 0.05).mean() < 0.05 + binomial_margin(0.05, n)
    drift = tabulated([test(noise() + labels[:, None] / np.sqrt(10)) for _ in range(n // 3)])
    assert (drift["p_value"] < 0.05).mean() > 0.9
    assert abs(drift["estimate"].mean() - 1) < 3.5 * drift["estimate"].sem()
    assert ((drift["conf_low"] < 1) & (drift["conf_high"] > 1)).mean() > 0.95 - binomial_margin(0.95, len(drift))


@pytest.fixture(scope="module")
def panel():
    return simulate_panel(45, 24, seed=0)


@pytest.fixture(scope="module")
def res(panel):
    return quick_fit("text ~ group + era", panel, cluster=BOTH, epochs=1)


@pytest.mark.parametrize("most_units", [800, 250])
@with_own_clusters
def test_a_years_events_are_no_drift_once_years_are_clusters(res, monkeypatch, most_units):
    monkeypatch.setattr(units_module, "_MOST_UNITS", most_units)
    monkeypatch.setattr(units_module, "_GROUPS_BY_STEP", (20, 14))

    def p_values(cluster, term):
        return res.update(cluster=cluster).drift(term, words=[f"habit{i}" for i in range(20)])["p_value"].to_numpy()

    limit = 0.05 + binomial_margin(0.05, 40)
    assert (np.append(p_values("speaker", "era"), p_values("year", "group")) < 0.05).mean() > limit
    both = np.append(p_values(BOTH, "era"), p_values(BOTH, "group"))
    assert (both < 0.05).mean() < limit
    assert abs(both.mean() - 0.5) < 3.5 / np.sqrt(12 * 40)
    assert res.update().drift("group", words=["cell"])["p_value"].item() < 0.01


def test_the_summary_gives_the_call_and_the_placebo_shows_the_damage(res):
    with pytest.warns(se.SocembedWarning, match=r"era goes with the groups of 'year'.*cluster it by \['year'\]"):
        by_speaker = res.update(cluster="speaker")
    assert "Not clustered: the term era" in " ".join(by_speaker.summary(top=3).notes)
    assert "cluster it by ['speaker']" in " ".join(res.update(cluster=None).summary(top=3).notes)
    assert "Not clustered" not in str(res.summary(top=3))
    assert "45, by speaker; 24, by year" in str(res.summary(top=3))

    one_way, two_way = (one.placebo("era", n=6, top=None, progress=False).iloc[0] for one in (by_speaker, res))
    assert one_way["shuffled_by"] == two_way["shuffled_by"] == "year"
    assert one_way["rate"] > two_way["rate"] + 0.02  # a seventh of the words are tilted
    briefly = {"n": 2, "top": 3, "progress": False}
    assert res.placebo("group", **briefly)["shuffled_by"][0] == "speaker"
    assert res.placebo("era", shuffle="speaker", **briefly)["shuffled_by"][0] == "speaker and era"
    with pytest.raises(se.SocembedError, match=r"shuffle= names the column 'yaer'"):
        res.placebo("era", shuffle="yaer")
    with pytest.raises(se.SocembedError, match="only 2 groups"):
        res.placebo("era", shuffle="era")


def test_a_trend_in_years_is_flagged_and_a_larger_group_replaces_a_smaller(panel):
    data = panel.assign(debate=panel["year"] * 10 + panel["speaker"] % 3)
    for cluster in ("speaker", "debate"):
        with pytest.warns(se.SocembedWarning, match=r"would cluster it by \['year'\]"):
            trend = quick_fit("text ~ year", data, cluster=cluster, epochs=1)
    nested = trend.update(cluster=["debate", "year"])
    assert nested.drift(top=9).equals(trend.update(cluster="year").drift(top=9))
    assert "Not clustered" not in str(nested.summary(top=3))


def test_a_word_needs_enough_clusters_of_each_kind(panel):
    data = panel.assign(text=panel["text"].mask(panel["year"] < 1905, panel["text"] + " early sea1"))
    row = quick_fit("text ~ group", data, cluster=BOTH, epochs=1).drift(words=["early"]).iloc[0]
    assert (row["n_clusters"], row["note"]) == (5, "too few clusters (5 of 'year'; the test needs 8)")


@with_own_clusters
def test_intervals_of_positions_allow_for_both_columns(res):
    def width(cluster, by):
        table = res.update(cluster=cluster).project(["habit0"], (["law0", "law1"], ["farm0", "farm1"]), by=by)
        return (table["conf_high"] - table["conf_low"]).to_numpy()

    for by in ("group", "era"):
        assert (width(BOTH, by) >= 0.999 * np.maximum(width("speaker", by), width("year", by))).all()
    assert (width(BOTH, "era") > 1.1 * width("speaker", "era")).all()


@with_own_clusters
def test_two_columns_in_update_files_and_the_command_line(panel, tmp_path, capsys):
    panel = panel.assign(text=panel["text"].str.replace(r"\d+", lambda n: str(int(n[0]) % 3), regex=True))  # few words
    res = quick_fit("text ~ group + era", panel, cluster=BOTH, epochs=1)
    assert_same_result(quick_fit("text ~ group + era", panel, epochs=1).update(cluster=("speaker", "year")), res)
    assert res.update(cluster=BOTH[::-1]).drift(top=9).equals(res.drift(top=9))
    for corpus in (False, True):
        res.save(path := tmp_path / "model", corpus=corpus)
        assert str(se.load(path).summary()) == str(res.summary())
        assert se.load(path, data=panel).drift(top=9).equals(res.drift(top=9))
    assert se.load(path).update(cluster="year").drift(top=9).equals(res.update(cluster="year").drift(top=9))

    panel.to_csv(tmp_path / "a.csv", index=False)
    for flags in (["--cluster", "speaker", "--cluster", "year"], ["--cluster", "speaker,year"]):
        assert main(["fit", *flags, "text ~ 1", str(tmp_path / "a.csv"), "--dim", "4", "--epochs", "1"]) == 0
        assert "45, by speaker; 24, by year" in capsys.readouterr().out
