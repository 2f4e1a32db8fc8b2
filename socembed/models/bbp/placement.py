"""Decide, before training, what fits in a GPU's memory."""

from dataclasses import replace

import torch

from socembed._compute.devices import cpu_instead
from socembed.models.lightning.hardware import Hardware
from socembed.models.variational.batches import Blocks
from socembed.models.variational.likelihood import PlainLikelihood, StreamedLikelihood, TunedLikelihood

_USABLE = 0.8  # of the free memory; the allocator leaves gaps
_FEWEST_PAIRS = 10_000
_COPIES = 5  # of each parameter: itself, its gradient, Adagrad's sums, and two while stepping


def place(blocks: Blocks, dim: int, hardware: Hardware, asked: str) -> tuple[Hardware, PlainLikelihood]:
    """The hardware to train on, and the likelihood that suits it."""
    if hardware.device.type == "cpu":
        return hardware, TunedLikelihood(blocks.counts)
    free, counts = _USABLE * _free_bytes(hardware), blocks.counts
    fixed, per_pair = _fixed_bytes(blocks, dim), 16 * dim + 40  # both of a pair's vectors and their gradients; its ids
    # Rows fall into blocks at random, so one block may have twice the mean number of pairs.
    block_pairs = min(2 / len(blocks) / hardware.world_size, 1) * len(counts.count)
    if fixed + counts.context.nbytes + counts.count.nbytes + per_pair * block_pairs <= free:
        return hardware, PlainLikelihood(counts)
    if (pairs_at_once := int((free - fixed) // per_pair)) >= _FEWEST_PAIRS:
        return hardware, StreamedLikelihood(counts, pairs_at_once)
    needed = (fixed + per_pair * _FEWEST_PAIRS) / _USABLE
    why = f"the model needs {needed / 1e9:,.2f} GB on the GPU, which has {free / _USABLE / 1e9:,.2f} GB free"
    return replace(hardware, device=cpu_instead(asked, f"{why}. Lower dim or max_vocab")), TunedLikelihood(counts)


def _free_bytes(hardware: Hardware) -> float:
    if hardware.world_size > 1:  # asking would start CUDA here, which the workers must do for themselves
        return float("inf")
    unused = torch.cuda.memory_reserved(hardware.device) - torch.cuda.memory_allocated(hardware.device)
    return torch.cuda.mem_get_info(hardware.device)[0] + unused


def _fixed_bytes(blocks: Blocks, dim: int) -> float:
    """What does not depend on the pairs: the parameters, an epoch's blocks, and one step's rows and negatives."""
    counts, columns = blocks.counts, blocks.design.shape[1] if blocks.with_deviations else 0
    deviations = int(blocks.deviation_uses.sum()) if blocks.with_deviations else 0
    parameters = (4 + columns) * counts.n_words * dim * _COPIES
    step = (counts.n_rows * (20 * dim + 3 * blocks.n_negatives) + deviations * 4 * dim) / len(blocks)
    return 4 * (parameters + step) + 50 * counts.n_rows + 24 * deviations
