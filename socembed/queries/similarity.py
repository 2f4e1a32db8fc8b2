"""How near two words are, level by level, with intervals."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy import linalg, special

from socembed.design.cells import At
from socembed.design.hypotheses import with_intercept
from socembed.design.usage import Usage
from socembed.drift.design_effects import ContextSpace, Spread
from socembed.drift.word_tests import DriftTests, StoredTests
from socembed.errors import InputError
from socembed.models.embedding import Embedding
from socembed.models.posterior.distances import kl_divergence
from socembed.models.posterior.gaussian import GaussianPosterior
from socembed.models.posterior.linear import LinearPosterior
from socembed.queries.neighbors import Space

_STEP = 0.01  # of numerical derivatives, in standard errors
_LEAST_DF = 3  # of a `Spread`
_EM_STEPS = 50
_NEGATIVE_POWER = 0.75  # the default; an embedding does not record its own
_THINNED_BELOW = 0.75  # a word's kept share is inferred, so one just under 1 may be noise


@dataclass(frozen=True)
class WordError:
    """What a word's sampling error depends on at every covariate value.

    Along `axes` (dim, dim), one pair's Hessian is the diagonal `curvature` (dim,), and its gradient has the covariance
    `noise` (dim, dim). The word has `pairs` (cells,) in the cells with the design `rows` (cells, columns). Along
    `basis` (columns, columns), their Gram matrix is the diagonal `exposure` (columns,) and the prior has unit variance.
    `df` is that of the word's `Spread`, and `thinned` says whether subsampling dropped many of its uses.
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
        return most if self.df > _LEAST_DF else (1 + most) / 2  # at the floor, only a range is known

    def clusters_at(self, row: np.ndarray) -> float:
        """How many of `clusters` the vector at a design row (columns,) rests on, by Kish's formula. At least 1."""
        per_pair = np.diag(self.noise) @ (self._bread(row) @ self.basis.T @ self.rows.T) ** 2  # variance, by cell
        share = (self.pairs @ per_pair) ** 2 / max(self.pairs.sum() * (self.pairs @ per_pair**2), 1e-300)
        return max(float(share * self.clusters), 1.0)

    def _bread(self, row: np.ndarray) -> np.ndarray:
        """The design row times the inverse of the penalised Hessian, (dim, columns), along `axes` and `basis`."""
        return np.asarray(row @ self.basis / (1 + np.outer(self.curvature, self.exposure)))


@dataclass(frozen=True)
class SamplingErrors:
    """Given the context vectors, each word is a penalised logistic regression, which has a sandwich covariance."""

    posterior: GaussianPosterior
    contexts: ContextSpace
    usage: Usage

    def row(self, at: At) -> np.ndarray:
        """The documents' mean design row with its intercept, (columns,), given the covariate values in `at`."""
        cells = self.usage.design.cells_at(at)
        return np.asarray(cells.sizes @ with_intercept(cells.matrix) / cells.sizes.sum())

    def of_word(self, word: int, spread: Spread) -> WordError:
        """The parts of a word's sandwich, which are measured at its vector for the whole corpus."""
        hessian, noise, independent = self._moments(word, spread)
        curvature, axes = np.linalg.eigh(hessian)
        curvature = curvature.clip(min=1e-9 * curvature[-1])
        # As in the fit of the deviations, the likelihood is divided by its dispersion.
        dispersion = np.median(np.diag(axes.T @ independent @ axes) / curvature).clip(0.1, 1)

        uses = self.usage.counts[[word]].tocoo()
        pairs = self._precision[word] / hessian[self._stiffest, self._stiffest] * uses.data / uses.data.sum()
        rows = with_intercept(self.usage.design.cells.matrix[uses.col])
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
            spread.df,
            bool(self._kept[word] < _THINNED_BELOW),
        )

    def _moments(self, word: int, spread: Spread) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One pair's Hessian, and its gradient's covariance with and without clusters. Each is (dim, dim)."""
        vectors, cells = self.contexts.vectors, self.usage.design.coarse_cells
        log_odds = vectors @ self.posterior.means(cells.matrix, cells.sizes, np.array([word]))[0]
        # Where the model fits, a word meets a context at its rate as a negative times the odds.
        chances = special.softmax(log_odds + _NEGATIVE_POWER * np.log(self.contexts.counts))
        gradients = special.expit(-log_odds)[:, None] * vectors
        weighted = chances[:, None] * gradients
        mean = weighted.sum(axis=0)
        hessian, independent = weighted.T @ vectors, weighted.T @ gradients - np.outer(mean, mean)

        # If each cluster has a vector of its own for the word, its contexts vary more than independent pairs would.
        # A change d in the vector moves the mean context in the text by `in_text` d, and the gradient by `response` d.
        in_text = np.cov(vectors.T, aweights=chances / self._kept, bias=True).reshape(hessian.shape)
        in_text += 1e-9 * np.trace(hessian) * np.eye(len(hessian))
        response = hessian - np.outer(mean, chances @ vectors)
        design_effects, directions = linalg.eigh(self.contexts.covariance(spread), in_text)
        between = response @ directions * np.sqrt((design_effects - 1).clip(min=0))
        # Subsampling leaves fewer pairs but the same clusters, whose part per pair is so much smaller.
        return hessian, independent + self._kept[word] * between @ between.T, independent

    def _prior_sd(self, word: int, information: np.ndarray) -> np.ndarray:
        """The prior SDs (columns,) of a word's coefficients, given the data's `information` (columns, dim) on them.

        The fit chose the deviations' scales by marginal likelihood but did not keep them, so EM finds them again.
        """
        variances = np.zeros(len(information))
        if (deviations := self.posterior.deviations) is not None:
            squares = (deviations.mean[word].astype(float) ** 2).mean(axis=1)
            variances = squares + deviations.sd[word] ** 2
            for _ in range(_EM_STEPS):
                variances = squares + (1 / (1 / variances[:, None] + information)).mean(axis=1)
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


def similarity_table(
    embedding: Embedding, tests: DriftTests | StoredTests, a: str, b: str, by: str | None, at: At, metric: str
) -> pd.DataFrame:
    """A row per level. `tests` give each word's uses, and how much its contexts vary between clusters."""
    pair = [embedding.vocabulary.index(a), embedding.vocabulary.index(b)]
    if pair[0] == pair[1]:
        raise InputError(f"similarity() needs two different words, but got {a!r} twice.")
    posterior, rows, note = embedding.posterior, [], ""
    if isinstance(posterior, LinearPosterior):
        interval = partial(_from_draws, posterior, pair)
        if not posterior.has_variance:
            note = "no interval: this method gives a point estimate"
        elif metric == "kl":
            note = "no interval: KL compares the two posteriors as wholes"
    else:
        contexts = ContextSpace(posterior.context_mean.astype(float), embedding.vocabulary.counts)
        errors = SamplingErrors(posterior, contexts, tests.usage)
        words = {word: errors.of_word(word, tests.spread(contexts, word)) for word in pair}
        # The most frequent word's clusters stand for the corpus's. A file without texts has them only for a term.
        n_clusters = tests.counts(np.array([0]))["n_clusters"].item() if embedding.design.terms else np.inf
        interval = partial(_from_sandwich, errors, words, n_clusters)
    for level in embedding.design.levels_by(by, at):
        values = {**level, **(at or {})}
        space = Space(embedding, values, metric)
        rows.append((*level.values(), *interval(space), space.ranks(pair[0])[pair[1]], *tests.usage.at(pair, values)))
    table = pd.DataFrame(rows, columns=[*level, "estimate", "conf_low", "conf_high", "rank", "n_a", "n_b"])
    table["note"] = note
    table.loc[(table["n_a"] == 0) | (table["n_b"] == 0), "note"] = "a word is absent; this rests on the other levels"
    return table


def _from_draws(posterior: LinearPosterior, pair: list[int], space: Space) -> tuple[float, float, float]:
    """The posterior mean and central 95% of the score, which no rotation changes."""
    if not posterior.has_variance or space.metric == "kl":
        return space.scores(pair[0])[pair[1]], np.nan, np.nan
    cells = space.embedding.design.cells_at(space.at)
    vectors = posterior.word_draws(cells.matrix, cells.sizes, np.array(pair), centre=True).astype(float)
    scores = space.score(pair[0], vectors[:, :, 0], pair[1], vectors[:, :, 1])
    return scores.mean(), *np.quantile(scores, [0.025, 0.975])


def _from_sandwich(
    errors: SamplingErrors, words: dict[int, WordError], n_clusters: float, space: Space
) -> tuple[float, float, float]:
    """The score of the means, and a 95% interval by the delta method, which is symmetric for `_as_distance`."""
    pair, row = list(words), errors.row(space.at)
    linear, push, by_variance = np.array([_effects(space, pair, word, words[word].root(row)) for word in pair]).T
    estimate = space.scores(pair[0])[pair[1]]
    distance = _as_distance(estimate, space.metric)

    # Noise in many dimensions pushes two vectors apart, by an amount that varies as a chi-squared over the clusters.
    # At the limit here, the whole distance would be noise.
    push *= min(1, distance / max(2 * np.abs(push).sum(), 1e-300))
    from_push = 2 * push**2 / [error.clusters_at(row) for error in words.values()]
    # KL divides by posterior variances, which fall with a word's uses, or with their root under subsampling.
    by_uses = by_variance * [0.5 if error.thinned else 1 for error in words.values()]
    # Their squared coefficient of variation follows from how unevenly the clusters share them.
    from_uses = by_uses**2 * [max(1 / error.clusters - 1 / n_clusters, 0) for error in words.values()]

    linear = linear.clip(min=1e-30)
    variance = (linear + from_push + from_uses).sum()
    df = variance**2 / (linear**2 / [error.df for error in words.values()]).sum()  # Satterthwaite's
    margin = special.stdtrit(df, 0.975) * np.sqrt(variance)
    near, far = max(distance - margin, 0.0), distance + margin
    if space.metric == "cosine":
        return estimate, np.cos(min(far, np.pi)), np.cos(near)
    return (estimate, near**2, far**2) if space.metric == "kl" else (estimate, near, far)


def _effects(space: Space, pair: list[int], word: int, root: np.ndarray) -> tuple[float, float, float]:
    """What one word of the pair does to the distance, if its error has the covariance `root`' `root` (dim, dim).

    Returns the variance to first order, the mean to second order, and the slope in the log of its posterior variances.
    """
    side = pair.index(word)

    def distance(move: np.ndarray | float = 0.0, factor: float = 1.0) -> np.ndarray:
        """The distance (...), were the word moved by `move` (..., dim) and its variances multiplied by `factor`."""
        means = list(space.means[pair])
        means[side] = means[side] + move
        if space.metric != "kl":
            return _as_distance(space.score(pair[0], means[0], pair[1], means[1]), space.metric)
        variances = space.variances[pair]
        variances[side] *= factor
        return _as_distance(kl_divergence(means[0], variances[0], means[1], variances[1]), space.metric)

    unmoved = distance()
    forward, backward = distance(_STEP * root) - unmoved, distance(-_STEP * root) - unmoved
    slopes, bends = (forward - backward) / (2 * _STEP), (forward + backward) / _STEP**2
    return slopes @ slopes, bends.sum() / 2, float(distance(factor=1 + _STEP) - unmoved) / _STEP


def _as_distance(scores: np.ndarray, metric: str) -> np.ndarray:
    """The angle for a cosine, and the root of KL. Their errors depend less on their size than the scores' do."""
    if metric == "cosine":
        return np.asarray(np.arccos(scores))
    return np.sqrt(np.maximum(scores, 0)) if metric == "kl" else scores
