"""The phone as a running app meets it: its speed, its noise, its files and its network."""

import errno
import math
import posixpath
import socket
from collections.abc import Iterable, MutableMapping
from dataclasses import dataclass
from random import Random

from devices.virtual.simpleperf_report import StackStretch
from devices.virtual.system import art
from devices.virtual.system.android import Android, AtraceMarker
from devices.virtual.system.files import SHARED_STORAGE
from devices.virtual.system.packages import APP_CONTEXT, Package, own_folders
from devices.virtual.system.streams import os_error

_SLOWNESS_BY_FILTER = {"speed": 1.0, "everything": 1.0, "speed-profile": 1.04, "verify": 1.3}
# Standard deviations of a log duration.
_LOCKED_NOISE, _FIXED_PERFORMANCE_NOISE, _FREE_NOISE = 0.025, 0.04, 0.06
_JIT_NOISE = 0.04
_THROTTLING_FROM_C = 43
_SLOWDOWN_PER_C, _NOISE_PER_C = 0.05, 0.015


@dataclass(frozen=True)
class PhoneEnvironment:
    android: Android
    pid: int
    runs_as: Package
    measured: Package  # Another app, when a Macrobenchmark drives it from outside.
    context: str = APP_CONTEXT  # The class path in front of the measured app's APK.

    @property
    def random(self) -> Random:
        return self.android.random

    @property
    def data(self) -> MutableMapping[str, str]:
        return self.measured.data

    def prop(self, name: str) -> str:
        return self.android.properties.get(name)

    def battery_pct(self) -> int:
        return int(self.android.battery.level_pct)

    def reset_and_compile(self, *, by_profile: bool) -> bool:
        android, package = self.android, self.measured
        if android.model.sdk < art.ART_SERVICE_SDK:
            android.packages.reinstall(package)
        package.compiler_filter, package.has_profile = "verify", False
        is_installed = by_profile and art.install_profile(package) == art.PROFILE_INSTALLED
        if is_installed:
            art.compile_package(android, package, "speed-profile")
        return is_installed

    def slowness(self) -> float:
        # Time spent waiting for memory does not grow as the clock slows.
        clocks = 0.5 + 0.5 / self.android.speed_share
        heat = 1 + _SLOWDOWN_PER_C * self._excess_heat_c()
        code = _SLOWNESS_BY_FILTER[self._filter] * self.measured.slowness
        return clocks * heat * code * self.android.slowness

    def noise(self) -> float:
        clusters = self.android.clusters
        if clusters[0].boosted:
            clocks = _FIXED_PERFORMANCE_NOISE
        else:
            clocks = _LOCKED_NOISE if all(it.steady for it in clusters) else _FREE_NOISE
        jit = _JIT_NOISE if self._filter == "verify" else 0
        heat = _NOISE_PER_C * self._excess_heat_c()
        return math.hypot(clocks, jit, heat) * self.android.jumpiness

    def now_ns(self) -> int:
        return self.android.kernel.now_ns

    def spend(self, duration_ns: int) -> None:
        self.android.kernel.advance(duration_ns, busy=True)

    def write_file(self, path: str, content: bytes) -> None:
        path = posixpath.normpath(path)
        if path.startswith("/sdcard/"):
            path = SHARED_STORAGE + path.removeprefix("/sdcard")
        allowed = (*own_folders(self.runs_as.name), f"{SHARED_STORAGE}/Download")
        if not path.startswith(tuple(f"{folder}/" for folder in allowed)):
            raise os_error(errno.EACCES)
        self.android.files.make_folders(posixpath.dirname(path), self.runs_as.uid)
        self.android.files.write(path, content, self.runs_as.uid)

    def log(self, priority: str, tag: str, message: str, buffer: str = "main") -> None:
        self.android.write_log(self.pid, priority, tag, message, buffer)

    def trace(self, at_ns: int, marker: str) -> None:
        for markers in self.android.traces.values():
            markers.append(AtraceMarker(at_ns, self.measured.name, marker))

    def sample(self, stretches: Iterable[StackStretch]) -> None:
        for kept in self.android.profiles.values():
            kept += [(self.measured.name, stretch) for stretch in stretches]

    def kills_app(self) -> bool:
        failing = self.android.failing_kills
        self.android.failing_kills = max(0, failing - 1)
        return not failing

    def copies_trace(self) -> bool:
        failing = self.android.failing_trace_copies
        self.android.failing_trace_copies = max(0, failing - 1)
        return not failing

    def connect(self, port: int) -> socket.socket:
        return self.android.network.connect(port, self.measured.uid)

    def call_live_host(self) -> bool:
        return self.android.is_online and self.android.network.call_live_host(self.measured.uid)

    @property
    def _filter(self) -> str:
        return art.filter_in_use(self.android, self.measured, self.context)

    def _excess_heat_c(self) -> float:
        return max(0.0, self.android.battery.skin_c - _THROTTLING_FROM_C)
