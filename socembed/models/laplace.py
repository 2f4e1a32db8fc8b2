"""`method="laplace"`: a Gaussian at the MAP estimate, with the Hessian as its precision."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, special

from socembed._compute.large import memory_limit
from socembed.design.hypotheses import orthonormal_basis
from socembed.errors import InputError, Note, check_choice, counted
from socembed.models.bilinear import Parameters, Problem, Start
from socembed.models.embedding import LinearPosterior
from socembed.models.method import Trained
from socembed.models.posterior_methods import MATRIX_FLOPS, Cost, Run, Sampling, Size

_FULL_HESSIAN_UP_TO = 12_000  # parameters: about 1 GB, and seconds to factorise
_BY_BLOCKS = "The block approximation ignores how words and contexts covary, so it understates uncertainty."


@dataclass(frozen=True)
class Laplace(Sampling):
    name = "laplace"
    label = "Laplace approximation"

    hessian: str = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("hessian", self.hessian, ["auto", "full", "block"])

    def cost(self, size: Size) -> Cost:
        n = size.n_parameters
        return Cost(16 * n**2 + 24 * n * self.draws, n**3 / 3 / MATRIX_FLOPS) if self._is_full(size) else size.blocks

    def estimate(self, run: Run, problem: Problem) -> Trained:
        start, diagnostics = self.start(run, problem, until=90)
        is_full = self._is_full(run.size)
        posterior = (sample_full if is_full else sample_blocks)(problem, start, run.plan.kept, run.rng)
        how = (
            f"{counted(run.plan.kept, 'draw')} from {'the full' if is_full else 'a block approximation of the'} Hessian"
        )
        trained = self.described(run, start, posterior, diagnostics, how)
        return trained if is_full else replace(trained, notes=[Note(_BY_BLOCKS, quotes_user=False), *trained.notes])

    def _is_full(self, size: Size) -> bool:
        fits = size.n_parameters <= _FULL_HESSIAN_UP_TO and 48 * size.n_parameters**2 < memory_limit()
        return self.hessian == "full" or (self.hessian == "auto" and fits)


def sample_full(problem: Problem, start: Start, n_draws: int, rng: np.random.Generator) -> LinearPosterior:
    """Return one chain of Gaussian draws around the MAP estimate, with the whole Hessian as their precision.

    The Hessian is singular along rotations. Unless fixed vectors rule them out, the draws do not vary in those
    directions.
    """
    free = start.free
    mode = start.mode.flatten()
    precision = hessian(problem, start.mode)
    if free.all():
        flat = _rotations(mode.reshape(-1, problem.dim))
        precision += (precision.diagonal().mean() * flat) @ flat.T
    else:
        flat = np.empty((free.sum(), 0))
        precision = precision[np.ix_(free, free)]
    try:
        root = linalg.cholesky(precision.T, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError as error:
        raise InputError(
            "The Hessian is not positive definite at the MAP estimate, so the posterior has no Laplace "
            "approximation there. Use method='gibbs', or hessian='block'."
        ) from error
    noise = linalg.solve_triangular(root, rng.standard_normal((len(root), n_draws)), check_finite=False)
    draws = np.tile(mode.astype(np.float32), (n_draws, 1))
    draws[:, free] += (noise - flat @ (flat.T @ noise)).T
    words, contexts = (side.copy() for side in np.hsplit(draws, [start.mode.words.size]))
    words = words.reshape(1, n_draws, *start.mode.words.shape)
    return LinearPosterior(words, contexts.reshape(1, n_draws, -1, problem.dim))


def sample_blocks(problem: Problem, start: Start, n_draws: int, rng: np.random.Generator) -> LinearPosterior:
    """Return one chain of draws that use only each word's block of the Hessian, as if the others were known."""
    words, contexts = (np.tile(side.astype(np.float32), (n_draws, *[1] * side.ndim)) for side in start.mode)
    for draws, blocks in zip((words, contexts), _diagonal_blocks(problem, start.mode), strict=True):
        for word, block in enumerate(blocks):
            root = np.linalg.cholesky(block)
            noise = linalg.solve_triangular(root.T, rng.standard_normal((len(root), n_draws)), check_finite=False)
            draws[:, word] += noise.T.reshape(draws[:, word].shape)
    contexts[:, start.anchors] = start.mode.contexts[start.anchors]
    return LinearPosterior(words[None], contexts[None])


def _diagonal_blocks(problem: Problem, at: Parameters) -> list[Iterator[np.ndarray]]:
    """Return an iterator over the words' blocks of the Hessian, and one over the contexts'."""
    weights = problem.curvatures(at)
    words = problem.word_precisions(weights, at.contexts)
    contexts = problem.context_precisions(weights, problem.row_vectors(at.words))
    return [itertools.chain.from_iterable(batch for _, batch in side) for side in (words, contexts)]


def hessian(problem: Problem, at: Parameters) -> np.ndarray:
    """Return the Hessian (parameters, parameters) of the negative log posterior, in the flattened parameters."""
    result = linalg.block_diag(*itertools.chain(*_diagonal_blocks(problem, at)))
    pairs = problem.pairs
    vectors = problem.row_vectors(at.words)
    weights = pairs.matrix(problem.curvatures(at))
    slopes = pairs.matrix(pairs.trials * special.expit(problem.scores(at)) - pairs.successes)
    size = at.words[0].size
    of_contexts = slice(at.words.size, None)
    for word, (first, stop) in enumerate(itertools.pairwise(pairs.counts.word_starts)):
        x = problem.design[pairs.counts.cell[first:stop]]
        weight = weights[first:stop].toarray()
        cross = np.einsum("rp,rc,rj,ci->picj", x, weight, vectors[first:stop], at.contexts, optimize=True)
        cross += np.einsum("pc,ij->picj", x.T @ slopes[first:stop].toarray(), np.eye(problem.dim))
        of_word = slice(word * size, (word + 1) * size)
        result[of_word, of_contexts] = cross.reshape(size, -1)
        result[of_contexts, of_word] = cross.reshape(size, -1).T
    return result


def _rotations(vectors: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis (parameters, directions) of the directions in which all vectors turn together."""
    planes = list(itertools.combinations(range(vectors.shape[1]), 2))
    tangents = np.zeros((*vectors.shape, len(planes)))
    for number, (i, j) in enumerate(planes):
        tangents[:, i, number], tangents[:, j, number] = vectors[:, j], -vectors[:, i]
    tangents = tangents.reshape(vectors.size, len(planes))
    # Axes that the prior has shrunk to zero are only nearly so, and turning them moves nothing.
    return orthonormal_basis(tangents[:, np.linalg.norm(tangents, axis=0) > 1e-2])
