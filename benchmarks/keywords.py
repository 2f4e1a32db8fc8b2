"""Error rates of `keywords` and `rate` under random labels, with and without bursts; and the time for all words.

The corpora are passages of the addresses. To each, 200 words are added at rates that depend on no label.
"""

import argparse
import os
import warnings

import numpy as np
import pandas as pd
from common import Stopwatch, in_fresh_process, reference_file, report
from runs import Rows, addresses, refit, run_all

import socembed as se
from socembed.datasets.nulls import cut_passages

WORDS, PASSAGES, AUTHORS = 200, 4800, 60
# Each added word's expected uses in each passage, from that of the even case.
BURSTS = {
    "even": lambda rng, even, author: even,
    "authors' habits": lambda rng, even, author: even * rng.gamma(1, 1, (WORDS, AUTHORS))[:, author],
    "bursty throughout": lambda rng, even, author: even * rng.gamma(0.01, 100, even.shape),
    "bursts of 30 in 3 passages": lambda rng, even, author: even + 30 * (rng.random(even.shape).argsort(axis=1) < 3),
    "a burst of 100": lambda rng, even, author: even + 100 * (rng.random(even.shape).argsort(axis=1) < 1),
}


def one_corpus(bursts: str, seed: int) -> Rows:
    warnings.simplefilter("ignore")
    rng, texts = np.random.default_rng(seed), cut_passages(addresses(), PASSAGES)["text"]
    author, words = np.arange(PASSAGES) * AUTHORS // PASSAGES, np.array([f"word{i}x " for i in range(WORDS)], object)
    even = np.geomspace(40, 600, WORDS)[:, None] * np.ones(PASSAGES) / PASSAGES
    counts = rng.poisson(BURSTS[bursts](rng, even, author))
    labels = {"halves": rng.permutation(AUTHORS) % 2, "a fifth": rng.permutation(AUTHORS) % 5 == 0}
    labels = {name: values[author] for name, values in (labels | {"five": rng.permutation(AUTHORS) % 5}).items()}
    data = (
        pd.DataFrame(labels)
        .astype(str)
        .add_prefix("by ")
        .assign(author=author, year=rng.integers(2000, 2010, PASSAGES))
    )
    # The added uses take the places of others, so that lengths say nothing of them.
    data["text"] = [
        ((words * n).sum().split() + text.lower().split())[: max(100, n.sum())]
        for n, text in zip(counts.T, texts, strict=True)
    ]
    res, rows = refit("text ~ `by halves` + `by a fifth` + `by five` + year", data, seed, "author"), []
    added = [word for word in res.vocab if word.startswith("word") and word.endswith("x")]
    tables = {"added words": res.keywords(words=added), "real words": res.keywords(exclude=added)}
    tables["added words"] = pd.concat(
        [tables["added words"], res.rate(added, "year").groupby("word").head(1).assign(term="rate by year")]
    )
    for kind, table in tables.items():
        for term, tested in table.dropna(subset="p_value").groupby("term"):
            covers = (
                ((tested["conf_low"] <= 0) & (tested["conf_high"] >= 0)).mean()
                if "five" not in term and "rate" not in term
                else np.nan
            )
            rates = {f"p < {level}": (tested["p_value"] < level).mean() for level in (0.05, 0.001)}
            rows.append({"words": bursts if kind == "added words" else kind, "term": term, "covers": covers, **rates})
    return rows


def times() -> dict[str, float]:
    """The loops are compiled first, by the same calls for a few words."""
    warnings.simplefilter("ignore")
    corpora, watch = {"addresses": ("decade + party", addresses())}, Stopwatch()
    if os.environ.get("SOCEMBED_REFERENCE_DATA"):
        corpora["Hansard"] = ("C(decade) + party", reference_file("hansard_1935_2012.parquet"))
    for name, (terms, data) in corpora.items():
        res = se.fit(f"text ~ {terms}", data, progress=False)
        res.summary(top=5, progress=False), res.keywords(top=5)
        with watch(f"{name}: summary"):
            res.summary(progress=False)
        with watch(f"{name}: keywords"):
            res.keywords(top=None)
    return watch.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=int, default=6, help="for each kind of burst")
    parser.add_argument("--first-seed", type=int, default=1)
    arguments, seconds = parser.parse_args(), in_fresh_process(times)
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.corpora)
    rows = run_all(one_corpus, [(kind, len(BURSTS) * seed + i) for i, kind in enumerate(BURSTS) for seed in seeds])
    table = rows.groupby(["words", "term"], sort=False).mean().unstack()
    print(
        *(f"{name}\n{table[name].round(4).to_string(na_rep='')}" for name in table.columns.levels[0]),
        seconds,
        sep="\n\n",
    )
    low, high = table["p < 0.05"].min().min(), table["p < 0.05"].max().max()
    targets = {
        "the least share under .05, at least 0.02": (low, low >= 0.02),
        "the most, at most 0.07": (high, high <= 0.07),
    }
    for name in {name.partition(":")[0] for name in seconds}:
        ratio = seconds[f"{name}: keywords"] / seconds[f"{name}: summary"]
        targets[f"{name}: keywords of all words and terms, time over the summary's, at most 1"] = (ratio, ratio <= 1)
    report(targets)


if __name__ == "__main__":
    main()
