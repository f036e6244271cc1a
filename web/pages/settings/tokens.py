"""A project's tokens, and the lab's hosts with theirs. A secret is shown once, as it is made."""

from contextlib import suppress

from django import forms
from django.contrib import messages
from django.db.models import Prefetch
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from analysis.errors import BadInput
from devices.models import Host
from web.addresses import server_url
from web.models import Role, Token
from web.pages.paging import page_of
from web.pages.settings.forms import outcome_of, page_with_form, posted, show
from web.roles import project_named, require_lab_admin, require_role
from web.tokens import (
    LONGEST_NAME,
    issue_host_token,
    issue_project_token,
    revoke_token,
    valid_tokens,
)


class ProjectTokenForm(forms.Form):
    name = forms.CharField(
        max_length=LONGEST_NAME, help_text="Where it is used, such as “pull requests”."
    )


class HostTokenForm(forms.Form):
    host = forms.CharField(
        max_length=100, help_text="A new name adds a host. A known one gives it another token."
    )


@page_with_form
def project_tokens(request: HttpRequest, name: str) -> HttpResponse:
    project = project_named(request, name, Role.ADMIN)
    form = ProjectTokenForm(posted(request))
    secret = outcome_of(form, lambda name: issue_project_token(project.name, name, request.user))
    return show(
        request,
        "tokens",
        ProjectTokenForm() if secret else form,
        tab="tokens",
        project=project,
        page=page_of(request, valid_tokens().filter(project=project).order_by("-pk")),
        secret=secret,
        server_url=server_url(request),
    )


@page_with_form
def hosts(request: HttpRequest) -> HttpResponse:
    require_lab_admin(request)
    form = HostTokenForm(posted(request))
    secret = outcome_of(form, lambda host: issue_host_token(host, by=request.user))
    rows = Host.objects.order_by("name").prefetch_related(Prefetch("tokens", valid_tokens()))
    return show(
        request,
        "hosts",
        HostTokenForm() if secret else form,
        tab="hosts",
        page=page_of(request, rows),
        secret=secret,
        secret_for=secret and form.cleaned_data["host"],
        server_url=server_url(request),
    )


@require_POST
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(Token, pk=pk)
    if token.project:
        require_role(request, token.project, Role.ADMIN)
    else:
        require_lab_admin(request)
    with suppress(BadInput):  # It was revoked already, which is as good.
        revoke_token(pk, request.user)
    messages.success(request, f"Revoked {token}.")
    return redirect("project-tokens", token.project.name) if token.project else redirect("hosts")
