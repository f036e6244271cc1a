"""`pacegate submit`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from analysis.errors import BadInput
from analysis.values import Value
from lab.cli import job_options as shared
from lab.cli.phone_options import SerialOption
from lab.cli.server_options import PatienceOption
from lab.cli.terminal import JsonOption, print_json, print_note, progress_bar, stdout

if TYPE_CHECKING:
    from lab.client.api import Client
    from lab.client.replies import JobStatus


class PriorityName(StrEnum):
    PULL_REQUEST = "pull_request"
    BRANCH = "branch"
    BACKGROUND = "background"


def command(
    project: Annotated[str, typer.Option("--project", metavar="P", help="The token's project.")],
    before: shared.BeforeOption = None,
    after: shared.AfterOption = None,
    tests: shared.TestsOption = None,
    before_tests: shared.BeforeTestsOption = None,
    after_tests: shared.AfterTestsOption = None,
    before_mapping: shared.BeforeMappingOption = None,
    after_mapping: shared.AfterMappingOption = None,
    suite: shared.SuiteOption = None,
    serial: SerialOption = None,
    pool: Annotated[
        str | None, typer.Option("--pool", metavar="NAME", help="Any phone of this pool.")
    ] = None,
    labels: Annotated[
        list[str] | None,
        typer.Option("--label", metavar="NAME", help="Only a phone with this label. It repeats."),
    ] = None,
    root: Annotated[bool, typer.Option("--root", help="Only a rooted phone.")] = False,
    priority: Annotated[
        PriorityName | None,
        typer.Option("--priority", help="By default, by whether it has a --pr."),
    ] = None,
    queue_timeout_s: Annotated[
        int | None,
        typer.Option("--queue-timeout", metavar="S", min=1, help="Seconds to wait for a phone."),
    ] = None,
    run_timeout_s: Annotated[
        int | None,
        typer.Option("--run-timeout", metavar="S", min=1, help="Seconds that it may keep a phone."),
    ] = None,
    flag: shared.FlagOption = None,
    rule: shared.RuleOption = None,
    allow: shared.AllowOption = None,
    aa: shared.AaOption = False,
    store: Annotated[
        bool, typer.Option("--store", help="Only store the build, as a base for later commits.")
    ] = False,
    commit: Annotated[
        str | None, typer.Option("--commit", metavar="REV", help="The commit of after.")
    ] = None,
    base: Annotated[
        str | None, typer.Option("--base", metavar="REV", help="The commit of before.")
    ] = None,
    base_wait_s: Annotated[
        int | None,
        typer.Option(
            "--base-wait",
            metavar="S",
            min=0,
            help="Seconds that a pull request waits for its base's build, before an ancestor's is "
            "used. By default, until the base is as old as the server's PACEGATE_BASE_WAIT_S.",
        ),
    ] = None,
    skip: Annotated[
        str | None,
        typer.Option(
            "--skip",
            metavar="REASON",
            help="Pass the commit unmeasured, with this reason in its status. It needs no build, "
            "but stores one that is given. A project can forbid it.",
        ),
    ] = None,
    branch: Annotated[
        str | None, typer.Option("--branch", metavar="NAME", help="The commit's branch.")
    ] = None,
    pr: Annotated[
        int | None, typer.Option("--pr", metavar="N", min=1, help="The pull request's number.")
    ] = None,
    author: Annotated[
        str | None, typer.Option("--author", metavar="NAME", help="The commit's author.")
    ] = None,
    title: Annotated[
        str | None, typer.Option("--title", metavar="TEXT", help="The commit's subject.")
    ] = None,
    patience_s: PatienceOption = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait for the verdict, and exit by it.")
    ] = False,
    leave: Annotated[
        bool,
        typer.Option(
            "--leave", help="Exit once the forge shows the commit's status, which is then the gate."
        ),
    ] = False,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="With --wait: write reports here.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Send a job to the server that PACEGATE_URL and PACEGATE_TOKEN name.

    The commit, its base, branch, pull request, author and title come from git and the pipeline,
    unless given. Without --before, it is compared with the stored build of its base.
    """
    from analysis.formats.r8.mapping import read_mapping
    from lab.cli.job_inputs import job_inputs, with_default_suite
    from lab.cli.job_summary import write_consequence
    from lab.cli.out_folder import prepare_out
    from lab.cli.server_verdicts import check_status_can_gate, confirm_status
    from lab.client.submission import check_has_a_place, connected, with_commit
    from scheduler.jobs.spec import JobSpec, check_skip

    _check_ending(out, wait=wait, leave=leave, judges_commit=not (store or aa))
    if store and (before or before_tests or before_mapping or flag or aa or wait or not after):
        raise BadInput("--store keeps one build and compares nothing. Give it --after and --tests.")
    if skip is not None:
        check_skip(skip, has_comparison=bool(before or flag or aa or store))
    if not (before or after or commit or skip):
        raise BadInput("Give --after APK, or the --commit whose build the server has stored.")
    spec = JobSpec(
        project,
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
        commit=commit,
        base=base,
        base_wait_s=base_wait_s,
        skip=skip,
        branch=branch,
        pr=pr,
        author=author,
        title=title,
        serial=serial or "",
        pool=pool or "",
        labels=labels or (),
        root=root,
        priority=priority,
        queue_timeout_s=queue_timeout_s,
        run_timeout_s=run_timeout_s,
    )
    spec = with_default_suite(spec, store=store)
    if out:
        prepare_out(out)
        write_consequence(out, None)
    for mapping in filter(None, (before_mapping, after_mapping)):
        read_mapping(mapping)
    with (
        job_inputs(spec, before or [], after or [], store=store) as inputs,
        connected(wait or leave, patience_s, project) as client,
    ):
        spec = with_commit(inputs.spec)
        if store:
            build = client.store(spec, inputs.files)
            _print(build, f"Stored the build of the commit {spec.commit}.", as_json)
            return
        check_has_a_place(spec)
        if leave:
            check_status_can_gate(client, project, spec.commit)
        job = client.submit(spec, inputs.files)
        if wait:
            _wait_and_present(client, job, out, as_json)
        _print(job, f"Job {job.id}: {job.url}\n{job.describe().step}", as_json)
        if leave and spec.commit:
            confirm_status(client, spec.commit, patience_s)


def _check_ending(out: Path | None, *, wait: bool, leave: bool, judges_commit: bool) -> None:
    if leave and (wait or not judges_commit):
        raise BadInput("--leave has the commit's status gate. Leave out --wait, --store and --aa.")
    if out and not wait:
        raise BadInput("--out writes the reports of a verdict. Add --wait, or leave out --out.")


def _wait_and_present(
    client: "Client", job: "JobStatus", out: Path | None, as_json: bool
) -> NoReturn:
    from lab.cli.job_summary import write_consequence
    from lab.cli.server_verdicts import present_job

    print_note(f"Job {job.id}: {job.url}")
    write_consequence(out, job)
    with progress_bar() as show:
        client.wait(job.id, show)
    present_job(client, job.id, out, as_json)


def _print(reply: Value, text: str, as_json: bool) -> None:
    if as_json:
        print_json(reply.model_dump(mode="json"))
    else:
        stdout.print(text, soft_wrap=True)
