"""Works out the explanations that are due. It is slow, so it runs apart from the sweep."""

import time
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet

from analysis.errors import BadInput
from analysis.explanations.explainer import Context, Explained, explain, unexplained
from analysis.explanations.explanation import Observed
from analysis.explanations.verdict import with_restored_stacks
from analysis.formats.r8.mapping import Mapping, read_mapping
from analysis.formats.text import read_bytes
from analysis.models import Observation, StoredContract, StoredExplanation
from analysis.stats.samples import Side
from analysis.traces.readers import read_traces
from scheduler.database_errors import is_transient
from scheduler.explanations.claims import Claim, claim_explanation
from scheduler.explanations.queue import with_evidence
from scheduler.jobs.advance import advance
from scheduler.jobs.attempts import lock_job
from scheduler.jobs.verdict import judge
from scheduler.models import Attempt, Job
from scheduler.storage import StorageUnavailable
from scheduler.storage.files import is_stored, stored_path
from scheduler.tasks.isolation import log_and_continue
from scheduler.tasks.wakeups import Task, wake

MAX_TRIES = 2

_BATCH = 5
"""In one call, so that a backlog does not keep the server from stopping."""
_LOOK_AHEAD = 50


def explain_due(now: datetime) -> None:
    """Takes one at a time, so that other workers can take the rest while it is busy."""
    started_s = time.monotonic()
    for _ in range(_BATCH):
        moment = now + timedelta(seconds=time.monotonic() - started_s)
        if not (claim := _take_next(moment)):
            return
        job = Job.objects.get(attempts__sample_set=claim.stored.sample_set_id)
        with log_and_continue(f"explain {job}"):
            _explain(job, claim)
        advance(job, moment)
    wake(Task.EXPLAIN)


def _take_next(now: datetime) -> Claim | None:
    """Claims the oldest that was not screened against blocks which are still unexplained."""
    due = StoredExplanation.objects.filter(due_at__lte=now)
    for stored in due.defer("explanation_json").order_by("id")[:_LOOK_AHEAD]:
        if not _awaits_another(stored) and (claim := claim_explanation(stored, now)):
            return claim
    return None


def _awaits_another(stored: StoredExplanation) -> bool:
    shards = Attempt.objects.filter(job__attempts__sample_set=stored.sample_set_id)
    earlier = StoredExplanation.objects.filter(sample_set__in=_screened_against(shards))
    return earlier.filter(explanation_json__isnull=True, pk__lt=stored.pk).exists()


def _screened_against(shards: Iterable[Attempt]) -> list[int]:
    links = Attempt.stored_samples.through.objects.filter(attempt__in=shards)
    return list(links.values_list("storedsamples__sample_set", flat=True).distinct())


def _explain(job: Job, claim: Claim) -> None:
    shards = list(job.shards)
    try:
        if claim.stored.tries >= MAX_TRIES:
            raise BadInput(f"The work was cut off {MAX_TRIES} times. Check the server's memory.")
        with claim.renewed():
            mappings = _mappings(job)
            evidence = [stored_path(shard.evidence) for shard in with_evidence(shards)]
            found = explain(evidence, judge(shards), _context(job, shards, mappings))
        _store(job, shards, found, mappings, claim.row)
    except StorageUnavailable:
        claim.row.update(tries=claim.stored.tries)
        raise
    except Exception as error:
        if is_transient(error):
            raise
        _store(job, shards, unexplained(error), {}, claim.row)


def _mappings(job: Job) -> dict[Side, Mapping]:
    hashes = {Side.BEFORE: job.before.mapping, Side.AFTER: job.after.mapping}
    read = {sha256: read_mapping(stored_path(sha256)) for sha256 in {*hashes.values()} if sha256}
    return {side: read[sha256] for side, sha256 in hashes.items() if sha256}


def _context(job: Job, shards: Sequence[Attempt], mappings: dict[Side, Mapping]) -> Context:
    suite, kept = job.work.suite, filter(is_stored, job.backend_traces)
    files = (read_traces(read_bytes(stored_path(it)), "A trace file") for it in kept)
    contract = StoredContract.objects.filter(project=job.project_id).first()
    return Context(
        rules=suite.traces.rules(),
        ignore=suite.behaviour.ignore,
        mappings=mappings,
        stored_before=_stored_before(job, shards),
        backend=[trace for file in files for trace in file.traces],
        contract=contract.contract if contract else None,
    )


def _stored_before(job: Job, shards: Sequence[Attempt]) -> dict[str, Observed]:
    """Returns what the runs that it was screened against saw. The newest of each counts."""
    before = job.work.before
    observations = Observation.objects.filter(
        sample_set__in=_screened_against(shards),
        build=before.build,
        flags=before.flags,
    )
    newest = {row.scenario: row for row in observations.order_by("sample_set", "id")}
    return {scenario: row.observed for scenario, row in newest.items()}


@transaction.atomic
def _store(
    job: Job,
    shards: Sequence[Attempt],
    found: Explained,
    mappings: dict[Side, Mapping],
    claimed: QuerySet[StoredExplanation],
) -> None:
    lock_job(job.pk)
    earlier = claimed.values_list("explanation_json", flat=True).first()
    document = found.explanation.model_dump(mode="json")
    if earlier and not found.explanation.scenarios:
        # Backend traces that cannot be joined must not cost what was explained without them.
        document = earlier | {"warnings": document["warnings"]}
    if not claimed.update(explanation_json=document, due_at=None, tries=0):
        return
    for shard in with_evidence(shards):
        if earlier is None and mappings:
            _restore_stacks(shard, mappings)
        if found.observed:
            _store_observations(job, shard, found)


def _restore_stacks(attempt: Attempt, mappings: dict[Side, Mapping]) -> None:
    failures = with_restored_stacks(attempt.result.failures, mappings)
    restored = {"failures": [failure.model_dump(mode="json") for failure in failures]}
    Attempt.objects.filter(pk=attempt.pk).update(result_json=attempt.result_json | restored)


def _store_observations(job: Job, shard: Attempt, found: Explained) -> None:
    Observation.objects.filter(sample_set=shard.sample_set_id).delete()
    work = job.work
    Observation.objects.bulk_create(
        Observation(
            project_id=job.project_id,
            sample_set=shard.sample_set,
            build=work.side(side).build,
            flags=work.side(side).flags,
            scenario=scenario,
            observed_json=observed.model_dump(mode="json"),
        )
        for (side, scenario), observed in found.observed.items()
        if shard.only is None or scenario in shard.only
    )
