import socket
from contextlib import suppress

import adbutils
import pytest

from analysis.errors import BadInput
from devices.virtual.lab import virtual_lab
from tests.services import free_port


@pytest.fixture
def port():
    return free_port()


def test_up_offers_distinct_phones_until_it_is_stopped(pacegate, port):
    with pacegate.start("virtual", "up", "--phones", 4, "--port", port) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            phones = adbutils.AdbClient(port=port).device_list()
            assert sorted(it.prop.model for it in phones) == ["Pixel 4a"] * 2 + ["Pixel 6"] * 2
            assert len({it.getprop("ro.serialno") for it in phones}) == 4
        finally:
            process.terminate()
    assert process.returncode == 0
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_up_refuses_a_port_in_use(pacegate):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = pacegate("virtual", "up", "--port", taken.getsockname()[1])
    assert done.returncode == 2
    assert "already in use" in done.stderr


def test_without_adb_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setenv("ADBUTILS_ADB_PATH", "/nowhere/adb")
    with pytest.raises(BadInput, match="platform-tools"), virtual_lab(["pixel4a"]):
        pass


def test_an_unknown_model_is_refused_with_the_known_ones(shared_lab):
    with pytest.raises(BadInput, match="pixel4a, pixel6"):
        shared_lab.add("nexus")


def test_app_writes_the_apks_and_the_suite(pacegate, tmp_path):
    done = pacegate("virtual", "app", "a", "--slow", "search=5%", "--slow-flag", "f:open_chat=25")
    assert done.returncode == 0
    assert {it.name for it in (tmp_path / "a").iterdir()} == {
        "app.apk",
        "tests.apk",
        "pacegate.toml",
        "reply.yaml",
    }


@pytest.mark.parametrize("option", [("--slow", "open_chat"), ("--slow-flag", "open_chat=5")])
def test_app_shows_how_to_write_a_slowdown(pacegate, option):
    done = pacegate("virtual", "app", "a", *option)
    assert done.returncode == 2
    assert "open_chat=25" in done.stderr


def test_the_adb_server_does_not_outlive_a_killed_lab(pacegate, port):
    with pacegate.start("virtual", "up", "--port", port) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            connection = socket.create_connection(("127.0.0.1", port), timeout=30)
        finally:
            process.kill()
    with connection, suppress(ConnectionResetError):
        assert connection.recv(1) == b""
