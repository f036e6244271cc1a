"""Runs extra iterations of a red scenario under simpleperf. They explain, and are never samples."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from analysis.explanations.blocks import PROFILE_SUFFIX, Purpose
from analysis.formats.apk import Apk
from analysis.stats.samples import Side
from devices.agent.measurement.block import Block, Plan
from devices.agent.measurement.validator import BlockFailed
from devices.android.apps.simpleperf import PROFILEABLE, Simpleperf, SimpleperfFailed
from devices.android.journal import Journal
from devices.android.phone import Phone
from devices.protocol.faults import JobFault

PROFILED_ITERATIONS = 10
"""Of each side, for blame's tests to have power."""

NOT_PROFILEABLE = (
    f"To have the slower method named, add {PROFILEABLE} inside <application> in the manifest. "
    "A phone without root needs it in both builds."
)

Iterate = Callable[[Block], object]


def profile_plans(side: Side, warmups: int, *, repeats_in_app: bool) -> list[Plan]:
    """Returns a block for each iteration, or one for all where telemetry tells them apart."""
    if repeats_in_app:
        return [Plan(f"{side}-profile", Purpose.PROFILE, None, warmups, PROFILED_ITERATIONS)]
    return [Plan(f"{side}-profile-{n + 1}", Purpose.PROFILE) for n in range(PROFILED_ITERATIONS)]


@dataclass
class Sampler:
    phone: Phone
    journal: Journal
    iterate: Iterate
    """Runs a block of any kind. It starts the block's `capture` before the part that counts."""
    warn: Callable[[str], None]

    def __post_init__(self) -> None:
        self._simpleperf = Simpleperf(self.phone, self.journal)
        self._failed: set[str] = set()

    def sample(
        self,
        name: str,
        side: Side,
        apps: Iterable[Apk],
        plans: list[Plan],
        run: Callable[[Plan, Iterate], object],
    ) -> None:
        """Profiles one side. After a failure, the other's profiles would compare with nothing.

        A fault of the phone itself, such as its heat, gets out, and so ends all extra iterations.
        """
        if not (self.phone.is_rooted or all(app.profileable for app in apps)):
            self.warn(NOT_PROFILEABLE)
            return
        for number, plan in enumerate([] if name in self._failed else plans):
            try:
                run(plan, self._profile)
            except (BlockFailed, JobFault, SimpleperfFailed, OSError) as fault:
                self.warn(f"{name} has only {number} profiles of {side}: {fault}")
                self._failed.update(() if number else [name])
                return

    def _profile(self, block: Block) -> None:
        package, target = block.builds.app.package, block.folder / f"app{PROFILE_SUFFIX}"
        with self._simpleperf.profiling(package, block.scenario.timeout_s, target) as profile:
            self.iterate(replace(block, capture=profile))
