"""An installed APK as a virtual phone sees it: something that starts, and that takes memory."""

import zlib
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from analysis.formats.apk import Apk, read_apk
from analysis.formats.apk.archive import damaged, open_archive, read_entry
from devices.virtual.app.harness import Harness
from devices.virtual.app.journeys import COLD_START
from devices.virtual.app.process import AppProcess, Crashed, NotResponding, Thrown
from devices.virtual.app.script import ASSET, AppScript, Journey, ScriptedCall
from devices.virtual.app.surroundings import AppEnvironment

StartKind = Literal["cold", "warm", "hot"]

MAX_ASSET_BYTES = 1 << 20
LAUNCH_TIMEOUT_NS = 10 * 10**9
# A warm start finds the process alive, and a hot one finds the activity too.
SKIPPED_STEPS = {"cold": 0, "warm": 1, "hot": 2}
FOLLOW_LINK = ScriptedCall(name="Router.open", self_ms=30)


@dataclass(frozen=True)
class StartOutcome:
    total_ms: int | None
    crashed: bool = False


@dataclass(frozen=True)
class VirtualApp:
    apk: Apk
    script: AppScript

    @property
    def measured_package(self) -> str:
        """The app that its tests measure, which for a Macrobenchmark is not their target."""
        if self.script.tests:
            return self.script.tests.measured_package
        return next((entry.target for entry in self.apk.instrumentation), self.apk.package)

    def start(
        self,
        kind: StartKind,
        link: str | None,
        extras: Mapping[str, str],
        surroundings: AppEnvironment,
    ) -> StartOutcome:
        journey = self._start_journey(kind, link)
        with closing(AppProcess(self.apk.package, extras, surroundings)) as process:
            try:
                iteration = process.play(journey)
            except Crashed:
                return StartOutcome(total_ms=None, crashed=True)
            except NotResponding as anr:
                process.log_anr(anr)
                return StartOutcome(total_ms=None)
            if self.script.has_harness:
                harness = Harness(process)
                harness.record(iteration, 0, warmup=False)
                with suppress(Thrown):
                    harness.save()
        if journey.defect == "slow_start":
            surroundings.spend(LAUNCH_TIMEOUT_NS)
            return StartOutcome(total_ms=None)
        return StartOutcome(total_ms=round(iteration.duration_ns / 1e6))

    def memory(self, surroundings: AppEnvironment) -> tuple[int, int]:
        """Returns its proportional set size and its Java heap, in KB."""
        return AppProcess(self.apk.package, {}, surroundings).memory_kb()

    def _start_journey(self, kind: StartKind, link: str | None) -> Journey:
        cold = self.script.journeys.get(COLD_START.name) or _any_start(self.apk.package)
        steps = dict(list(cold.steps.items())[SKIPPED_STEPS[kind] :])
        if link:
            steps["link"] = FOLLOW_LINK
        return cold.model_copy(update={"name": f"{kind}_start", "steps": steps})


def load_app(path: Path) -> VirtualApp:
    """Loads any APK. One that is not the virtual app starts, and has no tests."""
    apk = read_apk(path)
    with open_archive(path, apk.name) as archive:
        if ASSET not in archive.namelist():
            return VirtualApp(apk, AppScript())
        asset = read_entry(archive, archive.getinfo(ASSET), apk.name, MAX_ASSET_BYTES)
    try:
        return VirtualApp(apk, AppScript.model_validate_json(asset))
    except ValidationError:
        raise damaged(apk.name, f"its {ASSET} does not describe a virtual app") from None


def _any_start(package: str) -> Journey:
    """Makes up the start of an app whose code cannot run here, timed by its package name."""
    total_ms = 300 + zlib.crc32(package.encode()) % 300
    shares = {"bindApplication": 0.5, "activityStart": 0.3, "activityResume": 0.2}
    steps = {
        name: ScriptedCall(name=name, self_ms=total_ms * share) for name, share in shares.items()
    }
    return Journey(name=COLD_START.name, steps=steps, hot_spot="bindApplication")
