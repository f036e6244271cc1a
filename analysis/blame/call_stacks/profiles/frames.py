"""Names the frames of a sampled stack, and tells the app's own from Android's and libraries'."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from analysis.formats.r8.mapping import Mapping
from analysis.formats.simpleperf.reader import StackFrame

_PLATFORM = (
    *("android.", "androidx.", "com.android.internal.", "com.android.org.", "com.android.okhttp."),
    *("com.android.i18n.", "com.android.icu.", "dalvik.", "j$.", "java.", "javax.", "jdk."),
    *("kotlin.", "kotlinx.", "libcore.", "org.apache.", "org.json.", "org.xml", "sun."),
    *("junit.", "org.junit.", "com.google.android.material.", "dev.pacegate.harness."),
)
"""What every app is built on. Such a frame says where the time went, and never whose code it is."""
_LIBRARIES = (
    *("coil.", "coil3.", "com.airbnb.lottie.", "com.bumptech.", "com.facebook.", "com.fasterxml."),
    *("com.google.", "com.squareup.", "dagger.", "io.flutter.", "io.grpc.", "io.ktor."),
    *("io.reactivex.", "io.sentry.", "okhttp3.", "okio.", "org.chromium.", "org.koin."),
    *("retrofit2.", "timber."),
)
"""Consulted only for an app whose code is not named after its package."""
_SHARED_DOMAINS = ("com.android.", "com.github.", "com.google.", "io.github.", "uk.co.", "jp.co.")
_SIGNATURE = re.compile(r"(?:\S+ )?([\w$-]+(?:\.[\w$<>-]+)+)(?:\(.*\))?(?: \[DEDUPED\])?")
_COMPILER_MADE = re.compile(
    r"\$\$(?:External|Internal)Synthetic|\$r8\$|\.access\$|-\$\$|\$default$"
)
_OBFUSCATED = re.compile(r"(?:[a-zA-Z]\w{0,2}\.){1,2}(?:[\w$]+|<(?:cl)?init>)")
_STANDARD_LIBRARY = re.compile(r"(?:[^(<]* )?(?:std::|_JNIEnv::|__|operator )|@plt")


class NamedFrame(NamedTuple):
    name: str
    is_java: bool = False
    is_bundled: bool = False
    """Native code of the APK's, with a symbol."""
    is_runtime: bool = False
    """ART's or the kernel's, which tell a cause but would crowd a graph."""


def name_frame(frame: StackFrame, mapping: Mapping | None) -> NamedFrame:
    is_kernel = frame.file.startswith("[kernel") or frame.file.endswith(".ko")
    java = None if is_kernel or frame.file.endswith(".so") else _SIGNATURE.fullmatch(frame.symbol)
    if java:
        return NamedFrame(mapping.restore_method(java[1]) if mapping else java[1], is_java=True)
    is_art = frame.file.endswith(("/libart.so", ".oat", ".odex"))
    is_bundled = bool(frame.symbol) and frame.file.startswith("/data/") and not is_art
    return NamedFrame(frame.name, is_bundled=is_bundled, is_runtime=is_kernel or is_art)


def short_name(name: str) -> str:
    """Returns `Class.method`, or a native function without its arguments."""
    if "|" in name and "(" not in name:  # R8 gave several methods one name.
        return " or ".join(map(short_name, name.split("|")))
    if java := re.fullmatch(r"(?:[\w$-]+\.)*([\w$-]+\.[\w$<>-]+)", name):
        return java[1]
    return name.replace("(anonymous namespace)::", "").partition("(")[0] or name


def is_obfuscated(frame: NamedFrame) -> bool:
    return frame.is_java and bool(_OBFUSCATED.fullmatch(frame.name))


class OwnCode:
    """The app's own code: that of its package's domain, or failing that, of no known library."""

    def __init__(self, package: str, frames: Iterable[NamedFrame]) -> None:
        parts = 3 if package.startswith(_SHARED_DOMAINS) else 2
        if package.startswith("com.google.android."):
            parts = 4
        domain = ".".join(package.split(".")[:parts]) + "."
        self._nameable = {frame for frame in frames if _is_nameable(frame)}
        self._own = {it for it in self._nameable if it.name.startswith(domain)} or {
            it for it in self._nameable if not it.name.startswith(_LIBRARIES)
        }

    def places(self, stack: Sequence[NamedFrame]) -> list[int]:
        """Returns where the app's own frames are. Native code is its own if it calls that."""
        found, is_within = [], False
        for place, frame in enumerate(stack):
            if frame.is_java:
                is_within = frame in self._own
            is_own_native = frame.is_bundled and not _STANDARD_LIBRARY.match(frame.name)
            if is_within and (frame.is_java or is_own_native):
                found.append(place)
        return found

    def library_entry(self, stack: Sequence[NamedFrame]) -> list[int]:
        """Returns where Android calls into a library, as when it starts itself, if it does."""
        return [place for place, frame in enumerate(stack) if frame in self._nameable][:1]


def _is_nameable(frame: NamedFrame) -> bool:
    is_written = frame.is_java and not _COMPILER_MADE.search(frame.name)
    return is_written and not frame.name.startswith(_PLATFORM) and not is_obfuscated(frame)
