"""Gives each reader a file past a limit, in a process with a cap on its memory and CPU time.

Each must be refused, for the right reason, within the caps. Name cases to run only those.
"""

import argparse
import gzip
import io
import json
import os
import resource
import struct
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile

from analysis import limits
from analysis.behaviour.reader import read_behaviour_at
from analysis.errors import BadInput
from analysis.explanations.evidence import unpack_evidence
from analysis.formats.apk import read_build
from analysis.formats.r8.mapping import read_mapping
from analysis.formats.samples.sides import read_side
from analysis.formats.text import read_bytes
from analysis.limits import MIB
from analysis.traces.identity import identify
from analysis.traces.readers import read_traces
from analysis.traces.spans import Span
from devices.mock.bundle import pack_mocks
from devices.mock.misses import LoggedRequest, explain_miss
from devices.suite.reader import read_suite

CAP_BYTES = 2048 * MIB
CAP_CPU_S = 30

MANIFEST = "AndroidManifest.xml"
HEADER = b"scenario,metric,value\n"
CALL = b'{"type": "call", "name": "a", "input": %b}\n'
MARKER = b"a-1 [0] 1.0: print: B|1|a\n"
SLOW_PATTERN, SLOW_TEXT = "/(a|aa)+b", "/" + "a" * 60
SLOW_STUB = {"request": {"urlPattern": SLOW_PATTERN}}
SLOW_RULE = f"[[traces.rewrite]]\npattern = '{SLOW_PATTERN}'".encode()


class Case(NamedTuple):
    read: Callable[[Path], object]
    content: Callable[[], bytes]
    reason: str
    """A part of the message that it must get."""


def samples(path: Path) -> object:
    return read_side([path])


def traces(path: Path) -> object:
    return read_traces(read_bytes(path), path.name)


def mocks(path: Path) -> object:
    return pack_mocks([path])


def mocks_twice(path: Path) -> object:
    return pack_mocks([path, path])


def evidence(path: Path) -> None:
    with path.open("rb") as packed:
        unpack_evidence(packed, path.parent / "unpacked")


def slow_request(path: Path) -> None:
    request = LoggedRequest(method="GET", url=SLOW_TEXT, matched=False)
    raise BadInput(explain_miss(request, pack_mocks([path])))


def slow_span(path: Path) -> object:
    return identify(Span(SLOW_TEXT), read_suite(path).traces.rules())


def repeated(piece: bytes, count: int, head: bytes = b"") -> bytes:
    """As gzip, which may be any number of members end to end."""
    per_member = max(1, MIB // len(piece))
    members, rest = divmod(count, per_member)
    member = gzip.compress(piece * per_member)
    return gzip.compress(head) + member * members + gzip.compress(piece * rest)


def zipped(name: str, mebibytes: int, method: int = ZIP_DEFLATED, claims: int = 0) -> bytes:
    """Of zeros. `claims` is the size that its directory states, if not the true one."""
    buffer = io.BytesIO()
    with ZipFile(buffer, "w", method, compresslevel=1) as archive:
        with archive.open(name, "w") as entry:
            entry.writelines(bytes(MIB) for _ in range(mebibytes))
        archive.getinfo(name).file_size = claims or mebibytes * MIB
    return buffer.getvalue()


def zip_of_files(count: int, ending: str) -> bytes:
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        for number in range(count):
            archive.writestr(f"{number}{ending}", b"")
    return buffer.getvalue()


def long_directory() -> bytes:
    one = zip_of_files(1, "")
    start, end = one.index(b"PK\x01\x02"), one.index(b"PK\x05\x06")
    directory = one[start:end] * 800_000
    record = struct.pack("<4s4H2LH", b"PK\x05\x06", 0, 0, 1, 1, len(directory), start, 0)
    return one[:start] + directory + record


def deflated(mebibytes: int) -> bytes:
    packer = zlib.compressobj(1)
    return b"".join(packer.compress(bytes(MIB)) for _ in range(mebibytes)) + packer.flush()


def field(tag: bytes, content: bytes) -> bytes:
    """Of protobuf, with its length in four bytes."""
    length = [(len(content) >> shift) & 0x7F | 0x80 * (shift < 21) for shift in (0, 7, 14, 21)]
    return tag + bytes(length) + content


def packet(content: bytes) -> bytes:
    return field(b"\n", content)


FIRST_PACKET = packet(b"\x50\x01")
PRINTS = packet(field(b"\n", b"\x12\x02\x1a\x00" * 10_000))
COLUMNS = field(b"\x3a", b"\1" * 100_000) + field(b"\x42", b"\1" * 100_000)
WAKINGS = packet(field(b"\n", field(b"\x22", COLUMNS)))

CASES = {
    "gzip bomb": Case(samples, lambda: repeated(b" ", 10_000 * MIB), "256 MiB"),
    "CSV lines": Case(samples, lambda: repeated(b"\r", 250 * MIB, HEADER), "lines"),
    "CSV cells": Case(samples, lambda: repeated(b",", 250 * MIB, HEADER), "cells"),
    "JSON values": Case(traces, lambda: repeated(b"{},", 80 * MIB, b"["), "JSON values"),
    "JSON Lines values": Case(
        read_behaviour_at, lambda: repeated(CALL % (b"[%b1]" % (b"{}," * 10**5)), 800), "values"
    ),
    "JSON nesting": Case(traces, lambda: b"[" * 5 * MIB, "nested"),
    "call nesting": Case(read_behaviour_at, lambda: CALL % (b"[" * 99 + b"]" * 99), "nested"),
    "TOML size": Case(read_suite, lambda: repeated(b"#\n", 100 * MIB), "8 MiB"),
    "TOML key": Case(read_suite, lambda: b"a." * MIB + b"a = 1", "parts"),
    "TOML nesting": Case(read_suite, lambda: b"a = " + b"[" * MIB, "nested"),
    "spans": Case(traces, lambda: repeated(MARKER, 9_000_000), "spans"),
    "atrace -z bomb": Case(traces, lambda: b"TRACE:\n\x78\x9c" + deflated(300)[2:], "256 MiB"),
    "Perfetto bomb": Case(traces, lambda: packet(field(b"\x92\x03", deflated(300))), "256 MiB"),
    "Perfetto packets": Case(traces, lambda: repeated(b"\n\0", 120 * MIB, FIRST_PACKET), "packets"),
    "Perfetto packet": Case(
        traces, lambda: FIRST_PACKET + packet(field(b"\n", b"\x12\0" * 9 * MIB)), "16 MiB"
    ),
    "Perfetto markers": Case(traces, lambda: repeated(PRINTS, 6_000), "markers"),
    "Perfetto scheduling": Case(traces, lambda: repeated(WAKINGS, 400), "scheduling events"),
    "mapping classes": Case(read_mapping, lambda: repeated(b"a -> b:\n", 200 * MIB), "classes"),
    "mapping line": Case(read_mapping, lambda: repeated(b"a", 10_000 * MIB), "too long"),
    "APK size": Case(read_build, lambda: zipped(MANIFEST, 1, claims=1 << 40), "8 GB"),
    "APK that lies": Case(read_build, lambda: zipped(MANIFEST, 300, claims=99), "damaged"),
    "APK manifest": Case(read_build, lambda: zipped(MANIFEST, 20), "16 MB"),
    "APK in bzip2": Case(read_build, lambda: zipped(MANIFEST, 1, ZIP_BZIP2, 99), "deflate"),
    "APK directory": Case(read_build, long_directory, "too many files"),
    "splits": Case(read_build, lambda: zip_of_files(limits.MAX_SPLITS + 1, ".apk"), "APKs"),
    "mocks zip": Case(mocks, lambda: zipped("mappings/a.json", 300), "128 MiB"),
    "mocks gzip": Case(
        mocks_twice, lambda: repeated(b" ", 100 * MIB, b'{"request": {}}'), "128 MiB"
    ),
    "mocks files": Case(mocks, lambda: zip_of_files(limits.MAX_MOCK_FILES + 1, ".json"), "files"),
    "evidence size": Case(evidence, lambda: zipped("a", 1, claims=1 << 40), "4096 MiB"),
    "evidence in bzip2": Case(evidence, lambda: zipped("a", 1, ZIP_BZIP2, 99), "deflate"),
    "evidence directory": Case(evidence, long_directory, "too many files"),
    "mock pattern": Case(slow_request, lambda: json.dumps(SLOW_STUB).encode(), "took over"),
    "rewrite pattern": Case(slow_span, lambda: SLOW_RULE, "took over"),
}


def read_under_caps(name: str, path: Path) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CAP_CPU_S, CAP_CPU_S))
    started_s, message = time.process_time(), "It was read."
    try:
        CASES[name].read(path)
    except BadInput as error:
        message = str(error)
    cpu_s = time.process_time() - started_s + resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    # Not ru_maxrss, which starts from that of the parent.
    peak_kib = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    print(json.dumps([cpu_s, int(peak_kib) / 1024, message]))


def is_refused(name: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input")
        size_mib = path.write_bytes(CASES[name].content()) / MIB
        run = subprocess.run(
            [sys.executable, __file__, name, "--read", path],
            capture_output=True,
            text=True,
            # Each of NumPy's threads reserves address space.
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            check=False,
        )
    if run.returncode:
        print(f"{name:20} FAILED with exit code {run.returncode}: {run.stderr[-200:]}")
        return False
    cpu_s, peak_mib, message = json.loads(run.stdout)
    is_right = CASES[name].reason in message
    outcome = "refused" if is_right else f"FAILED: {message}"
    print(f"{name:20} {size_mib:8.1f} {cpu_s:6.1f} {peak_mib:8.0f}  {outcome}", flush=True)
    return is_right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--read", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"there is no case {min(unknown)!r}")
    if arguments.read:
        read_under_caps(arguments.cases[0], arguments.read)
        return
    print(f"{'':20} {'File MiB':>8} {'CPU s':>6} {'Peak MiB':>8}")
    refused = [is_refused(name) for name in arguments.cases or CASES]
    print(
        f"{sum(refused)} of {len(refused)} refused. Target: all, within {CAP_BYTES // MIB} MiB "
        f"of address space and {CAP_CPU_S} s of CPU. Baseline: `TOML nesting`, which costs only "
        "the imports."
    )
    sys.exit(not all(refused))


if __name__ == "__main__":
    main()
