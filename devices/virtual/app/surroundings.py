"""What a running virtual app may ask of the phone under it."""

import socket
from collections.abc import Iterable, MutableMapping
from random import Random
from typing import Protocol

from devices.virtual.simpleperf_report import StackStretch


class AppEnvironment(Protocol):
    @property
    def random(self) -> Random:
        """The phone's seeded source of noise."""

    @property
    def data(self) -> MutableMapping[str, str]:
        """The app's own data, which an uninstall or `pm clear` erases."""

    def prop(self, name: str) -> str:
        """A system property."""

    def battery_pct(self) -> int: ...

    def reset_and_compile(self, *, by_profile: bool) -> bool:
        """Applies a Macrobenchmark's CompilationMode, and says if it installed a profile."""

    def slowness(self) -> float:
        """How many times its nominal duration work takes now: clocks, heat, compilation."""

    def noise(self) -> float:
        """The standard deviation of an iteration's log duration, in the phone's present state."""

    def now_ns(self) -> int:
        """The phone's monotonic clock."""

    def spend(self, duration_ns: int) -> None:
        """Moves the clock on by busy time, which heats the phone."""

    def write_file(self, path: str, content: bytes) -> None:
        """Writes a file and its folders. Raises OSError where a real app could not write."""

    def log(self, priority: str, tag: str, message: str, buffer: str = "main") -> None:
        """Writes to logcat. `priority` is a letter, such as E."""

    def trace(self, at_ns: int, marker: str) -> None:
        """Writes an atrace marker, such as `B|pid|name`. Only a running trace keeps it."""

    def sample(self, stretches: Iterable[StackStretch]) -> None:
        """Shows what its threads did. Only a running profiler keeps it."""

    def kills_app(self) -> bool:
        """Says whether Jetpack's next attempt to end the app works."""

    def copies_trace(self) -> bool:
        """Says whether the phone's `cp` saves one more trace."""

    def connect(self, port: int) -> socket.socket:
        """Connects to a port of the phone's loopback, or raises ConnectionRefusedError."""

    def call_live_host(self) -> bool:
        """Simulates a call beyond loopback, and says if it got through. Nothing is sent."""
