"""What the OpenAPI schema cannot tell by itself: bearer tokens, errors, and stored values."""

from drf_spectacular.extensions import (
    OpenApiAuthenticationExtension,
    OpenApiSerializerFieldExtension,
)
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import Direction
from pydantic import BaseModel
from rest_framework.serializers import JSONField

_ERROR = {
    "type": "object",
    "properties": {"detail": {"type": "string", "description": "The cause, and the fix."}},
    "required": ["detail"],
}


class ValueField(JSONField):
    """JSON that was stored from a `shape`, or null."""

    def __init__(self, shape: type[BaseModel], source: str | None = None) -> None:
        super().__init__(source=source, read_only=True, allow_null=True)
        self.shape = shape


class ValueFieldSchema(OpenApiSerializerFieldExtension):  # type: ignore[no-untyped-call]
    target_class = ValueField

    def map_serializer_field(
        self, auto_schema: AutoSchema, direction: Direction
    ) -> dict[str, object]:
        return dict(auto_schema.resolve_serializer(self.target.shape, direction).ref)


class BearerScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "web.api.common.access.BearerAuthentication"
    name = "bearer"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class FieldKeyScheme(BearerScheme):  # type: ignore[no-untyped-call]
    target_class = "web.api.common.access.FieldKeyAuthentication"
    name = "fieldKey"


class SchemaWithErrors(AutoSchema):
    def _get_response_bodies(self, direction: Direction = "response") -> dict[str, object]:
        refused = {"description": "Refused.", "content": {"application/json": {"schema": _ERROR}}}
        away = refused | {"description": "The database or the storage is away. See Retry-After."}
        own = super()._get_response_bodies(direction)
        return own | {"4XX": own.get("4XX", refused), "503": own.get("503", away)}


def with_plain_arrays(result: object, **_: object) -> object:
    """Spells a tuple of one type without `prefixItems`, which many OpenAPI tools misread."""
    if isinstance(result, list):
        return [with_plain_arrays(item) for item in result]
    if not isinstance(result, dict):
        return result
    schema = {key: with_plain_arrays(value) for key, value in result.items()}
    items = schema.get("prefixItems")
    if isinstance(items, list) and all(item == items[0] for item in items):
        del schema["prefixItems"]
        schema["items"] = items[0]
    return schema
