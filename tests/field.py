"""Users' phones: their samples, and their spans as OpenTelemetry's Android SDK shapes them."""

import random
import time

from django.utils import timezone

from analysis.field.files import FieldFile
from analysis.field.samples import FieldSample
from scheduler.field.imports import import_field_file
from scheduler.field.looks import look_at_field
from scheduler.models import FieldAlert

MEDIANS_MS = {"Fast": 100, "Middle": 200, "Slow": 400}
INSTALL = "5f0c1d52-7a31-4e0b-9d55-0d1c3a9e77b4"
RESOURCE = {
    "service.name": "Chat",
    "service.version": "4.13.0",
    "device.model.name": "Pixel 7",
    "device.model.identifier": "Pixel 7",
    "device.manufacturer": "Google",
    "os.name": "Android",
    "os.type": "linux",
    "os.version": "14",
    "os.description": "Android Version 14 (Build UQ1A.240205.002 API level 34)",
    "android.os.api_level": "34",
    "app.installation.id": INSTALL,
}


def used(version, slower_pct=0, on=tuple(MEDIANS_MS), scenario="open_chat", each=200, **more):
    """Samples from `each` install of three models, of which those in `on` are slower."""
    dice = random.Random(f"{version} {slower_pct} {each} {more.get('flags')}")
    return [
        FieldSample(
            scenario=scenario,
            value=median * (1 + slower_pct / 100 * (model in on)) * dice.lognormvariate(0, 0.1),
            version=version,
            device_model=model,
            os_version="14",
            install=str(dice.random()),
            **more,
        )
        for model, median in MEDIANS_MS.items()
        for _ in range(each)
    ]


def store(project, *lists, now=None):
    """Imports samples, and has the server look at them."""
    now = now or timezone.now()
    samples = [sample for some in lists for sample in some]
    import_field_file(project, FieldFile(samples, ()), now.date())
    look_at_field(now)


def slow_release(project, scenario):
    """Returns the alert of a version 2.0 that is slower on the slow model."""
    store(project, used("1.0", scenario=scenario), used("2.0", 40, ["Slow"], scenario))
    return FieldAlert.objects.get(project=project, scenario=scenario)


def attributes(values):
    kinds = {str: "stringValue", bool: "boolValue", int: "intValue"}
    return [{"key": key, "value": {kinds[type(it)]: it}} for key, it in values.items()]


def span(name="open_chat", ms=200, values=None, end_ns=None, **more):
    end_ns = end_ns or time.time_ns()
    return {
        "traceId": "5B8EFFF798038103D269B633813FC60C",
        "spanId": "eee19b7ec3c1b174",
        "name": name,
        "kind": 1,
        "startTimeUnixNano": str(end_ns - round(ms * 1e6)),
        "endTimeUnixNano": str(end_ns),
        "attributes": attributes(values or {}),
        **more,
    }


def export(*spans, scope="chat", resource=None):
    """An OTLP/JSON request from one phone."""
    group = {
        "resource": {"attributes": attributes(RESOURCE | (resource or {}))},
        "scopeSpans": [{"scope": {"name": scope}, "spans": list(spans)}],
    }
    return {"resourceSpans": [group]}
