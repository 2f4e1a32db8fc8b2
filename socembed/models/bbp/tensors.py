"""NumPy's and SciPy's arrays on any of torch's devices."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional


def on(device: torch.device, array: np.ndarray) -> Tensor:
    """The array there, in single precision if it has fractions. On the CPU it may share the array's memory."""
    return torch.from_numpy(np.ascontiguousarray(array, np.float32 if array.dtype.kind == "f" else None)).to(device)


def from_device(tensor: Tensor) -> np.ndarray:
    return tensor.cpu().numpy()


class SparseMatrix:
    """A matrix in CSR form on a device, to multiply with. Unlike torch's own, it sums in a fixed order on CUDA too."""

    def __init__(self, indptr: Tensor, columns: Tensor, values: Tensor) -> None:
        self._indptr, self._columns, self._values = indptr.to(columns.dtype), columns, values

    @classmethod
    def of(cls, matrix: sparse.csr_array, device: torch.device) -> "SparseMatrix":
        return cls(on(device, matrix.indptr), on(device, matrix.indices), on(device, matrix.data))

    def __matmul__(self, table: Tensor) -> Tensor:
        return functional.embedding_bag(
            self._columns, table, self._indptr, mode="sum", per_sample_weights=self._values, include_last_offset=True
        )


@contextmanager
def one_thread_each() -> Iterator[None]:
    """For work that has a thread per core already. Within this, torch starts no more of its own."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
