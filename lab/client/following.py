"""Finds and follows what was submitted earlier: a job, or all that judges a commit."""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path

from analysis.errors import BadInput
from lab.cli.terminal import print_note
from lab.client.api import Client
from lab.client.build_origin import BuildOrigin, find_origin
from lab.client.ci_runners import current_run
from lab.client.git import GitCheckout
from lab.client.replies import CommitStatus, JobStatus, StatusDelivery
from lab.client.retries import until_answered

_DELIVERY_LIMIT_S = 120
_SAFE_IN_A_PATH = re.compile(r"\w[\w.+@-]*")


def named_commit(job: int | None, commit: str | None) -> str:
    """Returns the commit that a command is about, as `submit` finds it. Empty if it names a job."""
    if job and commit is not None:
        raise BadInput("Give a job's number or --commit, and not both.")
    if job:
        return ""
    if commit == "":
        raise BadInput("--commit is empty. Give a hash, a tag or a branch.")
    git = GitCheckout(Path.cwd())
    found = find_origin(BuildOrigin(commit), current_run(os.environ, git), git).commit
    if not found:
        raise BadInput(
            "No commit was found: this is no checkout, or it has uncommitted changes. "
            "Give a job's number, or --commit REV."
        )
    if not _SAFE_IN_A_PATH.fullmatch(found):
        raise BadInput(f"{found!r} cannot name a commit: git does not know it. Give its hash.")
    return found


def latest_run(client: Client, job_id: int) -> JobStatus:
    """Returns the job or, if its request was measured again, the run that counts."""
    job = client.job(job_id)
    while job.latest_run and job.latest_run > job.id:
        print_note(f"Job {job.id} was run again, as job {job.latest_run}.")
        job = client.job(job.latest_run)
    return job


def wait_for_job(client: Client, job_id: int, show: Callable[[str, int], None]) -> JobStatus:
    job = latest_run(client, job_id)
    while job.comparison is None:
        client.wait(job.id, show)
        job = latest_run(client, job.id)
    return job


def wait_for_commit(client: Client, commit: str, show: Callable[[str, int], None]) -> CommitStatus:
    """Waits until no job of the commit is open, those that come meanwhile included."""
    while (status := client.commit(commit)).is_open:
        for job_id in status.open_jobs:
            client.wait(job_id, show)
    return status


def wait_for_delivery(client: Client, commit: str, limit_s: float | None) -> StatusDelivery:
    """Waits until the forge shows the commit's status, refuses it, or the time is up."""
    deadline = time.monotonic() + (_DELIVERY_LIMIT_S if limit_s is None else limit_s)

    def poll() -> StatusDelivery | None:
        delivery = client.commit(commit).status_delivery or StatusDelivery(state="waiting")
        return delivery if delivery.state != "waiting" or time.monotonic() > deadline else None

    return until_answered(poll) or StatusDelivery(state="waiting")
