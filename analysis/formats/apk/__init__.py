"""Reading builds: one APK, or a zip of split APKs."""

from analysis.formats.apk.facts import Apk, DeepLink, Instrumentation
from analysis.formats.apk.single import read_apk
from analysis.formats.apk.splits import as_one_file, pack_splits, read_build

__all__ = [
    "Apk",
    "DeepLink",
    "Instrumentation",
    "as_one_file",
    "pack_splits",
    "read_apk",
    "read_build",
]
