"""Builds for simulated pipelines to submit, and real attempts for simulated phones to replay."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from devices.android.profile import read_profile
from devices.protocol.messages import AttemptResult, Profile
from devices.virtual.app.build import AppOptions, write_app
from devices.virtual.lab import virtual_lab
from tests.rig import COLD_START, EXPLAINED, Rig, scenario

_SCENARIOS = (COLD_START, *map(scenario, ("search", "open_chat", "send_message")))
SUITE = "".join(f"{table}gate = true\n" for table in _SCENARIOS)
_SLOW = {"search": 40}
_BUILDS = 100
_SLOW_EVERY = 20


@dataclass(frozen=True)
class Build:
    apk: bytes
    is_slow: bool


@dataclass(frozen=True)
class Replay:
    result: AttemptResult
    evidence: bytes


@dataclass(frozen=True)
class Replays:
    profile: Profile
    builds: list[Build]
    tests: bytes
    by_slowness: dict[bool, Replay]


def record_replays(folder: Path) -> Replays:
    """The agent's own code measures a harmless and a slow commit on a virtual phone."""
    with virtual_lab(["pixel4a"]) as lab:
        rig = Rig(lab, folder)
        phone, by_slowness = rig.drive(lab.phones[0]), {}
        for is_slow in (False, True):
            after = {"version_code": 2, "slow": _SLOW if is_slow else {}}
            with rig.inputs(EXPLAINED + SUITE, after=after, mocks=True) as inputs:
                result = rig.attempt(phone, inputs)
            if result.failures:
                raise RuntimeError(f"The attempt to be replayed failed: {result.failures}")
            evidence = shutil.make_archive(str(rig.evidence), "zip", rig.evidence)
            by_slowness[is_slow] = Replay(result, Path(evidence).read_bytes())
        profile = read_profile(phone)
    builds, app = [], folder / "app"
    for version in range(1, _BUILDS + 1):
        is_slow = version % _SLOW_EVERY == 0
        write_app(app, AppOptions(version_code=version, slow=_SLOW if is_slow else {}))
        builds.append(Build((app / "app.apk").read_bytes(), is_slow))
    return Replays(profile, builds, (app / "tests.apk").read_bytes(), by_slowness)
