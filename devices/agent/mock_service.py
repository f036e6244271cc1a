"""Runs the mock server for an attempt: on the phone under Termux, or else behind `adb reverse`."""

import hashlib
import http.client
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from devices.android import processes
from devices.android.journal import Journal
from devices.android.phone import SCRATCH, Phone
from devices.android.termux import NoTermux, Termux, find_termux
from devices.mock import server
from devices.mock.threads import serving
from devices.protocol.faults import LabFault

_SERVER = f"{SCRATCH}/mock_server.py"
_BUNDLE = f"{SCRATCH}/mocks.json"
_OUTPUT = f"{SCRATCH}/mock_server.log"
_START_PAUSE_S = 0.2
_START_PAUSES = 100


class MockService:
    """The mock server's controls, reached through the phone's port as the app reaches it."""

    def __init__(self, phone: Phone, bundle: bytes, port: int, termux: Termux | None) -> None:
        self._phone = phone
        self._port = port
        self._termux = termux
        self._missed_a_reset = False
        self.bundle = bundle
        self.drained_iterations = 0, 0
        """The server's iteration number at the last drain but one, and at the last."""
        self.url = f"http://127.0.0.1:{port}"
        self.location: Literal["phone", "host"] = "phone" if termux else "host"

    def reset(self) -> None:
        try:
            self._request("POST", "reset")
        except LabFault:
            self._missed_a_reset = True

    def drain(self) -> bytes | None:
        """Returns the log since the last drain, or None if the server failed meanwhile."""
        missed_a_reset, self._missed_a_reset = self._missed_a_reset, False
        try:
            log = self._request("POST", "drain")
            iteration = json.loads(self._request("GET", "health"))["iteration"]
        except (LabFault, ValueError):
            self.start()
            return None
        self.drained_iterations = self.drained_iterations[1], iteration
        return None if missed_a_reset else log

    def start(self) -> None:
        """Starts the server. Call it again if Android kills it, as it may any child of an app."""
        if self._termux is not None:
            command = self._termux.python(f"{_SERVER} {_BUNDLE} --port {self._port}")
            self._phone.run(processes.in_background(command, _OUTPUT), root=self._termux.root)
        for _ in range(_START_PAUSES):
            with suppress(LabFault, ValueError):
                health = self._request("GET", "health")
                if hashlib.sha256(self.bundle).hexdigest().encode() in health:
                    self.drained_iterations = 0, json.loads(health)["iteration"]
                    return
            self._phone.sleep(_START_PAUSE_S)
        said = self._phone.outputs([f"cat {_OUTPUT}"])[0].rpartition("\n")[2]
        raise LabFault(
            f"The mock server does not answer on port {self._port} of {self._phone.serial}. "
            f"If another program has that port, set another under [mocks]. {said}".strip()
        )

    def _request(self, method: str, action: str) -> bytes:
        with self._phone.adb.connect(self._port) as channel:
            connection = http.client.HTTPConnection("127.0.0.1", self._port)
            connection.sock = channel
            try:
                connection.request(method, f"/__pacegate__/{action}")
                return connection.getresponse().read()
            except http.client.HTTPException as error:
                raise LabFault(f"The mock server's answer broke off: {error!r}") from error


@contextmanager
def mock_service(phone: Phone, journal: Journal, bundle: bytes, port: int) -> Iterator[MockService]:
    """Starts the mock server. On the phone, it is ended when the journal is undone."""
    try:
        termux = find_termux(phone)
    except NoTermux:
        termux = None
    service = MockService(phone, bundle, port, termux)
    if termux is None:
        with serving(bundle) as host_port:
            journal.record_reverse(port)
            phone.adb.reverse(port, host_port)
            service.start()
            yield service
        return
    with Path(server.__file__).open("rb") as source:
        phone.adb.push(source, _SERVER)
    phone.adb.push(io.BytesIO(bundle), _BUNDLE)
    journal.record([termux.kill_undo("mock server", _SERVER)])
    service.start()
    yield service
