"""A steady phone with one side installed. It runs blocks, and returns only sound ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from analysis.formats.instrumentation import Status
from analysis.stats.comparison import Failure, FailureKind
from analysis.stats.samples import Samples, Side
from devices.agent.block import Block
from devices.agent.evidence import Evidence
from devices.agent.installer import Installer
from devices.agent.instrumented import Instrumented, require_a_pass
from devices.agent.mocking import MockService
from devices.agent.post_mortem import post_mortem
from devices.agent.runner import run_tests
from devices.agent.stabiliser import Stabiliser
from devices.agent.starts import measure_starts
from devices.android import logs, packages, screen
from devices.android.journal import Journal
from devices.android.launch import Argument
from devices.android.network_guard import NetworkGuard
from devices.android.phone import Phone
from devices.android.recording import recording
from devices.faults import LabFault, ScenarioFailed
from devices.messages import Work
from devices.mock.misses import explain_miss, unmatched
from devices.suite import Scenario

Result = TypeVar("Result")

SETUP = "setup"

_MOST_TRIES = 3


class BlockFailed(Exception):
    """A failure of the app or its test, on a phone that was checked and found well."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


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
        self.installed: Side | None = None
        self.discarded_blocks = 0
        self.warnings: dict[str, None] = {}

    def install(self, side: Side) -> None:
        if self.installed is side and self._is_fresh:
            return
        uid = self.installer.install(side)
        self.installed, self._is_fresh = side, True
        screen.wake(self.phone)
        # Compiling heats the phone, and no block has been checked since.
        self.stabiliser.held()
        if self.work.suite.setup is not None:
            self.guard.stand_down()
            self._soundly(SETUP, Scenario(test=self.work.suite.setup), side, side, self._set_up)
        self.guard.watch(uid)

    def list_tests(self, side: Side) -> list[str]:
        def listing(block: Block) -> list[str]:
            run = run_tests(self.phone, block, {"log": True})
            runnable = (test for test in run.tests if test.status is Status.PASSED)
            tests = (f"{test.class_name}#{test.name}" for test in runnable)
            return [test for test in tests if test != self.work.suite.setup]

        tests = self._soundly("test list", Scenario(test="*"), side, side, listing)
        self.guard.new_packets()
        return tests

    def measure(
        self, name: str, scenario: Scenario, side: Side, number: int, warmups: int, iterations: int
    ) -> tuple[Samples, ...]:
        def measured(block: Block) -> list[Samples]:
            return self._measure(replace(block, warmups=warmups, iterations=iterations))

        self._is_fresh = False
        label = f"{side}-round-{number}"
        samples = self._soundly(name, scenario, side, label, measured, polices_network=True)
        return tuple(entry.model_copy(update={"round": number}) for entry in samples)

    def record(self, name: str, scenario: Scenario, side: Side) -> None:
        """One extra iteration, whose numbers are thrown away."""

        def recorded(block: Block) -> None:
            with recording(self.phone, self.journal, block.builds.app.package, block.folder):
                self._measure(block)

        self._soundly(name, scenario, side, f"{side}-recording", recorded)

    def warn(self, warning: str) -> None:
        self.warnings[warning] = None

    def _measure(self, block: Block) -> list[Samples]:
        if block.scenario.test is None:
            return measure_starts(self.phone, block)
        return self._instrumented.measure(block)

    def _set_up(self, block: Block) -> None:
        require_a_pass(run_tests(self.phone, block, {"class": block.scenario.test or ""}), block)

    def _soundly(
        self,
        name: str,
        scenario: Scenario,
        side: Side,
        label: str,
        run: Callable[[Block], Result],
        *,
        polices_network: bool = False,
    ) -> Result:
        """Repeats a block that the lab may have spoiled, so that only the app's faults are told."""
        timed_out_before = False
        for _ in range(_MOST_TRIES):
            block = self._block(name, scenario, side, label)
            outcome = self._run_and_stop(block, run)
            held = self.stabiliser.held()
            mock_log = self.mocks.drain() if self.mocks else b""
            live_packets = self.guard.new_packets() if polices_network else 0
            # A hung phone and a hung test look alike. Only the test hangs again.
            timed_out = isinstance(outcome, ScenarioFailed) and outcome.kind is FailureKind.TIMEOUT
            if not held or mock_log is None or (timed_out and not timed_out_before):
                timed_out_before |= timed_out
                self.discarded_blocks += 1
                continue
            if mock_log:
                (block.folder / "mock-requests.jsonl").write_bytes(mock_log)
            if b'"dropped":' in mock_log[-100:]:
                self.warn(f"{name}: the mock server's log overflowed, and lacks some requests.")
            if polices_network:
                outcome = self._network_failure(block, mock_log, live_packets) or outcome
            if isinstance(outcome, ScenarioFailed):
                raise BlockFailed(self._failure(block, outcome))
            return outcome
        raise LabFault(
            f"{self.phone.serial} spoiled {_MOST_TRIES} blocks in a row: it keeps losing its "
            "clock locks or its mock server. Run `pacegate device doctor` on it."
        )

    def _run_and_stop(
        self, block: Block, run: Callable[[Block], Result]
    ) -> Result | ScenarioFailed:
        self.stabiliser.thermostat.wait_until_cool()
        logs.clear_log(self.phone)
        outcome: Result | ScenarioFailed
        try:
            outcome = run(block)
        except ScenarioFailed as failed:
            outcome = failed
        log = logs.read_log(self.phone)
        block.append("logcat.txt", log)
        failed = outcome if isinstance(outcome, ScenarioFailed) else None
        outcome = post_mortem(self.phone, block, failed, log) or outcome
        # Closing the shell does not end a test, and an idle app can still call the network.
        apks = filter(None, (block.builds.app, block.builds.tests))
        self.phone.run(packages.force_stop(*(apk.package for apk in apks)))
        return outcome

    def _network_failure(
        self, block: Block, mock_log: bytes, live_packets: int
    ) -> ScenarioFailed | None:
        """It outranks the test's own failure, of which it is the likely cause."""
        if self.mocks and (misses := unmatched(mock_log)):
            explanation = explain_miss(misses[0], self.mocks.bundle)
            return ScenarioFailed(FailureKind.NO_MOCK, explanation)
        if not live_packets:
            return None
        fate = "blocked" if self.guard.mode == "blocking" else "sent"
        finding = f"The app called the live network (packets {fate}: {live_packets})."
        if self.work.suite.scenarios or block.builds.tests:
            fix = "Point it at the mock server, or set live_network = true in the suite."
            return ScenarioFailed(FailureKind.LIVE_CALL, f"{finding} {fix}")
        # With no suite and no test, nobody has had the chance to mock anything yet.
        self.warn(
            f"{block.name}: the app calls the live network as it starts; those calls were {fate}."
        )
        return None

    def _failure(self, block: Block, failed: ScenarioFailed) -> Failure:
        return Failure(
            scenario=block.name,
            side=block.side,
            kind=failed.kind,
            message=str(failed),
            detail=failed.detail,
            evidence=self.evidence.paths_in(block.folder),
        )

    def _block(self, name: str, scenario: Scenario, side: Side, label: str) -> Block:
        suite, spec = self.work.suite, self.work.side(side)
        flags = {f"pacegate.flag.{flag}": on for flag, on in (suite.flags | spec.flags).items()}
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
            warmups=0,
            iterations=1,
            folder=self.evidence.new_folder(name, label),
            before_iteration=self.mocks.reset if self.mocks else lambda: None,
            warn=self.warn,
        )
