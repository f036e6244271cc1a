import re
from html import unescape
from importlib import import_module

import pytest
from django.apps import apps as django_apps
from django.test import Client

from analysis.models import FormerBranch, Project
from tests.branches import Branch
from tests.callers import measured
from web.accounts.users import create_user
from web.models import Role

HOME = "/projects/chat/"


def commits_on(page):
    return re.findall(r'id="commit-(.*?)"', page.text)


def follow(client, page, rel):
    found = re.search(f'rel="{rel}" href="(.*?)"', page.text)
    return found and client.get(page.request["PATH_INFO"] + unescape(found[1]))


def test_filters_narrow_the_commits_alone_and_together(ci, admin_client):
    main = Branch(ci)
    main.send(commit="aaaa111", branch="main")
    main.send(after=300, commit="aaaa222", branch="topic", pr=7)
    accepted = main.send(after=300, commit="bbbb333", branch="main")
    admin_client.post(f"/comparisons/{accepted['id']}/accept/", {"reason": "Worth it."})
    ci.submit(commit="cccc444", branch="topic", pr=8, author="dev-1")
    expected = {
        "branch=main": ["bbbb333", "aaaa111"],
        "pr=7": ["aaaa222"],
        "author=dev-1": ["cccc444"],
        "verdict=regressed": ["aaaa222"],
        "verdict=accepted": ["bbbb333"],
        "verdict=pending": ["cccc444"],
        "q=aaaa": ["aaaa222", "aaaa111"],
        "q=aaaa&branch=main": ["aaaa111"],
        "q=aaaa&pr=8": [],
        "q=aa%25": [],
        "q=%00&author=%00": [],
        "pr=99999999999999999999": [],
    }
    assert {it: commits_on(admin_client.get(f"{HOME}?{it}")) for it in expected} == expected
    assert "Enter a whole number" in admin_client.get(f"{HOME}?pr=seven").text


def test_a_commit_stays_in_each_branch_and_pull_request_that_it_was_submitted_for(ci, admin_client):
    for place in ({"branch": "fix", "pr": 500}, {"branch": "main"}, {"branch": "release"}) * 2:
        Branch(ci).send(commit="aaaa111", **place)
    Branch(ci).send(commit="bbbb222", branch="other", pr=501)
    for query in ("branch=fix", "pr=500", "branch=main", "branch=release", "branch=main&pr=500"):
        assert commits_on(admin_client.get(f"{HOME}?{query}")) == ["aaaa111"]
        assert [it["commit"] for it in ci.get(f"commits/?{query}").json()["results"]] == ["aaaa111"]
    page = admin_client.get(f"{HOME}commits/aaaa111/").text
    assert re.findall(r'\?(?:branch|pr)=(\w+)"', page) == ["release", "fix", "main", "500"]


def test_the_upgrade_finds_the_branches_that_commits_had_left(ci, admin_client):
    for place in ({"branch": "fix", "pr": 500}, {"branch": "main"}):
        Branch(ci).send(commit="aaaa111", **place)
    FormerBranch.objects.all().delete()
    import_module("analysis.migrations.0010_fill_former_branches").fill(django_apps, None)
    assert list(FormerBranch.objects.values_list("branch", "pull_request")) == [("fix", 500)]


def test_a_hash_in_capitals_finds_its_commit(ci, agent, admin_client):
    ci.submit(commit="abcdef123456", base="fedcba654321")
    agent.finish(measured())
    assert commits_on(admin_client.get(f"{HOME}?q=ABCD")) == ["abcdef123456"]
    assert admin_client.get(f"{HOME}commits/ABCDEF12/").status_code == 200
    assert ci.get("commits/ABCDEF12/").json()["commit"] == "abcdef123456"
    assert ci.get("commits/ABCDEF12/flows/").status_code == 200
    for route in ("jobs", "comparisons", "builds"):
        assert len(ci.get(f"{route}/?commit=ABCDEF123456").json()["results"]) == 1


def test_a_search_stays_within_its_project(ci, admin_client):
    Project.objects.create(name="other").revisions.create(commit="aaaa111", pull_request=7)
    assert commits_on(admin_client.get(f"{HOME}?q=aaaa")) == []
    assert commits_on(admin_client.get(f"{HOME}?pr=7")) == []


def test_paging_keeps_the_filter_and_its_place_while_commits_arrive(ci, admin_client):
    revisions = Project.objects.get().revisions
    for number in range(130):
        revisions.create(commit=f"c{number}", branch=("main", "topic")[number % 2])
    first = admin_client.get(f"{HOME}?branch=main")
    revisions.create(commit="newest", branch="main")
    second = follow(admin_client, first, "next")
    third = follow(admin_client, second, "next")
    seen = [commit for page in (first, second, third) for commit in commits_on(page)]
    assert seen == [f"c{number}" for number in range(128, -1, -2)]
    assert follow(admin_client, third, "next") is None
    assert commits_on(follow(admin_client, third, "prev")) == commits_on(second)
    for place in ("after=x", "before=999999999999999999999", "after=%00", "page=0"):
        assert commits_on(admin_client.get(f"{HOME}?{place}"))[0] == "newest"


def test_projects_are_paged_by_name_and_shown_only_to_members(admin_client):
    for number in reversed(range(31)):
        project = Project.objects.create(name=f"app-{number:02}")
    second = follow(admin_client, admin_client.get("/"), "next")
    assert set(re.findall(r"app-\d+", second.text)) == {"app-30"}
    member = Client()
    member.force_login(create_user("dev-1", None, Role.VIEWER, project))
    assert set(re.findall(r"app-\d+", member.get("/").text)) == {"app-00"}


def test_a_trend_follows_the_trunk_and_its_latest_commits(ci, admin_client):
    main = Branch(ci)
    main.grow([200, 200, 300, 300])
    main.send(900, 900, commit="t1", branch="topic")
    (trend,) = admin_client.get(HOME).context["trends"]
    assert trend.values == pytest.approx([200, 200, 300, 300], rel=0.01)
    assert trend.change_pct == pytest.approx(50, abs=1)
