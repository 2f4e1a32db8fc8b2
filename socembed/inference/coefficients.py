"""A word's coefficient vectors, treatment-coded."""

from typing import Any

import pandas as pd

from socembed.design.hypotheses import with_intercept
from socembed.design.treatment import least_squares, treatment_matrix
from socembed.errors import InputError
from socembed.inference.model import FittedModel
from socembed.posterior.linear import LinearPosterior


def coefficient_table(model: FittedModel, word: Any) -> pd.DataFrame:
    if not isinstance(model.posterior, LinearPosterior):
        raise InputError(
            "coef() needs vectors that are linear in the covariates, and this method passes them through a network. "
            "Compare vectors(at=...), or fit with method='map' or 'gibbs'."
        )
    cells, index = model.design.cells, model.corpus.vocabulary.index(word)
    vectors = with_intercept(cells.matrix) @ model.posterior.coefficients[index]
    return least_squares(treatment_matrix(model.design), cells.sizes, vectors)
