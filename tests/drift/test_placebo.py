import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import binomial_margin
from models.untrained import untrained_fit

import socembed as se
from socembed.drift import placebo
from socembed.drift.placebo import Placebo


def fit(formula, data, **options):
    return untrained_fit(formula, data, dim=8, **options)


@pytest.fixture
def shuffles(monkeypatch):
    """The covariates of each labelling that a placebo tests."""
    frames, build = [], placebo.build_hypothesis
    monkeypatch.setattr(placebo, "build_hypothesis", lambda d, term: frames.append(d.frame) or build(d, term))
    return frames


def test_labels_move_with_whole_clusters_and_other_terms_stay(topical, shuffles):
    res = fit("text ~ group + era", topical, cluster="author")
    assert set(res.placebo("group", n=4, top=5, progress=False)["shuffled_by"]) == {"author"}
    assert len({tuple(frame["group"]) for frame in shuffles} | {tuple(topical["group"])}) == 5
    for frame in shuffles:
        assert frame["era"].tolist() == topical["era"].tolist()
        assert frame.groupby(topical["author"])["group"].nunique().max() == 1
        assert (frame["group"] == "a").sum() == 60


@pytest.mark.parametrize(("n_authors", "block_size", "shuffled_by"), [(40, 1, "document"), (10, 4, "author and era")])
def test_a_term_that_varies_within_clusters_is_permuted_over_all_blocks_of_one_cluster_and_value(
    topical, shuffles, n_authors, block_size, shuffled_by
):
    data = topical.assign(author=np.arange(len(topical)) % n_authors)
    blocks = [data["author"], data["era"]]
    assert set(data.groupby(blocks).size()) == {block_size}
    res = fit("text ~ group + era", data, cluster="author")
    assert set(res.placebo("era", n=4, top=5, progress=False)["shuffled_by"]) == {shuffled_by}
    assert len({tuple(frame["era"]) for frame in [*shuffles, data]}) == 5
    for frame in shuffles:
        assert frame["group"].tolist() == data["group"].tolist()
        assert sorted(frame["era"]) == sorted(data["era"])
        assert frame.groupby(blocks)["era"].nunique().max() == 1
        # Every author had all three eras. Labels cross between authors, so some lose one, yet not all keep just one.
        eras = frame.groupby(data["author"])["era"].nunique()
        assert eras.min() < 3
        assert eras.max() > 1


def test_a_placebo_is_a_refit_with_the_shuffled_labels(topical, shuffles):
    table = fit("text ~ group + era", topical, cluster="author").placebo("group", n=1, progress=False)
    refit = fit("text ~ group + era", topical.assign(group=shuffles[0]["group"]), cluster="author")
    p_values = refit.drift("group")["p_value"]
    assert table["rate"][:3].tolist() == pytest.approx([(p_values < level).mean() for level in (0.05, 0.01, 0.001)])


def test_a_placebo_exposes_a_forgotten_cluster(sotu):
    fits = (fit("text ~ party", sotu.tail(90), cluster=c, max_vocab=500) for c in ("president", None))
    clustered, forgotten = (res.placebo("party", top=100, progress=False).iloc[0] for res in fits)
    assert clustered["rate"] < 0.05 + max(3.5 * clustered["std_error"], binomial_margin(0.05, 20 * 100))
    assert forgotten["shuffled_by"] == "president"
    assert forgotten["rate"] > 0.05 + 3.5 * forgotten["std_error"]


def test_rates_skip_untested_words_and_their_error_is_between_labellings():
    p_values = np.array([[0.0001, 0.5, np.nan], [0.2, 0.5, 0.9], [np.nan] * 3])
    table = Placebo("x", "document", p_values).table()
    expected = pd.DataFrame({"rate": [0.25, 0.25, 0.25, 0.5], "std_error": [0.25, 0.25, 0.25, 0.5], "n_labellings": 2})
    pd.testing.assert_frame_equal(table[expected.columns], expected)


def test_the_plot_shows_the_tables_rates(fitted):
    _, ax = plt.subplots()
    assert fitted.plot_placebo("group", n=3, progress=False, ax=ax) is ax
    drawn = dict(ax.lines[-1].get_xydata())
    assert drawn[0.05] == pytest.approx(fitted.placebo("group", n=3, progress=False)["rate"][0])


def test_an_unknown_term_is_refused(fitted):
    with pytest.raises(se.SocembedError, match="Did you mean 'group'"):
        fitted.placebo("grup")
