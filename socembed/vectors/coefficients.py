"""A word's coefficient vectors, treatment-coded, and conText's norms of them."""

import numpy as np
import pandas as pd

from socembed._compute.kernels import numbered, sum_by
from socembed.contexts.windows import Windows
from socembed.design.cells import least_squares, treatment_matrix
from socembed.design.documents import Documents
from socembed.design.hypotheses import with_intercept
from socembed.design.usage import Usage
from socembed.errors import InputError
from socembed.inference.covariance import joint_variance, with_intersections
from socembed.models.alc import Neighborhoods
from socembed.models.embedding import Embedding, LinearPosterior
from socembed.text.places import find_places
from socembed.text.targets import Target, blend


def coefficient_table(embedding: Embedding, usage: Usage, target: Target) -> pd.DataFrame:
    """A row per treatment-coded column of the design, and a column per dimension."""
    if not isinstance(embedding.posterior, LinearPosterior):
        raise InputError(
            "coef() needs vectors that are linear in the covariates, and this method passes them through a network. "
            "Compare vectors(at=...), or fit with method='alc', 'map' or 'gibbs'."
        )
    cells, (words, shares) = embedding.design.cells, blend([target], embedding.vocabulary)
    vectors = with_intercept(cells.matrix) @ np.tensordot(
        shares.toarray()[0], embedding.posterior.coefficients[words], 1
    )
    # Without a prior, only the cells that have the word say anything.
    weights = cells.sizes if embedding.transform is None else usage.of_target(target)
    return least_squares(treatment_matrix(embedding.design), weights, vectors)


def norm_table(embedding: Embedding, documents: Documents, windows: Windows, target: Target) -> pd.DataFrame:
    """Squared norms, less the summed sandwich variances: HC1, or its clustered form if a cluster was named."""
    if embedding.transform is None:
        raise InputError("coef_norms() belongs to method='alc'. For this method, see the `estimate` of drift().")
    stream, design, clusters = documents.corpus.stream, documents.design, documents.tested_clusters
    coefficients = coefficient_table(embedding, documents.usage, target)
    determined = coefficients.notna().all(axis=1).to_numpy()
    positions = find_places(documents.corpus, target).starts.clip(max=len(stream.ids) - 1)
    around = Neighborhoods(stream, windows.context_vectors, windows.window, documents.weights)
    sums, used, _ = around.sums(positions, np.arange(len(positions)))
    rows = stream.documents[positions[used > 0]]
    x = treatment_matrix(design).to_numpy()[design.cells.of_document[rows]][:, determined]
    root = np.sqrt(used[used > 0])[:, None]  # of the sampling weights
    x = root * x
    residuals = sums[used > 0] / root @ embedding.transform.T - x @ coefficients[determined].to_numpy()

    n, k = x.shape
    groupings = (
        with_intersections([numbered(way.codes[rows])[1] for way in clusters.ways])
        if clusters.columns
        else [np.arange(n)]
    )
    variances, errors = pd.Series(np.nan, coefficients.index), pd.Series(np.nan, coefficients.index)
    if n > k and all(groups.max() > 0 for groups in groupings):
        scale = np.linalg.norm(x, axis=0)
        pulls = np.linalg.pinv(x / scale) / scale[:, None]
        fitted = coefficients[determined].to_numpy()
        parts = [_sandwich(pulls, residuals, groups, fitted) for groups in groupings]
        of_vectors, of_squares = joint_variance(parts) * (n - 1) / (n - k)
        variances[determined], errors[determined] = of_vectors, np.sqrt(of_squares)
    squares = (coefficients**2).sum(axis=1, skipna=False)
    norms = {"n": n, "squared_norm": squares, "squared_norm_debiased": squares - variances, "std_error": errors}
    return pd.DataFrame(norms).iloc[1:]


def _sandwich(pulls: np.ndarray, residuals: np.ndarray, groups: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """(2, coefficients): variances between the groups of uses.

    The first row is that of each vector, summed over the dimensions, and the second that of its debiased square.
    """
    n_groups, variances = groups.max() + 1, []
    for pull, coefficient in zip(pulls, coefficients, strict=True):
        parts = sum_by(groups, residuals, pull)
        of_square = 2 * (parts * (coefficient - parts)).sum(axis=1)  # a group's product with the other groups
        variances.append([(parts**2).sum(), ((of_square - of_square.mean()) ** 2).sum()])
    return np.array(variances).T * n_groups / (n_groups - 1)
