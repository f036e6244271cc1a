"""Adds to the OpenAPI schema what all routes share: bearer tokens, and the shape of an error."""

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import Direction

_ERROR = {
    "type": "object",
    "properties": {"detail": {"type": "string", "description": "The cause, and the fix."}},
    "required": ["detail"],
}


class BearerScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "web.api.access.BearerAuthentication"
    name = "bearer"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class SchemaWithErrors(AutoSchema):
    def _get_response_bodies(self, direction: Direction = "response") -> dict[str, object]:
        refused = {"description": "Refused.", "content": {"application/json": {"schema": _ERROR}}}
        return {**super()._get_response_bodies(direction), "4XX": refused}
