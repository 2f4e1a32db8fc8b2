import errno
import io
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import quick_fit, with_own_clusters
from hypothesis import given
from hypothesis import strategies as st

import socembed as se
from socembed._compute.archive import read_archive, write_archive

pytestmark = pytest.mark.filterwarnings("ignore:The chains have not mixed", "ignore:Training did not converge")
FIXTURES = Path(__file__).parents[1] / "fixtures"
SHORT = {"draws": 8, "warmup": 5}
OPTIONS = {
    "gibbs": SHORT,
    "hmc": SHORT | {"chains": 1},
    "laplace": {"draws": 8},
    "mfvi": {"epochs": 8, "draws": 8},
    "map": {},
}
WITHOUT_TEXTS = {
    "summary": lambda res: str(res.summary()),
    "html": lambda res: res.summary(top=20, correction="holm").as_html(),
    "glance": lambda res: res.glance(),
    "settings": lambda res: res.settings,
    "diagnostics": lambda res: res.diagnostics(),
    "vectors": lambda res: res.vectors({"group": "b"}),
    "kl": lambda res: res.neighbors("cell", metric="kl"),
    "similarity": lambda res: res.similarity("cell", "law0", by="group"),
    "drift": lambda res: res.drift("group", words=["cell", "ship"]),
    "paper": lambda res: res.drift("group", test="paper"),
    "drift_ranking": lambda res: res.drift_ranking("group"),
    "coef": lambda res: res.coef("cell"),
    "cooccurrence": lambda res: res.cooccurrence(words=["cell"]),
    "draws": lambda res: res.draws("cell", aligned=False),
    "graph": lambda res: dict(res.graph(["cell"], metric="cosine").edges),
}
WITH_TEXTS = {
    "between": lambda res: res.drift("group", between=("a", "b")),
    "placebo": lambda res: res.placebo("group", n=2, top=9, progress=False),
    "examples": lambda res: res.examples("cell"),
    "explain": lambda res: res.explain("cell", "group"),
    "compare": lambda res: res.compare("cell", "ship"),
    "project": lambda res: res.project(["cell"], (["law0"], ["farm0"]), by="group"),
    "coef_norms": lambda res: res.coef_norms("cell"),
}
# The calls that each method must refuse, with the reason it must give. It must answer all others.
NOT_LINEAR = {"coef": "passes them through a network"}
NO_VARIANCE = dict.fromkeys(["kl", "paper"], "need a posterior variance")
NO_PAIRS = {"cooccurrence": "no model of single word pairs"}
NO_DRAWS = {"draws": "needs draws, and this method keeps none"}
NOT_ALC = {"coef_norms": "belongs to method='alc'"}
REFUSED = {
    "bbp": NOT_LINEAR | NO_DRAWS | NOT_ALC,
    "bbp-paper": NOT_LINEAR | NO_DRAWS | NOT_ALC,
    "dbe": NO_VARIANCE | NO_PAIRS | NO_DRAWS | NOT_ALC,
    "alc": NO_VARIANCE | NO_PAIRS | NO_DRAWS,
    "gibbs": NOT_ALC,
    "hmc": NOT_ALC,
    "laplace": NOT_ALC,
    "mfvi": NOT_ALC,
    "map": NO_VARIANCE | NO_DRAWS | NOT_ALC,
}


def answer(call, res, may_be_empty):
    """The call's result as text, once it is seen to hold something."""
    result = call(res)
    assert len(result) or may_be_empty
    if not isinstance(result, pd.DataFrame):
        return repr(result)
    assert result.filter(["estimate", "p_value"]).notna().all(axis=None)
    return result.to_csv()


def reloaded(res, folder, **options):
    res.save(folder / "model", **options)
    return se.load(folder / "model")


@pytest.mark.parametrize("method", REFUSED)
def test_a_loaded_model_gives_the_same_answers(few_words, fitted, method, tmp_path):
    years = 1900 + np.arange(40) // 10  # in cells of five documents, whose counts a file without texts has
    data = few_words.head(40).assign(year=years).set_index(["author", "year"], drop=False)
    options = {"vectors": fitted} if method == "alc" else {"subsample": None, **OPTIONS.get(method, {"epochs": 2})}
    formula = "text ~ group" + " + bs(year, df=3)" * (method in ("bbp", "alc"))
    res = se.fit(formula, data, method=method, dim=8, min_count=5, progress=False, **options)
    assert res.drift("group", words=["cell"])["change"].item() > 0.5  # fewer dimensions leave only rounding errors
    whole, bare = reloaded(res, tmp_path, corpus=True), reloaded(res, tmp_path)
    again = reloaded(bare, tmp_path)
    for name, call in (WITHOUT_TEXTS | WITH_TEXTS).items():
        models = [res, whole] if name in WITH_TEXTS else [res, whole, bare, again]
        if name in REFUSED[method]:
            for model in models:
                with pytest.raises(se.SocembedError, match=REFUSED[method][name]):
                    call(model)
        else:
            untrained = (method, name) == ("alc", "diagnostics")
            answers = [answer(call, model, may_be_empty=untrained) for model in models]
            assert answers == answers[:1] * len(models), name
    for call in WITH_TEXTS.values():
        for model in (bare, again):
            with pytest.raises(se.SocembedError, match=r"saved with corpus=False.*data="):
                call(model)


def test_a_fit_to_pairs_keeps_its_labels(tmp_path):
    pairs = se.datasets.simulate_pairs(500, n_words=5, dim=2).pairs
    res = se.fit_pairs(pairs.assign(word=pairs["word"].cat.codes), dim=2, progress=False, **SHORT)
    loaded = reloaded(res, tmp_path, corpus=False)
    pd.testing.assert_frame_equal(loaded.cooccurrence(), res.cooccurrence())
    assert str(loaded.summary()) == str(res.summary())
    assert loaded.to_arviz().posterior.equals(res.to_arviz().posterior)


def test_without_the_corpus_no_rare_word_label_or_token_is_in_the_file(topical, tmp_path):
    data = topical.rename(index="patient {}".format)
    data.loc["patient 0", "text"] += " and Zebulon"
    res = quick_fit("text ~ group", data, cluster="author")
    for corpus in (True, False):
        res.save(tmp_path / "model", corpus=corpus)
        with zipfile.ZipFile(tmp_path / "model") as archive:
            manifest = archive.read("manifest.json").decode()
            sizes = [np.load(archive.open(name)).size for name in archive.namelist()[1:]]
        assert ["zebulon" in manifest, "patient" in manifest, max(sizes) > 36_000] == [corpus] * 3


@pytest.mark.parametrize("name", ["version-1", "version-1-without-texts", "version-1-gibbs"])
def test_files_of_format_version_1_still_open(name):
    res = se.load(FIXTURES / f"{name}.socembed")
    expected = json.loads((FIXTURES / "version-1.json").read_text())["gibbs" if "gibbs" in name else "bbp"]
    assert res.nobs == 24
    assert res.vectors({"group": "b", "year": 1950}).loc["cell"].tolist() == pytest.approx(expected["vector"], abs=1e-5)
    assert res.drift("group", words=["cell"])["p_value"].item() == pytest.approx(expected["p_value"], rel=1e-3)
    if "gibbs" not in name:  # the Gaussian methods' interval was corrected, and is the same with texts as without
        expected = se.load(FIXTURES / "version-1.socembed").similarity("cell", "law0").iloc[0]
    assert res.similarity("cell", "law0")["conf_low"].item() == pytest.approx(expected["conf_low"], abs=1e-3)


def test_files_of_format_version_2_still_open():
    res, expected = se.load(FIXTURES / "version-2.socembed"), json.loads((FIXTURES / "version-2.json").read_text())
    assert (res.settings["cluster"], res.settings["duplicates"]) == (["speaker", "year"], "once")
    assert res.data.columns.tolist() == ["group", "era"]
    for one in (res, se.load(FIXTURES / "version-2-without-texts.socembed")):
        row = one.drift("group", words=["cell"]).iloc[0]
        assert row[list(expected)].to_dict() == pytest.approx(expected, rel=1e-3)


LABELS = [st.text(), st.integers(-(2**62), 2**62), st.floats(), st.booleans(), st.dates(), st.datetimes()]
LABELS += [st.tuples(st.text(), st.integers()), st.one_of(st.text(), st.integers(), st.none())]


@given(
    st.sampled_from(LABELS).flatmap(lambda labels: st.lists(labels, min_size=1, max_size=5)), st.text(), st.booleans()
)
def test_any_column_survives_the_round_trip(tmp_path_factory, values, name, as_category):
    frame, path = pd.DataFrame({name: pd.Series(values)}), tmp_path_factory.getbasetemp() / "frame"
    frame = frame.astype("category") if as_category else frame
    write_archive(path, "frame", 1, {"frame": frame, "labels": values})
    content = read_archive(path, "frame", 1)
    pd.testing.assert_frame_equal(content["frame"], frame, check_exact=True)
    assert pd.Series(content["labels"]).equals(pd.Series(values))


@with_own_clusters
def test_levels_from_pandas_cut_and_dates_survive(topical, tmp_path):
    data = topical.assign(band=pd.cut(topical["year"], 2), day=pd.to_datetime(topical["year"].astype(str), utc=True))
    res = quick_fit("text ~ . - year - era - group", data, cluster="author")
    assert str(reloaded(res, tmp_path).summary(top=9)) == str(res.summary(top=9))


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    change(manifest, members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


def with_array(members, number, array):
    np.save(buffer := io.BytesIO(), array, allow_pickle=True)
    members[f"arrays/{number}.npy"] = buffer.getvalue()


def as_call(manifest, call):
    manifest["design"]["factors"][0]["atom"].update(is_column=False, coded_as=call)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m, _: m.update(format_version=8), "newer socembed"),
        (lambda m, _: m.update(format="other"), "not a socembed model"),
        (lambda m, _: m.pop("posterior"), "damaged"),
        (lambda m, _: as_call(m, "I(__import__('os').mkdir('sprung'))"), "formula is refused"),
        (lambda m, _: as_call(m, "I(group.to_csv('sprung'))"), "formula is refused"),
        (lambda _, files: with_array(files, 0, np.array([Trap()])), "damaged"),
        (lambda m, files: with_array(files, m["texts"]["ids"]["$array"], np.full(36_000, 10**6)), "do not match"),
    ],
)
def test_loading_refuses_a_changed_file_and_runs_nothing(fitted, tmp_path, monkeypatch, change, message):
    monkeypatch.chdir(tmp_path)
    fitted.save("model", corpus=True)
    rewritten("model", change)
    with pytest.raises(se.SocembedError, match=message):
        se.load("model")
    assert os.listdir() == ["model"]


def test_truncated_corrupted_and_foreign_files(fitted, tmp_path):
    fitted.save(path := tmp_path / "model", corpus=True)
    data = path.read_bytes()
    flipped = data[:90_000] + bytes([data[90_000] ^ 1]) + data[90_001:]
    for content, message in [(data[:-30], "cut short"), (flipped, "damaged"), (b"", "not a"), (b"text,party", "not a")]:
        path.write_bytes(content)
        with pytest.raises(se.SocembedError, match=message):
            se.load(path)


def test_a_full_disk_leaves_the_old_file_whole(fitted, tmp_path, monkeypatch):
    (path := tmp_path / "model").write_bytes(b"old")
    path.chmod(0o600)

    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(se.SocembedError, match=r"No space left.*unchanged"):  # noqa: PT012
        patch.setattr(np.lib.format, "write_array", full)
        fitted.save(path, overwrite=True)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")
    fitted.save(path, overwrite=True)
    assert path.stat().st_mode & 0o777 == 0o600
