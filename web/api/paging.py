"""Lists are paged by cursor, so a page costs the same however long the list is."""

from rest_framework.pagination import CursorPagination


class NewestFirst(CursorPagination):
    ordering = "-id"
    page_size = 50
