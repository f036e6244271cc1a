"""Applies a suite's regular expressions, under a time limit.

Nothing can stop `re` within a thread, so a search that might be long runs in a child process.
The mock server does the same by itself, since it goes to the phone as one file.
"""

import atexit
import json
import re
import sys
import threading
from contextlib import suppress
from functools import lru_cache
from subprocess import DEVNULL, PIPE, Popen

from analysis.errors import BadInput
from analysis.limits import MAX_MATCH_S

_SURELY_QUICK_STEPS = 1e8
_REPEATED_GROUP_OR_VERBOSE = re.compile(r"\)[*+{]|\(\?[a-zA-Z-]*x")
_CHOICE_OF_LENGTH = re.compile(r"[*+]|,\d*\}|\\\d|\(\?P=")
# faulthandler's watchdog needs no interpreter lock, and also ends a child whose parent has died.
_CHILD = f"""
import faulthandler, json, re, sys
for line in sys.stdin:
    faulthandler.dump_traceback_later({MAX_MATCH_S}, exit=True)
    rewritten = re.sub(*json.loads(line))
    faulthandler.cancel_dump_traceback_later()
    print(json.dumps(rewritten), flush=True)
"""


def rewritten(pattern: str, replacement: str, text: str) -> str:
    """As `re.sub`."""
    if len(text) < _surely_quick_below_chars(pattern):
        return re.sub(pattern, replacement, text)
    return _rewritten_apart(pattern, replacement, text)


@lru_cache(maxsize=1024)
def _surely_quick_below_chars(pattern: str) -> float:
    """The start and each repeat can fall at any place in the text, and each fork goes two ways."""
    signs = re.sub(r"\\\D", "_", pattern)
    if _REPEATED_GROUP_OR_VERBOSE.search(signs):
        return 0
    forks = signs.count("|") + signs.count("?")
    places = 1 + len(_CHOICE_OF_LENGTH.findall(signs))
    return float((_SURELY_QUICK_STEPS * 0.5**forks / (len(pattern) + 1)) ** (1 / places)) - 1


@lru_cache(maxsize=4096)
def _rewritten_apart(pattern: str, replacement: str, text: str) -> str:
    if not (reply := _child.ask(json.dumps([pattern, replacement, text]))):
        raise BadInput(
            f"The rewrite pattern `{pattern}` took over {MAX_MATCH_S} s, the limit, on "
            f"{text[:80]!r}. Write it without nested or overlapping repeats, such as (a+)+."
        )
    return str(json.loads(reply))


class _Child:
    """Started when first needed, and again after it has ended."""

    def __init__(self) -> None:
        self._process: Popen[bytes] | None = None
        self._lock = threading.Lock()
        atexit.register(self._end)

    def ask(self, line: str) -> bytes:
        """Empty if the time ran out."""
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._end()
                command = [sys.executable, "-I", "-S", "-c", _CHILD]
                self._process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
            assert self._process.stdin
            assert self._process.stdout
            reply = b""
            try:
                self._process.stdin.write(f"{line}\n".encode())
                self._process.stdin.flush()
                reply = self._process.stdout.readline()
            finally:
                # Also after an interruption, or the next question would get this one's answer.
                if not reply:
                    self._end()
            return reply

    def _end(self) -> None:
        if self._process:
            with suppress(OSError), self._process:
                self._process.kill()
        self._process = None


_child = _Child()
