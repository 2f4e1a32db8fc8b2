import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from socembed.models.embedding import kl_divergence


@pytest.mark.parametrize("metric", ["cosine", "kl", "euclidean"])
def test_neighbours_follow_the_sense_in_each_group(fitted, metric):
    for group, topic in (("a", "law"), ("b", "farm")):
        table = fitted.neighbors("cell", at={"group": group}, metric=metric, k=5)
        assert list(table.columns) == ["word", "rank", "score"]
        assert table["rank"].tolist() == [1, 2, 3, 4, 5]
        assert table["word"].str.startswith(topic).all()


def test_scores_match_scipy(fitted):
    vectors = fitted.vectors()
    centred = vectors - vectors.mean()
    near = fitted.neighbors("ship", k=1000)
    assert len(near) == len(fitted.vocab) - 1
    expected = 1 - cdist(centred.loc[["ship"]], centred.loc[near["word"]], "cosine")[0]
    np.testing.assert_allclose(near["score"], expected, atol=1e-12)
    near = fitted.neighbors("ship", metric="euclidean")
    np.testing.assert_allclose(near["score"], cdist(vectors.loc[["ship"]], vectors.loc[near["word"]])[0])


def test_kl_matches_torch_in_direction_too():
    mean, sd, other_mean, other_sd = np.random.default_rng(0).uniform(0.1, 2, (4, 6))
    p, q = (torch.distributions.Normal(*map(torch.tensor, pair)) for pair in ((mean, sd), (other_mean, other_sd)))
    expected = torch.distributions.kl_divergence(p, q).sum().item()
    assert kl_divergence(mean, sd**2, other_mean, other_sd**2) == pytest.approx(expected)


def test_covariates_left_out_are_averaged_over_the_documents(recent, sotu):
    shares = sotu.tail(60)["party"].value_counts(normalize=True)
    parts = [share * recent.vectors({"decade": 1980, "party": party}) for party, share in shares.items()]
    np.testing.assert_allclose(recent.vectors({"decade": 1980}), sum(parts), atol=1e-5)
