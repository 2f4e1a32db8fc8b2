"""Compile inner loops, and run them on all cores."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from socembed._compute.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_THREADS = 16
_TABLE_PER_KEY, _LEAST_TABLE = 30, 10_000
# Reordering sums lets them vectorise; unlike full fastmath, it keeps NaN and infinity meaningful.
_FASTMATH = {"reassoc", "contract"}
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": _FASTMATH, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` with numba, releasing the GIL so that plain threads run it in parallel.

    numba's cache notices a change only in a kernel's own file: after editing one that others call, delete every
    `__pycache__`.
    """
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # nowhere to write the cache
        return numba.njit(**_OPTIONS)(function)


def scalar(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call, to be inlined in their loops."""
    options: dict[str, Any] = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}
    return numba.njit(**options)(function)


def thread_count() -> int:
    """The cores that this process may use, or fewer if OMP_NUM_THREADS says so."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, _MAX_THREADS, int(asked) if asked.isdigit() else cores))


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item], on_exit: Callable[[], None] = lambda: None
) -> Iterator[Result]:
    """Yield `function(item)` in order. An interrupt cancels the items that have not begun.

    `on_exit` can tell long items that are under way to stop.
    """
    if thread_count() == 1:  # handing each item to a lone thread would take a quarter of a small fit's time
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(thread_count())
    try:
        yield from pool.map(function, items)
    finally:
        on_exit()
        pool.shutdown(cancel_futures=True)


def one_ahead(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[tuple[Item, Result]]:
    """Yield each item with `function(item)`, while another thread works on the next."""
    with ThreadPoolExecutor(1) as pool:
        begun = itertools.chain(((item, pool.submit(function, item)) for item in items), [None])
        for current, _ in itertools.pairwise(begun):
            assert current is not None
            yield current[0], current[1].result()


def for_each(
    function: Callable[[Item], Result], items: Sequence[Item], progress: Progress | None = None
) -> list[Result]:
    """The results in order, on all cores. The matrices are small, so threads do better on items than inside BLAS."""
    results: list[Result] = []
    with threadpool_limits(1, user_api="blas"):
        for result in thread_map(function, items):
            results.append(result)
            if progress is not None:
                progress.advance(len(results) / len(items))
    return results


def split_by_cost(cumulative_cost: np.ndarray) -> list[tuple[int, int]]:
    """Ranges (start, stop) of items with about equal cost, one for each thread.

    `cumulative_cost` is (items + 1,), and begins with 0.
    """
    bounds = np.searchsorted(cumulative_cost, np.linspace(0, cumulative_cost[-1], thread_count() + 1))
    bounds[-1] = len(cumulative_cost) - 1
    return list(itertools.pairwise(bounds.tolist()))


def run_in_ranges(function: Callable[..., None], cumulative_cost: np.ndarray, *arguments: Any) -> None:
    """Call `function(start, stop, *arguments)` on each range of `split_by_cost`.

    Each item is computed whole by one thread, so the result does not depend on their number.
    """
    list(thread_map(lambda ends: function(*ends, *arguments), split_by_cost(cumulative_cost)))


def offsets(sizes: np.ndarray) -> np.ndarray:
    """Where each of consecutive runs starts, and where the last one ends, (runs + 1,)."""
    bounds = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, dtype=np.int64, out=bounds[1:])
    return bounds


def numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct `keys`, which are whole numbers from 0, in order; and each key's place among them."""
    if len(keys) == 0 or keys.max() > _TABLE_PER_KEY * len(keys) + _LEAST_TABLE:
        return np.unique(keys, return_inverse=True)
    is_used = np.zeros(keys.max() + 1, bool)  # far quicker than sorting
    is_used[keys] = True
    distinct = np.flatnonzero(is_used)
    places = np.empty(len(is_used), np.int64)
    places[distinct] = np.arange(len(distinct))
    return distinct, places[keys]


def crossed(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's combination of codes, numbered in sorted order; and the first row of each combination."""
    keys = np.ravel_multi_index(columns, [codes.max() + 1 for codes in columns])
    _, firsts, combination = np.unique(keys, return_index=True, return_inverse=True)
    return combination, firsts


def sum_by(codes: np.ndarray, rows: np.ndarray, weights: np.ndarray | None = None, size: int = 0) -> np.ndarray:
    """(groups, columns): the `rows`, times any `weights`, summed by their `codes`. There are at least `size` groups."""
    sums = np.zeros((max(size, codes.max(initial=-1) + 1), rows.shape[1]), np.result_type(rows, np.float32))
    scales = np.ones(len(rows)) if weights is None else weights
    rows, scales = (np.ascontiguousarray(values, sums.dtype) for values in (rows, scales))
    _add_rows(sums, np.ascontiguousarray(codes, np.int64), rows, scales)
    return sums


@kernel
def _add_rows(sums: np.ndarray, codes: np.ndarray, rows: np.ndarray, scales: np.ndarray) -> None:
    for i in range(len(rows)):
        total, scale = sums[codes[i]], scales[i]
        for j in range(rows.shape[1]):
            total[j] += scale * rows[i, j]


@kernel
def grouped(groups: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Bounds (groups + 1,) and members (items,): group `g` has `members[bounds[g]:bounds[g + 1]]`, in order."""
    bounds, members = np.zeros(n_groups + 2, np.int64), np.empty(len(groups), np.int64)
    for group in groups:
        bounds[group + 2] += 1
    for group in range(n_groups):
        bounds[group + 2] += bounds[group + 1]
    for item, group in enumerate(groups):
        members[bounds[group + 1]] = item
        bounds[group + 1] += 1
    return bounds[:-1], members


def expand_ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Concatenate `arange(start, start + size)` over the ranges."""
    bounds = offsets(sizes)
    return np.repeat(starts - bounds[:-1], sizes) + np.arange(bounds[-1])
