"""`pacegate run`: measures two builds on a phone of this machine, with no server."""

from pathlib import Path
from typing import Annotated

import typer

from devices.agent.stability.safety import Safety
from lab.cli import job_options as job
from lab.cli.phone_options import (
    DEFAULT,
    AbortAtOption,
    CoolToOption,
    MinBatteryOption,
    SerialOption,
)
from lab.cli.terminal import JsonOption


def command(
    before: job.BeforeOption = None,
    after: job.AfterOption = None,
    tests: job.TestsOption = None,
    before_tests: job.BeforeTestsOption = None,
    after_tests: job.AfterTestsOption = None,
    before_mapping: job.BeforeMappingOption = None,
    after_mapping: job.AfterMappingOption = None,
    suite: job.SuiteOption = None,
    serial: SerialOption = None,
    flag: job.FlagOption = None,
    rule: job.RuleOption = None,
    allow: job.AllowOption = None,
    aa: job.AaOption = False,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the reports and the evidence go.")
    ] = Path("pacegate-report"),
    cool_to: CoolToOption = DEFAULT.cool_to_c,
    abort_at: AbortAtOption = DEFAULT.abort_at_c,
    min_battery: MinBatteryOption = DEFAULT.min_battery_pct,
    as_json: JsonOption = False,
) -> None:
    """Measure two builds on a connected phone, and give the verdict."""
    from lab.cli.job_inputs import with_default_suite
    from lab.cli.local_run import judge_locally
    from lab.cli.verdict_output import present
    from scheduler.jobs.spec import JobSpec

    spec = JobSpec(
        tests=tests,
        before_tests=before_tests,
        after_tests=after_tests,
        before_mapping=before_mapping,
        after_mapping=after_mapping,
        suite=suite,
        flag=flag,
        rule=rule,
        allow=allow or (),
        aa=aa,
    )
    spec = with_default_suite(spec)
    safety = Safety(cool_to, abort_at, min_battery)
    judged = judge_locally(spec, before or [], after or [], serial, out, safety)
    present(*judged, out=out, as_json=as_json)
