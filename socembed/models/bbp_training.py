"""Train `bbp` and `bbp-paper`: the SVD on a GPU, the starting posterior, and the choice of where the epochs run."""

from dataclasses import replace

import numpy as np
import torch
from scipy import optimize, special

from socembed._compute.devices import cpu_instead
from socembed._compute.kernels import kernel
from socembed.models.diagnostics import scaled_losses
from socembed.models.embedding import Deviations, GaussianPosterior
from socembed.models.method import Task
from socembed.models.tensors import NUMBERS_AT_ONCE, SparseMatrix, one_thread_each, to_device, to_numpy
from socembed.models.trainer import Hardware, run_trainer
from socembed.models.variational import BayesByBackprop, Blocks, Settings
from socembed.text.count_vectors import POWER_ITERATIONS, Factorization, Matrix, PairCounts, subspace_iteration

_MAX_EPOCHS = 50
_OFFSET_ENTRY = 0.7  # every word's last coordinate; well inside the range of tanh
_SAMPLED_PAIRS = 50_000
_USABLE = 0.8  # of a GPU's free memory; the allocator leaves gaps


def iterate_on(device: torch.device, matrix: Matrix, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return what `subspace_iteration` does, computed on the device if that is a GPU with room for the matrix."""
    if device.type == "cpu":
        return subspace_iteration(matrix, start)
    try:
        indptr, columns, values = (to_device(array, device) for array in matrix)
        moved = SparseMatrix(indptr.to(columns.dtype), columns, values)
        basis = to_device(start, device)
        for _ in range(POWER_ITERATIONS):
            basis = torch.linalg.qr(moved @ basis).Q.contiguous()
        return to_numpy(basis), to_numpy(moved @ basis)
    except torch.OutOfMemoryError:
        return subspace_iteration(matrix, start)


def with_room(hardware: Hardware, blocks: Blocks, task: Task) -> Hardware:
    """Return the hardware, or the CPU in place of a GPU that is too small for the model and two blocks."""
    # With several processes, asking would start CUDA here, which the workers must do for themselves.
    if hardware.main_device.type == "cpu":
        return hardware
    counts, device = blocks.counts, hardware.device
    columns = blocks.design.shape[1] * blocks.with_deviations
    parameters = 3 * (4 + columns) * counts.n_words * task.dim  # with their gradients, and Adagrad's sums
    rows = counts.n_rows * (25 * task.dim + 3 * blocks.n_negatives)
    deviations = 5 * task.dim * blocks.deviation_uses.sum() * blocks.with_deviations
    pairs = 2 * 16 * len(counts.count)  # rows fall into blocks at random, so one may have twice the mean number
    gathered = 3 * min(NUMBERS_AT_ONCE, len(counts.count) * task.dim)
    needed = 4 * (parameters + (rows + deviations + pairs) / len(blocks) + gathered) / _USABLE
    free = torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    if needed <= free:
        return hardware
    why = f"the model needs {needed / 1e9:,.2f} GB on the GPU, which has {free / 1e9:,.2f} GB free"
    return replace(hardware, device=cpu_instead(task.device, f"{why}. Lower dim or max_vocab"))


def train(
    module: BayesByBackprop, epochs: int | None, hardware: Hardware, task: Task
) -> tuple[GaussianPosterior, list[float]]:
    """Return the posterior, and the loss per word pair in each epoch."""
    n_pairs = module.batches.counts.row_totals.sum()
    # An epoch over a small corpus is cheap and makes few updates, so it gets more of them.
    fewest = epochs or int(np.clip(np.ceil(1e8 / n_pairs), 3, 8))
    task.progress.stage("Training", 75 if module.batches.with_deviations else 100)
    with one_thread_each():
        run_trainer(module, fewest, epochs or _MAX_EPOCHS, hardware, task)
    return module.posterior(), scaled_losses(module.epoch_losses, n_pairs, module.settings.learning_rate)


def initial_model(blocks: Blocks, pmi: Factorization, init: str, settings: Settings) -> BayesByBackprop:
    """Return the model before training: means from the factorised PMI or at random, and SDs that suit them.

    A few epochs cannot move a standard deviation far, so each begins where the curvature of the likelihood would
    balance its prior.
    """
    counts = blocks.counts
    dim = pmi.words.shape[1] + 1
    # Some noise also in a warm start, since a coordinate that is zero on both sides has no gradient.
    words, contexts = blocks.rng.normal(0, 0.1 if init == "random" else 0.001, (2, counts.n_words, dim))
    if init == "svd":
        warm_words, warm_contexts = _as_log_odds(pmi, counts, blocks.sampler.rates, blocks.rng)
        words += warm_words
        contexts += warm_contexts
    words = words.clip(-0.95, 0.95)

    per_pair = blocks.sampler.rates.sum()
    weights = per_pair / (2 + per_pair) * (counts.word_totals / counts.word_totals.sum())
    word_curvature = weights @ contexts**2

    def balanced_sd(kl: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        """Return the SDs (words, dim) that minimise the objective if each word's KL counts `kl` times."""
        exposure = (counts.word_totals / kl.clip(min=1e-12)).astype(np.float32)
        return 1 / np.sqrt(float(settings.prior.precision) + np.outer(exposure, curvature.astype(np.float32)))

    word_sd = balanced_sd(np.bincount(counts.word, blocks.row_kl, counts.n_words), word_curvature)
    context_sd = balanced_sd(blocks.context_kl, weights @ words**2)
    deviations = None
    if blocks.with_deviations:
        exposure = counts.by_word(counts.row_totals, blocks.design**2)
        sd = (settings.deviation_sd**-2 + exposure * word_curvature.mean()) ** -0.5
        deviations = Deviations(np.zeros((*sd.shape, dim), np.float32), sd)
    covariate_input = np.zeros((blocks.design.shape[1], dim))
    start = GaussianPosterior(np.arctanh(words), covariate_input, word_sd, contexts, context_sd, deviations)
    return BayesByBackprop(start, blocks, settings)


def _as_log_odds(
    pmi: Factorization, counts: PairCounts, rates: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return word and context vectors, each (words, dim), whose products are a pair's log odds against a negative.

    The best score is PMI plus an offset per context (Levy and Goldberg 2014), which takes the last dimension.
    Truncation shrinks PMI, so a slope and an intercept are fitted on sampled pairs.
    """
    usage = (counts.word_totals + 1) / (counts.word_totals + 1).sum()
    offset = np.log(usage / rates)
    entries = _entries_at(np.sort(rng.random(_SAMPLED_PAIRS)) * counts.row_totals.sum(), counts.count)
    words = counts.word[np.searchsorted(counts.indptr, entries, side="right") - 1]
    contexts = np.stack([counts.context[entries], rng.choice(len(rates), len(words), p=rates / rates.sum())])
    products = np.vecdot(pmi.words[words], pmi.contexts[contexts])

    def loss(line: np.ndarray) -> float:
        observed, negative = line[0] * products + line[1] + offset[contexts]
        return float(-special.log_expit(observed).mean() - rates.sum() * special.log_expit(-negative).mean())

    slope, intercept = optimize.minimize(loss, [1.0, 0.0], bounds=[(0.1, 4), (-5, 5)]).x
    word_vectors = np.column_stack([np.sqrt(slope) * pmi.words, np.full(len(rates), _OFFSET_ENTRY)])
    context_vectors = np.column_stack([np.sqrt(slope) * pmi.contexts, (offset + intercept) / _OFFSET_ENTRY])
    return word_vectors, context_vectors


@kernel
def _entries_at(points: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Return for each of the ascending `points` the first entry at which the counts add up to as much."""
    entries = np.empty(len(points), np.int64)
    entry = 0
    total = np.float64(count[0])
    for i, point in enumerate(points):
        while total < point and entry + 1 < len(count):
            entry += 1
            total += count[entry]
        entries[i] = entry
    return entries
