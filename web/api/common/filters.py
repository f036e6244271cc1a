"""Filters a list by the parameters of the query."""

from typing import Any

from django_filters.rest_framework import DjangoFilterBackend
from rest_framework.request import Request

from analysis.errors import BadInput


def refuse_repeated_parameters(request: Request) -> None:
    """Django would keep only the last."""
    for name, values in request.query_params.lists():
        if len(values) > 1:
            raise BadInput(f"`{name}` came more than once. Send one in each request.")


class SingleValueFilters(DjangoFilterBackend):  # type: ignore[misc]
    def filter_queryset(self, request: Request, queryset: Any, view: object) -> Any:
        refuse_repeated_parameters(request)
        return super().filter_queryset(request, queryset, view)
