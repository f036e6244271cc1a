from pathlib import Path

import adbutils
import pytest
import uiautomator2

from devices.mock import server
from devices.virtual.faults import PhoneFault

PYTHON = "/data/data/com.termux/files/usr/bin/python3"
SERVE = f"cd /data/local/tmp; setsid {PYTHON} server.py bundle --port 8080 >log 2>&1 &"


def push_server(driver, source):
    driver.device.sync.push(source, "/data/local/tmp/server.py")
    driver.device.sync.push(b'{"mocks": []}', "/data/local/tmp/bundle")


def test_termux_really_runs_the_mock_server_until_a_reboot(pixel4a):
    push_server(pixel4a, Path(server.__file__).read_bytes())
    assert pixel4a.out(f"su -c '{SERVE}'; cat /data/local/tmp/log") == "listening on 8080"
    with pixel4a.device.create_connection(adbutils.Network.TCP, 8080) as connection:
        connection.sendall(f"GET {server.CONTROL}health HTTP/1.1\r\nHost: x\r\n\r\n".encode())
        assert connection.recv(15) == b"HTTP/1.1 200 OK"
    pixel4a.phone.inject(PhoneFault.REBOOT)
    with pytest.raises(adbutils.AdbError):
        pixel4a.device.create_connection(adbutils.Network.TCP, 8080)


def test_termux_runs_no_other_file(pixel4a):
    push_server(pixel4a, Path(server.__file__).read_bytes() + b"\nprint('changed')")
    assert "runs no file but" in pixel4a.out(f"su -c '{SERVE}'; cat /data/local/tmp/log")


def test_the_real_uiautomator2_library_taps_a_dialog_away(pixel4a):
    pixel4a.phone.show_dialog("Welcome <home>")
    device = uiautomator2.connect(pixel4a.device)
    assert "Welcome &lt;home&gt;" in device.dump_hierarchy()
    device.click(5, 5)
    assert pixel4a.phone.shows_dialog
    device.click(*device.xpath("Got it").get().center())
    assert not pixel4a.phone.shows_dialog
    device.stop_uiautomator()
    assert "uia2" not in pixel4a.out("ps -A -o PID,ARGS")
