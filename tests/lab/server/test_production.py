"""`check`, and `serve --workers`, as an admin runs them."""

import os
import re
import signal
import socket
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from tests.conftest import Command
from tests.services import free_port

pytestmark = pytest.mark.system

BEHIND_A_PROXY = {
    "PACEGATE_PUBLIC_URL": "https://pacegate.example.com",
    "PACEGATE_TRUSTED_PROXIES": "127.0.0.1",
}


def test_check_deploy_names_the_variables_and_is_clean_with_them(pacegate):
    bare = pacegate("check", "--deploy")
    assert bare.returncode == 2
    assert all(name in bare.stderr for name in BEHIND_A_PROXY)
    clean = pacegate("check", "--deploy", env=BEHIND_A_PROXY)
    assert (clean.returncode, clean.stderr) == (0, "No problems.\n")


@pytest.mark.parametrize(
    ("name", "url"),
    [("DATABASE_URL", "postgres://lab:hunter2@{}/lab"), ("REDIS_URL", "redis://:hunter2@{}/0")],
)
def test_an_unreachable_store_is_named_without_its_password(pacegate, name, url):
    done = pacegate("check", env={name: url.format(f"127.0.0.1:{free_port()}")})
    assert (done.returncode, name in done.stderr, "hunter2" in done.stderr) == (2, True, False)


def test_a_database_from_a_newer_release_is_refused(pacegate):
    home = pacegate.folder / "home"
    home.mkdir()
    with closing(sqlite3.connect(home / "pacegate.sqlite3")) as database:
        database.executescript(
            "CREATE TABLE django_migrations (id, app, name, applied);"
            "INSERT INTO django_migrations VALUES (1, 'scheduler', '9999_later', NULL)"
        )
    done = pacegate("token", "list", env={"DATABASE_URL": ""})
    assert (done.returncode, "A newer Pacegate" in done.stderr) == (2, True)


def test_a_worker_without_redis_says_who_does_the_work(pacegate):
    done = pacegate("worker")
    assert (done.returncode, "REDIS_URL is not set" in done.stderr) == (2, True)


class Server:
    def __init__(self, pacegate):
        self.process = pacegate.start("serve", "--port", 0, "--workers", 2, env=BEHIND_A_PROXY)
        self.port = int(re.search(r"127\.0\.0\.1:(\d+)", self.process.stderr.readline())[1])
        self.token = pacegate("token", "create", "--host", "bench").stdout.strip()
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{self.port}", trust_env=False)

    def begin_poll(self, framing):
        """Returns once the server waits for the body."""
        caller = socket.create_connection(("127.0.0.1", self.port))
        caller.sendall(
            f"POST /api/v1/agent/poll/ HTTP/1.1\r\nHost: localhost\r\n{framing}\r\n"
            f"Authorization: Bearer {self.token}\r\nContent-Type: application/json\r\n"
            "Expect: 100-continue\r\n\r\n".encode()
        )
        assert b"100 Continue" in caller.recv(100)
        return caller


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(Command(tmp_path_factory.mktemp("production")).with_tables())
    with server.process, server.http:
        yield server
        server.process.terminate()


POLL = b'{"protocol": 1, "devices": [], "attempts": []}'


def test_static_files_are_served_and_revalidated(server):
    sheet = re.search(r'/static/[^"]+\.css', server.http.get("/", follow_redirects=True).text)[0]
    etag = server.http.get(sheet).raise_for_status().headers["ETag"]
    assert server.http.get(sheet, headers={"If-None-Match": etag}).status_code == 304


def test_the_proxys_word_reaches_django(server):
    secure = server.http.get("/api/v1/jobs/", headers={"X-Forwarded-Proto": "https"})
    assert "Strict-Transport-Security" in secure.headers
    assert server.http.get("/", headers={"X-Forwarded-Proto": "http"}).status_code == 308


def test_a_body_that_is_cut_short_is_refused(server):
    with server.begin_poll(f"Content-Length: {len(POLL) + 1}") as caller:
        caller.sendall(POLL)
        caller.shutdown(socket.SHUT_WR)
        assert b" 400 " in caller.recv(100)


@pytest.mark.skipif(sys.platform != "linux", reason="Reads /proc.")
def test_a_process_that_dies_is_replaced(server):
    children = Path(f"/proc/{server.process.pid}/task/{server.process.pid}/children")
    server.http.get("/healthz")
    for child in children.read_text().split():
        os.kill(int(child), signal.SIGKILL)
    assert httpx.get(server.http.base_url.join("/healthz"), timeout=60, trust_env=False).is_success


def test_sigterm_lets_a_chunked_request_finish(server):
    with server.begin_poll("Transfer-Encoding: chunked") as caller:
        server.process.terminate()
        caller.sendall(b"%x\r\n%s\r\n0\r\n\r\n" % (len(POLL), POLL))
        assert b" 200 " in caller.recv(100)
    _, log = server.process.communicate()
    assert (server.process.returncode, "Traceback" in log) == (0, False), log
