import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import design_of

import socembed as se
from socembed.design.cells import least_squares, treatment_matrix
from socembed.design.checks import check_estimable, design_notes
from socembed.design.columns import usable_rows
from socembed.design.hypotheses import with_intercept
from socembed.formula.terms import parse_formula


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    year = rng.integers(1900, 1960, 200).astype("int16")
    columns = {"year": year, "decade": year // 10 * 10, "party": rng.choice(["Lab", "Con", "Lib"], 200)}
    return pd.DataFrame(columns | {"vote share": rng.random(200), "age.group": rng.choice(["x", "y"], 200)})


def rows(design):
    return design.cells.matrix[design.cells.of_document]


@pytest.mark.parametrize(
    ("right", "labels", "rank"),
    [
        ("1", [], 1),
        ("party + decade", ["party", "decade"], 4),
        ("party + C(decade)", ["party", "C(decade)"], 8),
        ("factor(decade) - 1", ["factor(decade)"], 6),
        ("party * age.group", ["party", "age.group", "party:age.group"], 6),
        ("party:age.group", ["party:age.group"], 6),
        ("(party + year)^2", ["party", "year", "party:year"], 6),
        ("`vote share` + C(age.group)", ["`vote share`", "C(age.group)"], 3),
        ("bs(`vote share`, df=4)", ["bs(`vote share`, df=4)"], 5),
        ("cr(year, df=3)", ["cr(year, df=3)"], 4),
        ("ns(year, 3)", ["ns(year, 3)"], 4),
        ("poly(year, 2, raw=TRUE)", ["poly(year, 2, raw=TRUE)"], 3),
        ("np.log(year) + I(year > 1930)", ["np.log(year)", "I(year > 1930)"], 3),
        ("C(year // 20)", ["C(year // 20)"], 3),
        ("C(party, contr.sum)", ["C(party, contr.sum)"], 3),
        (". - year - decade - `vote share`", ["party", "age.group"], 4),
    ],
)
def test_terms_keep_their_spelling_and_have_the_rank_that_r_gives(data, right, labels, rank):
    design = design_of(f"text ~ {right}", data)
    assert [term.label for term in design.terms] == labels
    assert np.linalg.matrix_rank(with_intercept(rows(design)), tol=1e-6) == rank


def test_a_caret_is_a_power_and_small_integers_do_not_overflow(data):
    squares = data["year"].astype(float) ** 2
    expected = (squares - squares.mean()) / (2 * squares.std(ddof=0))
    np.testing.assert_allclose(rows(design_of("text ~ I(year^2)", data))[:, 0], expected)


@pytest.mark.parametrize("dtype", [object, "str", "string", "category"])
def test_text_dtypes_give_one_design(data, dtype):
    changed = design_of("text ~ party", data.astype({"party": dtype}))
    np.testing.assert_array_equal(rows(changed), rows(design_of("text ~ party", data)))


@pytest.mark.parametrize(
    "term",
    [
        'C(party, Treatment("Lib"))',
        "C(party, contr.treatment(base='Lib'))",
        "relevel(factor(party), ref='Lib')",
        "factor(party, levels=c('Lib', 'Lab', 'Con'))",
    ],
)
def test_a_reference_level_is_reported_and_changes_nothing(data, term):
    design = design_of(f"text ~ {term}", data)
    assert design.describe(design.find_term("party")) == "factor, 3 levels, reference Lib"
    np.testing.assert_array_equal(rows(design), rows(design_of("text ~ party", data)))


def test_unused_categories_are_dropped(data):
    party = pd.Categorical(data["party"], ["Whig", "Lab", "Con", "Lib"])
    design = design_of("text ~ party", data.assign(party=party))
    assert design.describe(design.terms[0]) == "factor, 3 levels, reference Lab"


def test_a_trend_with_few_integers_points_to_c(data):
    design = design_of("text ~ decade + year", data)
    assert ["write C(" in design.describe(term) for term in design.terms] == [True, False]


def test_dates_are_a_trend(data):
    dated = data.assign(date=pd.to_datetime(data["year"].astype(str)))
    design = design_of("text ~ date", dated)
    np.testing.assert_allclose(rows(design), rows(design_of("text ~ year", data)), atol=1e-3)
    assert design.cells_at({"date": "1950"}).matrix == pytest.approx(design.cells_at({"date": 1950}).matrix)


@pytest.mark.parametrize("term", ["center(year)", "bs(year, df=4)", "cr(year, df=3)", "poly(year, 2)", "C(year)"])
def test_new_values_are_coded_as_the_data_was(data, term):
    design = design_of(f"text ~ {term}", data)
    np.testing.assert_allclose(design.cells_at({"year": data["year"][7]}).matrix, rows(design)[[7]], atol=1e-12)


def test_binned_cells_keep_the_mean_row(data):
    design = design_of("text ~ `vote share` * party", data)
    coarse = design.coarse_cells
    assert len(coarse.sizes) <= 32 * 3 < len(design.cells.sizes)
    np.testing.assert_allclose(coarse.sizes @ coarse.matrix, rows(design).sum(axis=0), atol=1e-10)


@pytest.mark.parametrize(
    ("at", "message"),
    [
        ({"party": "Whig"}, "not a level of party.*'Con', 'Lab', 'Lib'"),
        ({"patry": "Lab"}, "Did you mean 'party'"),
        ({"party": ["Lab", "Con"]}, "one value"),
        ({"year": "soon"}, "needs a number"),
        ("Lab", "takes a dict"),
    ],
)
def test_bad_at(data, at, message):
    with pytest.raises(se.SocembedError, match=message):
        design_of("text ~ party + year", data).cells_at(at)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("text ~ decad", "Did you mean 'decade'"),
        ("text ~ bs(yaer, df=4)", "Did you mean 'year'"),
        ("txt ~ party", "Did you mean 'text'"),
        ("party", "one column of text, then ~"),
        ("text ~ party +", "misplaced"),
        ("text ~ party year", "misplaced"),
        ("text ~ C(party", "never closes"),
        ("text ~ year + (1 | party)", "cluster="),
        ("text ~ text", "cannot be a covariate"),
        ("text ~ log(year - 1930)", "infinite or undefined"),
        ("text ~ log(party)", "holds categories"),
        ("text ~ I(year - year.mean())", "not available"),
        ("text ~ I(__import__('os').getcwd() + party)", "not available"),
        ("text ~ I((year).mean())", "not available"),
        ("text ~ C(party, Treatment('Whig'))", "not a level"),
        ("text ~ C(party, levels=['Lab', 'Con'])", "leaves out 'Lib'"),
        ("text ~ I(year > 0)", "only one level"),
        ("text ~ I(year * 0)", "only one value"),
    ],
)
def test_bad_formulas(data, formula, message):
    with pytest.raises(se.SocembedError, match=message):
        design_of(formula, data)


def test_confounded_terms_are_named_and_bystanders_are_not(data):
    with pytest.raises(se.SocembedError, match=r"term decade is fully confounded with C\(decade\):"):
        check_estimable(design_of("text ~ party + decade + C(decade)", data))


def test_one_mask_counts_each_row_once():
    data = pd.DataFrame({"text": [None, "a", "b", "c", "d"], "x": [None, np.nan, 1, 2, 3], "g": [*"ab c", "NA"]})
    keep, dropped = usable_rows(data, "text", ["x", "g"], "drop")
    assert keep.tolist() == [False, False, False, True, True]
    assert dropped == {"missing text": 1, "missing x": 1, "missing g": 1}


def test_notes_on_weak_designs(sotu, data):
    (note,) = {note[:12] for note in design_notes(design_of("text ~ decade + party", sotu)) if not note.quotes_user}
    assert note == "Poor overlap"
    assert design_notes(design_of("text ~ party * age.group", data)) == []


@pytest.mark.parametrize("explained", [0.79, 0.81])
def test_overlap_is_poor_where_the_other_terms_explain_four_fifths(explained):
    x, noise = np.tile([[1, 1, -1, -1], [1, -1, 1, -1]], 5)
    data = pd.DataFrame({"x": x, "z": np.sqrt(explained) * x + np.sqrt(1 - explained) * noise})
    assert len(design_notes(design_of("text ~ x + z", data))) == (2 if explained > 0.8 else 0)


def test_a_factor_is_scaled_so_that_two_levels_are_at_distance_one(data):
    cells = design_of("text ~ party", data).cells
    assert np.linalg.norm(cells.matrix[0] - cells.matrix[1]) == pytest.approx(1)


@pytest.mark.parametrize("term", ["year", "bs(year, df=4)"])
def test_numbers_are_centred_and_their_variances_sum_to_a_quarter(data, term):
    coded = rows(design_of(f"text ~ {term}", data))
    covariance = np.atleast_2d(np.cov(coded.T, ddof=0))
    np.testing.assert_allclose(coded.mean(axis=0), 0, atol=1e-12)
    np.testing.assert_allclose(covariance, np.eye(len(covariance)) / (4 * len(covariance)), atol=1e-12)


def test_treatment_coefficients_are_those_of_least_squares(data):
    design = design_of("text ~ party * year", data)
    first = data.iloc[design.cells.first_documents].assign(
        y=np.random.default_rng(0).normal(size=len(design.cells.sizes))
    )
    expected = smf.wls("y ~ party * year", first, weights=design.cells.sizes).fit().params
    found = least_squares(treatment_matrix(design), design.cells.sizes, first[["y"]].to_numpy())[0]
    pd.testing.assert_series_equal(found, expected, check_names=False)


def test_a_sum_of_many_terms_is_no_deep_nesting():
    columns = pd.DataFrame(columns=["text", *(f"x{i}" for i in range(990))])
    assert len(parse_formula(f"text ~ {' + '.join(columns.columns[1:])}", columns).terms) == 990
