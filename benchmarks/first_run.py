"""Time `make demo` twice in a fresh copy of the last commit, after its install. The first run compiles the code."""

import subprocess
import sys

from common import Stopwatch, checked_out, report


def main() -> None:
    watch = Stopwatch()
    with checked_out("HEAD") as folder:
        for name, target in {"install": ".venv/.core", "first": "demo", "second": "demo"}.items():
            with watch(name):
                subprocess.run(
                    ["make", target, f"PYTHON={sys._base_executable}"], cwd=folder, capture_output=True, check=True
                )
    print({name: round(seconds, 1) for name, seconds in watch.seconds.items()})
    ratio = watch.seconds["first"] / watch.seconds["second"]
    report({"the first demo's time over the second's, at most 1.5": (ratio, ratio <= 1.5)})


if __name__ == "__main__":
    main()
