"""CPU clusters, and their cpufreq files."""

from devices.virtual.models import ClusterSpec
from devices.virtual.system.files import Attribute, FileSystem, Symlink
from devices.virtual.system.process import SECOND_NS, SYSTEM_UID

_CPU_FOLDER = "/sys/devices/system/cpu"
TICK_NS = SECOND_NS // 100


class CpuCluster:
    def __init__(self, spec: ClusterSpec, governors: tuple[str, ...]) -> None:
        self.spec = spec
        self.top_khz = spec.frequencies_khz[-1]
        self.governor = governors[0]
        self.online = dict.fromkeys(spec.cpus, True)
        self.boosted = False  # Fixed performance mode holds the cluster at its limit.
        self.cooling_state = 0  # How many speeds the thermal HAL has taken off the top.
        self.boost_left_ns = 0
        self._time_in_state_ns = dict.fromkeys(spec.frequencies_khz, 0)
        self._governors = governors
        self._chosen_khz = spec.default_min_khz
        self.reset_limits()

    def reset_limits(self) -> None:
        self.min_khz, self.max_khz = self.spec.default_min_khz, self.top_khz

    @property
    def effective_limits_khz(self) -> tuple[int, int]:
        """What the limits' files show: what was written there, after every boost and cap."""
        boost_khz = self.spec.launch_boost_khz if self.boost_left_ns else 0
        cap_khz = self.spec.frequencies_khz[-1 - self.cooling_state]
        high_khz = min(max(self.max_khz, boost_khz), cap_khz)
        return high_khz if self.boosted else min(max(self.min_khz, boost_khz), high_khz), high_khz

    def speed_khz(self, *, busy: bool) -> int:
        low_khz, high_khz = self.effective_limits_khz
        if self.governor == "performance":
            wanted_khz = high_khz
        elif self.governor == "userspace":
            wanted_khz = min(max(self._chosen_khz, low_khz), high_khz)
        else:
            wanted_khz = high_khz if busy and self.governor != "powersave" else low_khz
        return max(khz for khz in self.spec.frequencies_khz if khz <= wanted_khz)

    def pass_time(self, duration_ns: int, *, busy: bool) -> None:
        boosted_ns = min(duration_ns, self.boost_left_ns)
        for part_ns in (boosted_ns, duration_ns - boosted_ns):
            self._time_in_state_ns[self.speed_khz(busy=busy)] += part_ns
            self.boost_left_ns = max(0, self.boost_left_ns - part_ns)

    @property
    def steady(self) -> bool:
        return self.speed_khz(busy=True) == self.speed_khz(busy=False)

    def mount(self, files: FileSystem) -> None:
        policy = f"{_CPU_FOLDER}/cpufreq/policy{self.spec.cpus[0]}"
        for name, attribute in self._attributes().items():
            files.mount(f"{policy}/{name}", attribute)
        for cpu in self.spec.cpus:
            files.mount(f"{_CPU_FOLDER}/cpu{cpu}/cpufreq", Symlink(policy))
            files.mount(f"{_CPU_FOLDER}/cpu{cpu}/online", self._online_attribute(cpu))

    def _attributes(self) -> dict[str, Attribute]:
        table = self.spec.frequencies_khz
        return {
            "affected_cpus": Attribute(lambda: " ".join(map(str, online_cpus([self])))),
            "related_cpus": Attribute(lambda: " ".join(map(str, self.spec.cpus))),
            "cpuinfo_min_freq": Attribute(lambda: table[0]),
            "cpuinfo_max_freq": Attribute(lambda: self.top_khz),
            # The kernel ends both lists with a space.
            "scaling_available_frequencies": Attribute(lambda: "".join(f"{it} " for it in table)),
            "scaling_available_governors": Attribute(lambda: " ".join(self._governors) + " "),
            "scaling_cur_freq": Attribute(lambda: self.speed_khz(busy=False)),
            "scaling_governor": Attribute(lambda: self.governor, self._set_governor),
            "scaling_min_freq": Attribute(
                lambda: self.effective_limits_khz[0],
                lambda text: self._set_limits(int(text), self.max_khz),
                owner=SYSTEM_UID,
            ),
            "scaling_max_freq": Attribute(
                lambda: self.effective_limits_khz[1],
                lambda text: self._set_limits(self.min_khz, int(text)),
                owner=SYSTEM_UID,
            ),
            "scaling_setspeed": Attribute(
                lambda: self._chosen_khz if self.governor == "userspace" else "<unsupported>",
                self._choose_speed,
            ),
            "stats/time_in_state": Attribute(self._time_in_state),
        }

    def _time_in_state(self) -> str:
        return "\n".join(f"{khz} {ns // TICK_NS}" for khz, ns in self._time_in_state_ns.items())

    def _online_attribute(self, cpu: int) -> Attribute:
        def store(text: str) -> None:
            self.online[cpu] = bool(("0", "1").index(text))

        return Attribute(lambda: int(self.online[cpu]), store)

    def _set_governor(self, name: str) -> None:
        if name not in self._governors:
            raise ValueError(name)
        self.governor = name

    def _set_limits(self, min_khz: int, max_khz: int) -> None:
        if min_khz > max_khz:
            raise ValueError("The minimum is above the maximum.")
        lowest_khz = self.spec.frequencies_khz[0]
        self.min_khz = max(min_khz, lowest_khz)
        self.max_khz = max(min(max_khz, self.top_khz), lowest_khz)

    def _choose_speed(self, text: str) -> None:
        if self.governor != "userspace":
            raise ValueError("Only the userspace governor takes a speed.")
        self._chosen_khz = int(text)


def online_cpus(clusters: list[CpuCluster]) -> list[int]:
    return [cpu for cluster in clusters for cpu, online in cluster.online.items() if online]


def mount_cpus(clusters: list[CpuCluster], files: FileSystem) -> None:
    for cluster in clusters:
        cluster.mount(files)
    files.mount(f"{_CPU_FOLDER}/online", Attribute(lambda: _as_ranges(online_cpus(clusters))))
    files.mount(f"{_CPU_FOLDER}/present", Attribute(lambda: f"0-{clusters[-1].spec.cpus[-1]}"))


def _as_ranges(cpus: list[int]) -> str:
    firsts = [cpu for cpu in cpus if cpu - 1 not in cpus]
    lasts = [cpu for cpu in cpus if cpu + 1 not in cpus]
    pairs = zip(firsts, lasts, strict=True)
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in pairs)
