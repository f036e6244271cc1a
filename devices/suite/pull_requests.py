"""Joins a pull request's suite with its base's, so that a change cannot loosen its own gate."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from analysis.stats.comparison import Loosening
from analysis.stats.gate.strictness import loosenings, spelled, stricter
from analysis.stats.policy import Policy
from devices.journeys.reader import FlowFiles
from devices.suite.schema import FLOWS_KEY, SERVERS_KEYS, ScenarioSpec, Suite, Table, Tolerance

T = TypeVar("T", bound=Table)

BASES_TESTS = "the base's tests"
"""Stands for the scenarios of a suite that lists none, when there is no test APK to ask."""
_A_CHANGES_OWN = {*Tolerance.model_fields, *SERVERS_KEYS, "metrics", "timeout_s"}
"""What does not decide which code a scenario measures."""


@dataclass(frozen=True)
class JudgingSuite:
    suite: Suite
    """What to measure: the change's scenarios, and the base's as the base defines them."""
    policy: Policy
    of_base: tuple[str, ...] = ()
    loosened: tuple[Loosening, ...] = ()
    with_defaults: bool = False
    """Whether to measure all that a suite with no scenarios would, too."""


def against_base(own: Suite, base: Suite, *, has_tests: bool, base_has_tests: bool) -> JudgingSuite:
    """Returns the stricter of the two. A scenario that the change adds keeps its own settings."""
    scenarios = dict(own.scenarios)
    loosened = list(_removed(own, base, base_has_tests and not has_tests))
    for name, theirs in base.scenarios.items():
        if mine := own.scenarios.get(name):
            kept = set(ScenarioSpec.model_fields) - _A_CHANGES_OWN
            scenarios[name] = _keeping(mine, theirs, kept, loosened, name)
            if set(theirs.schedule) - set(mine.schedule):
                was, now = {"schedule": theirs.schedule}, {"schedule": mine.schedule}
                loosened += _changes(was, now, "", name)
        elif has_tests or not theirs.test:
            # Its limits are in the policy. Here, a metric that it lacks would fail the change.
            scenarios[name] = theirs.model_copy(update={"metrics": {}})
    held = {"flags", "arguments", "compilation", "clock_pct", "rule"}
    held |= {"live_network"} if own.live_network else set()
    if (has_tests and base_has_tests) or base.setup_flow or (own.setup_flow and not base.setup):
        held |= {"setup", "env", FLOWS_KEY}
    suite = _keeping(own, base, held, loosened)
    if base.behaviour.gate:
        ignored = tuple(it for it in own.behaviour.ignore if it in base.behaviour.ignore)
        behaviour = own.behaviour.model_copy(update={"gate": True, "ignore": ignored})
        loosened += _changes(behaviour.model_dump(), own.behaviour.model_dump(), "behaviour.")
        suite = suite.model_copy(update={"behaviour": behaviour})
    # A base that lists nothing holds every test, listed here or not, to its own threshold.
    added = {name: it for name, it in own.scenarios.items() if base.scenarios}
    base_policy = base.model_copy(update={"scenarios": added | base.scenarios}).policy()
    removed = {it.scenario for it in loosened if it.setting is None}
    loosened += (it for it in loosenings(own.policy(), base_policy) if it.scenario not in removed)
    lost_tests = [BASES_TESTS] if BASES_TESTS in removed else []
    return JudgingSuite(
        suite=suite.model_copy(update={"scenarios": scenarios}),
        policy=stricter(own.policy(), base_policy).model_copy(update={"rule": base.rule}),
        of_base=(*base.scenarios, *lost_tests),
        loosened=tuple(loosened),
        with_defaults=bool(scenarios) and not (own.scenarios and base.scenarios),
    )


def _removed(own: Suite, base: Suite, lost_its_tests: bool) -> Iterator[Loosening]:
    for name, scenario in base.scenarios.items():
        is_a_default = scenario.is_plain_cold_start or (scenario.test and not lost_its_tests)
        if name not in own.scenarios and (own.scenarios or not is_a_default):
            yield Loosening(scenario=name)
    if not base.scenarios and lost_its_tests:
        yield Loosening(scenario=BASES_TESTS)


def _keeping(
    own: T, base: T, settings: set[str], loosened: list[Loosening], scenario: str | None = None
) -> T:
    """Returns `own` with the base's values of these settings, and notes each that differed."""
    kept = {name: getattr(base, name) for name in sorted(settings)}
    for name, theirs in kept.items():
        mine = getattr(own, name)
        if name == FLOWS_KEY:
            loosened += _edited_flow(mine, theirs, scenario)
        elif name == "env":  # A value may be secret.
            names = sorted(it for it in mine | theirs if mine.get(it) != theirs.get(it))
            loosened += (_edited(f"env.{it}", scenario) for it in names)
        elif isinstance(mine, dict):
            loosened += _changes(dict.fromkeys(mine) | theirs, mine, f"{name}.", scenario)
        else:
            loosened += _changes({name: theirs}, {name: mine}, "", scenario)
    return own.model_copy(update=kept)


def _edited_flow(
    own: FlowFiles | None, base: FlowFiles | None, scenario: str | None
) -> list[Loosening]:
    is_edited = own and base and own.digest != base.digest
    return [_edited("the flow" if scenario else "the set-up flow", scenario)] if is_edited else []


def _edited(setting: str, scenario: str | None) -> Loosening:
    return Loosening(scenario=scenario, setting=setting, base="the base's", proposed="its own")


def _changes(
    base: Mapping[str, object], own: Mapping[str, object], prefix: str, scenario: str | None = None
) -> list[Loosening]:
    return [
        Loosening(
            scenario=scenario,
            setting=prefix + key,
            base=spelled(value),
            proposed=spelled(own.get(key)),
        )
        for key, value in base.items()
        if own.get(key) != value
    ]
