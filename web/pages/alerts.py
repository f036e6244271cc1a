"""The page of a project's alerts, and their triage."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone

from analysis.models import Alert, Project
from analysis.triage import alerts_of, triage
from web.pages.actions import decision, reason_in
from web.pages.paging import page_of


def alerts(request: HttpRequest, name: str) -> HttpResponse:
    project = get_object_or_404(Project, name=name)
    closed = request.GET.get("show") == "closed"
    states = [state for state in Alert.State if (state in Alert.UNRESOLVED) != closed]
    page = page_of(request, alerts_of(project).filter(state__in=states))
    return render(request, "web/alerts.html", {"project": project, "page": page, "closed": closed})


@decision
def triage_alert(request: HttpRequest, pk: int) -> None:
    alert, state = get_object_or_404(Alert, pk=pk), request.POST.get("state", "")
    triage(alert, state, reason_in(request), request.user.get_username(), timezone.now())
