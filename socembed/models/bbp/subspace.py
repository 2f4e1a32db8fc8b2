"""The SVD's iterations on a GPU. Those on the CPU do without torch, since the drift test needs them too."""

import numpy as np
import torch

from socembed.models.bbp.tensors import SparseMatrix, from_device, on
from socembed.text.count_vectors import POWER_ITERATIONS, Matrix, subspace_iteration


def iterate(device: torch.device, matrix: Matrix, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `subspace_iteration`, which takes over if the matrix does not fit on the device."""
    try:
        indptr, columns, values = (on(device, part) for part in matrix)
        moved, basis = SparseMatrix(indptr, columns, values), on(device, start)
        for _ in range(POWER_ITERATIONS):
            basis = torch.linalg.qr(moved @ basis).Q.contiguous()
        return from_device(basis), from_device(moved @ basis)
    except torch.OutOfMemoryError:
        return subspace_iteration(matrix, start)
