import numpy as np
import pandas as pd
import pytest
import torch
from helpers import stream_of
from torch.distributions import Normal
from torch.nn.functional import logsigmoid

import socembed as se
from socembed.datasets.simulation import simulate_smooth_drift
from socembed.models.dbe_training import Batches, DynamicBernoulli
from socembed.models.pairs import NegativeSampler


def dbe(formula, data, **options):
    return se.fit(formula, data, **{"method": "dbe", "dim": 10, "subsample": None, "progress": False, **options})


def position(res, word, at):
    """Between the mean vectors of law (0) and of farms (1)."""
    vectors = res.vectors(at)
    law, farm = (vectors[vectors.index.str.startswith(topic)].mean() for topic in ("law", "farm"))
    return (vectors.loc[word] - law) @ (farm - law) / ((farm - law) ** 2).sum()


@pytest.fixture(scope="module")
def drifting():
    return simulate_smooth_drift(seed=0)


@pytest.fixture(scope="module")
def res(drifting):
    return dbe("text ~ year", drifting)


def test_an_epoch_adds_up_to_the_published_objective():
    rng = np.random.default_rng(0)
    documents, levels = [rng.integers(0, 5, n).tolist() for n in (70, 1, 9, 30)], np.array([0, 1, 1, 2])
    only_word_3 = NegativeSampler(np.array([0, 0, 0, 6.0, 0]))
    batches = Batches(stream_of(documents, 5), levels, 2, only_word_3, rng)
    module = DynamicBernoulli(batches, *rng.normal(size=(2, 5, 3)), 2, np.array([0.5, 1.0]), 0.02)
    module.steps.data = torch.tensor(rng.normal(size=(2, 15))).float()
    ours = sum(module.objective(batch, 1 / len(batches)) for batch in batches)

    rho, alpha = module.vectors(), module.contexts
    parts = [(rho[0], 2), (alpha, 2), (rho[1] - rho[0], 0.5), (rho[2] - rho[1], 1.0)]
    expected = -sum((Normal(0, sd).log_prob(x) - Normal(0, sd).log_prob(0 * x)).sum() for x, sd in parts)
    for words, level in zip(documents, levels, strict=True):
        for i, word in enumerate(words if len(words) > 1 else []):
            context = alpha[words[max(0, i - 2) : i] + words[i + 1 : i + 3]].sum(0)
            expected = expected - logsigmoid(rho[level, word] @ context) - 6 * logsigmoid(-rho[level, 3] @ context)
    assert ours.item() == pytest.approx(expected.item(), rel=1e-5)
    for a, b in zip(*(torch.autograd.grad(loss, list(module.parameters())) for loss in (ours, expected)), strict=True):
        torch.testing.assert_close(a, b, rtol=1e-3, atol=1e-3)


def test_a_smooth_drift_is_recovered(res, drifting):
    truth = drifting.groupby("year")["farm_share"].first()
    moving, steady = ([position(res, word, {"year": year}) for year in truth.index] for word in ("moving", "steady"))
    assert np.corrcoef(moving, truth)[0, 1] > 0.95
    assert np.ptp(steady) < np.ptp(moving) / 3
    ranking = res.drift_ranking()
    assert ranking["word"][0] == "moving"
    first, last = (res.vectors({"year": year}).loc["moving"] for year in truth.index[[0, -1]])
    assert ranking["l2"][0] == pytest.approx(np.linalg.norm(last - first))
    nearest = res.neighbors("moving", at={"year": truth.index[-1]}, k=4)["word"]
    assert nearest[nearest != "steady"].str.startswith("farm").all()  # half of the uses of "steady" are about farms
    assert res.dictionary_ranks({"sea": ["sea*"]}, metric="euclidean")["mean_rank"].item() < 20
    assert res.drift()["word"][0] == "moving"


def test_the_order_is_the_users_and_not_the_alphabets(drifting):
    names = dict(zip(sorted(set(drifting["year"])), "jihabcgfed", strict=True))
    named = drifting.assign(era=pd.Categorical(drifting["year"].map(names), names.values(), ordered=True))
    by_name, by_year = dbe("text ~ era", named, epochs=1), dbe("text ~ year", named, epochs=1)
    pd.testing.assert_frame_equal(by_name.drift_ranking(), by_year.drift_ranking(), atol=1e-5)
    with pytest.raises(se.SocembedError, match="needs the order"):
        dbe("text ~ era", named.assign(era=named["era"].astype(str)))


@pytest.mark.parametrize(
    "call",
    [
        lambda res: res.neighbors("moving", metric="kl"),
        lambda res: res.drift("year", between=(1900, 1990), test="paper"),
        lambda res: res.compare("moving", "steady", test="paper"),
        lambda res: res.graph(["moving"], metric="cosine", t_squared_filter=True),
    ],
)
def test_what_needs_a_variance_says_that_there_is_none(res, call):
    with pytest.raises(se.SocembedError, match="variance, and this method has none"):
        call(res)


@pytest.mark.parametrize("right", ["1", "group + era", "bs(year, df=4)"])
def test_one_ordered_term_only(topical, right):
    with pytest.raises(se.SocembedError, match="exactly one ordered term"):
        dbe(f"text ~ {right}", topical)
