"""No text of the user's runs as a formula in a table that we return."""

import inspect

import openpyxl
import pandas as pd
import pytest
from helpers import quick_fit

import socembed as se
from socembed.report.table import Table

AXIS = (["law0", "law1", "law2"], ["farm0", "farm1", "farm2"])
PAIR = ("cell", "group")
# The arguments of each method that returns a table.
ARGUMENTS = {
    **dict.fromkeys(["glance", "drift", "tidy", "vectors", "cooccurrence", "diagnostics", "drift_ranking"], ()),
    **dict.fromkeys(["matches", "neighbors", "examples", "coef", "coef_norms", "draws", "uses"], ("cell",)),
    **dict.fromkeys(["influence", "robustness", "gap", "contrast_neighbors", "explain", "trajectory"], PAIR),
    **dict.fromkeys(["similarity", "compare"], ("cell", "ship")),
    **dict.fromkeys(["change_point", "curve", "lead", "rate"], ("cell", "year")),
    **dict.fromkeys(["placebo", "keywords", "anova", "typical"], ("group",)),
    "project": (["cell"], AXIS),
    "score_documents": (AXIS,),
    "association": ((["cell"], ["ship"]), AXIS),
    "dictionary_ranks": ({"law": ["law*"]},),
}
OPTIONS = {"gap": {"by": "era"}, "placebo": {"n": 2, "top": 3}, "robustness": {"dims": [], "windows": []}}
OPTIONS |= {"trajectory": {"baseline": "a"}, "lead": {"group": "group"}}


def cells(path):
    return [cell for sheet in openpyxl.load_workbook(path) for row in sheet.iter_rows() for cell in row]


@pytest.mark.filterwarnings("ignore::socembed.SocembedWarning")
def test_every_table_has_our_writers(few_words):
    res = quick_fit("text ~ group", few_words)
    linear = se.fit("text ~ group", few_words, method="alc", vectors=res, progress=False)
    pairs = se.datasets.simulate_pairs(500, n_words=5, dim=2).pairs
    drawn = se.fit_pairs(pairs, dim=2, draws=10, warmup=5, progress=False)
    tables = {"data": res.data, "draws": drawn.draws("w0")}
    for name, method in inspect.getmembers(se.Results, inspect.isfunction):
        if inspect.signature(method).return_annotation in (pd.DataFrame, Table) and name not in [*tables, "_each"]:
            tables[name] = method(linear if "coef" in name else res, *ARGUMENTS[name], **OPTIONS.get(name, {}))
    senses = res.senses("cell", k=2)
    for name in ("table", "uses", "examples", "shares", "test"):
        tables[f"senses.{name}"] = own() if inspect.ismethod(own := getattr(senses, name)) else own
    assert tables.keys() > ARGUMENTS.keys()
    assert [name for name, table in tables.items() if not isinstance(table.head(2), Table)] == []


def test_passages_levels_labels_and_names_stay_text(few_words, tmp_path):
    texts = few_words["text"].str.replace("cell", "=3+1 cell").str.split()
    data = few_words.assign(text=texts, group="=" + few_words["group"], **{"=name": "#N/A"}).rename(index="={}".format)
    res = quick_fit("text ~ group", data.rename_axis("=id"))
    tables = [res.examples("cell", width=1, columns=["=name"]), res.senses("cell", k=2).sample(5), res.data]
    tables += [res.uses("cell"), res.rate("cell", "group"), res.keywords(top=5)]
    for number, table in enumerate([*tables, res.vectors()]):
        table.to_excel(path := tmp_path / f"{number}.xlsx")
        assert {cell.data_type for cell in cells(path)} <= {"s", "n", "b", "inlineStr"}
        texts = [*table.columns, *table.index, *table.to_numpy().ravel()]
        risky = {text for text in texts if str(text).startswith(("=", "#"))}
        assert set() < risky <= {cell.value for cell in cells(path)}


def test_in_the_users_workbook_their_own_formulas_stay(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx", engine="openpyxl") as writer:
        pd.DataFrame({"sum": ["=1+1"]}).to_excel(writer, sheet_name="both")
        Table({"word": ["=3+1"]}).to_excel(writer, sheet_name="both", startrow=5)
    types = {cell.value: cell.data_type for cell in cells(tmp_path / "a.xlsx")}
    assert (types["=1+1"], types["=3+1"]) == ("f", "s")
    with pytest.raises(se.SocembedError, match="write-only"):  # noqa: SIM117
        with pd.ExcelWriter(tmp_path / "b.xlsx", engine="openpyxl", engine_kwargs={"write_only": True}) as writer:
            Table({"word": ["=3+1"]}).to_excel(writer)


def test_a_time_with_a_zone_is_written_as_its_local_time(tmp_path):
    Table({"time": [pd.Timestamp("2020-01-01 23:30", tz="America/New_York")]}).to_excel(
        tmp_path / "a.xlsx", index=False
    )
    assert pd.read_excel(tmp_path / "a.xlsx", engine="openpyxl")["time"].item() == pd.Timestamp("2020-01-01 23:30")
