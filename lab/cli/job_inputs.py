"""Reads and checks the files that the options of `run` and `submit` name."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from analysis.errors import BadInput
from analysis.fingerprints import sha256_of
from analysis.formats.apk import pack_splits, read_build
from devices.mock.bundle import pack_mocks
from devices.protocol.messages import SideSpec, Work
from devices.suite.build_checks import SideBuilds, check_builds, check_shared_tests, check_side
from devices.suite.flag_checks import check_flags
from devices.suite.reader import DEFAULT_SUITE, read_suite
from devices.suite.schema import Suite, check_flag_name
from devices.suite.start_metrics import check_start_metrics
from lab.cli.job_options import JobOptions
from lab.cli.terminal import print_note, print_warning


@dataclass(frozen=True)
class JobInputs:
    work: Work
    files: dict[str, Path]
    """Each build, and the packed mocks, by SHA-256."""


@contextmanager
def job_inputs(options: JobOptions) -> Iterator[JobInputs]:
    """Refuses whatever would waste phone time. Packed splits and mocks last until the exit."""
    suite = chosen_suite(options)
    allow = frozenset(options.allow or ())
    files: dict[str, Path] = {}
    # The sides often share a file, and both reading and hashing go through all of it.
    read_once = cache(read_build)

    @cache
    def keep(path: Path) -> str:
        sha256 = sha256_of(path)
        files[sha256] = path
        return sha256

    def read_side(
        app: Path, name: str, tests: Path | None, flag_is_on: bool
    ) -> tuple[SideSpec, SideBuilds]:
        builds = SideBuilds(
            app=read_once(app, name),
            tests=read_once(tests, str(tests)) if tests else None,
        )
        flags = {options.flag: flag_is_on} if options.flag else {}
        return SideSpec(build=keep(app), tests=keep(tests) if tests else None, flags=flags), builds

    with tempfile.TemporaryDirectory(prefix="pacegate-") as folder:
        scratch = Path(folder)
        before_apks, after_apks = _apks_of_both_sides(options)
        before_app = after_app = _as_one_file(before_apks, scratch / "before.apks")
        if after_apks != before_apks:
            after_app = _as_one_file(after_apks, scratch / "after.apks")
        before, before_builds = read_side(
            before_app, str(before_apks[0]), options.before_tests or options.tests, False
        )
        after, after_builds = read_side(
            after_app, str(after_apks[0]), options.after_tests or options.tests, True
        )
        if options.flag and before.build != after.build:
            raise BadInput(
                "--flag compares one build with the flag off and on, but --before and --after "
                "differ. Give --after alone, or leave out --flag."
            )
        if options.store:
            check_side(after_builds, allow)
        else:
            for warning in check_builds(before_builds, after_builds, suite, allow):
                print_warning(warning)
        if before.build != after.build and options.shares_tests:
            check_shared_tests(
                after_builds, "Give each side its own, with --before-tests and --after-tests."
            )
        mocks = packed_mocks(suite, options.suite, scratch / "mocks.json")
        work = Work(
            before=before,
            after=after,
            suite=suite,
            policy=suite.policy(),
            mocks=keep(mocks) if mocks else None,
            allow=allow,
        )
        if not options.store:
            names = {after.build: after_builds.app.name}
            check_flags(work, lambda it: (files[it], names.get(it, str(files[it]))), allow)
        yield JobInputs(work, files)


def with_default_suite(options: JobOptions) -> JobOptions:
    """Takes the working folder's pacegate.toml, unless the options name a suite."""
    if options.suite or not DEFAULT_SUITE.exists():
        return options
    print_note(f"Using {DEFAULT_SUITE}. For no suite, pass --suite {os.devnull}.")
    tests = options.after_tests or options.tests
    if tests and not options.store and not read_suite(DEFAULT_SUITE).runs_tests:
        raise BadInput(
            f"No test of {tests} would run, because {DEFAULT_SUITE} names none. Add a scenario "
            'with test = "package.Class#method", or leave out the test APK.'
        )
    return replace(options, suite=DEFAULT_SUITE)


def chosen_suite(options: JobOptions) -> Suite:
    suite = read_suite(options.suite, print_warning) if options.suite else Suite()
    check_start_metrics(suite)
    if options.flag is not None:
        check_flag_name(options.flag)
    return suite.model_copy(update={"rule": options.rule}) if options.rule else suite


def _apks_of_both_sides(options: JobOptions) -> tuple[Sequence[Path], Sequence[Path]]:
    if options.before and options.after:
        return options.before, options.after
    only = options.before or options.after
    if only and options.flag:
        return only, only
    raise BadInput("Give --before APK and --after APK, or --after APK and --flag NAME.")


def _as_one_file(apks: Sequence[Path], packed: Path) -> Path:
    if len(apks) == 1 and apks[0].is_dir():
        folder, apks = apks[0], sorted(apks[0].glob("*.apk"))
        if not apks:
            raise BadInput(f"{folder} is a folder with no APK in it. Name the APK itself.")
    if len(apks) == 1:
        return apks[0]
    pack_splits(apks, packed)
    return packed


def packed_mocks(suite: Suite, suite_path: Path | None, packed: Path) -> Path | None:
    if suite_path is None or suite.mocks is None or not suite.mocks.files:
        return None
    files = [suite_path.parent / name for name in suite.mocks.files]
    packed.write_bytes(pack_mocks(files, print_warning))
    return packed
