"""The server learns from the jobs that end, and tells each lease what it knows."""

import random

import pytest

from analysis.models import Alert
from analysis.stats.gate.round_plans import next_round
from analysis.stats.samples import Measurements, Samples
from devices.virtual.app.build import AppOptions, write_app
from tests.callers import CONDITIONS, PIXEL, measured, phone
from tests.rig import COLD_START


class Main:
    def __init__(self, ci, agent, folder):
        self.ci, self.agent, self.folder, self.random = ci, agent, folder, random.Random(2)
        self.head, self.builds, self.level = 1, 0, 200
        self.ci.send_form("builds/", after=self.build(), commit="c1").raise_for_status()

    def build(self):
        self.builds += 1
        write_app(self.folder / str(self.builds), AppOptions(version_code=self.builds))
        return self.folder / str(self.builds) / "app.apk"

    def lease(self, report=None, **fields):
        place = {"commit": f"c{self.builds + 1}", "base": f"c{self.head}", "branch": "main"}
        suite = "pacegate.toml", COLD_START.encode()
        self.job = self.ci.submit(
            before=None, after=self.build(), **{"suite": suite} | place | fields
        )
        (lease,) = self.agent.poll(report or phone("A")).leases
        return lease

    def run(self, ratio=1.0, report=None, **fields):
        lease = self.lease(report, **fields)
        work = lease.work
        so_far = Measurements(stored=work.stored, baselines=work.baselines)
        while plan := next_round(["cold_start"], so_far, work.policy):
            for side in plan.sides:
                level = self.level * (ratio if side == "after" else 1)
                values = [
                    level * self.random.lognormvariate(0, 0.02) for _ in range(plan.iterations)
                ]
                block = Samples(scenario="cold_start", metric="t", values=values, round=plan.number)
                so_far = so_far.adding(side, (block,))
        self.agent.hand_in(lease, measured(measurements=so_far)).raise_for_status()
        if "pr" not in fields:
            self.head, self.level = self.builds, self.level * ratio
        return work, self.ci.status(self.job)["comparison"]


@pytest.fixture
def main(ci, agent, tmp_path):
    main = Main(ci, agent, tmp_path)
    for _ in range(6):
        main.run()
    return main


def test_a_job_passes_against_the_level_and_a_pull_request_does_not_move_it(main):
    first, comparison = main.run(1.03, pr=1, branch="feature")
    (metric,) = comparison["metrics"]
    assert (comparison["verdict"], metric["rounds"], metric["after"]["n"]) == ("unchanged", 0, 4)
    assert metric["before"]["median"] == pytest.approx(first.baselines[0].level)
    assert "against the level of before on this phone, which rules out" in comparison["sentence"]
    second, comparison = main.run(1.15, pr=2, branch="other")
    assert (second.baselines[0].level, comparison["verdict"]) == (
        first.baselines[0].level,
        "regressed",
    )


def test_a_phone_with_a_level_borrows_the_blocks_of_a_base_that_it_never_ran(main, sweep_after):
    sweep_after(60)
    other = phone("B")
    main.agent.poll(other)
    assert main.run(report=other)[0].stored == ()
    work, comparison = main.run(report=phone("A"))
    assert (bool(work.stored), comparison["metrics"][0]["rounds"]) == (True, 0)


@pytest.mark.one_database
@pytest.mark.parametrize(
    "change",
    [
        {"report": phone("A", profile=PIXEL.model_copy(update={"fingerprint": "patched"}))},
        {"suite": ("pacegate.toml", f"clock_pct = 70\n{COLD_START}".encode())},
    ],
)
def test_a_new_android_or_setting_starts_afresh(main, change):
    work = main.lease(**change).work
    assert (work.stored, any(it.level for it in work.baselines)) == ((), False)


def test_a_pass_against_a_level_is_refused_under_other_conditions(main, settings):
    settings.MAX_ATTEMPTS = 1
    block = Samples(scenario="cold_start", metric="t", values=[200, 201, 199, 200], round=0)
    free = CONDITIONS.model_copy(update={"clocks": "free"})
    main.agent.hand_in(
        main.lease(), measured(measurements=Measurements(after=[block]), conditions=free)
    )
    assert main.ci.status(main.job)["verdict"] == "inconclusive"


@pytest.mark.one_database
def test_creep_that_the_level_follows_is_still_found(main, sweep_after):
    assert {main.run(1.02)[1]["verdict"] for _ in range(12)} == {"unchanged"}
    sweep_after(0)
    assert Alert.objects.filter(kind__in=["creep", "step"], state="open").exists()


def test_an_agent_of_an_earlier_release_is_made_to_measure_for_longer(main):
    work = main.lease(phone("A", profile=PIXEL.model_copy(update={"agent_revision": 0}))).work
    assert (work.stored, work.baselines, work.policy.threshold_pct) == ((), (), 2.5)
