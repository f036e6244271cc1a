"""Tracks what is installed and how its code is compiled, which differs between scenarios."""

from collections import defaultdict
from enum import Enum, auto

from analysis.stats.samples import Side
from devices.agent.installation.compilation import UNCONFIRMED
from devices.agent.installation.fairness import CompiledBlock, Fairness
from devices.agent.installation.installer import Installer
from devices.android.apps import art
from devices.android.phone import Phone
from devices.protocol.faults import LabFault
from devices.suite.build_checks import is_microbenchmark
from devices.suite.schema import Compilation


class CompiledFor(Enum):
    APP = auto()
    TESTS = auto()
    """For the class path of in-process tests. The app alone would not get this code."""
    BENCHMARK = auto()
    """In whatever way a Macrobenchmark's CompilationMode chose."""


class Installs:
    def __init__(self, phone: Phone, installer: Installer, usual: Compilation | None) -> None:
        self._phone = phone
        self._installer = installer
        self._usual = usual
        self.side: Side | None = None
        self._asked = usual
        self._filter = UNCONFIRMED
        self._compiled_for = CompiledFor.APP
        self._dex2oat_works: bool | None = None
        self.fairness = Fairness(phone.serial, installer.compiler)
        self._usual_filters: dict[Side, str] = {}
        self._own_filters: dict[str, dict[Side, str]] = defaultdict(dict)

    @property
    def suite_compilation(self) -> str:
        """How the suite was compiled, in words. Stored blocks are reused only if it is the same."""
        in_words = _in_words(self._usual_filters) or self._usual or Compilation.SPEED_PROFILE
        return f"{in_words}, but not under tests" if self._dex2oat_works is False else in_words

    @property
    def scenario_compilation(self) -> dict[str, str]:
        return {name: _in_words(filters) for name, filters in self._own_filters.items()}

    @property
    def awaits_compile_for_tests(self) -> bool:
        if self._compiled_for is not CompiledFor.APP or self._dex2oat_works is False:
            return False
        is_compiled = self._filter in (art.SPEED, art.SPEED_PROFILE)
        return is_compiled and self._checks_class_path and self._phone.is_rooted

    @property
    def _checks_class_path(self) -> bool:
        return self._phone.sdk >= art.STRICT_CLASS_PATH_SDK

    def install(self, side: Side, compilation: Compilation | None) -> None:
        self._filter = self._installer.install(side, compilation)
        self.side, self._asked, self._compiled_for = side, compilation, CompiledFor.APP
        if compilation is self._usual:
            self._usual_filters[side] = self._filter

    def fits(self, compilation: Compilation | None, *, in_app: bool) -> bool:
        """Whether a scenario can use this install.

        Compiling it again would not do: a profile would by now hold what earlier blocks ran.
        """
        unfit = {CompiledFor.BENCHMARK} | (set() if in_app else {CompiledFor.TESTS})
        return compilation is self._asked and self._compiled_for not in unfit

    def abandon(self) -> None:
        """Notes that the install is fit for no further block."""
        self.side = None

    def forget_blocks(self) -> None:
        self.fairness.blocks.clear()
        self._own_filters.clear()
        self.abandon()

    def leave_to_benchmark(self) -> None:
        self._compiled_for = CompiledFor.BENCHMARK

    def compile_for_tests(self, side: Side, log: str) -> None:
        """Compiles the app for the class path that ART logged in a run that loaded the tests."""
        app, tests = self._installer.builds[side].app, self._installer.builds[side].tests
        context = art.parse_rejected_context(log, tests.package) if tests else None
        works = context is not None and art.compile_for_context(
            self._phone, app.package, self._filter, context
        )
        if self._dex2oat_works and not works:
            raise LabFault(
                f"{self._phone.serial} compiled the app for its tests on only some installs, so "
                "the sides cannot be compared. Run the job again, or use another phone."
            )
        # One that fails may have removed the app's own code too.
        self._dex2oat_works, self._compiled_for = works, CompiledFor.TESTS

    def record_block(self, name: str, side: Side, *, in_app: bool) -> None:
        """Notes how a measured block was compiled. Raises if the sides cannot be compared."""
        builds, found = self._installer.builds[side], self._filter
        default = Compilation.SPEED if is_microbenchmark(builds) else Compilation.SPEED_PROFILE
        by_benchmark = self._compiled_for is CompiledFor.BENCHMARK
        if by_benchmark:
            found = art.read_compiler_filter(self._phone, builds.app.package) or UNCONFIRMED
        block = CompiledBlock(
            asked=default if by_benchmark else self._asked or default,
            found=found,
            by_benchmark=by_benchmark,
            is_set_aside=in_app and self._checks_class_path and not self._dex2oat_works,
        )
        self.fairness.add(name, side, block)
        if found != self._usual_filters.get(side) or name in self._own_filters:
            self._own_filters[name] = {s: it.found for s, it in self.fairness.blocks[name].items()}


def _in_words(filters: dict[Side, str]) -> str:
    if len(set(filters.values())) < 2:
        return next(iter(filters.values()), "")
    return f"{filters[Side.BEFORE]} before, {filters[Side.AFTER]} after"
