"""How the time of `fit` and `summary` grows with vocabulary, levels and clusters, on a quarter of the Hansard file."""

import time

import numpy as np
import pandas as pd
from common import hansard

import socembed as se

BASE = {"words": 5000, "levels": 2, "clusters": 200}
CHANGES = [{}, {"words": 2500}, {"words": 10_000}, {"levels": 8}, {"levels": 32}, {"clusters": 50}, {"clusters": 5000}]


def measure(speeches: pd.DataFrame, words: int, levels: int, clusters: int) -> dict[str, float]:
    rng = np.random.default_rng(0)
    data = speeches.assign(
        level=rng.integers(levels, size=len(speeches)), author=rng.integers(clusters, size=len(speeches))
    )
    start = time.perf_counter()
    res = se.fit("text ~ C(level)", data, cluster="author", max_vocab=words, device="cpu", progress=False)
    res.vectors()  # which a large fit trains only now
    fitted = time.perf_counter()
    res.summary()
    return {"fit_s": fitted - start, "summary_s": time.perf_counter() - fitted}


def main() -> None:
    speeches = hansard().iloc[::4]
    measure(speeches.iloc[::10], 200, 2, 20)  # loads and compiles the code
    table = pd.DataFrame([BASE | change | measure(speeches, **BASE | change) for change in CHANGES])
    table[["fit_ratio", "summary_ratio"]] = table[["fit_s", "summary_s"]] / table.loc[0, ["fit_s", "summary_s"]]
    print(table.round(2).to_string(index=False))


if __name__ == "__main__":
    main()
