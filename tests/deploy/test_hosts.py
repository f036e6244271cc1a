"""The systemd units and the udev rules."""

import re
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

import pytest

from devices.android.adb import Deadlines
from tests.conftest import CHECKOUT

UNITS = CHECKOUT / "deploy/systemd"


@pytest.mark.parametrize("name", ["pacegate-agent.service", "pacegate-server.service"])
def test_systemd_has_nothing_to_say_about_a_unit(program, tmp_path, name):
    text = (UNITS / name).read_text().replace("/opt/pacegate/bin", str(Path(sys.executable).parent))
    (tmp_path / name).write_text(text)
    command = [program("systemd-analyze"), "verify", "--man=no", tmp_path / name]
    checked = subprocess.run(command, capture_output=True, text=True)
    assert (checked.returncode, name in checked.stderr) == (0, False), checked.stderr


def test_stopping_the_agent_spares_adb_and_outlasts_an_install():
    text = (UNITS / "pacegate-agent.service").read_text()
    unit = dict(re.findall(r"^(\w+)=(.*)", text, re.MULTILINE))
    assert unit["KillMode"] == "mixed"
    patience_s = 60 * int(unit["TimeoutStopSec"].removesuffix("min"))
    assert patience_s > Deadlines().install_s + 2 * Deadlines().command_s


@pytest.mark.parametrize(
    ("interfaces", "is_phone"),
    [
        (":ff4201:", True),
        (":060101:ff4201:", True),
        (":060101:", False),
        (":070102:ff0401:", False),
    ],
)
def test_the_udev_rule_picks_adbs_interface(interfaces, is_phone):
    rules = (CHECKOUT / "deploy/udev/51-pacegate.rules").read_text()
    (pattern,) = re.findall(r'ID_USB_INTERFACES}!="(.+?)"', rules)
    assert fnmatch(interfaces, pattern) == is_phone
