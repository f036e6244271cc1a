"""`am instrument -w -r`: checks what Android checks, and hands over to the test APK."""

from devices.virtual.app.instrumentation import run_instrumentation
from devices.virtual.programs.intents import class_name
from devices.virtual.programs.uiautomator import ALREADY_REGISTERED
from devices.virtual.shell.sh import SH
from devices.virtual.system import art
from devices.virtual.system.app_surroundings import PhoneEnvironment
from devices.virtual.system.packages import APP_CONTEXT, Package
from devices.virtual.system.process import Exit, Process, Task
from devices.virtual.system.streams import Pipe, null

_PROCESS_START_S = 0.8


def instrument(process: Process, words: list[str]) -> Task:
    android = process.android
    component, arguments = _read_arguments(words)
    tests, target = _find(process, component)
    measured = android.packages.installed.get(tests.app.measured_package)
    android.force_stop(target.name)
    context = APP_CONTEXT if tests is target else art.context_under(tests)
    pid = android.launch(target).pid
    surroundings = PhoneEnvironment(android, pid, target, measured or target, context)
    if mismatch := art.mismatch_warning(target, context):
        surroundings.log("W", target.name[-15:], mismatch)
    android.work(_PROCESS_START_S)
    if android.ui_automation_client:
        surroundings.log("E", "AndroidRuntime", ALREADY_REGISTERED, "crash")
        process.write(
            "INSTRUMENTATION_RESULT: shortMsg=Process crashed.\nINSTRUMENTATION_CODE: 0\n"
        )
    else:
        if (declared := tests.app.script.tests) and declared.style.endswith("benchmark"):
            yield from _probe_for_root(process)
        app = measured.app if measured else None
        for text in run_instrumentation(tests.app, app, arguments, surroundings):
            process.write(text)
    android.force_stop(target.name)
    return 0


def _probe_for_root(process: Process) -> Task:
    """Runs `su root id` as Jetpack does: in a child of `am` whose stdin is never closed."""
    stdin = Pipe()
    stdin.expects_more = True
    probe = process.fork(lambda it: it.execute([SH, "-c", "su root id"]))
    probe.descriptors.update({0: stdin, 1: null(), 2: null()})
    return probe.join()


def _read_arguments(words: list[str]) -> tuple[str, dict[str, str]]:
    switches, arguments = set(), {}
    while True:
        match words:
            case ["-w" | "-r" | "--no-window-animation" as switch, *words]:
                switches.add(switch)
            case ["-e", key, value, *words]:
                arguments[key] = value
            case [component] if "/" in component and switches >= {"-w", "-r"}:
                return component, arguments
            case _:
                raise Exit("Error: a virtual phone takes instrument -w -r [-e KEY VALUE] COMPONENT")


def _find(process: Process, component: str) -> tuple[Package, Package]:
    """Returns the test package and its target."""
    installed = process.android.packages.installed
    name, runner = component.partition("/")[0], class_name(component)
    info = f"ComponentInfo{{{name}/{runner}}}"
    tests = installed.get(name)
    declared = tests.app.apk.instrumentation if tests else ()
    target_name = next((it.target for it in declared if it.runner == runner), None)
    if tests is None or target_name is None:
        error = f"Unable to find instrumentation info for: {info}"
    elif target_name not in installed:
        error = f"Unable to find instrumentation target package: {target_name}"
    elif installed[target_name].app.apk.signers != tests.app.apk.signers:
        error = (
            f"Permission Denial: starting instrumentation {info} from pid={process.pid}, "
            f"uid={process.uid} not allowed because package {name} does not have a signature "
            f"matching the target {target_name}"
        )
    else:
        return tests, installed[target_name]
    process.write(
        f"INSTRUMENTATION_STATUS: Error={error}\n"
        "INSTRUMENTATION_STATUS: id=ActivityManagerService\n"
        "INSTRUMENTATION_STATUS_CODE: -1\n"
    )
    raise Exit(f"android.util.AndroidException: INSTRUMENTATION_FAILED: {name}/{runner}")
