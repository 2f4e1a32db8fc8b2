"""Save training between epochs, and take it up again. Lightning's own checkpoints are pickles, so they are not used."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch

from socembed._compute.checkpoint import Checkpoint


class Resumption(pl.Callback):
    """Saves training to a checkpoint. Creating it restores the module and `rng` from the checkpoint, if any.

    The module must keep `epoch_losses`, and `rng` is the generator that makes its batches.
    """

    def __init__(self, checkpoint: Checkpoint, module: Any, rng: np.random.Generator) -> None:
        self._checkpoint, self._rng = checkpoint, rng
        self._state = _mapped(checkpoint.state, np.ndarray, torch.tensor)
        self.finished = bool(self._state and self._state["finished"])
        if self._state:
            module.load_state_dict(self._state["module"])
            module.epoch_losses[:], rng.bit_generator.state = self._state["losses"], self._state["rng"]

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if self._state:
            for part, state in zip(_parts(trainer), self._state["parts"], strict=True):
                # How a step is computed depends on the device, which may be another than the checkpoint's.
                for saved, own in zip(state.get("param_groups", []), getattr(part, "param_groups", []), strict=True):
                    saved.update(fused=own["fused"], foreach=own["foreach"])
                part.load_state_dict(state)
        self._state = self._checkpoint.state = None

    def on_train_epoch_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if trainer.is_global_zero and trainer.current_epoch > 0 and self._checkpoint.due:
            self._save(trainer, module, finished=False)

    def on_train_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if trainer.is_global_zero and self._checkpoint.wanted:
            self._save(trainer, module, finished=True)

    def _save(self, trainer: pl.Trainer, module: pl.LightningModule, finished: bool) -> None:
        state: dict[str, Any] = {"module": module.state_dict(), "losses": module.epoch_losses}
        state["rng"] = self._rng.bit_generator.state
        state |= {"parts": [] if finished else [part.state_dict() for part in _parts(trainer)], "finished": finished}
        self._checkpoint.save(_mapped(state, torch.Tensor, lambda tensor: tensor.detach().cpu().numpy()))


def _parts(trainer: pl.Trainer) -> list[Any]:
    """Return the optimisers and the learning-rate schedulers, whose states are saved with the module's."""
    return [*trainer.optimizers, *(config.scheduler for config in trainer.lr_scheduler_configs)]


def _mapped(tree: Any, kind: type, convert: Callable[[Any], Any]) -> Any:
    """Return a copy of nested dicts and lists, with `convert` applied to each value of type `kind`."""
    if isinstance(tree, dict):
        return {key: _mapped(value, kind, convert) for key, value in tree.items()}
    if isinstance(tree, list):
        return [_mapped(value, kind, convert) for value in tree]
    return convert(tree) if isinstance(tree, kind) else tree
