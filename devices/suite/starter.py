"""Writes the commented suite that `pacegate init` starts a team off with."""

import json

from analysis.formats.apk import Apk
from devices.suite.schema import Mocks, Suite


def starter_suite(apk: Apk) -> str:
    """Returns a suite that needs no test APK. Each commented line is valid once uncommented."""
    defaults = Suite()
    has_start = apk.launcher is not None
    link = next((f"{it.scheme}://{it.host or ''}/" for it in apk.links), "example://item/1")
    tests = f"{apk.package}.PerformanceTest"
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

## A test to run after each install, such as a login.
# setup = {_quoted(f"{tests}#signIn")}

## Starts need no test APK. The kinds are "cold", "warm" and "hot".
{_table(has_start, "[scenarios.cold_start]", 'start = "cold"')}

# [scenarios.warm_start]
# start = "warm"

# [scenarios.deep_link]
# link = {_quoted(link)}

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


def _table(is_on: bool, *lines: str) -> str:
    return "\n".join(line if is_on else f"# {line}" for line in lines)


def _quoted(text: str) -> str:
    return json.dumps(text)  # A JSON string is a TOML string.
