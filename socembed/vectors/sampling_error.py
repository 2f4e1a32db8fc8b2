"""How far a word's fitted vector may lie from that of another sample of clusters, for the Gaussian methods."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, special

from socembed.design.cells import At
from socembed.design.hypotheses import with_intercept
from socembed.drift.design_effects import LEAST_DF, ContextSpace, DesignEffect
from socembed.drift.word_tests import DriftTests, StoredTests
from socembed.models.embedding import GaussianPosterior
from socembed.text.targets import Target, blend

_EM_STEPS = 50
_THINNED_BELOW = 0.75  # a word's kept share is inferred, so one just under 1 may be noise


@dataclass(frozen=True)
class WordError:
    """What a word's sampling error depends on at every covariate value.

    Along `axes` (dim, dim), one pair's Hessian is the diagonal `curvature` (dim,), and its gradient has the covariance
    `noise` (dim, dim). The word has `pairs` (cells,) in the cells with the design `rows` (cells, columns). Along
    `basis` (columns, columns), their Gram matrix is the diagonal `exposure` (columns,) and the prior has unit variance.
    `df` is that of the word's `DesignEffect`, and `thinned` says whether subsampling dropped many of its uses.
    """

    axes: np.ndarray
    curvature: np.ndarray
    noise: np.ndarray
    pairs: np.ndarray
    rows: np.ndarray
    basis: np.ndarray
    exposure: np.ndarray
    df: float
    thinned: bool

    def root(self, row: np.ndarray) -> np.ndarray:
        """R (dim, dim), such that R' R is the sandwich covariance of the word's vector at a design row (columns,)."""
        bread = self._bread(row)
        variances, directions = np.linalg.eigh((bread * self.exposure) @ bread.T * self.noise)
        return np.asarray((self.axes @ directions * np.sqrt(variances.clip(min=0))).T)

    @cached_property
    def clusters(self) -> float:
        """The word's effective number of clusters: `df` with the design's rank put back."""
        most = self.df + float(np.linalg.matrix_rank(self.rows))
        return most if self.df > LEAST_DF else (1 + most) / 2  # at the floor, only a range is known

    def clusters_at(self, row: np.ndarray) -> float:
        """How many of `clusters` the vector at a design row (columns,) rests on, by Kish's formula. At least 1."""
        per_pair = np.diag(self.noise) @ (self._bread(row) @ self.basis.T @ self.rows.T) ** 2  # variance, by cell
        share = (self.pairs @ per_pair) ** 2 / max(self.pairs.sum() * (self.pairs @ per_pair**2), 1e-300)
        return max(float(share * self.clusters), 1.0)

    def _bread(self, row: np.ndarray) -> np.ndarray:
        """The design row times the inverse of the penalised Hessian, (dim, columns), along `axes` and `basis`."""
        return np.asarray(row @ self.basis / (1 + np.outer(self.curvature, self.exposure)))


@dataclass(frozen=True)
class TargetError:
    """The errors of the words whose vectors make a target's, by falling `weights`."""

    words: list[WordError]
    weights: np.ndarray

    @property
    def main(self) -> WordError:
        return self.words[0]

    def root(self, row: np.ndarray) -> np.ndarray:
        """As `WordError.root`. The words share clusters, so this is the bound that holds however they correlate."""
        return np.vstack([np.sqrt(w) * word.root(row) for w, word in zip(self.weights, self.words, strict=True)])


@dataclass(frozen=True)
class SamplingErrors:
    """Given the context vectors, each word is a penalised logistic regression, which has a sandwich covariance.

    The last two fields are the fit's settings of those names.
    """

    posterior: GaussianPosterior
    contexts: ContextSpace
    tests: DriftTests | StoredTests
    negative_power: float
    deviation_sd: float | None

    def row(self, at: At) -> np.ndarray:
        """The documents' mean design row with its intercept, (columns,), given the covariate values in `at`."""
        cells = self.tests.usage.design.cells_at(at)
        return np.asarray(cells.sizes @ with_intercept(cells.matrix) / cells.sizes.sum())

    def of_target(self, target: Target) -> TargetError:
        words, weights = blend([target], self.tests.finder.vocabulary)
        order = np.argsort(-weights.toarray()[0], kind="stable")
        return TargetError([self.of_word(word) for word in words[order]], weights.toarray()[0, order])

    def of_word(self, word: int) -> WordError:
        """The parts of a word's sandwich, which are measured at its vector for the whole corpus."""
        effect = self.tests.design_effect(self.contexts, word)
        hessian, noise, independent = self._moments(word, effect)
        curvature, axes = np.linalg.eigh(hessian)
        curvature = curvature.clip(min=1e-9 * curvature[-1])
        # As in the fit of the deviations, the likelihood is divided by its dispersion.
        dispersion = np.median(np.diag(axes.T @ independent @ axes) / curvature).clip(0.1, 1)

        uses = self.tests.usage.of_words([word])
        pairs = self._precision[word] / hessian[self._stiffest, self._stiffest] * uses[uses > 0] / uses.sum()
        rows = with_intercept(self.tests.usage.design.cells.matrix[uses > 0])
        gram = rows.T @ (pairs[:, None] * rows)
        prior_sd = self._prior_sd(word, np.outer(np.diag(gram), curvature / dispersion))
        exposure, basis = np.linalg.eigh(np.outer(prior_sd, prior_sd) * gram)
        return WordError(
            axes,
            curvature / dispersion,
            axes.T @ noise @ axes / dispersion**2,
            pairs,
            rows,
            prior_sd[:, None] * basis,
            exposure.clip(min=0),
            effect.df,
            bool(self._kept[word] < _THINNED_BELOW),
        )

    def _moments(self, word: int, effect: DesignEffect) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One pair's Hessian, and its gradient's covariance with and without clusters. Each is (dim, dim)."""
        vectors, cells = self.contexts.vectors, self.tests.usage.design.coarse_cells
        log_odds = vectors @ self.posterior.means(cells.matrix, cells.sizes, np.array([word]))[0]
        # Where the model fits, a word meets a context at its rate as a negative times the odds.
        chances = special.softmax(log_odds + self.negative_power * np.log(self.contexts.counts))
        gradients = special.expit(-log_odds)[:, None] * vectors
        weighted = chances[:, None] * gradients
        mean = weighted.sum(axis=0)
        hessian, independent = weighted.T @ vectors, weighted.T @ gradients - np.outer(mean, mean)

        # If each cluster has a vector of its own for the word, its contexts vary more than independent pairs would.
        # A change d in the vector moves the mean context in the text by `in_text` d, and the gradient by `response` d.
        in_text = np.cov(vectors.T, aweights=chances / self._kept, bias=True).reshape(hessian.shape)
        in_text += 1e-9 * np.trace(hessian) * np.eye(len(hessian))
        response = hessian - np.outer(mean, chances @ vectors)
        design_effects, directions = linalg.eigh(self.contexts.covariance(effect), in_text)
        between = response @ directions * np.sqrt((design_effects - 1).clip(min=0))
        # Subsampling leaves fewer pairs but the same clusters, whose part per pair is so much smaller.
        return hessian, independent + self._kept[word] * between @ between.T, independent

    def _prior_sd(self, word: int, information: np.ndarray) -> np.ndarray:
        """The prior SDs (columns,) of a word's coefficients, given the data's `information` (columns, dim) on them.

        A fit that chose the deviations' scales by marginal likelihood did not keep them, so EM finds them again.
        """
        variances = np.zeros(len(information))
        if (deviations := self.posterior.deviations) is not None:
            squares = (deviations.mean[word].astype(float) ** 2).mean(axis=1)
            variances = squares + deviations.sd[word] ** 2
            for _ in range(_EM_STEPS):
                variances = squares + (1 / (1 / variances[:, None] + information)).mean(axis=1)
            if self.deviation_sd is not None:
                variances[1:] = self.deviation_sd**2
        variances[0] += self._between_words
        return np.sqrt(variances)

    @cached_property
    def _between_words(self) -> float:
        return float(np.tanh(self.posterior.word_input).var(axis=0).mean())

    @cached_property
    def _stiffest(self) -> int:
        """The coordinate that the data determine best."""
        return int((self.contexts.vectors**2).mean(axis=0).argmax())

    @cached_property
    def _precision(self) -> np.ndarray:
        """(words,). In the stiffest coordinate the prior is negligible, so this is a word's pairs times its Hessian."""
        return np.asarray(self.posterior.word_sd[:, self._stiffest].astype(float) ** -2)

    @cached_property
    def _kept(self) -> np.ndarray:
        """The share of each word's uses that subsampling kept, (words,), if it kept all of the median word's."""
        per_use = self._precision / self.contexts.counts
        return np.asarray((per_use / np.median(per_use)).clip(max=1))
