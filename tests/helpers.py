"""Small corpora with known truth, and shortcuts to the layers under `fit`."""

import warnings

import numpy as np
import pandas as pd
import pytest

import socembed as se
from socembed._compute.kernels import offsets
from socembed.design.cells import build_design
from socembed.formula.terms import parse_formula
from socembed.text.stream import TokenStream

warnings.filterwarnings("ignore", "With .* tokens the corpus is too small")  # for tests in other processes

with_own_clusters = pytest.mark.filterwarnings("ignore:Not clustered")  # named on purpose, against the rule's advice

TOPICS = ["sea", "farm", "law", "war", "bank", "art"]


def topical_corpus(n_documents=120, seed=0, words_per_topic=12):
    """Sentences on one topic each. 'cell' goes with law in group a, farms in b; 'ship' stays at sea."""
    rng = np.random.default_rng(seed)
    rows = []
    for document in range(n_documents):
        group, words = "ab"[document % 2], []
        for topic in rng.choice(TOPICS, 30):
            sentence = [f"{topic}{i}" for i in rng.integers(0, words_per_topic, 10)]
            if topic == {"a": "law", "b": "farm"}[group]:
                sentence[5] = "cell"
            elif topic == "sea":
                sentence[5] = "ship"
            words += sentence
        era = ["early", "middle", "late"][document // 2 % 3]
        rows.append((" ".join(words), group, era, int(rng.integers(1900, 2000)), f"author {document % 40}"))
    return pd.DataFrame(rows, columns=["text", "group", "era", "year", "author"])


def quick_fit(formula, data, **options):
    return se.fit(formula, data, **{"dim": 8, "subsample": None, "epochs": 3, "progress": False, **options})


def design_of(formula, data):
    data = data.assign(text="")
    return build_design(parse_formula(formula, data), data)


def stream_of(documents, n_words):
    ids = np.array([word for document in documents for word in document], dtype=np.int32)
    return TokenStream(ids, offsets(np.array([len(document) for document in documents])), n_words)


def binomial_margin(rate, n):
    """3.5 standard errors of a proportion: a true rate is missed about once in 2,000 runs."""
    return 3.5 * np.sqrt(rate * (1 - rate) / n)


def assert_same_result(found, expected):
    """For fits of `topical_corpus` with the term `group`."""
    assert str(found.summary()) == str(expected.summary())
    assert found.settings == expected.settings
    for ask in (
        lambda res: res.data,
        lambda res: res.glance(),
        lambda res: res.vectors({"group": "b"}),
        lambda res: res.drift("group", between=("a", "b")),
        lambda res: res.similarity("cell", "law0", by="group"),
        lambda res: res.examples("cell"),
        lambda res: res.placebo("group", n=2, top=9, progress=False),
    ):
        pd.testing.assert_frame_equal(ask(found), ask(expected), check_exact=True)
