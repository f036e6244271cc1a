"""Repeats a request while the server restarts, is overloaded or asks for a pause."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import httpx

from devices.protocol.connection import asked_pause_s, is_worth_retrying

_FIRST_PAUSE_S = 0.2
_LONGEST_PAUSE_S = 3.0


class ServerUnreachable(Exception):
    """The server gave no usable answer in time. The message names the cause and the fix."""


@dataclass(frozen=True)
class Patience:
    """How long the server may be away at a time."""

    at_first_s: float = 5.0
    """Until anything answers, the address may simply be wrong."""
    later_s: float = 600.0


def pauses_s(growth: float) -> Iterator[float]:
    pause_s = _FIRST_PAUSE_S
    while True:
        yield pause_s
        pause_s = min(pause_s * growth, _LONGEST_PAUSE_S)


class Retrier:
    def __init__(self, url: str, patience: Patience, on_outage: Callable[[str], None]) -> None:
        self._url = url
        self._patience = patience
        self._patience_s = patience.at_first_s
        self._on_outage = on_outage

    def persist(self, send: Callable[[], httpx.Response]) -> httpx.Response:
        away_since = None
        pauses = pauses_s(growth=2)
        while True:
            asked_s = 0.0
            try:
                response = send()
            except httpx.RequestError as error:
                trouble = str(error).rstrip(".") or type(error).__name__
            else:
                self._patience_s = self._patience.later_s
                if not is_worth_retrying(response):
                    return response
                trouble = f"HTTP {response.status_code}"
                asked_s = asked_pause_s(response)
            if away_since is None:
                away_since = time.monotonic()
                self._on_outage(f"No answer from {self._url} ({trouble}). Trying again.")
            left_s = away_since + self._patience_s - time.monotonic()
            if left_s <= asked_s:
                asking = f", with a pause of {asked_s:.0f} s asked for" if asked_s else ""
                raise ServerUnreachable(
                    f"Cannot reach the server at {self._url}: {trouble}{asking}. "
                    "Check PACEGATE_URL, and that `pacegate serve` is running."
                )
            time.sleep(max(asked_s, min(next(pauses), left_s)))
