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
from analysis.formats.apk import as_one_file, read_build
from devices.journeys.files import FLOW_SUFFIXES, files_in_folder, pack_flows
from devices.protocol.messages import Work
from devices.suite.build_checks import check_side
from devices.suite.flag_checks import check_flags
from devices.suite.flows import flow_texts, suite_folder_of
from devices.suite.reader import DEFAULT_SUITE, read_suite
from devices.suite.schema import Occasion, Suite
from devices.suite.starter import suite_of_one_flow
from lab.cli.terminal import print_note, print_warning
from scheduler.jobs.spec import (
    BuildFile,
    BuildSource,
    JobSpec,
    builds_of,
    mocks_of,
    plan_work,
    side_of,
    suite_of,
)

NEEDS_BOTH_SIDES = "Give --before APK and --after APK, or --after APK and --flag NAME."


@dataclass(frozen=True)
class JobInputs:
    spec: JobSpec
    """With one file for each side, and one for the mocks."""
    work: Work | None
    """None if the server has to supply a side."""
    files: dict[str, Path]
    """Each build, and the packed mocks, by SHA-256."""


@contextmanager
def job_inputs(
    spec: JobSpec, before: Sequence[Path], after: Sequence[Path], *, store: bool = False
) -> Iterator[JobInputs]:
    """Checks a job whose sides have these APKs. Packed splits and mocks last until the exit."""
    if spec.flag:
        before, after = before or after, after or before
    if before and not after:
        raise BadInput(NEEDS_BOTH_SIDES)
    with tempfile.TemporaryDirectory(prefix="pacegate-") as scratch:
        spec, suite = _with_suite(spec, Path(scratch))
        new = as_one_file(after, Path(scratch, "after.apks"))
        old = new if before == after else as_one_file(before, Path(scratch, "before.apks"))
        names = {file: str(apks[0]) for file, apks in ((old, before), (new, after)) if apks}

        @cache  # The sides often share a file, and both reading and hashing go through all of it.
        def read(source: BuildSource) -> BuildFile:
            path = Path(source)
            apk = read_build(path, names.get(path, str(path)))
            return BuildFile(sha256_of(path), apk, path)

        # Nobody names one file as both sides by accident, as a pipeline might build it twice.
        is_aa = spec.aa or bool(old and before == after and not spec.flag)
        spec = replace(spec, before=old, after=new, aa=is_aa, mocks=_mock_files(suite, spec.suite))
        spec = _with_shared_tests(spec) if old else spec
        builds = builds_of(spec, read)
        mocks = mocks_of(spec, suite, Path(scratch, "mocks.json"), print_warning)
        files = {it.sha256: it.path for it in builds.values() if it.path}
        work = None
        if store:
            check_side(side_of(builds, "after"), frozenset(spec.allow))
        elif new:
            if not old:  # After stands in for the base's build, so that it is checked all the same.
                builds = {name: it for name, it in builds.items() if name.startswith("after")}
                builds |= {name.replace("after", "before"): it for name, it in builds.items()}
            work = plan_work(spec, suite, builds, mocks, print_warning)
            apks = {it.sha256: it.apk.name for it in builds.values()}
            check_flags(work, lambda it: (files[it], apks[it]), frozenset(spec.allow))
        if store and not suite.scheduled_for([Occasion.NIGHTLY]):
            mocks = None  # Nothing will be measured with them.
        files |= {sha256_of(mocks): mocks} if mocks else {}
        spec = replace(spec, before=None if spec.flag else old, mocks=[mocks] if mocks else [])
        yield JobInputs(spec, work if old else None, files)


def with_default_suite(spec: JobSpec, *, store: bool = False) -> JobSpec:
    """Takes the working folder's pacegate.toml, unless the options name a suite."""
    if spec.suite or not DEFAULT_SUITE.exists():
        return spec
    print_note(f"Using {DEFAULT_SUITE}. For no suite, pass --suite {os.devnull}.")
    tests = spec.after_tests or spec.tests
    if tests and not store and not read_suite(DEFAULT_SUITE).runs_tests:
        raise BadInput(
            f"No test of {tests} would run, because {DEFAULT_SUITE} names none. Add a scenario "
            'with test = "package.Class#method", or leave out the test APK.'
        )
    return replace(spec, suite=DEFAULT_SUITE)


def _with_suite(spec: JobSpec, scratch: Path) -> tuple[JobSpec, Suite]:
    """Reads the suite, and packs its flows. A flow given in its place gets a suite of its own."""
    folder = spec.suite.parent if spec.suite else Path()
    if spec.suite and spec.suite.suffix.lower() in FLOW_SUFFIXES:
        folder, flow = suite_folder_of(spec.suite)
        written = scratch / f"{spec.suite.stem}.toml"
        written.write_text(suite_of_one_flow(flow), encoding="utf-8")
        spec = replace(spec, suite=written)
    suite = suite_of(spec, str, print_warning, files_in_folder(folder))
    if texts := flow_texts(suite):
        pack_flows(texts, flows := scratch / "flows.zip")
        spec = replace(spec, flows=flows)
    return spec, suite


def _with_shared_tests(spec: JobSpec) -> JobSpec:
    """Names one file that is both sides' tests as `tests`. Two with the same bytes are not one."""
    before, after = spec.before_tests or spec.tests, spec.after_tests or spec.tests
    if before and after and Path(before).resolve() == Path(after).resolve():
        return replace(spec, tests=after, before_tests=None, after_tests=None)
    return replace(spec, tests=None, before_tests=before, after_tests=after)


def _mock_files(suite: Suite, path: Path | None) -> list[Path]:
    return [path.parent / name for name in suite.mocks.files] if path and suite.mocks else []
