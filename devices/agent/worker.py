"""One thread for one phone: it runs attempts and onboardings, and looks after it in between."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import UUID

from analysis.errors import BadInput
from devices.agent.attempt import AttemptRunner, fault_of
from devices.agent.diagnostics.onboarding import mark_reported, onboard, unreported
from devices.agent.journeys.project_secrets import read_project_secrets
from devices.agent.logs import log
from devices.agent.measurement.evidence import Evidence
from devices.agent.stability.charge_limit import ChargeWatch, lift_charge_limit, limit_charge
from devices.agent.stability.health_monitor import shortage
from devices.agent.stability.safety import Safety
from devices.agent.transport.downloads import Downloads
from devices.agent.transport.spool import Spool
from devices.android.adb import Adb
from devices.android.controls import screen
from devices.android.phone import Phone
from devices.android.profile import read_profile
from devices.android.session import exclusive, restore_leftovers
from devices.android.vitals import VitalsReading, read_vitals
from devices.protocol.faults import JobFault, LabFault, Stopped
from devices.protocol.messages import (
    AttemptResult,
    Check,
    DeviceReport,
    Heartbeat,
    Lease,
    Progress,
    Vitals,
)

_CHECK_EVERY_S = 30.0
_RECHECK_S = 5.0
_FIRST_CHECK_S = 10.0
_NO_ANSWER = "It has not answered the agent yet. Try another cable, or a hub with fewer phones."


@dataclass(frozen=True)
class WorkerContext:
    """What the workers of one agent share."""

    home: Path
    safety: Safety
    spool: Spool
    downloads: Downloads
    announce: Callable[[], None]
    """Asks for a poll now, because there is news."""


class Worker(threading.Thread):
    def __init__(self, adb: Adb, host: WorkerContext) -> None:
        super().__init__(name=adb.serial)
        self._adb = adb
        self._host = host
        self._tasks: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._retired = False
        self._stops: dict[UUID, threading.Event] = {}
        self._progress: dict[UUID, Progress] = {}
        self._onboarding_stop: threading.Event | None = None
        self._checks: list[Check] = []
        self._step = ""
        self._started_s = time.monotonic()
        # Probing for root wakes Magisk, so idle checks share one probe until something fails.
        self._idle_phone = Phone(adb)
        self._reading: VitalsReading | None = None
        self._charge_watch: ChargeWatch | None = None
        self._report: DeviceReport | None = None
        self.identity: str | None = None

    def report(self) -> DeviceReport | None:
        """Returns the phone's state, or None while its first check is not yet overdue."""
        if self._report is None:
            if time.monotonic() - self._started_s < _FIRST_CHECK_S:
                return None
            step = "Answering its first commands"
            return DeviceReport(serial=self.name, state="unusable", problem=_NO_ANSWER, step=step)
        if self._progress or self._onboarding_stop or self._retired:
            busy = {"state": "busy", "step": self._step, "checks": tuple(self._checks)}
            return self._report.model_copy(update=busy)
        return self._report

    def reported(self, report: DeviceReport) -> None:
        """Notes that the server has this report, so its onboarding need not be sent again."""
        current = self._report
        if current is not None and report.onboarding and current.onboarding == report.onboarding:
            self._report = current.model_copy(update={"onboarding": None})
            with suppress(LabFault):
                mark_reported(self._host.home, self._idle_phone, report.onboarding)

    def heartbeats(self) -> list[Heartbeat]:
        running = self._progress.copy().items()
        return [Heartbeat(attempt=attempt, progress=progress) for attempt, progress in running]

    def take(self, lease: Lease) -> None:
        if lease.attempt in self._stops:
            return
        self._stops[lease.attempt] = threading.Event()
        self._progress[lease.attempt] = Progress(step="Fetching the builds")
        self._tasks.put(lambda: self._attempt(lease))

    def onboard(self) -> None:
        if self._onboarding_stop is None:
            stop = self._onboarding_stop = threading.Event()
            self._tasks.put(lambda: self._onboard(stop))

    def stop_attempt(self, attempt: UUID) -> None:
        if stop := self._stops.get(attempt):
            stop.set()

    def retire(self) -> None:
        """Ends the thread, once the phone has been restored."""
        self._retired = True
        for stop in filter(None, [*self._stops.values(), self._onboarding_stop]):
            stop.set()
        self._tasks.put(lambda: None)

    def run(self) -> None:
        self._tasks.put(self._check_phone)
        while not (self._retired and self._tasks.empty()):
            is_healthy = self._report is not None and not self._report.problem
            try:
                task = self._tasks.get(timeout=_CHECK_EVERY_S if is_healthy else _RECHECK_S)
            except queue.Empty:
                task = self._check_phone
            try:
                task()
            except Exception:
                log(
                    logging.ERROR, self.name, None, "The worker failed, and goes on.", exc_info=True
                )
        with suppress(LabFault, OSError), exclusive(self._idle_phone, self._host.home):
            lift_charge_limit(self._idle_phone, self._host.home)

    def _attempt(self, lease: Lease) -> None:
        log(logging.INFO, self.name, lease.job, "Measuring.")
        try:
            result = self._measure(lease)
            # On disk first: the check may hang, and the phone stays busy until it is over.
            self._host.spool.put(lease, result)
            self._check_phone(screen_off=True)
        finally:
            self._step = ""
            del self._progress[lease.attempt], self._stops[lease.attempt]
            self._host.announce()

    def _measure(self, lease: Lease) -> AttemptResult:
        def show(step: str, done_pct: int) -> None:
            self._progress[lease.attempt] = Progress(step=step, done_pct=done_pct)
            self._step = step

        stop = self._stops[lease.attempt]
        self._step = self._progress[lease.attempt].step
        try:
            secrets = {}
            if lease.work.suite.has_journeys:
                secrets = read_project_secrets(self._host.home, lease.project)
            with self._host.downloads.files_of(lease, stop) as files:
                return AttemptRunner(
                    phone=Phone(self._adb, stop),
                    work=lease.work,
                    files=files,
                    evidence=Evidence(self._host.spool.evidence_folder(lease.attempt)),
                    home=self._host.home,
                    safety=self._host.safety,
                    show=show,
                    show_vitals=self._show_vitals,
                    secrets=secrets,
                ).run()
        except Exception as error:
            is_foreseen = isinstance(error, LabFault | JobFault | BadInput | Stopped | OSError)
            fault = fault_of(error)
            log(logging.WARNING, self.name, lease.job, fault.message, exc_info=not is_foreseen)
            return AttemptResult(fault=fault)

    def _show_vitals(self, vitals: Vitals) -> None:
        if self._report is not None:
            self._report = self._report.model_copy(update={"vitals": vitals})

    def _onboard(self, stop: threading.Event) -> None:
        def show(step: str, _: int) -> None:
            self._step = step

        host = self._host
        try:
            with suppress(Stopped):
                onboard(Phone(self._adb, stop), host.home, host.safety, show, self._checks)
            self._idle_phone = Phone(self._adb)
            self._check_phone(screen_off=True)
        finally:
            self._onboarding_stop, self._checks, self._step = None, [], ""
            self._host.announce()

    def _check_phone(self, *, screen_off: bool = False) -> None:
        earlier = self._report
        try:
            with exclusive(self._idle_phone, self._host.home, wait_s=0):
                self._report = self._inspect(self._idle_phone, screen_off or earlier is None)
        except (LabFault, OSError) as error:
            problem = fault_of(error).message
            self._report = DeviceReport(serial=self.name, state="unusable", problem=problem)
            self._idle_phone = Phone(self._adb)
        if earlier is None or earlier.problem != self._report.problem:
            log(logging.INFO, self.name, None, self._report.problem or "Ready.")
            self._host.announce()

    def _inspect(self, phone: Phone, screen_off: bool) -> DeviceReport:
        self.identity = phone.identity
        restore_leftovers(phone, self._host.home)
        profile = read_profile(phone)
        reading = read_vitals(phone, self._reading)
        if self._reading is None or self._reading.boot_id != reading.boot_id:
            self._limit_charge(phone)
        self._reading = reading
        if self._charge_watch and (breach := self._charge_watch.breach(reading.vitals)):
            log(logging.WARNING, self.name, None, breach)
            limit_charge(phone, self._host.home, self._charge_watch.limit_pct)
        # Behind a PIN, a dark screen would lock us out.
        if screen_off and screen.screen_lock(phone) == "none":
            screen.turn_off(phone)
        problem = shortage(reading, self._host.safety)
        return DeviceReport(
            serial=self.name,
            state="unusable" if problem else "idle",
            problem=problem or "",
            profile=profile,
            vitals=reading.vitals,
            onboarding=unreported(self._host.home, phone),
        )

    def _limit_charge(self, phone: Phone) -> None:
        limit_pct = self._host.safety.charge_limit_pct
        if limit_pct is None:
            lift_charge_limit(phone, self._host.home)
        elif limit_charge(phone, self._host.home, limit_pct):
            self._charge_watch = ChargeWatch(limit_pct)
        else:
            log(logging.WARNING, self.name, None, "No charge limit, which takes a rooted Pixel.")
