"""Starts uiautomator2's server on a phone, and leaves nothing of it behind.

Its helper app is never installed or used. One that is there, under whatever key, stays as it is.
"""

import atexit
import errno
import re
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPException
from typing import TYPE_CHECKING
from xml.etree.ElementTree import ParseError

from adbutils import AdbDevice, AdbError, Network

from devices.android import processes
from devices.android.apps import packages
from devices.android.controls import steps
from devices.android.controls.network_guard import FIREWALLS
from devices.android.journal import Journal, Undo
from devices.android.phone import Phone
from devices.protocol.faults import LabFault

if TYPE_CHECKING:
    from uiautomator2 import Device

NO_INJECTION = (
    "does not let adb tap or press keys. On a Xiaomi, switch on "
    "`USB debugging (Security settings)` in the developer options."
)
DEEPEST_VIEW = 200
"""The client's own limit of 50 cuts off deep trees, such as React Native's."""

_SERVER = processes.kill_undo("uiautomator2", "com.wetest.uia2.Main")
# The server listens on every interface, asks for no password, and has no option for either.
_ONLY_LOOPBACK = "INPUT ! -i lo -p tcp --dport 9008 -j DROP"
_JAR = "/data/local/tmp/u2.jar"
_FOUND_JAR = f"{_JAR}.pacegate"
_TEMPORARY_FOLDER = "/data/local/tmp/u2"
_FILES = "u2.jar"
# The helper apps of uiautomator2 before version 3, of Maestro and of Appium.
_OTHER_DRIVERS = ("com.github.uiautomator", "dev.mobile.maestro", "io.appium.uiautomator2.server")
_SERVER_LOG_LINE = re.compile(r"^\S+ \S+ +\d+ +\d+ [A-Z] (UIAutomatorStub|uidumper) *:.*\n?", re.M)


class _DeviceWithDeadline(AdbDevice):  # type: ignore[misc]
    """uiautomator2 never puts its time-out on the socket, which would wait for ten minutes."""

    timeout_s: float

    def create_connection(self, network: Network, address: int | str) -> socket.socket:
        # adbutils would first ask for the server's version, and sleep 10 ms, on each call.
        opened = self._client.make_connection(timeout=self.timeout_s)
        with ExitStack() as on_failure:
            connection: socket.socket = on_failure.enter_context(opened.conn)
            for request in (f"host:transport:{self.serial}", f"{network.value}:{address}"):
                opened.send_command(request)
                opened.check_okay()
            on_failure.pop_all()
        # A call's headers and body are sent apart, and the body would wait 40 ms for an ACK.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection


def stop_uiautomator(phone: Phone) -> bool:
    """Stops uiautomator2, and returns whether it ended. Android allows one UiAutomation client."""
    return not steps.undo(phone, [_SERVER])


@contextmanager
def uiautomator(
    phone: Phone, journal: Journal, warn: Callable[[str], None] = lambda warning: None
) -> Iterator["Device"]:
    """Gives the client while its server runs. A failure of either is raised as a `LabFault`."""
    from uiautomator2.exceptions import BaseException as UiautomatorError

    if not _close_port(phone, journal):
        warn(
            "This phone's firewall cannot be set, which takes root. So while a flow runs, others "
            "on its network can control it through port 9008. Keep it on a network of its own."
        )
    _record_files(phone, journal)
    journal.record([_SERVER])
    try:
        device = _connect(phone)
        try:
            yield device
        finally:
            atexit.unregister(device.stop_uiautomator)
            device.stop_uiautomator(wait=False)
    except (UiautomatorError, AdbError, OSError, EOFError, HTTPException, ParseError) as error:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise  # The host's disk, and no fault of the phone.
        if "INJECT_EVENTS" in str(error):
            raise LabFault(f"{phone.serial} {NO_INJECTION}") from None
        # Its further arguments are the call's, which may hold a text to type.
        said = error.args[0] if isinstance(error, UiautomatorError) and error.args else error
        raise LabFault(f"uiautomator2 failed on {phone.serial}: {said}") from None
    finally:
        with suppress(LabFault):  # The journal still has it, and the first fault says more.
            stop_uiautomator(phone)


def without_server_lines(log: str) -> str:
    """Returns logcat less the server's lines, which quote every request and the clipboard."""
    return _SERVER_LOG_LINE.sub("", log)


def _connect(phone: Phone) -> "Device":
    from uiautomator2 import connect
    from uiautomator2.exceptions import AccessibilityServiceAlreadyRegisteredError

    device = _DeviceWithDeadline(phone.adb.client, phone.serial)
    device.timeout_s = phone.adb.deadlines.command_s
    with suppress(AccessibilityServiceAlreadyRegisteredError):
        return connect(device)
    phone.run(f"{packages.force_stop(*_OTHER_DRIVERS)}; sleep 1")
    try:
        return connect(device)
    except AccessibilityServiceAlreadyRegisteredError:
        raise LabFault(
            f"{phone.serial}: another tool is using UiAutomation. Stop it, or reboot."
        ) from None


def _close_port(phone: Phone, journal: Journal) -> bool:
    """Keeps the phone's network from the server, and returns whether that worked.

    The rule stays until the phone is restored, which ends the server first.
    """
    if not phone.is_rooted:
        return False
    checks = {it: f"{it} -C {_ONLY_LOOPBACK} && echo closed" for it in FIREWALLS}
    journal.record(
        Undo(
            step="uiautomator2's port",
            script=f"{firewall} -D {_ONLY_LOOPBACK}",
            read=check,
            original="",
            root=True,
            ends_with_reboot=True,
        )
        for firewall, check in checks.items()
    )
    scripts = [f"{it} -C {_ONLY_LOOPBACK} || {it} -I {_ONLY_LOOPBACK}" for it in FIREWALLS]
    found = phone.outputs([*scripts, *checks.values()], root=True)
    return found.count("closed") == len(FIREWALLS)


def _record_files(phone: Phone, journal: Journal) -> None:
    """Notes how to undo what starting writes. The client replaces a jar of another version."""
    if any(undo.step == _FILES for undo in journal.entries.undos):
        return
    has_jar, has_folder = phone.outputs([f"ls {_JAR}", f"ls -d {_TEMPORARY_FOLDER}"])
    put_back = f"[ -e {_FOUND_JAR} ] && cp {_FOUND_JAR} {_JAR} && rm -f {_FOUND_JAR}"
    scripts = {_FOUND_JAR: put_back} if has_jar else {_JAR: f"rm -f {_JAR}"}
    if not has_folder:
        scripts[_TEMPORARY_FOLDER] = f"rm -rf {_TEMPORARY_FOLDER}"
    journal.record(
        Undo(step=_FILES, script=script, read=f"ls -d {path}", original="")
        for path, script in scripts.items()
    )
    if has_jar:
        phone.run(f"cp {_JAR} {_FOUND_JAR} || rm -f {_FOUND_JAR}")
