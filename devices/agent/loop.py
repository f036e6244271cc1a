"""The agent: keeps a worker on each of the host's phones, and polls the server for all of them."""

import logging
import threading
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from importlib.metadata import version
from pathlib import Path

from adbutils import AdbClient

from analysis.errors import BadInput
from devices.agent.stability.safety import Safety
from devices.agent.transport.client import (
    RequestRejected,
    Server,
    ServerUnavailable,
    WrongServer,
    retrying,
)
from devices.agent.transport.disk import CACHE_MB, MIN_FREE_MB, why_no_disk_space
from devices.agent.transport.downloads import Downloads
from devices.agent.transport.spool import Spool
from devices.agent.worker import Worker, WorkerContext
from devices.android.adb import Adb
from devices.android.adb_server import ListedPhone, list_phones
from devices.host.locks import file_lock
from devices.inventory.labels import checked_labels
from devices.protocol.faults import Stopped
from devices.protocol.messages import (
    AttemptResult,
    DeviceReport,
    Fault,
    Heartbeat,
    Orders,
    Poll,
    Progress,
)

logger = logging.getLogger(__name__)

_SEND_EVERY_S = 2.0
_SENDING = Progress(step="Sending the result", done_pct=100)


class Agent:
    def __init__(
        self,
        server: Server,
        adb: AdbClient,
        home: Path,
        safety: Safety,
        labels: Iterable[str] = (),
        cache_mb: int = CACHE_MB,
        min_free_mb: int = MIN_FREE_MB,
    ) -> None:
        self._labels = checked_labels(labels)
        self._min_free_mb = min_free_mb
        self._version = version("pacegate")
        self._server = server
        self._adb = adb
        in_use = BadInput(
            f"Another agent is running from {home}. One agent drives all of a host's phones; "
            "for a second adb server, give the second agent its own PACEGATE_HOME."
        )
        self._held = ExitStack()
        self._folder = home / "agent"
        try:
            self._held.enter_context(file_lock(self._folder / "lock", in_use))
            self._spool = Spool(self._folder / "results")
            downloads = Downloads(self._folder / "files", server, cache_mb)
        except OSError as error:
            raise BadInput(
                f"{self._folder} cannot be written: {error.strerror}. Make room there, or set "
                "PACEGATE_HOME to another folder."
            ) from None
        self._stopping = threading.Event()
        self._poll_now = threading.Event()
        self._send_now = threading.Event()
        self._host = WorkerContext(home, safety, self._spool, downloads, self._announce)
        self._workers: dict[str, Worker] = {}
        self._last_error = ""
        self._no_room = ""
        self._was_answered = False

    def run(self) -> None:
        """Runs until `stop`, and returns only once every phone has been restored."""
        list_phones(self._adb)  # With no adb at all, say so now.
        # A large upload must not hold up the heartbeats.
        sender = threading.Thread(target=self._keep_sending, name="sender")
        sender.start()
        try:
            self._keep_polling()
        finally:
            self._stopping.set()
            for worker in self._workers.values():
                worker.retire()
            for worker in self._workers.values():
                worker.join()
            self._send_now.set()
            sender.join()
            with suppress(ServerUnavailable):
                self._send()
            self._held.close()

    def stop(self) -> None:
        self._stopping.set()
        self._poll_now.set()

    def _announce(self) -> None:
        self._poll_now.set()
        self._send_now.set()

    def _keep_polling(self) -> None:
        with suppress(Stopped):
            while not self._stopping.is_set():
                wait_s = retrying(self._stopping)(self._try_poll)
                if not self._stopping.is_set():
                    self._poll_now.wait(wait_s)

    def _try_poll(self) -> float:
        self._poll_now.clear()
        try:
            return self._poll()
        except RequestRejected as refusal:
            raise BadInput(str(refusal)) from None
        except ServerUnavailable as away:
            if isinstance(away, WrongServer) and not self._was_answered:
                raise BadInput(str(away)) from None
            self._log_if_changed(f"{away} Trying again.")
            raise

    def _poll(self) -> float:
        """Polls the server once, and returns how long to wait for the next poll."""
        try:
            listed = list_phones(self._adb)
        except BadInput as error:
            logger.warning("%s", error)
            listed = []
        self._match_workers(listed)
        self._check_room()
        reports = tuple(map(self._with_host_state, self._reports(listed)))
        # Running before spooled: an attempt that moves in between is then in one or the other.
        beats = {b.attempt: b for worker in self._workers.values() for b in worker.heartbeats()}
        beats |= {id_: Heartbeat(attempt=id_, progress=_SENDING) for id_ in self._spool.waiting()}
        poll = Poll(agent_version=self._version, devices=reports, attempts=tuple(beats.values()))
        orders = self._server.poll(poll)
        self._was_answered = True
        self._log_if_changed("")
        for report in reports:
            if worker := self._workers.get(report.serial):
                worker.reported(report)
        self._apply_orders(orders)
        return orders.poll_after_s

    def _check_room(self) -> None:
        if no_room := why_no_disk_space(self._folder, self._min_free_mb):
            self._host.downloads.clear()
            no_room = why_no_disk_space(self._folder, self._min_free_mb)
        if no_room != self._no_room:
            logger.warning("%s", no_room or "The disk has room again.")
        self._no_room = no_room

    def _with_host_state(self, report: DeviceReport) -> DeviceReport:
        if self._no_room and report.state == "idle":
            report = report.model_copy(update={"state": "unusable", "problem": self._no_room})
        return report.model_copy(update={"labels": self._labels})

    def _match_workers(self, listed: list[ListedPhone]) -> None:
        usable = {phone.serial for phone in listed if not phone.problem}
        for serial, worker in list(self._workers.items()):
            if serial not in usable:
                worker.retire()
            if not worker.is_alive():
                del self._workers[serial]
        for serial in usable - self._workers.keys():
            self._workers[serial] = Worker(Adb(self._adb, serial), self._host)
            self._workers[serial].start()

    def _reports(self, listed: list[ListedPhone]) -> tuple[DeviceReport, ...]:
        reports = []
        serials_by_identity: dict[str, str] = {}
        for phone in listed:
            worker, problem = self._workers.get(phone.serial), phone.problem
            if worker is not None and worker.identity is not None and not problem:
                first = serials_by_identity.setdefault(worker.identity, phone.serial)
                if first != phone.serial:
                    problem = f"It is the same phone as {first}. Disconnect one of the two."
            if problem:
                reports.append(DeviceReport(serial=phone.serial, state="unusable", problem=problem))
            elif worker is not None and (report := worker.report()) is not None:
                reports.append(report)
        return tuple(reports)

    def _apply_orders(self, orders: Orders) -> None:
        for attempt in orders.stop:
            for worker in self._workers.values():
                worker.stop_attempt(attempt)
        for lease in orders.leases:
            if lease.serial in self._workers:
                self._workers[lease.serial].take(lease)
            else:
                fault = Fault(owner="lab", message=f"{lease.serial} is no longer connected.")
                self._spool.put(lease, AttemptResult(fault=fault))
        if not self._no_room:
            for serial in self._workers.keys() & set(orders.onboard):
                self._workers[serial].onboard()

    def _log_if_changed(self, error: str) -> None:
        if error != self._last_error:
            logger.warning("%s", error or "The server answers again.")
        self._last_error = error

    def _keep_sending(self) -> None:
        with suppress(Stopped):
            while not self._stopping.is_set():
                self._send_now.clear()
                retrying(self._stopping)(self._send)
                self._send_now.wait(_SEND_EVERY_S)

    def _send(self) -> None:
        try:
            self._spool.send(self._server)
        except OSError as error:
            logger.warning("Results stay on disk for now: %s", error)
