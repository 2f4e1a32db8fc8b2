"""The rule that chooses clusters, on tables alone. Whether some groups' texts differ is given."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import design_of
from hypothesis import given
from hypothesis import strategies as st

from socembed.design.clusters import Grouping
from socembed.design.hypotheses import build_hypothesis
from socembed.design.levels import term_levels
from socembed.design.table import InputTable
from socembed.inference.choice import Comparison, choose_clusters
from socembed.inference.covariance import joint_variance
from socembed.inference.groupings import groupings_in


def comparison(right, data):
    """Of the formula's last term."""
    design = design_of(f"text ~ {right}", data)
    term = design.terms[-1]
    return Comparison(design.cells, build_hypothesis(design, term), term_levels(design, term).codes)


def chosen(right, data, differ=True, is_rich=True):
    texts = SimpleNamespace(differ=lambda *_: differ, is_rich=is_rich, added_variance=lambda own, _: np.zeros(len(own)))
    return choose_clusters(comparison(right, data), groupings_in(InputTable(data)), texts)


def halves(groups, rng):
    codes = pd.factorize(groups)[0]
    return np.array(["a", "b"])[rng.permutation(codes.max() + 1) % 2][codes]


def panel(seed):
    """3,000 speeches by 120 members in 60 years, with three debates a year, and columns that mean nothing."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"member": rng.integers(120, size=3000), "debate": rng.integers(180, size=3000)})
    noise = {f"noise_{n}": rng.integers(n, size=3000) for n in (3, 20, 200)}
    year = 1950 + data["debate"] // 3
    return data.assign(year=year, decade=year // 10 * 10, id=np.arange(3000), **noise), rng


@given(st.integers(0, 10**6))
def test_the_factor_is_the_growth_of_a_coefficients_variance_if_a_groups_documents_are_alike(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=40), "other": rng.normal(size=40), "group": rng.integers(7, size=40)})
    weights = np.linalg.pinv(np.column_stack([np.ones(40), data["other"], data["x"]]))[2]
    alike = np.equal.outer(data["group"].to_numpy(), data["group"].to_numpy())
    factor = comparison("other + x", data).factor(Grouping.of("group", data["group"]))
    assert factor == pytest.approx(weights @ alike @ weights / (weights @ weights), rel=1e-6)


@pytest.mark.parametrize("right", ["label", "C(decade) + label"])
@pytest.mark.parametrize("unit", ["member", "debate", "year", "id"])
def test_it_finds_the_groups_that_were_labelled(unit, right):
    """Chance may add a grouping to a few labellings, since the rule looks at many."""
    found = []
    for seed in range(10):
        data, rng = panel(seed)
        found.append(chosen(right, data.assign(label=halves(data[unit], rng))).columns)
    assert found.count([] if unit == "id" else [unit]) >= 9


def test_defectors_misspelled_ids_and_an_index_do_not_hide_the_authors():
    data, rng = panel(0)
    label = np.where(rng.random(3000) < 0.1, "a", halves(data["member"], rng))
    names = data["member"].map("member {}".format)
    data = data.assign(label=label, member=names.mask(rng.random(3000) < 0.3, names.str.upper() + " "))
    for table in (data, data.set_index("member")):
        assert [(way.column, way.size) for way in chosen("label", table).named] == [("member", 120)]


def test_time_is_clustered_by_years_and_by_authors_who_serve_for_a_while():
    data, rng = panel(0)
    assert chosen("C(decade)", data).columns == ["year"]
    careers = data.assign(member=2 * (data["year"] - 1950) + rng.integers(30, size=3000))
    assert chosen("C(decade)", careers).columns == ["year", "member"]


DATES = {
    "date": lambda dates: dates,
    "zoned": lambda dates: dates.dt.tz_localize("Asia/Tokyo"),
    "objects": lambda dates: dates.dt.date,
    "period": lambda dates: dates.dt.to_period("D"),
    "text": lambda dates: dates.astype(str),
    "one unknown": lambda dates: dates.astype(str).mask(dates.index == 0, "unknown"),
    "american": lambda dates: dates.dt.strftime("%m/%d/%Y"),
    "in words": lambda dates: dates.dt.strftime("%d %B %Y").astype("category"),
    "number": lambda dates: dates.dt.strftime("%Y%m%d").astype(int),
    "seconds": lambda dates: (dates - pd.Timestamp("1970")).dt.total_seconds(),
}


@pytest.mark.parametrize("form", DATES)
def test_dates_are_cut_to_years(form):
    data, rng = panel(0)
    dates = pd.to_datetime((data["year"] + 30).astype(str)) + pd.to_timedelta(rng.integers(365, size=3000), "D")
    table = pd.DataFrame({"date": DATES[form](dates), "label": halves(data["year"], rng)})
    assert chosen("label", table).columns == ["year(date)"]


def test_labels_in_runs_are_clustered_by_run_or_have_no_test():
    years = np.repeat(np.arange(1800, 2000), 3)
    data = pd.DataFrame({"year": years, "label": np.where(years // 5 % 2, "a", "b")})
    assert [(way.column, way.size) for way in chosen("label", data).named] == [("runs of year", 40)]
    assert chosen("label", data.assign(year=data["year"].mask(data.index == 0))).columns == ["runs of year"]
    assert chosen("label", data[:150]).too_few.size == 10


def test_a_few_groups_matter_only_if_their_texts_differ():
    data, rng = panel(0)
    for n_regions, column in [(10, "member"), (20, "region")]:
        regions = data.assign(region=data["member"] % n_regions, label=halves(data["member"] % n_regions, rng))
        alike, different = (chosen("label", regions, differ) for differ in (False, True))
        assert (alike.columns, alike.too_few) == (["member"], None)
        assert (different.columns, different.too_few is not None) == ([column], n_regions == 10)


def test_a_few_groups_give_way_to_the_rows_only_if_there_are_words_enough_to_tell():
    data = pd.DataFrame({"batch": np.arange(400) % 20, "label": np.where(np.arange(400) % 2, "a", "b")})
    assert chosen("label", data, differ=False).columns == []
    assert chosen("label", data).columns == chosen("label", data, differ=False, is_rich=False).columns == ["batch"]


def test_one_prolific_author_does_not_make_many_authors_few():
    author = np.maximum(np.arange(2000) // 4 - 250, 0)
    found = chosen("label", pd.DataFrame({"author": author, "label": np.where(author % 2, "a", "b")}))
    assert (found.columns, found.too_few) == (["author"], None)


def test_columns_that_cannot_be_groups_are_passed_over():
    data, rng = panel(0)
    odd = {"lists": [[1]] * 3000, "empty": None, "constant": 1, "share": rng.random(3000), "huge": [2**70] * 3000}
    data = data.assign(label=halves(data["member"], rng), **odd)
    twice = pd.concat([data, data[["member"]]], axis=1).set_index([data["year"], data["year"]])
    assert chosen("label", data).columns == chosen("label", twice).columns == ["member"]


def test_two_columns_add_their_variances_and_never_give_less_than_one():
    by_first, by_second, by_both = np.array([[3.0, 3.0, np.nan], [2.0, 2.0, 2.0], [1.0, 4.0, 1.0]])
    assert joint_variance([by_first, by_second, by_both]).tolist() == [4, 3, 2]


def test_the_factor_of_equal_groups_within_levels_is_their_size_whatever_the_degrees_of_freedom():
    found = comparison("party", pd.DataFrame({"party": np.repeat(list("abcd"), 30)}))
    assert found.df == 3
    assert [found.factor(Grouping(None, np.arange(120) // size)) for size in (1, 5)] == pytest.approx([1, 5])
