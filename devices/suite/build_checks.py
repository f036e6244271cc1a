"""Checks on a job's builds, made before they cost any phone time."""

import re
from collections.abc import Iterator, Set

from analysis.errors import BadInput
from analysis.formats.apk import Apk
from analysis.values import Value
from devices.protocol.messages import Allow, Profile
from devices.suite.flows import journeys_of
from devices.suite.schema import Suite

_MICROBENCHMARK_RUNNER = re.compile(r"(?<!macro)benchmark\w*runner$", re.IGNORECASE)
"""AndroidBenchmarkRunner, or a subclass that is named after it, as one for Hilt would be."""


class SideBuilds(Value):
    app: Apk
    tests: Apk | None = None

    @property
    def tests_run_in_app(self) -> bool:
        entries = self.tests.instrumentation if self.tests else ()
        return any(entry.target == self.app.package for entry in entries)

    @property
    def tests_join_class_path(self) -> bool:
        """Whether Android loads another APK in front of the app's to run the tests."""
        is_apart = self.tests is not None and self.tests.package != self.app.package
        return is_apart and self.tests_run_in_app

    @property
    def is_macrobenchmark(self) -> bool:
        """Whether the tests drive the app from their own process, as a benchmark module's do."""
        return self.tests is not None and not (self.tests_run_in_app or is_microbenchmark(self))


def check_builds(
    before: SideBuilds, after: SideBuilds, suite: Suite, allow: Set[Allow]
) -> list[str]:
    """Returns warnings, or raises BadInput for the first thing that rules out a fair verdict."""
    for problem in _problems(before, after, suite, allow):
        raise BadInput(problem)
    for journey in journeys_of(suite):
        journey.check_app(after.app.package)
    return list(dict.fromkeys((*_warnings(before.app, after.app), *_unused_tests(after, suite))))


def check_side(side: SideBuilds, allow: Set[Allow]) -> None:
    """Checks a build that is stored before its other side and its suite are known."""
    mismatches = _mismatched_tests(side.app, side.tests) if side.tests else ()
    for problem in (*_swapped(side), *_unfit_to_measure(side, allow), *mismatches):
        raise BadInput(problem)


def is_microbenchmark(side: SideBuilds) -> bool:
    """Whether the test APK holds the code that it measures, and so belongs to one build alone."""
    if side.tests is None:
        return False
    runners = [it.runner for it in side.tests.instrumentation if it.target == side.tests.package]
    # A Macrobenchmark instruments itself too, but with the ordinary runner and its own package.
    return any(
        side.tests.package == side.app.package or _MICROBENCHMARK_RUNNER.search(runner)
        for runner in runners
    )


def check_shared_tests(side: SideBuilds, fix: str) -> None:
    """Refuses a Microbenchmark. For a test APK that would serve two different apps."""
    if side.tests is not None and is_microbenchmark(side):
        raise BadInput(
            f"{side.tests.name} is a Microbenchmark, which holds the code that it measures, so it "
            f"cannot measure another build. {fix}"
        )


def why_incompatible(apk: Apk, profile: Profile) -> str | None:
    """Returns why a phone cannot run an APK, or None when it can."""
    if apk.min_sdk > profile.sdk:
        return (
            f"{apk.name} needs API level {apk.min_sdk}, and the {profile.model} has {profile.sdk} "
            f"(Android {profile.android}). Use a newer phone, or lower minSdk."
        )
    if apk.abis and set(apk.abis).isdisjoint(profile.abis):
        return (
            f"{apk.name} has native code for {', '.join(apk.abis)} only, and the {profile.model} "
            f"runs {', '.join(profile.abis)}. Build it for one of those."
        )
    return None


def _problems(
    before: SideBuilds, after: SideBuilds, suite: Suite, allow: Set[Allow]
) -> Iterator[str]:
    """Yields what rules out a verdict, causes first: swapped APKs also differ in package."""
    sides = (before, after)
    for side in sides:
        yield from _swapped(side)
    if before.app.package != after.app.package:
        yield (
            f"{before.app.name} is {before.app.package}, and {after.app.name} is "
            f"{after.app.package}. Give two builds of one app, with the same applicationId."
        )
    if (before.tests is None) != (after.tests is None):
        lacking = "before" if before.tests is None else "after"
        yield f"The {lacking} side has no test APK. Give one for both sides, or for neither."
    for side in sides:
        yield from _unfit_to_measure(side, allow)
        if side.tests is not None:
            yield from _mismatched_tests(side.app, side.tests)
        yield from _unmet_needs(side, suite)
    yield from _slower_build_type(before.app, after.app, allow)
    if before.tests and after.tests and is_microbenchmark(after):
        yield from _slower_build_type(before.tests, after.tests, allow)


def _slower_build_type(before: Apk, after: Apk, allow: Set[Allow]) -> Iterator[str]:
    """Yields a problem if before has the slower build type. The reverse only gets a warning."""
    fix = "which would hide a slowdown. Build both sides with the same build type."
    if before.debuggable and not after.debuggable:
        yield f"Before ({before.name}) is debuggable and after is not, {fix}"
    if before.minified is False and after.minified and Allow.UNMINIFIED not in allow:
        yield (
            f"After is minified by R8 and before ({before.name}) is not, {fix} "
            f"If this change turns R8 on, pass --allow {Allow.UNMINIFIED}."
        )


def _swapped(side: SideBuilds) -> Iterator[str]:
    app, tests = side.app, side.tests
    if not app.instrumentation:
        return
    # An app may hold instrumentation too, so that alone does not make it a test APK.
    targets = {entry.target for entry in app.instrumentation} - {app.package}
    tests_look_like_app = tests is not None and not tests.instrumentation
    if tests is not None and (
        tests.package in targets or (tests_look_like_app and not app.launcher)
    ):
        yield f"{app.name} is a test APK, and {tests.name} is the app. Swap them."
    elif targets and not app.launcher:
        yield (
            f"{app.name} is a test APK for {min(targets)}, not an app. "
            "Give the app as the build, and this file with --tests."
        )


def _unfit_to_measure(side: SideBuilds, allow: Set[Allow]) -> Iterator[str]:
    for apk in (side.app, side.tests):
        if apk is not None and not apk.signers:
            yield (
                f"{apk.name} is unsigned, so no phone will install it. Give its build type a "
                "signingConfig (the debug key will do), or sign it with apksigner."
            )
    if side.app.debuggable and Allow.DEBUGGABLE not in allow:
        yield (
            f"{side.app.name} is debuggable, which distorts timings. "
            "Build it with isDebuggable = false, or pass --allow debuggable."
        )


def _mismatched_tests(app: Apk, tests: Apk) -> Iterator[str]:
    targets = {entry.target for entry in tests.instrumentation}
    if not targets:
        yield (
            f"{tests.name} declares no instrumentation, so it is not a test APK. "
            "Gradle writes test APKs under build/outputs/apk/androidTest/."
        )
    elif app.package in targets:
        if not tests.shares_key_with(app):
            yield (
                f"{tests.name} and {app.name} are signed with different keys, so Android will not "
                "let one test the other. Sign both with the same key."
            )
    elif tests.package not in targets:  # Jetpack's benchmark APKs instrument themselves.
        yield (
            f"{tests.name} tests {min(targets)}, but {app.name} is {app.package}. "
            "Give the test APK that was built with this variant of the app."
        )


def _unmet_needs(side: SideBuilds, suite: Suite) -> Iterator[str]:
    scenarios = suite.scenarios.items()
    if side.tests is None:
        if tested := [name for name, scenario in scenarios if scenario.test]:
            yield f"The suite runs tests for {', '.join(tested)}. Give the test APK with --tests."
        if suite.setup_test:
            yield f"The suite's setup is the test {suite.setup}. Give the test APK with --tests."
    launched = any(scenario.start and not scenario.link for _, scenario in scenarios)
    if side.app.launcher is None and (launched or (not scenarios and side.tests is None)):
        yield (
            f"{side.app.name} has no launcher activity, so its start cannot be measured. "
            'Give the scenario a deep link (link = "...") in the suite, or measure a test.'
        )


def _unused_tests(side: SideBuilds, suite: Suite) -> Iterator[str]:
    if side.tests is not None and not suite.runs_tests:
        yield (
            f"No test of {side.tests.name} will run, because the suite names none. "
            'Add a scenario with test = "package.Class#method".'
        )


def _warnings(before: Apk, after: Apk) -> Iterator[str]:
    for app in (before, after):
        if app.debuggable:
            yield f"{app.name} is debuggable, so its timings are not those that users see."
        if app.minified is False:
            yield (
                f"{app.name} was not minified by R8, so it may be slower than the build you ship. "
                "Build it with isMinifyEnabled = true."
            )
    unlike = before.debuggable != after.debuggable
    if unlike or {before.minified, after.minified} == {True, False}:
        yield (
            f"Only one side is {'debuggable' if unlike else 'minified'}, which can itself cause "
            "a change. Build both sides with the same build type."
        )
