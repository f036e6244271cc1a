"""Compiles each install, checks that it happened, and tells a build's fault from a phone's."""

from collections import defaultdict
from collections.abc import Mapping

from analysis.formats.apk import Apk
from analysis.stats.samples import Side
from devices.android.apps import art
from devices.android.phone import Phone
from devices.protocol.faults import LabFault
from devices.suite.schema import Compilation

UNCONFIRMED = "unconfirmed"

_TRIES = 2
_OVERRIDDEN = "compiles every app in full"
_SKIPPED = "reports a compile as done, and skips it"
_REJECTED = "ART rejects its baseline profile"
_UNDELIVERED = "does not let the app install its baseline profile"


class Compiler:
    def __init__(self, phone: Phone, apps: Mapping[Side, Apk]) -> None:
        self._phone = phone
        self._apps = apps
        self._refusals: dict[tuple[str, Compilation], set[str | None]] = defaultdict(set)
        """How the phone failed each kind of compile. None stands for a time that it did not."""
        self._build_faults: set[tuple[Side, Compilation]] = set()
        self._profile_taken: dict[Side, bool] = {}
        """Whether ART has compiled a side by its profile on any install."""
        self.warnings: dict[str, None] = {}

    @property
    def has_refused(self) -> bool:
        """Whether the phone has failed any compile."""
        return any(any(refusals) for refusals in self._refusals.values())

    def rejects_profile(self, side: Side) -> bool:
        """Whether ART has never used a side's profile. It is stale, or the compile was skipped."""
        return self._profile_taken.get(side) is False

    def after_lost(self, compilation: Compilation) -> bool:
        """Whether the commit keeps the app from being compiled that way."""
        if compilation is Compilation.NONE or self._rules_out(Side.BEFORE, compilation):
            return False
        is_rejected = self.rejects_profile(Side.AFTER) and not self.rejects_profile(Side.BEFORE)
        by_profile = compilation is Compilation.SPEED_PROFILE
        return self._rules_out(Side.AFTER, compilation) or (by_profile and is_rejected)

    def after_gained(self, compilation: Compilation) -> bool:
        """Whether the builds themselves show that only after can be compiled that way."""
        return [side for side in Side if self._rules_out(side, compilation)] == [Side.BEFORE]

    def compile(self, side: Side, apk: Apk, compilation: Compilation) -> str:
        """Compiles a fresh install, and returns how it ended up, in the report's words."""
        if compilation is Compilation.NONE:
            return self._leave_to_jit(apk)
        if reason := _why_not_compilable(apk, compilation):
            return self._blame_build(side, apk, compilation, reason)
        for _ in range(_TRIES):
            refusal = None
            if compilation is Compilation.SPEED_PROFILE:
                code = art.install_profile(self._phone, apk.package)
                if fault := art.PROFILE_FAULTS.get(code or 0):
                    return self._blame_build(side, apk, compilation, fault)
                refusal = None if code in art.PROFILE_INSTALLED else _UNDELIVERED
            reported = art.compile_package(self._phone, apk.package, compilation)
            if refusal is None and reported in (None, compilation):
                self._refusals[apk.package, compilation].add(None)
                if compilation is Compilation.SPEED_PROFILE:
                    self._profile_taken[side] = True
                    self.warnings.pop(_runs_uncompiled(side, apk, _REJECTED), None)
                return reported or self._unconfirmed(apk)
        if compilation is Compilation.SPEED_PROFILE and reported in (art.SPEED, "everything"):
            refusal = _OVERRIDDEN  # As GrapheneOS does.
        if refusal is None and compilation is Compilation.SPEED_PROFILE and self._compiles(apk):
            self._profile_taken.setdefault(side, False)
            self.warnings[_runs_uncompiled(side, apk, _REJECTED)] = None
            return self._leave_to_jit(apk)
        return self._blame_phone(apk, compilation, refusal or _SKIPPED)

    def require_fair(self) -> None:
        """Raises unless what the phone left uncompiled affects both sides alike."""
        serial = self._phone.serial
        for (package, _), refusals in self._refusals.items():
            refusal = next(filter(None, refusals), None)
            if refusal and None in refusals:
                raise LabFault(
                    f"{serial} compiled only some installs of {package}: at times it {refusal}. "
                    "The sides cannot be compared. Run the job again, or use another phone."
                )

    def _rules_out(self, side: Side, compilation: Compilation) -> bool:
        reason = _why_not_compilable(self._apps[side], compilation)
        return reason is not None or (side, compilation) in self._build_faults

    def _compiles(self, apk: Apk) -> bool:
        return art.compile_package(self._phone, apk.package, art.SPEED) == art.SPEED

    def _leave_to_jit(self, apk: Apk) -> str:
        return art.compile_package(self._phone, apk.package, art.VERIFY) or UNCONFIRMED

    def _unconfirmed(self, apk: Apk) -> str:
        self.warnings[f"Android does not say how {apk.package} is compiled."] = None
        return UNCONFIRMED

    def _blame_build(self, side: Side, apk: Apk, compilation: Compilation, why: str) -> str:
        self._build_faults.add((side, compilation))
        self.warnings[_runs_uncompiled(side, apk, why)] = None
        return self._leave_to_jit(apk)

    def _blame_phone(self, apk: Apk, compilation: Compilation, refusal: str) -> str:
        self._refusals[apk.package, compilation].add(refusal)
        warning = (
            f"This phone {refusal}, so neither side ran as asked. A change to the baseline "
            "profile, or between compilation modes, does not show on it."
        )
        self.warnings[warning] = None
        return f"{self._leave_to_jit(apk)}, through the phone's fault"


def _runs_uncompiled(side: Side, apk: Apk, why: str) -> str:
    return f"The {side} build of {apk.package} runs uncompiled: {why}."


def _why_not_compilable(apk: Apk, compilation: Compilation) -> str | None:
    """Returns what in the APK itself keeps it from being compiled that way."""
    if apk.debuggable:
        return "it is debuggable"
    if apk.forbids_compiling:
        return "its manifest sets android:vmSafeMode or android:useEmbeddedDex"
    if compilation is Compilation.SPEED:
        return None
    if not apk.has_baseline_profile:
        return "it has no baseline profile"
    if not apk.has_profile_installer:
        return "it lacks androidx.profileinstaller, which installs its baseline profile"
    return None
