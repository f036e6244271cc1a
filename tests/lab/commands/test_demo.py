import json
import os
import re
import select
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from datetime import datetime, timedelta

import httpx
import pytest

from tests.conftest import CHECKOUT

pytestmark = pytest.mark.usefixtures("adb_program")


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@contextmanager
def running(pacegate, *arguments, env):
    with pacegate.start("demo", *arguments, env=env) as demo:
        try:
            yield demo
        finally:
            demo.terminate()
            _, errors = demo.communicate()
    assert (demo.returncode, "Traceback" in errors) == (0, False), errors


def read_through(stream, start):
    text = ""
    for line in stream:
        text += line
        if line.startswith(start):
            return text
    pytest.fail(f"The demo ended after: {text}")


def browser():
    return httpx.Client(follow_redirects=True, trust_env=False, timeout=60)


def walked(home):
    """Returns what `tests.lab.demo.agreement` finds in a lab's data."""
    env = {"PATH": os.environ["PATH"], "PACEGATE_HOME": str(home)}
    command = [sys.executable, "-m", "tests.lab.demo.agreement"]
    ended = subprocess.run(command, cwd=CHECKOUT, env=env, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    return json.loads(ended.stdout)


@pytest.mark.system
def test_it_links_to_a_first_verdict_ends_midway_and_leaves_a_real_lab_alone(pacegate, scratch):
    with socket.create_server(("127.0.0.1", 0)) as real_lab:
        port = real_lab.getsockname()[1]
        env = {
            "TMPDIR": str(scratch),
            "DATABASE_URL": f"postgres://lab@127.0.0.1:{port}/lab",
            "REDIS_URL": f"redis://127.0.0.1:{port}/0",
            "PACEGATE_PUBLIC_URL": f"http://127.0.0.1:{port}",
            "ANDROID_ADB_SERVER_PORT": str(port),
        }
        with running(pacegate, env=env) as demo, browser() as visitor:
            told = read_through(demo.stdout, "Ctrl-C")
            job, sign_in = re.findall(r"http://\S+", told)
            assert f":{port}/" not in sign_in
            assert "The first verdict\n" in told
            assert "Reword the empty chat" in visitor.get(sign_in).text
            assert "None of 6 gating metrics regressed" in visitor.get(job).text
        was_called, _, _ = select.select([real_lab], [], [], 0)

    assert not was_called
    assert not (pacegate.folder / "home").exists()
    assert list(scratch.iterdir()) == []


@pytest.mark.services
@pytest.mark.timeout(900)
def test_every_chapter_happens_the_history_spans_weeks_and_all_pages_agree(pacegate, scratch):
    with running(pacegate, "--json", env={"TMPDIR": str(scratch)}) as demo, browser() as visitor:
        story = json.loads(read_through(demo.stdout, "}"))
        told = read_through(demo.stderr, "That is the whole story")
        visitor.get(story["sign_in"])
        pages = [visitor.get(it["url"], follow_redirects=False) for it in story["chapters"]]
        (database,) = scratch.glob("*/home/*.sqlite3")
        with closing(sqlite3.connect(database)) as stored:
            query = "SELECT MIN(created_at), MAX(created_at) FROM analysis_revision"
            first, last = map(datetime.fromisoformat, stored.execute(query).fetchone())
        walk = walked(database.parent)

    assert [it for it in story["chapters"] if not it["happened"]] == []
    assert [page.status_code for page in pages] == [200] * 11
    assert {job["verdict"] for job in story["jobs"]} >= {"unchanged", "regressed", "improved"}
    day, of_days = re.findall(r"Measuring day (\d+) of (\d+)", told)[-1]
    assert day == of_days
    assert last - first > timedelta(weeks=3)
    assert walk["disagreements"] == []
    assert set(walk["checked"]) >= {"Compare", "Flows", "CSV", "comment's rows", "culprit"}
