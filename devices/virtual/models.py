"""The phones that can be imitated. The CPU tables are those of the real models."""

from dataclasses import dataclass, replace
from enum import Enum, auto

from analysis.errors import BadInput

PERF_HAL = "perf-hal-2-2"


class Su(Enum):
    NONE = auto()
    MAGISK = auto()
    AOSP = auto()


@dataclass(frozen=True)
class ClusterSpec:
    cpus: range
    frequencies_khz: tuple[int, ...]
    default_min_khz: int
    launch_boost_khz: int = 0
    """The floor that Qualcomm's perf HAL asks for while an app starts."""


@dataclass(frozen=True)
class Model:
    title: str
    codename: str
    release: int
    sdk: int
    build_id: str
    memory_kb: int
    clusters: tuple[ClusterSpec, ...]
    governors: tuple[str, ...]  # The phone boots with the first.
    gpu_frequencies_hz: tuple[int, ...]  # Fastest first. Empty for a GPU that is not under kgsl.
    services: tuple[str, ...]
    charger_folder: str
    has_fixed_performance: bool
    su: Su
    starts_with_root_adbd: bool = False
    has_termux: bool = False
    throttles_from_c: float | None = None
    """The skin temperature from which its thermal HAL caps the CPUs."""
    extra_heating_c: float = 0
    brand: str = "Google"
    closed_user: int | None = None  # A profile that the shell may not look into.
    restricts_shell: bool = False  # It may not grant permissions, write settings or press keys.
    skips_compiles: bool = False

    @property
    def userdebug(self) -> bool:
        return self.su is Su.AOSP


def _cluster(cpus: range, table_khz: str, default_min_khz: int) -> ClusterSpec:
    return ClusterSpec(cpus, tuple(map(int, table_khz.split())), default_min_khz)


_PIXEL_4A = Model(
    title="Pixel 4a",
    codename="sunfish",
    release=13,
    sdk=33,
    build_id="TQ3A.230805.001",
    memory_kb=5_730_000,
    clusters=(
        _cluster(
            range(6),
            "300000 576000 768000 1017600 1248000 1324800 1497600 1612800 1708800 1804800",
            default_min_khz=576_000,
        ),
        _cluster(
            range(6, 8),
            "300000 652800 806400 979200 1094400 1209600 1324800 1555200 1708800 1843200 "
            "1939200 2169600 2208000",
            default_min_khz=652_800,
        ),
    ),
    governors=("schedutil", "userspace", "powersave", "performance"),
    # The phone's thermal configuration names 267, 430 and 565 MHz. The rest is filled in.
    gpu_frequencies_hz=tuple(mhz * 1_000_000 for mhz in (700, 650, 565, 430, 355, 267, 180)),
    services=("vendor.thermal-engine", "vendor.power-hal-aidl"),
    charger_folder="/sys/devices/platform/soc/soc:google,charger",
    has_fixed_performance=False,
    su=Su.MAGISK,
    has_termux=True,
)

_PIXEL_6 = Model(
    title="Pixel 6",
    codename="oriole",
    release=14,
    sdk=34,
    build_id="UQ1A.240205.002",
    memory_kb=7_780_000,
    clusters=(
        _cluster(
            range(4),
            "300000 574000 738000 930000 1098000 1197000 1328000 1401000 1598000 1704000 1803000",
            default_min_khz=300_000,
        ),
        _cluster(
            range(4, 6),
            "400000 553000 696000 799000 910000 1024000 1197000 1328000 1491000 1663000 1836000 "
            "1999000 2130000 2253000",
            default_min_khz=400_000,
        ),
        _cluster(
            range(6, 8),
            "500000 851000 984000 1106000 1277000 1426000 1582000 1745000 1826000 2048000 "
            "2188000 2252000 2401000 2507000 2630000 2704000 2802000",
            default_min_khz=500_000,
        ),
    ),
    governors=("sched_pixel", "conservative", "powersave", "performance", "schedutil"),
    gpu_frequencies_hz=(),
    services=("vendor.thermal-hal", "vendor.power-hal-aidl"),
    charger_folder="/sys/devices/platform/google,charger",
    has_fixed_performance=True,
    su=Su.AOSP,
)

# Its thermal HAL steps the clusters down from 37 °C, through sensors that dumpsys hides, while
# Android's thermal status stays "none" up to 39 °C. Its power HAL writes the limits at each launch.
# See thermal_info_config_raven.json and powerhint-raven.json in LineageOS's raviole tree.
# How much hotter it runs is a guess.
_PIXEL_6_PRO = replace(
    _PIXEL_6, title="Pixel 6 Pro", codename="raven", throttles_from_c=37, extra_heating_c=6
)

# The Pixel 4a's chip with Qualcomm's own daemons. At each launch the perf HAL raises the floors
# for 2 s (perfboostsconfig.xml in LineageOS's surya tree, target sdmmagpie), and a 4.x kernel lets
# that override scaling_max_freq (perf_adjust_notify in msm_performance.c).
_SNAPDRAGON = replace(
    _PIXEL_4A,
    title="Snapdragon 730G",
    codename="sdmmagpie",
    clusters=tuple(
        replace(cluster, launch_boost_khz=khz)
        for cluster, khz in zip(_PIXEL_4A.clusters, (1_497_600, 1_708_800), strict=True)
    ),
    services=("vendor.thermal-engine", PERF_HAL, "vendor.perfservice"),
    has_termux=False,
)

# These two borrow the Pixel 4a's Snapdragon 730G: only their quirks are their own.
_GALAXY_A71 = replace(
    _PIXEL_4A,
    title="Galaxy A71",
    codename="a71",
    brand="Samsung",
    build_id="TP1A.220624.014",
    has_termux=False,
    # The Secure Folder, at which `pm list packages` throws: mobile-dev-inc/Maestro#418.
    closed_user=150,
)

_POCO_X2 = replace(
    _PIXEL_4A,
    title="POCO X2",
    codename="phoenix",
    brand="Xiaomi",
    release=12,
    sdk=31,
    build_id="SKQ1.210908.001",
    has_termux=False,
    # "USB debugging (Security settings)" is off: rom1v/sndcpy#151 (grants), and
    # Genymobile/scrcpy#5131 (settings) and #3764 (keys).
    restricts_shell=True,
    # MIUI 13 prints Success and does nothing, for root too: DavidPisces/MIUI-Auto-Odex#22.
    skips_compiles=True,
)

MODELS = {
    "pixel4a": _PIXEL_4A,
    "pixel6": replace(_PIXEL_6, starts_with_root_adbd=True),
    "pixel6-su": _PIXEL_6,
    "unrooted": replace(_PIXEL_6, su=Su.NONE),
    "tensor": replace(_PIXEL_6_PRO, su=Su.MAGISK),
    "tensor-unrooted": replace(_PIXEL_6_PRO, su=Su.NONE),
    "qualcomm": _SNAPDRAGON,
    "qualcomm-unrooted": replace(_SNAPDRAGON, su=Su.NONE),
    "samsung": _GALAXY_A71,
    "samsung-unrooted": replace(_GALAXY_A71, su=Su.NONE),
    "xiaomi": _POCO_X2,
    "xiaomi-unrooted": replace(_POCO_X2, su=Su.NONE),
}


def find_model(name: str) -> Model:
    if name not in MODELS:
        raise BadInput(f"There is no virtual phone called {name!r}. Use {', '.join(MODELS)}.")
    return MODELS[name]
