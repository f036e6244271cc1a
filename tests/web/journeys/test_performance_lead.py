"""A performance lead wants trends, and the commits behind them."""

import csv
import hashlib
import re

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from analysis.models import Project
from scheduler.tasks.sweep import sweep
from tests.branches import Branch
from tests.callers import aside
from tests.field import slow_release
from tests.people import PASSWORD
from web.accounts.users import create_user
from web.models import Role

pytestmark = pytest.mark.system

LEVELS_MS = [200] * 7 + [240] * 5
HASHES = [hashlib.sha1(bytes([number])).hexdigest() for number in range(len(LEVELS_MS) + 1)]
CULPRIT, TITLE = HASHES[8], "Decode avatars on the main thread"


@pytest.fixture(scope="module", autouse=True)
def history(ci):
    """Twelve commits of main, of which the eighth is slow, and one pull request."""
    main = Branch(ci)
    for number, level in enumerate(LEVELS_MS, 1):
        main.send(
            LEVELS_MS[max(number - 2, 0)],
            level,
            commit=HASHES[number],
            base=HASHES[number - 1],
            branch="main",
            author=f"dev-{number % 3 + 1}",
            title=TITLE if HASHES[number] == CULPRIT else f"Change {number}",
        )
    main.send(240, 200, commit="f1ced00", branch="avatars", pr=31, title="Decode off the thread")
    aside(lambda: sweep(timezone.now()))
    aside(lambda: create_user("lead", PASSWORD, Role.DEVELOPER))


@pytest.fixture
def lead(person):
    person.open("/")
    person.sign_in("lead")
    person.follow("chat")
    return person


def test_commits_are_filtered_and_found_by_hash(lead):
    commits = lead.find("region", "Commits").get_by_role("listitem")
    expect(commits).to_have_count(13)
    lead.fill("Branch", "main")
    lead.fill("Author", "dev-3")
    lead.press("Filter")
    expect(commits).to_have_count(4)
    lead.choose("Verdict", "Regressed")
    lead.press("Filter")
    expect(commits).to_have_text([re.compile(TITLE)])

    lead.follow("Clear")
    lead.fill("Pull request", "31")
    lead.press("Filter")
    expect(commits).to_have_text([re.compile("Decode off the thread")])

    lead.follow("Clear")
    lead.fill("Hash", HASHES[3][:6])
    lead.press("Filter")
    lead.sees("Change 3")
    expect(lead.find("main")).not_to_contain_text("Change 4")


def test_a_history_leads_to_its_commits_and_is_exported(lead):
    lead.follow("Scenarios")
    lead.follow("open_chat")
    expect(lead.find("heading", "12 commits on main")).to_be_visible()
    lead.unfold("Set a budget")
    lead.sees("[scenarios.open_chat.metrics.duration]")
    lead.audit("budget")
    with lead.page.expect_download() as started:
        lead.find("link", "Download CSV").click()
    rows = csv.DictReader(started.value.path().read_text().splitlines())
    exported = {row["commit"]: float(row["value"]) for row in rows}
    assert exported == pytest.approx(dict(zip(HASHES[1:], LEVELS_MS, strict=True)), rel=0.01)

    with lead.moving_on():
        lead.page.locator(f"svg a[href*='{CULPRIT}']").last.click()
    expect(lead.find("heading", level=1)).to_contain_text(TITLE)


def test_any_two_commits_are_compared(lead):
    lead.follow("Compare")
    lead.fill("Before", HASHES[2][:8])
    lead.fill("After", HASHES[11][:8])
    lead.press("Compare")
    lead.sees("An estimate")
    lead.sees(re.compile(r"open_chat.* (19|20)(\.\d)?%"))
    lead.audit("of a pair")


def test_an_alert_is_triaged_and_reopened(lead, ci):
    lead.follow("Triage")
    step = lead.row("Step")
    expect(step.get_by_role("link", name="See the commit")).to_have_attribute(
        "href", re.compile(CULPRIT)
    )
    step.get_by_label("Note").fill("Sharper avatars are worth it.")
    lead.press("Accept as new normal", within=step)
    lead.sees("No open alerts")
    lead.follow("Closed")
    expect(step).to_contain_text(re.compile("Note by lead .*Sharper avatars"))
    step.get_by_label("Note").fill("Agreed with design.")
    with lead.moving_on():
        lead.page.keyboard.press("Enter")
    expect(step).to_contain_text("Agreed with design.")
    lead.audit("closed")
    assert [it["state"] for it in ci.get("alerts/").json()["results"]] == ["accepted"]
    lead.press("Reopen")
    assert [it["state"] for it in ci.get("alerts/").json()["results"]] == ["open"]


def test_a_slow_release_is_found_as_a_gap_and_triaged(lead):
    aside(lambda: slow_release(Project.objects.get(), "search"))
    aside(lambda: slow_release(Project.objects.get(), "open_chat"))
    lead.follow("Field")
    lead.sees("Gaps in the suite")
    lead.follow("2.0")
    lead.sees("p50 on low-end phones")
    lead.press("Mark false", within=lead.row("search"))
    lead.audit("of a release")
    with lead.moving_on():
        lead.find("heading", "open_chat duration").get_by_role("link").click()
    lead.sees("Field p50")
    lead.audit("of a scenario with the field")
