import itertools
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pytest
from helpers import quick_fit

import socembed as se
from socembed.report.plots.canvas import axes, finish

ODD = r"$\nope{$"
PLOTS = {
    "drift": lambda res, ax: res.plot_drift(words=[ODD, "ship", "sea1"], ax=ax),
    "similarity": lambda res, ax: res.plot_similarity("law1", [ODD, "sea1"], by="group", ax=ax),
    "rank": lambda res, ax: res.plot_similarity(ODD, "law1", by="year", rank=True, ax=ax),
    "neighbors": lambda res, ax: res.plot_neighbors("law1", by="group", k=12, ax=ax),
    "graph": lambda res, ax: res.plot_graph([ODD, "sea1", "art1", "war1"], keep=0.3, ax=ax),
    "projection": lambda res, ax: res.plot_projection([ODD, "ship"], (["law1"], ["farm1"]), by="group", ax=ax),
    "curve": lambda res, ax: res.plot_curve(ODD, "year", group="group", ax=ax),
    "rate": lambda res, ax: res.plot_rate([ODD, "ship"], "year", group="group", ax=ax),
    "keywords": lambda res, ax: res.plot_keywords("group", words=[ODD, "ship", "sea1"], ax=ax),
    "gap": lambda res, ax: res.plot_gap([ODD, "ship"], "group", by="era", ax=ax),
    "trajectory": lambda res, ax: res.plot_trajectory([ODD, "ship"], "era", baseline="early", ax=ax),
    "association": lambda res, ax: res.plot_association(([ODD], ["ship"]), (["law1"], ["farm1"]), ax=ax),
    "contrast": lambda res, ax: res.plot_contrast_neighbors(ODD, "group", ax=ax),
    "placebo": lambda res, ax: res.plot_placebo("group", n=2, progress=False, ax=ax),
    "loss": lambda res, ax: res.plot_loss(ax=ax),
}


@pytest.fixture(scope="module")
def odd(topical):
    texts = topical["text"].map(lambda text: text.replace("cell", ODD).split())
    return quick_fit("text ~ group + year", topical.assign(text=texts, group=topical["group"] + ODD))


@pytest.fixture(scope="module")
def gibbs():
    return se.fit_pairs(se.datasets.simulate_pairs(5000, n_words=10, dim=2).pairs, dim=2, progress=False)


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("name", PLOTS)
def test_plots_are_labelled_and_their_words_stay_text_and_apart(odd, name, given):
    own = plt.subplots(figsize=(5, 3.5), layout="constrained")[1] if given else None
    ax = PLOTS[name](odd, own)
    ax.figure.canvas.draw()  # would fail on a word that was read as a formula
    assert ax is (own or ax)
    assert len(plt.get_fignums()) == 1
    assert all([ax.get_xlabel(), ax.get_ylabel(), ax.get_title("left")])
    boxes = [text.get_window_extent() for text in [*ax.texts, *ax.get_xticklabels(), ax.xaxis.label, ax.yaxis.label]]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_plots_show_their_tables_numbers(fitted):
    table, ax = fitted.drift("group", sort="change").head(15), fitted.plot_drift("group", kinds=None)
    assert [label.get_text() for label in ax.get_yticklabels()] == table["word"].tolist()
    np.testing.assert_allclose(np.concatenate([line.get_xdata() for line in ax.lines[1:]]), table["change"])
    segments = np.array([segment for lines in ax.collections for segment in lines.get_segments()])
    np.testing.assert_allclose(segments[:, :, 0], table[["change_low", "change_high"]])
    table = fitted.similarity("cell", "law1", by="group")
    for column in ("estimate", "rank"):
        ax = fitted.plot_similarity("cell", "law1", rank=column == "rank")
        np.testing.assert_allclose(ax.lines[0].get_ydata(), table[column])
    words = [word for group in "ab" for word in fitted.neighbors("cell", at={"group": group}, k=5)["word"]]
    assert [text.get_text() for text in fitted.plot_neighbors("cell").texts] == words


def test_chains_and_draws(gibbs):
    table = gibbs.diagnostics().query("quantity == 'cosine'")
    shown = np.array([line.get_ydata() for line in gibbs.plot_trace("cosine").lines])
    assert shown.mean() == pytest.approx(table.loc[table["r_hat"].idxmax(), "value"])
    np.testing.assert_allclose(
        gibbs.plot_draws("w1", dims=(1, 0)).collections[0].get_offsets(), gibbs.draws("w1")[[1, 0]]
    )


def test_a_plot_that_cannot_be_made_says_why(fitted, gibbs):
    for call, message in {
        fitted.plot_trace: "runs no chains",
        gibbs.plot_loss: "plot_trace",
        gibbs.plot_drift: "no covariates",
        lambda: gibbs.plot_draws("w1", dims=(0, 2)): "from 0 to 1",
        lambda: fitted.plot_neighbors("cell", levels="a"): "takes a list",
        lambda: fitted.plot_loss(ax=plt.subplots(2)[1]): "one matplotlib Axes",
    }.items():
        with pytest.raises(se.SocembedError, match=message):
            call()


def test_a_word_keeps_its_style_across_panels_and_differs_from_others_in_grey(fitted):
    _, (left, right) = plt.subplots(1, 2)
    fitted.plot_trajectory(["cell", "ship"], "era", baseline="early", ax=left)
    fitted.plot_trajectory(["ship"], "era", baseline="early", ax=right)
    (cell, ship), (again,) = (ax.get_legend().legend_handles for ax in (left, right))
    assert (ship.get_color(), ship.get_marker()) == (again.get_color(), again.get_marker())
    assert cell.get_color() != ship.get_color()
    assert cell.get_marker() != ship.get_marker()


def test_a_script_gets_a_font_that_has_it_or_a_message():
    with plt.rc_context({"font.family": "DejaVu Serif"}):  # which lacks Hebrew, unlike matplotlib's other fonts
        ax = finish(axes(None), "title", "\u05e9\u05dc\u05d5\u05dd", "y")
        with warnings.catch_warnings(action="error"):
            ax.figure.canvas.draw()
    with pytest.warns(se.SocembedWarning, match="Noto"):
        finish(axes(None), "\U0001e290", "x", "y")  # a letter of the Toto script
