import subprocess

import pytest

from devices.android.adb import Adb
from devices.protocol.faults import LabFault
from devices.virtual.faults import PhoneFault

BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
MAX_FREQ = "/sys/devices/system/cpu/cpu0/cpufreq/scaling_max_freq"


def exit_code_is_lost(driver, script):
    """Asks the agent's own reader: before 2024 the adb command took a lost exit code for 0."""
    try:
        Adb(driver.client, driver.phone.serial).shell(script, timeout_s=30)
    except LabFault as fault:
        return "the connection dropped" in str(fault)
    return False


def test_an_unplugged_phone_leaves_the_list_without_running_the_command(pixel4a):
    pixel4a.phone.inject(PhoneFault.UNPLUG, at_command=2)
    pixel4a.out("touch /sdcard/first")
    assert exit_code_is_lost(pixel4a, "touch /sdcard/second")
    assert pixel4a.adb("wait-for-disconnect").returncode == 0
    pixel4a.phone.heal()
    assert pixel4a.out("ls /sdcard | grep -E 'first|second'") == "first"


def test_a_reboot_undoes_clocks_services_and_root_but_keeps_settings(pixel6):
    first, boot_id = pixel6.phone.snapshot(), pixel6.out(BOOT_ID)
    pixel6.out(f"echo 930000 >{MAX_FREQ}; stop traced; iptables -N x; settings put global a 1")
    pixel6.phone.inject(PhoneFault.REBOOT)
    assert pixel6.out(BOOT_ID) != boot_id
    assert pixel6.out("id -u") == "2000"
    assert pixel6.phone.snapshot() == first | {"setting global a": "1"}


def test_only_the_matching_command_hangs(pixel4a):
    pixel4a.phone.inject(PhoneFault.HANG, matching="getprop")
    assert pixel4a.out("echo fine") == "fine"
    with pytest.raises(subprocess.TimeoutExpired):
        pixel4a.adb("shell", "getprop", timeout=0.3)
    assert pixel4a.out("getprop ro.hardware.virtual_device") == "1"


def test_a_cut_output_stops_half_way_with_no_exit_code(pixel4a):
    pixel4a.phone.inject(PhoneFault.CUT_OUTPUT)
    assert pixel4a.run("echo 1234567")[1] == "1234"
    pixel4a.phone.inject(PhoneFault.CUT_OUTPUT)
    assert exit_code_is_lost(pixel4a, "echo 1234567")


@pytest.mark.parametrize(
    ("fault", "script", "symptom"),
    [
        (PhoneFault.ROOT_DENIED, "su -c id; echo $?", "Permission denied\n13"),
        (PhoneFault.FULL_STORAGE, "touch /sdcard/x", "No space left"),
        (PhoneFault.FULL_STORAGE, "df -k /data", " 0 100%"),
        (PhoneFault.OVERHEAT, "sleep 3600; dumpsys thermalservice", "Thermal Status: 5"),
    ],
)
def test_a_lasting_fault_shows_until_the_phone_is_healed(pixel4a, fault, script, symptom):
    pixel4a.phone.inject(fault)
    assert symptom in pixel4a.device.shell(script)
    assert symptom in pixel4a.device.shell(script)
    pixel4a.phone.heal()
    assert symptom not in pixel4a.device.shell(script)


def test_one_install_fails(pixel4a, app_folder):
    pixel4a.phone.inject(PhoneFault.FAILED_INSTALL)
    assert "INSTALL_FAILED_INTERNAL_ERROR" in pixel4a.install(app_folder() / "app.apk")
    assert "Success" in pixel4a.install(app_folder() / "app.apk")


def test_the_power_hal_rewrites_the_limits(pixel6):
    pixel6.phone.inject(PhoneFault.POWER_HAL_RESET, at_command=2)
    assert pixel6.out(f"echo 930000 >{MAX_FREQ}; cat {MAX_FREQ}") == "930000"
    assert pixel6.out(f"cat {MAX_FREQ}") == "1803000"


def test_a_slow_phone_takes_twice_as_long(pixel4a, app_folder):
    def install_s():
        before = float(pixel4a.out("cat /proc/uptime").split()[0])
        pixel4a.install(app_folder() / "app.apk")
        return float(pixel4a.out("cat /proc/uptime").split()[0]) - before

    usual_s = install_s()
    pixel4a.phone.inject(PhoneFault.SLOW)
    assert install_s() == pytest.approx(2 * usual_s, rel=0.01)


def test_adb_lists_a_phone_as_unauthorised(pixel4a):
    pixel4a.phone.revoke_authorisation()
    assert "device unauthorized" in pixel4a.run("true")[2]
    pixel4a.phone.heal()
    assert pixel4a.run("true")[0] == 0
