"""The agent's side of the HTTP API. It only ever calls out."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO
from uuid import UUID

import httpx
from pydantic import ValidationError

from devices.connection import is_worth_retrying, reason_of
from devices.faults import LabFault
from devices.messages import Orders, Poll


class ServerAway(LabFault):
    """No usable answer this time. Worth trying again."""


class Refused(Exception):
    """The server understood, and said no."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Server:
    def __init__(self, http: httpx.Client) -> None:
        self._http = http

    def poll(self, poll: Poll) -> Orders:
        with self._request("POST", "agent/poll/", json=poll.model_dump(mode="json")) as response:
            try:
                return Orders.model_validate_json(response.read())
            except ValidationError:
                raise ServerAway("The server's answer is not Pacegate's.") from None

    def download(self, attempt: UUID, sha256: str, target: Path) -> None:
        digest = hashlib.sha256()
        route = f"agent/attempts/{attempt}/files/{sha256}/"
        with self._request("GET", route) as response, target.open("wb") as file:
            for chunk in response.iter_bytes():
                digest.update(chunk)
                file.write(chunk)
        if digest.hexdigest() != sha256:
            raise ServerAway(f"The file {sha256} arrived damaged.")

    def send_result(self, attempt: UUID, parts: dict[str, Path]) -> None:
        with ExitStack() as stack:
            files = {name: stack.enter_context(path.open("rb")) for name, path in parts.items()}
            stack.enter_context(
                self._request("POST", f"agent/attempts/{attempt}/result/", files=files)
            )

    @contextmanager
    def _request(
        self,
        method: str,
        route: str,
        json: object = None,
        files: Mapping[str, IO[bytes]] | None = None,
    ) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, route, json=json, files=files) as response:
                if is_worth_retrying(response):
                    raise ServerAway(f"The server answered HTTP {response.status_code}.")
                if not response.is_success:
                    response.read()
                    raise Refused(response.status_code, reason_of(response))
                yield response
        except httpx.RequestError as error:
            raise ServerAway(f"No answer from {self._http.base_url}: {error}.") from error
