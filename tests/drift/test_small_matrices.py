"""The compiled linear algebra against LAPACK's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg

from socembed.drift.small_matrices import eigenvalues, spanning_basis


@given(
    st.sampled_from([8, 15, 16, 17, 33, 130, 256]),
    st.sampled_from(["full", "low rank", "blocks", "equal"]),
    st.integers(0, 1000),
)
def test_eigenvalues_are_lapacks(size, kind, seed):
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(size, 2 if kind == "low rank" else size)) * rng.lognormal(0, 2, (size, 1))
    matrix = np.ones((size, size)) if kind == "equal" else factors @ factors.T
    if kind == "blocks":  # with rows of zeros, as for clusters that have no part in a contrast
        block = np.r_[1, 1, rng.integers(3, size=size - 2)]
        matrix *= (block[:, None] == block) & (block > 0)
    np.fill_diagonal(matrix, 0)
    matrix /= np.linalg.norm(matrix)
    np.testing.assert_allclose(eigenvalues(matrix), np.linalg.eigvalsh(matrix), atol=3e-6)


@given(st.integers(1, 30), st.integers(1, 30), st.integers(0, 8), st.integers(0, 1000))
def test_the_basis_is_orthonormal_and_has_the_span_of_the_svd(n_rows, n_columns, rank, seed):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(n_rows, rank)) @ rng.normal(size=(rank, n_columns)) * rng.uniform(0.01, 1, n_columns)
    found, expected = spanning_basis(matrix, np.linalg.norm(matrix)), linalg.orth(matrix, rcond=1e-10)
    assert found.T @ found == pytest.approx(np.eye(expected.shape[1]), abs=1e-12)
    assert found @ found.T == pytest.approx(expected @ expected.T, abs=1e-8)
