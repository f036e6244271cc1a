"""Writes the commented suite that `pacegate init` starts a team off with."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from analysis.errors import BadInput
from analysis.formats.apk import Apk
from devices.journeys.files import files_in_folder, find_flows
from devices.journeys.journey import JourneyPlan, timed_steps
from devices.journeys.reader import read_flow
from devices.suite.schema import Mocks, Suite

_JOURNEYS_SWITCHED_ON = 5
_LOGIN = re.compile(r"(log|sign).?in", re.IGNORECASE)


@dataclass(frozen=True)
class FoundFlow:
    path: str
    problem: str = ""
    """Why it is not switched on."""
    is_sub_flow: bool = False


def found_flows(folder: Path, package: str) -> list[FoundFlow]:
    read, problems, sub_flows = files_in_folder(folder), {}, set[str]()
    for path in find_flows(folder):
        try:
            flow, files = read_flow(path, read)
            sub_flows |= files.texts.keys() - {path}
            if flow.unsupported:
                raise BadInput(str(flow.unsupported[0]))
            journey = JourneyPlan(flow, timed_steps(flow, None, None))
            journey.check_app(package)
            needs = ", ".join(journey.host_variables)
            problems[path] = needs and f"It needs {needs} in the environment."
        except BadInput as error:
            problems[path] = str(error)
    return [FoundFlow(path, problem, path in sub_flows) for path, problem in problems.items()]


def suite_of_one_flow(path: str) -> str:
    """Returns a suite that times the whole flow. With no mocks, the app needs its backend."""
    return "\n".join(("live_network = true", *_scenario(path, set())))


def starter_suite(apk: Apk, flows: Sequence[FoundFlow] = ()) -> str:
    """Returns a suite that needs no test APK. Each commented line is valid once uncommented."""
    defaults = Suite()
    has_start = apk.launcher is not None
    link = next((f"{it.scheme}://{it.host or ''}/" for it in apk.links), "example://item/1")
    tests = f"{apk.package}.PerformanceTest"
    logins = (it.path for it in flows if _LOGIN.search(PurePosixPath(it.path).stem))
    return f"""\
## What Pacegate measures in {_quoted(apk.package)}. Lines with one # are settings to switch on.
## For completion in an editor, `pacegate schema` prints this file's JSON schema.

## A metric has regressed when it is worse by more than this many percent.
threshold = {defaults.threshold:g}

## Until the app talks to the mock server, let it call its real backend. Then delete this line:
## a call beyond the phone's loopback will fail its scenario, and the noise will drop.
live_network = true

## The app is compiled with its baseline profile, as your users get it. Or "speed", or "none".
# compilation = "speed-profile"

## A test or a Maestro flow to run after each install, such as a login.
# setup = {_quoted(next(logins, f"{tests}#signIn"))}

## Starts need no test APK. The kinds are "cold", "warm" and "hot".
{_table(has_start, "[scenarios.cold_start]", 'start = "cold"')}

# [scenarios.warm_start]
# start = "warm"

# [scenarios.deep_link]
# link = {_quoted(link)}

## A Maestro flow needs no test APK either. To leave its first steps untimed, give `timed_from`.
{_journeys(flows)}

## A test of the APK given with --tests: a Jetpack benchmark, a plain test, or one that uses the
## Pacegate harness. A scenario can have its own threshold.
# [scenarios.open_screen]
# test = {_quoted(f"{tests}#openScreen")}
# threshold = 5

## Feature flags that are the same on both sides. To compare one off and on, use --flag NAME.
# [flags]
# new_layout = true

## HAR files or WireMock mappings, served at http://127.0.0.1:{Mocks().port} on the phone.
## `pacegate mock record` makes a HAR file from your backend.
# [mocks]
# files = ["mocks.har"]
"""


def _journeys(flows: Sequence[FoundFlow]) -> str:
    tables, switched_on = [], 0
    names = {"cold_start", "warm_start", "deep_link", "open_screen"}
    for flow in flows:
        if not flow.is_sub_flow:
            switched_on += not flow.problem
            is_on = not flow.problem and switched_on <= _JOURNEYS_SWITCHED_ON
            why = flow.problem or "Each journey costs phone time, so only the first few are on."
            table = _table(is_on, *_scenario(flow.path, names))
            comment = "".join(it if it.isprintable() else " " for it in why)
            tables.append(table if is_on else f"## {comment}\n{table}")
    return "\n\n".join(tables) or _table(False, *_scenario("flows/open_chat.yaml", names))


def _scenario(path: str, taken: set[str]) -> tuple[str, str]:
    """Returns the lines of a flow's scenario, under a name that it adds to those taken."""
    stem = re.sub(r"[^A-Za-z0-9]+", "_", PurePosixPath(path).stem).strip("_")[:100] or "journey"
    names = stem, *(f"{stem}_{number}" for number in range(2, len(taken) + 3))
    taken.add(name := next(it for it in names if it not in taken))
    return f"[scenarios.{name}]", f"journey = {_quoted(path)}"


def _table(is_on: bool, *lines: str) -> str:
    return "\n".join(line if is_on else f"# {line}" for line in lines)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # A JSON string is a TOML string.
