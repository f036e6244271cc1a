"""Signs a person in by a one-time link."""

from http import HTTPStatus

from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from web.accounts import redeem_link


@login_not_required
@never_cache
@require_GET
def sign_in(request: HttpRequest, secret: str) -> HttpResponse:
    if user := redeem_link(secret):
        login(request, user)
    if not request.user.is_authenticated:
        return render(request, "web/link_expired.html", status=HTTPStatus.GONE)
    wanted = request.GET.get("next", "")
    is_ours = url_has_allowed_host_and_scheme(wanted, allowed_hosts=None)
    return HttpResponseRedirect(wanted if is_ours else "/")
