"""Every route of the URLconf, with real objects of one project in place of its parameters."""

import re
from dataclasses import dataclass

from django.urls import URLResolver, get_resolver
from django.utils.regex_helper import normalize

from analysis.models import Alert, Project, Series
from devices.models import Device
from devices.protocol.messages import Heartbeat, Poll, Progress
from scheduler.models import Attempt, Bisection, Delivery, Destination
from tests.callers import measured, phone, zipped
from tests.field import slow_release
from web.accounts.users import create_user
from web.models import Token

PRIVATE = "classified"
"""In every name that the project chose, so a reply that holds it has leaked."""
PROJECT = f"{PRIVATE}-app"
COMMIT = "c0ffee5ec2e7"

SCRIPT = "<script>document.title = 'ran'</script>"
EVIDENCE = {
    "logcat.txt": f"<html>{SCRIPT}",
    "page.html": f"<html>{SCRIPT}",
    "picture.svg": f'<svg xmlns="http://www.w3.org/2000/svg">{SCRIPT}</svg>',
    "screen.mp4": f"<html>{SCRIPT}",
}


@dataclass(frozen=True)
class Route:
    template: str
    """Such as `/jobs/{pk}/cancel/`."""
    path: str
    module: str


def fill_lab(ci, agent, sweep_after):
    """Returns a value for each parameter, by the word before it in the route or by its name."""
    names = dict.fromkeys(("branch", "author", "title"), PRIVATE)
    done = ci.submit(commit=COMMIT, **names)
    agent.finish(measured(25, [PRIVATE]), zipped(EVIDENCE))
    sweep_after(0)
    finished = Attempt.objects.get()
    ci.submit(commit="0ddba11", suite=("s.toml", b""), **names)
    running = agent.take()
    beat = Heartbeat(attempt=running.attempt, progress=Progress(step=f"Measuring {PRIVATE}"))
    poll = Poll(devices=[phone("A", "busy")], attempts=[beat])
    agent.post("agent/poll/", json=poll.model_dump(mode="json")).raise_for_status()

    project, series = Project.objects.get(name=PROJECT), Series.objects.earliest("pk")
    alert = Alert.objects.create(
        project=project, series=series, kind="probation", branch=PRIVATE, before=1, after=2
    )
    bisection = Bisection.objects.create(job_id=done["id"], scenario=PRIVATE, metric="duration")
    # Nothing is sealed in it, so nothing can be sent anywhere.
    destination = Destination.objects.create(project=project, name=PRIVATE, kind="webhook")
    delivery = Delivery.objects.create(
        destination=destination, event="destination.tested", subject_id=0
    )
    device, in_field = Device.objects.get(), slow_release(project, PRIVATE)
    return {
        "accounts": create_user("someone", None, None).pk,
        "alerts": alert.pk,
        "attempts": finished.pk,
        "bisections": bisection.pk,
        "comparisons": ci.get("comparisons/").json()["results"][0]["id"],
        "deliveries": delivery.pk,
        "devices": device.pk,
        "field-alerts": in_field.pk,
        "rollouts": in_field.rollout_id,
        "hosts:name": device.host.name,
        "hosts": device.host_id,
        "destinations": destination.pk,
        "jobs": done["id"],
        "login": "no-such-link",
        "logs": "logcat.txt",
        "projects": PROJECT,
        "recordings": "screen.mp4",
        "scenarios": series.metric.scenario_id,
        "series": series.pk,
        "tokens": Token.objects.get(project=project, is_field_key=False).pk,
        "attempts:attempt": running.attempt,
        ":commit": COMMIT,
        ":member": "page.html",
        ":sha256": running.work.after.build,
    }


def all_routes(values):
    for pattern, view in _patterns(get_resolver().url_patterns):
        for shape, _ in normalize(pattern):
            template = "/" + re.sub(r"%\((\w+)\)s", r"{\1}", shape)
            yield Route(template, _filled(template, values), view.__module__)


def _patterns(entries, prefix=""):
    for entry in entries:
        pattern = prefix + entry.pattern.regex.pattern.removeprefix("^")
        if isinstance(entry, URLResolver):
            yield from _patterns(entry.url_patterns, pattern)
        else:
            yield pattern, entry.callback


def _filled(template, values):
    def value(found):
        word, name = found.groups()
        known = [values[key] for key in (f"{word}:{name}", word, f":{name}") if key in values]
        assert known, f"Add an object to `fill_lab` for {{{name}}} in {template}"
        return f"{word}/{known[0]}"

    return re.sub(r"([\w-]*)/\{(\w+)\}", value, template)
