"""Puts one side's builds on the phone, afresh each time, and compiles them."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

from analysis.formats.apk import Apk, read_build
from analysis.stats.samples import Side
from devices.agent.installation.compilation import Compiler
from devices.android.apps import art, packages
from devices.android.journal import Journal
from devices.android.phone import SCRATCH, Phone
from devices.protocol.faults import LabFault, Unavailable
from devices.protocol.messages import Allow, Profile, Work
from devices.suite.build_checks import SideBuilds, is_microbenchmark, why_incompatible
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
        self.compiler = Compiler(phone, {side: it.app for side, it in self.builds.items()})
        self.grants_permissions = True

    def check_phone(self, profile: Profile) -> None:
        apks = [apk for side in self.builds.values() for apk in (side.app, side.tests) if apk]
        for apk in apks:
            if reason := why_incompatible(apk, profile):
                raise Unavailable(reason)
        if Allow.ERASE in self._work.allow:
            return
        for package in dict.fromkeys(apk.package for apk in apks):
            if packages.is_installed(self._phone, package):
                raise Unavailable(
                    f"{package} is already on {self._phone.serial}, and measuring would erase it "
                    "with its data. Uninstall it yourself, or pass --allow erase."
                )

    def install(self, side: Side, compilation: Compilation | None) -> str:
        """Installs a side, and returns how its code was compiled. None asks for the default."""
        spec, builds = self._work.side(side), self.builds[side]
        tests = builds.tests
        # Gradle compiles a Microbenchmark in full, whatever profile its libraries bring.
        for_benchmark = compilation or Compilation.SPEED
        is_own_app = is_microbenchmark(builds) and tests and tests.package == builds.app.package
        self._install(spec.build, builds.app)
        compiled = self.compiler.compile(
            side,
            builds.app,
            for_benchmark if is_own_app else compilation or Compilation.SPEED_PROFILE,
        )
        if not (spec.tests and tests) or tests.package == builds.app.package:
            return compiled
        if is_microbenchmark(builds):
            self._install(spec.tests, tests)
            compiled = self.compiler.compile(side, tests, for_benchmark)
        elif spec.tests != self._installed_tests:
            self._install(spec.tests, tests)
            art.compile_package(self._phone, tests.package, art.SPEED)
        self._installed_tests = spec.tests
        return compiled

    def app_uid(self, side: Side) -> int:
        """Returns the app's uid, which changes with each install."""
        package = self.builds[side].app.package
        uid = packages.package_uid(self._phone, package)
        if uid is None:
            raise LabFault(f"{package} vanished from {self._phone.serial}.")
        return uid

    def _read(self, side: Side) -> SideBuilds:
        spec = self._work.side(side)
        app = read_build(self._files[spec.build], f"The {side} build")
        tests = read_build(self._files[spec.tests], "The test APK") if spec.tests else None
        return SideBuilds(app=app, tests=tests)

    def _install(self, sha256: str, apk: Apk) -> None:
        if sha256 not in self._pushed:
            self._pushed[sha256] = self._push(sha256, apk)
        self._journal.record([packages.removal(apk.package)])
        packages.uninstall(self._phone, apk.package)
        self.grants_permissions &= packages.install(self._phone, self._pushed[sha256], apk.name)

    def _push(self, sha256: str, apk: Apk) -> list[tuple[str, int]]:
        """Pushes a build, once per attempt, and returns each APK's path on the phone and size."""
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
