"""`pacegate submit`."""

from pathlib import Path
from typing import Annotated

import typer

from analysis.errors import BadInput
from lab import job_inputs as shared
from lab.terminal import JsonOption, print_json, print_note, progress_bar, stdout


def command(
    project: Annotated[str, typer.Option("--project", metavar="P", help="The token's project.")],
    before: shared.BeforeOption = None,
    after: shared.AfterOption = None,
    tests: shared.TestsOption = None,
    before_tests: shared.BeforeTestsOption = None,
    after_tests: shared.AfterTestsOption = None,
    suite: shared.SuiteOption = None,
    serial: shared.SerialOption = None,
    pool: Annotated[
        str | None, typer.Option("--pool", metavar="NAME", help="Any phone of this pool.")
    ] = None,
    flag: shared.FlagOption = None,
    rule: shared.RuleOption = None,
    allow: shared.AllowOption = None,
    commit: Annotated[
        str | None, typer.Option("--commit", metavar="HASH", help="The commit of after.")
    ] = None,
    base: Annotated[
        str | None, typer.Option("--base", metavar="HASH", help="The commit of before.")
    ] = None,
    branch: Annotated[
        str | None, typer.Option("--branch", metavar="NAME", help="The commit's branch.")
    ] = None,
    pr: Annotated[
        int | None, typer.Option("--pr", metavar="N", min=1, help="The pull request's number.")
    ] = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait for the verdict, and exit by it.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="With --wait: write reports here.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Send two builds to the server that PACEGATE_URL and PACEGATE_TOKEN name."""
    from lab.client import JobRequest
    from lab.presenting import prepare_out, present
    from lab.submission import builds_to_send, connected

    if out and not wait:
        raise BadInput("--out writes the reports of a verdict. Add --wait, or leave out --out.")
    options = shared.JobOptions(
        before, after, tests, before_tests, after_tests, suite, flag, rule, allow
    )
    with shared.job_inputs(options) as inputs, connected() as client:
        if out:
            prepare_out(out)
        request = JobRequest(
            project,
            builds_to_send(inputs),
            suite=suite,
            mocks=inputs.files[inputs.work.mocks] if inputs.work.mocks else None,
            flag=flag,
            rule=rule,
            allow=allow or (),
            commit=commit,
            base=base,
            branch=branch,
            pr=pr,
            serial=serial,
            pool=pool,
        )
        job = client.submit(request)
        if wait:
            print_note(f"Job {job.id}: {job.url}")
            with progress_bar() as show:
                comparison = client.wait(job.id, show)
            present(comparison, client.samples(job.id), out=out, as_json=as_json)
        elif as_json:
            print_json(job.model_dump(mode="json"))
        else:
            stdout.print(f"Job {job.id}: {job.url}\n{job.describe().step}", soft_wrap=True)
