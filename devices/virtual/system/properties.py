"""System properties, and the services that init runs."""

from devices.virtual.models import Model
from devices.virtual.system.process import ROOT_UID

ABIS = ("arm64-v8a", "armeabi-v7a", "armeabi")
_POWER_HAL = "vendor.power-hal-aidl"
_POWER_HAL_SWITCH = "vendor.powerhal.init"
DROP_CACHES = "perf.drop_caches"
_SHELL_PREFIXES = (
    "debug.",
    "log.tag",
    "persist.log.tag",
    "persist.traced.",
    "security.perf_harden",
)
_VENDOR_PREFIXES = ("vendor.", "init.svc.vendor.")


class Properties:
    def __init__(self, model: Model, serial_number: str) -> None:
        self._model = model
        self._serial_number = serial_number
        self.values: dict[str, str] = {}
        self.boot()

    def boot(self) -> None:
        kept = {name: value for name, value in self.values.items() if name.startswith("persist.")}
        services = ("adbd", "logd", "netd", "traced", "zygote", *self._model.services)
        self.values = (
            _read_only(self._model, self._serial_number)
            | {f"init.svc.{service}": "running" for service in services}
            | {"sys.boot_completed": "1", "security.perf_harden": "1"}
            | ({_POWER_HAL_SWITCH: "1"} if _POWER_HAL in services else {})
            | kept
        )
        self.power_hal_active = _POWER_HAL in services

    def get(self, name: str) -> str:
        return self.values.get(name, "")

    def readable_by(self, uid: int) -> dict[str, str]:
        """Returns what a uid may read. SELinux hides vendor properties from all but root."""
        hidden = () if uid == ROOT_UID else _VENDOR_PREFIXES
        return {name: it for name, it in self.values.items() if not name.startswith(hidden)}

    def set(self, name: str, value: str, uid: int) -> bool:
        """Sets a property, and returns whether init accepted it."""
        if name == DROP_CACHES and self._model.sdk >= 31:
            self.values[name] = "0" if value == "3" else value  # init.rc's sign that it is done.
            return True
        if uid != ROOT_UID and not name.startswith(_SHELL_PREFIXES):
            return False
        if name.startswith("ctl."):
            return self._control(name.removeprefix("ctl."), value)
        if name.startswith("ro.") and name in self.values:
            return False
        self.values[name] = value
        # The power HAL waits for this switch when it starts, and never looks at it again.
        if name == _POWER_HAL_SWITCH and value == "1" and self.is_running(_POWER_HAL):
            self.power_hal_active = True
        return True

    def is_running(self, service: str) -> bool:
        return self.get(f"init.svc.{service}") == "running"

    def _control(self, verb: str, service: str) -> bool:
        if verb not in ("start", "stop", "restart") or not self.get(f"init.svc.{service}"):
            return False
        if service == _POWER_HAL and not (verb == "start" and self.is_running(service)):
            self.power_hal_active = verb != "stop" and self.get(_POWER_HAL_SWITCH) == "1"
        self.values[f"init.svc.{service}"] = "stopped" if verb == "stop" else "running"
        return True


def _read_only(model: Model, serial_number: str) -> dict[str, str]:
    kind = "userdebug" if model.userdebug else "user"
    product = f"{model.brand.lower()}/{model.codename}/{model.codename}:{model.release}"
    return {
        "ro.build.fingerprint": f"{product}/{model.build_id}/virtual:{kind}/test-keys",
        "ro.build.id": model.build_id,
        "ro.build.type": kind,
        "ro.build.version.release": str(model.release),
        "ro.build.version.sdk": str(model.sdk),
        "ro.debuggable": str(int(model.userdebug)),
        "ro.hardware": model.codename,
        # Android's own mark for a device that is not hardware.
        "ro.hardware.virtual_device": "1",
        "ro.product.brand": model.brand.lower(),
        "ro.product.cpu.abi": ABIS[0],
        "ro.product.cpu.abilist": ",".join(ABIS),
        "ro.product.device": model.codename,
        "ro.product.manufacturer": model.brand,
        "ro.product.model": model.title,
        "ro.product.name": model.codename,
        "ro.serialno": serial_number,
    }
