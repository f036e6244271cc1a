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

    def __init__(self, shape: type[BaseModel], source: str) -> None:
        super().__init__(source=source, read_only=True, allow_null=True)
        self.shape = shape


class ValueFieldSchema(OpenApiSerializerFieldExtension):  # type: ignore[no-untyped-call]
    target_class = ValueField

    def map_serializer_field(
        self, auto_schema: AutoSchema, direction: Direction
    ) -> dict[str, object]:
        return dict(auto_schema.resolve_serializer(self.target.shape, direction).ref)


class BearerScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "web.api.access.BearerAuthentication"
    name = "bearer"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class SchemaWithErrors(AutoSchema):
    def _get_response_bodies(self, direction: Direction = "response") -> dict[str, object]:
        refused = {"description": "Refused.", "content": {"application/json": {"schema": _ERROR}}}
        return {**super()._get_response_bodies(direction), "4XX": refused}
