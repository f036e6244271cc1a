import json
import re

import httpx
import pytest

from devices.mock.bundle import with_stubs
from devices.mock.threads import serving

STUB = {"request": {"method": "GET", "url": "/users"}, "response": {"body": "dev-1"}}


@pytest.fixture
def backend_port():
    with serving(with_stubs(None, [STUB], "suite")) as port:
        yield port


def fetch_then_stop(process, paths):
    with process:
        try:
            address = re.findall(r"http://\S+", process.stdout.readline())[-1]
            replies = [httpx.get(address + path, trust_env=False) for path in paths]
        finally:
            process.terminate()
        errors = process.stderr.read()
    assert process.returncode == 0, errors
    return replies, errors


def test_serve_answers_and_explains_a_miss(pacegate, tmp_path):
    (tmp_path / "users.json").write_text(json.dumps(STUB))
    process = pacegate.start("mock", "serve", "users.json", "--port", 0)
    (hit, miss), errors = fetch_then_stop(process, ["/users", "/user"])
    assert (hit.text, miss.status_code) == ("dev-1", 404)
    assert "Nearest mock: GET /users (users.json, stub 1)" in errors


def test_serve_names_a_port_that_is_taken(pacegate, tmp_path, backend_port):
    (tmp_path / "users.json").write_text(json.dumps(STUB))
    result = pacegate("mock", "serve", "users.json", "--port", backend_port)
    assert result.returncode == 2
    assert f"Cannot listen on port {backend_port}" in result.stderr


def test_record_writes_when_stopped_and_replaces_a_file_only_if_forced(
    pacegate, tmp_path, backend_port
):
    har = tmp_path / "app.har"
    har.write_text("mine")
    backend = f"http://127.0.0.1:{backend_port}"
    arguments = "mock", "record", "--backend", backend, "--out", har, "--port", 0
    refused = pacegate(*arguments)
    assert (refused.returncode, har.read_text()) == (2, "mine")
    assert "--force" in refused.stderr

    fetch_then_stop(pacegate.start(*arguments, "--force"), ["/users"])
    [entry] = json.loads(har.read_text())["log"]["entries"]
    assert entry["response"]["content"]["text"] == "dev-1"


def test_record_reaches_a_phone_on_its_loopback_alone(pacegate, tmp_path, backend_port, rig):
    phone, backend = rig.lab.add("unrooted"), f"http://127.0.0.1:{backend_port}"
    first = phone.snapshot()
    arguments = "--backend", backend, "--out", "app.har", "--port", 0, "--serial", phone.serial
    pacegate.env["ANDROID_ADB_SERVER_PORT"] = str(rig.lab.port)
    with pacegate.start("mock", "record", *arguments) as process:
        try:
            port = int(re.findall(r":(\d+)", process.stdout.readline())[-1])
            assert f"reverse 127.0.0.1:{port}" in phone.snapshot()
            with rig.drive(phone).adb.connect(port) as channel:
                channel.sendall(b"GET /users HTTP/1.1\r\nHost: x\r\n\r\n")
                assert channel.recv(12) == b"HTTP/1.1 200"
        finally:
            process.terminate()
    assert (tmp_path / "app.har").exists()
    assert phone.snapshot() == first
