"""Which programs each model has, and where they are."""

from devices.virtual.models import Su
from devices.virtual.programs import files, processes, properties, settings, su, text
from devices.virtual.programs.am import am
from devices.virtual.programs.atrace import atrace
from devices.virtual.programs.capture import screencap, screenrecord
from devices.virtual.programs.dex2oat import dex2oat
from devices.virtual.programs.dumpsys import dumpsys
from devices.virtual.programs.input import input_
from devices.virtual.programs.iptables import iptables
from devices.virtual.programs.logcat import logcat
from devices.virtual.programs.perfetto import perfetto
from devices.virtual.programs.pm import pm
from devices.virtual.programs.simpleperf import simpleperf
from devices.virtual.programs.termux import python3
from devices.virtual.programs.uiautomator import app_process
from devices.virtual.shell.sh import builtin_as_program, sh
from devices.virtual.system.android import Android
from devices.virtual.system.files import Directory, Executable
from devices.virtual.system.packages import TERMUX, TERMUX_UID
from devices.virtual.system.process import Exit, Outcome, Process, Program

_SERVICES: dict[str, Program] = {
    "activity": am,
    "connectivity": settings.connectivity,
    "lock_settings": settings.locksettings,
    "notification": settings.notification,
    "package": pm,
    "power": settings.power,
    "settings": settings.settings,
    "window": settings.wm,
}


def _cmd(process: Process) -> Outcome:
    service = next(iter(process.arguments), "")
    if service not in _SERVICES:
        raise Exit(f"cmd: Can't find service: {service}", 20)
    process.argv = ["cmd", *process.arguments[1:]]
    return _SERVICES[service](process)


_TOYBOX: dict[str, Program] = {
    "cat": files.cat,
    "chmod": files.chmod,
    "cp": files.cp,
    "df": files.df,
    "env": processes.env,
    "grep": text.grep,
    "head": text.head,
    "id": processes.id_,
    "ls": files.ls,
    "md5sum": files.md5sum,
    "mkdir": files.mkdir,
    "nohup": processes.nohup,
    "pgrep": processes.pgrep,
    "pidof": processes.pidof,
    "pkill": processes.pkill,
    "printf": text.printf,
    "ps": processes.ps,
    "restorecon": files.restorecon,
    "rm": files.rm,
    "rmdir": files.rmdir,
    "setsid": processes.setsid,
    "sh": sh,
    "sleep": processes.sleep,
    "touch": files.touch,
    **dict.fromkeys(("echo", "false", "kill", "test", "true"), builtin_as_program),
}
_ANDROID: dict[str, Program] = {
    "am": am,
    "app_process": app_process,
    "atrace": atrace,
    "cmd": _cmd,
    "dumpsys": dumpsys,
    "getprop": properties.getprop,
    "input": input_,
    "ip6tables": iptables,
    "iptables": iptables,
    "locksettings": settings.locksettings,
    "logcat": logcat,
    "perfetto": perfetto,
    "pm": pm,
    "run-as": su.run_as,
    "screencap": screencap,
    "screenrecord": screenrecord,
    "setprop": properties.setprop,
    "settings": settings.settings,
    "simpleperf": simpleperf,
    "start": properties.start_or_stop,
    "stop": properties.start_or_stop,
    "svc": settings.svc,
    "toybox": processes.run_arguments,
    "wm": settings.wm,
}


def install_programs(android: Android) -> None:
    _place(android, "/system/bin", _TOYBOX | _ANDROID)
    _place(android, "/apex/com.android.art/bin", {"dex2oat64": dex2oat})
    if android.model.su is Su.MAGISK:
        _place(android, "/system/bin", {"su": su.magisk_su})
    if android.model.su is Su.AOSP:
        _place(android, "/system/xbin", {"su": su.aosp_su})
    if android.model.has_termux:
        android.packages.preinstalled[TERMUX] = TERMUX_UID
        for folder in ("", "/files", "/files/home"):
            android.files.mount(
                f"/data/data/{TERMUX}{folder}", Directory(owner=TERMUX_UID, mode=0o700)
            )
        _place(android, f"/data/data/{TERMUX}/files/usr/bin", _TOYBOX | {"python3": python3})


def _place(android: Android, folder: str, programs: dict[str, Program]) -> None:
    for name, program in programs.items():
        android.files.mount(f"{folder}/{name}", Executable(program, mode=0o755))
