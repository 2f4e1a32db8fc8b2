"""Run Lightning without banners, folders or lasting changes to the user's process."""

import logging
import re
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment

from socembed.engines.resuming import Resumption
from socembed.errors import InputError
from socembed.runtime.checkpoint import Checkpoint
from socembed.runtime.progress import Progress


def resolve_device(device: Any) -> torch.device:
    """The CPU or a CUDA device. "auto" never picks Apple's MPS, which lacks sparse updates and float64."""
    name = str(device)
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise InputError(f"device={device!r} is not supported. Use 'auto', 'cpu', 'cuda' or 'cuda:1'.")
    if name != "cpu" and (torch.device(name).index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"device={device!r} is not available: torch sees {torch.cuda.device_count()} CUDA devices. "
            "Use device='cpu' or 'auto'."
        )
    return torch.device(name)


def run_trainer(
    module: Any,
    batches: Any,
    epochs: tuple[int, int],
    device: torch.device,
    progress: Progress,
    checkpoint: Checkpoint,
) -> None:
    """Train for a number of epochs within the bounds; past the lower one, the module may ask to stop.

    The module keeps `epoch_losses`, and `batches` is an iterable that draws from its `rng`. An interrupt raises
    KeyboardInterrupt.
    """
    resumption = Resumption(checkpoint, module, batches.rng)
    if resumption.finished:
        return
    done = len(module.epoch_losses)
    with _contained(device):
        trainer = pl.Trainer(
            accelerator=device.type,
            devices=[device.index or 0] if device.type == "cuda" else 1,
            min_epochs=max(epochs[0] - done, 1),
            max_epochs=epochs[1] - done,
            callbacks=[_Report(progress), resumption],
            plugins=[LightningEnvironment()],  # one process, also inside a SLURM job
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        try:
            trainer.fit(module, batches)
        except SystemExit:
            if trainer.interrupted:  # Lightning turns an interrupt into an exit
                raise KeyboardInterrupt from None
            raise


class _Report(pl.Callback):
    def __init__(self, progress: Progress) -> None:
        self.progress = progress

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any, **__: Any) -> None:
        # The last epoch is not known ahead, so each one past the least number takes half of what is left.
        done = trainer.global_step / trainer.num_training_batches
        least = trainer.min_epochs or 1
        self.progress.advance(0.9 * done / least if done < least else 1 - 0.1 * 0.5 ** (done - least))


@contextmanager
def _contained(device: torch.device) -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    strict = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    try:
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        if device.type == "cuda" and not strict:  # CUDA's default scatter sums in no fixed order
            torch.use_deterministic_algorithms(True, warn_only=True)
        with warnings.catch_warnings(), torch.enable_grad(), torch.sparse.check_sparse_tensor_invariants(False):
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            yield
    finally:
        if device.type == "cuda":
            torch.use_deterministic_algorithms(strict, warn_only=warn_only)
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
        # After an interrupt Lightning ignores SIGINT, which would leave a notebook unable to stop a cell.
        if threading.current_thread() is threading.main_thread():
            for number, handler in handlers.items():
                if handler is not None:
                    signal.signal(number, handler)
