"""What `inspect` says of a Maestro flow."""

from pathlib import Path

from analysis.stats.sentences import counted
from devices.journeys.files import files_in_folder
from devices.journeys.journey import JourneyPlan
from devices.journeys.reader import read_flow
from devices.suite.flows import suite_folder_of
from lab.cli.file_summary import FileSummary

_SKIPPED = ("takeScreenshot", "startRecording", "stopRecording")


def flow_summary(path: Path, text: str) -> FileSummary:
    folder, name = suite_folder_of(path)
    beside = files_in_folder(folder)
    flow, _ = read_flow(name, lambda it: text if it == name else beside(it))
    steps, variables = list(flow.walk()), list(JourneyPlan(flow).host_variables)
    count = sum(not step.body for step in steps) + len(flow.unsupported)
    document = {
        "kind": "journey",
        "app": flow.app,
        "steps": count,
        "unsupported": list(dict.fromkeys(it.command for it in flow.unsupported)),
        "problems": [
            {"command": it.command, **vars(it.source), "reason": it.reason}
            for it in flow.unsupported
        ],
        "variables": variables,
    }
    headline = f"A Maestro flow of {flow.app or 'no app'}, with {counted(count, 'step')}"
    if flow.unsupported:
        rows = [(str(it.source), f"{it.command} {it.reason}") for it in flow.unsupported]
        return FileSummary(document, f"{headline}. It cannot be run", ("Where", "Why"), rows)
    warnings = []
    if variables:
        warnings.append(f"It needs {', '.join(variables)} in the environment.")
    if skipped := sorted({it.command for it in steps if it.command in _SKIPPED}):
        warnings.append(f"No file is written for {' or '.join(skipped)}.")
    rows = [(step.name, str(step.source)) for step in steps]
    return FileSummary(document, headline, ("Step", "Where"), rows, warnings)
