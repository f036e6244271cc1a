"""A pool of phones whose attempts and vitals a test dictates, on a clock of its own."""

import itertools
import math
import uuid
from datetime import timedelta

import pytest
from django.utils import timezone

from devices.inventory.fleet import record_reports
from devices.models import Device, FleetEvent, Host
from devices.protocol.messages import Onboarding
from scheduler.health.review import review_health
from tests.callers import VITALS, phone


class Rack:
    def __init__(self, serials, name="rack"):
        self.host = Host.objects.create(name=name)
        self.serials, self.now, self.jobs = serials, timezone.now(), itertools.count(1)
        self.celsius = dict.fromkeys(serials, 30)
        self.poll()

    def __getitem__(self, serial):
        return self.host.devices.get(serial=serial)

    def poll(self, **changes):
        def report(serial):
            vitals = {"temperature_c": self.celsius[serial], "uptime_s": self.now.timestamp()}
            return phone(serial, vitals=VITALS.model_copy(update=vitals), **changes.get(serial, {}))

        record_reports(self.host, [report(serial) for serial in self.serials], self.now)

    def review(self, minutes=1):
        self.now += timedelta(minutes=minutes)
        review_health(self.now)

    def idle(self, minutes):
        for _ in range(minutes // 5):
            self.review(5)
            self.poll()
        self.review(0)

    def summary(self, serial, job, fault="", slowness=1.0, jumpiness=1.0):
        self.now += timedelta(seconds=1)
        pace = [f"build {job}", math.log(200 * slowness), math.log(0.03 * jumpiness), 4]
        self[serial].summaries.create(
            attempt=uuid.uuid4(), job=job, fault=fault, paces=[] if fault else [pace], at=self.now
        )

    def work(self, jobs, **ailing):
        """Every phone measures each job."""
        for job in itertools.islice(self.jobs, jobs):
            for serial in self.serials:
                self.summary(serial, job, **ailing.get(serial, {}))
        self.review()

    def calibrate(self, serial, median_ms, cov=0.025):
        found = Onboarding(
            checks=(), calibration_ms=median_ms, calibration_cov=cov, pool=self[serial].pool
        )
        self.poll(**{serial: {"onboarding": found}})
        self.review()

    def quarantined(self):
        return dict(Device.objects.exclude(quarantined_at=None).values_list("serial", "ailment"))

    def events(self):
        return list(FleetEvent.objects.order_by("id").values_list("kind", "needs_a_hand"))


@pytest.fixture
def rack_of():
    return Rack


@pytest.fixture
def rack():
    return Rack("ABCD")
