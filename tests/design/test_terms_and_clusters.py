"""Advice where a term is an attribute of the clusters, as a bloc is of countries."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import design_of

import socembed as se
from socembed.design.checks import check_estimable, design_notes
from socembed.design.clusters import group_by
from socembed.inference.clusters import _cautions

COUNTRY = np.arange(400) // 10
PANEL = pd.DataFrame(
    {"country": [f"c{i}" for i in COUNTRY], "bloc": np.where(COUNTRY % 2, "east", "west"), "year": np.arange(400) % 10}
).assign(era=lambda panel: np.where(panel["year"] < 5, "early", "late"), code=COUNTRY, size=COUNTRY // 2 * 1.5)


def notes(right, data=PANEL, cluster=("country",)):
    design, clusters = design_of(f"text ~ {right}", data), group_by(data, cluster)
    return " ".join(design_notes(design) + [note for t in design.terms for note in _cautions(design, t, clusters)])


@pytest.mark.parametrize(
    ("right", "advice"),
    [
        ("bloc + country + era", "'text ~ bloc + era' with cluster='country'"),
        ("C(code) + bloc * year", "'text ~ bloc + year + bloc:year' with cluster='code'"),
        ("bloc + era / country", "'text ~ bloc + era' with cluster='country'"),
        ("size + country", "'text ~ size' with cluster='country'"),
    ],
)
def test_a_refusal_says_what_to_fit_and_that_can_be_fitted(right, advice):
    with pytest.raises(se.SocembedError, match=rf"Each \S+ has one value of .*fit {re.escape(advice)}"):
        check_estimable(design_of(f"text ~ {right}", PANEL))
    check_estimable(design_of(advice.split("'")[1], PANEL))


def test_few_groups_are_not_proposed_as_clusters():
    with pytest.raises(se.SocembedError, match="Drop one of them"):
        check_estimable(design_of("text ~ bloc + C(part)", PANEL.assign(part=COUNTRY % 4)))


@pytest.mark.parametrize(
    ("right", "term", "instead"),
    [("bloc / country", "bloc:country", "text ~ bloc"), ("country + era", "country", "text ~ era")],
)
def test_a_term_whose_levels_are_the_clusters_is_named(right, term, instead):
    assert re.search(f"term {term} cannot be told from the clusters.* fit {instead} and keep", notes(right))
    assert "told from" not in notes(right, cluster=["year"]) + notes(instead.removeprefix("text ~ "))


def test_a_term_that_fixed_effects_leave_to_a_few_changes_is_named():
    def with_changes(n):
        return PANEL.assign(bloc=PANEL["bloc"].mask((PANEL["code"] < 2 * n) & (PANEL["year"] > 4), "east"))

    said = notes("bloc + country", with_changes(2))
    assert re.search("bloc varies within only 2 of the 40 levels.*fit text ~ bloc with cluster='country'", said)
    assert "varies within" not in notes("bloc + country", with_changes(15)) + notes("bloc + era", with_changes(2))
