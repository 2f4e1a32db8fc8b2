"""Finish the deviations with Newton steps, word by word, and choose their prior scales from the data.

A deviation gets only a few gradient steps in training. Given everything else, a word's deviations are a
penalised logistic regression, which can be solved. docs/methods.md gives the prior and the approximations.
"""

from collections.abc import Iterator

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from socembed._compute.kernels import thread_map
from socembed._compute.progress import Progress
from socembed.models.bbp.newton import BASE_SCALE, Prior, Solution, solve
from socembed.models.bbp.regression import Geometry, WordRegressions
from socembed.models.bbp.tensors import one_thread_each
from socembed.models.posterior.gaussian import GaussianPosterior
from socembed.models.variational.batches import Blocks
from socembed.text.stream import evenly

_PILOT_WORDS, _PILOT_RANKS = 64, 2000
_SAMPLED_WORDS = 500


class Finisher:
    """Overwrites the `posterior`'s deviations. If it is stopped, it goes on later with the words that are left.

    `column_terms` numbers the term of each design column after the intercept.
    """

    def __init__(
        self,
        posterior: GaussianPosterior,
        blocks: Blocks,
        column_terms: np.ndarray,
        fixed_scale: float | None,
        device: torch.device,
    ) -> None:
        assert posterior.deviations is not None
        self._posterior, self._blocks = posterior, blocks
        self._mean, self._sd = posterior.deviations.mean, posterior.deviations.sd
        self._geometry, self._on_cpu = Geometry.measure(posterior, blocks, device), device.type == "cpu"
        self._words = np.flatnonzero(blocks.counts.word_totals > 0)

        membership = np.eye(column_terms.max() + 1)[column_terms]
        self._prior = Prior(membership, np.full(membership.shape[1], fixed_scale or BASE_SCALE), "fixed")
        if fixed_scale is None:
            pilot = evenly(self._words[:_PILOT_RANKS][::-1], _PILOT_WORDS)
            with one_thread_each():
                typical = self._solve(pilot, Prior(membership, self._prior.typical, "shared")).scales[0]
            self._prior = Prior(membership, typical.clip(min=BASE_SCALE), "own")
        self._sd[:] = self._prior.column_sd(self._prior.typical[None, :])  # a deviation without pairs keeps its prior
        self._left, self._settled = _chunks(blocks, self._words), 0

    @property
    def n_chunks(self) -> int:
        """How much work is left."""
        return len(self._left)

    def sample(self) -> float:
        """Return the share that settle of some words from all over the vocabulary, and keep nothing of that."""
        words = evenly(self._words, _SAMPLED_WORDS)
        with threadpool_limits(1, user_api="blas"), one_thread_each():
            return sum(solution.settled for solution in self._solutions(_chunks(self._blocks, words))) / len(words)

    def finish(self, progress: Progress) -> float:
        """Return the share of words whose steps settled."""
        chunks = list(self._left)
        with threadpool_limits(1, user_api="blas"), one_thread_each():
            for done, (chunk, solution) in enumerate(zip(chunks, self._solutions(chunks), strict=True), start=1):
                mean, sd = np.zeros_like(self._mean[chunk]), self._prior.column_sd(solution.scales)
                own = (np.arange(len(chunk))[:, None], solution.columns)
                mean[own], sd[own] = solution.deviations.mean, solution.deviations.sd
                self._mean[chunk], self._sd[chunk] = mean, sd
                self._left, self._settled = chunks[done:], self._settled + solution.settled
                progress.advance(done / len(chunks))
        return self._settled / len(self._words)

    def _solutions(self, chunks: list[np.ndarray]) -> Iterator[Solution]:
        return (thread_map if self._on_cpu else map)(lambda chunk: self._solve(chunk, self._prior), chunks)

    def _solve(self, words: np.ndarray, prior: Prior) -> Solution:
        problem = WordRegressions(self._posterior, self._blocks, self._geometry, words)
        return solve(problem, self._mean[words[:, None], problem.columns], prior)


def _chunks(blocks: Blocks, words: np.ndarray) -> list[np.ndarray]:
    """Return `words` split into chunks whose words use about equally many design columns.

    Rare words go in large chunks, so that less time is spent in Python.
    """
    widths, counts = np.count_nonzero(blocks.deviation_uses[words], axis=1), blocks.counts
    order = np.argsort(-widths, kind="stable")
    load = np.maximum(1 / 320, widths**2 / 2**21) + np.diff(counts.indptr[counts.word_starts])[words] / 2**21
    return np.split(words[order], np.flatnonzero(np.diff(np.cumsum(load[order]) // 1)) + 1)
