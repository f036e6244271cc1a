"""The agent itself, on virtual phones, against the server in this process."""

import logging
import threading
from contextlib import contextmanager
from datetime import timedelta
from importlib.metadata import version

import pytest
from django.core.signals import request_finished
from django.db import connections
from django.utils import timezone

from devices.agent.loop import Agent
from devices.agent.stability.safety import Safety
from devices.agent.transport.client import Server
from devices.models import Device
from devices.virtual.faults import PhoneFault
from lab.demo.story import onboard_new_phones
from scheduler.health import admin_actions
from scheduler.health.review import review_health
from scheduler.models import Attempt
from tests.rig import COLD_START, wait_until

pytestmark = pytest.mark.system


@pytest.fixture
def running_agent(rig, agent):
    @contextmanager
    def run(**options):
        real = Agent(Server(agent), rig.client, rig.home, Safety(), **options)
        thread = threading.Thread(target=real.run)
        thread.start()
        try:
            yield
        finally:
            real.stop()
            thread.join()

    def disconnect(**_):
        connections.close_all()  # The agent's threads would keep theirs for good.

    request_finished.connect(disconnect)
    yield run
    request_finished.disconnect(disconnect)


def until(condition):
    return wait_until(condition, pause_s=0.1)


def test_the_demo_leaves_no_phone_to_onboard(rig, running_agent, admin_client):
    rig.lab.add("pixel4a").slow_down(45)
    with running_agent():
        until(Device.objects.filter(state="idle").exists)
        assert "not been onboarded" in admin_client.get("/devices/").text
        onboard_new_phones()
        assert "not been onboarded" not in admin_client.get("/devices/").text
    assert Device.objects.get().onboarding.pool


@pytest.mark.one_database
def test_a_slow_phone_is_quarantined_and_returns_once_healed(rig, ci, running_agent, caplog):
    caplog.set_level(logging.INFO, "devices.agent")
    sick, *well = (rig.lab.add("pixel6") for _ in range(3))
    sick.inject(PhoneFault.SLOW)
    suite = "pacegate.toml", (COLD_START + '[scenarios.warm]\nstart = "warm"\n').encode()

    def reviewed():
        review_health(timezone.now() + timedelta(seconds=5))
        return Device.objects.get(serial=sick.serial)

    def calibrated():
        admin_actions.calibrate(device, timezone.now())
        count = device.calibrations.count()
        until(lambda: reviewed().calibrations.exclude(passed=None).count() > count)
        return reviewed()

    with running_agent(labels=["rack-1"]):
        until(lambda: Device.objects.filter(state="idle").count() == 3)
        jobs = [ci.submit(serial=it.serial, suite=suite) for it in (*well, sick, sick, sick)]
        until(lambda: not Attempt.objects.filter(state__in=Attempt.OPEN).exists())
        device = reviewed()
        assert (device.ailment, device.deviation_pct) == ("slow", pytest.approx(100, abs=10))
        assert calibrated().quarantined_at
        sick.heal()
        assert calibrated().quarantined_at is None
    assert (device.labels, device.host.agent_version) == (["rack-1"], version("pacegate"))
    assert device.samples.first().battery_health == "good"
    assert f"job={jobs[-1]['id']} device={sick.serial} Measuring." in caplog.messages


def test_a_full_disk_stops_the_host_taking_work_until_there_is_room(rig, ci, running_agent):
    rig.lab.add("pixel6")
    (rig.home / "agent").mkdir(parents=True)
    (rig.home / "agent/probe").symlink_to("/dev/full")
    job = ci.submit()
    with running_agent():
        device = until(lambda: Device.objects.filter(state="unusable").first())
        assert "disk is full (No space left on device)" in device.problem
        assert ci.status(job)["state"] == "queued"
        (rig.home / "agent/probe").unlink()
        until(lambda: ci.status(job)["state"] != "queued")
