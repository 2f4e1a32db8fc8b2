"""The Hessian at the MAP estimate, and Gaussian draws with that precision."""

import itertools

import numpy as np
from scipy import linalg, special

from socembed.design.hypotheses import orthonormal_basis
from socembed.errors import InputError
from socembed.models.bilinear.problem import Parameters, Problem
from socembed.models.bilinear.symmetry import Start
from socembed.models.posterior.linear import LinearPosterior


def sample_full(problem: Problem, start: Start, n_draws: int, rng: np.random.Generator) -> LinearPosterior:
    """Return one chain of Gaussian draws around the MAP estimate, with the whole Hessian as their precision.

    The Hessian is singular along rotations. Unless fixed vectors rule them out, the draws do not vary in those
    directions.
    """
    free, mode = start.free, start.mode.flatten()
    if free.all():
        precision, flat = hessian(problem, start.mode), _rotations(mode.reshape(-1, problem.dim))
        precision += (precision.diagonal().mean() * flat) @ flat.T
    else:
        precision, flat = hessian(problem, start.mode)[np.ix_(free, free)], np.empty((free.sum(), 0))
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
    sides = zip(np.hsplit(draws, [start.mode.words.size]), start.mode, strict=True)
    words, contexts = (drawn.reshape(1, n_draws, *side.shape).copy() for drawn, side in sides)
    return LinearPosterior(words, contexts)


def sample_blocks(problem: Problem, start: Start, n_draws: int, rng: np.random.Generator) -> LinearPosterior:
    """Return one chain of draws that use only each word's own block of the Hessian, as if the others were known."""
    mode, weights = start.mode, problem.curvatures(start.mode)
    words, contexts = (np.tile(side.astype(np.float32), (n_draws, *[1] * side.ndim)) for side in mode)
    tables = (mode.contexts, problem.row_vectors(mode.words))
    for side, table, draws in zip((problem.word_side, problem.context_side), tables, (words, contexts), strict=True):
        for batch, precisions in side.precisions(weights, table):
            for word, root in enumerate(np.linalg.cholesky(precisions), batch.start):
                noise = linalg.solve_triangular(root.T, rng.standard_normal((len(root), n_draws)), check_finite=False)
                draws[:, word] += noise.T.reshape(draws[:, word].shape)
    contexts[:, start.anchors] = mode.contexts[start.anchors]
    return LinearPosterior(words[None], contexts[None])


def hessian(problem: Problem, at: Parameters) -> np.ndarray:
    """Return the Hessian (parameters, parameters) of the negative log posterior, in the flattened parameters."""
    pairs, split = problem.pairs, at.words.size
    weights, vectors = problem.curvatures(at), problem.row_vectors(at.words)
    result, corner = np.zeros((split + at.contexts.size,) * 2), 0
    for side, table in ((problem.word_side, at.contexts), (problem.context_side, vectors)):
        for block in itertools.chain.from_iterable(batch for _, batch in side.precisions(weights, table)):
            result[corner : corner + len(block), corner : corner + len(block)] = block
            corner += len(block)

    slopes = pairs.trials * special.expit(problem.scores(at)) - pairs.successes
    matrices, size = (pairs.matrix(weights), pairs.matrix(slopes)), at.words[0].size
    for word, (first, stop) in enumerate(itertools.pairwise(pairs.counts.word_starts)):
        x = problem.design[pairs.counts.cell[first:stop]]
        weight, slope = (matrix[first:stop].toarray() for matrix in matrices)
        cross = np.einsum("rp,rc,rj,ci->picj", x, weight, vectors[first:stop], at.contexts, optimize=True)
        cross += np.einsum("pc,ij->picj", x.T @ slope, np.eye(problem.dim))
        own = slice(word * size, (word + 1) * size)
        result[own, split:] = cross.reshape(size, -1)
        result[split:, own] = result[own, split:].T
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
