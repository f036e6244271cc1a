"""Asks a server again that gave no usable answer."""

import math
from threading import Event

import tenacity

from devices.agent.transport.client import ServerUnavailable
from devices.protocol.faults import Stopped

# Jittered, so that a hundred hosts do not all come back at once. The longest waits are well within
# a lease, so that one is renewed in time once the server is back.
_STEP = tenacity.wait_exponential(0.25, max=5) + tenacity.wait_random_exponential(0.25, max=5)
_LONGEST_ASKED_S = 30.0


def retrying(stop: Event, within_s: float = math.inf) -> tenacity.Retrying:
    """Returns a retrier for ServerUnavailable, which raises Stopped once `stop` is set."""

    def sleep(seconds: float) -> None:
        if stop.wait(seconds):
            raise Stopped

    is_away = tenacity.retry_if_exception_type(ServerUnavailable)
    return tenacity.Retrying(
        sleep, tenacity.stop_after_delay(within_s), _wait_s, is_away, reraise=True
    )


def _wait_s(state: tenacity.RetryCallState) -> float:
    asked_s = getattr(state.outcome and state.outcome.exception(), "retry_after_s", 0)
    return max(_STEP(state), min(asked_s, _LONGEST_ASKED_S))
