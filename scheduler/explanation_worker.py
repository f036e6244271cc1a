"""Works out the explanations that are due. It is slow, so it runs apart from the sweep."""

from datetime import datetime, timedelta

from django.db import OperationalError, transaction

from analysis.errors import BadInput
from analysis.explaining.explaining import Context, Explained, explain, unexplained
from analysis.explaining.explanation import Observed
from analysis.explaining.verdict import with_restored_stacks
from analysis.formats.r8_mapping import Mapping, read_mapping
from analysis.formats.text import read_bytes
from analysis.models import Observation, StoredContract, StoredExplanation
from analysis.stats.samples import Side
from analysis.traces.readers import read_traces
from scheduler.attempts import lock_job
from scheduler.endings import judge_attempt
from scheduler.files import stored_path
from scheduler.models import Attempt, Job

PATIENCE = timedelta(minutes=5)
"""A try that has not ended by then is taken to have died with its process."""
MAX_TRIES = 2

_BATCH = 5
"""In one call, so that a backlog does not keep the server from stopping."""


def explain_due(now: datetime) -> None:
    """Oldest first, since a screened job needs what an earlier one saw of its before build."""
    due = StoredExplanation.objects.filter(due_at__lte=now).order_by("id")
    for pk, sample_set_id, tries in due.values_list("id", "sample_set", "tries")[:_BATCH]:
        # One conditional update says who does the work. Its time fences out an overtaken try.
        if due.filter(pk=pk, tries=tries).update(due_at=now + PATIENCE, tries=tries + 1):
            _explain(Attempt.objects.get(sample_set=sample_set_id), tries, now + PATIENCE)


def _explain(attempt: Attempt, earlier_tries: int, claim: datetime) -> None:
    mappings: dict[Side, Mapping] = {}
    try:
        if earlier_tries >= MAX_TRIES:
            raise BadInput(f"The work was cut off {MAX_TRIES} times. Check the server's memory.")
        mappings = _mappings(attempt.job)
        context = _context(attempt, mappings)
        found = explain(stored_path(attempt.evidence), judge_attempt(attempt), context)
        _store(attempt, found, mappings, claim)
    except OperationalError:
        raise
    except Exception as error:
        _store(attempt, unexplained(error), {}, claim)


def _mappings(job: Job) -> dict[Side, Mapping]:
    hashes = {Side.BEFORE: job.before.mapping, Side.AFTER: job.after.mapping}
    read = {sha256: read_mapping(stored_path(sha256)) for sha256 in {*hashes.values()} if sha256}
    return {side: read[sha256] for side, sha256 in hashes.items() if sha256}


def _context(attempt: Attempt, mappings: dict[Side, Mapping]) -> Context:
    job, suite = attempt.job, attempt.job.work.suite
    files = (read_traces(read_bytes(stored_path(it)), "A trace file") for it in job.backend_traces)
    contract = StoredContract.objects.filter(project=job.project_id).first()
    return Context(
        rules=suite.traces.rules(),
        ignore=suite.behaviour.ignore,
        mappings=mappings,
        stored_before=_stored_before(attempt),
        backend=[trace for file in files for trace in file.traces],
        contract=contract.contract if contract else None,
    )


def _stored_before(attempt: Attempt) -> dict[str, Observed]:
    """From the very runs whose samples it was screened against. The newest of each counts."""
    before = attempt.job.work.before
    observations = Observation.objects.filter(
        sample_set__in=attempt.stored_samples.values("sample_set"),
        build=before.build,
        flags=before.flags,
    )
    newest = {row.scenario: row for row in observations.order_by("sample_set", "id")}
    return {scenario: row.observed for scenario, row in newest.items()}


@transaction.atomic
def _store(
    attempt: Attempt, found: Explained, mappings: dict[Side, Mapping], claim: datetime
) -> None:
    job = lock_job(attempt.job_id)
    claimed = StoredExplanation.objects.filter(sample_set=attempt.sample_set_id, due_at=claim)
    earlier = claimed.values_list("explanation_json", flat=True).first()
    document = found.explanation.model_dump(mode="json")
    if earlier and not found.explanation.scenarios:
        # Backend traces that cannot be joined must not cost what was explained without them.
        document = earlier | {"warnings": document["warnings"]}
    if not claimed.update(explanation_json=document, due_at=None, tries=0):
        return
    if earlier is None and mappings:
        failures = with_restored_stacks(attempt.result.failures, mappings)
        restored = {"failures": [failure.model_dump(mode="json") for failure in failures]}
        Attempt.objects.filter(pk=attempt.pk).update(result_json=attempt.result_json | restored)
    if found.observed:
        Observation.objects.filter(sample_set=attempt.sample_set_id).delete()
    work = job.work
    Observation.objects.bulk_create(
        Observation(
            project_id=job.project_id,
            sample_set=attempt.sample_set,
            build=work.side(side).build,
            flags=work.side(side).flags,
            scenario=scenario,
            observed_json=observed.model_dump(mode="json"),
        )
        for (side, scenario), observed in found.observed.items()
    )
