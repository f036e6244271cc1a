"""Steps that pin the CPU and the GPU. Every table of speeds is read from the phone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from devices.android.controls.steps import Knob, Step, file_knob, write_file
from devices.android.phone import Phone

CPU_CLOCKS = "cpu clocks"

_CPUS = "/sys/devices/system/cpu"
_ADRENO = "/sys/class/kgsl/kgsl-3d0"
_POLICY_FILES = (
    "related_cpus",
    "cpuinfo_max_freq",
    "scaling_available_frequencies",
    "scaling_available_governors",
)


@dataclass(frozen=True)
class CpuPolicy:
    """One cluster, as cpufreq sees it."""

    folder: str
    cpus: tuple[int, ...]
    max_khz: int
    speeds_khz: tuple[int, ...]
    governors: tuple[str, ...]


def read_cpu_policies(phone: Phone) -> list[CpuPolicy]:
    names = phone.run(f"ls {_CPUS}/cpufreq").text.split()
    folders = [f"{_CPUS}/cpufreq/{name}" for name in names if name.startswith("policy")]
    values = iter(phone.outputs([f"cat {f}/{name}" for f in folders for name in _POLICY_FILES]))
    policies = []
    for folder in folders:
        cpus, top, speeds, governors = (next(values) for _ in _POLICY_FILES)
        if top.isdecimal():
            policies.append(
                CpuPolicy(folder, _numbers(cpus), int(top), _numbers(speeds), (*governors.split(),))
            )
    return sorted(policies, key=lambda policy: policy.cpus)


def pinned_speed(speeds: Iterable[int], top: int, share_pct: int) -> int:
    """The lowest speed that is at least that share of the top one, or else the highest."""
    ordered = sorted(speeds)
    return next((speed for speed in ordered if 100 * speed >= share_pct * top), ordered[-1])


def hotplug_step(policies: Sequence[CpuPolicy]) -> Step:
    cpus = [cpu for policy in policies for cpu in policy.cpus]
    knobs = [file_knob(f"{_CPUS}/cpu{cpu}/online", 1) for cpu in cpus]
    # Qualcomm's core_ctl parks cores without taking them offline.
    knobs += [
        file_knob(f"{_CPUS}/cpu{policy.cpus[0]}/core_ctl/min_cpus", len(policy.cpus))
        for policy in policies
        if policy.cpus
    ]
    return Step("hotplug", "all cores online", tuple(knobs), root=True)


def cpu_step(policies: Sequence[CpuPolicy], share_pct: int) -> Step:
    if not all(policy.speeds_khz for policy in policies):
        return Step(CPU_CLOCKS, "", (), root=True)
    knobs, pinned_mhz = [], []
    for policy in policies:
        khz = pinned_speed(policy.speeds_khz, policy.max_khz, share_pct)
        # With min = max any governor gives one speed; these two also stop computing one.
        idle_governors = [name for name in ("userspace", "performance") if name in policy.governors]
        if idle_governors:
            knobs.append(file_knob(f"{policy.folder}/scaling_governor", idle_governors[0]))
        limits = f"{policy.folder}/scaling_min_freq", f"{policy.folder}/scaling_max_freq"
        knobs.append(_range_knob(*limits, khz))
        pinned_mhz.append(str(khz // 1000))
    return Step(CPU_CLOCKS, f"pinned at {' / '.join(pinned_mhz)} MHz", tuple(knobs), root=True)


def gpu_step(phone: Phone, share_pct: int) -> Step:
    """Only Adreno has a common interface. Mali's differs from one vendor to the next."""
    devfreq = f"{_ADRENO}/devfreq"
    speeds_hz = _numbers(*phone.outputs([f"cat {devfreq}/available_frequencies"], root=True))
    if not speeds_hz:
        return Step("gpu clock", "", (), root=True)
    hz = pinned_speed(speeds_hz, max(speeds_hz), share_pct)
    level = sorted(speeds_hz, reverse=True).index(hz)
    knobs = (
        file_knob(f"{_ADRENO}/bus_split", 0),
        file_knob(f"{_ADRENO}/force_clk_on", 1),
        file_knob(f"{_ADRENO}/idle_timer", 10000),
        file_knob(f"{devfreq}/governor", "performance"),
        _range_knob(f"{devfreq}/min_freq", f"{devfreq}/max_freq", hz),
        _range_knob(f"{_ADRENO}/min_pwrlevel", f"{_ADRENO}/max_pwrlevel", level),
    )
    return Step("gpu clock", f"pinned at {hz // 1_000_000} MHz", knobs, root=True)


def _range_knob(min_path: str, max_path: str, wanted: int) -> Knob:
    def write(value: str) -> str:
        low, _, high = value.partition(" ")
        # The kernel refuses min > max, so one of the two writes of min gets through.
        order = (min_path, low), (max_path, high), (min_path, low)
        return "; ".join(write_file(path, limit) for path, limit in order)

    return Knob(f"echo $(cat {min_path} {max_path})", f"{wanted} {wanted}", write)


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(int(word) for word in text.split() if word.isdecimal())
