"""Runs a program on the host that ends when we do, even if we are killed.

Run as a script, this file is the go-between: it ends its child when its own stdin closes.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread


@contextmanager
def tethered(
    command: list[str], environment: dict[str, str] | None = None, output: int = subprocess.DEVNULL
) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(
        [sys.executable, "-I", "-S", __file__, *command],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=subprocess.STDOUT,
        text=True,
        # Ctrl-C must not reach it: an agent still needs it while it restores its phones.
        start_new_session=True,
    ) as go_between:
        yield go_between


def _run_until_stdin_closes(command: list[str]) -> int:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL)

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        child.kill()

    Thread(target=watch, daemon=True).start()
    return child.wait()


if __name__ == "__main__":
    sys.exit(_run_until_stdin_closes(sys.argv[1:]))
