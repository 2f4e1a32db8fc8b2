"""Words that have no drift of their own, though their frequency or the corpus around them changes."""

import argparse
import itertools

from common import report
from runs import Rows, addresses, refit, run_all

from socembed.datasets.nulls import add_null_words, thin_words

AXES = [
    (["treaty", "vessels", "commerce"], ["jobs", "families", "children"]),
    (["war", "army", "enemy"], ["budget", "tax", "revenue"]),
]


def null_words(kind: str, seed: int) -> Rows:
    if kind == "thinned":  # few at a time, since thinning many changes every word's contexts
        data, words = thin_words(addresses(), n_words=25, seed=seed)
        tables = {"five times rarer in one group": refit("text ~ half", data, seed).drift(words=words)}
    else:
        data, still, following = add_null_words(addresses(), n_words=60, seed=seed)
        formula, cluster = ("text ~ year", None) if kind == "trend" else ("text ~ decade", kind.partition(" by ")[2])
        res, tables = refit(formula, data, seed, cluster or None), {}
        for name, words in {"stand still": still, "follow the corpus": following}.items():
            tables[f"{name}, {kind}"] = res.drift(words=words)
            positions = res.project(words, AXES[seed % 2], by=formula.split()[-1])
            tables[f"{name}, {kind}, project"] = positions.drop_duplicates("word")
    return [{"words": case, "p<.05": (table["p_value"].dropna() < 0.05).mean()} for case, table in tables.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(1, 9))
    seeds = parser.parse_args().seeds
    tasks = [*itertools.product(["decades", "decades by president", "trend"], seeds)]
    tasks += [("thinned", 3 * seed + i) for seed in seeds for i in range(3)]
    rates = run_all(null_words, tasks).groupby("words", sort=False)
    table = rates["p<.05"].agg(["mean", "sem"])
    print(table.round(4).to_string())
    report({f"{case}, rejected at most 0.08": (rate, rate <= 0.08) for case, rate in table["mean"].items()})


if __name__ == "__main__":
    main()
