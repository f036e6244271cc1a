"""`pacegate cancel`."""

from lab.cli import server_options as shared
from lab.cli.terminal import JsonOption, print_json, stdout


def command(
    job: shared.JobArgument = None,
    commit: shared.CommitOption = None,
    project: shared.TokenProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Cancel a job on all of its pools, or every open job of a commit.

    A cancelled job has no verdict, and blocks until it is run again. One that has ended stays as it
    is. The JSON is `{cancelled: [job]}`.
    """
    from lab.client.following import named_commit
    from lab.client.submission import connected

    commit = named_commit(job, commit)
    with connected(project=project) as client:
        if job:
            asked = client.job(job)
            open_jobs: tuple[int, ...] = () if asked.comparison else (job,)
            nothing = f"Job {job} had already ended."
            if asked.latest_run:
                nothing += f" It was run again, as job {asked.latest_run}."
        else:
            open_jobs, nothing = client.commit(commit).open_jobs, f"No job of {commit} is open."
        for pk in open_jobs:
            client.cancel(pk)
    if as_json:
        print_json({"cancelled": open_jobs})
    else:
        said = "\n".join(f"Cancelled job {pk}." for pk in open_jobs)
        stdout.print(said or nothing, soft_wrap=True)
