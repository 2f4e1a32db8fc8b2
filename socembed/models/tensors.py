"""What Bayes-by-Backprop needs of torch, in one form for the CPU and for a GPU."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from socembed._compute.kernels import thread_map
from socembed.models.pairs import pair_scores

CPU = torch.device("cpu")
NUMBERS_AT_ONCE = 2**24  # of the vectors that a GPU gathers for its pairs


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    """Return the array on the device, in single precision if it has fractions. On the CPU it may share its memory."""
    return torch.from_numpy(np.ascontiguousarray(array, np.float32 if array.dtype.kind == "f" else None)).to(device)


def to_numpy(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()


class SparseMatrix(NamedTuple):
    """A matrix in CSR form on a device. Unlike torch's own, it sums in a fixed order on CUDA too."""

    indptr: Tensor
    columns: Tensor
    values: Tensor

    @classmethod
    def of(cls, matrix: sparse.csr_array, device: torch.device, rows: slice | None = None) -> "SparseMatrix":
        """Return SciPy's matrix, or a run of its `rows`, on the device."""
        indptr = matrix.indptr if rows is None else matrix.indptr[rows.start : rows.stop + 1]
        entries = slice(indptr[0], indptr[-1])
        arrays = ((indptr - indptr[0]).astype(matrix.indices.dtype), matrix.indices[entries], matrix.data[entries])
        return cls(*(to_device(array, device) for array in arrays))

    def with_values(self, values: Tensor) -> "SparseMatrix":
        return self._replace(values=values)

    def __matmul__(self, table: Tensor) -> Tensor:
        return functional.embedding_bag(
            self.columns, table, self.indptr, mode="sum", per_sample_weights=self.values, include_last_offset=True
        )

    def scores(self, vectors: Tensor, contexts: Tensor) -> Tensor:
        """Return `vectors @ contexts.T` at this matrix's entries alone, (entries,)."""
        if vectors.device.type == "cpu":  # where gathering both vectors of each pair takes several times as long
            return torch.from_numpy(pair_scores(*map(to_numpy, (self.indptr, self.columns, vectors, contexts))))
        rows = torch.repeat_interleave(self.indptr.diff(), output_size=len(self.columns))
        step = NUMBERS_AT_ONCE // vectors.shape[1]
        pieces = zip(rows.split(step), self.columns.split(step), strict=True)
        return torch.cat([(vectors.index_select(0, i) * contexts.index_select(0, j)).sum(1) for i, j in pieces])


def softplus_and_slope(x: Tensor) -> tuple[Tensor, Tensor]:
    """Return log(1 + exp(x)) and its derivative, the sigmoid. `x` is overwritten.

    Taking the one from the other halves the time. Its error is 1e-7 times x, which is no matter in a sum of losses.
    """
    slope = x.clamp_(min=-30).sigmoid()
    return x.sub_(slope.log()), slope


def map_parts(function: Callable[[Any], Any], parts: Sequence[Any], device: torch.device) -> Iterator[Any]:
    """Yield `function(part)` in order, without autograd. On the CPU, threads share the parts."""

    def call(part: Any) -> Any:
        torch.get_num_threads()  # makes a new thread take up the limit of `one_thread_each`
        with torch.no_grad():
            return function(part)

    return thread_map(call, parts) if device.type == "cpu" and len(parts) > 1 else map(call, parts)


@contextmanager
def one_thread_each() -> Iterator[None]:
    """Keep torch from starting threads, for work that has one per core already, or that forks."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
