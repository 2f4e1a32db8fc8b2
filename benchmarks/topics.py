"""The row "topic" of `robustness`, where two groups differ in topic alone, but for 40 planted changes.

A document is in one group with the chance 0.8 or 0.2, by its topic.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from common import hansard, reference_file, report
from judged_change import QUICK
from sklearn.decomposition import NMF
from sklearn.feature_extraction.text import TfidfVectorizer

import socembed as se

MOST_FLAGGED = 100


def corpora(seed: int) -> dict[str, tuple[pd.Series, np.ndarray]]:
    """Texts, and a mark on those of one topic."""
    speeches = hansard()["text"].sample(7000, random_state=seed, ignore_index=True)
    words = TfidfVectorizer(max_features=5000, stop_words="english").fit_transform(speeches)
    leading = NMF(10, random_state=seed).fit_transform(words).argmax(axis=1)
    paragraphs = se.datasets.load_sotu()["text"].str.split("\n").explode(ignore_index=True)
    paragraphs = paragraphs[paragraphs.str.len() > 200].reset_index(drop=True)
    foreign = paragraphs.str.contains(r"\b(?:war|treaty|foreign|military|peace|army|navy)\b", case=False)
    sentences = pd.read_parquet(reference_file("coarse_senses.parquet"))
    nouns = np.random.default_rng(seed).permutation(sentences["word"].unique())[:10]
    return {
        "Hansard, five of ten topics": (speeches, leading % 2 == 0),
        "State of the Union, paragraphs on war and peace": (paragraphs, foreign.to_numpy()),
        "Wikipedia, sentences on ten of twenty nouns": (sentences["text"], sentences["word"].isin(nouns).to_numpy()),
    }


def measure(texts: pd.Series, topic: np.ndarray, seed: int) -> dict[str, float]:
    group = np.random.default_rng(seed).random(len(texts)) < np.where(topic, 0.8, 0.2)
    planted = se.datasets.plant_drift(pd.DataFrame({"text": texts, "group": group}), by="group", seed=seed)
    res = se.fit("text ~ group", planted.data[["text", "group"]], cluster=None, **QUICK | {"min_count": 10})
    flagged = res.drift("group", top=1500, progress=False).query("significant")["word"]
    false = flagged[~flagged.isin(planted.truth[["target", "donor"]].to_numpy().ravel())]
    real = flagged[flagged.isin(planted.truth["target"])]

    def surviving(words: pd.Series) -> float:
        table = res.robustness(words.tolist(), "group", windows=[], dims=[], progress=False)
        return float(table.query("varied == 'topic'")["significant"].mean())

    cleared = 1 - surviving(false.sample(min(len(false), MOST_FLAGGED), random_state=0))
    return {"flagged": len(false), "cleared": cleared, "planted and found": len(real), "kept": surviving(real)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    warnings.simplefilter("ignore", se.SocembedWarning)
    table = pd.DataFrame({name: measure(*corpus, seed) for name, corpus in corpora(seed).items()}).T
    print(table.round(2).to_string())
    cleared, kept = table["cleared"].min(), table["kept"].min()
    report(
        {
            "it clears three quarters of the flagged words": (cleared, cleared >= 0.75),
            "it keeps 85% of the planted changes": (kept, kept >= 0.85),
        }
    )


if __name__ == "__main__":
    main()
