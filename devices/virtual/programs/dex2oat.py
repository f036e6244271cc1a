"""ART's compiler, as root may run it on an installed app."""

import posixpath

from devices.virtual.programs.options import read_options
from devices.virtual.system import art
from devices.virtual.system.files import File
from devices.virtual.system.process import ROOT_UID, Exit, Process

_OPTIONS = (
    "app-image-file=",
    "class-loader-context=",
    "compiler-filter=",
    "dex-file=",
    "instruction-set=",
    "oat-file=",
    "profile-file=",
)


def dex2oat(process: Process) -> int:
    """Compiles an app. A failure only exits with 1, since the real one explains it in the log."""
    android = process.android
    options, _ = read_options(process, "", _OPTIONS)
    apk, wanted = options.get("--dex-file", ""), options.get("--compiler-filter", "")
    package = next((it for it in android.packages.installed.values() if apk in it.paths), None)
    odex = f"{posixpath.dirname(apk)}/oat/arm64/base.odex"
    if package is None or wanted not in art.COMPILE_S or options.get("--oat-file") != odex:
        raise Exit
    if process.uid != ROOT_UID or (wanted == "speed-profile" and "--profile-file" not in options):
        raise Exit
    art.run_compiler(android, package, wanted, options.get("--class-loader-context", "PCL[]"))
    android.files.mount(odex, File(b"", mode=0o600))
    return 0
