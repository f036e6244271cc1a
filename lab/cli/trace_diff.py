"""Diffs traces from files, and presents the result."""

from pathlib import Path

from analysis.reports.traces.html import render_page
from analysis.reports.traces.terminal import render_terminal
from analysis.traces.diff.comparison import diff_traces
from analysis.traces.flows import aggregate
from analysis.traces.identity import NO_RULES
from analysis.traces.readers import read_iterations
from devices.suite.reader import read_suite
from lab.cli.out_folder import write_out
from lab.cli.terminal import ExitCode, print_json, print_note, print_warning, stdout

PAGE = "trace-diff.html"


def diff_files(
    before: Path, after: Path, *, suite: Path | None, out: Path | None, as_json: bool
) -> ExitCode:
    rules = read_suite(suite, print_warning).traces.rules() if suite else NO_RULES
    old, new = (read_iterations(path, print_warning) for path in (before, after))
    diff = diff_traces(old, new, rules, with_graph=bool(out) or not as_json)
    if out:
        write_out(out, {PAGE: render_page(diff, aggregate(old, rules), aggregate(new, rules))})
    if as_json:
        print_json(diff.model_dump(mode="json", exclude={"graph"}))
    else:
        stdout.print(render_terminal(diff), soft_wrap=True)
    if out:
        print_note(f"Report: {out / PAGE}")
    if not diff.summary.compared:
        return ExitCode.NO_VERDICT
    return ExitCode.SOMETHING_WORSE if diff.changes else ExitCode.NOTHING_WORSE
