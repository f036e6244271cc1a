"""Joins `pacegate submit` to the client: the server to call, and the builds to send."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import typer

from analysis.errors import BadInput
from lab.client import Client, ServerUnreachable
from lab.job_inputs import JobInputs
from lab.terminal import ExitCode, print_error, print_warning


@contextmanager
def connected() -> Iterator[Client]:
    """A client for the server that the environment names. Losing it means no verdict."""
    url = os.environ.get("PACEGATE_URL")
    if not url:
        raise BadInput(
            "PACEGATE_URL is not set. Set it to the server's address, such as "
            "http://127.0.0.1:8000, or use `pacegate run` to measure without a server."
        )
    try:
        with closing(Client(url, os.environ.get("PACEGATE_TOKEN", ""), print_warning)) as client:
            yield client
    except ServerUnreachable as error:
        print_error(str(error))
        raise typer.Exit(ExitCode.NO_VERDICT) from None


def builds_to_send(inputs: JobInputs) -> dict[str, Path]:
    """By field. A file that both sides share is sent once, where the API allows it."""
    before, after = inputs.work.before, inputs.work.after
    hashes = {"before": None if before.flags else before.build, "after": after.build}
    if before.tests == after.tests:
        hashes["tests"] = after.tests
    else:
        hashes |= {"before_tests": before.tests, "after_tests": after.tests}
    return {field: inputs.files[sha256] for field, sha256 in hashes.items() if sha256}
