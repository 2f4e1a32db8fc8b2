import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from helpers import quick_fit

import socembed as se
from socembed.report.summary import significance_code

NASTY = ["<script>x</script>", "$a_b$&#%{}~^\\input", "[x]", '*|"`', "esc\x1b[0m\n"]
LONG = "\u00e6" * 70


@pytest.fixture(scope="module")
def nasty(topical):
    swaps = dict(zip(["cell", "ship", "sea0", "sea1", "sea2", "sea3"], [*NASTY, LONG], strict=True))
    tokens = [[swaps.get(word, word) for word in text.split()] for text in topical["text"]]
    data = topical.assign(text=tokens, **{"<b>&_": topical["group"].map({"a": "<i>50%", "b": "x$"})})
    with pytest.warns(se.SocembedWarning, match="colour codes|HTML tags"):
        return quick_fit("text ~ `<b>&_`", data).summary(rows=100, kinds=None)


def test_the_summary_gives_the_facts(fitted):
    text = " ".join(str(fitted.summary(top=50, correction="holm", alpha=0.01)).split())
    significant = fitted.drift("group", top=50, correction="holm", alpha=0.01)["significant"].sum()
    for fact in [
        "120 used, 0 dropped",
        "Tokens: 36,000",
        "Vocabulary: 74 words",
        "era: factor, 3 levels, reference early",
        "Clusters: 40, by author",
        "Method: bbp",
        "converged (10 epochs",
        "Test: robust",
        "Holm family-wise error rate, alpha = 0.01",
        "Family size: group 50; era 50",
        f"Drift by group: {significant} of 50 words significant",
        "Signif. codes",
    ]:
        assert fact in text
    assert "No cluster was given" not in text


def test_showing_fewer_rows_changes_no_number(fitted):
    short, long = (fitted.summary(rows=rows).tables[0].to_numpy().tolist() for rows in (1, 20))
    assert (short[0][0], short[0][6]) == ("cell", "***")
    assert (short, len(long)) == (long[:1], 20)


def test_the_text_fits_100_columns_and_loses_no_character(nasty):
    text = str(nasty)
    assert max(map(len, text.splitlines())) <= 100
    assert text.count("\u00e6") == sum(cell.count("\u00e6") for cell in nasty.tables[0].to_numpy(str).flat) > 0


def test_the_clusters_are_named_with_the_reason(topical):
    chosen = dict(quick_fit("text ~ group + era", topical).summary().facts)["Clusters"]
    assert chosen.startswith("author (40) for group, chosen since documents that share one")
    assert "rows count as independent for era" in chosen
    unknown = dict(quick_fit("text ~ group", topical.drop(columns="author")).summary().facts)["Clusters"]
    assert "add a column of authors" in unknown


@pytest.mark.parametrize(("p", "code"), [(0.001, "***"), (0.002, "**"), (0.05, "*"), (0.07, "."), (0.2, "")])
def test_codes_follow_r(p, code):
    assert significance_code(p) == code


def test_words_stay_text_in_html_and_in_a_terminal(nasty):
    tags, text, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), text.append
    parser.feed(nasty._repr_html_())
    assert not tags & {"script", "b", "i"}
    assert all(word in "".join(text) for word in [*NASTY[:4], "<b>&_", "<i>50%"])
    assert "\x1b" not in str(nasty)


def test_words_stay_text_in_latex(nasty):
    latex = nasty.as_latex()
    assert r"\textless{}script\textgreater{}" in latex
    assert r"\$a\_b\$\&\#\%\{\}\textasciitilde{}\textasciicircum{}\textbackslash{}input" in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles_and_fits_the_page(nasty, tmp_path):
    (tmp_path / "s.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{nasty.as_latex()}\end{{document}}")
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "s.tex"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout.decode(errors="replace")
    assert b"Overfull" not in done.stdout
