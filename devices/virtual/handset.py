"""A running phone: its system, its cable and its faults. It lives on one thread."""

import asyncio
from functools import partial
from random import Random

from devices.virtual.adb_server import AdbServer
from devices.virtual.adbd import services
from devices.virtual.cable import Cable
from devices.virtual.faults import PhoneFault, Trigger
from devices.virtual.models import Model
from devices.virtual.programs.catalog import install_programs
from devices.virtual.system.android import Android
from devices.virtual.system.battery import ROOM_C

_OVERHEATED_C = 52.0
_SLOW_FACTOR = 2.0
_JUMPY_FACTOR = 4.0


class Handset:
    def __init__(self, model: Model, identity: str, server: AdbServer) -> None:
        self.android = Android(model, identity)
        install_programs(self.android)
        self.cable = Cable(server, services.banner(model), partial(services.serve, self))
        self.commands: list[str] = []
        self.triggers: list[Trigger] = []
        self.longest_delay_ns = 0
        self._delays = Random(identity)
        self._run_scheduled = False

    async def on_command(self, command: str) -> bool:
        self.commands.append(command)
        if self.longest_delay_ns:
            self.android.kernel.advance(self._delays.randrange(self.longest_delay_ns))
        faults = [trigger.fault for trigger in self.triggers if trigger.fires_at(command)]
        self.triggers = [trigger for trigger in self.triggers if trigger.commands_left > 0]
        for fault in faults:
            self.apply_fault(fault)
        if not {PhoneFault.HANG, PhoneFault.UNPLUG, PhoneFault.REBOOT}.isdisjoint(faults):
            await asyncio.Event().wait()
        return PhoneFault.CUT_OUTPUT in faults

    def run_processes(self) -> None:
        # A long script runs in slices, so that the host can still be heard between them.
        if self.android.kernel.run() and not self._run_scheduled:
            self._run_scheduled = True
            asyncio.get_running_loop().call_soon(self._run_next_slice)

    def unplug(self) -> None:
        self.cable.unplug()
        self.android.network.reverses.clear()

    def reconnect(self) -> None:
        self.unplug()
        self.cable.plug()

    def reboot(self) -> None:
        self.android.boot()
        if self.cable.plugged:
            self.reconnect()

    def apply_fault(self, fault: PhoneFault) -> None:
        """Applies a fault, except for a hang or a cut output, which `on_command` deals with."""
        android = self.android
        match fault:
            case PhoneFault.UNPLUG:
                self.unplug()
            case PhoneFault.REBOOT:
                self.reboot()
            case PhoneFault.ROOT_DENIED:
                android.root_denied = True
            case PhoneFault.FULL_STORAGE:
                android.files.full = True
            case PhoneFault.OVERHEAT:
                android.battery.ambient_c = android.battery.skin_c = _OVERHEATED_C
            case PhoneFault.POWER_HAL_RESET:
                android.reset_clock_limits()
            case PhoneFault.FAILED_INSTALL:
                android.packages.next_install_fails = True
            case PhoneFault.SLOW:
                android.slowness = _SLOW_FACTOR
            case PhoneFault.JUMPY:
                android.jumpiness = _JUMPY_FACTOR

    def heal(self) -> None:
        android = self.android
        self.triggers.clear()
        android.root_denied = android.files.full = android.packages.next_install_fails = False
        android.adbd_is_root |= android.model.starts_with_root_adbd
        android.battery.ambient_c = android.battery.skin_c = ROOM_C
        android.battery.has_sensors = True
        android.throttle()
        android.slowness = android.jumpiness = 1.0
        if not self.cable.authorised:
            self.cable.authorised = True
            self.unplug()
        self.cable.plug()

    def _run_next_slice(self) -> None:
        self._run_scheduled = False
        self.run_processes()
