"""A phone that refuses or undoes a step is still measured, and is given back unpinned."""

import json
from contextlib import ExitStack
from dataclasses import replace
from itertools import pairwise

import pytest

from devices.agent.stability.charge_limit import ChargeWatch
from devices.agent.stability.health_monitor import HealthMonitor
from devices.agent.stability.safety import Safety
from devices.agent.stability.stabiliser import Stabiliser
from devices.android.journal import Journal, Undo
from devices.android.session import boot_id, journal_path, phone_session, restore_leftovers
from devices.android.vitals import parse_free_memory_mb, parse_free_storage_mb
from devices.protocol.faults import ConditionsChanged, LabFault
from devices.protocol.messages import Vitals
from devices.virtual.faults import PhoneFault
from devices.virtual.system.files import Attribute, File
from tests.rig import COLD_START, scenario, verdict_of

BIG = "/sys/devices/system/cpu/cpufreq/policy6"
GPU = "/sys/class/kgsl/kgsl-3d0"
THERMAL = "property init.svc.vendor.thermal-engine"
SECOND_NS = 10**9


@pytest.fixture
def steadied(rig):
    """Stabilises a phone, which is given back when the test ends or calls `.close()`."""
    with ExitStack() as stack:

        def stabilise(virtual):
            phone = rig.drive(virtual)
            stabiliser = Stabiliser(
                phone, stack.enter_context(phone_session(phone, rig.home)), Safety()
            )
            stabiliser.stabilise(50)
            return stabiliser

        stabilise.close = stack.close
        yield stabilise


def block(stabiliser, virtual, meanwhile=lambda: None):
    stabiliser.begin_block(is_sampled=True)
    meanwhile()
    virtual.pass_time(10)
    return stabiliser.end_block(is_sampled=True)


def limits(virtual):
    state = virtual.snapshot()
    return [int(state[f"{BIG}/scaling_{end}_freq"]) for end in ("min", "max")]


def mount(virtual, path, node):
    virtual._android.files.mount(path, node)


def test_clocks_that_will_not_stay_locked_are_freed_and_no_locked_sample_is_kept(rig):
    phone = rig.lab.add("pixel4a")
    first = phone.snapshot()
    steps, thermal = [], []

    def rewrite_the_limits_in_the_second_block(step, done_pct):
        if step == "Round 1, after: search" and step not in steps:
            for command in (1, 2, 3):
                phone.inject(
                    PhoneFault.POWER_HAL_RESET, at_command=command, matching="TestOutputDir"
                )
        steps.append(step)
        thermal.append(phone.snapshot()[THERMAL])

    with rig.inputs(scenario("search"), after={"slow": {"search": 25}}) as inputs:
        result = rig.attempt(rig.drive(phone), inputs, show=rewrite_the_limits_in_the_second_block)
        comparison = verdict_of(result, inputs.work)
    conditions = result.conditions
    assert (conditions.clocks, conditions.refused) == ("free", ("cpu clocks",))
    assert comparison.verdict == "regressed"
    assert comparison.metrics[0].change_pct == pytest.approx(25, abs=8)
    assert any("without these steps: cpu clocks" in it for it in comparison.warnings)
    blocks = map(json.loads, (rig.evidence / "blocks.jsonl").read_text().splitlines())
    assert [it["counted"] for it in blocks][:5] == [False] * 4 + [True]
    assert conditions.discarded_blocks >= 4
    assert ("stopped" in thermal, thermal[-1]) == (True, "running")
    assert phone.snapshot() == first


def test_a_gpu_lock_that_keeps_slipping_is_given_up_alone(rig, steadied):
    phone = rig.lab.add("pixel4a")
    stabiliser = steadied(phone)

    def boost():
        rig.drive(phone).run(f"echo 0 >{GPU}/max_pwrlevel", root=True)

    assert not any(block(stabiliser, phone, boost) for _ in range(2))
    with pytest.raises(ConditionsChanged):
        block(stabiliser, phone, boost)
    assert (stabiliser.clocks, stabiliser.outcomes.refused) == ("locked", ["gpu clock"])
    assert block(stabiliser, phone, boost)


def test_a_boost_that_is_over_before_the_block_ends_still_spoils_it(rig, steadied):
    phone = rig.lab.add("qualcomm")
    stabiliser = steadied(phone)
    pinned = limits(phone)
    big = phone._android.clusters[-1]
    assert not block(stabiliser, phone, lambda: setattr(big, "boost_left_ns", 2 * SECOND_NS))
    assert limits(phone) == pinned
    assert block(stabiliser, phone)


@pytest.mark.parametrize("statistics", ["missing", "stale"])
def test_without_usable_statistics_the_limits_judge_a_lock(rig, steadied, statistics):
    phone = rig.lab.add("pixel4a")
    stale = Attribute(lambda: f"300000 {phone._android.kernel.now_ns // 10**7}\n1209600 0")
    mount(phone, f"{BIG}/stats/time_in_state", stale if statistics == "stale" else File())
    stabiliser = steadied(phone)
    assert block(stabiliser, phone)
    assert not block(stabiliser, phone, lambda: phone.inject(PhoneFault.POWER_HAL_RESET))


def test_a_cluster_that_lists_its_speeds_only_in_its_statistics_is_pinned(rig, steadied):
    phone = rig.lab.add("pixel4a")
    mount(phone, f"{BIG}/scaling_available_frequencies", File())
    assert (steadied(phone).clocks, limits(phone)) == ("locked", [1209600, 1209600])


def test_the_gpu_is_pinned_by_its_own_levels_though_devfreq_lists_more(rig, steadied):
    phone = rig.lab.add("pixel4a")
    megahertz = (100, 180, 267, 355, 430, 565, 650, 700, 750, 800)
    listed = " ".join(f"{mhz}000000" for mhz in megahertz)
    mount(phone, f"{GPU}/devfreq/available_frequencies", File(content=listed.encode()))
    assert steadied(phone).outcomes.words["gpu clock"] == "pinned at 355 MHz"


def test_a_low_floor_that_passes_within_seconds_was_a_boost(rig, steadied):
    phone = rig.lab.add("qualcomm")
    big = phone._android.clusters[-1]
    big.spec, big.boost_left_ns = replace(big.spec, launch_boost_khz=1094400), 4 * SECOND_NS
    steadied(phone)
    steadied.close()
    assert limits(phone) == [652800, 2208000]


def test_without_a_watchdog_thermal_control_is_left_on_and_the_clocks_free(rig, steadied):
    phone = rig.lab.add("pixel4a")
    phone.remove_program("setsid")
    stabiliser = steadied(phone)
    assert (stabiliser.clocks, phone.snapshot()[THERMAL]) == ("free", "running")
    assert "watchdog" in stabiliser.outcomes.words["cpu clocks"]


@pytest.mark.parametrize(
    ("found", "given_back"),
    [
        ((652800, 2208000), [652800, 2208000]),
        ((2208000, 2208000), [300000, 2208000]),
        ((1209600, 1209600), [300000, 2208000]),
        ((652800, 1555200), [652800, 2208000]),
    ],
    ids=["the vendor's floor", "boosted", "as if pinned", "capped"],
)
def test_a_boost_or_a_cap_is_never_restored(rig, steadied, found, given_back):
    phone = rig.lab.add("qualcomm")
    big = phone._android.clusters[-1]
    big.min_khz, big.max_khz = found
    steadied(phone)
    steadied.close()
    assert limits(phone) == given_back


def test_a_phone_that_is_throttled_when_it_is_given_back_counts_as_restored(rig, steadied):
    phone = rig.lab.add("tensor")
    first = phone.snapshot()
    steadied(phone)
    phone.set_temperature(40)
    steadied.close()
    assert limits(phone)[1] < 1426000
    phone.heal()
    assert phone.snapshot() == first


@pytest.mark.parametrize(
    ("saved", "floor_khz"), [("652800 2208000", 652800), ("1555200 1555200", 300000)]
)
def test_the_limits_that_an_earlier_release_saved_are_restored_without_boost_or_cap(
    rig, saved, floor_khz
):
    virtual = rig.lab.add("qualcomm")
    phone, big = rig.drive(virtual), virtual._android.clusters[-1]
    big.min_khz = big.max_khz = 1209600
    (low, high), paths = saved.split(), (f"{BIG}/scaling_min_freq", f"{BIG}/scaling_max_freq")
    undo = Undo(
        step="cpu clocks",
        script=f"echo {low} >{paths[0]}; echo {high} >{paths[1]}; echo {low} >{paths[0]}",
        read=f"echo $(cat {paths[0]} {paths[1]})",
        original=saved,
        root=True,
        ends_with_reboot=True,
    )
    Journal.begin(journal_path(rig.home, phone), boot_id(phone)).record([undo])
    assert restore_leftovers(phone, rig.home) == "all"
    assert limits(virtual) == [floor_khz, 2208000]


@pytest.mark.parametrize("model", ["tensor", "tensor-unrooted"])
def test_a_throttled_block_is_repeated_from_cooler_though_the_status_says_none(
    rig, steadied, model
):
    phone = rig.lab.add(model)
    phone.set_temperature(36.5)
    stabiliser = steadied(phone)
    assert not block(stabiliser, phone, lambda: phone.set_temperature(38.9))
    assert block(stabiliser, phone)
    assert stabiliser.monitor.history[-1].temperature_c < 34.5
    assert stabiliser.outcomes.refused == []


def test_a_phone_that_is_throttled_even_at_rest_is_measured_and_says_so(rig):
    phone = rig.lab.add("tensor-unrooted")
    phone._android.battery.ambient_c = 37.2
    phone.set_temperature(37.2)
    comparison = rig.judge(phone, scenario("search"), after={"slow": {"search": 60}})
    assert (comparison.verdict, comparison.conditions[0].refused) == ("regressed", ("cooling",))


def test_a_cap_is_throttling_only_if_the_phone_lacks_it_when_cool(rig):
    phone = rig.lab.add("unrooted")
    big = phone._android.clusters[-1]
    monitor = HealthMonitor(rig.drive(phone), Safety(), lambda _: None)
    throttled = []
    for big.max_khz, skin_c in ((2401000, 30), (2401000, 37), (1826000, 37)):
        phone.set_temperature(skin_c)
        monitor.check()
        throttled.append(monitor.is_throttled)
    assert throttled == [False, False, True]


def test_a_lost_temperature_stops_nothing_while_thermal_control_runs(rig, steadied):
    phone = rig.lab.add("unrooted")
    assert block(steadied(phone), phone, phone.hide_temperature)


def test_a_screen_that_stays_off_stops_the_job(rig, steadied):
    phone = rig.lab.add("unrooted")
    phone._android.screen.awake = False
    phone.remove_program("input")
    with pytest.raises(LabFault, match="stays off"):
        steadied(phone)


def test_each_cold_start_without_root_drops_the_page_cache(rig):
    phone = rig.lab.add("unrooted")
    assert rig.judge(phone, 'record = "never"\n' + COLD_START).conditions[0].drops_page_cache
    steps = [it for it in phone.commands if "am start" in it or "setprop perf.drop_caches 3" in it]
    assert len(steps) > 10
    assert all("setprop" in earlier for earlier, later in pairwise(steps) if "am start" in later)


def test_a_page_cache_that_cannot_be_dropped_is_recorded(rig, steadied):
    phone = rig.lab.add("unrooted")
    phone.remove_program("setprop")
    assert not steadied(phone).drops_page_cache


@pytest.mark.parametrize(
    ("hourly_pct", "breaches"),
    [
        ([70, 80, 81, 75, 80, 82] * 3, []),
        ([100, 99, 97, 95, 95, 93, 90, 88], []),
        ([70, 100, 100], ["has risen from 70% to 100%"]),
        ([90, 88, 95], ["has risen from 88% to 95%"]),
        ([100] * 8, ["has stayed at 100% for 6 hours"]),
    ],
)
def test_a_charge_limit_is_judged_by_what_the_battery_does(hourly_pct, breaches):
    watch = ChargeWatch(80)
    others = {"temperature_c": 30, "memory_free_mb": 1, "storage_free_mb": 1}
    found = [
        watch.breach(Vitals(uptime_s=3600 * hour, battery_pct=pct, **others))
        for hour, pct in enumerate(hourly_pct)
    ]
    assert [it.split("the battery ")[1].split(".")[0] for it in found if it] == breaches


def test_a_phone_that_does_not_tell_its_free_storage_is_measured(rig):
    phone = rig.lab.add("pixel6")
    phone.remove_program("df")
    assert rig.judge(phone, scenario("search")).verdict == "unchanged"


def test_figures_that_cannot_be_read_are_unknown():
    assert parse_free_memory_mb("MemTotal: 2046172 kB\nMemFree: 205584 kB") is None
    assert parse_free_storage_mb("Filesystem 1K-blocks Used Available Use% Mounted on") is None
