"""How long to wait before asking a server again that gave no usable answer."""

import random

_FIRST_S = 0.5
# Well within a lease, so that one is renewed in time once the server is back.
_LONGEST_S, _LONGEST_ASKED_S = 10.0, 30.0


class BackOff:
    def __init__(self) -> None:
        self._step_s = _FIRST_S

    def next_s(self, asked_s: float = 0) -> float:
        """Jittered, so that a hundred hosts do not all come back at once."""
        wait_s = self._step_s * random.uniform(0.5, 1)
        self._step_s = min(2 * self._step_s, _LONGEST_S)
        return max(wait_s, min(asked_s, _LONGEST_ASKED_S))

    def reset(self) -> None:
        self._step_s = _FIRST_S
