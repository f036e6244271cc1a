"""`pacegate bisect`."""

from typing import Annotated

import typer

from lab.cli.terminal import ExitCode, JsonOption, print_json, print_note, progress_bar, stdout

_EXIT_CODES = {
    "culprit": ExitCode.SOMETHING_WORSE,
    "range": ExitCode.SOMETHING_WORSE,
    "not_reproduced": ExitCode.NOTHING_WORSE,
}


def command(
    job: Annotated[int, typer.Argument(metavar="JOB", min=1, help="A job that regressed.")],
    scenario: Annotated[
        str, typer.Option("--scenario", metavar="NAME", help="By default, the job's worst.")
    ] = "",
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the culprit.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Have the server find the commit behind a job's regression.

    Asking again returns the same bisection, and resumes it if a missing build has been stored
    since. With --wait it exits with 1 for a culprit or a range, with 0 if the regression is not
    reproduced, and with 3 if the bisection is cancelled.
    """
    from lab.client.submission import connected

    with connected() as client:
        bisection = client.bisect(job, scenario)
        if wait:
            print_note(f"Bisection of {bisection.scenario}: {bisection.url}")
            with progress_bar() as show:
                bisection = client.wait_for_bisection(bisection.id, show)
    if as_json:
        print_json(bisection.model_dump(mode="json"))
    else:
        stdout.print(f"{bisection.describe()}\n{bisection.url}", soft_wrap=True)
    if wait:
        found = bisection.conclusion
        raise typer.Exit(_EXIT_CODES[found.kind] if found else ExitCode.NO_VERDICT)
