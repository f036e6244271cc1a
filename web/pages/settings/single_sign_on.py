"""Signs a person in at an OpenID provider.

A link starts it, not a form, so the policy's `form-action 'self'` need not admit the provider.
"""

import logging
from collections.abc import Callable
from functools import wraps
from http import HTTPStatus

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from analysis.errors import BadInput
from web.pages.settings.sign_in import admit

logger = logging.getLogger(__name__)

View = Callable[[HttpRequest], HttpResponse]


def _step(view: View) -> View:
    @login_not_required
    @never_cache
    @require_GET
    @wraps(view)
    def step(request: HttpRequest) -> HttpResponse:
        if not settings.OIDC:
            raise Http404
        from web.accounts.openid import ProviderFault

        try:
            return view(request)
        except BadInput as refusal:
            problem, status = str(refusal), HTTPStatus.FORBIDDEN
        except ProviderFault as fault:
            logger.warning("Single sign-on failed: %s %r", fault, fault.__cause__)
            problem, status = str(fault), HTTPStatus.BAD_GATEWAY
        return render(request, "web/sign_on_failed.html", {"problem": problem}, status=status)

    return step


@_step
def start(request: HttpRequest) -> HttpResponse:
    from web.accounts.openid import send_to_provider

    return send_to_provider(request)


@_step
def callback(request: HttpRequest) -> HttpResponse:
    from web.accounts.openid import user_returning

    user = user_returning(request)
    return admit(request, user, "by single sign-on", request.session.pop("oidc_login_next", ""))
