"""`am`, which is also `cmd activity`: starts apps and stops them."""

from analysis.formats.apk.manifest import PROFILE_RECEIVER
from devices.virtual.app.runtime import StartKind
from devices.virtual.programs.instrument import instrument
from devices.virtual.programs.intents import Intent, read_intent
from devices.virtual.programs.options import unknown_command
from devices.virtual.system import art
from devices.virtual.system.android import Android
from devices.virtual.system.app_surroundings import PhoneEnvironment
from devices.virtual.system.packages import Package
from devices.virtual.system.process import Outcome, Process
from devices.virtual.system.windows import AppWindow


def am(process: Process) -> Outcome:
    match process.arguments:
        case ["start" | "start-activity", *words] if words:
            return _start(process, read_intent(words))
        case ["broadcast", *words] if words:
            return _broadcast(process.android, read_intent(words))
        case ["force-stop", package]:
            process.android.force_stop(package)
            return 0
        case ["kill", package]:
            if process.android.screen.front_package != package:  # Only in the background.
                process.android.force_stop(package)
            return 0
        case ["instrument", *words] if words:
            return instrument(process, words)
    raise unknown_command(process.arguments)


def _broadcast(android: Android, intent: Intent) -> str:
    package, result = android.packages.installed.get(intent.package), 0
    if package and package.app.apk.has_profile_installer and intent.activity == PROFILE_RECEIVER:
        android.launch(package)
        result = art.install_profile(package)
    return f"Broadcasting: {intent}\nBroadcast completed: result={result}\n"


def _start(process: Process, intent: Intent) -> int:
    android = process.android
    process.write(f"Starting: {intent}\n")
    if intent.options.get("-c") == "android.intent.category.HOME":
        android.screen.front_package = ""
        return 0
    package, activity = _resolve(android, intent)
    if package is None or activity is None:
        # Android prints these errors and exits 0.
        process.print_error(
            f"Error type 3\nError: Activity class {{{intent.package}/{intent.activity}}} "
            "does not exist."
            if intent.activity
            else f"Error: Activity not started, unable to resolve {intent}"
        )
        return 0
    if "-S" in intent.options:
        android.force_stop(package.name)
    started_ns = android.kernel.now_ns
    state, total_ms = _launch(process, package, intent)
    component = f"{package.name}/{activity.removeprefix(package.name)}"
    if total_ms:
        android.write_log(process.pid, "I", "ActivityTaskManager", _displayed(component, total_ms))
    if "-W" in intent.options:
        lines = [
            f"Status: {'timeout' if state == 'UNKNOWN (-1)' else 'ok'}",
            f"LaunchState: {state}",
            f"Activity: {component}",
            *([] if total_ms is None else [f"TotalTime: {total_ms}"]),
            f"WaitTime: {(android.kernel.now_ns - started_ns) // 1_000_000 + 3}",
            "Complete",
        ]
        process.write("\n".join(lines) + "\n")
    return 0


def _displayed(component: str, total_ms: int) -> str:
    seconds, ms = divmod(total_ms, 1000)
    return f"Displayed {component}: +{f'{seconds}s' if seconds else ''}{ms}ms"


def _resolve(android: Android, intent: Intent) -> tuple[Package | None, str | None]:
    for package in android.packages.installed.values():
        apk = package.app.apk
        if intent.activity:
            activity = intent.activity if intent.activity in apk.activities else None
        else:
            activity = apk.activity_for(intent.link) if intent.link else apk.launcher
        if activity and (intent.package == package.name or (intent.link and not intent.package)):
            return package, activity
    return None, None


def _launch(process: Process, package: Package, intent: Intent) -> tuple[str, int | None]:
    """Starts the app, and returns the launch state and the total time as Android reports them."""
    android = process.android
    kind: StartKind
    if package.name not in android.app_processes():
        kind = "cold"
    elif intent.clears_task or intent.link:
        kind = "warm"
    elif android.screen.front_package == package.name:
        process.print_error(
            "Warning: Activity not started, intent has been delivered to currently running "
            "top-most instance."
        )
        return "UNKNOWN (0)", 0
    else:
        kind = "hot"
    pid, started_ns = android.launch(package).pid, android.kernel.now_ns
    surroundings = PhoneEnvironment(android, pid, package, package)
    outcome = package.app.start(kind, intent.link, intent.extras, surroundings)
    if outcome.crashed:
        android.force_stop(package.name)
        return "UNKNOWN (0)", None
    android.screen.front_package = package.name
    if package.name not in android.windows:
        android.windows[package.name] = AppWindow(surroundings, intent.extras)
    android.windows[package.name].launched(started_ns, intent.link, is_new=kind != "hot")
    return "UNKNOWN (-1)" if outcome.total_ms is None else kind.upper(), outcome.total_ms
