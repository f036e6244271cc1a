"""What chat and webhooks are told, as things stand when it is sent."""

from dataclasses import dataclass

from analysis.history.culprits import culprits_of, with_culprits
from analysis.history.triage import sentence_of
from analysis.models import Alert
from devices.models import FleetEvent
from scheduler.models import Bisection, Delivery
from scheduler.outbox.links import link_to

Event = Delivery.Event


@dataclass(frozen=True)
class Notice:
    title: str
    text: str
    link: str
    project: str | None
    facts: dict[str, object]
    """For a webhook. Its keys are a public format."""
    virtual: bool = False


def notice_of(delivery: Delivery) -> Notice | None:
    """Returns what to say, or None if it is no longer true."""
    pk, alerts = delivery.subject_id, with_culprits(Alert.objects.all())
    match delivery.event:
        case Event.ALERT_OPENED:
            alert = alerts.filter(pk=pk, state__in=Alert.UNRESOLVED).first()
            return _of_alert(alert) if alert else None
        case Event.ALERT_RECOVERED:
            alert = alerts.filter(pk=pk, state=Alert.State.RECOVERED).first()
            return _of_alert(alert) if alert else None
        case Event.BISECTION:
            bisection = Bisection.objects.filter(pk=pk).first()
            return _of_bisection(bisection) if bisection else None
        case Event.FLEET:
            event = FleetEvent.objects.filter(pk=pk).first()
            return _of_fleet_event(event) if event else None
    project = delivery.destination.project
    text = f"Alerts about {project or 'the fleet'} will arrive here."
    name = project.name if project else None
    return Notice("A test from Pacegate", text, link_to(project), name, {})


def _of_alert(alert: Alert) -> Notice:
    series, project = alert.series, alert.project.name
    what = "recovered" if alert.recovered_at else f"{alert.kind} alert"
    sentence = sentence_of(alert)
    where = ", ".join(filter(None, (alert.branch, series.pool)))
    text = f"The alert is over. It was: {sentence}" if alert.recovered_at else sentence
    facts = {
        "id": alert.pk,
        "kind": alert.kind,
        "state": alert.state,
        "scenario": series.metric.scenario.name,
        "metric": series.metric.name,
        "unit": series.metric.unit,
        "pool": series.pool,
        "branch": alert.branch or None,
        "commit": alert.commit or None,
        "last_commit": alert.last_commit or None,
        "culprits": list(culprits_of(alert)),
        "before": alert.before,
        "after": alert.after,
        "change_pct": alert.change_pct,
    }
    title = f"{project}: {what}, {series}"
    return Notice(
        title, f"{text} On {where}.", link_to(alert), project, {"alert": facts}, series.virtual
    )


def _of_bisection(bisection: Bisection) -> Notice | None:
    conclusion, job = bisection.conclusion, bisection.job
    if conclusion is None:
        return None
    facts = {
        "id": bisection.pk,
        "job": job.pk,
        "scenario": bisection.scenario,
        "metric": bisection.metric,
        "kind": conclusion.kind,
        "suspects": list(conclusion.suspects),
    }
    return Notice(
        f"{job.project}: bisected {bisection.scenario}",
        conclusion.sentence,
        link_to(bisection),
        job.project.name,
        {"bisection": facts},
        virtual=bool(job.comparison and job.comparison.virtual),
    )


def _of_fleet_event(event: FleetEvent) -> Notice:
    device = event.device
    facts = {
        "id": event.pk,
        "kind": event.kind,
        "host": event.host.name,
        "serial": device.serial if device else None,
    }
    return Notice(
        f"{device or event.host} needs attention",
        f"{event} (Seen {event.at:%Y-%m-%d %H:%M} UTC.)",
        link_to(device),
        None,
        {"event": facts},
        virtual=bool(device and device.virtual),
    )
