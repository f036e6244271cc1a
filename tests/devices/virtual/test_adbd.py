import random
import socket

import adbutils
import pytest


def test_push_and_pull_carry_a_large_file_and_a_folder(pixel4a, tmp_path):
    content = random.Random(0).randbytes(3_000_000)
    (tmp_path / "out/inner").mkdir(parents=True)
    (tmp_path / "out/inner/a b.bin").write_bytes(content)
    assert pixel4a.adb("push", tmp_path / "out", "/sdcard/").returncode == 0
    assert pixel4a.adb("pull", "/sdcard/out", tmp_path / "back").returncode == 0
    assert (tmp_path / "back/inner/a b.bin").read_bytes() == content
    assert pixel4a.adb("exec-out", "cat '/sdcard/out/inner/a b.bin'").stdout == content


def test_sync_has_only_the_rights_of_adbd(pixel4a, pixel6):
    with pytest.raises(adbutils.AdbError):
        pixel4a.device.sync.push(b"x", "/data/x")
    pixel6.device.sync.push(b"x", "/data/x")
    assert pixel6.device.sync.read_bytes("/data/x") == b"x"
    assert pixel6.device.sync.stat("/data/missing").mtime is None


def test_only_shell_v2_parts_the_outputs_and_gives_the_exit_code(pixel4a):
    script = "echo out; echo err >&2; exit 3"
    assert pixel4a.device.shell(script) == "out\nerr"
    assert pixel4a.run(script) == (3, "out\n", "err\n")
    assert pixel4a.device.shell2(script, v2=True).returncode == 3


def test_stdin_reaches_the_command(pixel4a):
    assert pixel4a.adb("shell", "grep b", stdin=b"a\nb\n").stdout == b"b\n"


def test_a_reversed_port_reaches_the_host_until_the_phone_reconnects(pixel4a):
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert pixel4a.adb("reverse", "tcp:80", f"tcp:{server.getsockname()[1]}").returncode == 0
        with pixel4a.device.create_connection(adbutils.Network.TCP, 80) as near:
            near.sendall(b"ping")
            with server.accept()[0] as far:
                assert far.recv(4) == b"ping"
                far.sendall(b"pong")
            assert near.recv(4) == b"pong"
    pixel4a.adb("reboot")
    pixel4a.phone.heal()
    with pytest.raises(adbutils.AdbError):
        pixel4a.device.create_connection(adbutils.Network.TCP, 80)


def test_adb_root_works_only_on_a_debug_build(pixel4a, plug_in):
    assert b"cannot run as root in production" in pixel4a.adb("root").stdout
    debug = plug_in("pixel6-su")
    assert debug.adb("root").stdout == b"restarting adbd as root\n"
    debug.adb("wait-for-device")
    assert debug.out("id -u") == "0"


def test_every_request_is_logged(pixel4a):
    pixel4a.out("true")
    pixel4a.device.sync.read_bytes("/proc/uptime")
    assert pixel4a.phone.commands == ["true", "sync:pull /proc/uptime"]


@pytest.mark.parametrize(
    ("listener", "refusal"),
    [("tcp:127.0.0.1:81", "currently unsupported"), ("tcp:localhost:80", "already in use")],
)
def test_a_reverse_that_adbd_cannot_bind_is_refused(pixel4a, listener, refusal):
    pixel4a.device.reverse("tcp:localhost:80", "tcp:9")
    with pytest.raises(adbutils.AdbError, match=refusal):
        pixel4a.device.reverse(listener, "tcp:9")
