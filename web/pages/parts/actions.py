"""Views for the buttons and small forms that POST an action, and the reason typed into them."""

from collections.abc import Callable
from functools import wraps
from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from analysis.errors import BadInput
from analysis.limits import MAX_REASON_CHARS
from analysis.reports.wording import one_line


def post_action(act: Callable[..., str | None]) -> Callable[..., HttpResponse]:
    """Makes a POST view that redirects to what `act` returns or to `next`, or shows the error."""

    @require_POST
    @wraps(act)
    def view(request: HttpRequest, **route: object) -> HttpResponse:
        back = request.POST.get("next", "")
        if not (back.startswith("/") and url_has_allowed_host_and_scheme(back, None)):
            back = "/"
        try:
            onward = act(request, **route)
        except BadInput as error:
            context = {"problem": str(error), "back": back}
            return render(request, "web/refused.html", context, status=HTTPStatus.BAD_REQUEST)
        return redirect(onward or back)

    return view


def reason_in(request: HttpRequest) -> str:
    reason = one_line(request.POST.get("reason", ""))
    if len(reason) > MAX_REASON_CHARS:
        raise BadInput(f"That is over {MAX_REASON_CHARS:,} characters. Shorten it, or link to it.")
    return reason
