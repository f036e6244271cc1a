"""A reverse proxy on loopback that passes requests to one backend, and keeps each exchange."""

import base64
import ssl
import time
from collections.abc import Callable
from datetime import UTC, datetime

import httpx

from analysis.errors import BadInput
from analysis.redaction import shown_url
from devices.mock.checks import HOP_BY_HOP, replayable
from devices.mock.credentials import Redactor
from devices.mock.har_writer import HttpExchange
from devices.mock.server import MAX_BODY_BYTES, Headers, LoopbackServer, Request, plain

TIMEOUT = httpx.Timeout(60, connect=10)
DECODABLE = ("gzip", "deflate", "identity")
# Without the two conditions, an app with a warm cache would record a 304 that has no body.
NOT_FORWARDED = HOP_BY_HOP | {"if-none-match", "if-modified-since"}
NOT_FORWARDED |= {"host", "content-length", "expect", "accept-encoding", "proxy-authorization"}


def parse_backend(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    is_http = url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 65536
    if not is_http or url.query or url.fragment:
        raise BadInput(
            f"--backend {shown_url(Redactor().text(text))} is not a base URL. "
            "Give one such as https://staging.example.com, with no query."
        )
    return url


class Recorder(LoopbackServer):
    def __init__(self, backend: httpx.URL, port: int, report: Callable[[str], None]) -> None:
        self.backend = backend
        self.origin = f"{backend.scheme}://{backend.netloc.decode()}"
        self.base_path = backend.raw_path.decode().rstrip("/")
        self.report = report
        self.exchanges: list[HttpExchange] = []
        # A bare transport follows no redirect, keeps no cookies and ignores proxy settings.
        self.transport = httpx.HTTPTransport(verify=ssl.create_default_context())
        super().__init__(port)

    def server_close(self) -> None:
        super().server_close()
        self.transport.close()

    def respond(self, request: Request, start_ns: int) -> tuple[int, Headers, bytes]:
        if not request.url.startswith("/"):
            return plain(400, "This is a reverse proxy. Use its address as the app's base URL.")
        started = datetime.now(UTC)
        shown = f"{request.method} {Redactor().text(request.url)}"
        try:
            status, headers, body = self._forward(request)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            problem = f"{shown} was not recorded. {self.origin} failed: {error}"
            self.report(problem)
            return plain(502, problem)
        duration_ms = (time.monotonic_ns() - start_ns) / 1e6
        self.exchanges.append(HttpExchange(started, duration_ms, request, status, headers, body))
        self.report(f"{status} {shown}")
        return status, headers, body

    def _forward(self, request: Request) -> tuple[int, Headers, bytes]:
        response = self.transport.handle_request(self._outgoing(request))
        body = bytearray()
        try:
            encoding = response.headers.get("content-encoding", "identity")
            if encoding.lower() not in DECODABLE:
                raise httpx.DecodingError(f"it was asked for gzip, but sent {encoding}")
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    raise httpx.DecodingError(f"it sent over {MAX_BODY_BYTES >> 20} MiB")
        finally:
            response.close()
        headers = (
            (name, self._kept_on_proxy(value) if name == "location" else value)
            for name, value in response.headers.multi_items()
            if name != "content-encoding"
        )
        return response.status_code, replayable(headers, request.method), bytes(body)

    def _outgoing(self, request: Request) -> httpx.Request:
        headers = [pair for pair in request.headers if pair[0] not in NOT_FORWARDED]
        headers.append(("accept-encoding", "gzip"))
        if self.backend.userinfo and not request.header("authorization"):
            login = f"{self.backend.username}:{self.backend.password}".encode()
            headers.append(("authorization", f"Basic {base64.b64encode(login).decode()}"))
        # The backend alone decides where to connect. The app's URL is only ever the target.
        target = f"{self.base_path}{request.url}".encode()
        return httpx.Request(
            request.method,
            self.origin,
            headers=[(name.encode(), value.encode()) for name, value in headers],
            content=request.sent_body,
            extensions={"target": target, "timeout": TIMEOUT.as_dict()},
        )

    def _kept_on_proxy(self, location: str) -> str:
        """Makes a redirect within the backend relative, so that the app's next call is recorded."""
        for base in (self.origin + self.base_path, self.base_path):
            if location.startswith(f"{base}/"):
                return location.removeprefix(base)
        return location
