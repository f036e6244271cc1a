"""How `run`, `submit` and `compare` end: with reports, a table or JSON, and an exit code."""

from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import typer

from analysis.explanations.explanation import Explanation
from analysis.reports.comparison.pools import PoolResult, pools_as_text
from analysis.reports.comparison.terminal import render_terminal
from analysis.reports.files import PAGE, write_reports
from analysis.reports.wording import one_line
from analysis.stats.comparison import Accepted, Comparison, FailureKind, Verdict
from analysis.stats.samples import Measurements
from lab.cli.terminal import ExitCode, print_json, print_note, stdout

EXIT_CODES = {
    Verdict.UNCHANGED: ExitCode.NOTHING_WORSE,
    Verdict.IMPROVED: ExitCode.NOTHING_WORSE,
    Verdict.REGRESSED: ExitCode.SOMETHING_WORSE,
    Verdict.FAILED: ExitCode.SOMETHING_WORSE,
    Verdict.INCONCLUSIVE: ExitCode.NO_VERDICT,
}


def present(
    comparison: Comparison,
    measurements: Measurements,
    explanation: Explanation | None = None,
    *,
    out: Path | None,
    as_json: bool,
    accepted: Accepted | None = None,
    summary: str | None = None,
    more: dict[str, object] | None = None,
    pools: Sequence[PoolResult] = (),
) -> NoReturn:
    """Shows a comparison, and exits by it. `more` has further keys for the JSON."""
    comparison = with_acceptance(comparison, accepted)
    if out:
        write_reports(out, comparison, measurements, explanation, accepted, summary)
    if as_json:
        acceptance = {"accepted": accepted.model_dump(mode="json")} if accepted else {}
        each = {"pools": [it.model_dump(mode="json") for it in pools]} if pools else {}
        print_json(comparison.model_dump(mode="json") | acceptance | each | (more or {}))
    else:
        stdout.print(render_terminal(comparison, stdout.width), soft_wrap=True)
        for line in ("", *pools_as_text(pools)) if pools else ():
            stdout.print(line, soft_wrap=True)
    if out:
        print_note(f"Report: {out / PAGE}")
    if accepted and as_json:
        print_note(_why_it_passes(accepted))
    raise typer.Exit(exit_code(comparison, accepted))


def exit_code(comparison: Comparison, accepted: Accepted | None) -> ExitCode:
    if accepted:
        return ExitCode.NOTHING_WORSE
    if any(failure.kind is FailureKind.JOB for failure in comparison.failures):
        return ExitCode.BAD_INPUT  # Of a kind that only a phone could tell.
    return EXIT_CODES[comparison.verdict]


def with_acceptance(comparison: Comparison, accepted: Accepted | None) -> Comparison:
    if accepted is None:
        return comparison
    warnings = (_why_it_passes(accepted), *comparison.warnings)
    return comparison.model_copy(update={"warnings": warnings})


def _why_it_passes(accepted: Accepted) -> str:
    return one_line(
        f"{accepted.by} accepted this result on {accepted.at:%Y-%m-%d}, so it does not block: "
        f"{accepted.reason}"
    )
