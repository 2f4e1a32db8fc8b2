"""The replicates of many words, or what is computed from all folds, are never in memory at once."""

import tracemalloc

import numpy as np
import pytest
from helpers import TOPICS

from socembed.contrasts.groups import Means, average, contrast


def peak_of(call):
    call()  # compiles, and fills caches
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def means_of(estimate, replicates, clusters=5.0):
    n_groups = len(estimate)
    return Means(estimate, [replicates], np.full((1, n_groups), clusters))


def test_an_association_needs_no_more_memory_for_more_words(fitted):
    def peak(n_words):
        x, y, a, b = ([f"{topic}{i}" for i in range(n_words)] for topic in TOPICS[:4])
        return peak_of(lambda: fitted.association((x, y), (a, b), by="year"))

    assert peak(8) < 1.2 * peak(2)


def test_a_wide_function_of_the_means_sees_one_fold_at_a_time():
    replicates = np.random.default_rng(0).normal(size=(50, 200, 2))
    means = means_of(replicates.mean(axis=0), replicates)
    all_folds = 50 * 200 * 200 * 8

    def products(own):
        return own @ own.mT

    assert peak_of(lambda: contrast(lambda own: products(own).sum(axis=-1), means, means.clusters)) < all_folds / 5


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
def test_an_average_is_of_the_words_that_are_present():
    values = np.random.default_rng(0).normal(size=(3, 6, 4, 2))  # words, the estimate and five folds, groups, dim
    values[0, :, 1] = values[1, 2, 2] = values[:, :, 3] = np.nan
    before = values.copy()
    found = average(means_of(own[0], own[1:], n) for own, n in zip(values, [2, 7, 3], strict=True))
    np.testing.assert_allclose([found.estimate, *found.replicates[0]], np.nanmean(before, axis=0))
    np.testing.assert_array_equal(values, before)
    assert found.clusters.tolist() == [[7] * 4]
