"""The compiled matrix products against NumPy's, at sizes around those of their blocks."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from socembed._compute.lanes import padded
from socembed._compute.thin_products import product, transposed

SIZES = st.sampled_from([1, 5, 6, 7, 15, 16, 17, 40])


@given(SIZES, st.sampled_from([0, 1, 9, 255, 256, 257, 600]), SIZES, st.booleans(), st.integers(0, 1000))
def test_the_product_is_numpys_and_keeps_its_padding(n_rows, depth, width, by_columns, seed):
    rng = np.random.default_rng(seed)
    left, right = rng.normal(size=(n_rows, depth)), rng.normal(size=(depth, width))
    view = padded(left.T)[:, :n_rows].T if by_columns else padded(left)[:, :depth]
    unread = np.full((3, width), np.nan)
    found = product(view, padded(np.vstack([right, unread])))
    np.testing.assert_allclose(found, padded(left @ right), atol=1e-6 * depth)


@given(SIZES, SIZES)
def test_the_transpose_is_padded_with_zeros(n_rows, width):
    values = np.arange(1.0, n_rows * width + 1).reshape(n_rows, width)
    np.testing.assert_array_equal(transposed(values), padded(values.T))
