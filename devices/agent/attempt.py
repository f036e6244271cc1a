"""One attempt, from borrowing the phone to giving it back. `run` and the agent share it."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from analysis.errors import BadInput
from analysis.stats.comparison import Conditions, Failure
from analysis.stats.samples import Side
from devices.agent.installation.installer import Installer
from devices.agent.measurement.block_setup import Bench
from devices.agent.measurement.evidence import Evidence
from devices.agent.measurement.rounds import Rounds, ShowProgress
from devices.agent.measurement.shared_failures import with_shared_failures_on_before
from devices.agent.mock_service import MockService, mock_service
from devices.agent.stability.safety import Safety
from devices.agent.stability.stabiliser import Stabiliser
from devices.agent.stability.thermostat import ShowVitals
from devices.agent.transport.disk import is_full_disk
from devices.android.controls.network_guard import NetworkGuard
from devices.android.journal import Journal
from devices.android.phone import Phone
from devices.android.profile import read_profile
from devices.android.session import borrow
from devices.mock.bundle import with_stubs
from devices.protocol.faults import (
    ConditionsChanged,
    HostFault,
    JobFault,
    LabFault,
    Stopped,
    Unavailable,
)
from devices.protocol.messages import AGENT_REVISION, AttemptResult, Fault, Profile, Work
from devices.suite.schema import Mocks

_NO_GRANTS = (
    "This phone refuses to grant permissions, so the app was installed without them. "
    "On a Xiaomi, switch on `USB debugging (Security settings)` in the developer options."
)


@dataclass(frozen=True)
class Attempt:
    phone: Phone
    work: Work
    files: Mapping[str, Path]
    """The builds and the mocks, by SHA-256."""
    evidence: Evidence
    home: Path
    safety: Safety
    show: ShowProgress
    show_vitals: ShowVitals = lambda _: None

    def run(self) -> AttemptResult:
        """Raises whatever kept it from a result, once the phone has been given back."""
        with ExitStack() as stack:
            self.show("Stabilising the phone", 0)
            journal = stack.enter_context(borrow(self.phone, self.home))
            profile = read_profile(self.phone)
            bench = self._prepare(stack, journal, profile)
            rounds, failures = self._measure(bench, profile)
            rounds.record()
            self.show("Restoring the phone", 99)
        return AttemptResult(
            measurements=rounds.measurements,
            failures=tuple(failures),
            unjudged=(*rounds.unjudged, *bench.installs.unjudged),
            conditions=_conditions(bench, profile),
            vitals=bench.stabiliser.thermostat.history,
            durations_s=rounds.durations_s,
        )

    def _measure(self, bench: Bench, profile: Profile) -> tuple[Rounds, list[Failure]]:
        """Starts over whenever a step is given up, which can happen once to each."""
        while True:
            rounds = Rounds(bench, self.show, lambda: _conditions(bench, profile))
            try:
                rounds.measure()
                failures = with_shared_failures_on_before(rounds.failures, bench.try_on_before)
            except ConditionsChanged:
                bench.discard_blocks()
            else:
                return rounds, failures

    def _prepare(self, stack: ExitStack, journal: Journal, profile: Profile) -> Bench:
        installer = Installer(self.phone, journal, self.work, self.files)
        installer.check_phone(profile)
        self.evidence.begin()
        stabiliser = Stabiliser(self.phone, journal, self.safety, self.show_vitals)
        stack.callback(lambda: self.evidence.write_vitals(stabiliser.thermostat.history))
        # Frames are drawn by animations, and Gradle leaves them on for a benchmark module.
        animated = installer.builds[Side.AFTER].is_macrobenchmark
        stabiliser.stabilise(self.work.suite.clock_pct, animated=animated)
        guard = NetworkGuard(self.phone, journal, wanted=not self.work.suite.live_network)
        mocks = self._start_mocks(stack, journal)
        return Bench(
            self.phone, journal, self.work, stabiliser, installer, guard, mocks, self.evidence
        )

    def _start_mocks(self, stack: ExitStack, journal: Journal) -> MockService | None:
        settings = self.work.suite.mocks or (Mocks() if self.work.mocks else None)
        if settings is None:
            return None
        packed = self.files[self.work.mocks].read_bytes() if self.work.mocks else None
        bundle = with_stubs(packed, settings.stubs, "The suite")
        return stack.enter_context(mock_service(self.phone, journal, bundle, settings.port))


def fault_of(error: Exception) -> Fault:
    if is_full_disk(error):
        detail = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
        message = f"The host's disk is full ({detail}). Make room under its PACEGATE_HOME."
    elif isinstance(error, JobFault | BadInput):
        return Fault(owner="job", message=str(error))
    elif isinstance(error, Stopped):
        message = "The attempt was stopped, and the phone restored."
    elif isinstance(error, HostFault | Unavailable):
        message = str(error)
    elif isinstance(error, LabFault):
        return Fault(owner="lab", message=str(error))
    else:
        message = f"The host failed: {error!r}"
    return Fault(owner="lab", message=message, spares_phone=True)


def _conditions(bench: Bench, profile: Profile) -> Conditions:
    warnings = [*bench.warnings, *bench.installer.compiler.warnings]
    if not bench.installer.grants_permissions:
        warnings.append(_NO_GRANTS)
    if bench.guard.mode == "unarmed":
        warnings.append(f"The network guard could not be armed: {bench.guard.why_unarmed}.")
    return Conditions(
        device=bench.phone.serial,
        model=profile.model,
        android=profile.android,
        virtual=profile.virtual,
        clocks=bench.stabiliser.clocks,
        steps=bench.stabiliser.outcomes.words,
        refused=tuple(sorted(bench.stabiliser.outcomes.refused)),
        drops_page_cache=bench.stabiliser.drops_page_cache,
        compilation=bench.installs.suite_compilation,
        scenario_compilation=bench.installs.scenario_compilation,
        agent_revision=AGENT_REVISION,
        mock_server=bench.mocks.location if bench.mocks else None,
        network_guard=bench.guard.mode,
        discarded_blocks=bench.referee.discarded_blocks,
        warnings=tuple(warnings),
    )
