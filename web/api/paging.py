"""Lists are paged by cursor, so a page costs the same however long the list is."""

from rest_framework.pagination import CursorPagination


class NewestFirst(CursorPagination):
    ordering = "-id"
    page_size = 50

    def get_paginated_response_schema(self, schema: dict[str, object]) -> dict[str, object]:
        # DRF marks the links `nullable`, which OpenAPI 3.1 no longer has.
        link = {"type": ["string", "null"], "format": "uri"}
        properties = {"next": link, "previous": link, "results": schema}
        return {"type": "object", "required": list(properties), "properties": properties}
