"""Signs a person in, by a password or by a one-time link."""

import math
from http import HTTPStatus
from typing import Any

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_GET

from web.accounts.login_limits import Throttled, forgive, guessing
from web.accounts.users import redeem_link
from web.administration.audit import audit
from web.pages.settings.forms import page_with_form, posted


class ThrottledLoginForm(AuthenticationForm):
    request: HttpRequest

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        name, address = self.cleaned_data["username"], address_of(self.request)
        try:
            with guessing(name, address, timezone.now()):
                return super().clean()
        except ValidationError:
            # A name that nobody has may be a password, typed in the wrong field.
            if User.objects.filter(username=name).exists():
                audit(f"someone at {address}", f"failed to sign in as {name}")
            raise


@login_not_required
@never_cache
@sensitive_post_parameters()
@page_with_form
def by_password(request: HttpRequest) -> HttpResponse:
    form = ThrottledLoginForm(request, posted(request))
    wanted = request.POST.get("next", request.GET.get("next", ""))
    try:
        if form.is_valid():
            return admit(request, form.get_user(), "with a password", wanted)
    except Throttled as refusal:
        return too_many_guesses(request, refusal)
    context = {"form": form, "next": wanted, "oidc": settings.OIDC and settings.OIDC.name}
    return render(request, "web/login.html", context)


@login_not_required
@never_cache
@require_GET
def by_link(request: HttpRequest, secret: str) -> HttpResponse:
    wanted = request.GET.get("next", "")
    if user := redeem_link(secret):
        forgive(user.username, address_of(request))
        return admit(request, user, "with a link", wanted)
    if request.user.is_authenticated:
        return _go_to(request, wanted)
    return render(request, "web/link_expired.html", status=HTTPStatus.GONE)


def admit(request: HttpRequest, user: User, how: str, wanted: str) -> HttpResponse:
    login(request, user)
    request.session.clear_expired()
    audit(user, f"signed in {how}, from {address_of(request)}")
    return _go_to(request, wanted)


def too_many_guesses(request: HttpRequest, refusal: Throttled) -> HttpResponse:
    context = {"minutes": math.ceil(refusal.wait_s / 60)}
    response = render(request, "web/throttled.html", context, status=HTTPStatus.TOO_MANY_REQUESTS)
    response["Retry-After"] = refusal.wait_s
    return response


def address_of(request: HttpRequest) -> str:
    return str(request.META.get("REMOTE_ADDR", ""))


def _go_to(request: HttpRequest, wanted: str) -> HttpResponse:
    is_ours = url_has_allowed_host_and_scheme(wanted, request.get_host(), request.is_secure())
    return HttpResponseRedirect(wanted if is_ours else "/")
