"""Reads what the lab made of each part of the story, and tells of it only if it happened."""

from dataclasses import dataclass

from analysis.field.sentences import phones_hit
from analysis.formats.telemetry import STEP_PREFIX
from analysis.models import Alert, Project
from analysis.reports.wording import short_commit
from analysis.stats.comparison import Comparison, Verdict
from devices.inventory.problems import HealthProblem
from devices.models import Device
from scheduler.field.alerts import field_sentence_of, lab_sentence_of
from scheduler.models import FieldAlert, Job
from web.http.links import HasPage, link_to


@dataclass(frozen=True)
class Chapter:
    name: str
    happened: bool
    text: str
    """What happened or, if it did not, what the lab found instead."""
    url: str


def first_verdict(job_id: int) -> Chapter:
    job, found = _job_and_comparison(job_id)
    told = f"{_named(job)} slows nothing down, and passes."
    return _chapter(
        "The first verdict", job, found.verdict is Verdict.UNCHANGED, told, found.sentence
    )


def regression(job_id: int, scenario: str, function: str) -> Chapter:
    job, found = _job_and_comparison(job_id)
    blame = _why(found, "blame", scenario, function)
    told = f"{_named(job)} makes {scenario} {_slower(found, scenario)}, and is stopped. {blame}"
    happened = _red_scenarios(found) == {scenario} and bool(blame)
    return _chapter("A regression, and its blame", job, happened, told, found.sentence)


def duplicate_request(job_id: int, scenario: str, request: str) -> Chapter:
    job, found = _job_and_comparison(job_id)
    change = _why(found, "trace", scenario, request)
    told = f"{_named(job)} is no slower, but its trace has changed: {scenario} {change}"
    happened = found.verdict is Verdict.UNCHANGED and bool(change)
    return _chapter("A duplicate request", job, happened, told, found.sentence)


def behaviour_change(job_id: int, scenario: str, function: str) -> Chapter:
    job, found = _job_and_comparison(job_id)
    change = _why(found, "behaviour", scenario, function)
    told = f"{_named(job)} is no slower, but it does something else. {change}"
    happened = found.verdict is Verdict.UNCHANGED and bool(change)
    return _chapter("A behaviour change", job, happened, told, found.sentence)


def journey(job_id: int, scenario: str, step: str) -> Chapter:
    job, found = _job_and_comparison(job_id)
    red = {(metric.scenario, metric.metric) for metric in found.regressions}
    told = (
        f"{_named(job)} adds a Maestro flow, which needs no test code. Its step `{step}` is "
        f"{_slower(found, scenario)}, and is stopped."
    )
    happened = (scenario, STEP_PREFIX + step) in red
    return _chapter("A journey", job, happened, told, found.sentence)


def creep(job_ids: list[int], scenario: str) -> Chapter:
    """Describes the alert raised by these jobs, whose commits each added a little."""
    judged = [_job_and_comparison(job_id) for job_id in job_ids]
    alert = _open_alert(scenario, Alert.Kind.CREEP)
    if alert is None or alert.change_pct is None:
        return _missing("Creep", judged[-1][0], f"{scenario} has no open alert for creep.")
    told = (
        f"{len(judged)} commits to {scenario} each pass the gate. Its history shows that they add "
        f"up to {alert.change_pct:.0f}%, and raises an alert."
    )
    passed = all(found.verdict is Verdict.UNCHANGED for _, found in judged)
    return _chapter("Creep", alert, passed, told, "Not all of its commits passed the gate.")


def bisection(job_id: int, scenario: str, culprit: str) -> Chapter:
    job, found = _job_and_comparison(job_id)
    search = job.bisections.filter(scenario=scenario).first()
    if search is None or search.conclusion is None:
        return _missing("A bisection", job, f"None has concluded. {found.sentence}")
    if search.conclusion.suspects != (culprit,) or search.conclusion.kind != "culprit":
        return _missing("A bisection", search, search.conclusion.sentence)
    told = (
        f"{len(job.commits) - 1} commits land at once, and {scenario} is "
        f"{_slower(found, scenario)}. In {search.steps.count()} more comparisons the lab finds "
        f'the culprit: {short_commit(culprit)} "{search.culprits.get().title}".'
    )
    return Chapter("A bisection", True, told, link_to(search))


def flag_rollout(first_id: int, second_id: int, scenario: str) -> Chapter:
    (job, first), (tuned, second) = _job_and_comparison(first_id), _job_and_comparison(second_id)
    told = (
        f"With the flag {job.flag} on, {scenario} is {_slower(first, scenario)}. "
        f"After {_named(tuned)}, the flag passes."
    )
    happened = _red_scenarios(first) == {scenario} and second.verdict is Verdict.UNCHANGED
    instead = f"First: {first.sentence} Then: {second.sentence}"
    page = job.project.scenarios.filter(name=scenario).first() or job
    return _chapter("A flag rollout", page, happened, told, instead)


def noisy_scenario(job_id: int, scenario: str) -> Chapter:
    """Describes a scenario's probation, as of the latest job."""
    job, found = _job_and_comparison(job_id)
    alert = _open_alert(scenario, Alert.Kind.PROBATION)
    if alert is None:
        return _missing("A noisy scenario", job, f"{scenario} is not on probation.")
    told = (
        f"{scenario} has turned noisy. That widens its margin, and a clear slowdown still blocks."
    )
    widened = any(metric.widened for metric in found.metrics if metric.scenario == scenario)
    return _chapter("A noisy scenario", alert, widened, told, f"{scenario} was not widened.")


def quarantined_phone(serial: str) -> Chapter:
    phone, out = Device.objects.get(serial=serial), Device.objects.exclude(quarantined_at=None)
    told = f"A new phone joins the rack, and is quarantined. {phone.quarantine_reason}"
    happened = list(out) == [phone] and phone.ailment == HealthProblem.SLOW
    instead = f"In quarantine: {', '.join(f'{it} ({it.ailment})' for it in out) or 'no phone'}."
    return _chapter("A sick phone", phone, happened, told, instead)


def slow_release(version: str, scenario: str) -> Chapter:
    name = "A release that is slower on low-end phones"
    alerts = FieldAlert.objects.filter(rollout__subject__name=version, scenario=scenario)
    if (alert := alerts.first()) is None:
        return _missing(name, Project.objects.earliest("pk"), f"{scenario} has no field alert.")
    found = f"{field_sentence_of(alert)} {lab_sentence_of(alert)}"
    happened = [it.name for it in phones_hit(alert.rows[0])] == ["low-end"]
    told = f"Simulated users send their latency. {found}"
    return _chapter(name, alert.rollout, happened and alert.lab == alert.Lab.MISSED, told, found)


def _chapter(name: str, page: HasPage, happened: bool, told: str, instead: str) -> Chapter:
    return Chapter(name, happened, told if happened else instead, link_to(page))


def _missing(name: str, page: HasPage, instead: str) -> Chapter:
    return Chapter(name, False, instead, link_to(page))


def _job_and_comparison(job_id: int) -> tuple[Job, Comparison]:
    job = Job.objects.get(pk=job_id)
    assert job.comparison, "A day ends only when its jobs have."
    return job, job.comparison.comparison


def _named(job: Job) -> str:
    assert job.revision, "Each job of a chapter names its commit."
    name = (
        f"Pull request {job.pull_request}"
        if job.pull_request
        else short_commit(job.revision.commit)
    )
    return f'{name} "{job.revision.title}"'


def _red_scenarios(found: Comparison) -> set[str]:
    return {metric.scenario for metric in found.regressions}


def _slower(found: Comparison, scenario: str) -> str:
    changes = [metric.change_pct for metric in found.regressions if metric.scenario == scenario]
    return f"{changes[0]:.0f}% slower" if changes and changes[0] else "slower"


def _why(found: Comparison, kind: str, scenario: str, naming: str) -> str:
    lines = (why.sentence for why in found.why if (why.kind, why.scenario) == (kind, scenario))
    return next((line for line in lines if naming in line), "")


def _open_alert(scenario: str, kind: Alert.Kind) -> Alert | None:
    alerts = Alert.objects.filter(series__metric__scenario__name=scenario, kind=kind)
    return alerts.filter(state=Alert.State.OPEN).first()
