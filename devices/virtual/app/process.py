"""A running virtual app: it plays journeys on its phone, calls the mock server, and can die."""

import json
import math
import zlib
from collections.abc import Mapping
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from pydantic import JsonValue

from devices.virtual.app.playback import PlayedIteration, draw
from devices.virtual.app.script import NAMESPACE, Journey
from devices.virtual.app.stacks import stretches_of
from devices.virtual.app.surroundings import AppEnvironment

NOISY_SIGMA = 0.3
ANR_AFTER_NS = 5 * 10**9
MOCK_TIMEOUT_S = 30


class Thrown(Exception):
    """A Java exception, as its stack trace."""

    def __init__(self, exception: str, *methods: str) -> None:
        frames = [f"\tat {NAMESPACE}.{name}({name.split('.')[0]}.kt:42)" for name in methods]
        super().__init__("\n".join([exception, *frames]))


class Crashed(Thrown):
    """An exception that nothing caught, which ends the process."""


class NotResponding(Exception):
    """The main thread is stuck. It holds the system's reason."""


class AppProcess:
    def __init__(self, package: str, arguments: Mapping[str, str], phone: AppEnvironment) -> None:
        self.package = package
        self.arguments = arguments
        self.phone = phone
        self.pid = 4000 + zlib.crc32(package.encode()) % 20_000
        self._connection: HTTPConnection | None = None

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def play(self, journey: Journey, earlier_plays: int | None = None) -> PlayedIteration:
        """Plays one iteration. With few `earlier_plays` it is slower, while caches fill."""
        phone = self.phone
        sigma = math.hypot(phone.noise(), NOISY_SIGMA if journey.noisy else 0)
        factor = phone.slowness() * phone.random.lognormvariate(0, sigma)
        if earlier_plays is not None:
            factor *= 1 + 0.4 * 0.25**earlier_plays
        iteration = draw(journey, self._slow_pct(journey), factor, phone.now_ns(), phone.random)
        self._call_out(iteration)
        phone.spend(iteration.duration_ns)
        for at_ns, marker in iteration.markers(self.pid) if journey.has_spans else ():
            phone.trace(at_ns, marker)
        phone.sample(stretches_of(iteration))
        self._die_if_planted(journey)
        return iteration

    def memory_kb(self) -> tuple[int, int]:
        """Returns its proportional set size and its Java heap."""
        heap_kb = 18_000 + zlib.crc32(self.package.encode()) % 12_000
        vary = self.phone.random.lognormvariate
        return round(5 * heap_kb * vary(0, 0.005)), round(heap_kb * vary(0, 0.01))

    def request(
        self, method: str, path: str, body: JsonValue = None, traceparent: str = ""
    ) -> None:
        """Calls the mock server, if there is one. Whatever it answers, cached data will do."""
        if not (url := self.arguments.get("pacegate.mock_url")):
            return
        content = None if body is None else json.dumps(body).encode()
        headers = {} if body is None else {"Content-Type": "application/json"}
        if traceparent:
            headers["traceparent"] = traceparent
        try:
            connection = self._connect(urlsplit(url).port or 80)
            connection.request(method, path, content, headers)
            connection.getresponse().read()
        except (HTTPException, OSError, ValueError):
            self.close()
            raise Thrown(
                f"java.net.ConnectException: Failed to connect to {url}", "Backend.call"
            ) from None

    def log_anr(self, anr: NotResponding) -> None:
        report = (
            f"ANR in {self.package} ({_component(self.package)})\nPID: {self.pid}\nReason: {anr}"
        )
        self._log_lines("ActivityManager", report, "system")

    def _connect(self, port: int) -> HTTPConnection:
        if self._connection is None:
            self._connection = HTTPConnection("127.0.0.1", port)
            # The phone's loopback is not the host's, so only the phone may open the socket.
            self._connection.auto_open = 0
        if self._connection.sock is None:
            self._connection.sock = self.phone.connect(port)
            self._connection.sock.settimeout(MOCK_TIMEOUT_S)
        return self._connection

    def _slow_pct(self, journey: Journey) -> float:
        ratio = 1 + journey.slow_pct / 100
        for flag, pct in journey.flag_slow_pct.items():
            if self.arguments.get(f"pacegate.flag.{flag}") == "true":
                ratio *= 1 + pct / 100
        return (ratio - 1) * 100

    def _call_out(self, iteration: PlayedIteration) -> None:
        for span in iteration.spans():
            if span.call.live:
                self.phone.call_live_host()
            if request := span.call.request:
                path, traceparent = span.with_id(request.path), iteration.traceparent(span)
                try:
                    self.request(request.method, path, request.body, traceparent)
                except Thrown as offline:
                    self.phone.log("W", "VirtualChat", str(offline).splitlines()[0])

    def _die_if_planted(self, journey: Journey) -> None:
        if journey.defect == "crash":
            crash = Crashed(
                f"java.lang.IllegalStateException: Planted crash in {journey.name}",
                journey.hot_spot,
            )
            report = f"FATAL EXCEPTION: main\nProcess: {self.package}, PID: {self.pid}\n{crash}"
            self._log_lines("AndroidRuntime", report, "crash")
            raise crash
        if journey.defect == "anr":
            self.phone.spend(ANR_AFTER_NS)
            raise NotResponding(
                f"Input dispatching timed out ({_component(self.package)} (server) is not "
                "responding. Waited 5000ms for MotionEvent)"
            )

    def _log_lines(self, tag: str, report: str, buffer: str) -> None:
        for line in report.splitlines():
            self.phone.log("E", tag, line, buffer)


def _component(package: str) -> str:
    return f"{package}/{NAMESPACE.removeprefix(package)}.MainActivity"
