"""Cuts a list into pages without counting it, since a count grows with the table."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from django.db.models import Model, QuerySet
from django.http import HttpRequest

M = TypeVar("M", bound=Model)

PAGE_SIZE = 30
_LONGEST_NUMBER = 9


@dataclass(frozen=True)
class Page(Generic[M]):
    items: list[M]
    previous: int | None
    next: int | None


def page_of(request: HttpRequest, rows: QuerySet[M]) -> Page[M]:
    asked = request.GET.get("page", "")
    number = max(int(asked), 1) if asked.isdecimal() and len(asked) <= _LONGEST_NUMBER else 1
    start = (number - 1) * PAGE_SIZE
    items = list(rows[start : start + PAGE_SIZE + 1])
    return Page(
        items[:PAGE_SIZE],
        previous=number - 1 or None,
        next=number + 1 if len(items) > PAGE_SIZE else None,
    )
