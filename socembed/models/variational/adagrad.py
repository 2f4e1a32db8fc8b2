"""Adagrad on the CPU in one pass. For a sparse gradient, torch's own makes a dozen."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from socembed._compute.kernels import kernel, thread_map

_PART_ENTRIES = 2**19


class CompiledAdagrad(torch.optim.Adagrad):
    """For float32 parameters, without decay of the rate or the weights. Its state is that of torch's."""

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters, in parts that threads share, and return the closure's loss if there is one."""
        loss = None if closure is None else closure()
        parts = []
        for group in self.param_groups:
            for parameter in (each for each in group["params"] if each.grad is not None):
                lines, own = _lines(parameter.grad)
                width = parameter.shape[1:].numel()
                tables = (own, self.state[parameter]["sum"], parameter)
                gradient, sums, values = (table.detach().view(-1, width).numpy() for table in tables)
                rate, floor = np.float32(group["lr"]), np.float32(group["eps"])
                size = _PART_ENTRIES // width + 1
                for i in range(0, len(lines), size):
                    parts.append((lines[i : i + size], gradient[i : i + size], sums, values, rate, floor))
        list(thread_map(lambda arguments: _update(*arguments), parts))
        return loss


def _lines(gradient: torch.Tensor) -> tuple[np.ndarray, torch.Tensor]:
    """Return the distinct lines (n,) of the parameter that have a gradient, and the gradient's n lines."""
    if not gradient.is_sparse:
        return np.arange(len(gradient)), gradient.contiguous()
    # Autograd forgets that a gradient was coalesced, and looking is cheaper than doing it again.
    if (np.diff(gradient._indices().numpy()) <= 0).any():
        gradient = gradient.coalesce()
    return gradient._indices()[0].numpy(), gradient._values()


@kernel
def _update(
    lines: np.ndarray, gradient: np.ndarray, sums: np.ndarray, values: np.ndarray, rate: float, floor: float
) -> None:
    """Take an Adagrad step in place on some `lines` of `values`. `sums` accumulates the squared gradients."""
    for i in range(len(lines)):
        line = lines[i]
        for d in range(gradient.shape[1]):
            slope = gradient[i, d]
            total = sums[line, d] + slope * slope
            sums[line, d] = total
            values[line, d] -= rate * slope / (np.sqrt(total) + floor)
