import shlex

import pytest

BIG = "/sys/devices/system/cpu/cpu6/cpufreq"
GPU = "/sys/class/kgsl/kgsl-3d0"
WATCHDOG = (
    "left=120; while [ $left -gt 0 ]; do sleep 5; left=$((left-5)); "
    "if [ -s /sdcard/renew ]; then read left < /sdcard/renew; rm -f /sdcard/renew; fi; "
    'read heat < /sys/class/power_supply/battery/temp && [ "$heat" -ge 450 ] && break; '
    "done; start vendor.thermal-engine"
)


def su(script):
    return f"su -c {shlex.quote(script)}"


@pytest.mark.parametrize(
    ("model", "script", "status", "output"),
    [
        ("pixel4a", "su -c id -u", 0, "0\n"),
        ("pixel4a", "su -v", 0, "27.0:MAGISKSU\n"),
        ("pixel4a", "su 0 id", 0, ""),
        ("pixel4a", "su 0 sh -c 'id -u'", 0, "0\n"),
        ("pixel4a", "su -c 'kill -9 $$'", 0, ""),
        ("pixel4a", f"su -c echo 652800 >{BIG}/scaling_min_freq", 1, ""),
        ("pixel6", "id -u", 0, "0\n"),
        ("pixel6-su", "su -c id", 1, ""),
        ("pixel6-su", "id -u; su 0 id -u", 0, "2000\n0\n"),
        ("unrooted", "su -c id", 127, ""),
    ],
)
def test_each_kind_of_root_has_its_quirks(plug_in, model, script, status, output):
    assert plug_in(model).run(script)[:2] == (status, output)


@pytest.mark.parametrize(
    "script",
    [
        f"echo 300000 >{BIG}/scaling_min_freq",
        "stop vendor.thermal-engine",
        "setprop vendor.powerhal.init 0",
        "iptables -w -N mine",
        "ls /data/data/com.termux",
        "run-as com.termux id",
        "touch /system/bin/x",
        su(f"echo 300000 >{BIG}/scaling_max_freq"),
        su(f"echo 9999999 >{BIG}/scaling_min_freq"),
        su(f"echo ondemand >{BIG}/scaling_governor"),
        su(f"echo 1209600 >{BIG}/scaling_setspeed"),
        su(f"echo 1 >{BIG}/cpuinfo_max_freq"),
        su(f"echo 800000000 >{GPU}/devfreq/min_freq"),
        su("stop mpdecision"),
        su("iptables -w -A OUTPUT -j missing"),
        su("iptables -w -A OUTPUT --made-up -j REJECT"),
        "rm --everything /sdcard",
        "pm frobnicate",
        "am start --made-up",
        "settings put nowhere key 1",
        "cmd notification set_dnd sometimes",
        "cmd nothing",
        "logcat -b nothing -d",
    ],
)
def test_what_a_real_phone_refuses_fails_and_changes_nothing(pixel4a, script):
    first = pixel4a.phone.snapshot()
    assert pixel4a.run(script)[0] not in (0, 127, 134)
    assert pixel4a.phone.snapshot() == first


@pytest.mark.parametrize(
    ("change", "undo"),
    [
        (f"echo 979200 >{BIG}/scaling_min_freq", f"echo 652800 >{BIG}/scaling_min_freq"),
        (f"echo 2 >{GPU}/max_pwrlevel", f"echo 700000000 >{GPU}/devfreq/max_freq"),
        ("stop vendor.thermal-engine", "setprop ctl.start vendor.thermal-engine"),
        ("settings put system peak_refresh_rate 60", "settings delete system peak_refresh_rate"),
        ("svc power stayon usb", "settings put global stay_on_while_plugged_in 0"),
        ("cmd notification set_dnd on", "cmd notification set_dnd off"),
        ("ip6tables -N x; ip6tables -I OUTPUT -j x", "ip6tables -D OUTPUT -j x; ip6tables -X x"),
        ("mkdir /sdcard/x", "rmdir /sdcard/x"),
        ("sleep 999 >/dev/null 2>&1 &", "pkill sleep"),
    ],
)
def test_a_snapshot_shows_a_change_until_it_is_undone(pixel4a, change, undo):
    first = pixel4a.phone.snapshot()
    pixel4a.out(su(change))
    assert pixel4a.phone.snapshot() != first
    pixel4a.out(su(undo))
    assert pixel4a.phone.snapshot() == first


def test_fixed_performance_mode_pins_a_pixel_6_and_does_nothing_on_a_pixel_4a(pixel4a, plug_in):
    script = f"cmd power set-fixed-performance-mode-enabled true; cat {BIG}/scaling_cur_freq"
    assert plug_in("unrooted").out(script) == "2802000"
    assert pixel4a.out(script) == "652800"


def test_the_battery_settles_at_the_charge_limit(pixel6):
    pixel6.out("echo 70 >/sys/devices/platform/google,charger/charge_stop_level; sleep 36000")
    assert "level: 70\n" in pixel6.out("dumpsys battery")


def test_a_hidden_temperature_can_be_read_nowhere(pixel4a):
    pixel4a.phone.hide_temperature()
    assert "temperature: 0\n" in pixel4a.out("dumpsys battery")
    assert "HAL Ready: false" in pixel4a.out("dumpsys thermalservice")
    assert pixel4a.run("cat /sys/class/power_supply/battery/temp")[0] == 1


def test_a_pin_cannot_be_swiped_away(pixel4a):
    unlock = "input keyevent KEYCODE_WAKEUP; wm dismiss-keyguard; dumpsys trust"
    assert "deviceLocked=0" in pixel4a.out(unlock)
    pixel4a.phone.lock_with_pin()
    assert "deviceLocked=1" in pixel4a.out(unlock)


def test_only_root_reads_the_vendor_s_properties(pixel4a):
    read = "getprop init.svc.vendor.power-hal-aidl; getprop vendor.powerhal.init"
    assert pixel4a.out(read) == ""
    assert pixel4a.out(su(read)) == "running\n1"


class TestWatchdog:
    @pytest.fixture
    def pid(self, pixel4a):
        start = f"setsid sh -c {shlex.quote(WATCHDOG)} </dev/null >/dev/null 2>&1 & echo $!"
        return pixel4a.out(su(f"stop vendor.thermal-engine; {start}"))

    def state_after(self, driver, seconds):
        driver.phone.pass_time(seconds)
        return driver.out(su("getprop init.svc.vendor.thermal-engine"))

    def test_it_fires_once_its_time_is_up(self, pixel4a, pid):
        assert self.state_after(pixel4a, 100) == "stopped"
        pixel4a.out("echo 60 >/sdcard/renew")
        assert self.state_after(pixel4a, 55) == "stopped"
        assert self.state_after(pixel4a, 15) == "running"

    def test_it_fires_when_the_phone_is_hot(self, pixel4a, pid):
        pixel4a.phone.set_temperature(50)
        assert self.state_after(pixel4a, 6) == "running"

    def test_only_root_can_kill_it(self, pixel4a, pid):
        assert "not permitted" in pixel4a.run(f"kill {pid}")[2]
        pixel4a.out(su(f"kill {pid}"))
        assert self.state_after(pixel4a, 200) == "stopped"
