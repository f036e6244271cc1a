"""Local services that are set as destinations, and the outbox's turn."""

from datetime import timedelta

import pytest

from analysis.models import Project
from scheduler.outbox.delivery import deliver_due
from scheduler.outbox.destinations import set_destination
from scheduler.outbox.encryption import Credentials
from tests.destinations import Clock


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def start(clock):
    started = []

    def start_service(kind):
        started.append(kind(clock))
        return started[-1]

    yield start_service
    for service in started:
        service.close()


@pytest.fixture
def connect(start, clock):
    """Takes a service or its class. With `project=None` it is the lab's."""

    def connect_service(service, project="chat", name=""):
        service = start(service) if isinstance(service, type) else service
        owner = project and Project.objects.get_or_create(name=project)[0]
        given = Credentials(service.url, service.secret)
        set_destination(owner, service.kind, name, given, clock())
        return service

    return connect_service


@pytest.fixture
def deliver(clock):
    def deliver_after(seconds=0):
        clock.skipped += timedelta(seconds=seconds)
        deliver_due(clock())

    return deliver_after
