"""The calls that the manual and the docstrings of the first release teach.

As a script it writes what each gives, and for a table its columns. Commit 98a6867 wrote `release-0.1-calls.json`.
"""

import json
import tempfile
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import socembed as se

CALLS = """
res.nobs
res.vocab
res.data
res.settings
res.glance()
res.summary(top=100).as_text()
res.summary(top=50).as_html()
res.summary(top=50).as_latex()
res.summary(top=50).to_docx(folder / "summary.docx")
res.summary(words=["tax"], kinds=["word"], min_change=0.1).as_text()
res.update(cluster="president").glance()
res.update(cluster=["president", "year"]).drift("decade", words=["tax"])
res.update(". ~ . - party", cluster=None, progress=False).glance()
res.update(duplicates="keep").glance()
res.update(encoder=se.Encoder(encode, max_uses=30)).drift("decade", words=["power"])
res.tidy(top=50)
res.drift("decade", words={"tax": ["tax*"], "peace": ["peace"]}, between=(1970, 2010))
res.drift("decade", words=[{"rights": ["human right*"]}, "civil rights", "tax*"])
res.drift("decade", top=50, min_change=0.1, sort="change")
res.drift(top=100, skip=["names", "numbers", "stopwords"], exclude=["tax"], correction="holm")
res.drift("decade", top=50, between=(1970, 2010), test="paper")
linear.drift("party", top=20, at={"decade": 1990})
linear.drift("decade:party", top=20)
res.matches({"rights": ["human right*", "civil rights"]})
res.influence("tax", "party", k=2)
res.robustness(["tax"], "party", dims=[], progress=False)
res.placebo("party", n=3, top=50, progress=False)
res.placebo("party", n=3, top=50, shuffle="president", progress=False)
res.vectors(at={"decade": 1980})
res.neighbors("tax", at={"party": "Republican"}, k=3)
res.neighbors("tax", metric="kl")
res.similarity("tax", "income", by="party")
res.compare("tax", "peace")
res.project(["tax"], (["war"], ["budget", "spending"]), by="party")
res.project(["tax"], (["war"], ["budget"]), by=["decade", "party"], relative=False)
res.gap("people", "party", by="decade")
res.trajectory("people", "decade", baseline=1980)
res.change_point("people", "year")
res.association((["tax", "budget"], ["war", "nuclear"]), (["spending"], ["weapons"]))
res.association((["tax"], ["war"]), (["spending"], ["weapons"]), by="party")
res.contrast_neighbors("tax", "party", k=2)
res.score_documents((["war", "nuclear"], ["budget", "tax"]))
res.score_documents((["war"], ["budget"]), around="people")
res.explain("tax", "party", k=3)
res.examples("peace", at={"decade": 1970}, columns=["president"])
res.dictionary_ranks({"fiscal": ["tax", "taxes", "budget", "zzz*"]})
res.graph(["tax", "peace"])
res.drift_ranking("decade", top=3)
res.to_word2vec(folder / "1980s.txt", at={"decade": 1980})
res.cooccurrence(words=["tax"], contexts=["income", "peace"])
res.log_likelihood(pd.DataFrame({"word": ["tax"], "context": ["income"], "y": [1]}))
res.diagnostics()
res.save(folder / "model.socembed", corpus=True, columns=["president"]) or se.load(folder / "model.socembed").data
se.load(folder / "model.socembed", data=speeches).data
linear.coef("people")
se.fit("text ~ party", speeches.tail(12), method="alc", vectors=res, cluster=None, progress=False).coef_norms("tax")
se.side_by_side({"Plain": res, "Clustered": res.update(cluster="president")}, ["tax", "peace"], "party").as_text()
senses.table
senses.examples(2)
senses.shares("party")
senses.test("party")
senses.rename({1: "might", 2: "might"}).table
senses.sample(50)
senses.label(senses.sample(100).assign(label=["money", "other"] * 50)).shares("decade")
se.write_csv(senses.sample(20), folder / "sheet.csv") or se.read_corpus(folder / "sheet.csv")
pairs.cooccurrence()
pairs.diagnostics()
pairs.draws("w0", aligned=False)
pairs.to_arviz().posterior["word_vectors"].to_numpy()
se.d_co(pairs, simulated.truth)
res.plot_drift("decade", top=100, k=5)
res.plot_similarity("tax", ["income", "peace"], by="decade", rank=True)
res.plot_neighbors("tax", by="party", k=3)
res.plot_graph(["tax", "peace"], k=3)
res.plot_projection(["tax"], (["war"], ["budget"]), by="party")
res.plot_gap("people", "party", by="decade")
res.plot_trajectory(["people", "tax"], "decade", baseline=1970)
res.plot_association((["tax"], ["war"]), (["spending"], ["weapons"]), by="party")
res.plot_contrast_neighbors("tax", "party", k=2)
res.plot_placebo("party", n=3, top=50, progress=False)
res.plot_loss()
senses.plot("party")
pairs.plot_trace()
pairs.plot_draws("w0", aligned=False)
""".strip().splitlines()


def encode(passages, spans):
    return np.array([[len(text), start, text.count("e")] for text, (start, _) in zip(passages, spans, strict=True)])


def namespace(folder):
    """What the calls refer to. Each row is a cluster, as it was by default in that release."""
    speeches = se.datasets.load_sotu().tail(60)
    common = {"cluster": None, "progress": False}
    res = se.fit("text ~ decade + party", speeches, dim=10, max_vocab=1000, epochs=2, **common)
    linear = se.fit("text ~ decade * party", speeches.tail(30), method="map", dim=4, max_vocab=100, **common)
    simulated = se.datasets.simulate_pairs(2000, n_words=6, dim=2)
    pairs = se.fit_pairs(simulated.pairs, dim=2, draws=20, warmup=10, progress=False)
    fits = {"res": res, "linear": linear, "pairs": pairs, "senses": res.senses("power", k=3)}
    return {"se": se, "pd": pd, "encode": encode, "folder": folder, "speeches": speeches, "simulated": simulated} | fits


def outcome(call, names):
    """A table's columns, or else the kind of thing that the call gives."""
    result = eval(call, names)
    if isinstance(result, pd.DataFrame):
        return list(map(str, result.columns))
    kinds = (plt.Axes, pd.Series, np.ndarray, str, float, int, list, dict, type(None), object)
    return next(kind.__name__ for kind in kinds if isinstance(result, kind))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    names = namespace(Path(tempfile.mkdtemp()))
    with open("release-0.1-calls.json", "x") as file:
        file.write("{\n" + ",\n".join(f"{json.dumps(c)}: {json.dumps(outcome(c, names))}" for c in CALLS) + "\n}\n")
