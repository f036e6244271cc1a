import ast
import base64
import gzip
import hashlib
import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from devices.mock import server
from devices.mock.bundle import with_stubs

HELLO = {"request": {"urlPath": "/hello"}, "response": {"body": "hi"}}
UPLOAD = {"request": {"bodyPatterns": [{"equalTo": "abcdef"}]}, "response": {"body": "stored"}}
LAST_REQUEST = b"GET /hello HTTP/1.1\r\nConnection: close\r\n\r\n"


def drain(client):
    return [json.loads(line) for line in client.post("/__pacegate__/drain").text.splitlines()]


def converse(client, data):
    with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile("rb").read()


def test_it_runs_alone_reports_its_health_and_stops(tmp_path, connect):
    bundle = with_stubs(None, [HELLO], "suite")
    (tmp_path / "bundle").write_bytes(bundle)
    (tmp_path / "server.py").write_bytes(Path(server.__file__).read_bytes())
    command = [sys.executable, "-I", "-S", "server.py", "bundle", "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            client = connect(process.stdout.readline().removeprefix("listening on ").strip())
            assert client.get("/hello").text == "hi"
            health = client.get("/__pacegate__/health").json()
            assert health["pid"] == process.pid
            assert health["sha256"] == hashlib.sha256(bundle).hexdigest()
            assert client.post("/__pacegate__/stop").status_code == 200
            assert process.wait(timeout=30) == 0
        finally:
            process.kill()


def test_it_keeps_to_the_syntax_of_python_3_9():
    assert ast.parse(Path(server.__file__).read_text(), feature_version=(3, 9)).body


@pytest.mark.parametrize(("method", "status"), [("HEAD", 200), ("GET", 204), ("GET", 304)])
def test_a_response_without_a_body_leaves_the_connection_usable(serve_stubs, method, status):
    empty = {"request": {"url": "/empty"}, "response": {"status": status, "body": "unsent"}}
    reply = converse(
        serve_stubs(HELLO, empty), f"{method} /empty HTTP/1.1\r\n\r\n".encode() + LAST_REQUEST
    )
    assert b"unsent" not in reply
    assert (b"Content-Length: 6" in reply) == (method == "HEAD")
    assert reply.endswith(b"\r\n\r\nhi")


def test_a_chunked_upload_with_extensions_and_trailers_is_read_whole(serve_stubs):
    head = b"POST /up HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
    chunks = b"2;note=1\r\nab\r\n4\r\ncdef\r\n0\r\nChecksum: 1\r\n\r\n"
    reply = converse(serve_stubs(HELLO, UPLOAD), head + chunks + LAST_REQUEST)
    assert b"stored" in reply
    assert reply.endswith(b"hi")


def test_a_client_that_expects_100_gets_it_before_sending(serve_stubs):
    port = serve_stubs(UPLOAD).base_url.port
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(b"PUT / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 6\r\n\r\n")
        assert connection.recv(1000) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(b"abcdef")
        assert connection.recv(1000).endswith(b"stored")


def test_a_gzipped_upload_is_matched_and_logged_decoded(serve_stubs):
    client = serve_stubs(UPLOAD)
    reply = client.post("/", content=gzip.compress(b"abcdef"), headers={"Content-Encoding": "gzip"})
    assert reply.text == "stored"
    assert drain(client)[0]["body"] == "abcdef"


def test_an_absolute_target_is_answered_from_the_mocks(serve_stubs):
    client = serve_stubs(HELLO)
    assert converse(client, f"GET {client.base_url}/hello HTTP/1.0\r\n\r\n".encode())[-2:] == b"hi"


@pytest.mark.parametrize(
    "request_bytes",
    [
        b"nonsense\r\n\r\n",
        b"POST / HTTP/1.1\r\nContent-Length: -1\r\n\r\n",
        b"POST / HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n",
        b"POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nshort",
        b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
    ],
)
def test_a_broken_request_gets_400_and_the_server_lives(serve_stubs, request_bytes):
    client = serve_stubs(HELLO)
    assert converse(client, request_bytes).startswith(b"HTTP/1.1 400")
    assert client.get("/hello").text == "hi"


def test_delayed_requests_overlap(serve_stubs):
    client = serve_stubs({"request": {}, "response": {"fixedDelayMilliseconds": 500}})
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(client.get, ["/"] * 4))
    spans = drain(client)
    assert len({span["id"] for span in spans}) == 4
    assert all(span["end_ns"] - span["start_ns"] >= 500e6 for span in spans)
    assert sorted(span["start_ns"] for span in spans)[1] < min(span["end_ns"] for span in spans)


def test_the_log_outlives_a_reset_and_is_emptied_by_a_drain(serve_stubs):
    client = serve_stubs(HELLO)
    client.get("/hello?a=1", headers={"traceparent": "00-ab-cd-01"})
    client.post("/__pacegate__/reset")
    missed = client.post("/other", content=b"\xff\x00", headers={"Authorization": "Bearer abc"})
    assert (missed.status_code, "no mock for POST /other" in missed.text) == (404, True)
    hit, miss = drain(client)
    assert (hit["type"], hit["name"], hit["url"]) == ("span", "GET /hello", "/hello?a=1")
    assert (hit["iteration"], hit["matched"], hit["traceparent"]) == (0, True, "00-ab-cd-01")
    assert (miss["iteration"], miss["matched"], miss["headers"]) == (1, False, [])
    assert (base64.b64decode(miss["body"]), miss["body_encoding"]) == (b"\xff\x00", "base64")
    assert drain(client) == []


def test_a_long_body_is_logged_cut_with_the_digest_of_the_whole(serve_stubs):
    client, body = serve_stubs(HELLO), b"x" * 1_000_000
    client.post("/hello", content=body)
    [span] = drain(client)
    assert (len(span["body"]), span["body_truncated"]) == (server.MAX_LOGGED_BODY_BYTES, True)
    assert span["body_sha256"] == hashlib.sha256(body).hexdigest()


def test_a_full_log_drops_hits_and_repeats_but_no_miss():
    log = server.Log()
    hit = {"method": "GET", "url": "/", "matched": True, "body": "x" * server.MAX_LOG_BYTES}
    miss = hit | {"url": "/missing", "matched": False}
    for span in (hit, hit, miss, miss, hit):
        log.add(span)
    first, last = map(json.loads, log.dump().splitlines())
    assert first["matched"]
    assert (last["url"], last["body"], last["dropped"]) == ("/missing", "", 3)
