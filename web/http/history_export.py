"""The history that a request asks for, as pages and the API both choose and export it."""

import io

from django.http import FileResponse, Http404, QueryDict
from django.utils.text import slugify

from analysis.history.series import History, branches_of, history_of, lineage_for, series_of
from analysis.models import Scenario
from analysis.reports.history.csv_file import render_history_csv
from web.http.downloads import download


def requested_history(scenario: Scenario, query: QueryDict) -> History:
    """Returns the history that `?series=ID&branch=` selects, by default the main one."""
    choices = series_of(scenario)
    asked = query.get("series")
    series = next((series for series in choices if not asked or asked == str(series.pk)), None)
    if series is None:
        raise Http404
    branch = query["branch"] if "branch" in query else next(iter(branches_of(series)), "")
    # PostgreSQL cannot even compare a text that holds NUL.
    branch = str(branch).replace("\0", "")
    return history_of(series, branch, lineage_for(series, branch))


def csv_download(history: History) -> FileResponse:
    metric = history.series.metric
    points = ((point.commit, point.value, point.device) for point in history.points)
    text = render_history_csv(metric.scenario.name, metric.name, metric.unit, points)
    return download(io.BytesIO(text.encode()), f"{slugify(str(history.series)) or 'history'}.csv")
