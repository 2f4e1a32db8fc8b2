"""The posterior itself."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from socembed.inference.draws import arviz_data, cooccurrence_table, draw_table, log_likelihood
from socembed.results.base import At, Base


class Uncertainty(Base):
    """Draws, probabilities and convergence."""

    __slots__ = ()

    def cooccurrence(
        self,
        level: float = 0.9,
        *,
        words: Iterable[Any] | None = None,
        contexts: Iterable[Any] | None = None,
        at: At = None,
    ) -> pd.DataFrame:
        """The probability that a (word, context) pair is observed and not a negative sample.

        Parameters
        ----------
        level : float
            The posterior mass of the central interval. It treats word pairs as independent.
        words, contexts : list, optional
            By default, all.
        at : dict, optional
            As in `vectors`.

        Examples
        --------
        >>> res.cooccurrence(words=["tax"], contexts=["income", "peace"]).shape
        (2, 5)
        """
        return cooccurrence_table(self._model, level, words, contexts, at)

    def log_likelihood(self, pairs: pd.DataFrame, *, at: At = None) -> float:
        """The mean log posterior predictive probability of (`word`, `context`, `y`) rows, such as held-out ones.

        Examples
        --------
        >>> res.log_likelihood(pd.DataFrame({"word": ["tax"], "context": ["income"], "y": [1]})) < 0
        True
        """
        return log_likelihood(self._model, pairs, at)

    def diagnostics(self) -> pd.DataFrame:
        """Evidence on convergence: a row per `quantity` and what it is `of`, with its `value`.

        Training gives its loss by epoch. Chains give `r_hat`, `ess_bulk` and `ess_tail` for quantities that no
        rotation changes. With `holdout=`, the last row is the held-out log likelihood.

        Examples
        --------
        >>> res.diagnostics().loc[0, ["quantity", "of"]].tolist()
        ['loss', 'epoch 1']
        """
        return self._model.diagnostics.table.copy()

    def draws(self, word: Any, *, at: At = None, aligned: bool = True) -> pd.DataFrame:
        """A word's vector in each draw, indexed by chain and draw. Raw draws (`aligned=False`) turn freely.

        Examples
        --------
        >>> import socembed as se
        >>> pairs = se.datasets.simulate_pairs(5000, n_words=10, dim=2).pairs
        >>> se.fit_pairs(pairs, dim=2, progress=False).draws("w0", aligned=False).shape
        (2000, 2)
        """
        return draw_table(self._model, word, at, aligned)

    def to_arviz(self, *, aligned: bool = True) -> Any:
        """The draws for ArviZ: `word_vectors`, `context_vectors`, any `deviations`, and the `monitored` quantities.

        Examples
        --------
        >>> import socembed as se
        >>> pairs = se.datasets.simulate_pairs(5000, n_words=10, dim=2).pairs
        >>> se.fit_pairs(pairs, dim=2, progress=False).to_arviz().posterior["word_vectors"].shape
        (2, 1000, 10, 2)
        """
        return arviz_data(self._model, aligned)
