"""Results on the agent's disk. Each stays there until the server has confirmed it."""

import logging
import os
import shutil
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from uuid import UUID

from devices.agent.server import Refused, Server
from devices.messages import AttemptResult

logger = logging.getLogger(__name__)

_RESULT = "result.json"
_EVIDENCE = "evidence"


class Spool:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        for attempt in folder.iterdir():
            if not (attempt / _RESULT).exists():
                shutil.rmtree(attempt, ignore_errors=True)  # The agent died in the middle of it.

    def evidence_folder(self, attempt: UUID) -> Path:
        return self._folder / str(attempt) / _EVIDENCE

    def put(self, attempt: UUID, result: AttemptResult) -> None:
        """The result is written last and whole, so that its presence means the rest is there."""
        evidence = self.evidence_folder(attempt)
        evidence.mkdir(parents=True, exist_ok=True)
        try:
            shutil.make_archive(str(evidence), "zip", evidence)
        except OSError:
            logger.warning("No room to pack the evidence of attempt %s", attempt)
            evidence.with_suffix(".zip").unlink(missing_ok=True)
        shutil.rmtree(evidence)
        draft = evidence.with_name("result.draft")
        with draft.open("w", encoding="utf-8") as file:
            file.write(result.model_dump_json())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(evidence.with_name(_RESULT))

    def waiting(self) -> list[UUID]:
        found = []
        for attempt in self._folder.iterdir():
            with suppress(ValueError):
                if (attempt / _RESULT).exists():
                    found.append(UUID(attempt.name))
        return found

    def send(self, server: Server) -> None:
        for attempt in self.waiting():
            folder = self._folder / str(attempt)
            try:
                _hand_in(server, attempt, folder)
            except Refused as refusal:
                if refusal.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                    return  # A new token will get it through.
                if refusal.status != HTTPStatus.GONE:
                    kept = folder.rename(folder.with_name(f"refused-{attempt}"))
                    logger.error(
                        "The server refused a result (%s). It is kept in %s", refusal, kept
                    )
                    continue
            shutil.rmtree(folder)


def _hand_in(server: Server, attempt: UUID, folder: Path) -> None:
    result, evidence = {"result": folder / _RESULT}, folder / f"{_EVIDENCE}.zip"
    if evidence.exists():
        try:
            server.send_result(attempt, result | {"evidence": evidence})
        except Refused as refusal:
            # A proxy may balk at the size of the evidence. The samples matter more.
            if refusal.status != HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
                raise
        else:
            return
    server.send_result(attempt, result)
