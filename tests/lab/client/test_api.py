"""`submit` through a proxy that fails as real ones do, before a server that is really killed."""

import json
import re
import threading
import time
import tracemalloc
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from zipfile import ZipFile

import httpx
import pytest
from typer.testing import CliRunner

from analysis.errors import BadInput
from devices.virtual.app.build import AppOptions, write_app
from lab.cli import build_app
from lab.client.api import Client
from lab.client.retries import RetryLimits, ServerUnreachable
from scheduler.jobs.spec import JobSpec
from tests.callers import Pipeline
from tests.conftest import Command

pytestmark = pytest.mark.system


class Server:
    def __init__(self, folder):
        self.folder, self.pacegate = folder, Command(folder).with_tables()
        self.token = self.pacegate("token", "create", "--project", "chat").stdout.strip()
        self.start(port=0)
        self.ci = Pipeline(self.url, self.token, folder)

    def start(self, port):
        self.process = self.pacegate.start("serve", "--port", port)
        addresses = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in self.process.stderr)
        self.url = next(filter(None, addresses))[0]

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def jobs(self):
        return {job["id"] for job in self.ci.get("jobs/").json()["results"]}


class Relay(BaseHTTPRequestHandler):
    """Each POST, and each GET of a job, meets the next of its moves. A move gives the reply."""

    def relay(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy, moves = self.server, []
        if self.command == "POST":
            proxy.posts.append(self.body)
            moves = proxy.on_post
        elif "/jobs/" in self.path:
            moves = proxy.on_poll
        if reply := (moves.pop(0) if moves else Relay.forward)(self):
            self.send_response(reply.status_code)
            self.send_header("Retry-After", reply.headers.get("Retry-After", ""))
            self.end_headers()
            self.wfile.write(reply.content)

    do_GET = do_POST = relay  # noqa: N815

    def forward(self):
        url, headers = self.server.behind.url + self.path, dict(self.headers)
        return self.server.behind.ci.request(self.command, url, headers=headers, content=self.body)

    def log_message(self, *_):
        pass


def refuse(status, retry_after=""):
    return lambda _: httpx.Response(status, headers={"Retry-After": retry_after}, text="<html>")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"))
    yield server
    server.kill()


@pytest.fixture
def proxy(server):
    with HTTPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.behind, proxy.posts, proxy.on_post, proxy.on_poll = server, [], [], []
        proxy.url = f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        yield proxy
        proxy.shutdown()


@pytest.fixture
def job_request(tmp_path):
    """Its builds are new to the server."""
    for number, side in enumerate(("before", "after"), 1):
        package = f"com.example.{tmp_path.name}"
        write_app(tmp_path / side, AppOptions(package=package, version_code=number))
    return JobSpec("chat", **{side: tmp_path / side / "app.apk" for side in ("before", "after")})


@pytest.fixture
def client(proxy, server):
    with closing(Client(proxy.url, server.token, limits=RetryLimits(5, 30))) as client:
        yield client


@pytest.fixture
def submit(proxy, server, job_request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sides = [f"--{side}={path}" for side, path in job_request.builds.items()]

    def run(*options, **variables):
        variables |= {"PACEGATE_URL": proxy.url, "PACEGATE_TOKEN": server.token}
        arguments = ["submit", "--project=chat", *sides, "--wait", "--out=out", *options]
        return CliRunner().invoke(build_app(), arguments, env=variables, catch_exceptions=False)

    return run


def test_a_crash_and_every_passing_refusal_give_one_job_and_one_document(
    proxy, server, submit, tmp_path
):
    def crash_before_replying(relay):
        assert relay.forward().status_code == 201
        server.kill()
        server.start(httpx.URL(server.url).port)

    def cancel(relay):
        server.ci.post(f"{server.url}{relay.path}cancel/")
        return relay.forward()

    earlier = server.jobs()
    proxy.on_post = [refuse(502), crash_before_replying, refuse(503), refuse(429, "0")]
    proxy.on_poll = [refuse(502), refuse(503, "0"), refuse(429), cancel]
    done = submit("--json", TF_BUILD="True", AGENT_TEMPDIRECTORY=str(tmp_path))
    assert (done.exit_code, json.loads(done.stdout)["verdict"]) == (3, "inconclusive")
    assert (len(proxy.posts), len(server.jobs() - earlier)) == (5, 1)
    assert "##vso[task.uploadsummary]" in done.stderr


def test_a_server_that_stays_away_is_no_verdict(proxy, submit, tmp_path):
    proxy.on_poll = [refuse(502)]
    done = submit("--patience=0")
    assert (done.exit_code, (tmp_path / "out/no-verdict.txt").read_text()) == (3, "block\n")
    assert "HTTP 502" in done.stderr


def test_retry_after_is_obeyed_unless_it_outlasts_our_patience(proxy, client, job_request):
    proxy.on_post, start = [refuse(429, "1"), refuse(503, "3600")], time.monotonic()
    with pytest.raises(ServerUnreachable, match="3600 s"):
        client.submit(job_request)
    assert time.monotonic() - start >= 1


def test_a_stored_build_is_sent_again_only_if_it_has_gone(proxy, server, client, job_request):
    def remove_after(relay):
        (stored,) = server.folder.rglob(first.after)
        stored.unlink()
        return relay.forward()

    first = client.submit(job_request)
    client.submit(job_request)
    proxy.on_post = [remove_after]
    assert client.submit(job_request).after == first.after
    assert [body.count(b'filename="app.apk"') for body in proxy.posts] == [2, 0, 0, 1]


def test_a_build_is_never_held_in_memory(server, job_request):
    size = 32 * 2**20
    with ZipFile(job_request.builds["after"], "a") as apk:
        apk.writestr("assets/film", bytes(size))
    with closing(Client(server.url, server.token)) as client:
        tracemalloc.start()
        try:
            # Appending drops the signature, which the server can only tell from the whole file.
            with pytest.raises(BadInput, match="unsigned"):
                client.submit(job_request)
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert peak < size / 8
