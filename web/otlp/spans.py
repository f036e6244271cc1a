"""Turns spans into field samples, by the attributes that OpenTelemetry's Android SDK sends.

Nothing else of a span is read: no id, event text, URL or other attribute.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from analysis.field.samples import FieldSample, os_release, parse_flags
from analysis.limits import MAX_FIELD_ATTRIBUTES, MAX_FIELD_SPAN_S

_FLAG = "feature_flag."
_FLAG_EVENTS = ("feature_flag.evaluation", "feature_flag")
_FLAG_KEY = "feature_flag.key"
_FLAG_STATES = ("feature_flag.result.variant", "feature_flag.variant", "feature_flag.result.value")
_NOT_A_FLAG = re.compile(
    r"key|variant|version|provider_name|(?:result|provider|context|set|error|evaluation)\..*"
)
"""The rest of the semantic conventions' namespace. `context.id` names a user."""
_FLAG_NAME, _VARIANT = re.compile(r"[\w./-]+"), re.compile(r"[\w.-]{1,32}")
_INSTALLS = ("app.installation.id", "device.id", "session.id")
_LIFECYCLE = "io.opentelemetry.lifecycle"
_ERROR = (2, "STATUS_CODE_ERROR")
_NS_PER_S, _NS_PER_MS = 10**9, 10**6

Attributes = Mapping[str, str]


class _NoSample(Exception):
    """A span gives no sample, for this reason."""


def samples_in(export: Any) -> tuple[list[FieldSample], Counter[str]]:
    """Returns a decoded request's samples, and how many spans gave none, by reason."""
    samples, rejected = [], Counter[str]()
    for group in export.resource_spans or ():
        scopes = group.scope_spans or ()
        try:
            resource = _attributes(group.resource)
        except _NoSample as reason:
            rejected[str(reason)] += sum(len(scope.spans or ()) for scope in scopes)
            continue
        flags = dict(_flags_in(resource))
        for scope in scopes:
            scope_name = scope.scope.name if scope.scope else ""
            for span in scope.spans or ():
                try:
                    samples.append(_sample(span, scope_name, resource, flags))
                except _NoSample as reason:
                    rejected[str(reason)] += 1
    return samples, +rejected


def _sample(span: Any, scope: str, resource: Attributes, flags: Attributes) -> FieldSample:
    start_ns, end_ns = span.start_time_unix_nano or 0, span.end_time_unix_nano or 0
    if span.status and span.status.code in _ERROR:
        raise _NoSample("a span that ended in an error is no sample")
    if not 0 < start_ns <= end_ns <= start_ns + MAX_FIELD_SPAN_S * _NS_PER_S:
        raise _NoSample(f"a span needs a start, and an end up to {MAX_FIELD_SPAN_S:,} s after it")
    own = _attributes(span)
    states = {**flags, **dict(_flags_in(own))}
    for event in _capped(span.events):
        if event.name in _FLAG_EVENTS:
            states.update(_flags_in(_attributes(event)))
    installs = (resource.get(key) or own.get(key) for key in _INSTALLS)
    model = resource.get("device.model.identifier") or resource.get("device.model.name", "")
    return FieldSample(
        scenario=_scenario(span.name or "", scope, own),
        value=(end_ns - start_ns) / _NS_PER_MS,
        version=resource.get("service.version", "").strip(),
        flags=parse_flags(";".join(map("=".join, states.items()))) if states else (),
        device_model=" ".join(model.split()),
        os_version=os_release(resource.get("os.version", "")),
        install=next(filter(None, installs), ""),
        time=datetime.fromtimestamp(end_ns // _NS_PER_S, UTC),
    )


def _scenario(name: str, scope: str, attributes: Attributes) -> str:
    """Returns the span's name, unless the SDK gives one name to things of different speeds."""
    if not name.strip():
        raise _NoSample("a span has no name")
    if name == "AppStart" and (kind := attributes.get("start.type")) in ("cold", "warm", "hot"):
        return f"{kind}_start"
    if name == attributes.get("http.request.method", attributes.get("http.method")):
        raise _NoSample("an HTTP call that is named only for its method is no scenario")
    screen = attributes.get("fragment.name") or attributes.get("activity.name")
    if scope == _LIFECYCLE and screen:
        if name != "Created":
            raise _NoSample("of a screen's lifecycle, only its creation is a scenario")
        return f"{screen}.{name}"
    return name.strip()


def _flags_in(attributes: Attributes) -> Iterator[tuple[str, str]]:
    """Yields each flag with its state. One whose value is free text is not stored."""
    for key, text in attributes.items():
        if not key.startswith(_FLAG):
            continue
        name, state = key.removeprefix(_FLAG), text
        if key == _FLAG_KEY:
            name, state = text, next(filter(None, map(attributes.get, _FLAG_STATES)), "")
        elif _NOT_A_FLAG.fullmatch(name):
            continue
        if _FLAG_NAME.fullmatch(name):
            yield name, state if _VARIANT.fullmatch(state) else "off"


def _attributes(holder: Any) -> Attributes:
    """Returns attributes as text. False, zero and the values of other types are empty."""
    return {it.key: _text(it.value) for it in _capped(holder.attributes if holder else None)}


def _text(value: Any) -> str:
    return str((value and (value.string_value or value.bool_value or value.int_value)) or "")


def _capped(items: Any) -> Any:
    if items and len(items) > MAX_FIELD_ATTRIBUTES:
        raise _NoSample(f"a span or resource has over {MAX_FIELD_ATTRIBUTES} attributes or events")
    return items or ()
