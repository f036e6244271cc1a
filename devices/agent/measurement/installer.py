"""Puts one side's builds on the phone, afresh each time, and compiles them."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

from analysis.formats.apk import Apk, read_build
from analysis.stats.samples import Side
from devices.android.apps import packages
from devices.android.journal import Journal
from devices.android.phone import SCRATCH, Phone
from devices.protocol.faults import LabFault, Unavailable
from devices.protocol.messages import Allow, Profile, Work
from devices.suite.build_checks import SideBuilds, misfit
from devices.suite.schema import Compilation


class Installer:
    def __init__(
        self, phone: Phone, journal: Journal, work: Work, files: Mapping[str, Path]
    ) -> None:
        self._phone = phone
        self._journal = journal
        self._work = work
        self._files = files
        self._pushed: dict[str, list[tuple[str, int]]] = {}
        self._installed_tests: str | None = None
        self.builds = {side: self._read(side) for side in Side}
        self.filters: dict[Side, str | None] = {}
        """The compiler filter that Android reported for each side's app."""

    def check_phone(self, profile: Profile) -> None:
        apks = [apk for side in self.builds.values() for apk in (side.app, side.tests) if apk]
        for apk in apks:
            if reason := misfit(apk, profile):
                raise Unavailable(reason)
        if Allow.ERASE in self._work.allow:
            return
        for package in dict.fromkeys(apk.package for apk in apks):
            if packages.is_installed(self._phone, package):
                raise Unavailable(
                    f"{package} is already on {self._phone.serial}, and measuring would erase it "
                    "with its data. Uninstall it yourself, or pass --allow erase."
                )

    def install(self, side: Side) -> int:
        """Returns the app's uid, which can change with each install."""
        spec, builds = self._work.side(side), self.builds[side]
        self.filters[side] = self._install(spec.build, builds.app)
        if spec.tests and builds.tests and builds.tests.package != builds.app.package:
            # A test APK that instruments itself may hold the very code that is measured.
            if spec.tests != self._installed_tests or not tests_the_app(builds):
                self._install(spec.tests, builds.tests)
            self._installed_tests = spec.tests
        uid = packages.package_uid(self._phone, builds.app.package)
        if uid is None:
            raise LabFault(f"{builds.app.package} vanished from {self._phone.serial}.")
        return uid

    def _read(self, side: Side) -> SideBuilds:
        spec = self._work.side(side)
        app = read_build(self._files[spec.build], f"The {side} build")
        tests = read_build(self._files[spec.tests], "The test APK") if spec.tests else None
        return SideBuilds(app=app, tests=tests)

    def _install(self, sha256: str, apk: Apk) -> str | None:
        if sha256 not in self._pushed:
            self._pushed[sha256] = self._push(sha256, apk)
        self._journal.record([packages.removal(apk.package)])
        packages.uninstall(self._phone, apk.package)
        packages.install(self._phone, self._pushed[sha256], apk.name)
        compilation = self._work.suite.compilation
        reported = packages.compile_ahead(self._phone, apk.package, compilation)
        # Android never compiles a debuggable app, and speed-profile needs a profile to go by.
        must_be_compiled = compilation is Compilation.SPEED and not apk.debuggable
        if must_be_compiled and reported not in (None, Compilation.SPEED):
            raise LabFault(f"{self._phone.serial} left {apk.package} at {reported}, not speed.")
        return reported

    def _push(self, sha256: str, apk: Apk) -> list[tuple[str, int]]:
        """Once for the attempt: every later install reads the phone's own copy."""
        path, stem = self._files[sha256], f"{SCRATCH}/{sha256[:16]}"
        if not apk.splits:
            with path.open("rb") as file:
                self._phone.adb.push(file, f"{stem}.apk")
            return [(f"{stem}.apk", path.stat().st_size)]
        pushed = []
        with zipfile.ZipFile(path) as archive:
            for number, name in enumerate(apk.splits):
                with archive.open(name) as split:
                    self._phone.adb.push(split, f"{stem}-{number}.apk")
                pushed.append((f"{stem}-{number}.apk", archive.getinfo(name).file_size))
        return pushed


def tests_the_app(builds: SideBuilds) -> bool:
    """Whether the tests run inside the app's process, which Jetpack's benchmarks do not."""
    entries = builds.tests.instrumentation if builds.tests else ()
    return any(entry.target == builds.app.package for entry in entries)
