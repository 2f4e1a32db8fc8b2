"""`change`, its interval and `min_change`, on made-up words whose true change is known; and concepts.

A made-up word takes its uses at random from two real ones. In one random half of the addresses all come from the
first, and in the other a `share` come from the second. The truth follows from the mean contexts of all their uses.
"""

import argparse
import itertools
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from common import report
from runs import Rows, addresses, refit, run_all

import socembed as se
from socembed.design.cells import build_design
from socembed.design.hypotheses import Hypothesis, build_hypothesis
from socembed.drift.intervals import CHANGE_COLUMNS, tabulated, threshold_p_values
from socembed.drift.robust import robust_test
from socembed.drift.units import UnitBuilder
from socembed.formula.terms import parse_formula
from socembed.text.targets import word_targets

SIZES, SHARES = [30, 100, 400], [0, 0.25, 0.5, 1]
CONCEPTS = {
    "immigration": ["immigration", "immigrant*", "illegal alien*"],
    "taxation": ["tax", "taxes", "taxation"],
    "liberty": ["liberty", "liberties", "freedom*"],
    "defence": ["defense*", "national security", "armed forces"],
}


@cache
def fitted() -> se.Results:
    return refit("text ~ C(decade)", addresses(), 0, "president")


def relabelled(rng: np.random.Generator) -> tuple[UnitBuilder, np.ndarray, Hypothesis]:
    tests = fitted()._tests
    labels = pd.DataFrame({"half": rng.random(fitted().nobs) < 0.5})
    design = build_design(parse_formula("text ~ half", labels.assign(text="")), labels)
    builder = UnitBuilder(tests.contexts, replace(tests.documents, design=design))
    return builder, labels["half"].to_numpy(), build_hypothesis(design, design.terms[0])


def made_up_words(seed: int) -> Rows:
    rng, tests, rows = np.random.default_rng(seed), fitted()._tests, []
    builder, half, hypothesis = relabelled(rng)
    for _ in range(8):
        donors = [fitted().vocab[rank] for rank in rng.choice(np.arange(20, 200), 2, replace=False)]
        target = tests.finder.one({"both": donors})
        places = tests.places(target)
        is_second = tests.documents.corpus.stream.ids[places.starts] == fitted().vocab.index(donors[1])
        means = tests.contexts.profile(places, is_second.astype(int), 2)
        first, second = means.overall + means.excess
        for n, share in itertools.product(SIZES, SHARES):
            moved = first + share * (second - first)
            truth = ((moved - first) ** 2).sum() / (moved @ moved + first @ first)
            side = half[places.documents]
            groups = [~side & ~is_second, side & ~is_second, side & is_second]
            sizes = [n // 2, n // 2 - (taken := rng.binomial(n // 2, share)), taken]
            uses = [rng.permutation(np.flatnonzero(own))[:size] for own, size in zip(groups, sizes, strict=True)]
            units = builder.units(target, places[np.sort(np.concatenate(uses))])
            test = tabulated([robust_test(units, hypothesis, builder.shift)])
            p_value = threshold_p_values(test, min(truth, 0.999)) if share else test["p_value"]
            row = {"n": n, "share": share, "truth": min(truth, 1), "p_value": p_value.item()}
            rows.append(row | test[CHANGE_COLUMNS].iloc[0].to_dict())
    return rows


def real_words(seed: int) -> Rows:
    rng, vocabulary = np.random.default_rng(seed), fitted()._tests.finder.vocabulary
    builder, _, hypothesis = relabelled(rng)
    ranks = np.append(np.geomspace(5, 2000, 60), np.linspace(2000, vocabulary.size - 40, 200))
    targets = word_targets(vocabulary, np.unique(ranks.astype(int) + seed % 40))
    units = (builder.units(target, builder.documents.places(target)) for target in targets)
    tests = tabulated(robust_test(one, hypothesis, builder.shift) for one in units)[CHANGE_COLUMNS]
    return tests.assign(n=[target.n for target in targets], seed=seed).dropna().to_dict("records")


def concept_changes() -> pd.DataFrame:
    """Each concept's change, and that of one word which takes the place of its forms."""
    res, texts = fitted(), addresses()["text"]
    for name, forms in res.matches(CONCEPTS).groupby("target")["form"]:
        pattern = "|".join(form.replace(" ", r"\W+") for form in sorted(forms, key=len, reverse=True))
        texts = texts.str.replace(rf"(?i)\b(?:{pattern})\b", f"x{name}", regex=True)
    rewritten = refit("text ~ C(decade)", addresses().assign(text=texts), 0, "president")
    tables = {
        "concept": res.drift(words=CONCEPTS, progress=False),
        "rewritten": rewritten.drift(words={name: [f"x{name}"] for name in CONCEPTS}, progress=False),
    }
    return pd.DataFrame({name: table.set_index("word")["change"] for name, table in tables.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labellings", type=int, default=25)
    parser.add_argument("--first-seed", type=int, default=1)
    arguments = parser.parse_args()
    seeds = [(arguments.first_seed + i,) for i in range(arguments.labellings)]

    null = run_all(real_words, seeds)
    bands = pd.cut(null["n"], [10, 30, 100, 300, 1000, np.inf], right=False)
    bias = null.groupby([bands, "seed"])["change"].mean().groupby("n").agg(["mean", "sem"])
    print("Real words under random labels", bias.round(4).to_string(), sep="\n")

    rows = run_all(made_up_words, seeds).dropna()
    rows["covers"] = rows["truth"].between(rows["change_low"], rows["change_high"])
    rows["rejects"] = (rows["p_value"] < 0.05).astype(float).where(rows["truth"] < 0.99)  # 1 is a cap, and no threshold
    cells = rows.groupby(["n", "share"])[["truth", "change", "covers", "rejects"]].mean()
    print("\nMade-up words; `rejects` is with min_change at the truth", cells.round(3).to_string(), sep="\n")
    concepts = concept_changes()
    print("\nConcepts", concepts.round(3).to_string(), sep="\n")

    worst, rise = bias["mean"].abs().max(), cells["change"].groupby("n").diff().min()
    covers, rejects = cells["covers"].min(), cells["rejects"].groupby("n").mean().max()
    gap = (concepts["concept"] - concepts["rewritten"]).abs().max()
    report(
        {
            "largest mean change of unchanged words in a band, at most 0.02": (worst, worst <= 0.02),
            "least rise with the share, over 0": (rise, rise > 0),
            "least coverage, at least 0.9": (covers, covers >= 0.9),
            "most rejections at the true min_change for a size, at most 0.065": (rejects, rejects <= 0.065),
            "largest gap between a concept and its rewriting, at most 0.05": (gap, gap <= 0.05),
        }
    )


if __name__ == "__main__":
    main()
