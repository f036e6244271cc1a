"""Finds a phone's recent blocks of a job's before build, which let it measure after alone."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet

from analysis.fingerprints import fingerprint
from analysis.models import SampleSet, StoredSamples
from analysis.results.store import samples_of
from analysis.stats.policy import Rule
from analysis.stats.samples import SCREENING_ROUND
from devices.protocol.messages import AttemptResult, Fault, KeyConditions, Work
from devices.suite.schema import Compilation, Table, Tolerance
from scheduler.models import Attempt, Job

MAX_AGE = timedelta(hours=24)
MAX_BLOCKS = 6
"""Of each metric: the newest."""

_JUDGING_SETTINGS = {*Tolerance.model_fields, "behaviour", "metrics", "record", "rule", "scenarios"}


def suite_fingerprint(work: Work, scenario: str) -> str:
    """Changes with how this scenario is measured, and not with the others or how it is judged."""
    listed = work.suite.scenarios.get(scenario)
    own = listed and (scenario, _measuring_settings(listed))
    settings = _measuring_settings(work.suite)
    # Stored history was measured when `speed` was the default, so that is the one left unsaid.
    if settings.setdefault("compilation", "default") == Compilation.SPEED:
        del settings["compilation"]
    return fingerprint(settings, own, work.mocks)


def _measuring_settings(table: Table) -> dict[str, object]:
    # Without the defaults, a setting that a later release adds cuts nobody's history.
    return table.model_dump(mode="json", exclude=_JUDGING_SETTINGS, exclude_defaults=True)


def stored_scenarios(attempt: Attempt, now: datetime) -> dict[int, set[str]]:
    """Returns, by phone, the attempt's scenarios of which that phone has a stored before."""
    blocks = _blocks_of_before(attempt, now)
    found = defaultdict(set)
    pairs = blocks.values_list("sample_set__attempt__device", "metric__scenario__name")
    for device_id, scenario in pairs.distinct():
        found[device_id].add(scenario)
    return dict(found)


def with_stored_before(work: Work, attempt: Attempt, now: datetime) -> Work:
    """Notes the blocks on the leased attempt too, so that its verdict rests on the same ones."""
    blocks = _blocks_of_before(attempt, now).filter(
        sample_set__attempt__device=attempt.device_id,
        sample_set__os_fingerprint=attempt.os_build,
    )
    newest_first = list(blocks.select_related("sample_set", "metric__scenario").order_by("-id"))
    if not newest_first:
        return work
    conditions = _conditions_of(newest_first[0].sample_set)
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
    attempt.stored_samples.add(*chosen)
    stored = tuple(map(samples_of, reversed(chosen)))
    return work.model_copy(
        update={
            "stored": stored,
            "stored_conditions": conditions,
            "stored_compilation": {name: own for name, own in compiled.items() if own},
        }
    )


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
