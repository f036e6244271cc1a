"""Writes recorded exchanges as a HAR 1.2 file, without their credentials."""

import base64
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

from analysis.errors import BadInput
from devices.mock.credentials import Redactor
from devices.mock.server import REASONS, Headers, Request


@dataclass(frozen=True)
class HttpExchange:
    started: datetime
    duration_ms: float
    request: Request
    status: int
    headers: Headers
    body: bytes


def check_destination(path: Path, overwrite: bool) -> None:
    """Checks that the file can be written, before there is a recording to lose."""
    if path.exists() and not path.is_file():
        raise BadInput(f"{path} is not a regular file. Name one, such as mocks.har.")
    if path.exists() and not overwrite:
        raise BadInput(f"{path} exists already. Choose another name, or pass --force.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise BadInput(f"{path.parent} is not a folder that you can write to. Create it first.")


def write_har(exchanges: Sequence[HttpExchange], origin: str, path: Path, overwrite: bool) -> None:
    draft = path.with_name(f"{path.stem}.{os.getpid()}{path.suffix}")
    try:
        draft.write_text(json.dumps(as_har(exchanges, origin), indent=2) + "\n")
        if path.exists() and not overwrite:
            raise BadInput(f"{path} appeared while recording, so the recording is in {draft}.")
        draft.replace(path)
    except OSError as error:
        raise BadInput(f"{path} cannot be written: {error.strerror}.") from None


def as_har(exchanges: Sequence[HttpExchange], origin: str) -> dict[str, object]:
    redactor = Redactor()
    ordered = sorted(exchanges, key=lambda exchange: exchange.started)
    # The first pass only learns the secrets: one can turn up before the exchange that names it.
    for exchange in ordered:
        _entry(exchange, origin, redactor)
    entries = [_entry(exchange, origin, redactor) for exchange in ordered]
    creator = {"name": "Pacegate", "version": version("pacegate")}
    return {"log": {"version": "1.2", "creator": creator, "entries": entries}}


def _entry(exchange: HttpExchange, origin: str, redactor: Redactor) -> dict[str, object]:
    duration_ms = round(exchange.duration_ms, 3)
    return {
        "startedDateTime": exchange.started.isoformat(timespec="milliseconds"),
        "time": duration_ms,
        "request": _request(exchange.request, origin, redactor),
        "response": _response(exchange, redactor),
        "cache": {},
        "timings": {"send": 0, "wait": duration_ms, "receive": 0},
    }


def _request(request: Request, origin: str, redactor: Redactor) -> dict[str, object]:
    url = redactor.text(request.url)
    fields = {
        "method": request.method,
        "url": origin + url,
        "queryString": _pairs(Request(request.method, url).query),
        **_message(redactor.headers(request.headers)),
    }
    if request.body:
        fields["postData"] = _content(redactor.body(request.body), request.header("content-type"))
    return fields


def _response(exchange: HttpExchange, redactor: Redactor) -> dict[str, object]:
    headers = redactor.headers(exchange.headers)
    named = dict(headers)
    body = redactor.body(exchange.body)
    return {
        "status": exchange.status,
        "statusText": REASONS.get(exchange.status, ""),
        "redirectURL": named.get("location", ""),
        "content": {"size": len(body), **_content(body, named.get("content-type", ""))},
        **_message(headers),
    }


def _message(headers: Headers) -> dict[str, object]:
    unknown_sizes = {"headersSize": -1, "bodySize": -1}
    return {"httpVersion": "HTTP/1.1", "cookies": [], "headers": _pairs(headers), **unknown_sizes}


def _pairs(pairs: Sequence[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in pairs]


def _content(body: bytes, content_type: str) -> dict[str, str]:
    text = body.decode(errors="replace")
    charset = content_type.lower().partition("charset=")[2].strip('" ')
    if text.encode() == body and charset in ("", "utf-8"):
        return {"mimeType": content_type, "text": text}
    return {"mimeType": content_type, "text": base64.b64encode(body).decode(), "encoding": "base64"}
