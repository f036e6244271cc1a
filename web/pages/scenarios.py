"""The pages of scenarios: their noise, their gates and their history."""

from django.core.exceptions import PermissionDenied
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils import timezone
from django.utils.safestring import SafeString, mark_safe

from analysis.errors import BadInput
from analysis.gating import gate_today, remove_override, set_override
from analysis.history import History, branches_of, rollouts_of, scenarios_of, series_of
from analysis.models import Alert, Project, Scenario, Series
from analysis.reports.history_plot import plot_history
from analysis.reports.templating import render as render_report
from analysis.triage import alerts_of
from web.addresses import server_url
from web.histories import asked_history, csv_download
from web.pages.actions import decision, reason_in
from web.pages.paging import PAGE_SIZE, page_of

_LATEST_COMMITS = 10


def scenarios(request: HttpRequest, name: str) -> HttpResponse:
    project = get_object_or_404(Project, name=name)
    page = page_of(request, scenarios_of(project).order_by("name"))
    rows = []
    for scenario in page.items:
        every = series_of(scenario)
        shown = [series for series in every if series.is_watched] or every[:1]
        rows.append((scenario, [(series, gate_today(series)) for series in shown]))
    context = {"project": project, "page": page, "rows": rows, "server_url": server_url(request)}
    return render(request, "web/scenarios.html", context)


def scenario(request: HttpRequest, pk: int) -> HttpResponse:
    project = get_object_or_404(Project, scenarios=pk)
    scenario = get_object_or_404(scenarios_of(project), pk=pk)
    history = asked_history(scenario, request.GET)
    series = history.series
    alerts = alerts_of(project).filter(series=series, state__in=Alert.UNRESOLVED)
    context = {
        "project": project,
        "scenario": scenario,
        "series": series,
        "gate": gate_today(series),
        "overrides": series.overrides.order_by("-id")[:PAGE_SIZE],
        "every_series": [(other, gate_today(other)) for other in series_of(scenario)],
        "history": history,
        "branches": branches_of(series),
        "chart": _chart(project, history) if history.points else None,
        "latest": history.points[::-1][:_LATEST_COMMITS],
        "rollouts": rollouts_of(series),
        "alerts": alerts[:PAGE_SIZE],
    }
    return render(request, "web/scenario.html", context)


def _chart(project: Project, history: History) -> SafeString:
    def link_to(commit: str) -> str:
        return reverse("commit", args=[project.name, commit])

    unit = history.series.metric.unit
    plot = plot_history(history.readings, history.changes, history.budget, unit)
    return mark_safe(render_report("history.html", plot=plot, link_to=link_to))


def csv(request: HttpRequest, pk: int) -> FileResponse:
    return csv_download(asked_history(get_object_or_404(Scenario, pk=pk), request.GET))


@decision
def override(request: HttpRequest, pk: int) -> None:
    if not request.user.is_superuser:
        raise PermissionDenied
    series, by = get_object_or_404(Series, pk=pk), request.user.get_username()
    match request.POST.get("gate"):
        case "true" | "false" as gate:
            set_override(series, gate == "true", reason_in(request), by, timezone.now())
        case "remove":
            remove_override(series, by, timezone.now())
        case _:
            raise BadInput("Choose whether it gates, or remove the override.")
