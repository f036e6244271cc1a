"""A steady phone with one side installed, and the blocks that can be run on it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from analysis.explaining.blocks import TRACE_SUFFIX, Purpose
from analysis.formats.instrumentation import Status
from analysis.stats.samples import Samples, Side
from devices.agent.measurement.block import Block, Plan
from devices.agent.measurement.evidence import Evidence
from devices.agent.measurement.installer import Installer
from devices.agent.measurement.instrumented import Instrumented, require_a_pass
from devices.agent.measurement.runner import run_tests
from devices.agent.measurement.starts import measure_starts
from devices.agent.measurement.validator import Referee
from devices.agent.mock_service import MockService
from devices.agent.stability.stabiliser import Stabiliser
from devices.agent.traffic import Traffic
from devices.android.apps.capture import recording, tracing
from devices.android.apps.launch import Argument
from devices.android.controls import screen
from devices.android.controls.network_guard import NetworkGuard
from devices.android.journal import Journal
from devices.android.phone import Phone
from devices.protocol.messages import Work
from devices.suite.schema import FLAG_PREFIX, Scenario

Result = TypeVar("Result")

SETUP = "setup"

TRACED_ITERATIONS = 10
"""Of each side, for blame's tests to have power."""


@dataclass
class Bench:
    phone: Phone
    journal: Journal
    work: Work
    stabiliser: Stabiliser
    installer: Installer
    guard: NetworkGuard
    mocks: MockService | None
    evidence: Evidence

    def __post_init__(self) -> None:
        self._instrumented = Instrumented(self.phone, self.journal)
        self._is_fresh = False
        self._measured: set[tuple[str, Side]] = set()
        self.installed: Side | None = None
        is_first_look = not (self.work.suite.scenarios or self.work.after.tests)
        traffic = Traffic(self.guard, self.mocks, forgives_live_calls=is_first_look)
        self.referee = Referee(self.phone, self.stabiliser, traffic, self.evidence)
        self.warnings: dict[str, None] = {}

    def install(self, side: Side) -> None:
        if self.installed is side and self._is_fresh:
            return
        uid = self.installer.install(side)
        self.installed, self._is_fresh = side, True
        screen.wake(self.phone)
        # Compiling heats the phone, and no block has been checked since.
        self.stabiliser.check()
        if self.work.suite.setup is not None:
            self.guard.stand_down()
            scenario = Scenario(test=self.work.suite.setup)
            self._soundly(SETUP, scenario, side, Plan(side), self._set_up)
        self.guard.watch(uid)

    def list_tests(self, side: Side) -> list[str]:
        def listing(block: Block) -> list[str]:
            run = run_tests(self.phone, block, {"log": True})
            runnable = (test for test in run.tests if test.status is Status.PASSED)
            tests = (f"{test.class_name}#{test.name}" for test in runnable)
            return [test for test in tests if test != self.work.suite.setup]

        tests = self._soundly("test list", Scenario(test="*"), side, Plan(side), listing)
        self.guard.new_packets()
        return tests

    def measure(
        self, name: str, scenario: Scenario, side: Side, number: int, warmups: int, iterations: int
    ) -> tuple[Samples, ...]:
        self._is_fresh = False
        plan = Plan(f"{side}-round-{number}", Purpose.SAMPLES, number, warmups, iterations)
        samples = self._soundly(name, scenario, side, plan, self._measure)
        self._measured.add((name, side))
        return tuple(entry.model_copy(update={"round": number}) for entry in samples)

    def record(self, name: str, scenario: Scenario, side: Side) -> None:
        """One extra iteration, whose numbers are thrown away."""

        def recorded(block: Block) -> None:
            package = block.builds.app.package
            with recording(self.phone, self.journal, package, block.folder, self.warn):
                self._measure(block)

        self._soundly(name, scenario, side, Plan(f"{side}-recording", Purpose.RECORDING), recorded)

    def lacks_spans(self, name: str) -> bool:
        return not self._instrumented.brings_spans(name)

    def trace(self, name: str, scenario: Scenario, side: Side) -> None:
        """Extra iterations under Perfetto, for a scenario whose samples came with no spans."""

        def traced(block: Block) -> bool:
            package = block.builds.app.package
            with tracing(self.phone, self.journal, package, block.folder, self.warn) as start:
                # A warm start follows a cold one, which has no place in the trace.
                def before_iteration() -> None:
                    block.before_iteration()
                    start()

                self._measure(replace(block, before_iteration=before_iteration))
            return any(block.folder.glob(f"*{TRACE_SUFFIX}"))

        for number in range(TRACED_ITERATIONS):
            plan = Plan(f"{side}-trace-{number + 1}", Purpose.TRACE)
            if not self._soundly(name, scenario, side, plan, traced):
                self.warn(f"{name}: the phone recorded no trace, so nothing explains its result.")
                break

    def discard_blocks(self) -> None:
        """Leaves no block so far counted."""
        self._measured.clear()
        self.referee.discarded_blocks += self.evidence.uncount_blocks()

    def warn(self, warning: str) -> None:
        self.warnings[warning] = None

    def _measure(self, block: Block) -> list[Samples]:
        if block.scenario.test is None:
            return measure_starts(self.phone, block)
        return self._instrumented.measure(block)

    def _set_up(self, block: Block) -> None:
        require_a_pass(run_tests(self.phone, block, {"class": block.scenario.test or ""}), block)

    def _soundly(
        self, name: str, scenario: Scenario, side: Side, plan: Plan, act: Callable[[Block], Result]
    ) -> Result:
        return self.referee.run(plan, lambda: self._block(name, scenario, side, plan), act)

    def _block(self, name: str, scenario: Scenario, side: Side, plan: Plan) -> Block:
        suite, spec = self.work.suite, self.work.side(side)
        flags = {FLAG_PREFIX + flag: on for flag, on in (suite.flags | spec.flags).items()}
        arguments: dict[str, Argument] = {**suite.arguments, **scenario.arguments, **flags}
        if self.mocks:
            arguments["pacegate.mock_url"] = self.mocks.url
        return Block(
            name=name,
            scenario=scenario,
            side=side,
            builds=self.installer.builds[side],
            tests_sha256=spec.tests,
            arguments=arguments,
            warmups=plan.warmups,
            iterations=plan.iterations,
            is_first=(name, side) not in self._measured,
            folder=self.evidence.new_folder(name, plan.label),
            before_iteration=self.mocks.reset if self.mocks else lambda: None,
            warn=self.warn,
        )
