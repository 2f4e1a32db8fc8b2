"""Run Lightning without banners, folders or lasting changes to the user's process."""

import logging
import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.utilities.exceptions import SIGTERMException
from torch.multiprocessing import ProcessExitedException, ProcessRaisedException

from socembed._compute.checkpoint import Checkpoint
from socembed._compute.devices import cuda_hidden
from socembed._compute.progress import Progress
from socembed.errors import WorkerError
from socembed.models.lightning.hardware import Hardware
from socembed.models.lightning.resuming import Resumption
from socembed.models.variational.batches import Block, Blocks


def run_trainer(
    module: Any, batches: Any, epochs: tuple[int, int], hardware: Hardware, progress: Progress, checkpoint: Checkpoint
) -> None:
    """Train for a number of epochs within the bounds; past the lower one, the module may ask to stop.

    The module keeps `epoch_losses`, and `batches` is an iterable that draws from its `rng`. An interrupt raises
    KeyboardInterrupt, and SIGTERM ends the process.
    """
    resumption = Resumption(checkpoint, module, batches.rng)
    if resumption.finished:
        return
    done = len(module.epoch_losses)
    report = _Report(progress, hardware.forks)
    with _contained(hardware.device), cuda_hidden() if hardware.device.type == "cpu" else nullcontext():
        trainer = pl.Trainer(
            **hardware.trainer_arguments(),
            min_epochs=max(epochs[0] - done, 1),
            max_epochs=epochs[1] - done,
            callbacks=[report, resumption, _OneThread()] if hardware.forks else [report, resumption],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        try:
            with _workers(trainer, hardware), report.relayed():
                trainer.fit(module, _OwnShare(batches, trainer) if isinstance(batches, Blocks) else batches)
            terminated = trainer.received_sigterm
        except SIGTERMException:
            terminated = True
        except SystemExit:
            if trainer.interrupted and not trainer.received_sigterm:  # Lightning turns an interrupt into an exit
                raise KeyboardInterrupt from None
            raise
    if terminated:
        # Lightning held the signal back until the step was done. A handler of the user's own has been called already.
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.raise_signal(signal.SIGTERM)
        raise SystemExit(128 + signal.SIGTERM)


@dataclass(frozen=True)
class _OwnShare:
    """A process's part of every block. Its rank is known only once training has begun.

    This is a plain iterable, since a DataLoader warns about workers that it has no use for.
    """

    blocks: Blocks
    trainer: pl.Trainer

    def __len__(self) -> int:
        return len(self.blocks)

    def __iter__(self) -> Iterator[Block]:
        trainer = self.trainer
        yield from self.blocks.epoch(trainer.global_rank, trainer.world_size, trainer.strategy.root_device)


class _OneThread(pl.Callback):
    """OpenMP's threads do not survive a fork, and a worker that waited for them would hang."""

    def setup(self, *_: Any, **__: Any) -> None:
        torch.set_num_threads(1)


class _Report(pl.Callback):
    """A forked worker cannot draw on its parent's bar, so it leaves its progress in shared memory."""

    def __init__(self, progress: Progress, forks: bool) -> None:
        self._progress, self._shared = progress, multiprocessing.RawValue("d") if forks else None

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any, **__: Any) -> None:
        # The last epoch is not known ahead, so each one past the least number takes half of what is left.
        done = trainer.global_step / trainer.num_training_batches
        least = trainer.min_epochs or 1
        fraction = 0.9 * done / least if done < least else 1 - 0.1 * 0.5 ** (done - least)
        if self._shared is None:
            self._progress.advance(fraction)
        elif trainer.local_rank == 0:
            self._shared.value = fraction

    @contextmanager
    def relayed(self) -> Iterator[None]:
        """While the context is open, copy the workers' progress to the bar twice a second."""
        ended = threading.Event()

        def relay() -> None:
            while self._shared is not None and not ended.wait(0.5):
                if self._shared.value > 0:  # so it holds no lock while the workers are forked
                    self._progress.advance(self._shared.value)

        (thread := threading.Thread(target=relay, daemon=True)).start()
        try:
            yield
        finally:
            ended.set()
            thread.join()


@contextmanager
def _workers(trainer: pl.Trainer, hardware: Hardware) -> Iterator[None]:
    """Report a worker's end as an error, and leave none running."""
    port = os.environ.get("MASTER_PORT")
    try:
        yield
    except (RuntimeError, ProcessExitedException, ProcessRaisedException) as error:
        if hardware.world_size == 1:
            raise
        raise WorkerError(
            f"A worker process failed ({str(error).strip().splitlines()[-1][:300]}). If memory was short, use "
            "fewer devices. With checkpoint=, the same call resumes the fit."
        ) from error
    finally:
        if hardware.forks:
            for process in getattr(trainer.strategy.launcher, "procs", []):
                process.kill()
                process.join()
            if port is None:  # Lightning set it, and a later fit should pick a free one
                os.environ.pop("MASTER_PORT", None)


@contextmanager
def _contained(device: torch.device) -> Iterator[None]:
    """Silence Lightning and make CUDA deterministic; afterwards restore these settings and the signal handlers."""
    names = ("pytorch_lightning", "lightning_fabric", "torch.multiprocessing.spawn")
    levels = {logger: logger.level for logger in map(logging.getLogger, names)}
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    strict = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    try:
        for logger in levels:
            logger.setLevel(logging.ERROR)
        if device.type == "cuda" and not strict:  # CUDA's default scatter sums in no fixed order
            torch.use_deterministic_algorithms(True, warn_only=True)
        with warnings.catch_warnings(), torch.enable_grad(), torch.sparse.check_sparse_tensor_invariants(False):
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric|multiprocessing")
            yield
    finally:
        if device.type == "cuda":
            torch.use_deterministic_algorithms(strict, warn_only=warn_only)
        for logger, level in levels.items():
            logger.setLevel(level)
        # After an interrupt Lightning ignores SIGINT, which would leave a notebook unable to stop a cell.
        if threading.current_thread() is threading.main_thread():
            for number, handler in handlers.items():
                if handler is not None:
                    signal.signal(number, handler)
