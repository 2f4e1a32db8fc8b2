"""A curve and a rate against R's estimatr. As a script, this writes the tables of `uses` that from_r/make.R reads."""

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


def tables(res):
    uses = res.uses("ramp0", by="year")[["position", "weight", "year", "bloc", "speaker"]]
    return {"uses": uses, "documents": res.uses("ramp0", per="document")[["n", "n_words", "period", "speaker"]]}


@pytest.fixture(scope="module")
def res():
    return fit()


def test_r_was_given_these_tables(res):
    for name, table in tables(res).items():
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


if __name__ == "__main__":
    for name, table in tables(fit()).items():
        table.round(6).to_csv(FOLDER / f"{name}.csv", index=False, overwrite=True)
