"""The parts of an OTLP/JSON request that are read, under the names that protobuf gives them.

Protobuf's own JSON parser takes the hex ids for base64, and is ten times slower. No id is needed.
"""

from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

T = TypeVar("T")
_Repeated = Annotated[list[T], Field(fail_fast=True)] | None
_UnixNano = Annotated[int, Field(ge=0, lt=2**64)] | None


class _JsonMessage(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)


class _JsonValue(_JsonMessage):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: Annotated[int, Field(ge=-(2**63), lt=2**63)] | None = None


class _JsonAttribute(_JsonMessage):
    key: str = ""
    value: _JsonValue | None = None


class _JsonNamed(_JsonMessage):
    """A resource, a scope or an event."""

    name: str | None = None
    attributes: _Repeated[_JsonAttribute] = None


class _JsonStatus(_JsonMessage):
    code: int | str | None = None


class _JsonSpan(_JsonNamed):
    start_time_unix_nano: _UnixNano = None
    end_time_unix_nano: _UnixNano = None
    events: _Repeated[_JsonNamed] = None
    status: _JsonStatus | None = None


class _JsonScopeSpans(_JsonMessage):
    scope: _JsonNamed | None = None
    spans: _Repeated[_JsonSpan] = None


class _JsonResourceSpans(_JsonMessage):
    resource: _JsonNamed | None = None
    scope_spans: _Repeated[_JsonScopeSpans] = None


class JsonExportRequest(_JsonMessage):
    resource_spans: _Repeated[_JsonResourceSpans] = None
