"""Results on the agent's disk. Each stays there until the server has confirmed it."""

import logging
import shutil
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from uuid import UUID

from devices.agent.logs import log
from devices.agent.transport.client import Refused, Server, ServerAway
from devices.host.durable_files import write_durably
from devices.protocol.messages import AttemptResult, Lease

_RESULT = "result.json"
_EVIDENCE = "evidence"
_ABOUT = "job-and-serial.txt"


class Spool:
    """A result for which the disk has no room waits in memory, and is sent from there."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._unsaved: dict[UUID, tuple[Lease, bytes]] = {}
        folder.mkdir(parents=True, exist_ok=True)
        for attempt in folder.iterdir():
            if not (attempt / _RESULT).exists():
                shutil.rmtree(attempt, ignore_errors=True)  # The agent died in the middle of it.

    def evidence_folder(self, attempt: UUID) -> Path:
        return self._folder / str(attempt) / _EVIDENCE

    def put(self, lease: Lease, result: AttemptResult) -> None:
        """The result is written last and whole, so that its presence means the rest is there."""
        content = result.model_dump_json().encode()
        self._pack_evidence(lease)
        if not self._save(lease, content):
            message = "The disk has no room for the result, so it waits in memory."
            log(logging.WARNING, lease.serial, lease.job, message)
            self._unsaved[lease.attempt] = lease, content

    def waiting(self) -> list[UUID]:
        found = dict.fromkeys(self._unsaved.copy())
        for attempt in self._folder.iterdir():
            with suppress(ValueError):
                if (attempt / _RESULT).exists():
                    found[UUID(attempt.name)] = None
        return list(found)

    def send(self, server: Server) -> None:
        """Tries each, so that one that the server or the disk trips over holds up no other."""
        for attempt, (lease, content) in self._unsaved.copy().items():
            if self._save(lease, content):
                del self._unsaved[attempt]
        troubles: list[Exception] = []
        for attempt in self.waiting():
            try:
                self._send_one(server, attempt)
            except ServerAway as away:
                if away.retry_after_s:
                    raise
                troubles.append(away)
            except OSError as error:
                troubles.append(error)
        if troubles:
            raise troubles[0]

    def _pack_evidence(self, lease: Lease) -> None:
        evidence = self.evidence_folder(lease.attempt)
        try:
            evidence.mkdir(parents=True, exist_ok=True)
            shutil.make_archive(str(evidence), "zip", evidence)
        except OSError as error:
            log(logging.WARNING, lease.serial, lease.job, f"No evidence is kept: {error.strerror}.")
            with suppress(OSError):
                evidence.with_suffix(".zip").unlink()
        shutil.rmtree(evidence, ignore_errors=True)

    def _save(self, lease: Lease, content: bytes) -> bool:
        folder = self._folder / str(lease.attempt)
        try:
            folder.mkdir(exist_ok=True)
            (folder / _ABOUT).write_text(f"{lease.job}\n{lease.serial}", encoding="utf-8")
            write_durably(folder / _RESULT, content)
        except OSError:
            return False
        return True

    def _send_one(self, server: Server, attempt: UUID) -> None:
        folder = self._folder / str(attempt)
        if attempt in self._unsaved:
            lease, content = self._unsaved[attempt]
            job, serial = lease.job, lease.serial
        else:
            (job, serial), content = _job_and_serial(folder), (folder / _RESULT).read_bytes()
        try:
            _hand_in(server, attempt, content, folder / f"{_EVIDENCE}.zip")
            log(logging.INFO, serial, job, "The server has the result.")
        except Refused as refusal:
            if refusal.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                return  # A new token will get it through.
            message = f"The server refused the result: {refusal}"
            if refusal.status != HTTPStatus.GONE and attempt not in self._unsaved:
                kept = folder.rename(folder.with_name(f"refused-{attempt}"))
                message += f" It is kept in {kept}"
            log(logging.WARNING, serial, job, message)
        self._unsaved.pop(attempt, None)
        shutil.rmtree(folder, ignore_errors=True)


def _job_and_serial(folder: Path) -> tuple[str, str]:
    try:
        job, _, serial = (folder / _ABOUT).read_text("utf-8", "replace").partition("\n")
    except OSError:
        return "unknown", "unknown"  # The first release kept neither.
    return job, serial


def _hand_in(server: Server, attempt: UUID, content: bytes, evidence: Path) -> None:
    """The samples matter more than evidence that cannot be read, or that is not taken."""
    try:
        with suppress(OSError), evidence.open("rb") as file:
            return server.send_result(attempt, content, file)
    except Refused as refusal:
        # A power cut can leave the zip empty, and a proxy may balk at its size.
        if refusal.status not in (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE):
            raise
    return server.send_result(attempt, content)
