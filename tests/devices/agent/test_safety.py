from threading import Event

import pytest

from devices.agent.stability.health_monitor import HealthMonitor
from devices.agent.stability.safety import Safety
from devices.android.adb import Deadlines
from devices.android.journal import Journal
from devices.android.session import (
    NotRestored,
    exclusive,
    journal_path,
    phone_session,
    restore_leftovers,
)
from devices.protocol.faults import LabFault, Stopped, Unavailable
from devices.virtual.faults import PhoneFault
from tests.rig import scenario, verdict_of

SUITE = scenario("search")
THERMAL = "property init.svc.vendor.thermal-engine"
BIG_CLUSTER = "/sys/devices/system/cpu/cpufreq/policy6"
MEASURING = "Round 1, after: search"


@pytest.fixture
def phone(rig):
    return rig.lab.add("pixel4a")


def run(rig, phone, *, when_measuring=lambda: None, suite=SUITE, safety=None, **drive):
    def show(step, done_pct):
        if step == MEASURING:
            when_measuring()

    with rig.inputs(suite) as inputs:
        result = rig.attempt(rig.drive(phone, **drive), inputs, safety, show)
        return verdict_of(result, inputs.work)


def state_while_measuring(rig, phone, **options):
    seen = {}
    comparison = run(rig, phone, when_measuring=lambda: seen.update(phone.snapshot()), **options)
    return seen, comparison.conditions[0]


def test_clocks_are_pinned_and_the_daemons_stopped_while_measuring(rig, phone):
    state, conditions = state_while_measuring(rig, phone)
    limits = [state[f"{BIG_CLUSTER}/scaling_{end}_freq"] for end in ("min", "max")]
    assert limits == ["1209600", "1209600"]
    assert (state[THERMAL], state["power HAL active"]) == ("stopped", "False")
    assert state["setting global window_animation_scale"] == "0"
    assert state["setting global zen_mode"] == "2"
    assert conditions.steps["cpu clocks"] == "pinned at 1017 / 1209 MHz"
    assert conditions.steps["gpu clock"] == "pinned at 355 MHz"


def test_the_suite_sets_the_share_of_the_top_speed(rig, phone):
    state, _ = state_while_measuring(rig, phone, suite="clock_pct = 80\n" + SUITE)
    assert state[f"{BIG_CLUSTER}/scaling_min_freq"] == "1843200"


def test_without_root_the_result_says_free_clocks(rig):
    state, conditions = state_while_measuring(rig, rig.lab.add("unrooted"))
    assert state["fixed performance mode"] == "True"
    assert (conditions.clocks, conditions.steps["cpu clocks"]) == ("free", "free: no root")


def test_thermal_control_stays_on_when_the_temperature_cannot_be_read(rig, phone):
    phone.hide_temperature()
    state, conditions = state_while_measuring(rig, phone)
    assert state[THERMAL] == "running"
    assert "cannot be read" in conditions.steps["thermal control"]


def test_losing_the_temperature_midway_ends_the_attempt(rig, phone):
    with pytest.raises(LabFault, match="can no longer be read"):
        run(rig, phone, when_measuring=phone.hide_temperature)
    assert phone.snapshot()[THERMAL] == "running"


def test_a_temperature_that_came_late_is_missed_when_it_goes(rig, phone):
    phone.hide_temperature()
    monitor = HealthMonitor(rig.drive(phone), Safety(), lambda _: None)
    phone.heal()
    monitor.check()
    assert monitor.can_read_temperature
    monitor.replaces_thermal_control = True
    phone.hide_temperature()
    with pytest.raises(LabFault, match="can no longer be read"):
        monitor.check()


def test_a_warm_phone_cools_before_anything_is_changed(rig, phone):
    phone.set_temperature(44)
    assert run(rig, phone).verdict == "unchanged"
    commands = phone.commands
    first_change = next(n for n, command in enumerate(commands) if "settings put" in command)
    assert any("sleep 15" in command for command in commands[:first_change])


def test_a_phone_that_never_cools_is_given_up_on(rig, phone):
    with pytest.raises(LabFault, match="did not cool to 20 °C"):
        run(rig, phone, safety=Safety(cool_to_c=20))


def test_overheating_aborts_and_restores(rig, phone):
    first = phone.snapshot()
    with pytest.raises(LabFault, match=r"reached 5\d\.\d °C"):
        run(rig, phone, when_measuring=lambda: phone.inject(PhoneFault.OVERHEAT))
    phone.heal()
    assert phone.snapshot() == first


def test_a_low_battery_is_refused_with_the_fix(rig, phone):
    phone.set_battery(10)
    with pytest.raises(LabFault, match=r"under 25%\. Let it charge"):
        run(rig, phone)


def test_a_locked_screen_is_refused_with_the_fix(rig, phone):
    phone.lock_with_pin()
    with pytest.raises(LabFault, match="remove its screen lock"):
        run(rig, phone)


def test_a_leftover_uiautomator_is_stopped_before_the_tests(rig, phone):
    phone.leave_uiautomator_running()
    assert run(rig, phone).verdict == "unchanged"


def test_a_block_that_lost_its_locks_is_thrown_away_and_counted(rig, phone):
    def reset_the_limits():
        phone.inject(PhoneFault.POWER_HAL_RESET, matching="TestOutputDir")

    comparison = run(rig, phone, when_measuring=reset_the_limits)
    assert comparison.conditions[0].discarded_blocks == 1
    assert comparison.verdict == "unchanged"
    assert comparison.metrics[0].after.n == comparison.metrics[0].before.n


def test_a_test_that_hangs_twice_is_the_test_s_fault(rig, phone):
    def hang_twice():
        for command in (1, 2):
            phone.inject(PhoneFault.HANG, at_command=command, matching="am instrument")

    comparison = run(rig, phone, when_measuring=hang_twice, suite=SUITE + "timeout_s = 1\n")
    assert [(f.side, f.kind) for f in comparison.failures] == [("after", "timeout")]


def test_a_stop_restores_the_phone(rig, phone):
    first, stop = phone.snapshot(), Event()
    with pytest.raises(Stopped):
        run(rig, phone, when_measuring=stop.set, stop=stop)
    assert phone.snapshot() == first


def test_the_watchdog_restores_thermal_control_when_the_host_vanishes(rig, phone):
    first = phone.snapshot()
    with pytest.raises(NotRestored, match="pacegate device restore"):
        run(rig, phone, when_measuring=lambda: phone.inject(PhoneFault.UNPLUG))
    assert phone.snapshot()[THERMAL] == "stopped"
    phone.pass_time(Deadlines().command_s + 130)
    state = phone.snapshot()
    assert state[THERMAL] == "running"
    assert {key: state[key] for key in first if key.startswith("/sys")} == {
        key: value for key, value in first.items() if key.startswith("/sys")
    }


def test_the_watchdog_does_not_wait_for_the_host_when_the_phone_overheats(rig, phone):
    with pytest.raises(NotRestored):
        run(rig, phone, when_measuring=lambda: phone.inject(PhoneFault.UNPLUG))
    phone.inject(PhoneFault.OVERHEAT)
    phone.pass_time(6)
    assert phone.snapshot()[THERMAL] == "running"


def test_the_watchdog_restores_thermal_control_when_root_is_taken_away(rig, phone):
    with pytest.raises(NotRestored):
        run(rig, phone, when_measuring=lambda: phone.inject(PhoneFault.ROOT_DENIED))
    assert phone.snapshot()[THERMAL] == "running"


def test_what_needs_no_root_is_removed_when_root_is_taken_away(rig):
    def deny_root(step, _):
        if step == MEASURING:
            phone.inject(PhoneFault.ROOT_DENIED)

    phone = rig.lab.add("samsung")
    first = phone.snapshot()
    with rig.inputs(SUITE, mocks=True) as inputs, pytest.raises(NotRestored):
        rig.attempt(rig.drive(phone), inputs, show=deny_root)
    left = phone.snapshot().keys() - first.keys()
    assert [key for key in left if "reverse" in key or key.endswith(".apk")] == []


def test_a_restore_without_root_forgets_nothing_that_needs_root(rig, phone):
    first = phone.snapshot()
    with pytest.raises(NotRestored):
        run(rig, phone, when_measuring=lambda: phone.inject(PhoneFault.ROOT_DENIED))
    with pytest.raises(NotRestored):
        restore_leftovers(rig.drive(phone), rig.home)
    phone.heal()
    restore_leftovers(rig.drive(phone), rig.home)
    assert phone.snapshot() == first


def test_a_watchdog_that_has_died_is_started_again(rig, phone):
    alive = {}

    def kill_and_watch(step, done_pct):
        if step == "Round 1, before: search":
            rig.drive(phone).run("pkill -f 'pacegate-watchdo[g]'", root=True)
        alive[step] = any("pacegate-watchdog" in key for key in phone.snapshot())

    with rig.inputs(SUITE) as inputs:
        rig.attempt(rig.drive(phone), inputs, show=kill_and_watch)
    assert (alive["Round 1, before: search"], alive[MEASURING]) == (False, True)


def test_jetpack_s_hang_on_magisk_is_the_lab_s_fault(rig, phone):
    device = rig.client.device(phone.serial)
    phone.inject(PhoneFault.HANG, matching="am instrument")
    with device.shell("su root id", stream=True), pytest.raises(LabFault, match="Magisk's su"):
        run(rig, phone, suite=SUITE + "timeout_s = 1\n")


def abandon(rig, phone):
    """Leaves it as a killed process would: thermal control off, and the watchdog waiting."""
    with pytest.raises(NotRestored):
        run(rig, phone, when_measuring=lambda: phone.inject(PhoneFault.UNPLUG))
    phone.heal()


def test_a_host_with_no_journal_never_takes_stopped_thermal_control_for_the_original(rig, phone):
    abandon(rig, phone)
    assert restore_leftovers(rig.drive(phone), rig.folder / "another-home") == "clocks"
    assert phone.snapshot()[THERMAL] == "running"


def test_an_old_journal_never_disarms_the_watchdog_of_another_home(rig, phone):
    driven, home = rig.drive(phone), rig.folder / "another-home"
    Journal.begin(journal_path(home, driven), "an earlier boot")
    abandon(rig, phone)
    restore_leftovers(driven, home)
    assert phone.snapshot()[THERMAL] == "running"


def test_a_watchdog_of_another_home_that_cannot_be_fired_is_left_to_its_work(rig, phone):
    abandon(rig, phone)
    phone.pass_time(6)  # It has taken its last heartbeat, so the next needs a new file.
    phone.inject(PhoneFault.FULL_STORAGE)
    with (
        pytest.raises(NotRestored, match="Reboot the phone"),
        phone_session(rig.drive(phone), rig.folder / "another-home"),
    ):
        pass
    phone.pass_time(Deadlines().command_s + 130)
    assert phone.snapshot()[THERMAL] == "running"


def test_a_boot_id_that_cannot_be_read_is_not_taken_for_a_reboot(rig, phone):
    first = phone.snapshot()

    def hide_the_boot_id(step, done_pct):
        if step == "Restoring the phone":
            rig.drive(phone).run("chmod 000 /proc/sys/kernel/random/boot_id", root=True)

    with rig.inputs(SUITE) as inputs:
        rig.attempt(rig.drive(phone), inputs, show=hide_the_boot_id)
    assert phone.snapshot() == first


def test_two_drivers_never_hold_one_phone(rig, phone):
    with (
        phone_session(rig.drive(phone), rig.home),
        pytest.raises(Unavailable, match="Another Pacegate process"),
        exclusive(rig.drive(phone), rig.folder / "another-home", wait_s=0),
    ):
        pass


def test_nothing_is_changed_when_the_journal_cannot_be_written(rig, phone):
    rig.home.write_text("a file, where a folder is needed")
    first = phone.snapshot()
    with pytest.raises(LabFault, match="journal"):
        run(rig, phone)
    assert phone.snapshot() == first
