"""Speed beyond the plain case: hard designs, and a busy machine."""

import multiprocessing
import warnings

import numpy as np
import pandas as pd
from common import Stopwatch, hansard, in_fresh_process, reference_file, report


def hard_designs() -> dict[str, float]:
    """Seconds per word and term, on 3 million words."""
    import socembed as se

    speeches, rng, watch = hansard().iloc[::7], np.random.default_rng(0), Stopwatch()
    speeches = speeches.assign(author=speeches["person_id"].factorize()[0] % 250)
    speeches["level"], speeches["day"] = rng.integers(200, size=len(speeches)), pd.to_datetime(speeches["date"])
    designs = {"warm-up": "party + day", "a factor": "party", "a factor and a trend": "party + day"}
    for name, terms in (designs | {"200 levels": "C(level)"}).items():
        res = se.fit(f"text ~ {terms}", speeches, cluster="author", method="bbp-paper", epochs=1, progress=False)
        with watch(name):
            table = res.drift(top=20 if name == "warm-up" else 500, progress=False)
        watch.seconds[name] /= len(table)
        if name != "warm-up":
            tests, words = res._tests, res._tests.finder.several(table["word"], "words")
            units = np.array([len(tests.builder.units(word, tests.places(word)).y) for word in words])
            print(f"{name}: {units.mean():,.0f} units a word, and {(units**2).mean() / 2:,.0f} pairs of them")
    return watch.seconds


def spin() -> None:
    while True:
        pass


def busy_machine() -> dict[str, float]:
    import socembed as se

    addresses, watch = se.datasets.load_sotu(), Stopwatch()
    other = multiprocessing.get_context("spawn").Process(target=spin, daemon=True)
    for name in ("warm-up", "alone", "beside another process"):
        if name == "beside another process":
            other.start()
        with watch(name):
            se.fit("text ~ decade + party", addresses, device="cpu", progress=False)
    other.terminate()
    return watch.seconds


def main() -> None:
    reference_file("hansard_1935_2012.parquet")
    warnings.simplefilter("ignore")
    designs, busy = in_fresh_process(hard_designs), in_fresh_process(busy_machine)
    for name in ("a factor and a trend", "200 levels"):
        print(f"{name}: {designs[name] / designs['a factor']:.1f} times a factor's time per word and term")
    slower = busy["beside another process"] / busy["alone"]
    report({"a fit beside a busy process, times slower, at most 2.5": (slower, slower <= 2.5)})


if __name__ == "__main__":
    main()
