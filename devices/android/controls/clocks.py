"""Steps that pin the CPU and the GPU. Every table of speeds is read from the phone.

A limit's file shows the limit in effect, after every boost and thermal cap, and not what was
written to it. So what a limit reads is never saved as its original.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from devices.android.controls.steps import Knob, ReadBack, Step, file_knob, undo_of, write_file
from devices.android.journal import Undo
from devices.android.phone import Phone

CPU_CLOCKS = "cpu clocks"
GPU_CLOCK = "gpu clock"

_CPUS = "/sys/devices/system/cpu"
_ADRENO = "/sys/class/kgsl/kgsl-3d0"
_POLICY_FILES = (
    "related_cpus",
    "cpuinfo_max_freq",
    "scaling_available_frequencies",
    "scaling_available_governors",
    "scaling_min_freq",
    "stats/time_in_state",
)
# Vendors set floors of up to half the top speed at boot. A boost as low as that is short: a
# Pixel's longest, for a launch, lasts 5 s.
_HIGHEST_FLOOR_PCT = 50
_LONGEST_BOOST_S = 5


@dataclass(frozen=True)
class CpuPolicy:
    """One cluster, as cpufreq sees it. One that is offline has no speeds."""

    folder: str
    cpus: tuple[int, ...]
    max_khz: int
    speeds_khz: tuple[int, ...]
    governors: tuple[str, ...]
    floor_khz: int
    """The lower limit to go back to: the vendor's own, or else the slowest speed."""


def read_cpu_policies(phone: Phone) -> list[CpuPolicy]:
    names = phone.run(f"ls {_CPUS}/cpufreq").text.split()
    folders = [f"{_CPUS}/cpufreq/{name}" for name in names if name.startswith("policy")]
    values = iter(phone.outputs([f"cat {f}/{name}" for f in folders for name in _POLICY_FILES]))
    policies = (parse_policy(folder, *(next(values) for _ in _POLICY_FILES)) for folder in folders)
    return sorted(policies, key=lambda policy: policy.cpus)


def parse_policy(
    folder: str, cpus: str, top: str, speeds: str, governors: str, low: str, time_in_state: str
) -> CpuPolicy:
    max_khz = max(_numbers(top), default=0)
    # Exynos drivers list their speeds only in the statistics.
    speeds_khz = (_numbers(speeds) or tuple(parse_time_in_state(time_in_state))) if max_khz else ()
    floor_khz = _floor_khz(max(_numbers(low), default=0), speeds_khz, max_khz)
    return CpuPolicy(folder, _numbers(cpus), max_khz, speeds_khz, (*governors.split(),), floor_khz)


def confirm_floors(phone: Phone, policies: Sequence[CpuPolicy]) -> list[CpuPolicy]:
    """Returns the policies without any floor that was only a passing boost."""
    if all(policy.floor_khz == min(policy.speeds_khz, default=0) for policy in policies):
        return list(policies)
    phone.sleep(_LONGEST_BOOST_S)
    return [
        replace(first, floor_khz=min(first.floor_khz, second.floor_khz))
        for first, second in zip(policies, read_cpu_policies(phone), strict=False)
    ]


def parse_time_in_state(text: str) -> dict[int, int]:
    """Returns the ticks of 10 ms spent at each speed in kHz."""
    rows = map(_numbers, text.splitlines())
    return {row[0]: row[1] for row in rows if len(row) == 2}


def pinned_speed(speeds: Iterable[int], top: int, share_pct: int) -> int:
    """Returns the lowest speed that is at least that share of the top one, or else the highest."""
    ordered = sorted(speeds)
    return next((speed for speed in ordered if 100 * speed >= share_pct * top), ordered[-1])


def pinned_speeds(policies: Sequence[CpuPolicy], share_pct: int) -> dict[str, int]:
    """Returns the speed in kHz for each policy's folder."""
    return {it.folder: pinned_speed(it.speeds_khz, it.max_khz, share_pct) for it in policies}


def hotplug_step(policies: Sequence[CpuPolicy]) -> Step:
    cpus = [cpu for policy in policies for cpu in policy.cpus]
    knobs = [file_knob(f"{_CPUS}/cpu{cpu}/online", 1) for cpu in cpus]
    # Qualcomm's core_ctl parks cores without taking them offline.
    knobs += [
        file_knob(f"{_CPUS}/cpu{policy.cpus[0]}/core_ctl/min_cpus", len(policy.cpus))
        for policy in policies
        if policy.cpus
    ]
    # The phone changes these with its load, as soon as they are given back.
    changing = tuple(replace(knob, read_back=ReadBack.NEVER) for knob in knobs)
    return Step("hotplug", "all cores online", changing, root=True)


def cpu_step(policies: Sequence[CpuPolicy], share_pct: int) -> Step:
    pinned_khz = pinned_speeds(policies, share_pct)
    knobs = []
    for policy in policies:
        # With min = max any governor gives one speed; these two also stop computing one.
        idle_governors = [name for name in ("userspace", "performance") if name in policy.governors]
        if idle_governors:
            knobs.append(file_knob(f"{policy.folder}/scaling_governor", idle_governors[0]))
        knobs.append(_cpu_limits(policy, pinned_khz[policy.folder]))
    pinned_mhz = " / ".join(str(khz // 1000) for khz in pinned_khz.values())
    return Step(CPU_CLOCKS, f"pinned at {pinned_mhz} MHz", tuple(knobs), root=True)


def gpu_step(phone: Phone, share_pct: int) -> Step:
    """Returns the step that pins an Adreno GPU. Mali has no interface common to all vendors."""
    speeds_hz = _gpu_speeds_hz(phone)
    if not speeds_hz:
        return Step(GPU_CLOCK, "", (), root=True)
    hz = pinned_speed(speeds_hz, max(speeds_hz), share_pct)
    knobs = (
        file_knob(f"{_ADRENO}/bus_split", 0),
        file_knob(f"{_ADRENO}/force_clk_on", 1),
        file_knob(f"{_ADRENO}/idle_timer", 10000),
        file_knob(f"{_ADRENO}/devfreq/governor", "performance"),
        *_gpu_limits(speeds_hz, hz),
    )
    return Step(GPU_CLOCK, f"pinned at {hz // 1_000_000} MHz", knobs, root=True)


def without_saved_limits(phone: Phone, undos: Sequence[Undo]) -> list[Undo]:
    """Replaces the clock limits in a journal of 0.1 or 0.2, which may be boosts or caps."""
    if not any(undo.read.startswith("echo $(cat ") for undo in undos):
        return list(undos)
    saved = {undo.read: _numbers(undo.original) for undo in undos}
    knobs = list(_gpu_limits(speeds_hz, 0)) if (speeds_hz := _gpu_speeds_hz(phone)) else []
    for policy in read_cpu_policies(phone):
        if policy.speeds_khz and (limits := saved.get(_cpu_limits(policy, 0).read)):
            floor_khz = _floor_khz(limits[0], policy.speeds_khz, policy.max_khz)
            knobs.append(_cpu_limits(replace(policy, floor_khz=floor_khz), 0))
    # Those journals do not say at which speed it was pinned, so it may still be where it is now.
    values = phone.outputs([knob.read for knob in knobs], root=True)
    pinned = {
        knob.read: replace(knob, wanted=value) if len(set(value.split())) == 1 else knob
        for knob, value in zip(knobs, values, strict=True)
    }
    return [
        undo_of(pinned[undo.read], undo.original, undo.step, root=True)
        if undo.read in pinned
        else undo
        for undo in undos
    ]


def _floor_khz(low_khz: int, speeds_khz: Sequence[int], max_khz: int) -> int:
    slowest_khz = min(speeds_khz, default=0)
    is_floor = 100 * low_khz < _HIGHEST_FLOOR_PCT * max_khz
    return max(low_khz, slowest_khz) if is_floor else slowest_khz


def _cpu_limits(policy: CpuPolicy, khz: int) -> Knob:
    paths = f"{policy.folder}/scaling_min_freq", f"{policy.folder}/scaling_max_freq"
    return _limits(*paths, khz, (policy.floor_khz, policy.max_khz))


def _gpu_speeds_hz(phone: Phone) -> list[int]:
    """Returns the GPU's speeds fastest first, which is the order of the power levels."""
    # devfreq's own list can also hold the speeds of better chips, which have no power level here.
    listed = phone.outputs([f"cat {_ADRENO}/gpu_available_frequencies"], root=True)
    return sorted(_numbers(*listed), reverse=True)


def _gpu_limits(speeds_hz: Sequence[int], hz: int) -> tuple[Knob, Knob]:
    level = sum(speed > hz for speed in speeds_hz)
    devfreq, widest = f"{_ADRENO}/devfreq", (speeds_hz[-1], speeds_hz[0])
    levels = f"{_ADRENO}/min_pwrlevel", f"{_ADRENO}/max_pwrlevel"
    return (
        _limits(f"{devfreq}/min_freq", f"{devfreq}/max_freq", hz, widest),
        _limits(*levels, level, (len(speeds_hz) - 1, 0)),
    )


def _limits(min_path: str, max_path: str, wanted: int, released: tuple[int, int]) -> Knob:
    def write(value: str) -> str:
        low, _, high = value.partition(" ")
        # The kernel refuses min > max, so one of the two writes of min gets through.
        order = (min_path, low), (max_path, high), (min_path, low)
        return "; ".join(write_file(path, limit) for path, limit in order)

    return Knob(
        read=f"echo $(cat {min_path} {max_path})",
        wanted=f"{wanted} {wanted}",
        write=write,
        original=f"{released[0]} {released[1]}",
        read_back=ReadBack.AS_CHANGED if released[0] != released[1] else ReadBack.NEVER,
    )


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(int(word) for word in text.split() if word.isdecimal())
