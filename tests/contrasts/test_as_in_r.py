"""Curves, gaps and rates against R's estimatr and survey. As a script, this writes the tables for from_r/make.R."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import socembed as se

FOLDER = Path(__file__).parent / "from_r"
pytestmark = pytest.mark.filterwarnings("ignore::socembed.SocembedWarning")


def fit():
    data = se.datasets.simulate_history(2, seed=0, uses=400)
    return se.fit("text ~ year + bloc", data, cluster="speaker", dim=8, epochs=1, progress=False)


def weighted_fit():
    """Respondents are the clusters, and the weights go with how much they use the word."""
    data = se.datasets.simulate_history(2, seed=1, uses=600)
    data["w"] = np.random.default_rng(0).lognormal(0, 0.5, len(data)) * (1 + data["text"].str.count("apart0"))
    return se.fit("text ~ bloc", data, weights="w", cluster=None, dim=8, epochs=1, progress=False)


def weighted_tables(res):
    uses = res.uses("ramp0", by="year")[["row", "position", "weight", "year", "bloc"]]
    documents = res.uses("apart0", per="document")[["n", "n_words", "period", "bloc", "w"]]
    return {"weighted_uses": uses, "weighted_documents": documents}


def tables(res):
    uses = res.uses("ramp0", by="year")[["position", "weight", "year", "bloc", "speaker"]]
    return {"uses": uses, "documents": res.uses("ramp0", per="document")[["n", "n_words", "period", "speaker"]]}


@pytest.fixture(scope="module")
def res():
    return fit()


@pytest.fixture(scope="module")
def weighted():
    return weighted_fit()


def test_r_was_given_these_tables(res, weighted):
    for name, table in (tables(res) | weighted_tables(weighted)).items():
        pd.testing.assert_frame_equal(
            pd.DataFrame(table), pd.read_csv(FOLDER / f"{name}.csv"), atol=1e-3, check_dtype=False
        )


def test_a_curve_and_its_band_are_estimatrs(res):
    expected = pd.read_csv(FOLDER / "curve.csv").set_index(["bloc", "year"])
    found = res.curve("ramp0", "year", group="bloc", df=5).set_index(["bloc", "year"]).loc[expected.index]
    assert set(found["knots"]) == {"1956, 1960, 1964, 1967"}
    np.testing.assert_allclose(found[["estimate", "std_error", "conf_low", "conf_high"]], expected, atol=1e-4)


def test_a_rate_and_its_error_are_estimatrs(res):
    expected = pd.read_csv(FOLDER / "rate.csv", index_col=0)
    np.testing.assert_allclose(res.rate("ramp0", "period")[["estimate", "std_error"]], expected, rtol=1e-9)


def assert_as_in_survey(found, name):
    """survey's errors lack CR2's allowance for leverage, which is of the order of one over the number of clusters."""
    expected = pd.read_csv(FOLDER / f"{name}.csv")
    np.testing.assert_allclose(found["estimate"], expected["estimate"], rtol=1e-5, atol=1e-4)
    ratios = found["std_error"].to_numpy() / expected["std_error"]
    assert ratios.between(0.999, 1.1).all(), ratios


def test_weighted_rates_are_surveys(weighted):
    assert_as_in_survey(weighted.rate("apart0", "period"), "weighted_rate")


def test_a_weighted_ratio_of_rates_is_surveys(weighted):
    """Its error is at least that of Poisson counts with these weights, which here is a tenth above survey's."""
    row, expected = weighted.keywords("bloc", words=["apart0"]).iloc[0], pd.read_csv(FOLDER / "weighted_ratio.csv")
    rows = pd.read_csv(FOLDER / "weighted_documents.csv").eval("uses = w * n\nsize = w * n_words\nsquare = w * size")
    sums = rows.groupby("bloc").sum()
    poisson = np.sqrt((sums["square"] / sums["size"] / sums["uses"]).sum()) / np.log(2)
    assert row["estimate"] == pytest.approx(expected["estimate"].item(), abs=1e-5)
    assert (row["estimate"] - row["conf_low"]) / 1.96 == pytest.approx(max(poisson, expected["std_error"].item()), 0.03)


def test_a_weighted_curve_is_surveys(weighted):
    found = weighted.curve("ramp0", "year", group="bloc", df=1).query("year in [1955, 1965]")
    assert_as_in_survey(found, "weighted_curve")


if __name__ == "__main__":
    for name, table in (tables(fit()) | weighted_tables(weighted_fit())).items():
        table.round(6).to_csv(FOLDER / f"{name}.csv", index=False, overwrite=True)
