"""ART: what gets compiled, and when a running app gets to use that code."""

import re
import zlib

from devices.virtual.system.android import Android
from devices.virtual.system.packages import APP_CONTEXT, Package

ART_SERVICE_SDK = 34
COMPILE_S = {"verify": 1.0, "speed-profile": 5.0, "speed": 12.0, "everything": 14.0}
# androidx.profileinstaller's result codes.
PROFILE_INSTALLED, _PROFILE_NOT_FOUND, _PARSE_EXCEPTION = 1, 6, 8

_STRICT_CLASS_PATH_SDK = 31
_TEST_RUNNER = "/system/framework/android.test.runner.jar"


def install_profile(package: Package) -> int:
    if not package.app.apk.has_baseline_profile:
        return _PROFILE_NOT_FOUND
    if package.app.script.profile_fault == "corrupt":
        return _PARSE_EXCEPTION
    package.has_profile = package.app.script.profile_fault is None
    return PROFILE_INSTALLED


def compile_package(
    android: Android, package: Package, wanted: str, reason: str = "cmdline"
) -> None:
    is_skipped = wanted == "speed-profile" and next(android.profile_compile_skips, False)
    if not (android.skips_compiles or is_skipped):
        run_compiler(android, package, wanted, APP_CONTEXT)
        package.compile_reason = reason


def run_compiler(android: Android, package: Package, wanted: str, context: str) -> None:
    apk = package.app.apk
    lacks_profile = wanted == "speed-profile" and not package.has_profile
    only_verifies = apk.debuggable or apk.forbids_compiling or lacks_profile
    package.compiler_filter = "verify" if only_verifies else wanted
    package.compiled_context = context
    android.work(COMPILE_S[package.compiler_filter])


def context_under(tests: Package) -> str:
    """Returns the class path that in-process tests put in front of the app."""
    return f"PCL[{_TEST_RUNNER}:{tests.paths[0]}]"


def filter_in_use(android: Android, package: Package, context: str) -> str:
    is_accepted = context == package.compiled_context or android.model.sdk < _STRICT_CLASS_PATH_SDK
    return package.compiler_filter if is_accepted else "verify"


def mismatch_warning(package: Package, context: str) -> str | None:
    """Returns what ART logs if the app is loaded on a class path it was not compiled for."""
    if context == package.compiled_context or package.compiler_filter == "verify":
        return None
    expected, found = (_with_checksums(it) for it in (package.compiled_context, context))
    return (
        "ClassLoaderContext classpath size mismatch. "
        f"expected={expected.count('*')}, found={found.count('*')} ({expected} | {found})"
    )


def dump(android: Android, package: Package) -> list[str]:
    compiler_filter = filter_in_use(android, package, APP_CONTEXT)
    primary = " [primary-abi]" if android.model.sdk >= ART_SERVICE_SDK else ""
    return [
        f"[{package.name}]",
        f"  path: {package.paths[0]}",
        f"    arm64: [status={compiler_filter}] [reason={package.compile_reason}]{primary}",
    ]


def _with_checksums(context: str) -> str:
    return re.sub(r"/[^:\]]+", lambda path: f"{path[0]}*{zlib.crc32(path[0].encode())}", context)
