"""The chat app's simulated users, whose phones send their latency over OTLP."""

import random
import time
from collections.abc import Mapping

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from devices.protocol.connection import connect
from lab.demo.temporary_lab import PROJECT
from web.accounts.tokens import issue_field_key
from web.otlp.replies import PROTOBUF

_MEDIANS_MS = {"cold_start": 620, "open_chat": 210, "scroll_feed": 340, "send_message": 130}
_SLOWNESS = {
    "Pixel 8": 1.0,
    "SM-S911B": 1.05,
    "Pixel 7": 1.15,
    "Pixel 6a": 1.6,
    "SM-A546B": 1.8,
    "SM-A336B": 2.0,
    "SM-A135F": 3.4,
    "SM-A127F": 3.9,
    "SM-A037F": 4.5,
}
"""By `Build.MODEL`. The figures are made up."""
_LOW_END_FROM = 3
_BATCHES, _INSTALLS_A_BATCH, _USES = 6, 540, 2


def use_app(
    url: str,
    version: str,
    slower_pct: Mapping[str, float] | None = None,
    on_low_end_pct: Mapping[str, float] | None = None,
) -> None:
    """Sends one version's spans in batches, as a Collector in front of the server would."""
    dice, models = random.Random(version), list(_SLOWNESS)
    with connect(url, issue_field_key(PROJECT, f"app {version}")) as http:
        for _ in range(_BATCHES):
            request = ExportTraceServiceRequest()
            for number in range(_INSTALLS_A_BATCH):
                model = models[number % len(models)]
                planted = dict(slower_pct or {})
                if _SLOWNESS[model] >= _LOW_END_FROM:
                    planted |= on_low_end_pct or {}
                _add_install(request, dice, version, model, planted)
            body, headers = request.SerializeToString(), {"Content-Type": PROTOBUF}
            http.post("field/v1/traces", content=body, headers=headers).raise_for_status()


def _add_install(
    request: ExportTraceServiceRequest,
    dice: random.Random,
    version: str,
    model: str,
    slower_pct: Mapping[str, float],
) -> None:
    group = request.resource_spans.add()
    attributes = {
        "service.version": version,
        "device.model.identifier": model,
        "os.version": dice.choice(("13", "14")),
        "app.installation.id": dice.randbytes(16).hex(),
    }
    for key, text in attributes.items():
        group.resource.attributes.add(key=key).value.string_value = text
    spans, end_ns = group.scope_spans.add().spans, time.time_ns()
    slowness = _SLOWNESS[model] * dice.lognormvariate(0, 0.15)
    for name, median_ms in list(_MEDIANS_MS.items()) * _USES:
        ms = median_ms * slowness * (1 + slower_pct.get(name, 0) / 100)
        start_ns = end_ns - round(1e6 * ms * dice.lognormvariate(0, 0.25))
        spans.add(name=name, start_time_unix_nano=start_ns, end_time_unix_nano=end_ns)
