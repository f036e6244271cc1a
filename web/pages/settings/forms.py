"""What the settings' forms share: running a form's action, and showing its error in place."""

from collections.abc import Callable
from http import HTTPStatus
from typing import Any, TypeVar

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import add_never_cache_headers
from django.views.decorators.http import require_http_methods

from analysis.errors import BadInput
from web.models import Role

T = TypeVar("T")

_LONGEST_SEARCH = 200

form_view = require_http_methods(["GET", "HEAD", "POST"])


class RoleField(forms.TypedChoiceField):
    """A choice of role. `none` is the label for having no role, if that is allowed."""

    def __init__(self, *, none: str | None = None, **options: Any) -> None:
        choices = [(str(role.value), role.label.capitalize()) for role in Role]
        super().__init__(
            choices=[("", none), *choices] if none else choices,
            coerce=lambda value: Role(int(value)),
            required=not none,
            empty_value=None,
            **options,
        )


def post_data(request: HttpRequest) -> Any:
    return request.POST if request.method == "POST" else None


def search_in(request: HttpRequest) -> str:
    return "".join(filter(str.isprintable, request.GET.get("q", ""))).strip()[:_LONGEST_SEARCH]


def submit_form(form: forms.BaseForm, act: Callable[..., T]) -> T | None:
    """Returns `act(**fields)` if the form is valid. BadInput becomes the form's error."""
    if form.is_valid():
        try:
            return act(**form.cleaned_data)
        except BadInput as refusal:
            form.add_error(None, str(refusal))
    return None


def render_settings(
    request: HttpRequest,
    template: str,
    form: forms.BaseForm | None = None,
    problem: str = "",
    **context: object,
) -> HttpResponse:
    """Renders a settings page that is never cached, since some of them show a secret."""
    status = HTTPStatus.BAD_REQUEST if problem or (form and form.errors) else HTTPStatus.OK
    context |= {"form": form, "problem": problem}
    response = render(request, f"web/settings/{template}.html", context, status=status)
    add_never_cache_headers(response)
    return response
