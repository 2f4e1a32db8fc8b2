"""Guard imports and compilations: let an interrupt, and the garbage collector, wait for their end.

Stopped halfway, torch or numba would fail on every later use, until the user restarts Python.
"""

import _thread
import gc
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_FRAGILE = ("importlib._bootstrap", "_frozen_importlib", "numba.", "llvmlite.")
_RETRY_AFTER = 0.02  # seconds


@contextmanager
def safely_interrupted() -> Iterator[None]:
    """Within this, an interrupt that comes at a fragile moment is repeated until that has passed."""
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return
    outer = _fragile_frames(sys._getframe())  # the user's own module may be being imported
    waiting: list[threading.Timer] = []
    report_ignored = sys.unraisablehook

    def repeat_later() -> None:
        waiting.append(threading.Timer(_RETRY_AFTER, _thread.interrupt_main))
        waiting[-1].start()

    def handle(number: int, frame: FrameType | None) -> None:
        while waiting:
            waiting.pop().cancel()
        if _fragile_frames(frame) <= outer:
            previous(number, frame)
        else:
            repeat_later()

    def handle_ignored(ignored: "sys.UnraisableHookArgs") -> None:
        """Python drops what is raised while it cleans up an object, so the work would go on."""
        if ignored.exc_type is KeyboardInterrupt:
            repeat_later()
        else:
            report_ignored(ignored)

    signal.signal(signal.SIGINT, handle)
    sys.unraisablehook = handle_ignored
    try:
        yield
    except KeyboardInterrupt as stop:
        vars(stop)["_render_traceback_"] = lambda: ["Stopped. Earlier results are as they were."]  # for IPython
        raise stop.with_traceback(None) from None
    finally:
        signal.signal(signal.SIGINT, previous)
        sys.unraisablehook = report_ignored
        if waiting:
            waiting.pop().cancel()
            previous(signal.SIGINT, None)


def _fragile_frames(frame: FrameType | None) -> int:
    count = 0
    while frame is not None:
        count += str(frame.f_globals.get("__name__")).startswith(_FRAGILE)
        frame = frame.f_back
    return count


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes many objects and little garbage, as imports do. The search takes a seventh of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
