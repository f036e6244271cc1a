"""Names the scenarios of a job whose suite lists none."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from rapidfuzz import fuzz, process

from analysis.fingerprints import fingerprint
from devices.android.apps.instrument import split_selectors
from devices.suite.schema import NAME_CHARS, ScenarioSpec


def default_scenarios(
    listed: Mapping[str, ScenarioSpec], tests: Sequence[str], *, with_start: bool
) -> dict[str, ScenarioSpec]:
    """Returns the cold start and each test, less what the listed scenarios already measure."""
    selectors = [it.test for it in listed.values() if it.test]
    found = {
        scenario.test if name in listed and scenario.test else name: scenario
        for name, scenario in scenarios_of_tests(tests).items()
        if not any(is_listed(selector, [scenario.test or ""]) for selector in selectors)
    }
    if not with_start or any(it.is_plain_cold_start for it in listed.values()):
        return found
    # A test named coldStart keeps the name that its history has.
    name = "app_cold_start" if "cold_start" in {*found, *listed} else "cold_start"
    return {name: ScenarioSpec(start="cold")} | found


def scenarios_of_tests(tests: Sequence[str]) -> dict[str, ScenarioSpec]:
    """Names `a.ChatTest#openChat` `open_chat`. Tests that share a method keep their full names."""
    short = {test: _snake_case(test.partition("#")[2]) for test in tests}
    uses = Counter(short.values())
    return {
        _shortened(name if uses[name] == 1 else test): ScenarioSpec(test=test)
        for test, name in short.items()
    }


def is_listed(selector: str, tests: Sequence[str]) -> bool:
    """Whether a class, a method, or a method's parameterised variants are among the tests."""
    names = split_selectors(selector)
    prefixes = tuple(name + mark for name in names for mark in "#[")
    return any(test in names or test.startswith(prefixes) for test in tests)


def explain_missing(selector: str, tests: Sequence[str]) -> str:
    nearest = process.extractOne(selector, tests, scorer=fuzz.ratio)
    fix = f"Did you mean {nearest[0]}?" if nearest else "It holds no tests at all."
    return f"The suite names {selector}, but the test APK has no such test to run. {fix}"


def _shortened(name: str) -> str:
    """Shortens a name that a test's parameters have made too long for a scenario."""
    return name if len(name) <= NAME_CHARS else f"{name[: NAME_CHARS - 9]}~{fingerprint(name)[:8]}"


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()
