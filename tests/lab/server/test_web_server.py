"""The server as people run it: `serve`, `token`, `user` and `submit`, each in its own process."""

import json
import re
import socket
import stat
from contextlib import closing

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from analysis.errors import BadInput
from devices.virtual.app.build import AppOptions, write_app
from lab.client.api import Client
from scheduler.jobs.spec import JobSpec
from tests.callers import Agent, Pipeline, measured, zipped
from tests.conftest import Command

pytestmark = pytest.mark.system

QUIET_CHROMIUM = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
]
BUILDS = "--before", "good/app.apk", "--after", "slow/app.apk"


class Lab:
    def __init__(self, folder):
        self.folder = folder
        self.pacegate = Command(folder).with_tables()
        write_app(folder / "good")
        write_app(folder / "slow", AppOptions(slow={"open_chat": 25}))
        self.start(port=0)
        self.first_link = re.search(r"http://\S+", self.server.stderr.readline())[0]
        token = self.pacegate("token", "create", "--project", "chat").stdout
        host = json.loads(self.pacegate("token", "create", "--host", "bench", "--json").stdout)
        self.pacegate.env |= {"PACEGATE_URL": self.url, "PACEGATE_TOKEN": token}
        self.ci = Pipeline(self.url, token.strip(), folder)
        self.agent = Agent(self.url, host["token"])

    def start(self, port):
        self.server = self.pacegate.start("serve", "--port", port)
        self.url = re.search(r"http://127\.0\.0\.1:\d+", self.server.stderr.readline())[0]
        self.port = httpx.URL(self.url).port

    def stop(self):
        self.server.terminate()
        _, log = self.server.communicate()
        assert self.server.returncode == 0, log
        assert "Traceback" not in log


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("lab"))
    yield lab
    lab.stop()


def read_until(stream, words):
    assert any(words in line for line in stream), f"The command ended without saying {words!r}"


def test_submit_waits_through_a_restart_and_exits_by_the_verdict(lab):
    suite = "--suite", "good/pacegate.toml", "--tests", "good/tests.apk"
    waiting = "--commit", "abc1234", "--wait", "--json", "--out", "report"
    with lab.pacegate.start("submit", "--project", "chat", *BUILDS, *suite, *waiting) as submit:
        try:
            read_until(submit.stderr, "Number 1 in the queue")
            lease = lab.agent.take()
            lab.stop()
            read_until(submit.stderr, "Trying again")
            lab.start(lab.port)
            lab.agent.hand_in(lease, measured(25, lease.work.suite.scenarios)).raise_for_status()
            out, _ = submit.communicate()
        finally:
            submit.kill()
    assert (submit.returncode, json.loads(out)["verdict"]) == (1, "regressed")
    assert "open_chat" in lease.work.suite.scenarios
    assert list((lab.folder / "report").glob("*.html"))


def test_the_client_names_a_stored_build_by_its_hash(lab, tmp_path):
    """The server's messages call an upload by its file name, and a stored build by its first."""
    write_app(tmp_path, AppOptions(debuggable=True, slow_flags={"new_list": {}}))
    stored = (tmp_path / "app.apk").rename(tmp_path / "first.apk")
    request = JobSpec("chat", after=stored, flag="new_list", allow=["debuggable"])
    with closing(Client(lab.url, lab.pacegate.env["PACEGATE_TOKEN"])) as client:
        lab.ci.post(f"jobs/{client.submit(request).id}/cancel/")
        renamed = {"after": stored.rename(tmp_path / "second.apk")}
        with pytest.raises(BadInput, match=r"^first\.apk is debuggable"):
            client.submit(JobSpec("chat", **renamed, flag="new_list"))


def test_submit_with_a_revoked_token_is_bad_input(lab):
    token = lab.pacegate("token", "create", "--project", "mail").stdout
    listed = json.loads(lab.pacegate("token", "list", "--json").stdout)["tokens"]
    lab.pacegate("token", "revoke", next(row["id"] for row in listed if row["project"] == "mail"))
    done = lab.pacegate("submit", "--project", "mail", *BUILDS, env={"PACEGATE_TOKEN": token})
    assert (done.returncode, done.stdout) == (2, "")
    assert "revoked" in done.stderr


def test_an_unreachable_server_is_no_verdict(lab):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        done = lab.pacegate("submit", "--project", "chat", *BUILDS, env={"PACEGATE_URL": url})
    assert done.returncode == 3
    assert f"Cannot reach the server at {url}" in done.stderr


def test_a_taken_port_is_named(lab):
    done = lab.pacegate("serve", "--port", lab.port)
    assert done.returncode == 2
    assert f"Port {lab.port} is already in use" in done.stderr


def test_a_bad_setting_is_named(pacegate):
    done = pacegate("user", "link", env={"PACEGATE_LEASE_S": "soon"})
    assert done.returncode == 2
    assert "PACEGATE_LEASE_S is 'soon'" in done.stderr


@pytest.mark.parametrize("name", ["secret-key", "pacegate.sqlite3"])
def test_only_their_owner_can_read_the_secrets(lab, name):
    if name.endswith("sqlite3") and "DATABASE_URL" in lab.pacegate.env:
        pytest.skip("the database is not a file")
    assert stat.S_IMODE((lab.folder / "home" / name).stat().st_mode) == 0o600


def test_a_person_signs_in_watches_a_job_and_cancels_another(lab, program):
    executable = program("chromium")
    job = lab.ci.submit(commit="5ca1ab1e")
    problems = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=QUIET_CHROMIUM)
        page = browser.new_page(viewport={"width": 375, "height": 700})
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.goto(lab.first_link)
        for link in ("chat", "5ca1ab1e", f"Job {job['id']}"):
            page.get_by_role("link", name=link).click()
        expect(page.get_by_text("Number 1 in the queue")).to_be_visible()

        lab.agent.finish(measured(slower_pct=25), zipped({"logcat.txt": "started"}))
        expect(page.get_by_text("Evidence: 1 file")).to_be_visible(timeout=60_000)
        expect(page.locator(".pg-headline")).to_contain_text("open_chat")
        assert page.evaluate("() => document.documentElement.scrollWidth") == 375

        page.goto(lab.ci.submit()["url"])
        page.get_by_role("button", name="Cancel job").click()
        expect(page.locator(".state-cancelled")).to_be_visible()
    assert problems == []
