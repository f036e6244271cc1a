"""Plays a conformance transcript back, in place of the phone that it was taken from."""

from types import SimpleNamespace

from devices.agent.diagnostics.transcript import ConformanceTranscript
from devices.android.adb import Adb, Output
from devices.android.phone import Phone
from devices.protocol.faults import LabFault


class ReplayedAdb(Adb):
    """Answers each command with its next recorded answer, passing over those never asked for.

    A transcript holds no files and no sockets, so whatever needs one fails.
    """

    def __init__(self, exchanges):
        super().__init__(SimpleNamespace(port=0, device=self._refuse), "SERIAL")
        self._left = list(exchanges)

    def shell(self, script, timeout_s, stop=None):
        exchange = self._next(script)
        stdout, stderr = "\n".join(exchange.stdout), "\n".join(exchange.stderr)
        return Output(exchange.exit_code, stdout.encode(), stderr)

    def push(self, source, path):
        self._next(f"push {path}")

    def remove_reverse(self, phone_port):
        pass

    def _next(self, request):
        for place, exchange in enumerate(self._left):
            if exchange.request == request:
                del self._left[: place + 1]
                if exchange.failure:
                    raise LabFault(exchange.failure)
                return exchange
        raise LabFault(f"The transcript has no further answer to: {request}")

    def _refuse(self, *_):
        raise LabFault("A transcript cannot replay this.")

    _service = _refuse


def replay(path):
    """The transcript, and a phone that answers as it says."""
    transcript = ConformanceTranscript.model_validate_json(path.read_bytes())
    return transcript, Phone(ReplayedAdb(transcript.exchanges))
