import re
import statistics

import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

APP = "dev.pacegate.chat"
BIG = "/sys/devices/system/cpu/cpufreq/policy6"
START = f"am start -W -a android.intent.action.MAIN -p {APP}"
RUNNER = f"{APP}.test/androidx.test.runner.AndroidJUnitRunner"
INSTRUMENT = f"am instrument -w -r -e class {APP}.ChatTest#open_chat {RUNNER}"
QUIET_HAL = "setprop vendor.powerhal.init 0; setprop ctl.restart vendor.power-hal-aidl"
LOCK = "for p in /sys/devices/system/cpu/cpufreq/*; do echo performance >$p/scaling_governor; done"


def cold_starts_ms(driver, count):
    output = driver.out(f"am force-stop {APP}; {START}\n" * count)
    return [int(total) for total in re.findall(r"TotalTime: (\d+)", output)]


@pytest.fixture
def with_app(pixel6, app_folder):
    assert "Success" in pixel6.install(app_folder() / "app.apk")
    return pixel6


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({}, "VERSION_DOWNGRADE"),
        ({"version_code": 2, "key": "other"}, "UPDATE_INCOMPATIBLE"),
        ({"version_code": 2, "key": None}, "NO_CERTIFICATES"),
        ({"min_sdk": 99}, "OLDER_SDK"),
        ({"abis": ("x86_64",)}, "NO_MATCHING_ABIS"),
    ],
)
def test_an_install_that_android_refuses_is_refused(pixel6, app_folder, options, reason):
    pixel6.install(app_folder(version_code=2) / "app.apk")
    assert reason in pixel6.install(app_folder(**options) / "app.apk")


def test_a_base_needs_its_splits_and_uninstalling_leaves_nothing(pixel4a, app_folder):
    first, splits = pixel4a.phone.snapshot(), app_folder(splits=True) / "splits"
    assert "MISSING_SPLIT" in pixel4a.install(splits / "base.apk")
    assert "Success" in pixel4a.install(*splits.iterdir())
    assert len(pixel4a.out(f"pm path {APP}").splitlines()) == 2
    assert pixel4a.adb("uninstall", APP).stdout == b"Success\n"
    assert pixel4a.phone.snapshot() == first


def test_the_launch_state_follows_what_is_left_of_the_app(with_app):
    script = f"{START}; input keyevent HOME; {START}; {START} --activity-clear-task"
    output = with_app.out(f"{script}; am force-stop {APP}; {START}")
    assert re.findall(r"LaunchState: (\w+)", output) == ["COLD", "HOT", "WARM", "COLD"]


def test_a_missing_activity_is_an_error_that_exits_0(with_app):
    status, _, errors = with_app.run(f"am start -W -n {APP}/.Missing")
    assert status == 0
    assert "does not exist" in errors


def test_a_crash_at_start_leaves_a_stack_and_no_process(pixel6, app_folder):
    pixel6.install(app_folder(crash=frozenset({"cold_start"})) / "app.apk")
    assert "TotalTime" not in pixel6.out(START)
    assert pixel6.run(f"pidof {APP}")[0] == 1
    assert b"FATAL EXCEPTION" in pixel6.adb("logcat", "-d", "-b", "crash").stdout
    assert pixel6.out("logcat -c; logcat -d") == ""


def test_the_power_hal_rewrites_limits_at_launch_until_it_is_restarted_unready(with_app):
    limit_then_start = f"echo 1426000 >{BIG}/scaling_max_freq; {START} -S >/dev/null"
    script = f"{limit_then_start}; cat {BIG}/scaling_max_freq"
    assert with_app.out(f"setprop vendor.powerhal.init 0; {script}") == "2802000"
    assert with_app.out(f"{QUIET_HAL}; {script}") == "1426000"
    assert with_app.out(f"setprop vendor.powerhal.init 1; {script}") == "2802000"


def test_compiling_speeds_an_app_up_locking_steadies_it_and_heat_slows_it(with_app):
    interpreted = cold_starts_ms(with_app, 100)
    with_app.out(f"cmd package compile -f -m speed {APP}")
    free = cold_starts_ms(with_app, 100)
    with_app.out(LOCK)
    locked = cold_starts_ms(with_app, 100)
    with_app.phone.set_temperature(55)
    hot = cold_starts_ms(with_app, 10)
    assert statistics.median(interpreted) > 1.2 * statistics.median(free)
    assert statistics.stdev(free) / statistics.mean(free) == pytest.approx(0.06, rel=0.3)
    assert statistics.stdev(locked) / statistics.mean(locked) == pytest.approx(0.025, rel=0.3)
    assert min(hot) > max(locked)


def test_a_seed_fixes_the_durations(shared_lab, plug_in, app_folder):
    def durations(seed):
        driver = plug_in("pixel4a", seed)
        driver.install(app_folder() / "app.apk")
        measured = cold_starts_ms(driver, 5)
        shared_lab.remove(driver.phone)
        return measured

    assert durations(1) == durations(1) != durations(2)


def test_an_instrumentation_needs_to_exist_and_to_share_its_targets_key(with_app, app_folder):
    assert "Unable to find instrumentation info" in with_app.run(INSTRUMENT)[1]
    with_app.install(app_folder(key="other") / "tests.apk")
    assert "does not have a signature matching" in with_app.run(INSTRUMENT)[1]


def test_a_leftover_uiautomator_keeps_tests_from_running(with_app, app_folder):
    with_app.install(app_folder() / "tests.apk")
    with_app.phone.leave_uiautomator_running()
    assert "Process crashed" in with_app.out(INSTRUMENT)
    with_app.out("pkill -f com.wetest.uia2.Mai[n]")
    assert "OK (1 test)" in with_app.out(INSTRUMENT)


def test_a_live_call_is_counted_by_the_firewall_or_else_by_netstats(pixel6, app_folder):
    pixel6.install(app_folder(live_call=frozenset({"cold_start"})) / "app.apk")
    uid = pixel6.out(f"pm list packages -U {APP}").rpartition(":")[2]
    rule = f"OUTPUT -m owner --uid-owner {uid} ! -o lo -j REJECT"
    traffic = f"{START} -S; dumpsys netstats --poll; dumpsys netstats detail"
    assert f"uid={uid}" not in pixel6.out(f"iptables -w -A {rule}; {traffic}")
    assert re.search(r"^ +1 +60 REJECT", pixel6.out("iptables -w -L OUTPUT -v -n -x"), re.M)
    assert f"uid={uid}" in pixel6.out(f"iptables -w -D {rule}; {traffic}")


def test_perfetto_records_the_named_app_until_it_is_killed(with_app):
    config, path = f'buffers {{}} atrace_apps: "{APP}"', "/data/misc/perfetto-traces/t"
    pid = with_app.out(f"echo '{config}' | perfetto --background-wait --txt -c - -o {path}")
    with_app.out(f"{START}; kill {pid}")
    names, events = Trace.FromString(with_app.device.sync.read_bytes(path)).packet
    kinds = [event.print.buf[0] for event in events.ftrace_events.event]
    assert kinds.count("B") == kinds.count("E") > 0
    assert names.process_tree.processes[0].cmdline == [APP]


@pytest.mark.parametrize(("signal", "finished"), [(2, True), (9, False)])
def test_only_an_interrupt_lets_a_recording_finish(pixel4a, signal, finished):
    pid = pixel4a.out("screenrecord /sdcard/a.mp4 >/dev/null 2>&1 & echo $!")
    pixel4a.out(f"sleep 1; kill -{signal} {pid}")
    assert (b"moov" in pixel4a.device.sync.read_bytes("/sdcard/a.mp4")) is finished


def test_a_screenshot_is_a_png_the_size_of_the_screen(pixel4a):
    image = pixel4a.device.screenshot(error_ok=False)
    assert image.size == (1080, 2340)
    assert image.convert("RGB").getpixel((1079, 2339)) == (0, 0, 0)
