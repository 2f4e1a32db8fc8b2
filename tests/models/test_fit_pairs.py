import signal
import threading

import arviz
import numpy as np
import pandas as pd
import pytest
from scipy import special
from scipy.signal import lfilter

import socembed as se
from socembed._compute import kernels
from socembed.models import gibbs as gibbs_method
from socembed.models.diagnostics import r_hat, sample_sizes

SIMULATED = se.datasets.simulate_pairs(6000, n_words=8, dim=2, scale=1.5)
SHORT = "ignore:The chains have not mixed"


def fit(method="gibbs", pairs=SIMULATED.pairs, **options):
    return se.fit_pairs(pairs, **{"dim": 2, "method": method, "progress": False, **options})


def chances(res):
    """Of every pair, from the exported draws: (chains, draws, words, contexts)."""
    posterior = res.to_arviz().posterior
    return special.expit(posterior["word_vectors"].values @ posterior["context_vectors"].values.mT)


@pytest.fixture(scope="module")
def gibbs():
    return fit()


@pytest.mark.parametrize("identify", ["align", "fix"])
def test_gibbs_and_nuts_agree_within_monte_carlo_error(identify):
    pairs = se.datasets.simulate_pairs(300, n_words=4, dim=2, scale=3, seed=1).pairs
    options = {"pairs": pairs, "identify": identify, "prior_sd": 1}
    both = [chances(fit(draws=3000, **options)), chances(fit("hmc", chains=1, draws=800, warmup=100, **options))]
    centre = both[0].mean(axis=(0, 1))
    for values in (both, [(side - centre) ** 2 for side in both]):
        errors = [arviz.mcse(arviz.convert_to_dataset(side), method="mean")["x"].values for side in values]
        assert (np.abs(values[0].mean(axis=(0, 1)) - values[1].mean(axis=(0, 1))) < 4 * np.hypot(*errors)).all()


@pytest.mark.filterwarnings(SHORT)
def test_intervals_cover_the_truth_when_it_comes_from_the_prior():
    """Quantiles of n independent draws cover about 2 / n too little, which is well within the margin."""
    rates = []
    for seed in range(12):
        simulated = se.datasets.simulate_pairs(1500, n_words=12, dim=2, seed=seed)
        table = fit(pairs=simulated.pairs, seed=seed, draws=300, warmup=50).cooccurrence().merge(simulated.truth)
        rates.append(table["probability"].between(table["conf_low"], table["conf_high"]).mean())
    assert abs(np.mean(rates) - 0.9) < 3.5 * pd.Series(rates).sem() < 0.06


@pytest.mark.parametrize("method", ["laplace", "mfvi", "map"])
def test_with_much_data_the_approximations_are_near_gibbs(gibbs, method):
    res, exact = fit(method), gibbs.cooccurrence()
    width = (exact["conf_high"] - exact["conf_low"]).mean()
    assert se.d_co(res, exact) < width / 10
    table = res.cooccurrence()
    expected = np.nan if method == "map" else width
    assert (table["conf_high"] - table["conf_low"]).mean() == pytest.approx(expected, rel=0.15, nan_ok=True)
    assert res.similarity("w0", "w1")["estimate"].item() == pytest.approx(
        gibbs.similarity("w0", "w1")["estimate"].item(), abs=0.1
    )
    assert res.drift().empty
    assert len(res.neighbors("w0")) == 7
    assert f"{method}: " in str(res.summary())
    assert res.glance().loc[0, ["nobs", "converged"]].tolist() == [6000, True]


def test_raw_draws_make_a_ring_and_aligned_ones_a_cloud(gibbs):
    word = (SIMULATED.word_vectors**2).sum(axis=1).idxmax()
    raw, aligned = gibbs.draws(word, aligned=False), gibbs.draws(word)
    radius = np.linalg.norm(aligned, axis=1)
    assert np.linalg.norm(raw, axis=1) == pytest.approx(radius, rel=1e-4)
    assert np.linalg.norm(raw.mean()) < 0.1 * radius.mean()
    assert np.linalg.norm(aligned.mean()) > 0.95 * radius.mean()
    assert aligned.mean().to_numpy() == pytest.approx(gibbs.vectors().loc[word].to_numpy(), abs=1e-5)
    exported = gibbs.to_arviz(aligned=False).posterior
    assert exported["word_vectors"].sel(word=word).values.reshape(-1, 2) == pytest.approx(raw.to_numpy(), abs=1e-5)


@pytest.mark.parametrize("method", ["gibbs", "laplace", "mfvi"])
def test_fixing_holds_dim_context_vectors_at_the_map(method):
    res = fit(method, identify="fix", **{"draws": 4000} if method == "gibbs" else {})
    contexts = res.to_arviz().posterior["context_vectors"].values
    fixed = np.ptp(contexts, axis=(0, 1)).max(axis=1) < 1e-6
    assert fixed.sum() == 2
    assert contexts[0, 0, fixed] == pytest.approx(fit("map")._embedding.posterior.contexts[0, 0, fixed], abs=1e-6)
    assert "fixed at the MAP" in " ".join(str(res.summary()).split())


def test_a_map_of_zero_is_reported_and_cannot_be_fixed():
    pairs = se.datasets.simulate_pairs(1000).pairs
    with pytest.warns(se.SocembedWarning, match="MAP estimate is zero"):
        fit("map", pairs, dim=5)
    with pytest.raises(se.SocembedError, match="rank 0 of 5"):
        fit("gibbs", pairs, dim=5, identify="fix")


def test_tables_come_from_the_draws(gibbs):
    table, drawn = gibbs.cooccurrence(0.5), chances(gibbs).reshape(2000, -1)
    assert table["mean"].to_numpy() == pytest.approx(drawn.mean(axis=0), abs=1e-5)
    assert table["conf_high"].to_numpy() == pytest.approx(np.quantile(drawn, 0.75, axis=0), abs=1e-5)
    rows = SIMULATED.pairs.merge(table)
    expected = np.log(rows["mean"].where(rows["y"] == 1, 1 - rows["mean"])).mean()
    assert gibbs.log_likelihood(SIMULATED.pairs) == pytest.approx(expected, abs=1e-5)
    both = table.merge(SIMULATED.truth)
    assert se.d_co(gibbs, SIMULATED.truth) == pytest.approx(np.sqrt(((both["mean"] - both["probability"]) ** 2).mean()))

    raw = {word: gibbs.draws(word, aligned=False) for word in gibbs.vocab}
    a, b = (raw[word] - sum(raw.values()) / 8 for word in ("w2", "w5"))
    cosines = (a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    found = gibbs.similarity("w2", "w5").loc[0, ["estimate", "conf_low", "conf_high"]].tolist()
    assert found == pytest.approx([cosines.mean(), *cosines.quantile([0.025, 0.975])], abs=1e-4)


def test_held_out_likelihood_is_near_the_truths():
    row = fit(holdout=0.3).diagnostics().iloc[-1]
    rows = SIMULATED.pairs.merge(SIMULATED.truth)
    truth = np.log(rows["probability"].where(rows["y"] == 1, 1 - rows["probability"]))
    assert row["quantity"] == "held-out log likelihood"
    assert abs(row["value"] - truth.mean()) < 3.5 * truth.std() / np.sqrt(1800)


@pytest.mark.parametrize("chains", [1, 3])
def test_chains_that_have_not_mixed_are_reported(gibbs, chains):
    assert gibbs.diagnostics()["r_hat"].max() < 1.05
    assert "not mixed" not in str(gibbs.summary())
    with pytest.warns(se.SocembedWarning, match="have not mixed"):
        res = fit(draws=11, warmup=0, chains=chains)
    assert "have not mixed" in str(res.summary())
    assert res.diagnostics()["r_hat"].notna().all()


@pytest.mark.filterwarnings(SHORT)
def test_thinning_and_the_memory_bound_keep_the_same_chain(gibbs):
    thinned, bounded = fit(draws=250, thin=4), fit(max_draws_gb=2 * 260 * 32 * 4 / 1e9)
    assert chances(thinned) == pytest.approx(chances(gibbs)[:, 3::4], abs=1e-5)
    assert chances(bounded) == pytest.approx(chances(thinned))
    assert "Kept 250 of 1,000 draws" in str(bounded.summary())


@pytest.mark.filterwarnings(SHORT)
@pytest.mark.parametrize("method", ["gibbs", "hmc"])
def test_the_seed_decides_the_draws_whatever_the_threads(method, monkeypatch):
    first, other = (chances(fit(method, draws=10, warmup=10, seed=seed)) for seed in (0, 1))
    monkeypatch.setattr(gibbs_method, "_THREADS_FROM", 0)
    monkeypatch.setattr(kernels, "thread_count", lambda: 2)
    assert np.array_equal(first, chances(fit(method, draws=10, warmup=10)))
    assert not np.allclose(first, other)
    assert not np.allclose(first[0], first[1])


def test_an_interrupt_stops_threaded_chains(monkeypatch):
    sweeps, call = [], gibbs_method.Sweep.__call__

    def counting(*arguments):
        sweeps.append(threading.get_ident())
        if len(sweeps) == 50:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return call(*arguments)

    monkeypatch.setattr(gibbs_method, "_THREADS_FROM", 0)
    monkeypatch.setattr(kernels, "thread_count", lambda: 2)
    monkeypatch.setattr(gibbs_method.Sweep, "__call__", counting)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            fit(draws=50_000)
    finally:
        signal.signal(signal.SIGINT, before)
    assert len(sweeps) < 50_000


def test_labels_may_be_numbers_and_differ_between_the_sides():
    pairs = SIMULATED.pairs
    pairs = pairs.assign(word=pairs["word"].cat.codes, context="c" + pairs["context"].astype(str), y=pairs["y"] == 1)
    res = fit("laplace", pairs[pairs["word"] < 5])
    assert len(res.cooccurrence().merge(pairs[["word", "context"]].drop_duplicates())) == 5 * 8
    assert set(res.neighbors(0)["word"]) == {1, 2, 3, 4}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: fit(pairs=p.drop(columns="y")), "lacks or repeats 'y'"),
        (lambda p: fit(pairs=p.assign(y=2)), "must be 0 or 1"),
        (lambda p: fit(pairs=p.assign(y=p["y"].mask(p.index < 3))), "3 rows with a missing"),
        (lambda p: fit(pairs=p.head(0)), "no rows"),
        (lambda p: fit("bbp"), "'gibbs'"),
        (lambda p: fit("laplace", chains=2), "no option 'chains'.*'hessian'"),
        (lambda p: fit(subsample=1e-3), "no option 'subsample'"),
        (lambda p: fit(device="cuda"), "runs on the CPU"),
        (lambda p: fit("laplace", dim=5_000, hessian="full"), "too large.*GB.*method='map'"),
        (lambda p: fit("map").neighbors("w0", metric="kl"), "has none"),
        (lambda p: fit("map").to_arviz(), "keeps none"),
        (lambda p: fit("map").examples("w0"), "needs the texts"),
        (lambda p: se.d_co(fit("map"), SIMULATED.truth.head()), "same pairs"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(se.SocembedError, match=message):
        call(SIMULATED.pairs)


@pytest.mark.parametrize(("n_chains", "n_draws", "correlation"), [(2, 400, 0.0), (4, 251, 0.9), (2, 300, -0.5)])
def test_r_hat_and_the_effective_sizes_are_arvizs(n_chains, n_draws, correlation):
    rng = np.random.default_rng(0)
    chains = lfilter([1], [1, -correlation], rng.standard_t(3, (n_chains, n_draws))) + rng.normal(0, 0.2, (n_chains, 1))
    expected = [float(arviz.rhat(chains)), *(float(arviz.ess(chains, method=kind)) for kind in ("bulk", "tail"))]
    assert [r_hat(chains), *sample_sizes(chains)] == pytest.approx(expected, rel=1e-6)
