import re
from datetime import UTC, datetime
from html import unescape

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from analysis.models import Revision
from tests.branches import Branch

MARKUP = "<img src=x>"


@pytest.fixture
def main(ci):
    main = Branch(ci, name=MARKUP, scenario=MARKUP, metric=MARKUP)
    main.suite = f'[scenarios."{MARKUP}"]\nstart = "cold"\nbudget = 220'
    main.grow([200] * 5 + [250] * 2)
    return main


def pages_of(main):
    project = "/projects/chat/"
    tabs = ("", "scenarios/", "alerts/", "commits/c2/", "compare/?before=c1&after=c2")
    return [*(project + tab for tab in tabs), main.scenario()["url"]]


def test_the_pages_need_a_login_and_keep_users_text_as_text(main, client, admin_client):
    alert, series = main.alerts("id")[0][0], main.series()["id"]
    admin_client.post(f"/alerts/{alert}/triage/", {"state": "acknowledged", "reason": MARKUP})
    admin_client.post(f"/series/{series}/override/", {"gate": "true", "reason": MARKUP})
    for path in pages_of(main):
        assert client.get(path).url.startswith("/login/")
        text = admin_client.get(path).text
        assert MARKUP not in text
        assert "&lt;img src=x&gt;" in text


def test_queries_do_not_grow_with_history(main, ci, admin_client):
    routes = ["scenarios/", "alerts/", f"scenarios/{main.scenario()['id']}/history/"]
    calls = [(admin_client, path) for path in pages_of(main)] + [(ci, route) for route in routes]

    def counts():
        for caller, path in calls:
            with CaptureQueriesContext(connection) as queries:
                assert caller.get(path).status_code == 200
            yield len(queries)

    few = list(counts())
    main.grow([250] * 3 + [300] * 3)
    Branch(ci, name=main.name, scenario="search").grow([200])
    assert list(counts()) == few


def test_noise_is_a_percentage_as_in_the_reports(main, admin_client):
    shown = f">{main.series()['cov']:.1%}"
    assert shown in admin_client.get(main.scenario()["url"]).text
    assert shown in admin_client.get("/projects/chat/scenarios/").text


def test_the_chart_leads_to_each_commit_and_marks_the_step_and_the_budget(main, admin_client):
    chart = re.search("<figure.*</figure>", admin_client.get(main.scenario()["url"]).text, re.S)[0]
    assert re.findall('href="/projects/chat/commits/(.*?)/"', chart) == main.commits()
    assert re.search(r">\+2[45]\.\d%<", chart)
    assert "Budget of 220 ms" in chart


def test_a_scenarios_page_shows_a_budget_that_a_suite_takes(ci, admin_client):
    main = Branch(ci, scenario="open chat.é", metric="timeToFullDisplay")
    main.grow([200])
    page = admin_client.get(main.scenario()["url"]).text
    example = unescape(re.search("Set a budget.*?<code>(.*?)</code>", page, re.S)[1])
    main.suite = f'[scenarios."open chat.é"]\nstart = "cold"\n{example}'
    main.grow([250])
    assert main.alerts("kind", "before") == [("budget", 220)]


def test_the_chart_dates_its_axis_and_each_commit(main, admin_client):
    Revision.objects.update(created_at=datetime(2026, 3, 9, 12, tzinfo=UTC))
    early = Revision.objects.filter(commit__in=["c1", "c2", "c3"])
    early.update(created_at=datetime(2026, 2, 27, 12, tzinfo=UTC))
    chart = re.search("<figure.*</figure>", admin_client.get(main.scenario()["url"]).text, re.S)[0]
    assert re.findall(r">(\d+ (?:Feb|Mar))<", chart) == ["27 Feb", "9 Mar"]
    assert "<title>c4, 2026-03-09: " in chart


@pytest.mark.parametrize("levels", [[0], [0, 0], [-5, 5, 1e25], [1e-300, 1e-300]])
def test_the_chart_copes_with_any_values(ci, admin_client, levels):
    main = Branch(ci)
    main.grow(levels)
    text = admin_client.get(main.scenario()["url"]).text
    assert re.search("<figure.*</figure>", text, re.S)[0].count("<circle") == len(levels)


def test_triage_moves_an_alert_off_the_projects_page_and_leads_back(main, admin_client):
    assert "2 open alerts" in admin_client.get("/projects/chat/").text
    first, second = (f"/alerts/{pk}/triage/" for (pk,) in main.alerts("id"))
    assert admin_client.post(first, {"state": "false", "next": "/devices/"}).url == "/devices/"
    assert admin_client.post(second, {"state": "accepted", "next": "//example.com"}).url == "/"
    assert admin_client.post(second, {"state": "recovered"}).status_code == 400
    assert "open alert" not in admin_client.get("/projects/chat/").text
    assert admin_client.get("/projects/chat/alerts/?show=closed").text.count("Reopen") == 2
