"""Writes a build of the virtual app: app.apk, tests.apk, a suite and a Maestro flow."""

import json
from pathlib import Path

from pydantic import JsonValue

from analysis.errors import BadInput
from devices.virtual.app.apks import app_apk, split_apks, tests_apk, tests_package
from devices.virtual.app.changes import with_duplicate_request, with_other_behaviour
from devices.virtual.app.journeys import BACKEND, COLD_START, JOURNEYS, http_call
from devices.virtual.app.options import AppOptions
from devices.virtual.app.script import (
    GENERATOR,
    LOGIN,
    MODES_BY_TEST,
    NAMESPACE,
    AppScript,
    Defect,
    Journey,
    ScriptedCall,
    Tests,
)

__all__ = ["AppOptions", "write_app"]

HEALTHY = AppOptions()
SETUP_CLASS = f"{NAMESPACE}.SetupTest"
TESTED = tuple(name for name in JOURNEYS if name != COLD_START.name)
LIVE_CALL = ScriptedCall(name="POST https://analytics.example.com/events", self_ms=0.2, live=True)
UNMOCKED_CALL = http_call("GET", "/users/{id}/avatar", 0.2)
FLOW = "reply.yaml"
_FLOW = """\
# A Maestro flow: opens a chat in the virtual app, and sends a message.
appId: {package}
---
- launchApp
- tapOn: Lunch crew
- tapOn: Message
- inputText: See you there
- tapOn: Send
- assertVisible: Delivered
"""


def write_app(folder: Path, options: AppOptions = HEALTHY) -> None:
    """Writes the build, with any splits in `splits/`. The same options give the same bytes."""
    app = AppScript(
        journeys={name: _planted(journey, options) for name, journey in JOURNEYS.items()},
        has_harness=options.style == "telemetry",
        needs_login=options.needs_login,
        profile_fault=None if options.profile in ("good", "none") else options.profile,
    )
    splits = split_apks(options, app) if options.splits else {}
    files = {
        "app.apk": app_apk(options, app),
        "tests.apk": tests_apk(options, _tests_script(app, options)),
        "pacegate.toml": _suite(options).encode(),
        FLOW: _FLOW.format(package=options.package).encode(),
    } | {f"splits/{name}": content for name, content in splits.items()}
    try:
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
    except OSError as error:
        raise BadInput(
            f"The virtual app cannot be written to {folder}: {error.strerror}. Name another folder."
        ) from None


def _planted(journey: Journey, options: AppOptions) -> Journey:
    name = journey.name
    if name in options.duplicate_request:
        journey = with_duplicate_request(journey)
    if name in options.behaviour_change:
        journey = with_other_behaviour(journey)
    defects: dict[Defect, bool] = {
        "crash": name in options.crash,
        "anr": name in options.anr,
        "fail": name in options.fail,
        "slow_start": options.slow_start and journey is COLD_START,
    }
    strays = ((LIVE_CALL, options.live_call), (UNMOCKED_CALL, options.unmocked))
    step, call = list(journey.steps.items())[-1]
    children = (*call.children, *(stray for stray, scenarios in strays if name in scenarios))
    flags = sorted(options.slow_flags.items())
    return journey.model_copy(
        update={
            "steps": journey.steps | {step: call.model_copy(update={"children": children})},
            "slow_pct": float(options.slow.get(name, 0)),
            "flag_slow_pct": {flag: float(slow[name]) for flag, slow in flags if name in slow},
            "noisy": name in options.noisy,
            "has_spans": options.spans,
            "defect": next((defect for defect, planted in defects.items() if planted), None),
        }
    )


def _test_class(options: AppOptions) -> str:
    return f"{NAMESPACE}.{'ChatBenchmark' if options.style.endswith('benchmark') else 'ChatTest'}"


def _tests_script(app: AppScript, options: AppOptions) -> AppScript:
    # A Microbenchmark APK holds the code that it measures, so each side needs its own.
    self_contained = options.style == "microbenchmark"
    tested = (name for name in TESTED if name not in options.without_tests)
    classes = {_test_class(options): tuple(name + options.parameters for name in tested)}
    if options.studio_template:
        classes = {
            f"{NAMESPACE}.BaselineProfileGenerator": (GENERATOR,),
            f"{NAMESPACE}.StartupBenchmarks": tuple(MODES_BY_TEST),
        }
    if options.needs_login:
        classes[SETUP_CLASS] = (LOGIN,)
    tests = Tests(
        style=options.style,
        measured_package=tests_package(options) if self_contained else options.package,
        classes=classes,
    )
    return (app if self_contained else AppScript()).model_copy(update={"tests": tests})


def _suite(options: AppOptions) -> str:
    tables = [
        "# What to measure in the virtual app, a simulated chat client for virtual phones.",
        "# A scenario has regressed when it is slower by more than this many percent.\n"
        "threshold = 10",
    ]
    if options.needs_login:
        tables.append(f'# Runs after each install.\nsetup = "{SETUP_CLASS}#{LOGIN}"')
    tables.append(f'# A start needs no test.\n[scenarios.{COLD_START.name}]\nstart = "cold"')
    tables.append(f"# The other scenarios are the {options.style} tests in tests.apk.")
    tables += [f'[scenarios.{name}]\ntest = "{_test_class(options)}#{name}"' for name in TESTED]
    tables.append("# What the mock server answers, as WireMock stub mappings.")
    tables += [
        "[[mocks.stubs]]\n"
        f"request = {_toml({'method': method, 'urlPathPattern': pattern})}\n"
        f"response = {_toml({'status': 200, 'jsonBody': answer})}"
        for method, pattern, answer in BACKEND
    ]
    return "\n\n".join(tables) + "\n"


def _toml(value: JsonValue) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value)
