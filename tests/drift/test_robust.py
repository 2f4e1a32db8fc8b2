"""The robust test on units, against dense algebra and against simulations with known truth."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from helpers import binomial_margin, design_of
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg

from socembed.design.hypotheses import build_hypothesis
from socembed.drift import pairs, robust
from socembed.drift.intervals import tabulated
from socembed.drift.robust import robust_estimate, robust_test, tail_probability
from socembed.drift.units import CorpusShift, Units


def table(n_clusters, per_cluster, rng):
    cluster = np.repeat(np.arange(n_clusters), per_cluster)
    party = np.array(["a", "b", "b", "c", "c", "c"])[cluster % 6]
    era = rng.choice(["x", "y", "z"], len(cluster))
    return pd.DataFrame({"cluster": cluster, "party": party, "era": era, "age": rng.normal(size=len(cluster))})


def run(data, y, weight, formula, term, shift=None, **contrast):
    design = design_of(formula, data)
    return prepare(design, data, term, **contrast)(y, weight, shift)


def prepare(design, data, term, **contrast):
    hypothesis = build_hypothesis(design, design.find_term(term), **contrast)
    cells, clusters = design.cells.of_document, data["cluster"].to_numpy()

    def test(y, weight, shift=None):
        means = np.zeros((len(design.cells.sizes), y.shape[1]))
        means[cells] = 0 if shift is None else shift
        corpus = CorpusShift(means, np.zeros((len(means), 1)))
        return robust_test(Units(y, weight, cells, clusters, clusters.max() + 1), hypothesis, corpus)

    return test


def noise(data, rng, dim=10):
    """Errors that are correlated within clusters, and twice as large in the smallest party."""
    spread = np.where(data["party"] == "a", 2, 1)[:, None] / np.sqrt(np.arange(1, dim + 1))
    shared = rng.normal(size=(data["cluster"].max() + 1, dim))[data["cluster"]]
    return spread * (shared + rng.normal(size=shared.shape))


@pytest.mark.parametrize(
    ("per_cluster", "extra"), [(1, []), (3, []), (9, []), (1, ["age"]), (3, ["age"]), (9, ["age"]), (9, ["town"])]
)
def test_the_low_rank_algebra_equals_the_definition(per_cluster, extra, monkeypatch):
    monkeypatch.setattr(robust, "compression", lambda cluster, _: (np.eye(len(cluster)), cluster))
    rng = np.random.default_rng(0)
    data = table(18, per_cluster, rng)
    data["town"] = (np.arange(len(data)) % 20).astype(str)
    y, weight = noise(data, rng), rng.uniform(1, 5, len(data))
    shift = pd.get_dummies(data[["party", "era"]], dtype=float).to_numpy() @ rng.normal(size=(6, 10))
    y += shift
    result = run(data, y, weight, " + ".join(["text ~ party", "era", *extra]), "party", shift)

    s = np.sqrt(weight)[:, None]
    others = s * pd.get_dummies(data[["era", *extra]], dtype=float).to_numpy()
    m = np.eye(len(data)) - others @ np.linalg.pinv(others)
    z = m @ (s * pd.get_dummies(data["party"], dtype=float).to_numpy())
    q = linalg.orth(z, rcond=1e-9)
    c = np.linalg.lstsq((q.T @ (s * shift)).reshape(-1, 1), (q.T @ (s * y)).ravel())[0]
    assert 0 < c < 2
    member = pd.get_dummies(data["cluster"], dtype=float).to_numpy()
    same, shift = member @ member.T, m @ (s * shift)

    def debiased(matrix):
        for _ in range(30):
            matrix = matrix - m @ (matrix * same) @ m
        return matrix * (1 - same)

    def by_clusters(inflation):
        share, pull = (member.T @ (inflation * (side * r).sum(axis=1)) for side in (fitter, a @ shift))
        fitting = np.outer(share, pull) + np.outer(pull, share) - np.outer(share, share) * (shift * (a @ shift)).sum()
        products = member.T @ (a * debiased(r @ r.T) * np.outer(inflation, inflation)) @ member
        return products - fitting * (1 - np.eye(18))

    a, r = debiased(q @ q.T), m @ (s * y) - c * shift
    fitter = q @ q.T @ shift / ((q.T @ shift) ** 2).sum()
    total, k = by_clusters(np.ones(len(m))).sum(), by_clusters(np.diag(m) ** -0.5)

    assert result.df == 2
    assert result.statistic == pytest.approx(total / np.sqrt(2 * np.trace(k @ k)), rel=1e-4)
    assert result.estimate == pytest.approx(total / (np.trace(z.T @ a @ z) / 2), rel=1e-4)


def test_compressing_large_clusters_keeps_the_estimate(monkeypatch):
    rng = np.random.default_rng(0)
    data = table(18, 30, rng)
    arguments = (data, noise(data, rng), rng.uniform(1, 5, len(data)), "text ~ party + age", "party")
    compressed = run(*arguments)
    monkeypatch.setattr(robust, "compression", lambda cluster, _: (np.eye(len(cluster)), cluster))
    assert compressed.estimate == pytest.approx(run(*arguments).estimate, rel=1e-6)


def test_tail_probabilities_match_actual_sign_flips():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(150, 30)) / np.sqrt(np.arange(1, 31))
    products = vectors @ vectors.T * (1 - np.eye(150))
    products /= np.sqrt(2 * (products**2).sum())
    signs = rng.choice([-1.0, 1.0], (200_000, 150))
    flipped = ((signs @ products) * signs).sum(axis=1)
    for level in (0.05, 0.01, 0.001):
        found = tail_probability(np.quantile(flipped, 1 - level), products, np.linalg.eigvalsh(products))
        assert abs(found - level) < 0.1 * level + binomial_margin(level, len(signs))


@given(st.integers(2, 30), st.integers(0, 1000))
def test_tail_probabilities_fall_from_one_to_zero(size, seed):
    vectors = np.random.default_rng(seed).standard_t(2, (size, 3))
    products = vectors @ vectors.T * (1 - np.eye(size))
    products /= np.sqrt(2 * (products**2).sum())
    roots = np.linalg.eigvalsh(products)
    tails = np.array([tail_probability(t, products, roots) for t in (-50, -1, -0.01, 0, 0.01, 1, 4, 50)])
    assert np.all((tails > 0) & (tails <= 1))
    assert np.all(np.diff(tails) <= 0)


@pytest.mark.parametrize(
    ("formula", "term", "contrast"),
    [
        ("text ~ party + era", "party", {}),
        ("text ~ party + era + age", "age", {}),
        ("text ~ party * era", "party:era", {}),
        ("text ~ party + era", "party", {"between": ("a", "b")}),
        ("text ~ party * era", "party", {"between": ("a", "b"), "at": {"era": "x"}}),
    ],
)
def test_the_error_rate_holds_with_clusters_unequal_variances_and_other_effects(formula, term, contrast):
    rng, n = np.random.default_rng(0), 800
    data = table(60, 3, rng)
    test, weight = prepare(design_of(formula, data), data, term, **contrast), rng.uniform(1, 5, len(data))
    real = (data["era"] == "y") * 3.0
    if term != "party" or contrast:
        real += (data["party"] == "c") * 3.0
    if "at" in contrast:
        real += ((data["party"] == "a") & (data["era"] == "z")) * 3.0
    results = pd.DataFrame([test(noise(data, rng) + real.to_numpy()[:, None], weight) for _ in range(n)])
    assert 0.01 < (results["p_value"] < 0.05).mean() < 0.05 + binomial_margin(0.05, n)
    assert abs(results["estimate"].mean()) < 3.5 * results["estimate"].sem()


@pytest.mark.parametrize("follows", [0, 0.5, 1, 2])
def test_standing_still_and_following_the_corpus_are_both_null(follows):
    rng, n = np.random.default_rng(0), 400
    data = table(60, 2, rng)
    shift = rng.normal(size=(3, 10))[pd.factorize(data["era"])[0]]
    test = prepare(design_of("text ~ era", data), data, "era")
    results = pd.DataFrame([test(noise(data, rng) + follows * shift, np.ones(120), shift) for _ in range(n)])
    assert abs((results["p_value"] < 0.05).mean() - 0.05) < binomial_margin(0.05, n)
    assert abs(results["estimate"].mean()) < 3.5 * results["estimate"].sem()


@pytest.mark.parametrize("kind", ["between", "factor", "trend", "trend-between", "interaction"])
def test_the_estimate_is_the_squared_effect_and_its_interval_covers(kind):
    rng, n = np.random.default_rng(0), 400
    data = table(90, 2, rng).assign(two=lambda d: d["cluster"] % 2 == 0, old=lambda d: d["age"] > 0)
    party, age = data["party"].to_numpy(), data["age"].to_numpy()
    formula, term, contrast, signal, truth = {
        "between": ("party + era", "party", {"between": ("b", "c")}, (party == "b") + 5 * (party == "a"), 1),
        "factor": ("party + era", "party", {}, party[:, None] == ["a", "b", "c"], 2),
        "trend": ("age + era", "age", {}, age / (2 * age.std()), 1),
        "trend-between": ("age + era", "age", {"between": (0, 3)}, age / 3, 1),
        "interaction": ("two * old", "two:old", {}, (data["two"] & data["old"]).to_numpy(), 1),
    }[kind]
    signal = 1.5 * signal.reshape(len(data), -1)
    signal = np.pad(signal, ((0, 0), (0, 10 - signal.shape[1])))
    test = prepare(design_of(f"text ~ {formula}", data), data, term, **contrast)
    results = tabulated([test(noise(data, rng) + signal, np.ones(len(data))) for _ in range(n)])
    truth *= 1.5**2
    error = results["estimate"] - truth
    assert abs(error.mean()) < 3.5 * error.sem()
    assert ((results["conf_low"] < truth) & (truth < results["conf_high"])).mean() > 0.95 - binomial_margin(0.95, n)
    assert (results["p_value"] < 0.05).mean() > 0.3


def test_untestable_words_get_a_reason_and_no_score():
    rng = np.random.default_rng(0)
    data = table(24, 1, rng)
    data.loc[23, "party"] = "lone"
    design = design_of("text ~ party + era", data)

    def outcome(rows, **contrast):
        hypothesis, cells = (build_hypothesis(design, design.terms[0], **contrast), design.cells.of_document[rows])
        units = Units(rng.normal(size=(len(cells), 4)), np.ones(len(cells)), cells, np.arange(len(cells)), len(cells))
        result = robust_test(units, hypothesis)
        assert np.isnan([result.p_value, result.estimate]).all() == bool(result.note)
        return result

    party = data["party"]
    assert outcome(np.arange(7)).note.startswith("too few clusters (7")
    assert outcome(party != "a", between=("a", "b")).note == "absent from party = a"
    assert "does not vary" in outcome(party == "c").note
    assert "cannot be told from the clusters" in outcome(party.isin(["c", "lone"])).note
    assert outcome(party.isin(["b", "c"])).df == 1


def test_a_faint_corpus_shift_cannot_hide_drift_in_its_direction():
    rng = np.random.default_rng(0)
    data = table(60, 2, rng)
    drift = rng.normal(size=(3, 10))[pd.factorize(data["era"])[0]]
    assert run(data, noise(data, rng) + drift, np.ones(120), "text ~ era", "era", drift / 50).p_value < 1e-6


@pytest.mark.parametrize("formula", ["text ~ party + era", "text ~ party + era + age"])
def test_one_odd_cluster_among_identical_ones_is_no_evidence(formula):
    """The true total is zero and its variance nearly so, which must not leave rounding errors to be tested."""
    rng = np.random.default_rng(0)
    for per_cluster in rng.integers(1, 12, 15):
        data = table(240, per_cluster, rng)
        y = np.outer(data["cluster"] == 1, rng.normal(size=3))
        assert abs(run(data, y, rng.uniform(1, 5, len(y)), formula, "party").statistic) < 0.2


@given(st.integers(1, 6), st.integers(0, 1000))
def test_both_orders_of_summing_and_the_estimate_alone_agree(per_cluster, seed):
    rng = np.random.default_rng(seed)
    data = table(78, per_cluster, rng)
    design = design_of("text ~ party + era + age", data)
    cells, clusters = design.cells.of_document, data["cluster"].to_numpy()
    means = rng.normal(size=(len(design.cells.sizes), 10))
    units = Units(noise(data, rng) + means[cells], rng.uniform(1, 5, len(data)), cells, clusters, 78)
    arguments = (units, build_hypothesis(design, design.terms[0]), CorpusShift(means, np.full(len(means), 0.1)))

    def summed(by_units):
        with mock.patch.object(pairs, "_is_quicker_by_units", return_value=by_units):
            return robust_test(*arguments)

    first, second, alone = summed(True), summed(False), robust_estimate(*arguments)
    assert (second.p_value, second.estimate, second.error) == pytest.approx(
        (first.p_value, first.estimate, first.error), rel=1e-3, abs=1e-4
    )
    assert (alone.estimate, alone.length) == pytest.approx((first.estimate, first.length), abs=1e-4)


def test_with_equal_clusters_and_two_levels_the_error_is_the_jackknifes():
    """The estimate is then the mean product of pairs of differences, a U-statistic."""
    rng, n = np.random.default_rng(0), 15
    y = rng.normal(size=(n, 2, 4)) + np.array([[0], [2]])
    data = pd.DataFrame({"cluster": np.repeat(np.arange(n), 2), "after": np.tile([False, True], n)})
    found = run(data, y.reshape(2 * n, 4), np.ones(2 * n), "text ~ after", "after")

    def mean_product(differences):
        return (differences @ differences.T)[np.triu_indices(len(differences), 1)].mean()

    left_out = [mean_product(np.delete(y[:, 1] - y[:, 0], cluster, axis=0)) for cluster in range(n)]
    assert found.estimate == pytest.approx(mean_product(y[:, 1] - y[:, 0]), rel=1e-5)
    assert found.error_df == pytest.approx(n - 1)
    assert found.error == pytest.approx(max(np.sqrt((n - 1) * np.var(left_out)), found.null_error), rel=1e-4)
    assert found.error > found.null_error


def test_an_outcome_that_the_other_terms_explain_leaves_no_rounding_error_to_test():
    data = table(60, 2, np.random.default_rng(0))
    y = np.outer(data["party"] == "c", [0.3, -0.7])
    assert run(data, y, np.arange(1.0, 121), "text ~ party + era", "era").note == robust.ALL_ALIKE


def test_a_main_effect_is_not_adjusted_for_its_interaction():
    rng = np.random.default_rng(0)
    data = table(60, 3, rng)
    arguments = (data, noise(data, rng), rng.uniform(1, 5, len(data)))
    crossed, additive = (run(*arguments, f"text ~ party {sign} era", "party") for sign in "*+")
    assert (crossed.df, crossed.statistic) == (2, pytest.approx(additive.statistic, abs=1e-4))
