"""`alc` against `bbp` on parts of the State of the Union addresses, with `alc`'s vectors trained on the rest.

Addresses are cut into passages of 1,000 words, so that a small part still has many documents.
"""

import argparse
import itertools
import warnings
from functools import cache

import numpy as np
import pandas as pd
from calibration import LIMITS, calibration_targets
from common import report
from runs import Rows, addresses, run_all
from scipy.spatial import distance

import socembed as se
from socembed.text.tokenizer import tokenize

SIZES = [25, 50, 100, 200, 400]  # passages, so thousands of words


@cache
def pool_and_vectors() -> tuple[pd.DataFrame, pd.DataFrame]:
    """A fixed random quarter of the passages, from which parts are drawn, and vectors from the others."""
    tokens = addresses()["text"].map(tokenize)
    cut = tokens.map(lambda words: [words[i : i + 1000] for i in range(0, len(words) - 999, 1000)])
    passages = addresses().assign(text=cut).explode("text").dropna().sample(frac=1, random_state=0)
    rest = se.fit("text ~ 1", passages.iloc[480:], progress=False)
    return passages.iloc[:480].reset_index(drop=True), rest.vectors()


def fit(method: str, formula: str, data: pd.DataFrame, seed: int, **options: object) -> se.Results:
    options |= {"vectors": pool_and_vectors()[1]} if method == "alc" else {}
    with warnings.catch_warnings(action="ignore", category=se.SocembedWarning):  # the size is the point
        return se.fit(formula, data, method=method, seed=seed, progress=False, **options)


def shared_neighbors(vectors: pd.DataFrame) -> float:
    """The share of ten nearest neighbours that the vectors from the rest have too, among 500 frequent words."""
    reference = pool_and_vectors()[1]
    words, near = vectors.index.intersection(reference.index, sort=False)[:500], []
    for table in (vectors, reference):
        cosines = 1 - distance.squareform(distance.pdist(table.loc[words] - table.mean(), "cosine"))
        near.append(np.argsort(-cosines)[:, 1:11])
    return float((near[0][:, :, None] == near[1][:, None, :]).any(axis=2).mean())


def planted(size: int, seed: int) -> Rows:
    """The planted words are more frequent than in planted_drift.py, whose words a small part hardly holds."""
    part = se.datasets.plant_drift(pool_and_vectors()[0].sample(size, random_state=seed), ranks=(50, 300), seed=seed)
    rows = []
    for method in ("bbp", "alc"):
        res = fit(method, "text ~ half", part.data, seed, min_count=5)
        table, vectors = res.drift(top=500), res.vectors()
        hits = table.loc[table["significant"], "word"].isin(part.truth["target"])
        figures = {"found": hits.sum(), "not planted": (~hits).sum() / max(len(hits), 1)}
        figures["neighbours"] = shared_neighbors(vectors)
        rows.append({"thousand words": size, "method": method, **figures})
    return rows


def random_labels(design: str, seed: int) -> Rows:
    data, rng = pool_and_vectors()[0].sample(200, random_state=seed), np.random.default_rng(seed)
    if design == "20-80 split":
        res = fit("alc", "text ~ label", data.assign(label=rng.random(len(data)) < 0.2), seed)
    else:
        labels = (rng.random(len(data)) < 0.5)[pd.factorize(data["president"])[0]]
        res = fit("alc", "text ~ year + label", data.assign(label=labels), seed, cluster="president")
    table = res.drift("label").dropna(subset="p_value")
    rates = {"p<.05": (table["p_value"] < 0.05).mean(), "p<.001": (table["p_value"] < 0.001).mean()}
    return [{"design": design, **rates, "any discovery": float(table["significant"].any())}]


def one(kind: str, setting: str | int, seed: int) -> Rows:
    return planted(int(setting), seed) if kind == "planted" else random_labels(str(setting), seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1)
    first = parser.parse_args().first_seed
    tasks = [
        *itertools.product(["planted"], SIZES, range(first, first + 3)),
        *itertools.product(["random"], ["20-80 split", "by president given year"], range(first, first + 20)),
    ]
    rows = run_all(one, tasks)
    print(rows.groupby(["thousand words", "method"])[["found", "not planted", "neighbours"]].mean().unstack().round(2))
    rates = rows.groupby("design")[list(LIMITS)]
    print(rates.agg(["mean", "sem"]).round(4).to_string())
    report(calibration_targets(rates.mean(), rates.sem()))


if __name__ == "__main__":
    main()
