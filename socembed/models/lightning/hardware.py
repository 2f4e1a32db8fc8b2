"""Where training runs: on one device, or on several through Lightning's DDP."""

import multiprocessing
import os
import sys
from dataclasses import dataclass
from typing import Any

import torch
from pytorch_lightning.plugins.environments import LightningEnvironment, SLURMEnvironment
from pytorch_lightning.strategies import DDPStrategy

from socembed._compute.devices import choose_device
from socembed.errors import InputError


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
    def own_device(self) -> torch.device:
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
        return possible and (self.device.type == "cpu" or _interactive())

    def trainer_arguments(self) -> dict[str, Any]:
        """Return the keyword arguments that make a Lightning `Trainer` use this hardware."""
        first = self.device.index or 0
        devices = list(range(first, first + self.devices)) if self.device.type == "cuda" else self.devices
        arguments: dict[str, Any] = {"accelerator": self.device.type, "devices": devices, "num_nodes": self.num_nodes}
        if not self.launched:  # or Lightning would take its place from a SLURM job that asked for something else
            arguments["plugins"] = [LightningEnvironment()]
        if self.world_size > 1:
            # The buffers are the data, which every process has.
            strategy = DDPStrategy(start_method="fork" if self.forks else "popen", broadcast_buffers=False)
            arguments |= {"strategy": strategy, "use_distributed_sampler": False}
        return arguments


def find_hardware(device: Any, devices: int = 1, num_nodes: int = 1) -> Hardware:
    """Return the hardware asked for, or raise InputError if it cannot be used."""
    hardware = Hardware(choose_device(device, devices, will_fork=devices * num_nodes > 1), int(devices), int(num_nodes))
    _check_launch(hardware)
    return hardware


def _check_launch(hardware: Hardware) -> None:
    """Raise InputError if not all processes can be started, since the others would wait for them forever."""
    started = os.environ.get("WORLD_SIZE", str(hardware.world_size))
    if hardware.launched and started != str(hardware.world_size):
        raise InputError(
            f"The launcher started {started} processes, but devices={hardware.devices} times "
            f"num_nodes={hardware.num_nodes} is {hardware.world_size}. Make them equal."
        )
    if hardware.num_nodes > 1 and not hardware.launched:
        if unset := [name for name in ("MASTER_ADDR", "MASTER_PORT", "NODE_RANK") if name not in os.environ]:
            raise InputError(
                f"num_nodes={hardware.num_nodes} needs the same script to run on each node. Start it with torchrun, "
                f"or set {', '.join(unset)} in each node's environment."
            )
    elif hardware.world_size > 1 and _interactive() and not hardware.forks:
        raise InputError("This system cannot start workers from a notebook. Run a script, or use devices=1.")


def _interactive() -> bool:
    return hasattr(sys, "ps1") or "ipykernel" in sys.modules
