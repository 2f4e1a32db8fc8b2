"""Word vectors that are linear in the design row: posterior draws, or one point estimate."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from socembed.design.hypotheses import with_intercept
from socembed.errors import InputError

_ALIGNMENT_ROUNDS = 3


@dataclass(frozen=True)
class LinearPosterior:
    """`words` is (chains, draws, words, design columns, dim), and `contexts` is (chains, draws, contexts, dim).

    A point estimate is one draw. `contexts` is empty if the method has no model of word pairs. After alignment,
    `rotations` holds what each raw draw was multiplied by. The methods take design rows without the intercept.
    """

    words: np.ndarray
    contexts: np.ndarray
    rotations: np.ndarray | None = None

    @classmethod
    def point(cls, words: np.ndarray, contexts: np.ndarray | None = None) -> "LinearPosterior":
        """Return a point estimate, `words` (words, design columns, dim), as one chain of one draw."""
        contexts = np.empty((0, words.shape[-1])) if contexts is None else contexts
        return cls(words[None, None].astype(np.float32, copy=False), contexts[None, None].astype(np.float32))

    @property
    def n_draws(self) -> int:
        return int(self.words.shape[0] * self.words.shape[1])

    @property
    def has_variance(self) -> bool:
        return self.n_draws > 1

    @cached_property
    def coefficients(self) -> np.ndarray:
        """The posterior mean of `words`, (words, design columns, dim)."""
        return self.words.mean(axis=(0, 1), dtype=float) if self.has_variance else self.words[0, 0]

    @cached_property
    def centres(self) -> np.ndarray:
        """Each draw's mean over the words, (chains, draws, design columns, dim)."""
        return self.words.mean(axis=2)

    def means(self, rows: np.ndarray, weights: np.ndarray, words: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the words' mean vectors (words, dim), averaged over the design `rows` with `weights`."""
        return (_mean_row(rows, weights) @ self.coefficients[words]).astype(float)

    def variances(self, rows: np.ndarray, weights: np.ndarray, words: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the variance over the draws of each coordinate of `means`, (words, dim)."""
        self.require_variance("KL divergence and the published T-squared need")
        x, means = _mean_row(rows, weights), self.means(rows, weights, words)
        squares = sum((x @ draw[words] - means) ** 2 for chain in self.words for draw in chain)
        return np.asarray(squares) / (self.n_draws - 1)

    def word_draws(self, rows: np.ndarray, weights: np.ndarray, words: np.ndarray, centre: bool = False) -> np.ndarray:
        """Return draws of the words' vectors at the mean design row, (chains, draws, words, dim).

        With `centre`, each draw's mean over the vocabulary is subtracted.
        """
        draws = self.words[:, :, words]
        return _mean_row(rows, weights) @ (draws - self.centres[:, :, None] if centre else draws)

    def require_variance(self, need: str) -> None:
        """Raise InputError for a point estimate. `need` begins the message, and says what needs a variance."""
        if not self.has_variance:
            raise InputError(
                f"{need} a posterior variance, and this method has none: it gives a point estimate. Use "
                "metric='cosine' or 'euclidean', or test='robust'; or fit with method='bbp' or 'gibbs'."
            )

    def aligned(self, words: np.ndarray, contexts: np.ndarray) -> "LinearPosterior":
        """Return the posterior with each draw rotated to lie nearest to the draws' mean (Procrustes).

        The draws are changed in place. The first round aligns them to the reference `words` and `contexts`.
        """
        dim = words.shape[-1]
        draws = [side.reshape(self.n_draws, -1, dim) for side in (self.words, self.contexts)]
        targets = [side.reshape(-1, dim).astype(np.float32) for side in (words, contexts)]
        if max(np.abs(target).max() for target in targets) < 0.1 * np.abs(draws[1][0]).max():  # a MAP near zero
            targets = [side[0].copy() for side in draws]
        total = np.tile(np.eye(dim), (self.n_draws, 1, 1))
        for _ in range(_ALIGNMENT_ROUNDS):
            u, _, vt = np.linalg.svd((draws[0].mT @ targets[0] + draws[1].mT @ targets[1]).astype(float))
            total = total @ u @ vt
            for side in draws:
                for draw, rotation in zip(side, (u @ vt).astype(np.float32), strict=True):
                    draw[:] = draw @ rotation
            targets = [side.mean(axis=0) for side in draws]
        return replace(self, rotations=total.reshape(*self.words.shape[:2], dim, dim).astype(np.float32))

    def unaligned(self, draws: np.ndarray) -> np.ndarray:
        """Return `draws` (chains, draws, ..., dim) rotated back to where the sampler made them."""
        return draws if self.rotations is None else np.einsum("cs...j,csij->cs...i", draws, self.rotations)


def _mean_row(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted mean of the design rows, with the intercept first: (design columns,)."""
    return (weights @ with_intercept(rows) / weights.sum()).astype(np.float32)
