"""Puts the flows that a suite names into it, so that they travel and are stored with it."""

from collections.abc import Iterator

from analysis.errors import BadInput
from devices.journeys.journey import Journey, check_supported
from devices.journeys.reader import FlowFiles, ReadFile, read_flow
from devices.suite.schema import Suite


def with_flows(suite: Suite, read: ReadFile) -> Suite:
    """Returns the suite with its flows' files. Raises BadInput for a flow that cannot be run."""

    def files_of(path: str) -> FlowFiles:
        flow, files = read_flow(path, read)
        check_supported(flow)
        return files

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


def journeys_of(suite: Suite) -> Iterator[Journey]:
    found = suite.setup_journey(), *map(suite.journey_of, suite.scenarios.values())
    return filter(None, found)


def flow_texts(suite: Suite) -> dict[str, str]:
    tables = suite.flows, *(it.flows for it in suite.scenarios.values())
    return {path: text for files in tables if files for path, text in files.texts.items()}
