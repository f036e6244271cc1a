"""Puts the flows that a suite names into it, so that they travel and are stored with it."""

from collections.abc import Iterator
from pathlib import Path

from analysis.errors import BadInput
from analysis.limits import MAX_JOURNEYS, MAX_SUITE_FLOW_CHARS
from devices.journeys.journey import JourneyPlan, check_supported
from devices.journeys.reader import FlowFiles, ReadFile, read_flow
from devices.journeys.secrets import SECRETS_FILE
from devices.suite.reader import DEFAULT_SUITE
from devices.suite.schema import Suite


def with_flows(suite: Suite, read: ReadFile) -> Suite:
    """Returns the suite with its flows' files. Raises BadInput for a flow that cannot be run."""
    sizes: list[int] = []

    def files_of(path: str) -> FlowFiles:
        flow, files = read_flow(path, read)
        check_supported(flow)
        sizes.append(sum(map(len, files.texts.values())))
        if sum(sizes) > MAX_SUITE_FLOW_CHARS:
            raise BadInput(
                f"The suite's flows have over {MAX_SUITE_FLOW_CHARS:,} characters. Split the suite."
            )
        return files

    if sum(bool(it.journey) for it in suite.scenarios.values()) > MAX_JOURNEYS:
        raise BadInput(f"The suite has over {MAX_JOURNEYS} journeys, the limit. Split it.")
    scenarios = dict(suite.scenarios)
    for name, scenario in suite.scenarios.items():
        if scenario.journey:
            # With the suite's variables as its own, a pull request cannot change them for it.
            own = {"flows": files_of(scenario.journey), "env": suite.env | scenario.env}
            scenarios[name] = scenario.model_copy(update=own)
            try:
                suite.journey_of(scenarios[name])
            except BadInput as error:
                raise BadInput(f"[scenarios.{name}]: {error}") from None
    flows, env = (files_of(suite.setup_flow), suite.env) if suite.setup_flow else (None, {})
    return suite.model_copy(update={"scenarios": scenarios, "flows": flows, "env": env})


def journeys_of(suite: Suite) -> Iterator[JourneyPlan]:
    found = suite.setup_journey(), *map(suite.journey_of, suite.scenarios.values())
    return filter(None, found)


def flow_texts(suite: Suite) -> dict[str, str]:
    tables = suite.flows, *(it.flows for it in suite.scenarios.values())
    return {path: text for files in tables if files for path, text in files.texts.items()}


def suite_folder_of(flow: Path) -> tuple[Path, str]:
    """Returns where the suite of a lone flow is or would be, and the flow's path from there.

    That is the nearest folder with a suite, the checkout, or the parent of the flows' own folder.
    """
    path = flow.parent.resolve() / flow.name
    folders = [
        *(it for it in path.parents if (it / DEFAULT_SUITE).exists() or (it / ".git").exists()),
        *(it.parent for it in path.parents if "maestro" in it.name.lower()),
        *(it.parent for it in path.parents if it.name in ("flows", "e2e")),
        path.parent,
    ]
    return folders[0], path.relative_to(folders[0]).as_posix()


def variable_warnings(suite: Suite) -> list[str]:
    """Says what an agent's host needs, since no secret travels with a job."""
    names = dict.fromkeys(name for it in journeys_of(suite) for name in it.host_variables)
    where = f"in this project's table of the agent's {SECRETS_FILE}"
    return [f"The flows need {', '.join(names)} {where}."] if names else []
