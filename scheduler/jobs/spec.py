"""What a job asks for, and the checks that turn it into work, for the commands and the server."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from analysis.commits.sources import GitFacts
from analysis.errors import BadInput
from analysis.fingerprints import sha256_of
from analysis.formats.apk import Apk
from analysis.formats.text import read_bytes
from analysis.stats.policy import Rule
from devices.journeys.files import files_in, files_in_zip
from devices.journeys.reader import ReadFile
from devices.mock.bundle import pack_mocks
from devices.protocol.messages import Allow, SideSpec, Work
from devices.suite.build_checks import SideBuilds, check_builds, check_shared_tests
from devices.suite.flows import with_flows
from devices.suite.reader import parse_suite
from devices.suite.schema import Suite, check_flag_name
from devices.suite.start_metrics import check_start_metrics

BuildSource = Path | str
"""A file, or the SHA-256 of a build that the project has stored."""
Warn = Callable[[str], None]

LONGEST_SKIP_REASON = 200
NO_BASE = (
    "A job needs two builds, and no base commit was found to take the other from. In a shallow "
    "clone, fetch the history. Or give --base REV, or --before APK."
)


@dataclass(frozen=True)
class JobSpec:
    """The fields of `POST jobs/`, which are also the options of `submit` and `run`."""

    project: str = ""
    before: BuildSource | None = None
    after: BuildSource | None = None
    tests: BuildSource | None = None
    """For each side that has none of its own."""
    before_tests: BuildSource | None = None
    after_tests: BuildSource | None = None
    before_mapping: Path | None = None
    after_mapping: Path | None = None
    suite: Path | None = None
    flows: Path | None = None
    """A zip of the suite's flows and their sub-flows."""
    mocks: Sequence[Path] = ()
    flag: str | None = None
    rule: Rule | None = None
    allow: Sequence[Allow] = ()
    aa: bool = False
    commit: str | None = None
    base: str | None = None
    branch: str | None = None
    pr: int | None = None
    ancestry: Sequence[str] = ()
    ancestors: Sequence[str] = ()
    git: GitFacts | None = None
    merge_queue: bool = False
    base_wait_s: int | None = None
    skip: str | None = None
    author: str | None = None
    title: str | None = None
    serial: str = ""
    pool: str = ""
    labels: Sequence[str] = ()
    root: bool = False
    priority: str | None = None
    queue_timeout_s: int | None = None
    run_timeout_s: int | None = None

    @property
    def builds(self) -> dict[str, BuildSource]:
        names = ("before", "after", "tests", "before_tests", "after_tests")
        return {name: source for name in names if (source := getattr(self, name))}


@dataclass(frozen=True)
class BuildFile:
    sha256: str
    apk: Apk
    path: Path | None
    """None for a stored build that was named by its hash."""


BuildFiles = dict[str, BuildFile]
"""By the name of the job's field: `before`, `after`, `before_tests` or `after_tests`."""


def check_skip(reason: str, *, has_comparison: bool) -> None:
    if has_comparison:
        raise BadInput("--skip compares nothing. Leave out --before, --flag, --aa and --store.")
    if not reason.strip() or len(reason) > LONGEST_SKIP_REASON:
        raise BadInput(
            f"--skip needs a reason of 1 to {LONGEST_SKIP_REASON} characters, for the status to "
            'show, as in --skip "docs only".'
        )


def suite_of(
    spec: JobSpec, name_of: Callable[[Path], str], warn: Warn, beside: ReadFile | None = None
) -> Suite:
    """Reads the suite, with the flows that came with the job or else those `beside` it."""
    path = spec.suite
    suite = parse_suite(read_bytes(path), name_of(path), warn) if path else Suite()
    check_start_metrics(suite)
    if spec.flag is not None:
        check_flag_name(spec.flag)
    if suite.pools and (spec.pool or spec.serial) and not spec.aa:
        raise BadInput(
            f"The suite names the pools that must answer: {', '.join(suite.pools)}. "
            "Leave out --pool and --serial, or use a suite without `pools`."
        )
    with files_in_zip(spec.flows) if spec.flows else nullcontext(beside or files_in({})) as read:
        return with_flows(suite, read).overridden(None, spec.rule)


def builds_of(spec: JobSpec, read: Callable[[BuildSource], BuildFile]) -> BuildFiles:
    builds = {name: read(source) for name, source in spec.builds.items()}
    if shared := builds.pop("tests", None):
        builds |= {name: builds.get(name, shared) for name in ("before_tests", "after_tests")}
    return builds


def mocks_of(spec: JobSpec, suite: Suite, packed: Path, warn: Warn) -> Path | None:
    """Packs the mocks into one file, and returns that if there are any."""
    if spec.mocks:
        packed.write_bytes(pack_mocks(spec.mocks, warn))
        return packed
    if suite.mocks and suite.mocks.files:
        raise BadInput(
            f"The suite names the mocks {', '.join(suite.mocks.files)}, but none came "
            "with the job. Send each file, or a zip of each folder, as `mocks`."
        )
    return None


def side_of(builds: BuildFiles, side: str) -> SideBuilds:
    tests = builds.get(f"{side}_tests")
    return SideBuilds(app=builds[side].apk, tests=tests.apk if tests else None)


def plan_work(
    spec: JobSpec, suite: Suite, builds: BuildFiles, mocks: Path | None, warn: Warn
) -> Work:
    """Returns what a phone is to measure. Refuses what would waste its time."""
    before, after = side_of(builds, "before"), side_of(builds, "after")
    sides_differ = builds["before"].sha256 != builds["after"].sha256
    if sides_differ and spec.flag:
        raise BadInput(
            "--flag compares one build with the flag off and on, but `before` and `after` differ. "
            "Give `after` alone, or leave out `flag`."
        )
    for warning in check_builds(before, after, suite, frozenset(spec.allow)):
        warn(warning)
    shares_tests = spec.tests and not spec.before_tests and spec.after_tests in (None, spec.tests)
    if sides_differ and shares_tests:
        check_shared_tests(
            after,
            "Give each side its own, with --before-tests and --after-tests (`before_tests` and "
            "`after_tests` in a form), or store the base with its own.",
        )

    def side_spec(side: str) -> SideSpec:
        tests = builds.get(f"{side}_tests")
        flags = {spec.flag: side == "after"} if spec.flag else {}
        return SideSpec(
            build=builds[side].sha256, tests=tests.sha256 if tests else None, flags=flags
        )

    return Work(
        before=side_spec("before"),
        after=side_spec("after"),
        suite=suite,
        policy=suite.policy(),
        mocks=sha256_of(mocks) if mocks else None,
        allow=frozenset(spec.allow),
    )
