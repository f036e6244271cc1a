"""The agent's side of the HTTP API, and its retries. It only ever calls out."""

import hashlib
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from threading import Event
from typing import IO
from uuid import UUID

import httpx
import tenacity
from pydantic import ValidationError

from devices.protocol.connection import asked_pause_s, is_worth_retrying, reason_of
from devices.protocol.faults import HostFault, Stopped
from devices.protocol.messages import PROTOCOL_VERSION, Greeting, Orders, Poll, protocol_mismatch

# Jittered, so that a hundred hosts do not all come back at once. The longest waits are well within
# a lease, so that one is renewed in time once the server is back.
_STEP = tenacity.wait_exponential(0.25, max=5) + tenacity.wait_random_exponential(0.25, max=5)
_LONGEST_ASKED_S = 30.0
# A poll that hangs must give up while its leases can still be renewed.
_POLL_TIMEOUT = httpx.Timeout(30.0, connect=10.0)
_NOT_PACEGATE = "The server's answer is not Pacegate's."

_Upload = tuple[str, bytes | IO[bytes]]


class ServerUnavailable(HostFault):
    """The server gave no usable answer this time, so the request is worth repeating."""

    def __init__(self, message: str, retry_after_s: float = 0) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class WrongServer(ServerUnavailable):
    """Something other than Pacegate answered: a mistyped address, or a proxy in front of it."""


class RequestRejected(Exception):
    """The server rejected the request, so repeating it will not help."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Server:
    def __init__(self, http: httpx.Client) -> None:
        self._http = http

    def poll(self, poll: Poll) -> Orders:
        document = poll.model_dump(mode="json")
        with self._request("POST", "agent/poll/", json=document, timeout=_POLL_TIMEOUT) as response:
            answer = response.read()
        try:
            protocol = Greeting.model_validate_json(answer).protocol
            if mismatch := protocol_mismatch(PROTOCOL_VERSION, protocol):
                raise RequestRejected(HTTPStatus.CONFLICT, mismatch)
            return Orders.model_validate_json(answer)
        except ValidationError:
            raise ServerUnavailable(_NOT_PACEGATE) from None

    def download(self, attempt: UUID, sha256: str, target: Path) -> None:
        digest = hashlib.sha256()
        route = f"agent/attempts/{attempt}/files/{sha256}/"
        with self._request("GET", route) as response, target.open("wb") as file:
            for chunk in response.iter_bytes():
                digest.update(chunk)
                file.write(chunk)
        if digest.hexdigest() != sha256:
            raise ServerUnavailable(f"The file {sha256} arrived damaged.")

    def send_result(self, attempt: UUID, result: bytes, evidence: IO[bytes] | None = None) -> None:
        """Uploads a result, and raises unless the server confirms it."""
        files: dict[str, _Upload] = {"result": ("result.json", result)}
        if evidence is not None:
            files["evidence"] = "evidence.zip", evidence
        with self._request("POST", f"agent/attempts/{attempt}/result/", files=files) as response:
            response.read()
        if _field(response, "attempt") != str(attempt):
            raise ServerUnavailable(_NOT_PACEGATE)

    @contextmanager
    def _request(
        self,
        method: str,
        route: str,
        json: object = None,
        files: Mapping[str, _Upload] | None = None,
        timeout: httpx.Timeout | None = None,
    ) -> Iterator[httpx.Response]:
        timeout = timeout or self._http.timeout
        try:
            with self._http.stream(
                method, route, json=json, files=files, timeout=timeout
            ) as answer:
                if not answer.is_success:
                    answer.read()
                    raise _refusal(answer)
                yield answer
        except httpx.RequestError as error:
            raise ServerUnavailable(f"No answer from {self._http.base_url}: {error}.") from error


def _refusal(response: httpx.Response) -> Exception:
    status = response.status_code
    if is_worth_retrying(response):
        return ServerUnavailable(f"The server answered HTTP {status}.", asked_pause_s(response))
    if _field(response, "detail") is None and status != HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        return WrongServer(reason_of(response))
    return RequestRejected(status, reason_of(response))


def _field(response: httpx.Response, name: str) -> object:
    with suppress(ValueError, KeyError, TypeError):
        return response.json()[name]
    return None


def retrying(stop: Event, within_s: float = math.inf) -> tenacity.Retrying:
    """Returns a retrier for ServerUnavailable, which raises Stopped once `stop` is set."""

    def sleep(seconds: float) -> None:
        if stop.wait(seconds):
            raise Stopped

    is_away = tenacity.retry_if_exception_type(ServerUnavailable)
    return tenacity.Retrying(
        sleep, tenacity.stop_after_delay(within_s), _wait_s, is_away, reraise=True
    )


def _wait_s(state: tenacity.RetryCallState) -> float:
    asked_s = getattr(state.outcome and state.outcome.exception(), "retry_after_s", 0)
    return max(_STEP(state), min(asked_s, _LONGEST_ASKED_S))
