"""CPU clusters, and their cpufreq files."""

from devices.virtual.models import ClusterSpec
from devices.virtual.system.files import Attribute, FileSystem, Link
from devices.virtual.system.process import SYSTEM_UID

_CPU_FOLDER = "/sys/devices/system/cpu"


class Cluster:
    def __init__(self, spec: ClusterSpec, governors: tuple[str, ...]) -> None:
        self.spec = spec
        self.top_khz = spec.frequencies_khz[-1]
        self.governor = governors[0]
        self.online = dict.fromkeys(spec.cpus, True)
        self.boosted = False  # Fixed performance mode holds the cluster at its limit.
        self._governors = governors
        self._chosen_khz = spec.default_min_khz
        self.reset_limits()

    def reset_limits(self) -> None:
        self.min_khz, self.max_khz = self.spec.default_min_khz, self.top_khz

    def speed_khz(self, *, busy: bool) -> int:
        if self.boosted or self.governor == "performance":
            wanted_khz = self.max_khz
        elif self.governor == "userspace":
            wanted_khz = min(max(self._chosen_khz, self.min_khz), self.max_khz)
        else:
            wanted_khz = self.max_khz if busy and self.governor != "powersave" else self.min_khz
        return max(khz for khz in self.spec.frequencies_khz if khz <= wanted_khz)

    @property
    def steady(self) -> bool:
        return self.speed_khz(busy=True) == self.speed_khz(busy=False)

    def mount(self, files: FileSystem) -> None:
        policy = f"{_CPU_FOLDER}/cpufreq/policy{self.spec.cpus[0]}"
        for name, attribute in self._attributes().items():
            files.mount(f"{policy}/{name}", attribute)
        for cpu in self.spec.cpus:
            files.mount(f"{_CPU_FOLDER}/cpu{cpu}/cpufreq", Link(policy))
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
                lambda: self.max_khz if self.boosted else self.min_khz,
                lambda text: self._set_limits(int(text), self.max_khz),
                owner=SYSTEM_UID,
            ),
            "scaling_max_freq": Attribute(
                lambda: self.max_khz,
                lambda text: self._set_limits(self.min_khz, int(text)),
                owner=SYSTEM_UID,
            ),
            "scaling_setspeed": Attribute(
                lambda: self._chosen_khz if self.governor == "userspace" else "<unsupported>",
                self._choose_speed,
            ),
        }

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


def online_cpus(clusters: list[Cluster]) -> list[int]:
    return [cpu for cluster in clusters for cpu, online in cluster.online.items() if online]


def mount_cpus(clusters: list[Cluster], files: FileSystem) -> None:
    for cluster in clusters:
        cluster.mount(files)
    files.mount(f"{_CPU_FOLDER}/online", Attribute(lambda: _as_ranges(online_cpus(clusters))))
    files.mount(f"{_CPU_FOLDER}/present", Attribute(lambda: f"0-{clusters[-1].spec.cpus[-1]}"))


def _as_ranges(cpus: list[int]) -> str:
    firsts = [cpu for cpu in cpus if cpu - 1 not in cpus]
    lasts = [cpu for cpu in cpus if cpu + 1 not in cpus]
    pairs = zip(firsts, lasts, strict=True)
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in pairs)
