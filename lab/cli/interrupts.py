"""Lets a verb that drives phones stop cleanly."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


@contextmanager
def on_interrupt(stop: Callable[[], None]) -> Iterator[None]:
    """Ctrl-C and its kin call `stop` in place of raising, so none can cut a restore short."""

    def handle(*_: object) -> None:
        stop()
        with suppress(OSError):  # After a hang-up there is no terminal to write to.
            os.write(sys.stderr.fileno(), b"\nStopping, once every phone has been restored.\n")

    numbers = [signal.SIGINT, signal.SIGTERM]
    # Under nohup the hang-up is ignored, and should stay so.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    earlier = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
