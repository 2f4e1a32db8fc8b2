"""The model and its variational objective."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor, nn
from torch.nn import functional

from socembed.errors import InputError
from socembed.models.posterior.convergence import still_falling
from socembed.models.posterior.gaussian import Deviations, GaussianPosterior
from socembed.models.variational.adagrad import CompiledAdagrad
from socembed.models.variational.batches import Block, Noise
from socembed.models.variational.likelihood import TunedLikelihood
from socembed.models.variational.priors import ScaleMixture, gaussian_kl
from socembed.models.variational.tuned import Step, Tables


class Normals:
    """Standard normal draws, cut from a pool at a random place: drawing them afresh takes a tenth of a step.

    A step's draws are independent, so its gradient is unbiased.
    """

    def __init__(self, seed: list[int], device: torch.device) -> None:
        self._rng, self._pool = np.random.default_rng(seed), torch.empty(0, device=device)
        self._generator = torch.Generator(device).manual_seed(int(self._rng.integers(2**63)))

    def draw(self, n_rows: int, dim: int) -> Tensor:
        """Return standard normal draws, (n_rows, dim)."""
        size = n_rows * dim
        if len(self._pool) < 2 * size:
            length = 2 * size + 2**16
            self._pool = torch.randn(length, generator=self._generator, device=self._pool.device, dtype=torch.float32)
        start = int(self._rng.integers(len(self._pool) - size))
        return self._pool[start : start + size].view(n_rows, dim)


@dataclass(frozen=True)
class Settings:
    """Without `network`, a word's mean is its parameter itself. Training leaves `fixed_contexts` as they are.

    Processes compare `n_pairs`, to see that they have the same data.
    """

    prior: ScaleMixture
    deviation_sd: float
    learning_rate: float
    seed: int
    n_pairs: float = 0.0
    network: bool = True
    fixed_contexts: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))


class BayesByBackprop(pl.LightningModule):
    """A word's mean in a cell is tanh(W [word vector; covariate vector] + b), plus any deviations.

    In the paper's symbols, `word_mean` is mu_v, `design @ covariates` is mu_x, `weight` and `bias` are psi,
    and each `*_rho` gives a standard deviation through softplus. The network begins as tanh of the sum.
    """

    design: Tensor

    def __init__(self, start: GaussianPosterior, design: np.ndarray, likelihood: nn.Module, settings: Settings) -> None:
        super().__init__()
        dim = start.word_input.shape[1]
        self.settings, self.likelihood = settings, likelihood
        self.register_buffer("design", torch.from_numpy(design).float(), persistent=False)
        self.word_mean, self.word_rho = _parameter(start.word_input), _rho(start.word_sd)
        self.context_mean, self.context_rho = _parameter(start.context_mean), _rho(start.context_sd)
        self.covariates = _parameter(start.covariate_input)
        self.weight, self.bias = _parameter(np.tile(np.eye(dim), 2)), _parameter(np.zeros(dim))
        self.has_deviations = start.deviations is not None
        if start.deviations is not None:
            self.deviation_mean = _parameter(start.deviations.mean.reshape(-1, dim))
            self.deviation_rho = _rho(start.deviations.sd.reshape(-1, 1))
        self.epoch_losses: list[float] = []
        self._sparse = False
        self._step_losses: list[Tensor] = []

    def objective(self, block: Block, noise: Noise) -> Tensor:
        """Return the block's part of the negative variational lower bound (Eq. 3), at one posterior draw."""
        if self._tuned:
            return self._tuned_objective(block, noise)
        words, repeats = block.words, block.repeats
        means, sd = self._means(words, repeats, block.cells), functional.softplus(self.word_rho.index_select(0, words))
        vectors = torch.addcmul(means, sd.index_select(0, repeats), noise.words)
        log_sd = sd.log().sum(1).index_select(0, repeats)
        kl = block.row_kl @ self.settings.prior.log_ratio(vectors, log_sd, noise.words)

        context_sd = functional.softplus(self.context_rho)
        contexts = torch.addcmul(self.context_mean, context_sd, noise.contexts)
        drawn, sd, draws = (t.index_select(0, block.kl_contexts) for t in (contexts, context_sd, noise.contexts))
        kl = kl + block.context_kl @ self.settings.prior.log_ratio(drawn, sd.log().sum(1), draws)

        if self.has_deviations:
            deviations, deviation_kl = self._draw_deviations(block, noise.deviations)
            vectors, kl = vectors + deviations, kl + deviation_kl
        return kl + self.likelihood(block, vectors, contexts)

    @property
    def _tuned(self) -> bool:
        return isinstance(self.likelihood, TunedLikelihood) and self.settings.network and self.device.type == "cpu"

    def _tuned_objective(self, block: Block, noise: Noise) -> Tensor:
        """Return the value of `objective`, computed by the compiled loops."""
        assert isinstance(self.likelihood, TunedLikelihood)
        deviations = (self.deviation_mean, self.deviation_rho) if self.has_deviations else ()
        vectors = (self.word_mean, self.word_rho, self.context_mean, self.context_rho)
        step = Step(self.likelihood.counts, block, noise, self.settings.prior, self.settings.deviation_sd, self._sparse)
        return step.objective(Tables(*vectors, *self._network(), *deviations))

    def _network(self) -> tuple[Tensor, Tensor]:
        """Return the weights for a word's vector (dim, dim), and what each cell adds before the tanh (cells, dim)."""
        for_words, for_covariates = self.weight.chunk(2, dim=1)
        return for_words, (self.design @ self.covariates) @ for_covariates.T + self.bias

    def _means(self, words: Tensor, repeats: Tensor, cells: Tensor) -> Tensor:
        """Return each row's mean vector before deviations, (rows, dim). The arguments are as in `Block`."""
        own = self.word_mean.index_select(0, words)
        if not self.settings.network:
            return own.index_select(0, repeats)
        for_words, shifts = self._network()
        return torch.tanh((own @ for_words.T).index_select(0, repeats) + shifts.index_select(0, cells))

    def _draw_deviations(self, block: Block, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Return a draw of each row's sum of deviations (rows, dim), and the block's part of their KL.

        A sum of Gaussians is Gaussian, so a row needs only one draw.
        """
        mean = functional.embedding(block.deviations, self.deviation_mean, sparse=self._sparse)
        sd = functional.softplus(self.deviation_rho.index_select(0, block.deviations)[:, 0])
        rows, values = block.deviation_rows, block.deviation_values
        total = torch.zeros_like(noise).index_add(0, rows, values[:, None] * mean)
        # The floor keeps the root's gradient finite where a design row is all zeros.
        variance = noise.new_full((len(noise),), 1e-12).index_add(0, rows, (values * sd).square())
        kl = block.deviation_kl @ gaussian_kl(mean, sd, self.settings.deviation_sd)
        return torch.addcmul(total, variance.sqrt()[:, None], noise), kl

    def on_train_start(self) -> None:
        # Sparse updates are faster on the CPU. On CUDA they wait for the host, and DDP would not average them.
        self._sparse = self.device.type == "cpu" and self.trainer.world_size == 1
        own, strategy = (self.settings.seed, self.settings.n_pairs, len(self.epoch_losses)), self.trainer.strategy
        if not strategy.reduce_boolean_decision(strategy.broadcast(own) == own):
            raise InputError("The processes differ in their data, seed or checkpoint. Give every node the same.")

    def on_train_epoch_start(self) -> None:
        # Seeded by the epoch, so that a resumed fit draws the same numbers.
        self._normals = Normals([self.settings.seed, len(self.epoch_losses), self.global_rank], self.device)

    def training_step(self, block: Block) -> Tensor:
        sizes = [len(block.rows), len(block.rows) if self.has_deviations else 0, len(self.context_mean)]
        loss = self.objective(block, Noise(*self._normals.draw(sum(sizes), len(self.bias)).split(sizes)))
        self._step_losses.append(loss.detach())
        return loss * self.trainer.world_size  # DDP averages the processes' gradients, and the objective is their sum

    def on_after_backward(self) -> None:
        if len(fixed := self.settings.fixed_contexts) > 0:
            for parameter in (self.context_mean, self.context_rho):
                assert parameter.grad is not None
                parameter.grad[fixed] = 0

    def on_train_epoch_end(self) -> None:
        total = self.trainer.strategy.reduce(torch.stack(self._step_losses).sum(), reduce_op="sum")
        self.epoch_losses.append(float(total))
        self._step_losses.clear()
        enough = self.trainer.current_epoch + 1 >= (self.trainer.min_epochs or 1)
        self.trainer.should_stop = enough and not still_falling(self.epoch_losses)

    def get_extra_state(self) -> Any:
        """Return the epochs' losses for the state dict, which is all that comes back from forked workers."""
        return list(self.epoch_losses)

    def set_extra_state(self, state: Any) -> None:
        self.epoch_losses[:] = state

    def configure_optimizers(self) -> torch.optim.Optimizer:
        rate = self.settings.learning_rate
        tables = [self.word_mean, self.word_rho, self.context_mean, self.context_rho]
        groups: list[dict[str, object]] = [
            {"params": tables, "fused": self.device.type == "cpu"},
            # Adagrad's first steps move every entry by the full rate, and each output sums `dim` weights.
            {"params": [self.weight], "lr": rate / len(self.bias)},
            {"params": [self.bias, self.covariates], "lr": rate / 5},
        ]
        if self.has_deviations:
            groups.append({"params": [self.deviation_mean, self.deviation_rho], "lr": rate / 5})
        return (CompiledAdagrad if self._tuned else torch.optim.Adagrad)(groups, lr=rate, foreach=False)

    @torch.no_grad()
    def posterior(self) -> GaussianPosterior:
        """Return the fitted posterior as NumPy arrays, with the network's affine layer applied."""
        for_words, for_covariates = self.weight.chunk(2, dim=1)
        deviations = None
        if self.has_deviations:
            shape = (len(self.word_mean), len(self.covariates))
            mean = self.deviation_mean.detach().cpu().numpy().reshape(*shape, -1)
            deviations = Deviations(mean, _sd(self.deviation_rho).reshape(shape))
        word_input = (self.word_mean @ for_words.T + self.bias).cpu().numpy()
        covariate_input = (self.covariates @ for_covariates.T).cpu().numpy()
        context_mean = self.context_mean.detach().cpu().numpy()
        word_sd, context_sd = _sd(self.word_rho), _sd(self.context_rho)
        return GaussianPosterior(word_input, covariate_input, word_sd, context_mean, context_sd, deviations)


def _parameter(values: np.ndarray) -> nn.Parameter:
    return nn.Parameter(torch.from_numpy(np.ascontiguousarray(values, np.float32)))


def _rho(sd: np.ndarray) -> nn.Parameter:
    """The parameter whose softplus is `sd`."""
    return _parameter(np.log(np.expm1(sd)))


def _sd(rho: Tensor) -> np.ndarray:
    return functional.softplus(rho).cpu().numpy()
