"""Choose between CUDA and the CPU, so that having a GPU never breaks what would work without one."""

import re
import subprocess
import sys
import warnings
from typing import Any

import torch

from socembed.errors import InputError, warn

_TRIAL = "import sys, torch; (torch.ones(1, device=sys.argv[1]) + 1).item()"


def choose_device(asked: Any, count: int = 1, will_fork: bool = False) -> torch.device:
    """Return the first of `count` devices. "auto" is never Apple's MPS, which lacks sparse updates and float64."""
    name = str(asked)
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise InputError(f"device={asked!r} is not supported. Use 'auto', 'cpu', 'cuda' or 'cuda:1'.")
    n_cuda = 0 if name == "cpu" else torch.cuda.device_count()  # unlike is_available(), this leaves forking possible
    if name == "cpu" or (name == "auto" and n_cuda == 0):
        return torch.device("cpu")
    device = torch.device("cuda" if name == "auto" else name)
    if (device.index or 0) + count > n_cuda:
        wanted = f"device={asked!r} with devices={count}" if count > 1 else f"device={asked!r}"
        remedy = "device='cpu', or fewer devices" if n_cuda > 0 else "device='cpu'"
        raise InputError(f"{wanted} is not available: torch sees {n_cuda} CUDA devices. Use {remedy}.")
    if failure := _trial_apart(device) if will_fork else _trial(device):
        return cpu_instead(asked, f"torch cannot use the GPU ({failure}). Update the driver, or install a torch for it")
    return device


def cpu_instead(asked: Any, why: str) -> torch.device:
    """Return the CPU with a warning if the choice was left open, and otherwise raise InputError."""
    if str(asked) != "auto":
        raise InputError(f"device={asked!r} is not available: {why}. Or use device='cpu'.")
    warn(f"Using the CPU, since {why}. To skip this check, pass device='cpu'.")
    return torch.device("cpu")


def _trial(device: torch.device) -> str:
    """Return why one tiny operation fails, as with an old driver or a card that torch has no kernels for; or ''."""
    try:
        with warnings.catch_warnings(action="ignore"):
            (torch.ones(1, device=device) + 1).item()
    except Exception as error:  # torch raises several kinds, with no common root
        return (str(error).strip() or repr(error)).splitlines()[0][:200]
    return ""


def _trial_apart(device: torch.device) -> str:
    """Return the same from another process, since one that has used CUDA cannot fork workers that do."""
    done = subprocess.run([sys.executable, "-c", _TRIAL, str(device)], capture_output=True, text=True, errors="replace")
    errors = re.findall(r"^[\w.]*Error: (.{1,200})", done.stderr, re.MULTILINE)
    return "" if done.returncode == 0 else [*errors, "a trial ended its process"][0]
