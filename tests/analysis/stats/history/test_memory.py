"""What a series learns, and what that lets a job skip."""

import random

import pytest

from analysis.stats.gate.round_plans import next_round
from analysis.stats.gate.verdicts import compare
from analysis.stats.history.memory import JobContext, baselines_for, learn_from
from analysis.stats.policy import Policy
from analysis.stats.samples import Measurements, Samples


class Lab:
    """One scenario, whose builds are numbered. Each has a true level."""

    def __init__(self, cov=0.03, cold=0, level=100, sd=0):
        self.random, self.cov, self.cold, self.sd = random.Random(4), cov, cold, sd
        self.memories, self.stored, self.levels = {}, {}, [level]
        self.speeds, self.day = {"A": 1.0, "B": 1.3}, 0

    def known(self, phone="A", base=-1):
        build = str(base % len(self.levels))
        return baselines_for(self.memories, "s", build, phone, self.day)

    def run(self, ratio=1.0, phone="A", branch="main", base=-1, shift=0):
        base %= len(self.levels)
        known = self.known(phone, base)
        has_level = any(it.level is not None for it in known)
        stored = [it for by, it in self.stored.get(base, []) if by == phone or has_level]
        so_far, self.plans = Measurements(stored=stored, baselines=known), []
        while plan := next_round(["s"], so_far, Policy()):
            self.plans.append(plan)
            for side in plan.sides:
                level = self.levels[base] * self.speeds[phone] * (ratio if side == "after" else 1)
                values = [
                    level
                    * self.random.lognormvariate(0, self.cov)
                    * (1.3 if plan.warmups["s"] + at < self.cold else 1)
                    + (self.sd and self.random.gauss(0, self.sd))
                    + (shift if side == "after" else 0)
                    for at in range(plan.iterations)
                ]
                block = Samples(scenario="s", metric="m", values=values, round=plan.number)
                so_far = so_far.adding(side, (block,))
        comparison, build = compare(so_far, Policy()), "proposed"
        if branch:
            build = str(len(self.levels))
            self.stored[len(self.levels)] = [(phone, it) for it in so_far.after]
            self.levels.append(self.levels[base] * ratio)
        context = JobContext(phone, self.day, branch, (str(base), build))
        self.memories = learn_from(self.memories, "s", so_far, comparison, context)
        return comparison

    def grow(self, commits, phones="A"):
        return [self.run(phone=phones[at % len(phones)]).verdict for at in range(commits)]

    @property
    def installs(self):
        return sum(len(plan.sides) for plan in self.plans if plan.fresh_install)


@pytest.fixture
def lab():
    lab = Lab()
    assert set(lab.grow(20)) == {"unchanged"}
    return lab


def test_it_learns_the_level_and_the_noise_and_then_passes_on_one_short_block(lab):
    (known,) = lab.known()
    assert (known.level, known.iteration_sd) == (pytest.approx(100, 0.02), pytest.approx(0.03, 0.3))
    (metric,) = lab.run().metrics
    assert [(it.sides, it.warmups, it.iterations) for it in lab.plans] == [
        (("after",), {"s": 1}, 4)
    ]
    assert 0 < metric.detectable_pct < 15


def test_only_paired_rounds_turn_red_and_the_level_then_follows(lab):
    (metric,) = lab.run(1.15).metrics
    assert (metric.verdict, metric.rounds >= 3) == ("regressed", True)
    assert lab.known()[0].level == pytest.approx(115, 0.03)
    assert (lab.run().verdict, lab.installs) == ("unchanged", 1)


def test_a_pull_request_moves_no_level(lab):
    before = lab.known()[0]
    for _ in range(10):
        lab.run(1.08, branch=None)
    assert lab.known()[0].level == before.level


def test_another_branch_has_a_level_of_its_own(lab):
    head, before = len(lab.levels) - 1, lab.known()[0].level
    for _ in range(10):
        lab.run(1.04, branch="feature")
    assert lab.known(base=head)[0].level == before
    assert lab.known()[0].level > 1.3 * before


def test_a_slowdown_just_after_a_gain_is_caught_on_a_phone_that_missed_the_gain(lab):
    lab.grow(10, "AB")
    assert lab.run(0.8, "A").verdict == "improved"
    assert lab.run(1.2, "B", branch=None).verdict == "regressed"


def test_a_request_from_before_a_step_is_not_judged_by_the_level_after_it(lab):
    lab.run(1.3)
    assert lab.known(base=-2)[0].level is None
    assert lab.run(1.2, branch=None, base=-2).verdict == "regressed"


def test_creep_since_a_request_s_base_makes_no_room_for_it(lab):
    base = len(lab.levels) - 1
    for _ in range(12):
        lab.run(1.012)
    assert lab.run(1.15, branch=None, base=base).verdict == "regressed"


@pytest.mark.parametrize("gains", [[0.988] * 12, [0.7], [0.5]])
def test_gains_that_a_phone_missed_neither_hide_a_slowdown_nor_count_as_noise(lab, gains):
    lab.grow(10, "AB")
    for gain in gains:
        lab.run(gain, "A")
    assert lab.run(1.15, "B", branch=None).verdict == "regressed"


def test_other_commits_on_the_same_base_make_no_room_either(lab):
    base = len(lab.levels) - 1
    for ratio in (1.04, 1.07, 1.08, 1.08, 1.08):
        lab.run(ratio, base=base)
    assert lab.run(1.15, branch=None, base=base).verdict == "regressed"


def test_each_phone_has_its_own_level_and_needs_no_install_of_before(lab):
    lab.grow(10, "AB")
    assert lab.known("B")[0].level == pytest.approx(130, 0.03)
    assert (lab.run(phone="A").verdict, lab.installs) == ("unchanged", 1)


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_phone_that_was_slow_for_a_while_hides_no_slowdown_once_it_recovers(lab, jobs):
    lab.speeds["A"] = 1.2
    assert set(lab.grow(jobs)) == {"unchanged"}
    lab.speeds["A"] = 1.0
    assert lab.run(1.2).verdict == "regressed"


def test_an_old_level_passes_nothing(lab):
    lab.day = 400
    assert (lab.run().verdict, lab.installs > 1) == ("unchanged", True)


@pytest.mark.parametrize("cold", [0, 2, 3])
def test_it_learns_how_many_warm_ups_it_needs(cold):
    lab = Lab(cold=cold)
    assert set(lab.grow(40)) == {"unchanged"}
    assert lab.known()[0].warmups == max(cold, 1)


def test_it_notices_that_it_has_turned_noisy(lab):
    lab.cov = 0.12
    assert "regressed" not in lab.grow(40)
    assert lab.known()[0].iteration_sd > 0.08


def test_a_series_below_zero_is_screened_and_gated_too():
    lab = Lab(level=-12)
    lab.grow(12)
    assert (lab.run().verdict, lab.installs) == ("unchanged", 1)
    assert lab.run(0.7).verdict == "regressed"


def test_a_count_that_stays_at_zero_is_screened():
    lab = Lab(level=0)
    lab.grow(12)
    assert (lab.run().verdict, lab.installs) == ("unchanged", 1)
    assert lab.run(shift=1, branch=None).verdict == "regressed"


def test_the_noise_of_a_series_that_swings_about_zero_is_not_multiplied():
    lab = Lab(level=0.05, sd=1)
    lab.grow(12)
    assert {lab.run(shift=3, branch=None).verdict for _ in range(30)} == {"regressed"}
