"""The agent: keeps a worker on each of the host's phones, and polls the server for all of them."""

import logging
import threading
from contextlib import ExitStack
from pathlib import Path

from adbutils import AdbClient

from analysis.errors import BadInput
from devices.agent.downloads import Downloads
from devices.agent.safety import Safety
from devices.agent.server import Refused, Server, ServerAway
from devices.agent.spool import Spool
from devices.agent.worker import Host, Worker
from devices.android.adb import Adb
from devices.android.adb_server import Listed, list_phones
from devices.locks import holding
from devices.messages import AttemptResult, DeviceReport, Fault, Heartbeat, Orders, Poll, Progress

logger = logging.getLogger(__name__)

_RETRY_S = 2.0
_SENDING = Progress(step="Sending the result", done_pct=100)


class Agent:
    def __init__(self, server: Server, adb: AdbClient, home: Path, safety: Safety) -> None:
        self._server = server
        self._adb = adb
        in_use = BadInput(
            f"Another agent is running from {home}. One agent drives all of a host's phones; "
            "for a second adb server, give the second agent its own PACEGATE_HOME."
        )
        self._held = ExitStack()
        self._held.enter_context(holding(home / "agent" / "lock", in_use))
        self._stopping = threading.Event()
        self._poll_now = threading.Event()
        self._send_now = threading.Event()
        self._spool = Spool(home / "agent" / "results")
        downloads = Downloads(home / "agent" / "files", server)
        self._host = Host(home, safety, self._spool, downloads, self._announce)
        self._workers: dict[str, Worker] = {}
        self._trouble = ""

    def run(self) -> None:
        """Until `stop`. It returns only once every phone has been given back."""
        list_phones(self._adb)  # With no adb at all, say so now.
        # A large upload must not hold up the heartbeats.
        sender = threading.Thread(target=self._keep_sending, name="sender")
        sender.start()
        try:
            while not self._stopping.is_set():
                self._poll_now.clear()
                self._poll_now.wait(self._poll())
        finally:
            self._stopping.set()
            for worker in self._workers.values():
                worker.retire()
            for worker in self._workers.values():
                worker.join()
            self._send_now.set()
            sender.join()
            self._send()
            self._held.close()

    def stop(self) -> None:
        self._stopping.set()
        self._poll_now.set()

    def _announce(self) -> None:
        self._poll_now.set()
        self._send_now.set()

    def _poll(self) -> float:
        """Returns how long to wait for the next one."""
        try:
            listed = list_phones(self._adb)
        except BadInput as error:
            logger.warning("%s", error)
            listed = []
        self._match_workers(listed)
        reports = self._reports(listed)
        # Running before spooled: an attempt that moves in between is then in one or the other.
        beats = {b.attempt: b for worker in self._workers.values() for b in worker.heartbeats()}
        beats |= {id_: Heartbeat(attempt=id_, progress=_SENDING) for id_ in self._spool.waiting()}
        try:
            orders = self._server.poll(Poll(devices=reports, attempts=tuple(beats.values())))
        except ServerAway as away:
            self._note_trouble(f"{away} Trying again.")
            return _RETRY_S
        except Refused as refusal:
            raise BadInput(str(refusal)) from None
        self._note_trouble("")
        for report in reports:
            if worker := self._workers.get(report.serial):
                worker.reported(report)
        self._obey(orders)
        return orders.poll_after_s

    def _match_workers(self, listed: list[Listed]) -> None:
        usable = {phone.serial for phone in listed if not phone.problem}
        for serial, worker in list(self._workers.items()):
            if serial not in usable:
                worker.retire()
            if not worker.is_alive():
                del self._workers[serial]
        for serial in usable - self._workers.keys():
            self._workers[serial] = Worker(Adb(self._adb, serial), self._host)
            self._workers[serial].start()

    def _reports(self, listed: list[Listed]) -> tuple[DeviceReport, ...]:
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

    def _obey(self, orders: Orders) -> None:
        for attempt in orders.stop:
            for worker in self._workers.values():
                worker.stop_attempt(attempt)
        for lease in orders.leases:
            if lease.serial in self._workers:
                self._workers[lease.serial].take(lease)
            else:
                fault = Fault(owner="lab", message=f"{lease.serial} is no longer connected.")
                self._spool.put(lease.attempt, AttemptResult(fault=fault))
        for serial in self._workers.keys() & set(orders.onboard):
            self._workers[serial].onboard()

    def _note_trouble(self, trouble: str) -> None:
        if trouble != self._trouble:
            logger.warning("%s", trouble or "The server answers again.")
        self._trouble = trouble

    def _keep_sending(self) -> None:
        while not self._stopping.is_set():
            self._send_now.clear()
            self._send()
            self._send_now.wait(_RETRY_S)

    def _send(self) -> None:
        try:
            self._spool.send(self._server)
        except (ServerAway, OSError) as error:
            logger.debug("Results stay on disk for now: %s", error)
