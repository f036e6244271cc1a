"""An Adreno GPU's files under kgsl. Power level 0 is the fastest."""

from devices.virtual.system.files import Attribute, FileSystem

_FOLDER = "/sys/class/kgsl/kgsl-3d0"
_GOVERNORS = ("msm-adreno-tz", "userspace", "powersave", "performance", "simple_ondemand")


class Gpu:
    def __init__(self, frequencies_hz: tuple[int, ...]) -> None:
        self._frequencies_hz = frequencies_hz
        self._governor = _GOVERNORS[0]
        self._fastest_level, self._slowest_level = 0, len(frequencies_hz) - 1
        self._switches = {"bus_split": 1, "force_clk_on": 0, "idle_timer": 80}

    def mount(self, files: FileSystem) -> None:
        table = self._frequencies_hz
        attributes = {
            "num_pwrlevels": Attribute(lambda: len(table)),
            "gpu_available_frequencies": Attribute(lambda: "".join(f"{hz} " for hz in table)),
            "max_pwrlevel": Attribute(lambda: self._fastest_level, self._set_fastest_level),
            "min_pwrlevel": Attribute(lambda: self._slowest_level, self._set_slowest_level),
            "devfreq/available_frequencies": Attribute(lambda: " ".join(map(str, table))),
            "devfreq/available_governors": Attribute(lambda: " ".join(_GOVERNORS)),
            "devfreq/governor": Attribute(lambda: self._governor, self._set_governor),
            "devfreq/cur_freq": Attribute(self._current_hz),
            "devfreq/max_freq": Attribute(lambda: table[self._fastest_level], self._set_max),
            "devfreq/min_freq": Attribute(lambda: table[self._slowest_level], self._set_min),
        } | {name: self._switch(name) for name in self._switches}
        for name, attribute in attributes.items():
            files.mount(f"{_FOLDER}/{name}", attribute)

    def _switch(self, name: str) -> Attribute:
        return Attribute(
            lambda: self._switches[name], lambda text: self._switches.update({name: int(text)})
        )

    def _current_hz(self) -> int:
        fastest = self._governor == "performance"
        return self._frequencies_hz[self._fastest_level if fastest else self._slowest_level]

    def _set_governor(self, name: str) -> None:
        self._governor = _GOVERNORS[_GOVERNORS.index(name)]

    # kgsl clamps a power level that crosses the other limit; devfreq refuses such a frequency.
    def _set_fastest_level(self, text: str) -> None:
        self._fastest_level = min(max(int(text), 0), self._slowest_level)

    def _set_slowest_level(self, text: str) -> None:
        self._slowest_level = max(
            min(int(text), len(self._frequencies_hz) - 1), self._fastest_level
        )

    def _set_max(self, text: str) -> None:
        allowed_hz = self._frequencies_hz[: self._slowest_level + 1]
        self._fastest_level = min(at for at, hz in enumerate(allowed_hz) if hz <= int(text))

    def _set_min(self, text: str) -> None:
        levels = range(self._fastest_level, len(self._frequencies_hz))
        self._slowest_level = max(at for at in levels if self._frequencies_hz[at] >= int(text))
