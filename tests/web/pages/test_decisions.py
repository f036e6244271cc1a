"""Triage and acceptance do what their buttons say, once, and are recorded."""

import re

import pytest
from django.test import Client

from analysis.models import Alert, StoredComparison
from tests.branches import Branch
from tests.callers import measured
from web.accounts.users import create_user
from web.models import AuditEntry, Role

ALERTS = "/projects/chat/alerts/"
HASH = "30a62366" + "f" * 32


@pytest.fixture
def main(ci):
    main = Branch(ci)
    main.suite = '[scenarios.open_chat]\nstart = "cold"\nbudget = 220'
    main.grow([257])
    return main


@pytest.fixture
def other():
    client = Client()
    client.force_login(create_user("dev-1", None, Role.DEVELOPER))
    return client


def open_tab(client, page, action="triage"):
    """Loads a page, and returns a function that submits its form, however much later."""
    form = re.search(f'<form[^>]*action="([^"]*/{action}/)".*?</form>', client.get(page).text, re.S)
    hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', form[0]))
    return lambda **fields: client.post(form[1], hidden | fields)


def log():
    entries = AuditEntry.objects.filter(by__in=["admin", "dev-1"]).order_by("id")
    return [str(entry) for entry in entries]


def test_a_stale_tab_neither_reopens_an_alert_nor_accepts_it_again(main, admin_client, other):
    stale, fresh = open_tab(other, ALERTS), open_tab(admin_client, ALERTS)
    for _double_click in range(2):
        assert fresh(state="accepted", reason="Fonts.").status_code == 302
    for state in ("open", "acknowledged", "accepted"):
        refusal = stale(state=state, reason="My own reason.")
        assert refusal.status_code == 400
        assert "now marked as accepted, by admin" in refusal.text
        assert "You wrote: My own reason." in refusal.text
    assert main.alerts("state", "triaged_by", "note") == [("accepted", "admin", "Fonts.")]
    alert = Alert.objects.get()
    assert log() == [f"admin marked {alert} (open_chat duration, commit c1) as accepted: Fonts."]


def test_a_stale_tab_does_not_accept_a_level_that_it_never_showed(main, admin_client):
    submit = open_tab(admin_client, ALERTS)
    main.grow([410])
    assert re.search("gone from 25.* ms to 4.* ms", submit(state="accepted").text)
    assert submit(state="accepted", level="x").status_code == 400
    assert submit(state="acknowledged").status_code == 302


def test_a_note_and_a_decision_each_keep_their_author(main, admin_client, other):
    open_tab(other, ALERTS)(state="open", reason="It is the fonts.")
    open_tab(admin_client, ALERTS)(state="accepted")
    assert main.alerts("triaged_by", "note_by") == [("admin", "dev-1")]
    closed = f"{ALERTS}?show=closed"
    assert re.search("Note by dev-1 .*: It is the fonts.", other.get(closed).text)
    open_tab(other, closed)(state="accepted", reason="And the icons.")
    main.ci.send_form(f"alerts/{Alert.objects.get().pk}/triage/", state="accepted")
    assert main.alerts("state", "triaged_by", "note") == [("accepted", "admin", "And the icons.")]
    assert [line.split()[1] for line in log()] == ["wrote", "marked", "wrote"]


def test_a_second_acceptance_and_a_stale_withdrawal_are_refused_aloud(ci, admin_client, other):
    page = Branch(ci).send(after=250, commit="abc")["url"]
    first, second = open_tab(admin_client, page, "accept"), open_tab(other, page, "accept")
    assert [first(reason="Fonts.").status_code for _ in range(2)] == [302, 302]
    assert "admin has already accepted this: Fonts." in second(reason="Icons.").text
    stale = open_tab(admin_client, page, "withdraw")
    open_tab(other, page, "withdraw")()
    second(reason="Icons.")
    assert "dev-1 has accepted this anew" in stale().text
    assert ci.get("commits/abc/").json()["accepted"]["reason"] == "Icons."
    assert [line.split()[1] for line in log()] == ["accepted", "withdrew", "accepted"]


@pytest.mark.parametrize("job", ["no commit", "A/A", "replaced"])
def test_a_job_that_decides_no_commit_cannot_be_accepted(ci, agent, admin_client, job):
    asked = {"no commit": {}, "A/A": {"commit": "abc", "before": None, "aa": "true"}}
    page = ci.submit(**asked.get(job, {"commit": "abc"}))["url"]
    agent.finish(measured(25))
    red = StoredComparison.objects.get()
    if job == "replaced":
        ci.submit(commit="abc")
        agent.finish(measured(25))
    assert "Accept this" not in admin_client.get(page).text
    refusal = admin_client.post(f"/comparisons/{red.pk}/accept/", {"reason": "Worth it."})
    assert "decides no commit" in refusal.text


def test_a_green_check_is_promised_only_where_nothing_else_blocks(ci, admin_client):
    page = Branch(ci).send(after=250, commit="abc")["url"]
    assert "The check turns green." in admin_client.get(page).text
    Branch(ci, scenario="search").send(after=250, commit="abc")
    assert "Another result blocks this commit too" in admin_client.get(page).text


def test_the_audit_log_names_the_job_and_is_searched_by_commit(ci, agent, admin_client):
    job = ci.submit(commit=HASH)
    agent.finish(measured(25))
    open_tab(admin_client, job["url"], "accept")(reason="Fonts.")
    rerun = open_tab(admin_client, job["url"], "rerun")
    assert rerun().url == rerun().url
    for search in (HASH, HASH[:8].upper()):
        page = admin_client.get("/projects/chat/settings/audit/", {"q": search}).text
        assert re.findall(rf"<td>(\w+) job {job['id']} of commit 30a62366\b", page) == [
            "reran",
            "accepted",
        ]
