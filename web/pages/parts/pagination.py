"""Keyset pagination, with which a page of a long list costs no more than one of a short list."""

import math
from dataclasses import dataclass
from typing import Generic, TypeVar

from django.core.exceptions import ValidationError
from django.db.models import Model, Q, QuerySet
from django.http import HttpRequest

M = TypeVar("M", bound=Model)
T = TypeVar("T")

PAGE_SIZE = 30
_LONGEST_NUMBER = 9


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    previous: str | None
    """A query string, as `next` is."""
    next: str | None


def paginate(
    request: HttpRequest, rows: QuerySet[M], size: int = PAGE_SIZE, prefix: str = ""
) -> Page[M]:
    """Returns the requested page of `rows`, which must be ordered by fields that are never null.

    `after` or `before` in the query is the primary key of the row beside the page. A `prefix` tells
    apart the lists of one page.
    """
    order = _order_of(rows)
    backwards = f"{prefix}before" in request.GET
    if backwards:
        order = [name[1:] if name.startswith("-") else f"-{name}" for name in order]
    beyond = _rows_after(
        rows, order, request.GET.get(prefix + ("before" if backwards else "after"))
    )
    if beyond is None:
        # No such list links to `page=N`, but bookmarks do.
        skipped = (_page_number(request) - 1) * size
        found = list(rows.order_by(*_order_of(rows))[skipped : skipped + size + 1])
        items, has_previous, has_next = found[:size], skipped > 0, len(found) > size
    else:
        found = list(rows.filter(beyond).order_by(*order)[: size + 1])
        items, has_previous, has_next = found[:size], True, len(found) > size
        if backwards:
            items, has_previous, has_next = items[::-1], has_next, True

    def link(side: str, beside: list[M]) -> str:
        query = request.GET.copy()
        for name in ("page", f"{prefix}before", f"{prefix}after"):
            query.pop(name, None)
        if beside:
            query[prefix + side] = str(beside[0].pk)
        return f"?{query.urlencode()}"

    return Page(
        items,
        previous=link("before", items[:1]) if has_previous else None,
        next=link("after", items[-1:]) if has_next and items else None,
    )


def paginate_list(request: HttpRequest, items: list[T], size: int) -> Page[T]:
    """Returns the requested `?page=N` of a list that never changes and is not in the database."""
    last = max(math.ceil(len(items) / size), 1)
    number = min(_page_number(request), last)
    return Page(
        items[(number - 1) * size : number * size],
        previous=f"?page={number - 1}" if number > 1 else None,
        next=f"?page={number + 1}" if number < last else None,
    )


def _order_of(rows: QuerySet[M]) -> list[str]:
    """Returns the ordering, with the primary key last so that no two rows tie."""
    order = [str(name) for name in rows.query.order_by or rows.model._meta.ordering or ["-pk"]]
    if order[-1].lstrip("-") in ("id", "pk"):
        return order
    return [*order, "-pk" if order[-1].startswith("-") else "pk"]


def _rows_after(rows: QuerySet[M], order: list[str], pk: str | None) -> Q | None:
    """Selects the rows that `order` puts after the one named. None if there is no such row."""
    if not pk or not pk.isprintable():
        return None
    names = [name.lstrip("-") for name in order]
    try:
        edge = rows.filter(pk=pk).values_list(*names).first()
    except (ValueError, ValidationError):
        return None
    if edge is None:
        return None
    lookups = ["lt" if name.startswith("-") else "gt" for name in order]
    beyond = Q()
    for place, (name, lookup) in enumerate(zip(names, lookups, strict=True)):
        tied = dict(zip(names[:place], edge, strict=False))
        beyond |= Q(**tied, **{f"{name}__{lookup}": edge[place]})
    # Redundant, but it lets the database start within the first field's index.
    return beyond & Q(**{f"{names[0]}__{lookups[0]}e": edge[0]})


def _page_number(request: HttpRequest) -> int:
    asked = request.GET.get("page", "")
    return max(int(asked), 1) if asked.isdecimal() and len(asked) <= _LONGEST_NUMBER else 1
