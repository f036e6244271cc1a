"""Output in the shapes that real phones print, which a virtual phone is too tidy to show."""

import pytest

from analysis.errors import BadInput
from devices.android.adb_server import choose_phone, parse_listing
from devices.android.apps.dialogs import find_button
from devices.android.apps.launch import parse_launch, parse_memory
from devices.android.apps.logs import anr_report, crash_stack
from devices.android.controls.clocks import pinned_speed
from devices.android.controls.network_guard import parse_rejected_packets, parse_sent_packets
from devices.android.vitals import parse_battery, parse_battery_health, parse_thermal

LISTING = (
    "A\tno permissions (missing udev rules? user is in the plugdev group); see [device.html]\n"
    "B\tunauthorized\nC\tdevice\nC\tdevice\nD\trecovery\n192.0.2.1:5555\tdevice\n"
)


def test_each_unusable_phone_is_listed_with_its_own_fix():
    problems = {phone.serial: phone.problem for phone in parse_listing(LISTING)}
    assert "udev" in problems["A"]
    assert "USB debugging prompt" in problems["B"]
    assert "2 phones share this serial" in problems["C"]
    assert "'recovery'" in problems["D"]
    assert choose_phone(parse_listing(LISTING), None) == "192.0.2.1:5555"


@pytest.mark.parametrize(
    ("listing", "serial", "message"),
    [
        ("", None, "No phone is connected"),
        (LISTING, "B", "Always allow"),
        (LISTING, "Z", "lists A"),
    ],
)
def test_choosing_a_phone_that_is_not_there_says_why(listing, serial, message):
    with pytest.raises(BadInput, match=message):
        choose_phone(parse_listing(listing), serial)


def test_the_pinned_speed_is_the_lowest_at_or_above_the_share():
    speeds = [1804800, 300000, 768000, 1017600]
    assert [pinned_speed(speeds, 1804800, pct) for pct in (10, 50, 100)] == [
        300000,
        1017600,
        1804800,
    ]
    assert pinned_speed(speeds, 2000000, 100) == 1804800


def test_the_battery_s_first_values_win_and_faked_ones_count_for_nothing():
    dump = "  level: 120\n  scale: 200\n  temperature: 312\nVendor:\n  level: 3\n"
    assert parse_battery(dump) == (60, 31.2)
    assert parse_battery("  (UPDATES STOPPED -- use 'reset' to restart)\n" + dump) == (None, None)


def test_only_current_skin_and_battery_sensors_are_temperatures():
    def sensor(value, kind):
        return f"\tTemperature{{mValue={value}, mType={kind}, mName=x, mStatus=0}}\n"

    cached = "Thermal Status: 2\nCached temperatures:\n" + sensor(55.0, 3)
    current = (
        sensor(80.5, 0) + sensor(0.0, 3) + sensor(33.25, 3) + sensor(31.0, 2) + sensor(90.0, 8)
    )
    thermal = parse_thermal(f"{cached}Current temperatures from HAL:\n{current}")
    assert (thermal.status, thermal.celsius) == (2, (33.25, 31.0))
    assert parse_thermal(cached + "HAL Ready: false\n").celsius == ()


def test_a_launch_is_judged_by_its_text():
    slow = parse_launch("Status: timeout\nLaunchState: UNKNOWN (-1)\nWaitTime: 10021\nComplete")
    assert (slow.error, slow.state, slow.total_ms, slow.wait_ms) == (None, "UNKNOWN", None, 10021)
    missing = parse_launch(
        "Starting: Intent { }\nError type 3\nError: Activity class {a/b} is gone"
    )
    assert missing.error == "Activity class {a/b} is gone"
    assert parse_launch("Starting: Intent { }").error == "Android gave no status"


@pytest.mark.parametrize("total", ["TOTAL:    72500      TOTAL SWAP PSS: 9", "TOTAL PSS:    72500"])
def test_memory_is_read_from_old_and_new_summaries(total):
    dump = f"        TOTAL    99999    1\n App Summary\n   Java Heap:     8100     9000\n   {total}"
    assert parse_memory(dump) == {"memory_pss": 72500, "memory_java_heap": 8100}


def test_traffic_counts_the_uid_s_untagged_rows_once():
    def row(uid, tag, sent):
        heading = f"  ident=[{{type=1}}] uid={uid} set=DEFAULT tag={tag}"
        return f"{heading}\n    st=1 rb=9 rp=9 tb=9 tp={sent}\n"

    dump = "UID stats:\n" + row(10201, "0x0", 3) + row(102010, "0x0", 50) + row(10201, "0x0", 4)
    assert parse_sent_packets(dump + "UID tag stats:\n" + row(10201, "0x42", 3), 10201) == 7
    listing = "Chain x\n pkts bytes target\n   12  720 REJECT  all  --  *  !lo  0.0.0.0/0\n"
    assert parse_rejected_packets(listing) == 12


def test_another_app_s_crash_is_not_ours():
    def log(pid, tag, *lines):
        return "".join(f"01-02 03:04:05.678  {pid}  {pid} E {tag}: {line}\n" for line in lines)

    other = log(7, "AndroidRuntime", "FATAL EXCEPTION: main", "Process: a.app.two, PID: 7", "Boom")
    ours = log(8, "AndroidRuntime", "FATAL EXCEPTION: main", "Process: a.app:sync, PID: 8", "Bang")
    native = log(9, "DEBUG   ", "pid: 9, name: main  >>> a.app <<<", "signal 11 (SIGSEGV)")
    assert crash_stack(other, "a.app") is None
    assert crash_stack(other + ours, "a.app").endswith("Bang")
    assert "SIGSEGV" in crash_stack(native, "a.app")
    assert anr_report(log(1, "ActivityManager", "ANR in a.app.two"), "a.app") is None


def test_a_dialog_is_declined_and_nothing_is_ever_granted():
    def screen(*labels):
        nodes = (
            f'<node text="{label}" clickable="true" bounds="[0,{n}00][100,{n}50]"/>'
            for n, label in enumerate(labels, 1)
        )
        return f"<hierarchy>{''.join(nodes)}</hierarchy>"

    assert find_button(screen("OK", "No thanks")) == ("No thanks", 50, 225)
    assert find_button(screen("Deny", "Grant", "Allow")) is None
    vpn_request = screen("OK").replace("<node", '<node package="com.android.vpndialogs"')
    assert find_button(vpn_request) is None


@pytest.mark.parametrize(("code", "health"), [(1, None), (2, "good"), (4, "dead"), (99, None)])
def test_a_battery_s_health_is_named_as_android_names_it(code, health):
    assert parse_battery_health(f"  status: 2\n  health: {code}\n  present: true\n") == health


def test_a_vendor_s_own_anr_report_and_a_dotted_process_are_the_app_s():
    at = "01-02 03:04:05.678901   617   661"
    assert anr_report(f"{at} I AnrManager: ANR in a.app (a.app/.Main), time=5\n", "a.app")
    assert anr_report(f"{at} E ANRManager: ANR in a.app, time=5\n", "a.app")
    assert anr_report(f"{at} I ActivityManager: Skipping duplicate ANR in a.app\n", "a.app") is None
    assert crash_stack(f"{at} E AndroidRuntime: Process: a.app:push.core, PID: 617\n", "a.app")


@pytest.mark.parametrize(("tenths", "health"), [(215, None), (520, "overheat"), (0, "overheat")])
def test_a_cool_battery_that_only_holds_its_charge_is_not_overheating(tenths, health):
    dump = f"  status: 4\n  health: 3\n  level: 80\n  temperature: {tenths}\n  Charging state: 4\n"
    assert parse_battery_health(dump) == health


def test_the_thermal_status_is_the_phone_s_and_never_a_faked_one():
    def dump(override, status):
        return (
            f"IsStatusOverride: {override}\nThermal Status: {status}\n"
            "Current temperatures from HAL:\n"
            "\tTemperature{mValue=12.0, mType=8, mName=soc, mStatus=4}\n"
            "\tTemperature{mValue=44.0, mType=3, mName=skin, mStatus=2}\n"
        )

    cases = ("false", 1), ("true", 0), ("true", 5)
    assert [parse_thermal(dump(*case)).status for case in cases] == [1, 2, 2]


@pytest.mark.parametrize(
    ("state", "kind", "cools_cpu"), [(0, 2, False), (10, 2, True), (3, 1, False)]
)
def test_only_a_cpu_s_active_cooling_device_is_throttling(state, kind, cools_cpu):
    dump = f"\tCoolingDevice{{mValue={state}, mType={kind}, mName=x}}\n"
    assert parse_thermal(dump).cools_cpu is cools_cpu


def test_sensors_that_samsung_numbers_one_higher_are_known_by_their_names():
    sensors = (61.0, 2, "TYPE_GPU"), (33.0, 3, "TYPE_BATTERY"), (36.5, 4, "TYPE_SKIN")
    lines = (
        f"\tTemperature{{mValue={c}, mType={n}, mName={it}, mStatus=0}}\n" for c, n, it in sensors
    )
    assert parse_thermal("Current temperatures from HAL:\n" + "".join(lines)).celsius == (
        33.0,
        36.5,
    )
