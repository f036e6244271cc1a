"""When to try again: by our own schedule, and by what a service's headers ask."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from devices.protocol.connection import retry_after_s

MAX_TRIES = 14
"""With the waits below, that is about a day."""
FIRST_WAIT = timedelta(seconds=15)
LONGEST_WAIT = timedelta(hours=6)
_JITTER = 0.2
# GitHub's best practices: with no header to go by, "wait for at least one minute". Some of
# GitLab's limits send no header either, and last a minute.
UNSTATED_LIMIT = timedelta(minutes=1)
# GitHub and Azure DevOps send X-RateLimit-Reset, and GitLab RateLimit-Reset, in epoch seconds.
# The IETF draft gives GitLab's name to a number of seconds from now.
_LIMIT_PREFIXES = ("x-ratelimit", "ratelimit")
_SMALLEST_EPOCH_S = 10**9


def wait_after(tries: int, chance: float) -> timedelta:
    """Returns the wait. `chance`, from 0 to 1, spreads out deliveries that failed together."""
    wait: timedelta = min(FIRST_WAIT * 2 ** (tries - 1), LONGEST_WAIT)
    return wait * (1 + _JITTER * chance)


def asked_wait(headers: Mapping[str, str], now: datetime) -> timedelta | None:
    """Returns how long a reply asks us to send nothing. Header names are in lower case."""
    wait_s = retry_after_s(headers.get("retry-after", ""), now)
    if wait_s is None:
        wait_s = _until_reset_s(headers, now)
    if wait_s is None:
        return None
    return timedelta(seconds=min(max(wait_s, 1), LONGEST_WAIT.total_seconds()))


def _until_reset_s(headers: Mapping[str, str], now: datetime) -> float | None:
    for prefix in _LIMIT_PREFIXES:
        reset = headers.get(f"{prefix}-reset", "")
        if headers.get(f"{prefix}-remaining") == "0" and reset.isdecimal():
            reset_s = float(reset)
            return reset_s - now.timestamp() if reset_s >= _SMALLEST_EPOCH_S else reset_s
    return None
