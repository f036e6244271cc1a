"""A project's tokens, and the lab's hosts with theirs. A secret is shown once, as it is made."""

from collections.abc import Sequence
from contextlib import suppress

from django import forms
from django.contrib import messages
from django.db.models import Window
from django.db.models.functions import RowNumber
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from analysis.errors import BadInput
from devices.models import Host
from web.accounts.roles import project_named, require_admin_of, require_lab_admin
from web.accounts.tokens import (
    LONGEST_NAME,
    issue_field_key,
    issue_host_token,
    issue_project_token,
    revoke_token,
    valid_tokens,
)
from web.http.links import server_url
from web.models import Role, Token
from web.pages.parts.pagination import Page, paginate
from web.pages.settings.forms import form_view, post_data, render_settings, submit_form

TOKENS_A_HOST = 5


class ProjectTokenForm(forms.Form):
    name = forms.CharField(
        max_length=LONGEST_NAME, help_text="Where it is used, such as “pull requests”."
    )
    field_key = forms.BooleanField(
        required=False, help_text="A public key to ship in your app. It can only send spans."
    )


class HostTokenForm(forms.Form):
    host = forms.CharField(
        max_length=100, help_text="A new name adds a host. A known one gives it another token."
    )


@form_view
def project_tokens(request: HttpRequest, name: str) -> HttpResponse:
    project = project_named(request, name, Role.ADMIN)
    form = ProjectTokenForm(post_data(request))

    def issue(name: str, field_key: bool) -> str:
        return (issue_field_key if field_key else issue_project_token)(
            project.name, name, request.user
        )

    secret = submit_form(form, issue)
    return render_settings(
        request,
        "tokens",
        ProjectTokenForm() if secret else form,
        tab="tokens",
        project=project,
        page=paginate(request, valid_tokens().filter(project=project).order_by("-pk")),
        secret=secret,
        is_field_key=secret and form.cleaned_data["field_key"],
        server_url=server_url(request),
    )


@form_view
def hosts(request: HttpRequest) -> HttpResponse:
    require_lab_admin(request)
    form = HostTokenForm(post_data(request))
    secret = submit_form(form, lambda host: issue_host_token(host, by=request.user))
    page = paginate(request, Host.objects.order_by("name"))
    return render_settings(
        request,
        "hosts",
        HostTokenForm() if secret else form,
        tab="hosts",
        page=page,
        hosts=_with_tokens(request, page.items),
        secret=secret,
        secret_for=secret and form.cleaned_data["host"],
        server_url=server_url(request),
    )


def _with_tokens(request: HttpRequest, hosts: Sequence[Host]) -> list[tuple[Host, Page[Token]]]:
    """Pairs each host with a page of its tokens. One query serves all that have only one page."""
    tokens = valid_tokens().order_by("-pk")
    ranked = tokens.annotate(place=Window(RowNumber(), partition_by="host", order_by="-pk"))
    newest = list(ranked.filter(host__in=hosts, place__lte=TOKENS_A_HOST + 1))

    def page_for(host: Host) -> Page[Token]:
        own: list[Token] = [token for token in newest if token.host_id == host.pk]
        if len(own) <= TOKENS_A_HOST:
            return Page(own, previous=None, next=None)
        return paginate(request, tokens.filter(host=host), TOKENS_A_HOST, f"host{host.pk}-")

    return [(host, page_for(host)) for host in hosts]


@require_POST
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(Token, pk=pk)
    require_admin_of(request, token.project)
    with suppress(BadInput):  # It was revoked already, which is as good.
        revoke_token(pk, request.user)
    messages.success(request, f"Revoked {token}.")
    return redirect("project-tokens", token.project.name) if token.project else redirect("hosts")
