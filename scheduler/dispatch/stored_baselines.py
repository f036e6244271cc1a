"""Finds a phone's recent blocks of a job's before build, which let it measure after alone."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet

from analysis.models import SampleSet, StoredSamples
from analysis.results.store import samples_of
from analysis.stats.policy import Rule
from analysis.stats.samples import SCREENING_ROUND
from devices.protocol.messages import AttemptResult, Fault, KeyConditions, Work
from scheduler.dispatch.memories import FORGOTTEN_AFTER, recall, suite_fingerprint
from scheduler.models import Attempt, Job

MAX_AGE = timedelta(hours=24)
MAX_BLOCKS = 6
"""Of each metric: the newest."""


def stored_scenarios(attempt: Attempt, now: datetime) -> dict[int, set[str]]:
    """Returns, by phone, the attempt's scenarios of which that phone has a stored before."""
    blocks = _blocks_of_before(attempt, now)
    found = defaultdict(set)
    pairs = blocks.values_list("sample_set__attempt__device", "metric__scenario__name")
    for device_id, scenario in pairs.distinct():
        found[device_id].add(scenario)
    return dict(found)


def with_stored_before(work: Work, attempt: Attempt, pool: str, now: datetime) -> Work:
    """Adds what is known of before, and notes it on the attempt for its verdict to rest on."""
    if attempt.job.kind != Job.Kind.CHANGE or work.policy.rule is not Rule.ROUNDS:
        return work
    blocks = _blocks_of_before(attempt, now).select_related("sample_set", "metric__scenario")
    on_this_phone = {"attempt__device": attempt.device_id, "os_fingerprint": attempt.os_build}
    sample_sets = SampleSet.objects.filter(**on_this_phone, conditions_json__has_key="clocks")
    own = list(blocks.filter(sample_set__in=sample_sets).order_by("-id"))
    recent = sample_sets.filter(
        attempt__job__project=attempt.job.project_id, created_at__gte=now - FORGOTTEN_AFTER
    )
    if not (latest := own[0].sample_set if own else recent.order_by("-id").first()):
        return work
    conditions = _conditions_of(latest)
    baselines = recall(attempt, pool, conditions, now)
    # With a level of its own to compare with, a phone needs only the shape of another's blocks.
    borrowing = {it.scenario for it in baselines if it.level is not None}
    borrowing -= {block.metric.scenario.name for block in own}
    borrowed = blocks.filter(sample_set__pool=pool, metric__scenario__name__in=borrowing)
    chosen, compiled = _newest_alike([*own, *borrowed.order_by("-id")], conditions)
    attempt.stored_samples.add(*chosen)
    attempt.baselines_json = [it.model_dump(mode="json") for it in baselines]
    attempt.save(update_fields=["baselines_json"])
    return work.model_copy(
        update={
            "stored": tuple(map(samples_of, reversed(chosen))),
            "stored_conditions": conditions if chosen else None,
            "stored_compilation": compiled,
            "baselines": tuple(baselines),
        }
    )


def _newest_alike(
    newest_first: list[StoredSamples], conditions: KeyConditions
) -> tuple[list[StoredSamples], dict[str, str]]:
    """Returns the blocks that can be pooled, and how each scenario that differs was compiled."""
    chosen = []
    seen = Counter[int]()
    compiled: dict[str, str | None] = {}
    for block in newest_first:
        if seen[block.metric_id] >= MAX_BLOCKS or _conditions_of(block.sample_set) != conditions:
            continue
        scenario = block.metric.scenario.name
        own = block.sample_set.conditions_json.get("scenario_compilation", {}).get(scenario)
        if compiled.setdefault(scenario, own) == own:
            seen[block.metric_id] += 1
            chosen.append(block)
    return chosen, {name: own for name, own in compiled.items() if own}


def checked_against_stored(attempt: Attempt, result: AttemptResult) -> AttemptResult:
    """Forgets stored blocks that went unused, and refuses a pass on those that do not apply."""
    block = attempt.stored_samples.first()
    if block is None:
        return result
    screened = any(samples.round == SCREENING_ROUND for samples in result.measurements.after)
    conditions = KeyConditions.of(result.conditions) if result.conditions else None
    if screened and conditions == _conditions_of(block.sample_set):
        return result
    attempt.stored_samples.clear()
    attempt.baselines_json = []
    if result.fault or not screened:
        return result
    message = "The phone's conditions changed, so its stored blocks of before no longer apply."
    return result.model_copy(update={"fault": Fault(owner="lab", message=message)})


def _blocks_of_before(attempt: Attempt, now: datetime) -> QuerySet[StoredSamples]:
    """Returns those of any phone. Repeats, A/A checks and bisections get none, to be fresh."""
    job, work = attempt.job, attempt.job.work
    is_again = attempt.needs.failed_on or attempt.confirms_id or job.rerun_of_id
    screens = work.policy.rule is Rule.ROUNDS and not work.policy.disputed
    if job.kind != Job.Kind.CHANGE or is_again or not screens:
        return StoredSamples.objects.none()
    # The scenarios of a suite that lists none share one fingerprint.
    fingerprints = [suite_fingerprint(work, name) for name in attempt.scenarios or [""]]
    # A shard is explained only with its whole job, and a screened job needs what it saw.
    is_whole = Q(sample_set__attempt__only__isnull=True)
    return StoredSamples.objects.filter(
        is_whole | Q(sample_set__comparison__isnull=False),
        Q(metric__scenario__name__in=attempt.only) if attempt.only else Q(),
        build=work.before.build,
        tests=work.before.tests or "",
        flags=work.before.flags,
        suite_fingerprint__in=fingerprints,
        sample_set__created_at__gte=now - MAX_AGE,
        sample_set__conditions_json__has_key="clocks",
        sample_set__attempt__job__project=job.project_id,
    )


def _conditions_of(sample_set: SampleSet) -> KeyConditions:
    return KeyConditions.model_validate(sample_set.conditions_json)
