"""What the benchmarks share."""

import multiprocessing
import os
import platform
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

ROOT = Path(__file__).parents[1]


def reference_file(name: str) -> Path:
    """A file of the reference data. Without them, the benchmark is skipped."""
    if not (folder := os.environ.get("SOCEMBED_REFERENCE_DATA")):
        print("Skipped: SOCEMBED_REFERENCE_DATA is not set (see docs/benchmarks.md).")
        sys.exit(0)
    return Path(folder) / name


def hansard() -> pd.DataFrame:
    return pd.read_parquet(reference_file("hansard_1935_2012.parquet"))


def men_score(vectors: pd.DataFrame) -> float:
    """Spearman correlation of human relatedness with cosines, after subtracting the mean vector."""
    men = pd.read_csv(reference_file("men_similarity.csv"))
    men = men[men["word1"].isin(vectors.index) & men["word2"].isin(vectors.index)]
    centred = vectors - vectors.mean()
    unit = centred.div(np.linalg.norm(centred, axis=1), axis=0)
    cosines = (unit.loc[men["word1"]].to_numpy() * unit.loc[men["word2"]].to_numpy()).sum(axis=1)
    return float(stats.spearmanr(cosines, men["score"]).statistic)


def in_fresh_process(function: Callable[..., dict[str, float]], *arguments: Any) -> dict[str, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


@contextmanager
def checked_out(commit: str) -> Iterator[Path]:
    """A temporary folder with the project as it was at a commit."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True)
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
        yield Path(folder)


class Stopwatch:
    """`with watch(name):` puts the time of its block in `seconds[name]`."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[name] = time.perf_counter() - start


def peak_gb() -> float:
    """The most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def report(targets: dict[str, tuple[float, bool]]) -> None:
    """Print each target with its figure, and exit with 1 if any was missed."""
    print(f"\n{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for target, (value, met) in targets.items():
        print(f"{'met   ' if met else 'MISSED'}  {target}: {value:.4g}")
    sys.exit(0 if all(met for _, met in targets.values()) else 1)
