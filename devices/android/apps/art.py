"""Has ART compile an app, and reads back what it really compiled."""

import posixpath
import re
from shlex import join, quote

from analysis.formats.apk.manifest import PROFILE_RECEIVER
from devices.android.apps.packages import force_stop
from devices.android.phone import Phone

VERIFY, SPEED, SPEED_PROFILE = "verify", "speed", "speed-profile"

# The result codes of androidx.profileinstaller.ProfileInstaller.
PROFILE_INSTALLED = (1, 2)
PROFILE_FAULTS = {
    3: "its androidx.profileinstaller is too old for this Android",
    5: "its androidx.profileinstaller cannot convert the profile for this Android",
    6: "androidx.profileinstaller does not find the profile",
    8: "the profile cannot be parsed",
    9: "the APK lacks baseline.profm",
}
STRICT_CLASS_PATH_SDK = 31
"""From here on, ART uses compiled code only on the class path that it was compiled for."""

_ART_SERVICE_SDK = 34
_INSTALL_PROFILE = "androidx.profileinstaller.action.INSTALL_PROFILE"
_DEX2OAT = "/apex/com.android.art/bin/dex2oat"
# Android 8 writes `arm64: PATH[status=kOatUpToDate, compilation_filter=speed]`.
_STATUS = re.compile(
    r"^\s*(?P<isa>\w+): \S*?\[status=(?:\w+, compilation_filter=)?(?P<filter>[\w-]+)(?P<rest>.*)",
    re.MULTILINE,
)
_MISMATCH = re.compile(r"ClassLoaderContext classpath size mismatch.*\| (PCL\[([^]]*)\][^;\s]*)\)")


def install_profile(phone: Phone, package: str) -> int | None:
    """Asks the app to hand its baseline profile to ART, as Macrobenchmark does.

    Returns ProfileInstaller's result code, which is 0 if the app never got the broadcast.
    """
    receiver = quote(f"{package}/{PROFILE_RECEIVER}")
    script = f"am broadcast -a {_INSTALL_PROFILE} -n {receiver}; {force_stop(package)}"
    return parse_broadcast_result(phone.wait_for(script, phone.adb.deadlines.install_s).text)


def parse_broadcast_result(output: str) -> int | None:
    found = re.search(r"Broadcast completed: result=(-?\d+)", output)
    return int(found[1]) if found else None


def compile_package(phone: Phone, package: str, compiler_filter: str) -> str | None:
    """Compiles an app, and returns the filter that ART then reports. MIUI's `Success` can lie."""
    script = f"cmd package compile -f -m {compiler_filter} {quote(package)}"
    phone.wait_for(script, phone.adb.deadlines.install_s)
    return read_compiler_filter(phone, package)


def read_compiler_filter(phone: Phone, package: str) -> str | None:
    """Returns how the app's base APK is compiled, or None if Android does not say."""
    return parse_compiler_filter(_dump(phone, package), package)


def parse_compiler_filter(dump: str, package: str) -> str | None:
    status = _base_status(dump, package)
    return status["filter"] if status else None


def rejected_context(phone: Phone, log: str, tests_package: str) -> str | None:
    """Returns the class loader context for which ART set the app's compiled code aside.

    In-process tests put their APK in front of the app's. Before Android 12, ART logs the
    mismatch too, but goes on to use the code.
    """
    if phone.sdk < STRICT_CLASS_PATH_SDK:
        return None
    return parse_rejected_context(log, tests_package)


def parse_rejected_context(log: str, tests_package: str) -> str | None:
    """Returns the context as dex2oat takes it: with no checksums, and each APK named once."""
    for context, class_path in _MISMATCH.findall(log):
        # ART says the same of any file in any process. The app's comes right after the tests'.
        if f"/{tests_package}-" in class_path.rpartition(":")[2]:
            return re.sub(r":[^:\[\]]*!classes\d+\.dex", "", re.sub(r"\*\d+", "", context))
    return None


def compile_for_context(phone: Phone, package: str, compiler_filter: str, context: str) -> bool:
    """Replaces the app's compiled code with code that ART accepts in `context`. Needs root.

    No `pm` option sets the context. The files lie in the app's folder, and go when it does.
    """
    dump = _dump(phone, package)
    status = _base_status(dump, package)
    path = re.search(r"path: (/data/app/\S+/base\.apk)", _section(dump, package))
    if status is None or path is None:
        return False
    folder = f"{posixpath.dirname(path[1])}/oat/{status['isa']}"
    options = [
        f"--dex-file={path[1]}",
        f"--oat-file={folder}/base.odex",
        f"--instruction-set={status['isa']}",
        f"--compiler-filter={compiler_filter}",
        f"--class-loader-context={context}",
    ]
    if compiler_filter == SPEED_PROFILE:
        options += [
            f"--profile-file=/data/misc/profiles/ref/{package}/primary.prof",
            f"--app-image-file={folder}/base.art",
        ]
    outputs = f"{quote(folder)}/base.*"
    script = (
        f"dex2oat={_DEX2OAT}64; [ -e $dex2oat ] || dex2oat={_DEX2OAT}32; "
        f"$dex2oat {join(options)} && chmod 644 {outputs} && restorecon {outputs} && echo compiled"
    )
    output = phone.run(script, root=True, timeout_s=phone.adb.deadlines.install_s)
    return output.text.strip().endswith("compiled")


def _dump(phone: Phone, package: str) -> str:
    command = "pm art dump" if phone.sdk >= _ART_SERVICE_SDK else "dumpsys package"
    return phone.run(f"{command} {quote(package)}").text


def _section(dump: str, package: str) -> str:
    dexopt = dump.rpartition("\nDexopt state:")[2]
    rest = re.split(rf"^\s*\[{re.escape(package)}\]\s*$", dexopt, maxsplit=1, flags=re.MULTILINE)
    return re.split(r"^\s*\[[\w.]+\]\s*$", "".join(rest[1:]), maxsplit=1, flags=re.MULTILINE)[0]


def _base_status(dump: str, package: str) -> re.Match[str] | None:
    """Finds the status of the base APK, which comes first, for the primary instruction set."""
    paths = _section(dump, package).partition("known secondary dex")[0].split("path: ")
    statuses = list(_STATUS.finditer("".join(paths[1:2])))
    return max(statuses, key=lambda status: "[primary-abi]" in status["rest"], default=None)
