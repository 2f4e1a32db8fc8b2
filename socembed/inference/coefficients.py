"""A word's coefficient vectors, treatment-coded, and conText's norms of them."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from socembed.corpus.neighborhoods import Neighborhoods
from socembed.design.hypotheses import with_intercept
from socembed.design.treatment import least_squares, treatment_matrix
from socembed.errors import InputError
from socembed.inference.model import FittedModel
from socembed.posterior.linear import LinearPosterior


def coefficient_table(model: FittedModel, word: Any) -> pd.DataFrame:
    if not isinstance(model.posterior, LinearPosterior):
        raise InputError(
            "coef() needs vectors that are linear in the covariates, and this method passes them through a network. "
            "Compare vectors(at=...), or fit with method='alc', 'map' or 'gibbs'."
        )
    cells, index = model.design.cells, model.corpus.vocabulary.index(word)
    vectors, weights = with_intercept(cells.matrix) @ model.posterior.coefficients[index], cells.sizes
    if model.transform is not None:  # without a prior, only the cells that have the word say anything
        weights = model.cell_uses[[index]].toarray()[0]
    return least_squares(treatment_matrix(model.design), weights, vectors)


def norm_table(model: FittedModel, word: Any) -> pd.DataFrame:
    """Squared norms, less the summed sandwich variances: HC1, or its clustered form if a cluster was named."""
    if model.transform is None:
        raise InputError("coef_norms() belongs to method='alc'. For this method, see the `estimate` of drift().")
    stream, coefficients = model.corpus.stream, coefficient_table(model, word)
    positions = stream.occurrences(model.corpus.vocabulary.index(word))
    means, used = Neighborhoods(stream, model.neutral_contexts, model.window).sums(positions, np.arange(len(positions)))
    documents, determined = stream.documents[positions[used > 0]], coefficients.notna().all(axis=1)
    x = (
        treatment_matrix(model.design)
        .loc[:, determined.to_numpy()]
        .to_numpy()[model.design.cells.of_document[documents]]
    )
    residuals = means[used > 0] @ model.transform.T - x @ coefficients[determined].to_numpy()

    (n, k), scale = x.shape, np.linalg.norm(x, axis=0)
    groups = np.arange(n) if model.cluster is None else pd.factorize(model.clusters[documents])[0]
    variances, n_groups = pd.Series(np.nan, coefficients.index), groups.max(initial=0) + 1
    if n > k and n_groups > 1:
        pulls = np.linalg.pinv(x / scale) / scale[:, None]
        sums = [((sparse.csr_array((pull, (groups, np.arange(n)))) @ residuals) ** 2).sum() for pull in pulls]
        variances[determined] = np.array(sums) * n_groups / (n_groups - 1) * (n - 1) / (n - k)
    squares = (coefficients**2).sum(axis=1, skipna=False)
    return pd.DataFrame({"n": n, "squared_norm": squares, "squared_norm_debiased": squares - variances}).iloc[1:]
