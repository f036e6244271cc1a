import re

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from analysis.explanations.blocks import INDEX, BlockEntry
from analysis.models import Project
from scheduler.models import Build, Job
from tests.callers import measured, zipped
from web.accounts.users import create_user
from web.models import AuditEntry, Role

VIDEO = bytes(range(200))


@pytest.fixture
def person(ci):
    def sign_in(role):
        browser = Client()
        browser.force_login(create_user(role.label, None, role, Project.objects.get()))
        return browser

    return sign_in


@pytest.fixture
def recorded(ci, agent, admin_client):
    facts = {"package": "a.b", "purpose": "recording", "round": None, "warmups": 0, "iterations": 1}
    index = "".join(
        BlockEntry(folder=side, scenario="send", side=side, counted=True, **facts).model_dump_json()
        + "\n"
        for side in ("after", "before")
    )
    files = {"before/screen.mp4": VIDEO, "after/screen.mp4": b"x", "after/logcat.txt": "<b>hi</b>"}
    job = ci.submit()
    agent.finish(measured(), zipped({INDEX: index, "page.html": "<b>hi</b>"} | files))
    return admin_client.get(job["url"]).text


def test_a_developer_reruns_cancels_and_accepts_where_a_viewer_only_reads(ci, agent, person):
    job = ci.submit(commit="abc1234")
    agent.finish(measured(slower_pct=30))
    viewer, developer = person(Role.VIEWER), person(Role.DEVELOPER)
    commit = "/projects/chat/commits/abc1234/"

    def actions(browser):
        return re.findall(r'action="(/(?:jobs|comparisons)/.*?)"', browser.get(commit).text)

    rerun, accept = actions(developer)
    assert actions(viewer) == []
    assert {viewer.post(path, {"reason": "x"}).status_code for path in (rerun, accept)} == {403}
    again = developer.post(rerun).url
    assert "in the queue" in viewer.get(commit).text
    assert (actions(developer), actions(viewer)) == ([f"{again}cancel/"], [])
    developer.post(f"{again}cancel/")
    developer.post(accept, {"reason": "Worth it."})
    assert "developer accepted this regression" in viewer.get(job["url"]).text
    done = AuditEntry.objects.filter(by="developer").order_by("id")
    assert [entry.action.split()[0] for entry in done] == ["reran", "cancelled", "accepted"]


def test_a_job_whose_build_was_removed_says_so_and_offers_no_rerun(ci, agent, admin_client):
    job = ci.submit()
    agent.finish(measured())
    Build.objects.update(removed_at=Job.objects.get().created_at)
    page = admin_client.get(job["url"]).text
    assert "Removed by retention" in page
    assert "/rerun/" not in page


def test_a_bisection_that_cannot_start_says_why(ci, admin_client):
    refusal = admin_client.post(f"/jobs/{ci.submit()['id']}/bisect/")
    assert (refusal.status_code, "has no verdict yet" in refusal.text) == (400, True)


def test_a_jobs_queries_do_not_grow_with_its_bisections(ci, agent, admin_client, apps, sweep_after):
    scenarios = ("open_chat", "send", "search")
    ci.send_form("builds/", after=apps / "good/app.apk", commit="c1")
    job = ci.submit(commit="c2", base="c0", ancestry="c2 c1 c0", pr=1)
    agent.finish(measured(25, scenarios))
    counts = []
    for scenario in scenarios:
        ci.send_form("bisections/", job=job["id"], scenario=scenario).raise_for_status()
        sweep_after(0)
        with CaptureQueriesContext(connection) as queries:
            page = admin_client.get(job["url"]).text
        counts.append(len(queries))
    assert page.count("</code> against <code>c0</code></a>") >= len(scenarios)
    assert counts == counts[:1] * len(scenarios)


def test_every_file_of_an_attempt_is_on_exactly_one_page(ci, agent, admin_client):
    names = [f"block-{number % 70}/{number}.log" for number in range(220)]
    names += [f"crowded/{number}.log" for number in range(30)]
    job = ci.submit()
    agent.finish(measured(), zipped(dict.fromkeys(names, "")))
    first = admin_client.get(job["url"]).text
    (path,) = re.findall(r'href="([^"]*/files/)\?page=2"', first)
    second, last, beyond = (admin_client.get(path, {"page": n}).text for n in (2, 3, 99))
    assert sorted(re.findall(r'/logs/([^"]*)"', first + second + last)) == sorted(names)
    assert ['href="?page=3"' in second, 'rel="next"' in last] == [True, False]
    assert "crowded/29.log" in beyond


def test_both_recordings_are_shown_and_served_in_ranges(recorded, admin_client):
    before, after = re.findall(r'"([^"]*/recordings/[^"]*)"', recorded)
    assert (before.split("/")[-2], after.split("/")[-2]) == ("before", "after")
    expected = {
        "": (200, None, VIDEO),
        "bytes=10-19": (206, "bytes 10-19/200", VIDEO[10:20]),
        "bytes=190-": (206, "bytes 190-199/200", VIDEO[190:]),
        "bytes=190-999": (206, "bytes 190-199/200", VIDEO[190:]),
        "bytes=-5": (206, "bytes 195-199/200", VIDEO[-5:]),
        "bytes=200-": (416, "bytes */200", b""),
        "bytes=9-1": (200, None, VIDEO),
        "bytes=0-1,5-6": (200, None, VIDEO),
    }
    for asked, answer in expected.items():
        reply = admin_client.get(before, headers={"Range": asked})
        assert (reply.status_code, reply.get("Content-Range"), reply.getvalue()) == answer
        assert (reply["Content-Type"], int(reply["Content-Length"])) == (
            "video/mp4",
            len(answer[2]),
        )


def test_a_log_opens_as_plain_text_and_no_other_file_does(recorded, admin_client):
    (link,) = re.findall(r'"([^"]*/logs/after/logcat.txt)"', recorded)
    log = admin_client.get(link)
    assert (log.getvalue(), log["Content-Type"]) == (b"<b>hi</b>", "text/plain; charset=utf-8")
    assert log["X-Content-Type-Options"] == "nosniff"
    assert "sandbox" in log["Content-Security-Policy"]
    assert admin_client.get(link.replace("after/logcat.txt", "page.html")).status_code == 404
