"""Run Lightning: on one device or several, with checkpoints, and without lasting changes to the user's process."""

import logging
import multiprocessing
import os
import re
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment, SLURMEnvironment
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.exceptions import SIGTERMException
from torch.multiprocessing import ProcessExitedException, ProcessRaisedException

from socembed._compute.devices import choose_device
from socembed.errors import InputError, WorkerError
from socembed.models.diagnostics import still_falling
from socembed.models.method import Task

_TRAINING = threading.RLock()  # training changes settings of the whole process, so fits in several threads take turns


@dataclass(frozen=True)
class Hardware:
    """`devices` processes on each of `num_nodes` machines. On CUDA they count up from `device`."""

    device: torch.device
    devices: int = 1
    num_nodes: int = 1

    @property
    def world_size(self) -> int:
        return self.devices * self.num_nodes

    @property
    def main_device(self) -> torch.device:
        """Where the work before and after the epochs goes. With several processes, only workers may start CUDA."""
        return self.device if self.world_size == 1 else torch.device("cpu")

    @property
    def launched(self) -> bool:
        """Whether torchrun or srun has started every process already."""
        by_slurm = SLURMEnvironment.detect() and os.environ["SLURM_NTASKS"] == str(self.world_size)
        return self.world_size > 1 and ("LOCAL_RANK" in os.environ or by_slurm)

    @property
    def forks(self) -> bool:
        """Whether workers are started by forking, which lets them share the counts and not run the script again.

        On CUDA they are forked only in an interactive session, where nothing else works.
        """
        possible = self.world_size > 1 and not self.launched and "fork" in multiprocessing.get_all_start_methods()
        return possible and (self.device.type == "cpu" or _is_interactive())

    def trainer_arguments(self) -> dict[str, Any]:
        """Return the keyword arguments that make a Lightning `Trainer` use this hardware."""
        first = self.device.index or 0
        devices = list(range(first, first + self.devices)) if self.device.type == "cuda" else self.devices
        arguments: dict[str, Any] = {"accelerator": self.device.type, "devices": devices, "num_nodes": self.num_nodes}
        if not self.launched:  # or Lightning would take its place from a SLURM job that asked for something else
            arguments["plugins"] = [LightningEnvironment()]
        if self.world_size > 1:  # the buffers are data, which every process has
            arguments["strategy"] = DDPStrategy(start_method="fork" if self.forks else "popen", broadcast_buffers=False)
        return arguments


def find_hardware(device: Any, devices: int = 1, num_nodes: int = 1) -> Hardware:
    """Return the hardware asked for. Raise InputError if some process could not start, as the others would wait."""
    hardware = Hardware(choose_device(device, devices, will_fork=devices * num_nodes > 1), int(devices), int(num_nodes))
    if hardware.launched and "LOCAL_RANK" not in os.environ:
        _check_slurm(hardware)
    started = os.environ.get("WORLD_SIZE", str(hardware.world_size))
    if hardware.launched and started != str(hardware.world_size):
        raise InputError(
            f"The launcher started {started} processes, but devices={devices} times num_nodes={num_nodes} is "
            f"{hardware.world_size}. Make them equal."
        )
    if num_nodes > 1 and not hardware.launched:
        if unset := [name for name in ("MASTER_ADDR", "MASTER_PORT", "NODE_RANK") if name not in os.environ]:
            raise InputError(
                f"num_nodes={num_nodes} needs the same script to run on each node. Start it with torchrun, "
                f"or set {', '.join(unset)} in each node's environment."
            )
    elif hardware.world_size > 1 and _is_interactive() and not hardware.forks:
        raise InputError("This system cannot start workers from a notebook. Run a script, or use devices=1.")
    return hardware


def _check_slurm(hardware: Hardware) -> None:
    """Lightning wants a task for each device, and would wait half an hour for tasks that nobody started."""
    wanted = f"#SBATCH --nodes={hardware.num_nodes} --ntasks-per-node={hardware.devices}"
    if "SLURM_STEP_ID" not in os.environ:
        raise InputError(
            f"SLURM has started one of the job's {hardware.world_size} tasks. Use `srun python ...`, with {wanted}."
        )
    if os.environ.get("SLURM_NTASKS_PER_NODE") != str(hardware.devices):
        raise InputError(f"The SLURM job must have a task for each device. In place of --ntasks, write {wanted}.")


def _is_interactive() -> bool:
    return hasattr(sys, "ps1") or "ipykernel" in sys.modules


class Trainable(pl.LightningModule):
    """A model with its `batches`, which have a length and draw from their `rng`. Each step adds to `step_losses`."""

    def __init__(self, batches: Any) -> None:
        super().__init__()
        self.batches = batches
        self.epoch_losses: list[float] = []
        self.step_losses: list[torch.Tensor] = []

    def epoch(self) -> Iterator[Any]:
        """Return an iterator over this process's batches in one epoch."""
        return iter(self.batches)

    def on_train_epoch_end(self) -> None:
        total = self.trainer.strategy.reduce(torch.stack(self.step_losses).sum(), reduce_op="sum")
        self.epoch_losses.append(float(total))
        self.step_losses.clear()
        enough = self.trainer.current_epoch + 1 >= (self.trainer.min_epochs or 1)
        self.trainer.should_stop = enough and not still_falling(self.epoch_losses)

    def get_extra_state(self) -> Any:
        """Return the epochs' losses for the state dict, which is all that comes back from forked workers."""
        return list(self.epoch_losses)

    def set_extra_state(self, state: Any) -> None:
        self.epoch_losses[:] = state


@dataclass(frozen=True)
class _Loader:
    """Asks for an epoch's batches only as it begins, when the process's rank is known and the checkpoint is saved."""

    module: Trainable

    def __len__(self) -> int:
        return len(self.module.batches)

    def __iter__(self) -> Iterator[Any]:
        yield from self.module.epoch()


def run_trainer(module: Trainable, fewest_epochs: int, most_epochs: int, hardware: Hardware, task: Task) -> None:
    """Train, or resume from the task's checkpoint. Past the fewest epochs, stop once the loss has levelled off.

    An interrupt raises KeyboardInterrupt, and SIGTERM ends the process.
    """
    saved = _converted(task.checkpoint.state, np.ndarray, torch.tensor)
    task.checkpoint.state = None
    if saved:
        module.load_state_dict({**saved.pop("module"), "_extra_state": saved["losses"]})
        module.batches.rng.bit_generator.state = saved["rng"]
        if saved["finished"]:
            return
    done = len(module.epoch_losses)
    with _TRAINING, _contained(hardware.device):
        trainer = pl.Trainer(
            **hardware.trainer_arguments(),
            min_epochs=max(fewest_epochs - done, 1),
            max_epochs=most_epochs - done,
            callbacks=[_Bookkeeping(task, saved.pop("parts") if saved else [], hardware.forks)],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        try:
            with _workers_watched(trainer, hardware):
                trainer.fit(module, _Loader(module))
        except SIGTERMException:
            pass
        except SystemExit:
            if trainer.interrupted and not trainer.received_sigterm:  # Lightning turns an interrupt into an exit
                raise KeyboardInterrupt from None
            raise
    if trainer.received_sigterm:
        # Lightning held the signal back until the step was done. A handler of the user's has been called already.
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.raise_signal(signal.SIGTERM)
        raise SystemExit(128 + signal.SIGTERM)


@dataclass
class _Bookkeeping(pl.Callback):
    """Reports progress, and saves training between epochs. Lightning's checkpoints are pickles, so they are not used.

    `saved_states` are those of `_optimizers` in the checkpoint, if there is one.
    """

    task: Task
    saved_states: list[dict[str, Any]]
    is_forked: bool

    def on_train_start(self, trainer: pl.Trainer, module: Any) -> None:
        for optimizer, state in zip(_optimizers(trainer), self.saved_states, strict=False):
            optimizer.load_state_dict(state)
        self.saved_states.clear()

    def on_train_batch_end(self, trainer: pl.Trainer, module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        # The last epoch is not known ahead, so each one past the fewest takes half of what is left.
        done = trainer.current_epoch + (batch_idx + 1) / trainer.num_training_batches
        fewest = trainer.min_epochs or 1
        if not self.is_forked:  # a forked worker cannot draw on its parent's bar
            self.task.progress.advance(0.9 * done / fewest if done < fewest else 1 - 0.1 * 0.5 ** (done - fewest))

    def on_train_epoch_start(self, trainer: pl.Trainer, module: Any) -> None:
        if trainer.is_global_zero and trainer.current_epoch > 0 and self.task.checkpoint.due:
            self._save(module, [optimizer.state_dict() for optimizer in _optimizers(trainer)], finished=False)

    def on_train_end(self, trainer: pl.Trainer, module: Any) -> None:
        if trainer.is_global_zero and self.task.checkpoint.wanted:
            self._save(module, [], finished=True)

    def _save(self, module: Trainable, states: list[dict[str, Any]], finished: bool) -> None:
        state = {"module": module.state_dict(), "losses": module.epoch_losses, "parts": states, "finished": finished}
        state["rng"] = module.batches.rng.bit_generator.state
        self.task.checkpoint.save(_converted(state, torch.Tensor, lambda tensor: tensor.detach().cpu().numpy()))


def _optimizers(trainer: pl.Trainer) -> list[Any]:
    """Return the optimisers and the learning-rate schedulers, whose states are saved with the module's."""
    return [*trainer.optimizers, *(config.scheduler for config in trainer.lr_scheduler_configs)]


def _converted(tree: Any, kind: type, convert: Callable[[Any], Any]) -> Any:
    """Return a copy of nested dicts and lists, with `convert` applied to each value of type `kind`."""
    if isinstance(tree, dict):
        return {key: _converted(value, kind, convert) for key, value in tree.items()}
    if isinstance(tree, list):
        return [_converted(value, kind, convert) for value in tree]
    return convert(tree) if isinstance(tree, kind) else tree


@contextmanager
def _workers_watched(trainer: pl.Trainer, hardware: Hardware) -> Iterator[None]:
    """Report a worker's end as an error, and leave none running."""
    port = os.environ.get("MASTER_PORT")
    try:
        yield
    except (RuntimeError, ProcessExitedException, ProcessRaisedException) as error:
        if hardware.world_size == 1:
            raise
        if hardware.forks and re.search("autograd's threading|CUDA is already init|re-initialize CUDA", str(error)):
            raise WorkerError(
                "Workers cannot be forked on a machine with a GPU once this process has trained or used CUDA. Make "
                "this the first fit after a restart, start the script with torchrun, or use devices=1."
            ) from error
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
    """Silence Lightning, and hide CUDA or make it deterministic. Afterwards, restore these and the signal handlers."""
    with ExitStack() as restore, warnings.catch_warnings(), torch.enable_grad():
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric|multiprocessing")
        for logger in map(logging.getLogger, ("pytorch_lightning", "lightning_fabric", "torch.multiprocessing.spawn")):
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        # After an interrupt Lightning ignores SIGINT, which would leave a notebook unable to stop a cell.
        for number in (signal.SIGINT, signal.SIGTERM):
            if threading.current_thread() is threading.main_thread() and signal.getsignal(number) is not None:
                restore.callback(signal.signal, number, signal.getsignal(number))

        if device.type == "cpu":  # Lightning and torch's optimisers start any GPU that they see, even a broken one
            restore.enter_context(_cuda_answers("is_available", False))
            restore.enter_context(_cuda_answers("device_count", 0))
        elif not torch.are_deterministic_algorithms_enabled():  # CUDA's default scatter sums in no fixed order
            restore.callback(torch.use_deterministic_algorithms, False)
            torch.use_deterministic_algorithms(True, warn_only=True)
        yield


@contextmanager
def _cuda_answers(name: str, answer: Any) -> Iterator[None]:
    """Make a function of `torch.cuda` give this answer. A module that keeps the stand-in later gets the true one."""
    real = getattr(torch.cuda, name)
    setattr(torch.cuda, name, lambda: real() if getattr(torch.cuda, name) is real else answer)
    try:
        yield
    finally:
        setattr(torch.cuda, name, real)
