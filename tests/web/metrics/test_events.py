import logging
from contextlib import closing

import pytest
from django.utils import timezone

from devices.models import Device, Host
from lab.server.log_format import Plain
from scheduler.events import Kind, log_event
from scheduler.outbox.delivery import deliver_due
from scheduler.outbox.destinations import set_destination
from scheduler.outbox.encryption import Credentials
from tests.callers import LAB_FAULT, measured, phone
from tests.destinations import Clock, Reply, Slack


@pytest.fixture
def lines(caplog):
    """Each without its time."""
    events = logging.getLogger("events")
    caplog.set_level(logging.INFO, "events")
    events.addHandler(caplog.handler)
    records = caplog.handler
    yield lambda: [
        Plain().format(it).split(" ", 2)[2]
        for it in dict.fromkeys(records.records)
        if it.name == "events"
    ]
    events.removeHandler(caplog.handler)


def test_each_step_of_a_job_has_one_line_with_its_job_and_phone(lines, ci, agent, sweep_after):
    job = ci.submit(priority="branch")["id"]
    agent.finish(LAB_FAULT)
    agent.take()
    sweep_after(600)
    agent.finish(measured())
    sweep_after(0)
    about = f"job={job} device=bench/A"
    starts = [
        f"INFO events: event=queued job={job} project=chat kind=change priority=branch",
        f"INFO events: event=leased {about} attempt=1 waited_s=",
        f'WARNING events: event=faulted {about} attempt=1 owner=lab message="The phone was unpl',
        f"INFO events: event=leased {about} attempt=2",
        f"WARNING events: event=expired {about} attempt=2 owner=lab",
        f"INFO events: event=leased {about} attempt=3",
        f"INFO events: event=measured {about} attempt=3",
        f"INFO events: event=ended job={job} project=chat verdict=unchanged",
    ]
    assert [line[: len(start)] for line, start in zip(lines(), starts, strict=True)] == starts


def test_a_quarantine_is_a_warning_that_names_its_phone(lines, agent):
    agent.poll(phone("A"))
    log_event(Device.objects.get(), Kind.QUARANTINED, "It is slow.", timezone.now())
    assert lines() == [
        'WARNING events: event=quarantined host=bench device=bench/A message="It is slow."'
    ]


def test_a_delivery_that_fails_is_logged_without_its_url(lines):
    clock = Clock()
    with closing(Slack(clock)) as slack:
        set_destination(None, slack.kind, "lab", Credentials(slack.url, slack.secret), clock())
        slack.once("POST", Reply(410, "channel_is_archived"))
        log_event(Host.objects.create(name="bench"), Kind.HOST_SILENT, "Silent.", clock())
        deliver_due(clock())
    _, failure = lines()
    assert failure.startswith("WARNING events: event=delivery_failed delivery=")
    assert "destination=lab tries=1" in failure
    assert "channel_is_archived" in failure
    assert slack.url.rpartition("/")[2] not in failure


def test_events_are_not_logged_unless_asked_for():
    assert not logging.getLogger("events").isEnabledFor(logging.WARNING)
