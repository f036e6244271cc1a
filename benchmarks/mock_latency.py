"""The mock server's latency with 1,000 mocks and 8 connections, beside a bare server's.

The baseline is `ThreadingHTTPServer` with keep-alive and TCP_NODELAY. It sends one fixed body, and
matches and logs nothing. Each server has a process of its own, and they take turns.

The target is at most 1.2 times the baseline's median and P99, over 20,000 requests.
"""

import multiprocessing
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from devices.mock import server
from devices.mock.bundle import with_stubs

MOCKS = 1000
CONNECTIONS = 8
ROUNDS = 10
REQUESTS_PER_TURN = 250
TARGET_RATIO = 1.2
STALL_MS = 35  # Nagle's algorithm and a delayed ACK cost 40 ms on Linux.
BODY = b"x" * 1023 + b"\n"
HEADERS = "Host: 127.0.0.1\r\nAccept: application/json\r\nAccept-Encoding: gzip\r\n"
HEADERS += "Authorization: Bearer 0123456789\r\nUser-Agent: okhttp/4.12.0\r\n"


class BareHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1  # Headers and body leave in one write, as the mock server's do.

    def do_GET(self):
        self.send_response_only(200)
        self.send_header("Content-Type", "text/plain")
        self.send_header("Content-Length", str(len(BODY)))
        self.end_headers()
        self.wfile.write(BODY)

    def log_message(self, *arguments):
        pass


class BareServer(ThreadingHTTPServer):
    request_queue_size = CONNECTIONS


def serve_bare(ports):
    with BareServer(("127.0.0.1", 0), BareHandler) as bare:
        ports.put(bare.server_port)
        bare.serve_forever()


@contextmanager
def bare_server():
    ports = multiprocessing.SimpleQueue()
    process = multiprocessing.Process(target=serve_bare, args=(ports,))
    process.start()
    try:
        yield ports.get()
    finally:
        process.terminate()


def stub_and_url(number):
    """A quarter each of exact URLs, paths with a query and a header, patterns and templates."""
    path = f"/api/things{number}"
    conditions = {
        "queryParameters": {"page": {"equalTo": "2"}},
        "headers": {"Accept": {"contains": "json"}},
    }
    request, url = [
        ({"url": f"{path}?page=2&size=20"}, f"{path}?page=2&size=20"),
        ({"urlPath": path, **conditions}, f"{path}?page=2"),
        ({"urlPathPattern": f"{path}/[0-9]+"}, f"{path}/42"),
        ({"urlPathTemplate": f"{path}/{{id}}/parts"}, f"{path}/42/parts"),
    ][number % 4]
    response = {"body": BODY.decode(), "headers": {"Content-Type": "text/plain"}}
    return {"request": {"method": "GET", **request}, "response": response}, url


@contextmanager
def mock_server(stubs):
    with tempfile.TemporaryDirectory() as folder:
        bundle = Path(folder, "bundle.json")
        bundle.write_bytes(with_stubs(None, stubs, "benchmark"))
        command = [sys.executable, server.__file__, bundle, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            try:
                yield int(process.stdout.readline().split()[-1])
            finally:
                process.terminate()


def time_requests(port, urls):
    """Uses a plain socket, because an HTTP client's own work would hide the servers' difference."""
    latencies_ms = []
    with socket.create_connection(("127.0.0.1", port), timeout=10) as connection:
        for url in urls:
            request = f"GET {url} HTTP/1.1\r\n{HEADERS}\r\n".encode()
            start_ns = time.perf_counter_ns()
            connection.sendall(request)
            reply = b""
            while not reply.endswith(BODY):
                reply += (received := connection.recv(65536))
                if not received or not reply.startswith(b"HTTP/1.1 200"):
                    sys.exit(f"{url} got {reply!r}")
            latencies_ms.append((time.perf_counter_ns() - start_ns) / 1e6)
    return latencies_ms


def measure(ports, urls):
    chance = random.Random(1)
    latencies_ms = {name: [] for name in ports}
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        for number in range(ROUNDS + 1):
            turns = [chance.choices(urls, k=REQUESTS_PER_TURN) for _ in range(CONNECTIONS)]
            for name in sorted(ports, reverse=number % 2 == 1):
                timed = list(pool.map(time_requests, [ports[name]] * CONNECTIONS, turns))
                if number > 0:  # The first round warms up.
                    latencies_ms[name] += (each for turn in timed for each in turn)
    return latencies_ms


def main():
    stubs, urls = zip(*map(stub_and_url, range(MOCKS)), strict=True)
    with bare_server() as bare_port, mock_server(stubs) as mock_port:
        latencies_ms = measure({"bare server": bare_port, "mock server": mock_port}, urls)
    print(f"{MOCKS} mocks, {CONNECTIONS} connections, {len(latencies_ms['mock server'])} requests")
    print(f"{'':12}{'median ms':>11}{'P99 ms':>9}{f'over {STALL_MS} ms':>12}")
    figures = []
    for name, values in latencies_ms.items():
        median, p99 = statistics.median(values), statistics.quantiles(values, n=100)[98]
        figures.append((median, p99))
        print(f"{name:12}{median:11.3f}{p99:9.3f}{sum(value > STALL_MS for value in values):12}")
    median_ratio, p99_ratio = (mock / bare for bare, mock in zip(*figures, strict=True))
    print(f"{'ratio':12}{median_ratio:11.2f}{p99_ratio:9.2f}   (target: at most {TARGET_RATIO})")


if __name__ == "__main__":
    main()
