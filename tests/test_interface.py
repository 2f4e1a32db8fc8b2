"""What holds for every public call."""

import inspect
import re
import signal

import numpy as np
import pytest
from mutations import MUTATIONS, ROOT

import socembed as se
from socembed.report.layout import Summary
from socembed.report.pages import Report

AXIS = (["law0", "law1", "law2"], ["farm0", "farm1", "farm2"])
INTERVALS = {
    "drift": lambda res, **level: res.drift("group", words=["law0"], **level),
    "robustness": lambda res, **level: res.robustness("law0", "group", windows=[], dims=[], **level),
    "compare": lambda res, **level: res.compare("cell", "law0", **level),
    "similarity": lambda res, **level: res.similarity("cell", "law0", by="group", **level),
    "project": lambda res, **level: res.project(["cell"], AXIS, by="group", **level),
    "curve": lambda res, **level: res.curve("law0", "year", **level).dropna(subset="estimate"),
    "rate": lambda res, **level: res.rate("law0", "era", **level),
    "keywords": lambda res, **level: res.keywords("group", words=["law0"], **level),
    "gap": lambda res, **level: res.gap("law0", "group", by="year > 1950", **level),
    "trajectory": lambda res, **level: res.trajectory("law0", "group", baseline="a", **level).tail(1),
    "association": lambda res, **level: res.association((["cell"], ["ship"]), AXIS, by="group", **level),
    "contrast_neighbors": lambda res, **level: res.contrast_neighbors("cell", "group", k=2, **level),
    "cooccurrence": lambda res, **level: res.cooccurrence(words=["cell"], contexts=["law0"], **level),
    "shares": lambda res, **level: res.senses("cell", k=2).shares("era", **level),
}


def public_calls():
    for module in (se, se.datasets, se.studies):
        for name in module.__all__:
            if inspect.isfunction(value := getattr(module, name)):
                yield name, value
    for kind in (se.Results, se.Senses, se.Table, Summary, Report):
        for name, value in vars(kind).items():
            if inspect.isfunction(value) and not name.startswith("_"):
                yield f"{kind.__name__}.{name}", value


@pytest.mark.parametrize(("name", "call"), dict(public_calls()).items())
def test_a_docstring_has_every_parameter_the_result_and_an_example(name, call):
    _, *parts = re.split(r"^(\w[\w ]*)\n-+\n", inspect.getdoc(call), flags=re.MULTILINE)
    sections, signature = dict(zip(parts[::2], parts[1::2], strict=True)), inspect.signature(call)
    headings = re.findall(r"^\S[^:\n]*", sections.get("Parameters", ""), re.MULTILINE)
    assert set(re.findall(r"\w+", " ".join(headings))) == set(signature.parameters) - {"self"}
    assert ("Returns" in sections) == (signature.return_annotation is not None)
    assert ">>>" in sections["Examples"]


@pytest.mark.parametrize("name", INTERVALS)
def test_a_lower_confidence_level_gives_a_narrower_interval(fitted, name):
    wide, narrow = (INTERVALS[name](fitted, conf_level=level).filter(regex="_(low|high)$") for level in (0.99, 0.8))
    widths = [table.to_numpy(float)[:, 1::2] - table.to_numpy(float)[:, ::2] for table in (wide, narrow)]
    assert widths[0].size > 0
    np.testing.assert_array_less(widths[1], widths[0])
    with pytest.raises(se.SocembedError, match="conf_level=95 must be a number between 0 and 1"):
        INTERVALS[name](fitted, conf_level=95)


def test_every_call_that_returns_an_interval_takes_its_level():
    giving = {name: call for name, call in public_calls() if re.search("`(conf|change)_low`|interval", call.__doc__)}
    assert len(giving) >= len(INTERVALS)
    assert [name for name, call in giving.items() if "conf_level" not in inspect.signature(call).parameters] == []


def test_the_formulas_that_make_mutations_breaks_are_still_there():
    for (source, _), faults in MUTATIONS.items():
        for right, _ in faults:
            assert (ROOT / "socembed" / source).read_text("utf-8").count(right) == 1, right


@pytest.mark.parametrize(
    ("slip", "right"),
    [
        ('res.drift("cell", "group")', r"res.drift\('decade', words=\["),
        ('res.drift(word="cell")', "Did you mean 'words'"),
        ('res.drift("cell")', r"drift\(words=\['cell'\]\)"),
        ('res.explain("cell")', r"res.explain\('tax', 'party'"),
        ("res.neighbours", "Did you mean 'neighbors'"),
        ('res.senses("cell", k=2).label()', r"senses.label\(sheet\)"),
        ('se.fit(data, "text ~ group")', "formula comes first"),
        ('se.fit("texts.csv", "text ~ group")', "formula comes first"),
        ('se.write_csv(res.summary(top=3), "summary.csv")', r"res.drift\(\)"),
        ('se.fit("text ~ s(year)", data)', r"ns\(year, df=4\)"),
        ('se.fit("text ~ i(year)", data)', r"factor\(year\)"),
    ],
)
def test_a_slip_names_the_right_call(fitted, topical, slip, right):
    with pytest.raises(se.SocembedError, match=right):
        eval(slip, {"se": se, "res": fitted, "data": topical})


def test_a_quiet_fit_stays_quiet_and_a_stop_takes_one_line(fitted, capsys, monkeypatch):
    monkeypatch.setattr("socembed.results.LONG", 0)
    fitted.summary(top=5)
    assert capsys.readouterr().err == ""
    fitted.summary(top=5, progress=True)
    assert "Testing words" in capsys.readouterr().err
    with pytest.raises(KeyboardInterrupt) as stop:
        se.fit("text ~ 1", {"text": ["a b"]}, tokenizer=lambda text: signal.raise_signal(signal.SIGINT), progress=False)
    assert len(stop.value._render_traceback_()) == 1
