"""Packs the virtual app's APKs: a real manifest and signature, and a dex with no classes."""

import hashlib
import io
import struct
import zlib
from collections.abc import Iterable, Mapping, Sequence
from zipfile import ZipFile, ZipInfo

from analysis.formats.apk.archive import MANIFEST
from analysis.formats.apk.manifest import PROFILE_RECEIVER
from analysis.formats.apk.single import BASELINE_PROFILE
from devices.suite.schema import FLAG_PREFIX
from devices.virtual.app.binary_xml import Tag, encode, tag
from devices.virtual.app.options import AppOptions
from devices.virtual.app.script import ASSET, NAMESPACE, AppScript
from devices.virtual.app.signing import sign

RUNNER = "androidx.test.runner.AndroidJUnitRunner"
MICROBENCHMARK_RUNNER = "androidx.benchmark.junit4.AndroidBenchmarkRunner"
TARGET_SDK = 34


def app_apk(options: AppOptions, script: AppScript) -> bytes:
    manifest = _app_manifest(options, needs_splits=False)
    return _pack(manifest, _app_files(options, script) | _libraries(options.abis), options)


def split_apks(options: AppOptions, script: AppScript) -> dict[str, bytes]:
    """Packs the app as a base, a split for the screen's density and one for each ABI."""
    splits = {"config.xxhdpi": _libraries(())} | {
        f"config.{abi.replace('-', '_')}": _libraries([abi]) for abi in options.abis
    }
    base = _pack(_app_manifest(options, needs_splits=True), _app_files(options, script), options)
    return {"base.apk": base} | {
        f"split_{split}.apk": _pack(_split_manifest(options, split), files, options)
        for split, files in splits.items()
    }


def tests_package(options: AppOptions) -> str:
    return options.package + (".benchmark" if options.style.endswith("benchmark") else ".test")


def tests_apk(options: AppOptions, script: AppScript) -> bytes:
    package = tests_package(options)
    micro = options.style == "microbenchmark"
    manifest = tag(
        "manifest",
        _uses_sdk(options),
        tag(
            "instrumentation",
            name=MICROBENCHMARK_RUNNER if micro else RUNNER,
            targetPackage=package if options.style.endswith("benchmark") else options.package,
        ),
        tag("application", debuggable=micro and options.debuggable),
        package=package,
    )
    return _pack(manifest, _code(options, script), options)


def _app_manifest(options: AppOptions, *, needs_splits: bool) -> Tag:
    activity = tag(
        "activity",
        _intent_filter("MAIN", ["LAUNCHER"]),
        _intent_filter(
            "VIEW", ["DEFAULT", "BROWSABLE"], tag("data", scheme="pacegate", host="chat")
        ),
        name=f"{NAMESPACE}.MainActivity",
        exported=True,
    )
    return tag(
        "manifest",
        _uses_sdk(options),
        tag("uses-permission", name="android.permission.INTERNET"),
        tag(
            "application",
            activity,
            tag("receiver", name=PROFILE_RECEIVER, exported=True),
            *([tag("profileable", shell=True)] if options.profileable else []),
            label="Virtual Chat",
            debuggable=options.debuggable,
            vmSafeMode=options.vm_safe_mode,
            usesCleartextTraffic=True,
            isSplitRequired=needs_splits,
        ),
        package=options.package,
        versionCode=options.version_code,
        versionName=options.version_name,
    )


def _split_manifest(options: AppOptions, split: str) -> Tag:
    return tag(
        "manifest",
        tag("application", hasCode=False),
        package=options.package,
        versionCode=options.version_code,
        split=split,
    )


def _uses_sdk(options: AppOptions) -> Tag:
    target = max(TARGET_SDK, options.min_sdk)
    return tag("uses-sdk", minSdkVersion=options.min_sdk, targetSdkVersion=target)


def _intent_filter(action: str, categories: Iterable[str], *data: Tag) -> Tag:
    return tag(
        "intent-filter",
        tag("action", name=f"android.intent.action.{action}"),
        *(tag("category", name=f"android.intent.category.{name}") for name in categories),
        *data,
    )


def _libraries(abis: Iterable[str]) -> dict[str, bytes]:
    return {f"lib/{abi}/libchat.so": b"" for abi in abis}


def _app_files(options: AppOptions, script: AppScript) -> dict[str, bytes]:
    # A profile's magic number and version, and no rules.
    profile = {} if options.profile == "none" else {BASELINE_PROFILE: b"pro\x00010\x00"}
    return _code(options, script) | profile


def _code(options: AppOptions, script: AppScript) -> dict[str, bytes]:
    compiler = b"R8" if options.minified else b"D8"
    strings = {b'~~%s{"backend":"dex","compilation-mode":"release"}' % compiler}
    if script.journeys and options.slow_flags:
        strings |= {text.encode() for text in (FLAG_PREFIX, *options.slow_flags)}
    return {
        "classes.dex": _dex(sorted(strings)),
        ASSET: script.model_dump_json(exclude_defaults=True).encode(),
    }


def _dex(strings: Sequence[bytes]) -> bytes:
    """Builds a dex that holds only sorted ASCII strings, as in source.android.com's dex-format."""
    count, ids_at = len(strings), 0x70
    data_at = ids_at + 4 * count
    ids = text = b""
    for string in strings:
        ids += struct.pack("<I", data_at + len(text))
        text += _uleb128(len(string)) + string + b"\0"
    text += bytes(-len(text) % 4)
    map_at = data_at + len(text)
    sections = ((0, 1, 0), (1, count, ids_at), (0x2002, count, data_at), (0x1000, 1, map_at))
    data = text + struct.pack("<I", len(sections))
    data += b"".join(struct.pack("<3I", *section) for section in sections)
    header = struct.pack(
        "<8I", data_at + len(data), ids_at, 0x12345678, 0, 0, map_at, count, ids_at
    )
    header += bytes(40) + struct.pack("<2I", len(data), data_at)
    body = header + ids + data
    signed = hashlib.sha1(body, usedforsecurity=False).digest() + body
    return b"dex\n035\0" + struct.pack("<I", zlib.adler32(signed)) + signed


def _uleb128(number: int) -> bytes:
    rest, low = divmod(number, 0x80)
    return bytes([low | 0x80]) + _uleb128(rest) if rest else bytes([low])


def _pack(manifest: Tag, files: Mapping[str, bytes], options: AppOptions) -> bytes:
    buffer = io.BytesIO()
    # Stored, because deflate's output differs between builds of zlib.
    with ZipFile(buffer, "w") as archive:
        for name, content in {MANIFEST: encode(manifest), **files}.items():
            entry = ZipInfo(name)
            entry.create_system = 0
            archive.writestr(entry, content)
    return buffer.getvalue() if options.key is None else sign(buffer.getvalue(), options.key)
