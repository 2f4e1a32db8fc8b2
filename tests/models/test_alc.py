import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from gensim.models import KeyedVectors
from helpers import binomial_margin, quick_fit, with_own_clusters

import socembed as se


def alc(formula, data, **options):
    return se.fit(formula, data, method="alc", progress=False, **options)


@pytest.fixture(scope="module")
def vectors(fitted):
    return fitted.vectors()


def test_coefficients_and_norms_match_context(reference_data):
    folder = reference_data / "context_reference"
    corpus, vectors, transform = (pd.read_parquet(folder / f"{n}.parquet") for n in ("corpus", "vectors", "transform"))
    data = corpus.assign(text=corpus["tokens"].str.split(" "))
    res = alc("text ~ party + gender", data, vectors=vectors, transform=transform, window=6)
    norms = pd.read_csv(folder / "norms.csv").groupby("word")
    assert len(norms) == 5
    for word, expected in pd.read_csv(folder / "coefficients.csv").groupby("word"):
        assert list(res.coef(word).index) == ["Intercept", "party[T.R]", "gender[T.M]"]
        assert res.coef(word).to_numpy() == pytest.approx(expected.iloc[:, 2:].to_numpy(), abs=1e-4)
        found = res.coef_norms(word).drop(columns="std_error")
        assert found.to_numpy() == pytest.approx(norms.get_group(word).iloc[:, 2:].to_numpy(), abs=1e-4)


@pytest.mark.parametrize("cluster", [None, "author", ["author", "year"]])
@with_own_clusters
def test_coefficients_and_norms_match_statsmodels(topical, vectors, cluster):
    known, transform = vectors[~vectors.index.str.match("sea[0-4]")], np.random.default_rng(0).normal(size=(8, 8))
    lookup, rows, y = dict(zip(known.index, known.to_numpy(), strict=True)), [], []
    for row, words in enumerate(topical["text"].str.split()):
        for i in (i for i, word in enumerate(words) if word == "sea0"):
            if near := [lookup[w] for w in words[max(0, i - 1) : i] + words[i + 1 : i + 2] if w in lookup]:
                rows.append(row)
                y.append(transform @ np.mean(near, axis=0))
    uses = topical.iloc[rows]
    x = np.column_stack([np.ones(len(uses)), uses["group"] == "b", uses["year"]])
    sandwich = {"cov_type": "HC1"}
    if cluster:
        groups = pd.DataFrame(uses[cluster]).apply(lambda values: values.factorize()[0]).to_numpy().squeeze()
        sandwich = {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
    fits = [sm.OLS(column, x).fit(**sandwich) for column in np.transpose(y)]

    res = alc("text ~ group + year", topical, vectors=known, transform=transform, window=1, cluster=cluster)
    assert pytest.approx(np.array([fit.params for fit in fits]), abs=1e-4) == res.coef("sea0").to_numpy().T
    variances = sum(np.diag(fit.cov_params()) for fit in fits)
    for way in groups.T if isinstance(cluster, list) else ():  # never less than by either column alone
        alone = (sm.OLS(column, x).fit(cov_type="cluster", cov_kwds={"groups": way}) for column in np.transpose(y))
        variances = np.maximum(variances, sum(fit.bse**2 for fit in alone))
    debiased = (sum(fit.params**2 for fit in fits) - variances)[1:]
    assert res.coef_norms("sea0")["squared_norm_debiased"].to_numpy() == pytest.approx(debiased, rel=1e-3)
    assert res.coef_norms("sea0")["n"].iloc[0] == len(rows)
    tokens, summary = topical["text"].str.split().explode(), " ".join(str(res.summary(top=5)).split())
    assert f"cover {tokens.isin(lookup).mean():.1%} of the tokens" in summary
    assert "having no neighbour with a vector" in summary


def test_the_estimated_transform_takes_contexts_back_to_vectors_and_the_tools_work(topical, fitted, vectors):
    res = alc("text ~ group + era", topical.head(40), vectors=fitted, cluster="author")
    plain = alc("text ~ group + era", topical.head(40), vectors=fitted, transform=np.eye(8))
    errors = [((fit.vectors() - vectors) ** 2).sum(axis=1).mean() for fit in (res, plain)]
    assert errors[0] < errors[1] / 2
    assert res.drift("group")["word"][0] == "cell"
    assert plain.neighbors("cell", at={"group": "b"}, k=3)["word"].str.startswith("farm").all()
    assert res.explain("cell", "group", k=1)["context"].str[:3].tolist() == ["law", "far"]
    assert set(res.examples("cell", at={"group": "a"})["group"]) == {"a"}
    assert res.project(["cell"], (["law0"], ["farm0"]), by="group")["estimate"].is_monotonic_increasing
    assert res.compare("cell", "ship")["p_value"].item() < 0.001
    assert plain.similarity("cell", "farm0", by="group")["rank"].is_monotonic_decreasing
    assert res.dictionary_ranks({"sea": ["sea*"]}, metric="cosine")["mean_rank"].item() < 12
    assert all(a[:3] == b[:3] for a, b in res.graph(["war0", "art0"], metric="cosine").edges)
    placebo = res.placebo("group", progress=False).iloc[0]
    assert abs(placebo["rate"] - 0.05) < max(3.5 * placebo["std_error"], binomial_margin(0.05, 20 * 74))


def test_a_level_without_the_word_has_no_coefficient(topical, vectors):
    data = topical.assign(text=topical["text"].where(topical["era"] != "late", topical["text"].str.replace("ship", "")))
    table = alc("text ~ era", data, vectors=vectors).coef("ship")
    assert table.isna().all(axis=1).to_dict() == {"Intercept": False, "era[T.late]": True, "era[T.middle]": False}


def test_every_source_of_vectors_gives_one_result(topical, fitted, vectors, tmp_path):
    keyed = KeyedVectors(8)
    keyed.add_vectors(["unused", *vectors.index], np.vstack([np.ones(8), vectors]))
    keyed.save_word2vec_format(tmp_path / "w2v.txt")
    keyed.save_word2vec_format(tmp_path / "w2v.bin.gz", binary=True)
    keyed.save_word2vec_format(tmp_path / "glove.txt", write_header=False)
    glove = (tmp_path / "glove.txt").read_text() + ". . ." + " 0.5" * 8 + "\n\n"
    (tmp_path / "windows.txt.gz").write_bytes(gzip.compress(glove.replace("\n", " \r\n").encode("utf-16")))
    cased = pd.concat([vectors.rename(str.title), vectors.head(1).rename(str.upper) * 0 + 9])
    expected = alc("text ~ group", topical, vectors=vectors).coef("cell").to_numpy()
    for source in (fitted, keyed, cased, *tmp_path.iterdir()):
        assert alc("text ~ group", topical, vectors=source).coef("cell").to_numpy() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"ship 1 2 3\ncell 1 2\n", "Line 2.*2 values after the word, not 3"),
        (b"ship 1 2 3\ncell 0.1 0.2 0.3 0.4\n", "Line 2"),
        (b"ship 1,5 2,5\n", "Line 1"),
        (b"word,d1,d2\nship,1,2\n", "DataFrame indexed by word"),
        (b"3 2\nship 1 2\n", "promises 3 vectors, and it has 1"),
        (b"2 2\nship " + bytes(8) + b"cell \0", "ends before"),
        (b"", "has 0 vectors"),
        (b"boat 1 2\n", "none of the texts' words"),
        (b"ship nan 2\n", "missing or infinite"),
    ],
)
def test_bad_files(topical, tmp_path, content, message):
    (tmp_path / "vectors.txt").write_bytes(content)
    with pytest.raises(se.SocembedError, match=message):
        alc("text ~ group", topical, vectors=tmp_path / "vectors.txt")


def test_bad_arguments(topical, vectors):
    for options, message in [
        ({}, "needs vectors="),
        ({"vectors": "nowhere.txt"}, "no file"),
        ({"vectors": vectors.reset_index()}, "set_index"),
        ({"vectors": vectors, "transform": np.eye(3)}, "8 by 8"),
        ({"vectors": vectors.head(3)}, "only 5% of the texts' words.*language"),
        ({"vectors": vectors.head(30), "max_vocab": 5}, "too few to estimate"),
    ]:
        with pytest.raises(se.SocembedError, match=message):
            alc("text ~ group", topical, **options)
    with pytest.warns(se.SocembedWarning, match="cover only"):
        alc("text ~ group", topical, vectors=vectors.head(20))


@pytest.mark.parametrize("binary", [False, True])
def test_gensim_loads_the_export(topical, tmp_path, binary):
    res = quick_fit("text ~ group", topical.assign(text=topical["text"] + " état social"), phrases=["état social"])
    res.to_word2vec(tmp_path / "b.vec", at={"group": "b"}, binary=binary)
    loaded, expected = KeyedVectors.load_word2vec_format(tmp_path / "b.vec", binary=binary), res.vectors({"group": "b"})
    assert loaded.index_to_key == [word.replace(" ", "_") for word in res.vocab]
    assert "état_social" in loaded
    assert np.array_equal(loaded.vectors, expected.to_numpy(np.float32))


def test_bbp_points_to_alc_when_the_corpus_is_small(topical):
    with pytest.warns(se.SocembedWarning, match="36,000 tokens the corpus is too small.*method='alc'"):
        res = quick_fit("text ~ group", topical, epochs=1)
    assert "too small to learn" in str(res.summary(top=5))


@pytest.mark.parametrize("name", ["matrix.rds", "matrices.rda"])
def test_vectors_and_a_transform_come_from_r(name):
    folder, data = Path(__file__).parents[1] / "read" / "from_r", pd.DataFrame({"text": ["law na café law"] * 12})
    res = alc("text ~ 1", data, vectors=folder / name, transform=folder / "matrices.rda", window=1, duplicates="keep")
    # "na" stands between (1, 4) and (3, 6.5), and R filled the transform by column.
    assert res.vectors().loc["na"].tolist() == pytest.approx(np.array([[1, 2], [0, 1]]) @ [2, 5.25])
    assert f"Vectors from: {name}" in str(res.summary())
    with pytest.raises(se.SocembedError, match=r"rownames.*has none"):
        alc("text ~ 1", data, vectors=folder / "speeches.rds")


def test_a_pole_may_be_in_the_vectors_and_not_in_the_texts(topical, vectors, tmp_path):
    means = {new: vectors.filter(like=old, axis=0).mean() for new, old in {"justice": "law", "tractor": "farm"}.items()}
    given, axis = pd.concat([vectors, pd.DataFrame(means).T]), (["Justice"], ["tractor", "farm0"])
    res = alc("text ~ group", topical, vectors=given)
    res.save(tmp_path / "model")
    for one in (res, res.update(cluster=None), se.load(tmp_path / "model", topical, vectors=given)):
        table = one.project(["cell"], axis, by="group")
        assert table["conf_high"][0] < -0.5 < 0.5 < table["conf_low"][1]
        assert "given vectors" in table["note"][0]
    assert "Justice" in res.plot_projection(["cell"], axis).get_ylabel() + res.plot_projection(
        ["cell"], axis
    ).get_title("left")
    with pytest.raises(se.SocembedError, match="nowhere"):
        res.project(["cell"], (["nowhere"], ["tractor"]))
