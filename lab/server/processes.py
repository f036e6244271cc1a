"""Keeps several forked processes running, since waitress serves from one."""

import logging
import multiprocessing
import os
import signal
import socket
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

logger = logging.getLogger(__name__)

_LOOK_EVERY_S = 0.25

_Serving = Callable[[socket.socket], AbstractContextManager[object]]


def serve_from_processes(serving: _Serving, listener: socket.socket, count: int) -> None:
    """Serves until an interrupt, which each process hears as SIGTERM. Replaces one that dies."""
    forking = multiprocessing.get_context("fork")
    try:
        while True:
            if missing := count - len(multiprocessing.active_children()):
                logger.info("Starting %d of the server's %d processes.", missing, count)
            for _ in range(missing):
                forking.Process(target=_serve, args=(serving, listener, os.getpid())).start()
            time.sleep(_LOOK_EVERY_S)
    finally:
        listener.close()
        for process in (processes := multiprocessing.active_children()):
            process.terminate()
        for process in processes:
            process.join()


def _serve(serving: _Serving, listener: socket.socket, parent: int) -> None:
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda heard, _: signals.append(heard))
    with serving(listener):
        while not signals and os.getppid() == parent:
            time.sleep(_LOOK_EVERY_S)
