"""Turns spans into field samples, by the attributes that OpenTelemetry's Android SDK sends.

Nothing else of a span is read: no id, event text, URL or other attribute.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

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
_FLAG_NAME, _VARIANT = re.compile(r"[\w./-]{1,100}"), re.compile(r"[\w.-]{1,32}")
_INSTALLS = ("app.installation.id", "device.id", "session.id")
_LIFECYCLE = "io.opentelemetry.lifecycle"
_ERROR = (2, "STATUS_CODE_ERROR")
_NS_PER_S, _NS_PER_MS = 10**9, 10**6

Attributes = Mapping[str, str]


class _NoSample(Exception):
    """A span gives no sample, for this reason."""


class _Sender(NamedTuple):
    """What a resource says of all its spans."""

    version: str
    device_model: str
    os_version: str
    install: str
    flags: Attributes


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
        sender = _sender(resource)
        for scope in scopes:
            scope_name = scope.scope.name if scope.scope else ""
            for span in scope.spans or ():
                try:
                    samples.append(_sample(span, scope_name, sender))
                except _NoSample as reason:
                    rejected[str(reason)] += 1
    return samples, +rejected


def _sender(resource: Attributes) -> _Sender:
    model = resource.get("device.model.identifier") or resource.get("device.model.name", "")
    return _Sender(
        version=resource.get("service.version", "").strip(),
        device_model=" ".join(model.split()),
        os_version=os_release(resource.get("os.version", "")),
        install=_install(resource),
        flags={name: state for name, state in _flags_in(resource) if _flag_if_on(name, state)},
    )


def _install(attributes: Attributes) -> str:
    return next(filter(None, map(attributes.get, _INSTALLS)), "")


def _sample(span: Any, scope: str, sender: _Sender) -> FieldSample:
    start_ns, end_ns = span.start_time_unix_nano or 0, span.end_time_unix_nano or 0
    if span.status and span.status.code in _ERROR:
        raise _NoSample("a span that ended in an error is no sample")
    if not 0 < start_ns <= end_ns <= start_ns + MAX_FIELD_SPAN_S * _NS_PER_S:
        raise _NoSample(f"a span needs a start, and an end up to {MAX_FIELD_SPAN_S:,} s after it")
    own = _attributes(span)
    states = {**sender.flags, **dict(_flags_in(own))}
    for event in _capped(span.events):
        if event.name in _FLAG_EVENTS:
            states.update(_flags_in(_attributes(event)))
    return FieldSample(
        scenario=_scenario(span.name or "", scope, own),
        value=(end_ns - start_ns) / _NS_PER_MS,
        version=sender.version,
        flags=_flags_on(states),
        device_model=sender.device_model,
        os_version=sender.os_version,
        install=sender.install or _install(own),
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


def _flags_on(states: Attributes) -> tuple[str, ...]:
    return tuple(sorted(it for name, state in states.items() for it in _flag_if_on(name, state)))


@lru_cache(maxsize=1_000)
def _flag_if_on(name: str, state: str) -> tuple[str, ...]:
    return parse_flags(f"{name}={state}")


def _attributes(holder: Any) -> Attributes:
    """Returns attributes as text. False, zero and the values of other types are empty."""
    return {it.key: _text(it.value) for it in _capped(holder.attributes if holder else None)}


def _text(value: Any) -> str:
    return str((value and (value.string_value or value.bool_value or value.int_value)) or "")


def _capped(items: Any) -> Any:
    if items and len(items) > MAX_FIELD_ATTRIBUTES:
        raise _NoSample(f"a span or resource has over {MAX_FIELD_ATTRIBUTES} attributes or events")
    return items or ()
