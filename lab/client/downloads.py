"""Fetches from the server what a job's reports need beyond its comparison."""

from pathlib import Path
from tempfile import TemporaryFile

from analysis.errors import BadInput
from analysis.explaining.evidence import unpack_evidence
from analysis.explaining.explanation import Explanation
from analysis.reports.files import EVIDENCE_FOLDER
from analysis.stats.comparison import Comparison
from devices.agent.measurement.evidence import Evidence
from lab.cli.terminal import print_warning
from lab.client.api import Client
from lab.client.retries import ServerUnreachable


def fetch_explanation(
    client: Client, job_id: int, comparison: Comparison, out: Path
) -> Explanation:
    """The evidence can be large, so it comes too only if the report links to some of it."""
    explanation = client.explanation(job_id)
    has_raw_trace = any(entry.blame and entry.raw_traces for entry in explanation.scenarios)
    if has_raw_trace or any(failure.evidence for failure in comparison.failures):
        try:
            _fetch_evidence(client, job_id, out / EVIDENCE_FOLDER)
        except (BadInput, OSError, ServerUnreachable) as error:
            print_warning(f"The evidence was not fetched, so see the job's page for it. {error}")
    return explanation


def _fetch_evidence(client: Client, job_id: int, folder: Path) -> None:
    Evidence(folder).begin()
    with TemporaryFile(dir=folder) as packed:
        client.download_evidence(job_id, packed)
        unpack_evidence(packed, folder)
