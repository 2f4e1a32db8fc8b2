"""What a method makes: word vectors that depend on covariates, with their uncertainty; and distances between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from socembed.design.cells import At, Design
from socembed.design.hypotheses import with_intercept
from socembed.errors import InputError
from socembed.models.diagnostics import Diagnostics
from socembed.text.targets import Target, blend
from socembed.text.vocabulary import Vocabulary

_ALIGNMENT_ROUNDS = 3


@dataclass(frozen=True)
class Deviations:
    """Each word's coefficient for each design column: means (words, columns, dim), and SDs (words, columns)."""

    mean: np.ndarray
    sd: np.ndarray


@dataclass(frozen=True)
class GaussianPosterior:
    """At design row x, word w has the mean tanh(word_input[w] + x @ covariate_input) + x @ deviations[w].

    The inputs are the network's affine layer applied to word and covariate vectors. `word_sd` is the
    diagonal standard deviation, which all covariate values share. Here x begins with a 1 for the
    intercept; the methods take design rows without it.
    """

    word_input: np.ndarray
    covariate_input: np.ndarray
    word_sd: np.ndarray
    context_mean: np.ndarray
    context_sd: np.ndarray
    deviations: Deviations | None

    has_variance = True

    def means(self, rows: np.ndarray, weights: np.ndarray, words: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the words' mean vectors (words, dim), averaged over the design `rows` with `weights`."""
        inputs = self.word_input[words]
        shifts = (with_intercept(rows) @ self.covariate_input).astype(np.float32)
        total = np.zeros(inputs.shape)
        for shift, share in zip(shifts, weights / weights.sum(), strict=True):
            total += share * np.tanh(inputs + shift)
        if self.deviations is not None:
            total += _mean_row(rows, weights) @ self.deviations.mean[words]
        return total

    def variances(self, rows: np.ndarray, weights: np.ndarray, words: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the variance of each coordinate of `means`, (words, dim)."""
        total = self.word_sd[words].astype(float) ** 2
        if self.deviations is not None:
            total += (self.deviations.sd[words] ** 2 @ _mean_row(rows, weights) ** 2)[:, None]
        return total


@dataclass(frozen=True)
class LinearPosterior:
    """Draws of word vectors that are linear in the design row. A point estimate is one draw.

    `words` is (chains, draws, words, design columns, dim), and `contexts` is (chains, draws, contexts, dim), or empty
    if the method has no model of word pairs. After alignment, `rotations` holds what each raw draw was multiplied by.
    The methods take design rows without the intercept.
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
        x = _mean_row(rows, weights)
        means = self.means(rows, weights, words)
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


Posterior: TypeAlias = GaussianPosterior | LinearPosterior


@dataclass(frozen=True)
class Embedding:
    """Word vectors at given covariates, with their uncertainty and diagnostics.

    Only a fit to word pairs has `own_contexts`, and only `alc` a `transform`.
    """

    vocabulary: Vocabulary
    design: Design
    posterior: Posterior
    diagnostics: Diagnostics
    own_contexts: Vocabulary | None = None
    transform: np.ndarray | None = None

    @property
    def context_vocabulary(self) -> Vocabulary:
        return self.own_contexts or self.vocabulary

    def means(self, at: At, words: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the vectors (words, dim). Covariates that `at` leaves out are averaged over the documents."""
        cells = self.design.cells_at(at)
        return self.posterior.means(cells.matrix, cells.sizes, words)

    def variances(self, at: At, words: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the posterior variance of each entry of `means`, (words, dim)."""
        cells = self.design.cells_at(at)
        return self.posterior.variances(cells.matrix, cells.sizes, words)

    def target_means(self, at: At, targets: Sequence[Target]) -> np.ndarray:
        """Return the vectors (targets, dim). A concept has the mean of its forms' vectors, weighted by their uses."""
        words, weights = blend(targets, self.vocabulary)
        return np.asarray(weights @ self.means(at, words))

    def target_variances(self, at: At, targets: Sequence[Target]) -> np.ndarray:
        """Return the variances of `target_means`, (targets, dim). The words' posteriors are taken as independent."""
        words, weights = blend(targets, self.vocabulary)
        return np.asarray(weights.power(2) @ self.variances(at, words))


def cosine(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the cosine similarity along the last axis, which is 0 if either vector is zero."""
    norms = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return np.clip((first * second).sum(axis=-1) / np.maximum(norms, 1e-300), -1, 1)


def euclidean(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the Euclidean distance along the last axis."""
    return np.linalg.norm(first - second, axis=-1)


def kl_divergence(
    mean: np.ndarray, variance: np.ndarray, other_mean: np.ndarray, other_variance: np.ndarray
) -> np.ndarray:
    """Return KL(first || other) between Gaussians with diagonal variances, along the last axis."""
    ratio = variance / other_variance
    return 0.5 * (ratio - 1 - np.log(ratio) + (mean - other_mean) ** 2 / other_variance).sum(axis=-1)
