"""The report and the methods paragraph."""

import html
import re
from pathlib import Path

import pytest
from helpers import quick_fit

import socembed as se
from socembed.cli import main

SCRIPT, TEMPLATE = "<script>alert(1)</script>", "{{7*7}}"


@pytest.fixture(scope="module")
def data(few_words):
    tokens = few_words["text"].str.replace("cell", TEMPLATE).str.replace("law0", SCRIPT).str.split()
    group = few_words["group"].map({"a": SCRIPT, "b": "x" * 30})
    return few_words.assign(text=tokens, group=group).rename(index="person{}@example.org".format)


@pytest.fixture(scope="module")
def res(data):
    return quick_fit("text ~ group + year", data, repair=False, cluster=["author", "year"])


@pytest.fixture(scope="module")
def report(res):
    return res.report(rows=3)


@pytest.mark.parametrize("width", [390, 1280])
def test_a_reader_searches_sorts_and_follows_a_row_without_a_network(page, report, tmp_path, width):
    report.save(tmp_path / "report.html")
    page.context.set_offline(True)
    page.set_viewport_size({"width": width, "height": 800})
    page.on("dialog", lambda dialog: page.errors.append("a script ran"))
    page.goto((tmp_path / "report.html").as_uri())
    table = page.locator("table.words").first
    table.get_by_role("button", name="Change").press("Enter")
    changes = list(map(float, table.locator("td[data-heading=Change]").all_text_contents()))
    assert changes == sorted(changes)
    assert table.locator("a").last.inner_text() == TEMPLATE
    page.get_by_role("searchbox").fill("7*7")
    assert table.locator("tbody tr:visible").count() == 3  # it stands near the other two
    page.get_by_role("searchbox").fill(f"{max(changes):.2f}")
    assert table.locator("tbody tr:visible").count() == 1
    page.keyboard.press("Tab")
    while page.evaluate("document.activeElement.tagName") != "A":
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    article = page.locator("article:target")
    assert article.locator("h2 bdi").inner_text() == TEMPLATE
    assert 0 <= article.bounding_box()["y"] + 1 < 100
    assert SCRIPT in "".join(article.locator("blockquote").all_inner_texts())
    assert f"In the texts: {SCRIPT}" in article.inner_text()
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0) && document.images.length") >= 6
    cut_off = (
        "e => e.getBoundingClientRect().right > innerWidth || (e.clientWidth && e.scrollWidth > e.clientWidth + 1)"
    )
    assert page.evaluate(f"[...document.querySelectorAll('main *')].filter({cut_off}).map(e => e.outerHTML)") == []
    assert page.errors == []


def test_in_a_notebook_its_links_stay_in_its_frame(page, report):
    page.set_content(report._repr_html_())
    frame = page.frame_locator("iframe")
    frame.locator("table.words td[data-heading=Change]").first.click()
    assert frame.locator("article:target h2 bdi").inner_text() == TEMPLATE
    assert page.errors == []


def test_its_numbers_are_those_of_the_calls_that_it_names(res, report):
    checked = set()
    for text, call in re.findall(r'(.*?)<p class="call"><code>(.*?)</code>', report.html, re.DOTALL):
        text, name = html.unescape(text), call.partition("(")[0]
        if name.startswith("res.plot_"):
            continue
        found = eval(html.unescape(call))
        checked.add(name)
        if name == "res.examples":
            assert all(
                passage in re.sub("</?mark>", "", text)
                for passage in found["passage"].str.replace(r"\[\[|\]\]", "", regex=True)
            )
        elif name == "res.explain":
            assert re.findall(r'"n" class="number"><bdi>([\d,]+)', text) == found["n"].map("{:,}".format).tolist()
        elif name in ("res.summary", "res.robustness"):
            rows = [row for table in getattr(found, "tables", [found]) for row in table.itertuples()]
            expected = [f"[{row.change_low:z.2f}, {row.change_high:z.2f}]" for row in rows]
            assert re.findall(r"<bdi>(\[.*?\])", text) == expected
    assert checked >= {"res.summary", "res.anova", "res.typical", "res.explain", "res.robustness", "res.examples"}


def test_without_quotations_it_has_no_passage_label_or_cluster(res, data):
    with pytest.warns(se.SocembedWarning, match="author 3"):
        named = quick_fit("text ~ group", data, repair=False, stopwords=["author 3"])
    assert "author 3" in named.report(["ship"]).html
    page = named.report([{"both": ["ship", TEMPLATE]}], quotations=False).html
    assert "both" in page
    assert not re.search(r"uthor \d|example\.org|<blockquote|(\w+\d ){3}", page)
    with pytest.raises(se.SocembedError, match="cannot hide"), pytest.warns(se.SocembedWarning):
        res.update(". ~ author").report(quotations=False)


def test_the_command_reports_on_a_corpus_or_on_a_saved_model(few_words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    few_words.to_csv("texts.csv", index=False)
    quick_fit("text ~ group", few_words).save("model")
    for arguments in (["text ~ group", "texts.csv", "--dim", "4"], ["model", "--data", "texts.csv"], ["model"]):
        assert main(["report", *arguments, "--words", "cell", "-o", "out.html"]) == 0
        assert ("<blockquote" in Path("out.html").read_text("utf-8")) == (len(arguments) > 1)
    said = capsys.readouterr()
    assert str(tmp_path / "out.html") in said.out
    assert "only the summary" in said.err
    assert main(["report", "model", "--data", "texts.csv", "-o", "texts.csv", "--overwrite"]) == 1


def test_the_methods_are_those_of_this_fit(fitted, topical):
    plain, fuller = fitted.methods(), fitted.methods(analyses=["curve", "gap"])
    assert ("Bell, R. M." in plain, "Bell, R. M." in fuller, fuller.count("CR2")) == (False, True, 1)
    for part in (
        "120 documents of 36,000 words",
        "author (40 clusters)",
        "74 most frequent",
        "Benjamini, Y.",
        "Han, R.",
    ):
        assert part in plain
    data = topical.assign(w=1 + topical.index % 3, era=topical["era"].mask(topical.index == 0))
    options = {
        "weights": "w",
        "duplicates": "keep",
        "stopwords": ["art0"],
        "window": 2,
        "method": "alc",
        "vectors": fitted,
    }
    other = se.fit("text ~ era", data, cluster=None, progress=False, **options)
    text = other.methods(["cell"], correction="holm", alpha=0.01, min_change=0.1)
    present = ["119 documents", "dropped 1 further row", "2 words on each side", "pretrained", "weights 'w'", "Holm"]
    present += ["taken as independent", "1 named word", "at most 0.1", "1 stop word", "Rodriguez, P."]
    assert [part for part in present if part not in text] == []
    assert [part for part in ("Benjamini", "Han", "copies", "clustered by", "fixed rule") if part in text] == []
