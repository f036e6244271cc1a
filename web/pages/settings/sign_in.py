"""Signs a user in: by password, by a one-time link, or at an OpenID provider."""

import logging
import math
from collections.abc import Callable
from functools import wraps
from http import HTTPStatus
from typing import Any

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_GET

from analysis.errors import BadInput
from web.accounts.login_limits import Throttled, reset_failed_logins, throttled_login
from web.accounts.users import redeem_link
from web.administration.audit import audit
from web.pages.settings.forms import form_view, post_data

logger = logging.getLogger(__name__)

View = Callable[[HttpRequest], HttpResponse]


class ThrottledLoginForm(AuthenticationForm):
    request: HttpRequest

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        name, address = self.cleaned_data["username"], address_of(self.request)
        try:
            with throttled_login(name, address, timezone.now()):
                return super().clean()
        except ValidationError:
            # A name that nobody has may be a password, typed in the wrong field.
            if User.objects.filter(username=name).exists():
                audit(f"someone at {address}", f"failed to sign in as {name}")
            raise


@login_not_required
@never_cache
@sensitive_post_parameters()
@form_view
def by_password(request: HttpRequest) -> HttpResponse:
    form = ThrottledLoginForm(request, post_data(request))
    next_url = request.POST.get("next", request.GET.get("next", ""))
    try:
        if form.is_valid():
            return finish_login(request, form.get_user(), "with a password", next_url)
    except Throttled as refusal:
        return throttled_response(request, refusal)
    context = {"form": form, "next": next_url, "oidc": settings.OIDC and settings.OIDC.name}
    return render(request, "web/login.html", context)


@login_not_required
@never_cache
@require_GET
def by_link(request: HttpRequest, secret: str) -> HttpResponse:
    next_url = request.GET.get("next", "")
    if user := redeem_link(secret):
        reset_failed_logins(user.username, address_of(request))
        return finish_login(request, user, "with a link", next_url)
    if request.user.is_authenticated:
        return _safe_redirect(request, next_url)
    return render(request, "web/link_expired.html", status=HTTPStatus.GONE)


def finish_login(request: HttpRequest, user: User, how: str, next_url: str) -> HttpResponse:
    login(request, user)
    request.session.clear_expired()
    audit(user, f"signed in {how}, from {address_of(request)}")
    return _safe_redirect(request, next_url)


def throttled_response(request: HttpRequest, refusal: Throttled) -> HttpResponse:
    context = {"minutes": math.ceil(refusal.wait_s / 60)}
    response = render(request, "web/throttled.html", context, status=HTTPStatus.TOO_MANY_REQUESTS)
    response["Retry-After"] = refusal.wait_s
    return response


def address_of(request: HttpRequest) -> str:
    return str(request.META.get("REMOTE_ADDR", ""))


def _safe_redirect(request: HttpRequest, next_url: str) -> HttpResponse:
    is_ours = url_has_allowed_host_and_scheme(next_url, request.get_host(), request.is_secure())
    return HttpResponseRedirect(next_url if is_ours else "/")


def _oidc_view(view: View) -> View:
    @login_not_required
    @never_cache
    @require_GET
    @wraps(view)
    def step(request: HttpRequest) -> HttpResponse:
        if not settings.OIDC:
            raise Http404
        from web.accounts.openid import ProviderError

        try:
            return view(request)
        except BadInput as refusal:
            problem, status = str(refusal), HTTPStatus.FORBIDDEN
        except ProviderError as fault:
            logger.warning("Single sign-on failed: %s %r", fault, fault.__cause__)
            problem, status = str(fault), HTTPStatus.BAD_GATEWAY
        return render(request, "web/sign_on_failed.html", {"problem": problem}, status=status)

    return step


@_oidc_view
def oidc_start(request: HttpRequest) -> HttpResponse:
    # A link starts it, not a form, so the CSP's `form-action 'self'` need not allow the provider.
    from web.accounts.openid import redirect_to_provider

    return redirect_to_provider(request)


@_oidc_view
def oidc_callback(request: HttpRequest) -> HttpResponse:
    from web.accounts.openid import authenticate_callback

    user = authenticate_callback(request)
    return finish_login(
        request, user, "by single sign-on", request.session.pop("oidc_login_next", "")
    )
