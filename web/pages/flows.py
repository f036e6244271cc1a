"""The page of a commit's flows, and of how they differ from those of any other build."""

from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.safestring import mark_safe
from django.views.decorators.http import require_safe

from analysis.errors import BadInput
from analysis.explanations.explanation import Source
from analysis.explanations.flow_listing import best_flows
from analysis.reports.explanation_html import render_explanation
from analysis.reports.traces.html import render_flows
from scheduler.explanations.flows import (
    NoSuchBuild,
    diff_builds,
    find_build,
    observed_of,
    ran_on_virtual_phones,
)
from scheduler.models import Build
from web.accounts.roles import project_named
from web.pages.parts.commit_search import commit_named

_SUGGESTED_BASES = 30
_SOURCES = {
    Source.BACKEND: "from the app and its backend",
    Source.TELEMETRY: "from telemetry",
    Source.PERFETTO: "from Perfetto traces",
    Source.REQUESTS: "the app sent no spans, so these are its requests to the mock server",
}


@require_safe
def flows(request: HttpRequest, name: str, commit: str) -> HttpResponse:
    project = project_named(request, name)
    base = request.GET.get("base", "").strip()
    others = project.commit_builds.exclude(commit=commit.replace("\0", "")).order_by("-id")
    context: dict[str, object] = {
        "project": project,
        "commit": commit,
        "revision": commit_named(project, commit),
        "base": base,
        "others": others.values_list("commit", flat=True)[:_SUGGESTED_BASES],
    }
    try:
        build = find_build(project, commit)
        context["virtual"] = ran_on_virtual_phones(build)
        context |= _differences(build, base) if base else _flows(build)
    except BadInput as error:
        context["problem"] = str(error)
        status = HTTPStatus.NOT_FOUND if isinstance(error, NoSuchBuild) else HTTPStatus.BAD_REQUEST
        return render(request, "web/flows.html", context, status=status)
    return render(request, "web/flows.html", context)


def _flows(build: Build) -> dict[str, object]:
    return {
        "scenarios": [
            (scenario, _SOURCES[source], mark_safe(render_flows(found)))
            for scenario, source, found in best_flows(observed_of(build))
        ]
    }


def _differences(build: Build, base: str) -> dict[str, object]:
    explanation = diff_builds(find_build(build.project, base, build.apk.package), build)
    return {"explanation": explanation, "report": mark_safe(render_explanation(explanation))}
