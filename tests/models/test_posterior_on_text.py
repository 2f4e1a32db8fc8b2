import numpy as np
import pytest
from helpers import quick_fit

import socembed as se
from socembed.models.method import Task

pytestmark = pytest.mark.filterwarnings("ignore:The chains have not mixed")
SHORT = {"gibbs": {"draws": 40, "warmup": 20}, "hmc": {"draws": 10, "warmup": 15, "chains": 1}, "mfvi": {"epochs": 400}}


def fit(formula, data, method, **options):
    options = {"dim": 8, "negatives": 2, "subsample": None, **SHORT.get(method, {}), **options}
    return se.fit(formula, data, method=method, progress=False, **options)


@pytest.fixture(scope="module")
def default_drift(topical):
    return quick_fit("text ~ group", topical, cluster="author", epochs=1).drift()


@pytest.mark.parametrize("method", ["gibbs", "hmc", "laplace", "mfvi", "map"])
def test_every_method_finds_the_sense_in_each_group(topical, default_drift, method):
    res = fit("text ~ group", topical, method, cluster="author")
    for group, topic in {"a": "law", "b": "farm"}.items():
        assert res.neighbors("cell", at={"group": group}, k=3)["word"].str.startswith(topic).all()
    in_a, in_b = res.similarity("cell", "farm0", by="group").to_dict("records")
    if method == "map":
        assert np.isnan(in_a["conf_low"])
    else:
        assert in_a["conf_low"] < in_a["estimate"] < in_a["conf_high"] < in_b["conf_low"]
        assert res.drift(test="paper")["word"][0] == "cell"
        assert "treats word pairs as independent" in str(res.summary())
    assert res.drift().equals(default_drift)


def test_plain_embeddings_and_the_block_approximation_is_labelled(topical):
    res = fit("text ~ 1", topical, "laplace", hessian="block", draws=50)
    assert res.neighbors("ship", k=3)["word"].str.startswith("sea").all()
    assert "block approximation" in str(res.summary())


def test_coefficients_give_back_the_vectors(topical):
    res = fit("text ~ C(era, Treatment('late')) + group * year", topical.head(60), "map", dim=3, max_vocab=12)
    word, era = res.vocab[0], "C(era, Treatment('late'))"
    table = res.coef(word)
    assert list(table.index) == [
        "Intercept",
        f"{era}[T.early]",
        f"{era}[T.middle]",
        "group[T.b]",
        "year",
        "group[T.b]:year",
    ]
    expected = res.vectors(at={"era": "early", "group": "b", "year": 1950}).loc[word]
    assert ([1, 1, 0, 1, 1950, 1950] @ table).to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-4)


def test_arviz_names_the_deviations(topical):
    posterior = fit("text ~ group", topical, "gibbs").to_arviz().posterior
    assert posterior["deviations"].sel(word="cell", column="group[b]").shape == (2, 40, 8)


def test_a_network_has_probabilities_but_no_coefficients(fitted):
    table = fitted.cooccurrence(words=["ship"], contexts=["sea0", "art0"])
    assert table["conf_low"][0] > table["conf_high"][1]
    with pytest.raises(se.SocembedError, match="linear in the covariates"):
        fitted.coef("ship")


@pytest.mark.parametrize("method", ["gibbs", "hmc", "laplace", "mfvi"])
def test_a_problem_too_large_is_refused_before_counting(sotu, method, monkeypatch):
    monkeypatch.delattr(Task, "count")
    with pytest.raises(se.SocembedError, match=r"too large.*need about [\d.,]+ GB.*method='bbp'"):
        se.fit("text ~ decade + party", sotu, method=method, progress=False)
