"""Run many small fits on all cores, and keep each result so that a stopped benchmark resumes."""

import hashlib
import inspect
import json
import multiprocessing
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

import socembed as se
from socembed.design.cells import build_design
from socembed.design.clusters import group_by
from socembed.design.table import InputTable
from socembed.drift.clustering import with_clusters
from socembed.drift.intervals import tabulated
from socembed.drift.word_tests import DriftTests, Question
from socembed.formula.terms import parse_formula
from socembed.inference.corrections import adjust

Rows = list[dict[str, Any]]


@cache
def addresses() -> pd.DataFrame:
    return se.datasets.load_sotu()


def refit(formula: str, data: pd.DataFrame, seed: int, cluster: str | None = None) -> se.Results:
    """A whole fit, with the least training.

    The robust test uses nothing that was trained, so its p-values are exactly those of a default fit;
    tests/drift/test_calibration.py checks that.
    """
    options = {"method": "bbp-paper", "subsample": 1e-4, "epochs": 1}
    return se.fit(formula, data, cluster=cluster, seed=seed, progress=False, **options)


def retest(
    res: se.Results, formula: str, columns: pd.DataFrame, cluster: list[str] | str, words: list[str]
) -> pd.DataFrame:
    """The tests of the formula's last term that a refit with other `columns` would give, without the refit.

    `cluster` is a list of columns or "auto", and the table's column `clusters` says which were used.
    """
    old, design = res._tests, build_design(parse_formula(formula, columns.assign(text="")), columns)
    named = group_by(columns, [] if cluster == "auto" else cluster)
    documents = replace(
        old.documents, design=design, table=InputTable(columns), clusters=named, groupings=[], chosen=None
    )
    tests, term = DriftTests(documents, old.contexts, old.windows), design.terms[-1]
    if cluster == "auto":
        tests = with_clusters(tests, auto=True)
    (results,) = tests.robust(Question([term]), tests.finder.several(words, "words"))
    table, used = tabulated(results, tests.contexts.word_distance), tests.documents.clusters_of(term)
    adjusted = adjust(table["p_value"].to_numpy(), "fdr_bh", 0.05)
    return table.assign(word=words, p_adjusted=adjusted, clusters="too few" if used.too_few else str(used.columns))


def run_all(function: Callable[..., Rows], tasks: Iterable[tuple[Any, ...]]) -> pd.DataFrame:
    """The rows of `function(*task)` for all tasks. Saved rows count only while the code is unchanged."""
    sources = [Path(inspect.getfile(function)), Path(__file__), *sorted(Path(se.__file__).parent.rglob("*.py"))]
    version = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
    folder = Path(__file__).parent / "results" / f"{function.__name__}-{version}"
    folder.mkdir(parents=True, exist_ok=True)
    files = {task: folder / f"{'-'.join(map(str, task))}.json" for task in tasks}

    os.environ["OMP_NUM_THREADS"] = "1"  # a process per core
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        pending = {pool.submit(function, *task): path for task, path in files.items() if not path.exists()}
        for future in tqdm(as_completed(pending), function.__name__, len(pending), disable=None):
            partial = pending[future].with_suffix(".part")
            partial.write_text(json.dumps(future.result(), default=lambda value: value.item()))
            partial.replace(pending[future])
    return pd.DataFrame([row for path in files.values() for row in json.loads(path.read_text())])
