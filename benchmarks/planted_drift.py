"""Plant 40 changes of meaning in the State of the Union addresses, and see what each method finds."""

import argparse

import numpy as np
import pandas as pd
from common import report

import socembed as se


def donor_rank(res: se.Results, truth: pd.DataFrame, half: str) -> float:
    """The median rank of the donor among its target's neighbours."""
    ranks = []
    for target, donor in zip(truth["target"], truth["donor"], strict=True):
        near = res.neighbors(target, at={"half": half}, k=len(res.vocab))
        ranks.append(near.loc[near["word"] == donor, "rank"].item())
    return float(np.median(ranks))


def measure(planted: se.datasets.PlantedDrift, method: str, test: str, seed: int) -> dict[str, float]:
    res = se.fit("text ~ half", planted.data, method=method, seed=seed, progress=False)
    table = res.drift("half", test=test)
    is_planted, significant = table["word"].isin(planted.truth["target"]), table["significant"]
    return {
        "found": (significant & is_planted).sum(),
        "not_planted": (significant & ~is_planted).sum() / max(significant.sum(), 1),
        "others_p<.05": (table.loc[~is_planted, "p_value"].dropna() < 0.05).mean(),
        "rank_plain": donor_rank(res, planted.truth, "plain"),
        "rank_planted": donor_rank(res, planted.truth, "planted"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    addresses, rows = se.datasets.load_sotu(), []
    for seed in parser.parse_args().seeds:
        planted = se.datasets.plant_drift(addresses, seed=seed)
        for method, test in (("bbp", "robust"), ("bbp-paper", "paper")):
            rows.append({"method": method, "test": test, "seed": seed, **measure(planted, method, test, seed)})
    table = pd.DataFrame(rows).set_index(["method", "test", "seed"]).sort_index()
    means = table.groupby(["method", "test"]).mean()
    print(table.round(3).to_string(), "\nMeans", means.round(3).to_string(), sep="\n")
    ours = means.loc["bbp", "robust"]
    report(
        {
            "words found of 40, at least 24": (ours["found"], ours["found"] >= 24),
            "share of discoveries not planted, at most 0.12": (ours["not_planted"], ours["not_planted"] <= 0.12),
            "donor's rank in the planted half, at most 30": (ours["rank_planted"], ours["rank_planted"] <= 30),
            "donor's rank in the plain half, over 200": (ours["rank_plain"], ours["rank_plain"] > 200),
        }
    )


if __name__ == "__main__":
    main()
