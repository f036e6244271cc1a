"""Runs one attempt, from locking the phone to restoring it. `run` and the agent share it."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from analysis.errors import BadInput
from analysis.stats.comparison import Conditions, Failure
from analysis.stats.samples import Side
from devices.agent.installation.installer import Installer
from devices.agent.measurement.block_runner import BlockRunner
from devices.agent.measurement.evidence import Evidence
from devices.agent.measurement.failures import with_shared_failures_on_before
from devices.agent.measurement.rounds import Rounds, ShowProgress
from devices.agent.mock_service import MockService, mock_service
from devices.agent.stability.health_monitor import ShowVitals
from devices.agent.stability.safety import Safety
from devices.agent.stability.stabiliser import Stabiliser
from devices.agent.transport.disk import is_full_disk
from devices.android.controls.network_guard import NetworkGuard
from devices.android.journal import Journal
from devices.android.phone import Phone
from devices.android.profile import read_profile
from devices.android.session import phone_session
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
from devices.suite.flows import journeys_of
from devices.suite.schema import Mocks

_NO_GRANTS = (
    "This phone refuses to grant permissions, so the app was installed without them. "
    "On a Xiaomi, switch on `USB debugging (Security settings)` in the developer options."
)


@dataclass(frozen=True)
class AttemptRunner:
    phone: Phone
    work: Work
    files: Mapping[str, Path]
    """The builds and the mocks, by SHA-256."""
    evidence: Evidence
    home: Path
    safety: Safety
    show: ShowProgress
    show_vitals: ShowVitals = lambda _: None
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Those that the job's flows may use."""

    def run(self) -> AttemptResult:
        """Measures, restores the phone, and returns the result or raises what prevented one."""
        for journey in journeys_of(self.work.suite):
            journey.check_variables(self.secrets)
        with ExitStack() as stack:
            self.show("Stabilising the phone", 0)
            journal = stack.enter_context(phone_session(self.phone, self.home))
            profile = read_profile(self.phone)
            blocks = self._prepare(stack, journal, profile)
            rounds, failures = self._measure(blocks, profile)
            rounds.record()
            self.show("Restoring the phone", 99)
        return AttemptResult(
            measurements=rounds.measurements,
            failures=tuple(failures),
            unjudged=(*rounds.unjudged, *blocks.installs.fairness.unjudged),
            conditions=_conditions(blocks, profile),
            vitals=blocks.stabiliser.monitor.history,
            durations_s=rounds.durations_s,
        )

    def _measure(self, blocks: BlockRunner, profile: Profile) -> tuple[Rounds, list[Failure]]:
        """Measures all rounds, and starts over if a stabilising step is given up (once each)."""
        while True:
            rounds = Rounds(blocks, self.show, lambda: _conditions(blocks, profile))
            try:
                rounds.measure()
                failures = with_shared_failures_on_before(rounds.failures, blocks.try_on_before)
            except ConditionsChanged:
                blocks.discard_blocks()
            else:
                return rounds, failures

    def _prepare(self, stack: ExitStack, journal: Journal, profile: Profile) -> BlockRunner:
        installer = Installer(self.phone, journal, self.work, self.files)
        installer.check_phone(profile)
        self.evidence.begin()
        stabiliser = Stabiliser(self.phone, journal, self.safety, self.show_vitals)
        stack.callback(lambda: self.evidence.write_vitals(stabiliser.monitor.history))
        # Frames are drawn by animations, and Gradle leaves them on for a benchmark module.
        animated = installer.builds[Side.AFTER].is_macrobenchmark
        stabiliser.stabilise(self.work.suite.clock_pct, animated=animated)
        guard = NetworkGuard(self.phone, journal, wanted=not self.work.suite.live_network)
        mocks = self._start_mocks(stack, journal)
        return BlockRunner(
            self.phone,
            journal,
            self.work,
            stabiliser,
            installer,
            guard,
            mocks,
            self.evidence,
            self.secrets,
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


def _conditions(blocks: BlockRunner, profile: Profile) -> Conditions:
    warnings = [*blocks.warnings, *blocks.installer.compiler.warnings]
    if not blocks.installer.grants_permissions:
        warnings.append(_NO_GRANTS)
    if blocks.guard.mode == "unarmed":
        warnings.append(f"The network guard could not be armed: {blocks.guard.why_unarmed}.")
    return Conditions(
        device=blocks.phone.serial,
        model=profile.model,
        android=profile.android,
        virtual=profile.virtual,
        clocks=blocks.stabiliser.clocks,
        steps=blocks.stabiliser.outcomes.words,
        refused=tuple(sorted(blocks.stabiliser.outcomes.refused)),
        drops_page_cache=blocks.stabiliser.drops_page_cache,
        compilation=blocks.installs.suite_compilation,
        scenario_compilation=blocks.installs.scenario_compilation,
        agent_revision=AGENT_REVISION,
        mock_server=blocks.mocks.location if blocks.mocks else None,
        network_guard=blocks.guard.mode,
        discarded_blocks=blocks.validator.discarded_blocks,
        warnings=tuple(warnings),
    )
