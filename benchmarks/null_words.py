"""Words that have no drift of their own, though their frequency or the corpus around them changes."""

import argparse
import itertools

from common import report
from runs import Rows, addresses, refit, run_all

from socembed.datasets.nulls import add_null_words, thin_words


def null_words(kind: str, seed: int) -> Rows:
    if kind == "thinned":
        data, words = thin_words(addresses(), n_words=200, seed=seed)
        cases = {"five times rarer in one group": (refit("text ~ half", data, seed), words)}
    else:
        data, still, following = add_null_words(addresses(), n_words=60, seed=seed)
        formula, cluster = ("text ~ year", None) if kind == "trend" else ("text ~ decade", kind.partition(" by ")[2])
        res = refit(formula, data, seed, cluster or None)
        cases = {f"stand still, {kind}": (res, still), f"follow the corpus, {kind}": (res, following)}
    return [
        {"words": case, "p<.05": (res.drift(words=words)["p_value"].dropna() < 0.05).mean()}
        for case, (res, words) in cases.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(1, 9))
    kinds = ["decades", "decades by president", "trend", "thinned"]
    rates = run_all(null_words, itertools.product(kinds, parser.parse_args().seeds)).groupby("words", sort=False)
    table = rates["p<.05"].agg(["mean", "sem"])
    print(table.round(4).to_string())
    report({f"{case}, rejected at most 0.08": (rate, rate <= 0.08) for case, rate in table["mean"].items()})


if __name__ == "__main__":
    main()
