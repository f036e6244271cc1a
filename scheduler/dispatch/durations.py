"""Learns how long each scenario keeps a phone, from the attempts that measured it."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from analysis.stats.gate.round_plans import WARMUPS
from analysis.stats.samples import Side
from devices.protocol.messages import AttemptResult
from scheduler.models import Attempt, Job

UNKNOWN_S = 60.0
"""For a scenario of a project that has had none measured."""

_ITERATION_OVERHEAD_S = 2.0
_SECONDS_IN = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_LONGEST_ITERATION_S = 7200
_DAY_S = 86400
_RECENT_JOBS = 20


def durations_in(result: AttemptResult) -> dict[str, float]:
    """Returns each measured scenario's seconds, guessed for an agent of 0.1, which times none."""
    timed_s = {name: round(it, 1) for name, it in result.durations_s.items() if 0 < it < _DAY_S}
    return {name: timed_s.get(name, guess_s) for name, guess_s in _guesses_s(result).items()}


def _guesses_s(result: AttemptResult) -> dict[str, float]:
    """Splits the time on the phone's own clock among the scenarios, by their iterations."""
    blocks: dict[tuple[str, Side, int], float] = defaultdict(float)
    for side in Side:
        for samples in result.measurements.of(side):
            timed_s = median(samples.values or [0]) * _SECONDS_IN.get(samples.unit, 0)
            iteration_s = _ITERATION_OVERHEAD_S + min(max(timed_s, 0), _LONGEST_ITERATION_S)
            block = samples.scenario, side, samples.round
            blocks[block] = max(blocks[block], (WARMUPS + len(samples.values)) * iteration_s)
    guesses_s: dict[str, float] = defaultdict(float)
    for (scenario, _, _), seconds in blocks.items():
        guesses_s[scenario] += seconds
    clock_s = result.vitals[-1].uptime_s - result.vitals[0].uptime_s if result.vitals else 0
    scale = clock_s / sum(guesses_s.values()) if clock_s > 0 and guesses_s else 1
    return {scenario: round(seconds * scale, 1) for scenario, seconds in guesses_s.items()}


def known_durations(job: Job, scenarios: Sequence[str], pool: str) -> dict[str, float]:
    """Returns each scenario's seconds in recent jobs, best on this pool. A new one is typical."""
    attempts = Attempt.objects.filter(job__in=_recent_jobs(job)).order_by()
    anywhere: dict[str, list[float]] = defaultdict(list)
    here: dict[str, list[float]] = defaultdict(list)
    for measured_in, durations_s in attempts.values_list("sample_set__pool", "durations_s"):
        for name, seconds in durations_s.items():
            (here if measured_in == pool else anywhere)[name].append(seconds)
    known = {name: median(seen) for name, seen in (anywhere | here).items()}
    typical_s = median(known.values() or [UNKNOWN_S])
    return {name: known.get(name, typical_s) for name in scenarios}


def tests_last_found(job: Job) -> list[str]:
    """Returns the tests of the latest job that had this test package and listed no scenarios."""
    if job.after_tests is None:
        return []
    measured = Attempt.objects.filter(
        job__in=_recent_jobs(job),
        job__state=Job.State.FINISHED,
        job__after_tests__apk_json__package=job.after_tests.apk.package,
        state=Attempt.State.MEASURED,
    )
    rows = measured.exclude(job__kind=Job.Kind.BISECTION).order_by("-job")
    found = defaultdict[int, set[str]](set)
    for job_id, listed, durations_s in rows.values_list("job", "job__scenarios", "durations_s"):
        if not listed and durations_s:
            found[job_id].update(durations_s)
    return sorted(next(iter(found.values()), ()))


def _recent_jobs(job: Job) -> list[int]:
    earlier = Job.objects.filter(project=job.project_id, started_at__isnull=False)
    return list(earlier.order_by("-started_at").values_list("id", flat=True)[:_RECENT_JOBS])
