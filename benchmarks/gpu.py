"""The same fit on CUDA and on the CPU: the Hansard file if it is there, else the bundled corpus."""

import os
import time

import torch
from common import hansard, report

import socembed as se


def main() -> None:
    if not torch.cuda.is_available():
        print("Skipped: there is no CUDA device.")
        return
    data, seconds, losses = hansard() if os.environ.get("SOCEMBED_REFERENCE_DATA") else se.datasets.load_sotu(), {}, {}
    for device in ("cuda", "cpu"):
        se.fit(
            "text ~ party", se.datasets.load_sotu().tail(60), dim=10, device=device, progress=False
        )  # loads the code
        start = time.perf_counter()
        res = se.fit("text ~ C(decade) + party", data, device=device, progress=False)
        seconds[device], losses[device] = time.perf_counter() - start, res.glance()["loss"].item()
        print(f"{device}: {seconds[device]:.1f} s, loss {losses[device]:.4f}")
    print(f"{torch.cuda.get_device_name()}: {seconds['cpu'] / seconds['cuda']:.2f} times the CPU's speed")
    gap = abs(losses["cuda"] / losses["cpu"] - 1)
    report({"difference in loss, at most 0.01": (gap, gap <= 0.01)})


if __name__ == "__main__":
    main()
