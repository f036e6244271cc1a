"""Lists are paged by cursor, so a page costs the same however long the list is."""

import re

from rest_framework.exceptions import NotFound
from rest_framework.pagination import Cursor, CursorPagination
from rest_framework.request import Request


class NewestFirst(CursorPagination):
    ordering = "-id"
    page_size = 50

    def decode_cursor(self, request: Request) -> Cursor | None:
        # DRF hands the position to the database as it came.
        cursor = super().decode_cursor(request)
        if cursor and not re.fullmatch(r"[0-9]{1,18}|None", str(cursor.position)):
            raise NotFound("That is no cursor. Follow the `next` link of the page before.")
        return cursor

    def get_paginated_response_schema(self, schema: dict[str, object]) -> dict[str, object]:
        # DRF marks the links `nullable`, which OpenAPI 3.1 no longer has.
        link = {"type": ["string", "null"], "format": "uri"}
        properties = {"next": link, "previous": link, "results": schema}
        return {"type": "object", "required": list(properties), "properties": properties}
