"""The mock server: `python3 server.py BUNDLE --port N`.

This one file is pushed to Termux, so it keeps to Python 3.9 and the standard library. It trusts
its bundle, which the host has checked. It parses HTTP itself, because `http.server` reads no
chunked body and spends most of a request's time on the headers.
"""

from __future__ import annotations

import argparse
import atexit
import base64
import hashlib
import json
import os
import re
import socket
import socketserver
import sys
import threading
import time
import zlib
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from http import HTTPStatus
from io import BufferedIOBase
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Literal, NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlencode

CONTROL = "/__pacegate__/"
FIRST_STATE = "Started"
MAX_BODY_BYTES = 128 << 20
"""A request's body. A larger one gets 400."""
MAX_HEAD_BYTES = 256 << 10
"""A request's headers. Larger ones get 400."""
MAX_LOGGED_BODY_BYTES = 64 << 10
"""A request's body in the log. The rest is cut off."""
MAX_LOG_BYTES = 32 << 20
"""The log. Past it, only new misses are kept."""
MAX_MATCH_S = 2
"""A mock's regular expression on one request. If it takes longer, the request is a miss."""
SURELY_QUICK_STEPS = 1e8
REPEATED_GROUP_OR_VERBOSE = re.compile(r"\)[*+{]|\(\?[a-zA-Z-]*x")
CHOICE_OF_LENGTH = re.compile(r"[*+]|,\d*\}|\\\d|\(\?P=")
# As in Java, \d and \w are ASCII only. WireMock lets a dot match a line break.
PATTERN_FLAGS = re.ASCII | re.DOTALL
# faulthandler's watchdog needs no interpreter lock, and also ends a child whose parent has died.
MATCHING_PROGRAM = f"""
import faulthandler, json, re, sys
for line in sys.stdin:
    pattern, text = json.loads(line)
    faulthandler.dump_traceback_later({MAX_MATCH_S}, exit=True)
    found = re.fullmatch(pattern, text, {PATTERN_FLAGS.value})
    faulthandler.cancel_dump_traceback_later()
    print(int(bool(found)), flush=True)
"""
REASONS = {status.value: status.phrase for status in HTTPStatus}
ORIGIN = re.compile(r"^https?://[^/?#]*/?", re.IGNORECASE)
JSON_REGEX = "${json-unit.regex}"
JSON_PLACEHOLDERS = {
    "${json-unit.ignore}": (str, int, float, bool, list, dict, type(None)),
    "${json-unit.any-string}": (str,),
    "${json-unit.any-number}": (int, float),
    "${json-unit.any-boolean}": (bool,),
}

Headers = tuple[tuple[str, str], ...]
Part = Literal["method", "url", "canonical_url", "path", "query", "header", "cookie", "body"]
Test = Literal["equalTo", "contains", "matches", "doesNotMatch", "absent", "equalToJson"]


class BadRequest(Exception):
    """What came in is not HTTP that this server can read."""


class SlowPattern(Exception):
    """Holds a regular expression that ran out of time."""


class ParsedUrl(NamedTuple):
    query: tuple[tuple[str, str], ...]
    canonical: str
    """The same for any escaping, and for any order of the query."""
    keys: tuple[str, ...]
    """Everywhere in the index that a mock for it may be."""


@lru_cache(maxsize=1024)  # Each iteration asks for much the same URLs.
def parse_url(url: str) -> ParsedUrl:
    path, _, query_text = url.partition("?")
    query = tuple(parse_qsl(query_text, keep_blank_values=True))
    canonical = f"{quote(unquote(path))}?{urlencode(sorted(query))}"
    folders = (path[: at + 1] + "*" for at, letter in enumerate(path) if letter == "/")
    return ParsedUrl(query, canonical, (canonical, path, "*", *folders))


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    headers: Headers = ()
    """Names are in lower case."""
    sent_body: bytes = b""

    @property
    def path(self) -> str:
        return self.url.partition("?")[0]

    @property
    def query(self) -> tuple[tuple[str, str], ...]:
        return parse_url(self.url).query

    @property
    def canonical_url(self) -> str:
        return parse_url(self.url).canonical

    @cached_property
    def body(self) -> bytes:
        if self.header("content-encoding").lower() in ("gzip", "deflate"):
            with suppress(zlib.error):
                either_wrapper = zlib.MAX_WBITS | 32
                return zlib.decompressobj(either_wrapper).decompress(self.sent_body, MAX_BODY_BYTES)
        return self.sent_body

    @cached_property
    def document(self) -> object:
        """The body as JSON, or `...` if it is not JSON."""
        with suppress(ValueError, RecursionError):
            return json.loads(self.body)
        return ...

    def header(self, name: str) -> str:
        return ", ".join(value for key, value in self.headers if key == name)

    def values(self, part: Part, name: str) -> list[str]:
        if part == "body":
            return [self.body.decode(errors="replace")] if self.body else []
        if part == "cookie":
            pairs = (pair for jar in self.values("header", "cookie") for pair in jar.split(";"))
            cookies = (pair.strip().partition("=") for pair in pairs)
            return [value.strip('"') for key, _, value in cookies if key == name]
        if part in ("query", "header"):
            fields = self.query if part == "query" else self.headers
            return [value for key, value in fields if key == name]
        return [getattr(self, part)]

    def body_digest(self, ignored: Collection[str]) -> str:
        """Hashes the body, whatever the order of its fields and the values of the ignored ones."""

        def kept(pairs: Iterable[tuple[str, object]]) -> dict[str, object]:
            return {name: value for name, value in pairs if name not in ignored}

        try:
            content = json.dumps(json.loads(self.body, object_pairs_hook=kept), sort_keys=True)
        except (ValueError, RecursionError):
            fields = sorted(self.body.decode("latin-1").split("&"))
            content = "&".join(f for f in fields if unquote(f.partition("=")[0]) not in ignored)
        return hashlib.sha256(content.encode()).hexdigest()


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, PATTERN_FLAGS)


def fully_matches(pattern: str, text: str) -> bool:
    """Matches a regex, in a child process if that may be slow: a thread cannot be stopped."""
    if len(text) < surely_quick_below_chars(pattern):
        return bool(compiled(pattern).fullmatch(text))
    return matching_process.fully_matches(pattern, text)


@cache
def surely_quick_below_chars(pattern: str) -> float:
    """Returns the length of text below which matching is sure to be quick."""
    # Each repeat can end at any place in the text, and each fork goes two ways.
    signs = re.sub(r"\\\D", "_", pattern)
    if REPEATED_GROUP_OR_VERBOSE.search(signs):
        return 0
    forks = signs.count("|") + signs.count("?")
    places = max(1, len(CHOICE_OF_LENGTH.findall(signs)))
    return float((SURELY_QUICK_STEPS * 0.5**forks / (len(pattern) + 1)) ** (1 / places)) - 1


class MatchingProcess:
    """A child process that matches regexes. It starts on demand, and idle waits on a pipe."""

    def __init__(self) -> None:
        self.process: Popen[bytes] | None = None
        self.lock = threading.Lock()
        atexit.register(self._end)

    def fully_matches(self, pattern: str, text: str) -> bool:
        with self.lock:
            if self.process is None or self.process.poll() is not None:
                self._end()
                command = [sys.executable, "-I", "-S", "-c", MATCHING_PROGRAM]
                self.process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
            assert self.process.stdin
            assert self.process.stdout
            self.process.stdin.write(f"{json.dumps([pattern, text])}\n".encode())
            self.process.stdin.flush()
            if not (reply := self.process.stdout.readline()):
                self._end()
                raise SlowPattern(pattern)
            return bool(int(reply))

    def _end(self) -> None:
        if self.process:
            with suppress(OSError), self.process:
                self.process.kill()
        self.process = None


matching_process = MatchingProcess()


def describe_slow_pattern(pattern: str) -> str:
    return (
        f"The regular expression {pattern} took over {MAX_MATCH_S} s, the limit. "
        "Write it without nested or overlapping repeats, such as (a+)+."
    )


@dataclass(frozen=True)
class Condition:
    """One thing that a mock asks of a request. The tests are WireMock's."""

    part: Part
    test: Test
    value: str = ""
    name: str = ""
    any_case: bool = False
    any_order: bool = False
    extras: bool = False

    @cached_property
    def document(self) -> object:
        return json.loads(self.value)

    def holds(self, request: Request) -> bool:
        if self.test == "equalToJson":
            return self._same_json(self.document, request.document)
        values = request.values(self.part, self.name)
        if not values:
            return self.test == "absent" or (self.test == "doesNotMatch" and self.part != "cookie")
        return self.test != "absent" and any(map(self._accepts, values))

    def _accepts(self, text: str) -> bool:
        if self.test == "equalTo":
            return text.lower() == self.value.lower() if self.any_case else text == self.value
        if self.test == "contains":
            return self.value in text
        return fully_matches(self.value, text) == (self.test == "matches")

    def _same_json(self, wanted: object, got: object) -> bool:
        if isinstance(wanted, dict) and isinstance(got, dict):
            return (self.extras or len(wanted) == len(got)) and all(
                self._same_json(value, got.get(key, ...)) for key, value in wanted.items()
            )
        if isinstance(wanted, list) and isinstance(got, list):
            if len(got) < len(wanted) or (len(got) > len(wanted) and not self.extras):
                return False
            if self.any_order:
                return self._pair_off(wanted, got)
            return all(map(self._same_json, wanted, got))
        if isinstance(wanted, str) and wanted in JSON_PLACEHOLDERS:
            return type(got) in JSON_PLACEHOLDERS[wanted]
        if isinstance(wanted, str) and wanted.startswith(JSON_REGEX):
            return isinstance(got, str) and fully_matches(wanted.removeprefix(JSON_REGEX), got)
        return wanted == got and isinstance(wanted, bool) == isinstance(got, bool)

    def _pair_off(self, wanted: list[object], got: list[object]) -> bool:
        """Returns whether each wanted item has its own match, by bipartite matching."""
        partners: dict[int, object] = {}

        def place(item: object, tried: set[int]) -> bool:
            for at in sorted(range(len(got)), key=partners.__contains__):
                if at not in tried and self._same_json(item, got[at]):
                    tried.add(at)
                    if at not in partners or place(partners[at], tried):
                        partners[at] = item
                        return True
            return False

        return all(place(item, set()) for item in wanted)


@dataclass(frozen=True)
class Response:
    status: int
    headers: Headers = ()
    body_base64: str = ""
    delay_ms: int = 0
    answers: str = ""
    """The digest of the request body that it was recorded for."""

    @cached_property
    def body(self) -> bytes:
        return base64.b64decode(self.body_base64)


@dataclass(frozen=True)
class Mock:
    source: str
    title: str
    key: str
    """Where the index files it: a canonical URL, a path, or a folder followed by `*`."""
    conditions: tuple[Condition, ...]
    responses: tuple[Response, ...]
    priority: int = 5
    scenario: str = ""
    required_state: str = ""
    new_state: str = ""
    redacted_fields: tuple[str, ...] = ()

    def is_open(self, states: dict[str, str]) -> bool:
        return self.required_state in ("", states.get(self.scenario, FIRST_STATE))


def load_mocks(bundle: bytes) -> list[Mock]:
    mocks = json.loads(bundle)["mocks"]
    for mock in mocks:
        mock["conditions"] = tuple(Condition(**fields) for fields in mock["conditions"])
        mock["responses"] = tuple(Response(**fields) for fields in mock["responses"])
    return [Mock(**mock) for mock in mocks]


class Replay:
    """Chooses responses, and keeps an iteration's state. Of the mocks that fit, the first wins."""

    def __init__(self, mocks: list[Mock]) -> None:
        self.mocks = mocks
        self.index: dict[str, list[int]] = {}
        for rank, mock in enumerate(mocks):
            self.index.setdefault(mock.key, []).append(rank)
        self.states: dict[str, str] = {}
        self.used: set[tuple[int, int]] = set()

    def reset(self) -> None:
        self.states.clear()
        self.used.clear()

    def answer(self, request: Request) -> Response | None:
        keys = parse_url(request.url).keys
        for rank in sorted(rank for key in keys for rank in self.index.get(key, ())):
            mock = self.mocks[rank]
            if mock.is_open(self.states) and all(c.holds(request) for c in mock.conditions):
                if mock.new_state:
                    self.states[mock.scenario] = mock.new_state
                return self._next_response(rank, request)
        return None

    def _next_response(self, rank: int, request: Request) -> Response:
        mock = self.mocks[rank]
        if len(mock.responses) == 1:
            return mock.responses[0]
        digest = request.body_digest(mock.redacted_fields)
        same_body = [at for at, each in enumerate(mock.responses) if each.answers == digest]
        turns = same_body or range(len(mock.responses))
        turn = next((at for at in turns if (rank, at) not in self.used), turns[-1])
        self.used.add((rank, turn))
        return mock.responses[turn]


class Log:
    """The requests, as JSON Lines of spans. Once full, it keeps only new misses."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.size = self.dropped = 0
        self.late_misses: set[tuple[object, object]] = set()

    def add(self, span: dict[str, object]) -> None:
        if self.size > MAX_LOG_BYTES:
            request = span["method"], span["url"]
            if span["matched"] or request in self.late_misses:
                self.dropped += 1
                return
            self.late_misses.add(request)
            span = {**span, "body": "", "body_truncated": bool(span["body"])}
        self.lines.append(json.dumps(span))
        self.size += len(self.lines[-1])

    def dump(self) -> bytes:
        if self.dropped:
            self.lines[-1] = json.dumps({**json.loads(self.lines[-1]), "dropped": self.dropped})
        return "".join(f"{line}\n" for line in self.lines).encode()


def describe_request(request: Request) -> dict[str, object]:
    fields: dict[str, object] = {"method": request.method, "url": request.url}
    body = request.body[:MAX_LOGGED_BODY_BYTES]
    try:
        fields["body"] = body.decode()
    except UnicodeDecodeError:
        fields.update(body=base64.b64encode(body).decode(), body_encoding="base64")
    if len(body) < len(request.body):
        fields.update(body_truncated=True, body_sha256=hashlib.sha256(request.body).hexdigest())
    if traceparent := request.header("traceparent"):
        fields["traceparent"] = traceparent
    return fields


def read_lines(stream: BufferedIOBase) -> list[str]:
    """Reads up to an empty line, or to the end of the stream."""
    lines, room = [], MAX_HEAD_BYTES
    while line := stream.readline(room).rstrip(b"\r\n"):
        room -= len(line) + 2
        if room <= 0:
            raise BadRequest(f"The headers are over {MAX_HEAD_BYTES >> 10} KiB.")
        lines.append(line.decode(errors="replace"))
    return lines


def read_sized(stream: BufferedIOBase, size: str, base: int, room: int) -> bytes:
    try:
        size_bytes = int(size, base)
    except ValueError:
        raise BadRequest(f"{size!r} is not a length.") from None
    if not 0 <= size_bytes <= room:
        raise BadRequest(f"A body must be from 0 to {MAX_BODY_BYTES >> 20} MiB long.")
    data = stream.read(size_bytes)
    if len(data) < size_bytes:
        raise BadRequest("The body ended early.")
    return data


def read_body(stream: BufferedIOBase, headers: dict[str, str]) -> bytes:
    if "chunked" not in headers.get("transfer-encoding", "").lower():
        return read_sized(stream, headers.get("content-length", "0"), 10, MAX_BODY_BYTES)
    body = bytearray()
    while True:
        size = stream.readline(MAX_HEAD_BYTES).partition(b";")[0].decode("latin-1")
        chunk = read_sized(stream, size, 16, MAX_BODY_BYTES - len(body))
        read_lines(stream)  # The chunk's line break or, after the last chunk, the trailers.
        if not chunk:
            return bytes(body)
        body += chunk


def render(method: str, status: int, headers: Headers, body: bytes) -> bytes:
    lines = [f"HTTP/1.1 {status} {REASONS.get(status, '')}"]
    lines += (f"{name}: {value}" for name, value in headers)
    if status in (204, 304):
        body = b""
    elif not any(name.lower() == "content-length" for name, _ in headers):
        lines.append(f"Content-Length: {len(body)}")
    return "\r\n".join([*lines, "", ""]).encode() + (b"" if method == "HEAD" else body)


def plain(status: int, text: str) -> tuple[int, Headers, bytes]:
    return status, (("Content-Type", "text/plain; charset=utf-8"),), f"{text}\n".encode()


class Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True
    server: LoopbackServer

    def handle(self) -> None:
        with suppress(ConnectionError):
            try:
                while self._exchange():
                    pass
            except BadRequest as error:
                self.wfile.write(render("", *plain(400, str(error))))

    def _exchange(self) -> bool:
        """Answers one request, and says if the connection stays open."""
        # RFC 9112 asks servers to skip an empty line before a request.
        lines = read_lines(self.rfile) or read_lines(self.rfile)
        start_ns = time.monotonic_ns()
        if not lines or self.server.stopped:
            return False
        words = lines[0].split(" ")
        if len(words) != 3 or not words[2].startswith("HTTP/1."):
            raise BadRequest("This server speaks HTTP/1.1, without TLS.")
        method, target, version = words
        pairs = (line.partition(":") for line in lines[1:])
        headers = tuple((name.lower(), value.strip()) for name, _, value in pairs)
        named = dict(headers)
        if named.get("expect", "").lower() == "100-continue":
            self.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        request = Request(method, ORIGIN.sub("/", target), headers, read_body(self.rfile, named))
        status, reply_headers, body = self.server.respond(request, start_ns)
        stays_open = version == "HTTP/1.1" and "close" not in named.get("connection", "").lower()
        if not stays_open:
            reply_headers = (*reply_headers, ("Connection", "close"))
        self.wfile.write(render(method, status, reply_headers, body))
        self.server.after_response(request)
        return stays_open


class LoopbackServer(socketserver.ThreadingTCPServer):
    allow_reuse_address = os.name != "nt"  # On Windows it would let two servers share a port.
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), Connection)
        self.port: int = self.socket.getsockname()[1]
        self.stopped = False

    def respond(self, request: Request, start_ns: int) -> tuple[int, Headers, bytes]:
        raise NotImplementedError

    def after_response(self, request: Request) -> None:
        """Runs once the response is on its way, and does nothing by default."""

    def run(self) -> None:
        # serve_forever() polls, and a phone under measurement should not be woken for nothing.
        with self:
            while not self.stopped:
                self.handle_request()

    def stop(self) -> None:
        self.stopped = True
        with suppress(OSError):
            socket.create_connection(("127.0.0.1", self.port), timeout=1).close()


class MockServer(LoopbackServer):
    def __init__(
        self, bundle: bytes, port: int, on_miss: Callable[[dict[str, object]], None] | None = None
    ) -> None:
        self.replay = Replay(load_mocks(bundle))
        self.bundle_sha256 = hashlib.sha256(bundle).hexdigest()
        conditions = [condition for mock in self.replay.mocks for condition in mock.conditions]
        self.tested_headers = {c.name for c in conditions if c.part == "header"}
        self.tested_headers |= {"cookie" for c in conditions if c.part == "cookie"}
        self.on_miss = on_miss
        self.lock = threading.Lock()
        self.log = Log()
        self.iteration = self.requests = 0
        super().__init__(port)

    def respond(self, request: Request, start_ns: int) -> tuple[int, Headers, bytes]:
        if request.url.startswith(CONTROL):
            with self.lock:
                return self._control(f"{request.method} {request.path.removeprefix(CONTROL)}")
        name = f"{request.method} {request.path}"
        span = {"type": "span", "name": name, "parent": None, **describe_request(request)}
        advice = "Add a stub for it, or record it with `pacegate mock record`."
        with self.lock:
            try:
                response = self.replay.answer(request)
            except SlowPattern as slow:
                response, advice = None, describe_slow_pattern(str(slow))
                span["slow_pattern"] = str(slow)
            self.requests += 1
            span.update(id=f"mock-{self.requests}", iteration=self.iteration)
            if response is None:
                headers = [pair for pair in request.headers if pair[0] in self.tested_headers]
                span.update(headers=headers, states=dict(self.replay.states))
        if response and response.delay_ms:
            time.sleep(response.delay_ms / 1000)
        span.update(matched=response is not None, status=response.status if response else 404)
        # Logged before it is sent, so whoever has had a response finds it in the next drain.
        with self.lock:
            span.update(start_ns=start_ns, end_ns=time.monotonic_ns())
            self.log.add(span)
        if response:
            return response.status, response.headers, response.body
        if self.on_miss:
            self.on_miss(span)
        return plain(404, f"Pacegate has no mock for {request.method} {request.url}\n{advice}")

    def after_response(self, request: Request) -> None:
        if request.method == "POST" and request.path == f"{CONTROL}stop":
            self.stop()

    def _control(self, route: str) -> tuple[int, Headers, bytes]:
        if route == "POST drain":
            log, self.log = self.log, Log()
            return 200, (("Content-Type", "application/x-ndjson"),), log.dump()
        if route == "POST reset":
            self.replay.reset()
            self.iteration += 1
        elif route not in ("GET health", "POST stop"):
            return plain(404, f"{CONTROL} offers GET health, and POST reset, drain and stop.")
        state = {"pid": os.getpid(), "sha256": self.bundle_sha256, "iteration": self.iteration}
        return 200, (("Content-Type", "application/json"),), json.dumps(state).encode()


def main() -> None:
    parser = argparse.ArgumentParser(description="Pacegate's mock server.")
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--port", type=int, required=True, help="0 picks a free one")
    arguments = parser.parse_args()
    try:
        server = MockServer(arguments.bundle.read_bytes(), arguments.port)
    except OSError as error:
        sys.exit(f"Cannot serve {arguments.bundle} on port {arguments.port}: {error.strerror}")
    print(f"listening on {server.port}", flush=True)
    with suppress(KeyboardInterrupt):
        server.run()


if __name__ == "__main__":
    main()
