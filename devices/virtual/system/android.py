"""One phone's whole state, and what a boot resets."""

import uuid
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import TYPE_CHECKING

from devices.virtual.models import PERF_HAL, Model
from devices.virtual.simpleperf_report import StackStretch
from devices.virtual.system.battery import Battery
from devices.virtual.system.cpu import CpuCluster, mount_cpus
from devices.virtual.system.files import (
    SHARED_STORAGE,
    Attribute,
    Directory,
    FileSystem,
    NullDevice,
    Symlink,
)
from devices.virtual.system.gpu import Gpu
from devices.virtual.system.kernel import Kernel
from devices.virtual.system.network import Network
from devices.virtual.system.packages import Package, Packages
from devices.virtual.system.process import (
    ROOT_UID,
    SECOND_NS,
    SHELL_UID,
    SIGKILL,
    Process,
    Program,
    Task,
    Wait,
)
from devices.virtual.system.procfs import mount_procfs
from devices.virtual.system.properties import Properties
from devices.virtual.system.screen import Screen, factory_settings
from devices.virtual.system.streams import null

if TYPE_CHECKING:
    from devices.virtual.system.windows import AppWindow

BOOT_EPOCH_S = 1_767_225_600  # The wall clock at each boot: the start of 2026.
_BOOT_NS = 40 * SECOND_NS
_FULL_SPEED_HEATING_C = 11
_LAUNCH_BOOST_NS = 2 * SECOND_NS
_THROTTLING_HYSTERESIS_C = 1.9
_UNTHROTTLED_SPEEDS = 3  # The slowest, which the HAL's CdevCeiling leaves a cluster.
_ENVIRONMENT = {
    "PATH": "/system/bin:/system/xbin",
    "EXTERNAL_STORAGE": "/sdcard",
    "HOME": "/",
    "TMPDIR": "/data/local/tmp",
}


@dataclass(frozen=True)
class LogEntry:
    at_ns: int
    pid: int
    priority: str
    tag: str
    message: str
    buffer: str


@dataclass(frozen=True)
class AtraceMarker:
    at_ns: int
    package: str
    text: str


class Android:
    def __init__(self, model: Model, seed: str) -> None:
        self.model = model
        self.random = Random(seed)
        self.files = FileSystem()
        self.kernel = Kernel(self._pass_time)
        self.battery = Battery()
        self.screen = Screen()
        self.settings = factory_settings()
        if model.restricts_shell:
            # The shell cannot wake it, so its owner has switched on "Stay awake".
            self.settings["global"]["stay_on_while_plugged_in"] = "7"
        self.packages = Packages(self.files, model.sdk, self.random)
        self.properties = Properties(model, f"VIRTUAL{self.random.getrandbits(32):08X}")
        self.root_denied = False
        self.skips_compiles = model.skips_compiles
        self.profile_compile_skips: Iterator[bool] = iter(())
        self.failing_kills = 0
        self.slowness = self.jumpiness = 1.0
        self.atrace_capacity: int | None = None
        self._lay_out_storage()
        self.boot()
        self.adbd_is_root = model.starts_with_root_adbd

    def boot(self) -> None:
        self.kernel.kill_all()
        self.kernel.now_ns, self.busy_ns = _BOOT_NS, 0
        self.boot_id = uuid.UUID(int=self.random.getrandbits(128), version=4)
        self.adbd_is_root = self.fixed_performance = False
        self.ui_automation_client: Process | None = None
        self.log: deque[LogEntry] = deque(maxlen=5000)
        self.keeps_its_log = False
        self.failing_trace_copies = 0
        self.traces: dict[Process, list[AtraceMarker]] = {}
        self.atrace: deque[tuple[int, int, str]] | None = None  # Time, thread and marker.
        self.windows: dict[str, AppWindow] = {}
        self.profiles: dict[Process, list[tuple[str, StackStretch]]] = {}
        self.network = Network()
        self.screen = Screen(awake=self.model.restricts_shell, pin=self.screen.pin)
        self.properties.boot()
        self.packages.sessions.clear()
        self.battery.reset_charge_limits()
        self.battery.mount(self.files, self.model.charger_folder)
        self.clusters = [CpuCluster(spec, self.model.governors) for spec in self.model.clusters]
        mount_cpus(self.clusters, self.files)
        if self.model.gpu_frequencies_hz:
            Gpu(self.model.gpu_frequencies_hz).mount(self.files)
        mount_procfs(self)

    @property
    def adbd_uid(self) -> int:
        return ROOT_UID if self.adbd_is_root and not self.root_denied else SHELL_UID

    @property
    def is_online(self) -> bool:
        return self.settings["global"].get("airplane_mode_on") != "1"

    @property
    def speed_share(self) -> float:
        """The speed of the big cores under load, as a share of their top speed."""
        big = self.clusters[-1]
        return big.speed_khz(busy=True) / big.top_khz

    def spawn(self, argv: list[str], uid: int, body: Program) -> Process:
        descriptors = {number: null() for number in range(3)}
        return self.kernel.start(Process(self, argv, uid, dict(_ENVIRONMENT), [descriptors]), body)

    def work(self, duration_s: float) -> None:
        self.kernel.advance(round(duration_s * self.slowness * SECOND_NS), busy=True)

    def write_log(
        self, pid: int, priority: str, tag: str, message: str, buffer: str = "system"
    ) -> None:
        self.log.append(LogEntry(self.kernel.now_ns, pid, priority, tag, message, buffer))

    def reset_clock_limits(self) -> None:
        for cluster in self.clusters:
            cluster.reset_limits()

    def app_processes(self) -> dict[str, Process]:
        installed = self.packages.uids()
        return {it.argv[0]: it for it in self.kernel.processes if it.argv[0] in installed}

    def launch(self, package: Package) -> Process:
        """Returns the app's process, which is started if need be."""
        if self.properties.power_hal_active:
            self.reset_clock_limits()  # After its launch boost, the HAL writes its own defaults.
        if self.properties.is_running(PERF_HAL):
            for cluster in self.clusters:
                cluster.boost_left_ns = _LAUNCH_BOOST_NS
        running = self.app_processes().get(package.name)
        return running or self.spawn([package.name], package.uid, _idle)

    def force_stop(self, package: str) -> None:
        if process := self.app_processes().get(package):
            self.kernel.signal(process, SIGKILL)
            self.files.unmount(f"/proc/{process.pid}")
        self.windows.pop(package, None)
        if self.screen.front_package == package:
            self.screen.front_package, self.screen.keyboard_showing = "", False

    def _pass_time(self, duration_ns: int, busy: bool) -> None:
        heating_c = 0.0
        if busy:
            self.busy_ns += duration_ns
            heating_c = _FULL_SPEED_HEATING_C * self.speed_share + 3 * self.clusters[0].boosted
            heating_c += self.model.extra_heating_c
        for cluster in self.clusters:
            cluster.pass_time(duration_ns, busy=busy)
        self.battery.pass_time(duration_ns / SECOND_NS, heating_c)
        self.throttle()

    def throttle(self) -> None:
        """Caps the clusters as the thermal HAL would. A ramp stands in for its PID loop."""
        if self.model.throttles_from_c is None:
            return
        excess_c = self.battery.skin_c - self.model.throttles_from_c
        for cluster in self.clusters:
            ceiling = len(cluster.spec.frequencies_khz) - _UNTHROTTLED_SPEEDS
            if excess_c >= 0:
                cluster.cooling_state = min(ceiling, 1 + int(ceiling * excess_c))
            elif excess_c < -_THROTTLING_HYSTERESIS_C:
                cluster.cooling_state = 0

    def _lay_out_storage(self) -> None:
        mount = self.files.mount
        mount("/dev/null", NullDevice(mode=0o666))
        for path in ("/data", "/data/app", "/data/data", "/data/local", "/data/misc"):
            mount(path, Directory(mode=0o771))
        mount("/data/user/0", Symlink("/data/data"))
        mount("/data/local/tmp", Directory(owner=SHELL_UID, mode=0o771))
        mount("/data/misc/perfetto-traces", Directory(owner=SHELL_UID, mode=0o771))
        is_tracing = Attribute(lambda: int(bool(self.traces) or self.atrace is not None))
        mount("/sys/kernel/tracing/tracing_on", is_tracing)
        for name in ("", "/Android", "/Android/data", "/Android/media", "/Download"):
            mount(SHARED_STORAGE + name, Directory(mode=0o777))
        mount("/sdcard", Symlink(SHARED_STORAGE))


def _idle(_: Process) -> Task:
    yield Wait()
    return 0
