"""An engineer with one phone follows the README and the manual, on a virtual phone."""

import json
import os
import re
import shutil
from pathlib import Path

import httpx
import pytest

from devices.mock.bundle import with_stubs
from devices.mock.threads import serving
from devices.suite.reader import parse_suite
from devices.virtual.app.build import AppOptions, write_app
from tests.manual.pages import blocks
from tests.manual.reader import Reader
from tests.rig import scenario
from tests.services import free_port

README, START = "../README.md", "getting-started.md"
PAGES = (README, START, "measuring.md", "mocks.md", "phones.md")
FILES = "From results that you already have"
NOT_RUN_HERE = [
    (f"{README}: Pacegate", "`make test` is this suite, and `make demo` runs `pacegate demo`."),
    (f"{START}: Get a first verdict", "test_wheel.py installs it, and runs `demo --once`."),
    *3 * [(f"{START}: {FILES}", "test_files.py runs them.")],
    *2 * [("measuring.md: Journeys, with the harness", "Kotlin needs Gradle and Android.")],
]


@pytest.mark.system
def test_an_engineer_can_follow_the_pages(pacegate, adb_program, program):
    program("bash")
    with Reader(pacegate, PAGES) as reader:
        pacegate.env["PATH"] += f"{os.pathsep}{Path(adb_program).parent}"
        try_a_virtual_phone(reader)
        get_a_first_verdict(reader)
        measure_more(reader)
        record_and_serve_mocks(reader)
        read_the_suites(reader)
    assert reader.left() == sorted(place for place, _ in NOT_RUN_HERE)


def try_a_virtual_phone(reader):
    reader.own["15037"] = reader.pacegate.env["ANDROID_ADB_SERVER_PORT"] = str(free_port())
    phones = reader.start(reader.take(START, "Without a phone"))
    assert "ready\n" in phones.stdout, reader.said()
    verdict = reader.run(reader.take(START, "Without a phone"), exits_with=1)
    assert "namely open_chat duration" in verdict
    copies = {"main": "before/app", "change": "after/app", "tests": "after/tests"}
    for name, built in copies.items():
        shutil.copy(reader.folder / f"{built}.apk", reader.folder / f"{name}.apk")


def get_a_first_verdict(reader):
    doctor, run = (reader.take(START, "On one phone") for _ in range(2))
    assert "virtual Pixel 4a" in reader.run(doctor)
    assert "read back undone" in reader.run(reader.take("phones.md", "Check your first real phone"))
    assert reader.run(run).startswith("UNCHANGED: cold_start")
    assert (reader.folder / "pacegate-report/report.html").exists()

    # The README's are those that this test, test_files.py and test_team.py run.
    uses = [it.partition("#")[0].strip() for it in reader.take(README, "Use").splitlines()]
    guides = run, blocks(START, FILES)[0], blocks("server.md", "Start a lab")[0]
    for use, guide in zip(uses, guides, strict=True):
        assert guide.startswith(use)


def measure_more(reader):
    init, run = reader.take(START, "On one phone").splitlines()
    for flow in reader.folder.glob("*/reply.yaml"):  # The virtual app's, which `init` would find.
        flow.unlink()
    reader.run(init)
    with (reader.folder / "pacegate.toml").open("a") as suite:
        suite.write(scenario("search"))
    assert "None of 2 gating metrics regressed" in reader.run(run)

    write_app(reader.folder / "flagged", AppOptions(slow_flags={"new_feed": {}}))
    shutil.copy(reader.folder / "flagged/app.apk", reader.folder)
    assert reader.run(reader.take("measuring.md", "Feature flags")).startswith("UNCHANGED")

    (reader.folder / "app").mkdir()
    reader.run(reader.take("measuring.md", "Journeys, with the harness"))
    assert (reader.folder / "app/src/main/java/dev/pacegate/harness/Pacegate.java").exists()


def record_and_serve_mocks(reader):
    stub = {"request": {"url": "/feed"}, "response": {"body": "The news"}}
    mappings = reader.folder / "mocks/wiremock/mappings"
    mappings.mkdir(parents=True)
    (mappings / "user.json").write_text(json.dumps(stub | {"request": {"url": "/user"}}))
    reader.own |= {"--out feed.har": "--out feed.har --port 0", "--port 8787": "--port 0"}

    record = reader.take("mocks.md", "Record")
    with serving(with_stubs(None, [stub], "backend")) as port:
        reader.own["https://staging.example.com"] = f"http://127.0.0.1:{port}"
        assert ask_then_stop(reader, record, "/feed").text == "The news"
    serve = reader.take("mocks.md", "Try the mocks")
    assert ask_then_stop(reader, serve, "/feed").text == "The news"


def ask_then_stop(reader, command, path):
    process = reader.start(f"exec {command}")
    address = re.findall(r"http://\S+", process.stdout.readline())[-1]
    reply = httpx.get(address + path, trust_env=False)
    process.terminate()
    reader.finish(process)
    return reply


def read_the_suites(reader):
    for (page, _, language), found in reader.blocks.items():
        while language == "toml" and found:
            assert parse_suite(found.pop().encode(), page).model_fields_set
