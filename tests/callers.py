"""A pipeline and an agent that call the HTTP API by hand, so that a test picks each move."""

import io
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
from django.db import connections

from analysis.stats.comparison import Conditions
from analysis.stats.samples import Measurements, Samples
from devices.protocol.messages import (
    AGENT_REVISION,
    AttemptResult,
    DeviceReport,
    Fault,
    Heartbeat,
    Orders,
    Poll,
    Profile,
    Progress,
    Vitals,
)

PIXEL = Profile(
    model="Pixel 4a",
    android="13",
    sdk=33,
    fingerprint="google/sunfish/sunfish:13/TQ3A.230805.001/10316531:user/release-keys",
    abis=("arm64-v8a",),
    root="magisk",
    virtual=True,
    agent_revision=AGENT_REVISION,
    runs_journeys=True,
)
VITALS = Vitals(
    uptime_s=90, temperature_c=31, battery_pct=80, memory_free_mb=2400, storage_free_mb=51000
)
CONDITIONS = Conditions(
    device="A", model="Pixel 4a", android="13", virtual=True, clocks="locked", compilation="speed"
)
LAB_FAULT = AttemptResult(fault=Fault(owner="lab", message="The phone was unplugged."))


def phone(serial, state="idle", **changes):
    facts = {"profile": PIXEL, "vitals": VITALS} | changes
    return DeviceReport(serial=serial, state=state, **facts)


def measured(slower_pct=0, scenarios=("open_chat",), **changes):
    def side(level):
        values = tuple(level * (1 + step / 500) for step in range(10))
        return tuple(
            Samples(scenario=scenario, metric="duration", unit="ms", values=values, round=round)
            for scenario in scenarios
            for round in (1, 2, 3)
        )

    measurements = Measurements(before=side(200), after=side(200 + 2 * slower_pct))
    facts = {"measurements": measurements, "conditions": CONDITIONS} | changes
    return AttemptResult(**facts)


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def at_once(calls):
    """Their results. Each has a thread, and closes that thread's connection to the database."""

    def run(call):
        try:
            return call()
        finally:
            connections.close_all()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


def aside(call):
    """Its result, from a thread of its own."""
    return at_once([call])[0]


class Caller(httpx.Client):
    def __init__(self, url, token, transport=None):
        super().__init__(
            base_url=f"{url}/api/v1/",
            headers={"Authorization": f"Bearer {token}"},
            transport=transport,
            trust_env=False,
            timeout=60,
        )

    def send_form(self, route, headers=None, **fields):
        """A path or a (name, bytes) pair is a file, a list repeats its field, None omits it."""
        parts = [
            (name, _part(value))
            for name, given in fields.items()
            for value in (given if isinstance(given, list) else [given])
            if value is not None
        ]
        return self.post(route, files=parts, headers=headers)


def _part(value):
    if isinstance(value, Path):
        return value.name, value.read_bytes()
    return value if isinstance(value, tuple) else (None, str(value))


class Pipeline(Caller):
    def __init__(self, url, token, apps, transport=None):
        super().__init__(url, token, transport)
        self.builds = {"before": apps / "good/app.apk", "after": apps / "slow/app.apk"}

    def offer(self, key=None, **fields):
        headers = {"Idempotency-Key": key} if key else None
        return self.send_form("jobs/", headers, **self.builds | fields)

    def submit(self, **fields):
        response = self.offer(**fields)
        assert response.status_code == 201, response.text
        return response.json()

    def status(self, job):
        return self.get(f"jobs/{job['id']}/").json()


class Agent(Caller):
    version = ""

    def poll(self, *phones, holding=()):
        progress = Progress(step="Measuring open_chat", done_pct=40)
        beats = [Heartbeat(attempt=lease.attempt, progress=progress) for lease in holding]
        poll = Poll(agent_version=self.version, devices=phones, attempts=beats)
        response = self.post("agent/poll/", json=poll.model_dump(mode="json"))
        return Orders.model_validate(response.raise_for_status().json())

    def take(self, serial="A"):
        (lease,) = self.poll(phone(serial)).leases
        return lease

    def hand_in(self, lease, result, evidence=None):
        return self.send_form(
            f"agent/attempts/{lease.attempt}/result/",
            result=("result.json", result.model_dump_json().encode()),
            evidence=("evidence.zip", evidence) if evidence else None,
        )

    def finish(self, result, evidence=None):
        self.hand_in(self.take(), result, evidence).raise_for_status()
