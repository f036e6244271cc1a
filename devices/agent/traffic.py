"""Collects what the app sent in a block, and fails it for a live or an unmocked call."""

import base64
import json
from collections.abc import Callable, Container
from dataclasses import dataclass

from analysis.explanations.blocks import MOCK_LOG
from analysis.stats.comparison import FailureKind
from devices.agent.measurement.block import Block
from devices.agent.mock_service import MockService
from devices.android.controls.network_guard import NetworkGuard
from devices.mock.misses import explain_miss, overflowed, unmatched
from devices.protocol.faults import ConditionsChanged, ScenarioFailed

_SENT_BY_APP = ("name", "url", "headers", "body")


@dataclass(frozen=True)
class SentTraffic:
    mock_log: bytes
    live_packets: int


@dataclass(frozen=True)
class Traffic:
    guard: NetworkGuard
    mocks: MockService | None
    listed: Container[str]
    """The suite's scenarios. For a start that it does not list, nobody has mocked anything yet."""

    def collect(self, block: Block, *, is_sampled: bool) -> SentTraffic | None:
        """Returns what the app sent, or None if the mock server or the guard was down."""
        mock_log = self.mocks.drain() if self.mocks else b""
        mode = self.guard.mode
        live_packets = self.guard.new_packets() if is_sampled else 0
        if self.guard.mode != mode:
            raise ConditionsChanged(f"The network guard could not go on {mode}.")
        if mock_log is None or live_packets is None:
            return None
        if mock_log:
            mock_log = _without_secrets(mock_log, block.hide)
            (block.folder / MOCK_LOG).write_bytes(mock_log)
        if overflowed(mock_log):
            block.warn(f"{block.name}: the mock server's log overflowed, and lacks some requests.")
        return SentTraffic(mock_log, live_packets)

    def failure(self, block: Block, sent: SentTraffic) -> ScenarioFailed | None:
        if self.mocks and (misses := unmatched(sent.mock_log)):
            return ScenarioFailed(FailureKind.NO_MOCK, explain_miss(misses[0], self.mocks.bundle))
        if not sent.live_packets:
            return None
        fate = "blocked" if self.guard.mode == "blocking" else "sent"
        if block.scenario.test is None and block.name not in self.listed:
            block.warn(
                f"{block.name}: the app calls the live network, and those calls were {fate}."
            )
            return None
        return ScenarioFailed(
            FailureKind.LIVE_CALL,
            f"The app called the live network (packets {fate}: {sent.live_packets}). "
            "Point it at the mock server, or set live_network = true in the suite.",
        )


def _without_secrets(mock_log: bytes, hide: Callable[[str], str]) -> bytes:
    """Masks what a journey typed in each request."""

    def masked(line: bytes) -> bytes:
        request = json.loads(line)
        fields = {key: _masked(request[key], hide) for key in _SENT_BY_APP if key in request}
        if request.get("body_encoding") == "base64":
            raw = base64.b64decode(request["body"]).decode(errors="surrogateescape")
            fields["body"] = base64.b64encode(hide(raw).encode(errors="surrogateescape")).decode()
        is_same = fields.items() <= request.items()
        return line if is_same else json.dumps(request | fields).encode() + b"\n"

    return b"".join(map(masked, mock_log.splitlines(keepends=True)))


def _masked(value: object, hide: Callable[[str], str]) -> object:
    if isinstance(value, list):
        return [_masked(item, hide) for item in value]
    return hide(value) if isinstance(value, str) else value
