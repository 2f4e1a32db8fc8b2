"""Speed beyond the plain case: small corpora and reading, against the first release; hard designs; and a busy machine.

The first release is taken from this repository's history.
"""

import io
import multiprocessing
import subprocess
import sys
import tarfile
import tempfile
import timeit
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import Stopwatch, hansard, in_fresh_process, reference_file, report

RELEASE, ROOT = "82af8b5", Path(__file__).parents[1]


def small_corpus(source: str) -> dict[str, float]:
    """With the package in `source`. The first round compiles and loads the code."""
    sys.path.insert(0, source)
    import socembed as se

    addresses, watch = se.datasets.load_sotu().tail(45), Stopwatch()  # 300,000 words
    for _ in range(2):
        res = se.fit("text ~ decade + party", addresses, progress=False)
        with watch("summary"):
            res.summary()
    with tempfile.TemporaryDirectory() as folder:
        hansard().to_csv(path := Path(folder, "hansard.csv"), index=False)
        reading = np.median(timeit.repeat(lambda: se.read_corpus(path), number=1, repeat=5))
    return watch.seconds | {"reading": reading}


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
            units = np.array([len(res._tests.builder.units(res._tests.finder.one(word)).y) for word in table["word"]])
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
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", RELEASE, "socembed"], cwd=ROOT, capture_output=True, check=True)
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder)
        released, ours = (in_fresh_process(small_corpus, str(source)) for source in (folder, ROOT))
    designs, busy = in_fresh_process(hard_designs), in_fresh_process(busy_machine)
    for name, seconds in {"released": released, "now": ours, "per word and term": designs, "a fit": busy}.items():
        print(name, {key: float(f"{value:.3g}") for key, value in seconds.items() if key != "warm-up"})
    faster, reading = released["summary"] / ours["summary"], ours["reading"] / released["reading"]
    trend, levels = (designs[name] / designs["a factor"] for name in ("a factor and a trend", "200 levels"))
    slower = busy["beside another process"] / busy["alone"]
    report(
        {
            "summary of 300,000 words, times faster than released, at least 4": (faster, faster >= 4),
            "reading Hansard, time over the release's, at most 1.1": (reading, reading <= 1.1),
            "a factor and a trend, time over a factor's, at most 2": (trend, trend <= 2),
            "200 levels by 250 authors, time over a factor's, at most 2": (levels, levels <= 2),
            "a fit beside a busy process, times slower, at most 2.5": (slower, slower <= 2.5),
        }
    )


if __name__ == "__main__":
    main()
