"""Small fits by every method, and what is asked of them, through the public interface alone.

`tests/fixtures/released-*.json` hold the answers of commit 82af8b5. They came from running this file against that
commit, with the folder to write to as its argument. They are never written again.
"""

import argparse
import dataclasses
import inspect
import json
import sys
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import socembed as se
from socembed import cli

TOPICS = ["sea", "farm", "law", "war"]
CHAINS = {"draws": 6, "warmup": 4}
OPTIONS = {
    "bbp": {"epochs": 3},
    "bbp-paper": {"epochs": 3},
    "dbe": {"epochs": 3},
    "alc": {},
    "map": {"holdout": 0.1},
    "laplace": {"draws": 6},
    "mfvi": {"draws": 6, "epochs": 8},
    "gibbs": CHAINS,
    "hmc": {"draws": 4, "warmup": 5},
}
FOR_PAIRS = ["map", "laplace", "mfvi", "gibbs", "hmc"]
FITS = [*OPTIONS, "unclustered", "interaction", *(f"pairs-{method}" for method in FOR_PAIRS)]
WORDS = ["cell", "sea0", "law1"]

QUESTIONS = {
    "summary": lambda res: res.summary(top=5, rows=0).facts,
    "notes": lambda res: res.summary(top=5, rows=0).notes,
    "glance": lambda res: res.glance(),
    "settings": lambda res: {name: value for name, value in res.settings.items() if name != "versions"},
    "vocab": lambda res: res.vocab,
    "vectors": lambda res: res.vectors().iloc[::2],
    "diagnostics": lambda res: res.diagnostics().iloc[:3, :3],
    "neighbors": lambda res: res.neighbors(res.vocab[0], k=3),
    "similarity": lambda res: res.similarity(*res.vocab[:2]),
    "cooccurrence": lambda res: res.cooccurrence(words=res.vocab[:2], contexts=res.vocab[:2]),
    "draws": lambda res: res.draws(res.vocab[0]),
    "coef": lambda res: res.coef(res.vocab[0]),
}
QUESTIONS_OF_TEXTS = {
    "vectors at": lambda res: res.vectors({"group": "b"}).loc[WORDS],
    "drift": lambda res: res.drift(top=6, **as_released(res.drift, sort="estimate")),
    "drift between": lambda res: res.drift(
        "group", words=WORDS, between=("a", "b"), correction="holm", **as_released(res.drift, sort="estimate")
    ),
    "drift paper": lambda res: res.drift("group", words=WORDS, test="paper"),
    "placebo": lambda res: res.placebo("group", n=3, progress=False),
    "compare": lambda res: res.compare("cell", "law0", at={"group": "a"}),
    "compare paper": lambda res: res.compare("cell", "law0", test="paper"),
    "explain": lambda res: res.explain("cell", "group", k=2),
    "examples": lambda res: res.examples("cell", at={"group": "a"}, k=2, width=3),
    "project": lambda res: res.project(
        ["cell"], (["law0"], ["farm0"]), by="group", **as_released(res.project, relative=False)
    ),
    "similarity by": lambda res: res.similarity("cell", "law0", by="group", metric="euclidean"),
    "drift ranking": lambda res: res.drift_ranking("group", top=4),
    "dictionary": lambda res: res.dictionary_ranks({"sea": ["sea*"]}, metric="cosine"),
    "graph": lambda res: sorted(res.graph(["cell"], metric="cosine", k=3, keep=1).edges(data="distance")),
    "coef norms": lambda res: res.coef_norms("cell"),
}


def corpus(n_documents, n_sentences):
    """'cell' goes with law in group a and with farms in b. Two rows are unusable, and one is a copy."""
    rng, rows = np.random.default_rng(0), []
    for document in range(n_documents):
        group, words = "ab"[document % 2], [f"rare{document}"]
        for topic in rng.choice(TOPICS, n_sentences):
            sentence = [f"{topic}{i}" for i in rng.choice(5, 7, p=[0.3, 0.25, 0.2, 0.15, 0.1])]
            if topic == {"a": "law", "b": "farm"}[group]:
                sentence[3] = "cell"
            words += sentence
        rows.append((" ".join(words), group, int(rng.integers(1900, 2000)), f"author {document % 20}"))
    rows += [(None, "a", 1950, "author 0"), ("?", "b", 1950, "author 1"), rows[0]]
    return pd.DataFrame(rows, columns=["text", "group", "year", "author"]).rename("row {}".format)


def as_released(function, **arguments):
    """The arguments that give the released behaviour, where the function has them."""
    return {name: value for name, value in arguments.items() if name in inspect.signature(function).parameters}


def fitted(name):
    if name.startswith("pairs-"):
        method, pairs = name.removeprefix("pairs-"), se.datasets.simulate_pairs(3000, n_words=6, dim=2, scale=2).pairs
        return se.fit_pairs(pairs, dim=2, method=method, progress=False, **OPTIONS[method])
    common = {"dim": 6, "min_count": 5, "seed": 1, "device": "cpu", "progress": False}
    common |= as_released(se.fit, duplicates="keep")
    if name == "unclustered":  # enough documents for clusters to be merged
        return se.fit("text ~ group", corpus(400, 6), cluster=None, epochs=3, subsample=0.05, **common)
    data, common["cluster"] = corpus(60, 12), "author"
    if name == "interaction":
        texts = {"phrases": ["sea0 sea1"], "stopwords": ["farm4"]}
        return se.fit("text ~ group * bs(year, df=3)", data, epochs=3, subsample=None, **texts, **common)
    if name == "alc":
        words = ["cell", *(f"{topic}{i}" for topic in TOPICS for i in range(4))]
        vectors = pd.DataFrame(np.random.default_rng(0).normal(size=(len(words), 6)), words)
        return se.fit("text ~ group + year", data, method="alc", vectors=vectors, **common)
    formula = "text ~ group + year" if name.startswith("bbp") else "text ~ group"
    return se.fit(formula, data, method=name, subsample=0.05, **OPTIONS[name], **common)


def svd_with_fixed_signs(matrix, *, svd=np.linalg.svd, **options):
    """The signs of singular vectors differ between processors, and would mirror the MAP that samplers start from."""
    if np.ndim(matrix) != 2 or options != {"full_matrices": False}:
        return svd(matrix, **options)
    u, values, vt = svd(matrix, **options)
    signs = np.sign(vt[np.arange(len(vt)), np.abs(vt).argmax(axis=1)])
    return u * signs, values, vt * signs[:, None]


def answers(name):
    """Each answer as JSON would hold it. A refusal is the name of its error."""
    svd = svd_with_fixed_signs if name.removeprefix("pairs-") in FOR_PAIRS else np.linalg.svd
    with warnings.catch_warnings(action="ignore", category=se.SocembedWarning), mock.patch("numpy.linalg.svd", svd):
        res = fitted(name)
    found = {}
    for question, ask in (QUESTIONS if name.startswith("pairs-") else QUESTIONS | QUESTIONS_OF_TEXTS).items():
        try:
            answer = ask(res)
        except se.SocembedError as error:
            answer = {"refused": type(error).__name__}
        if isinstance(answer, pd.DataFrame):
            answer = {"index": list(map(str, answer.index)), **{str(c): v.tolist() for c, v in answer.items()}}
        found[question] = answer
    return json.loads(json.dumps(found), parse_float=lambda text: float(f"{float(text):.7g}"))


def signatures():
    """The parameters of every public function, method and command, as [name, kind, default]."""
    summary = se.load(Path(__file__).parents[1] / "fixtures" / "version-1.socembed").summary(top=2)
    public = {"Summary": type(summary)}
    for module in (se, se.datasets, se.studies):
        public |= {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}

    found = {}
    for name, value in public.items():
        found[name] = _parameters(value) if inspect.isfunction(value) or dataclasses.is_dataclass(value) else []
        if inspect.isclass(value) and not issubclass(value, Exception):
            for member in (member for member in dir(value) if not member.startswith("_")):
                attribute = getattr(value, member)
                found[f"{name}.{member}"] = _parameters(attribute) if inspect.isfunction(attribute) else []
    (commands,) = (action for action in cli._parser()._actions if isinstance(action, argparse._SubParsersAction))
    for command, parser in commands.choices.items():
        found[f"socembed {command}"] = [
            [flag, "flag", repr(action.default)]
            for action in parser._actions
            for flag in action.option_strings or [action.dest]
        ]
    return found


def _parameters(function):
    parameters = inspect.signature(function).parameters.values()
    return [[p.name, p.kind.name, "required" if p.default is p.empty else repr(p.default)] for p in parameters]


def _write(path, content):
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
    with open(path, "x") as file:
        file.write("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    results = {f"{name}: {question}": answer for name in FITS for question, answer in answers(name).items()}
    _write(Path(sys.argv[1], "released-results.json"), results)
    _write(Path(sys.argv[1], "released-signatures.json"), signatures())
