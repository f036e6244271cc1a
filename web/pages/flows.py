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
from scheduler.explanations.flows import NamedBuild, NoSuchBuild, diff_builds, find_build, flows_of
from web.accounts.roles import project_named
from web.pages.parts.commit_search import commit_named
from web.pages.parts.reports import evidence_urls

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
        context |= _differences(build, base) if base else _flows(build)
    except BadInput as error:
        context["problem"] = str(error)
        status = HTTPStatus.NOT_FOUND if isinstance(error, NoSuchBuild) else HTTPStatus.BAD_REQUEST
        return render(request, "web/flows.html", context, status=status)
    return render(request, "web/flows.html", context)


def _flows(build: NamedBuild) -> dict[str, object]:
    flows = flows_of(build)
    return {
        "virtual": flows.virtual,
        "sources": flows.sources,
        "warnings": flows.warnings,
        "scenarios": [
            (scenario, _SOURCES[source], mark_safe(render_flows(found)))
            for scenario, source, found in best_flows(flows.observed)
        ],
    }


def _differences(after: NamedBuild, base: str) -> dict[str, object]:
    diff = diff_builds(find_build(after.build.project, base, after.build.apk.package), after)
    explanation, summary = diff.explanation, diff.explanation.summary
    urls = evidence_urls(diff.shown.stored, explanation) if diff.shown else {}
    return {
        "virtual": diff.virtual,
        "sources": [diff.shown] if diff.shown else diff.sources,
        "results": diff.results,
        "shown": diff.shown,
        "warnings": (*explanation.warnings, *(summary.warnings if summary else ())),
        "explanation": explanation,
        "report": mark_safe(render_explanation(explanation, urls.get)),
    }
