"""Measures round after round, until the rule has seen enough of every scenario."""

from collections.abc import Callable
from contextlib import suppress

from analysis.stats.comparison import Conditions, Failure, FailureKind, Unjudged
from analysis.stats.gate.round_plans import RoundPlan, next_round
from analysis.stats.gate.verdicts import compare
from analysis.stats.samples import Measurements, Side
from devices.agent.measurement.block_runner import BlockRunner
from devices.agent.measurement.scenarios import (
    default_scenarios,
    explain_missing,
    is_listed,
)
from devices.agent.measurement.validator import BlockFailed
from devices.protocol.faults import JobFault, LabFault
from devices.protocol.messages import KeyConditions
from devices.suite.schema import ScenarioSpec

ShowProgress = Callable[[str, int], None]

# Nobody knows how many rounds a job will take, but most scenarios end in the first.
_DONE_PCT_BY_ROUND = (5, 55, 72, 84, 90, 94, 96, 97)


class Rounds:
    def __init__(
        self, blocks: BlockRunner, show: ShowProgress, conditions: Callable[[], Conditions]
    ) -> None:
        self._blocks = blocks
        self._work = blocks.work
        self._show = show
        self._conditions = conditions
        self._tests: dict[str | None, list[str]] = {}
        self._scenarios: dict[str, ScenarioSpec] = {}
        self.measurements = Measurements()
        self.failures: list[Failure] = []
        self.unjudged: list[Unjudged] = []
        self.durations_s: dict[str, float] = {}

    def measure(self) -> None:
        try:
            self._scenarios = self._choose_scenarios()
            self.measurements = self._what_is_known()
            index = 0
            while plan := next_round(list(self._scenarios), self.measurements, self._work.policy):
                self._run_round(plan, index)
                self._drop_failed_scenarios()
                index += 1
        except BlockFailed as failed:
            # The set-up test, or the listing of tests: nothing can be measured without them.
            self.failures.append(failed.failure)
            self._scenarios, self.measurements = {}, Measurements()

    def record(self) -> None:
        """Takes recordings and traces. The samples are final, so a failure costs no verdict."""
        when = self._work.suite.record
        red = [] if when == "never" else self._red_scenarios()
        names = list(self._scenarios) if when == "always" else red
        if not names:
            return
        # The side that is still installed goes first, which saves an install.
        sides = sorted(Side, key=lambda side: side is not self._blocks.installed)
        try:
            for side in sides:
                with suppress(BlockFailed):  # The evidence shows what happened.
                    self._record_side(side, names, red)
        except LabFault as fault:
            self._blocks.warn(f"Some recordings and traces are missing: {fault}")

    def _record_side(self, side: Side, names: list[str], red: list[str]) -> None:
        if side is not self._blocks.installed:
            self._blocks.install(side)
        for name in names:
            self._show(f"Recording {name} on {side}", 98)
            self._blocks.record(name, self._scenarios[name], side)
            if name in red and self._blocks.lacks_spans(name):
                self._show(f"Tracing {name} on {side}", 98)
                self._blocks.trace(name, self._scenarios[name], side)
            if name in red and self._blocks.can_profile(name):
                self._show(f"Sampling {name} on {side}", 98)
                self._blocks.profile(name, self._scenarios[name], side)

    def _choose_scenarios(self) -> dict[str, ScenarioSpec]:
        scenarios = listed = self._work.suite.scenarios
        if not listed or self._work.with_defaults:
            has_launcher = self._blocks.installer.builds[Side.BEFORE].app.launcher is not None
            tests = self._find_tests() if self._work.after.tests else []
            scenarios = listed | default_scenarios(listed, tests, with_start=has_launcher)
        return {name: entry for name, entry in scenarios.items() if self._work.includes(name)}

    def _find_tests(self) -> list[str]:
        """Returns after's tests, and notes those that only before has."""
        self._show("Listing the tests", 3)
        # The side that will be measured first is asked last, which saves an install.
        sides = [Side.BEFORE, Side.AFTER] if self._work.stored else [Side.AFTER, Side.BEFORE]
        # Of a job's shards, the one that takes what is left looks for tests that are gone.
        needs_before = self._tests_differ and self._work.only is None
        if not needs_before:
            sides = [Side.AFTER] if self._tests_differ else sides[1:]
        for side in sides:
            self._blocks.install(side)
            self._tests_on(side)
        tests = self._tests_on(Side.AFTER)
        if not tests:
            raise JobFault("The test APK holds no tests. Check that R8 has kept them.")
        if needs_before:
            listed = self._work.suite.scenarios
            had = default_scenarios(listed, self._tests_on(Side.BEFORE), with_start=False)
            self.unjudged += (_gone(name, it) for name, it in had.items() if it.test not in tests)
        return tests

    def _what_is_known(self) -> Measurements:
        """Returns what the server sent of before, unless it holds for other conditions."""
        if self._work.stored:
            # Only an install shows how the app gets compiled. Screening starts with this one.
            self._show("Screening, after: installing", 4)
            self._blocks.install(Side.AFTER)
            if KeyConditions.of(self._conditions()) != self._work.stored_conditions:
                return Measurements()
        return Measurements(stored=self._work.stored, baselines=self._work.baselines)

    def _run_round(self, plan: RoundPlan, index: int) -> None:
        start_pct, end_pct = (
            _DONE_PCT_BY_ROUND[min(n, len(_DONE_PCT_BY_ROUND) - 1)] for n in (index, index + 1)
        )
        names = (None, *plan.scenarios) if plan.fresh_install else plan.scenarios
        steps = [(side, name) for side in plan.sides for name in names]
        title = f"Round {plan.number}" if plan.number else "Screening"
        for done, (side, name) in enumerate(steps):
            done_pct = start_pct + (end_pct - start_pct) * done // len(steps)
            self._show(f"{title}, {side}: {name or 'installing'}", done_pct)
            if name is None:
                self._blocks.install(side)
            elif not self._is_new_on_after(name, side):
                self._measure_block(name, side, plan)

    def _measure_block(self, name: str, side: Side, plan: RoundPlan) -> None:
        monitor = self._blocks.stabiliser.monitor  # It takes a reading after each block.
        started_s = monitor.history[-1].uptime_s
        try:
            samples = self._blocks.measure(
                name, self._scenarios[name], side, plan.number, plan.warmups[name], plan.iterations
            )
        except BlockFailed as failed:
            is_absent = failed.failure.kind in (FailureKind.TEST, FailureKind.NO_SAMPLES)
            if is_absent and self._has_lost_its_test(name, side):
                self.unjudged.append(_gone(name, self._scenarios[name]))
            else:
                self.failures.append(failed.failure)
        else:
            self.measurements = self.measurements.adding(side, samples)
            took_s = monitor.history[-1].uptime_s - started_s
            self.durations_s[name] = self.durations_s.get(name, 0) + took_s

    def _has_lost_its_test(self, name: str, side: Side) -> bool:
        """Returns whether the test was removed. Raises if it never existed: the suite's mistake."""
        test = self._scenarios[name].test
        if test is None or is_listed(test, tests := self._tests_on(side)):
            return False
        on_before = self.measurements.before + self.measurements.stored
        if name in self._work.of_base or any(block.scenario == name for block in on_before):
            return True
        raise JobFault(explain_missing(test, tests))

    def _drop_failed_scenarios(self) -> None:
        """Drops failed scenarios. Call it between rounds, so that both sides have been tried."""
        for name in [it.scenario for it in self.failures] + [it.scenario for it in self.unjudged]:
            self._scenarios.pop(name or "", None)
        self.measurements = self.measurements.only(self._scenarios)

    @property
    def _tests_differ(self) -> bool:
        return self._work.before.tests != self._work.after.tests

    def _is_new_on_after(self, name: str, side: Side) -> bool:
        """Returns whether before lacks the test, which must not fail the commit that adds it."""
        test = self._scenarios[name].test
        if side is Side.AFTER or test is None or not self._tests_differ:
            return False
        return not is_listed(test, self._tests_on(side))

    def _tests_on(self, side: Side) -> list[str]:
        sha256 = self._work.side(side).tests
        if sha256 not in self._tests:
            self._tests[sha256] = self._blocks.list_tests(side)
        return self._tests[sha256]

    def _red_scenarios(self) -> list[str]:
        red = compare(self.measurements, self._work.policy).regressions
        return list(dict.fromkeys(metric.scenario for metric in red))


def _gone(name: str, scenario: ScenarioSpec) -> Unjudged:
    reason = f"After's test APK lacks {scenario.test}, or ignores it."
    return Unjudged(scenario=name, reason=reason)
