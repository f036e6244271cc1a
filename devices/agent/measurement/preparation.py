"""Readies the app for a scenario: installed, compiled as it asks, set up, and under guard."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from analysis.formats.instrumentation import JUnitStatus
from analysis.stats.samples import Side
from devices.agent.installation.installer import Installer
from devices.agent.installation.installs import Installs
from devices.agent.journeys.journey_runner import JourneyRunner
from devices.agent.measurement import jetpack
from devices.agent.measurement.block import Block, Plan
from devices.agent.measurement.instrumented import require_a_pass
from devices.agent.measurement.runner import raise_test_failure, try_selected
from devices.agent.measurement.validator import BlockFailed
from devices.agent.stability.stabiliser import Stabiliser
from devices.android.apps import logs
from devices.android.controls import screen
from devices.android.controls.network_guard import NetworkGuard
from devices.android.phone import Phone
from devices.suite.schema import Compilation, ScenarioSpec, Suite

T = TypeVar("T")

SETUP = "setup"

_UNWATCHED = (
    "its benchmarks reinstall the app as they go, which undoes the set-up and escapes the "
    "network guard. Give each of them a scenario of its own."
)


class RunBlock(Protocol):
    def __call__(
        self, name: str, scenario: ScenarioSpec, side: Side, plan: Plan, act: Callable[[Block], T]
    ) -> T: ...


@dataclass
class Preparation:
    phone: Phone
    suite: Suite
    installer: Installer
    installs: Installs
    stabiliser: Stabiliser
    guard: NetworkGuard
    run_block: RunBlock
    journeys: JourneyRunner
    warn: Callable[[str], None]

    def __post_init__(self) -> None:
        self._uid: int | None = None

    def install(self, side: Side, compilation: Compilation | None) -> None:
        self.installs.install(side, compilation)
        screen.wake(self.phone)
        # Compiling heats the phone, and no block has been checked since.
        self.stabiliser.check()
        self._set_up(side)

    def prepare(
        self, name: str, scenario: ScenarioSpec, side: Side, is_benchmark: bool | None
    ) -> bool:
        """Returns whether the scenario's benchmark is still to compile the app as it runs.

        `is_benchmark` is None until the test has shown what it writes.
        """
        builds = self.installer.builds[side]
        compilation = scenario.compilation or self.suite.compilation
        keeps_mode = jetpack.keeps_own_compilation(scenario, builds)
        own_mode = keeps_mode and is_benchmark is not False
        in_app = scenario.test is not None and builds.tests_join_class_path
        # A benchmark resets what another has compiled, so it needs no new install.
        fits = (own_mode and is_benchmark) or self.installs.fits(compilation, in_app=in_app)
        try:
            if not fits or self.installs.side is not side:
                self.install(side, compilation)
            if in_app and self.installs.awaits_compile_for_tests:
                self._compile_for_tests(name, scenario, side)
            if not own_mode:
                return False
            self.installs.leave_to_benchmark()
            return not self._compile_by_dry_run(name, scenario, side)
        except BlockFailed as failed:
            # A set-up that fails here costs this scenario. The next starts from a new install.
            raise BlockFailed(failed.failure.model_copy(update={"scenario": name})) from None

    def check_for_reinstall(self, name: str, side: Side) -> None:
        """Abandons the install, with a warning, if a benchmark has reinstalled the app."""
        if self.installer.app_uid(side) != self._uid:
            self.installs.abandon()
            self.warn(f"{name}: {_UNWATCHED}")

    def _set_up(self, side: Side) -> None:
        def run_setup(block: Block) -> None:
            if journey := self.suite.setup_journey():
                self.journeys.play(journey, block)
            else:
                require_a_pass(try_selected(self.phone, block, {}), block)

        self._uid = self.installer.app_uid(side)
        if self.suite.setup is not None:
            self.guard.unblock()
            try:
                setup = ScenarioSpec(test=self.suite.setup_test, journey=self.suite.setup_flow)
                self.run_block(SETUP, setup, side, Plan(side), run_setup)
            except BlockFailed:
                self.installs.abandon()
                raise
        self.guard.watch(self._uid)

    def _compile_for_tests(self, name: str, scenario: ScenarioSpec, side: Side) -> None:
        def load_tests(block: Block) -> str:
            try_selected(self.phone, block, {"log": True})
            log = logs.read_log(self.phone)
            logs.clear_log(self.phone)  # Or the block would warn of what is about to be mended.
            return log

        log = self.run_block(name, scenario, side, Plan(f"{side}-compile"), load_tests)
        self.installs.compile_for_tests(side, log)
        self.stabiliser.check()

    def _compile_by_dry_run(self, name: str, scenario: ScenarioSpec, side: Side) -> bool:
        """Has a benchmark compile in a run of its own, and returns whether that will do.

        Where it reinstalls the app to do so, the set-up and the network guard must follow.
        """
        if self.phone.sdk >= jetpack.RESETS_IN_PLACE_SDK:
            return False

        def dry_run(block: Block) -> int:
            run = try_selected(self.phone, block, jetpack.ONLY_COMPILE)
            # Its journey may well fail here, for want of the set-up.
            if run.error or any("CompilationMode" in test.stack for test in run.tests):
                raise_test_failure(run)
            return sum(
                test.status in (JUnitStatus.PASSED, JUnitStatus.FAILED) for test in run.tests
            )

        tests = self.run_block(name, scenario, side, Plan(f"{side}-compile"), dry_run)
        if self.installer.app_uid(side) != self._uid:
            self._set_up(side)
        return tests <= 1
