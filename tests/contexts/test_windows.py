"""The tallied sums of the built-in windows against their definition, token by token."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from socembed.contexts.windows import WindowUses


@given(st.integers(1, 200), st.integers(1, 5), st.integers(1, 6), st.integers(0, 1000))
def test_a_groups_sum_is_that_of_its_tokens_centred_by_offset(n_uses, window, n_groups, seed):
    rng = np.random.default_rng(seed)
    masses = rng.uniform(0.1, 1, 12)
    table = (masses[:, None] * np.column_stack([rng.normal(size=(12, 7)), np.ones(12)])).astype(np.float32)
    words = rng.integers(-1, 12, (n_uses, 2, window), dtype=np.int32)
    words[0] = 0  # so that every offset has a word
    groups, weights = rng.integers(n_groups, size=n_uses), rng.choice([0, 0.5, 2], n_uses)
    uses = WindowUses(words, (words >= 0).sum(axis=(1, 2)), table, table[:, -1].copy())
    mean, sums = uses.sums(groups, weights, n_groups)

    rows = table[words].astype(float) * (words >= 0)[..., None] * np.arange(window, 0, -1)[:, None]
    vectors, mass = rows[..., :-1], rows[..., -1:]
    centred = (vectors - mass * vectors.sum(axis=0) / mass.sum(axis=0)).sum(axis=2).reshape(n_uses, -1)
    by_group = (groups == np.arange(n_groups)[:, None]) * weights
    np.testing.assert_allclose(mean, vectors.sum(axis=(0, 2)).ravel() / (mass.sum() / 2), atol=1e-10)
    np.testing.assert_allclose(sums, by_group @ centred * (words >= 0).sum() / (mass.sum() / 2), atol=1e-9)
