"""Results on the agent's disk. Each stays there until the server has confirmed it."""

import logging
import shutil
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from uuid import UUID

from devices.agent.logs import log
from devices.agent.transport.client import RequestRejected, Server, ServerUnavailable
from devices.host.durable_files import write_durably
from devices.protocol.messages import AttemptResult, Lease

_RESULT = "result.json"
_EVIDENCE = "evidence"
_ABOUT = "job-and-serial.txt"


class Spool:
    """The results that wait to be sent: on disk or, if that is full, in memory."""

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
        """Saves a result, last and atomically, so that its presence means the evidence is there."""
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
        """Sends every waiting result. An error with one holds up no other."""
        for attempt, (lease, content) in self._unsaved.copy().items():
            if self._save(lease, content):
                del self._unsaved[attempt]
        errors: list[Exception] = []
        for attempt in self.waiting():
            try:
                self._send_one(server, attempt)
            except ServerUnavailable as away:
                if away.retry_after_s:
                    raise
                errors.append(away)
            except OSError as error:
                errors.append(error)
        if errors:
            raise errors[0]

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
            _upload(server, attempt, content, folder / f"{_EVIDENCE}.zip")
            log(logging.INFO, serial, job, "The server has the result.")
        except RequestRejected as refusal:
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


def _upload(server: Server, attempt: UUID, content: bytes, evidence: Path) -> None:
    """Uploads a result, without its evidence if that cannot be read or is rejected."""
    try:
        with suppress(OSError), evidence.open("rb") as file:
            return server.send_result(attempt, content, file)
    except RequestRejected as refusal:
        # A power cut can leave the zip empty, and a proxy may balk at its size.
        if refusal.status not in (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE):
            raise
    return server.send_result(attempt, content)
