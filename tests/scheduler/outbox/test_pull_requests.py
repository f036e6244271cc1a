import re

import pytest
from django.contrib.auth import get_user_model
from django.test import Client
from django.urls import reverse
from markdown_it import MarkdownIt

from analysis.commits.revisions import CommitInfo, record_revision
from analysis.models import Project
from analysis.results.store import store_comparison
from analysis.stats.comparison import Failure, Headline, Why
from analysis.stats.gate.verdicts import compare, confirm
from analysis.stats.policy import Policy
from analysis.stats.samples import Measurements
from scheduler.models import Delivery
from scheduler.tasks.history import publish
from tests.callers import measured, phone
from tests.destinations import LOST, SOMEONE, Azure, GitHub, GitLab, Reply

OLD, NEW = "a" * 40, "b" * 40
MARKER = "[//]: # (pacegate:chat)"
LAB_FAULT = Failure(kind="lab", message="The phone was unplugged.")


@pytest.fixture(params=[GitHub, GitLab, Azure])
def forge(request, connect):
    forge = connect(request.param)
    forge.pushes.append(OLD)
    return forge


@pytest.fixture
def github(connect):
    github = connect(GitHub)
    github.pushes.append(OLD)
    return github


def comparison(slower_pct, scenarios=("open_chat",), **changes):
    measurements = measured(slower_pct, scenarios).measurements
    return compare(measurements, Policy()).model_copy(update=changes)


def store(found, commit=OLD, project="chat", subject="one", pull_request=5):
    owner = Project.objects.get(name=project)
    location = record_revision(owner, CommitInfo(commit, branch="topic", pull_request=pull_request))
    stored = store_comparison(owner, location, found, Measurements(), Policy(), [], subject=subject)
    publish(stored)
    return stored


def decide(page, stored, by, reason=""):
    browser = Client()
    browser.force_login(get_user_model().objects.create_superuser(by))
    assert browser.post(reverse(page, args=[stored.pk]), {"reason": reason}).status_code == 302


def submit(ci, commit=OLD, **fields):
    return ci.submit(commit=commit, branch="topic", pr=5, **fields)


def only_comment(forge):
    (comment,) = forge.ours
    return comment["body"]


def test_a_red_comment_is_edited_when_a_push_fixes_it(forge, ci, agent, deliver):
    job = submit(ci)
    deliver()
    assert (forge.status(OLD)["state"], forge.ours) == (forge.PENDING, [])
    agent.finish(measured(25))
    deliver()
    status = forge.status(OLD)
    assert status["state"] == forge.RED
    assert status["text"].startswith("[Virtual phones] ")
    assert status["url"].endswith(f"/projects/chat/commits/{OLD}/")
    for words in ("chat: regressed", "| open_chat |", "+25.0%", "virtual phones", "aaaaaaaa"):
        assert words in only_comment(forge)
    assert f"/jobs/{job['id']}/)" in only_comment(forge)

    forge.pushes.append(NEW)
    submit(ci, NEW)
    agent.finish(measured(0))
    deliver()
    assert (forge.status(OLD)["state"], forge.status(NEW)["state"]) == (forge.RED, forge.GREEN)
    assert "chat: unchanged" in only_comment(forge)
    assert {it.state for it in Delivery.objects.all()} == {"delivered"}


def test_no_change_gets_no_comment_unless_a_trace_changed(github, deliver):
    store(comparison(0))
    deliver()
    assert (github.status(OLD)["state"], github.comments) == ("success", [])
    store(comparison(0, why=(Why(kind="trace", scenario="open_chat", sentence="A new call."),)))
    deliver()
    assert "A new call." in only_comment(github)


def test_an_acceptance_turns_it_green_and_its_withdrawal_red(forge, deliver):
    stored = store(comparison(25))
    deliver()
    assert f"[accept the regression]({forge.status(OLD)['url']})" in only_comment(forge)
    decide("accept", stored, "dev-1", "Worth it.")
    deliver()
    assert "accept the regression" not in only_comment(forge)
    assert forge.status(OLD)["state"] == forge.GREEN
    assert "**Accepted** by dev-1: Worth it." in only_comment(forge)
    decide("withdraw", stored, "dev-2")
    deliver()
    assert forge.status(OLD)["state"] == forge.RED
    assert "Accepted" not in only_comment(forge)


def test_no_verdict_blocks_unless_the_project_makes_it_a_warning(forge, deliver):
    Project.objects.update(no_verdict_blocks=False)
    undecided = compare(Measurements(), Policy(), failures=[LAB_FAULT])
    store(undecided)
    deliver()
    assert forge.status(OLD)["state"] == forge.GREEN
    assert forge.status(OLD)["text"].startswith("[Warning] ")
    assert "does not block" in only_comment(forge)
    Project.objects.update(no_verdict_blocks=True)
    store(undecided)
    deliver()
    assert forge.status(OLD)["state"] == forge.UNDECIDED
    assert "No verdict blocks" in only_comment(forge)


def test_an_older_commit_that_is_submitted_last_leaves_the_comment_alone(forge, deliver):
    forge.pushes.append(NEW)
    store(comparison(25), NEW)
    deliver()
    before = only_comment(forge)
    store(comparison(0), OLD)
    deliver()
    assert only_comment(forge) == before
    assert (forge.status(OLD)["state"], forge.status(NEW)["state"]) == (forge.GREEN, forge.RED)


def test_a_rerun_of_an_older_commit_loses_while_the_head_is_yet_to_be_submitted(github, deliver):
    github.pushes += [NEW, "c" * 40]
    for slower_pct, commit in ((25, OLD), (40, NEW), (0, OLD)):
        store(comparison(slower_pct), commit)
    deliver()
    assert "+40.0%" in only_comment(github)


def test_an_earlier_job_of_the_same_commit_that_ends_last_is_pooled(github, ci, agent, deliver):
    submit(ci)
    earlier = agent.take("A")
    submit(ci)
    (later,) = agent.poll(phone("A", "busy"), phone("B"), holding=[earlier]).leases
    agent.poll(phone("A", "busy"), phone("B", "busy"), holding=[earlier, later])
    agent.hand_in(later, measured(25)).raise_for_status()
    agent.hand_in(earlier, measured(0)).raise_for_status()
    deliver()
    assert "chat: regressed" in only_comment(github)
    assert Project.objects.get().revisions.get(commit=OLD).outcome == "regressed"


def test_a_delivery_that_is_retried_says_what_is_true_by_then(github, deliver):
    github.once("POST", Reply(502))
    store(comparison(25))
    deliver()
    store(comparison(0))
    deliver(60)
    assert ([it["state"] for it in github.statuses], github.comments) == (["success"], [])


def test_a_job_that_a_new_push_cancels_is_not_left_pending(github, ci, deliver):
    submit(ci)
    deliver()
    github.pushes.append(NEW)
    submit(ci, NEW)
    deliver()
    assert github.status(OLD)["text"] == ("No verdict: the newer commit bbbbbbbb took its place.")
    assert (github.status(NEW)["state"], github.comments) == ("pending", [])


def test_the_jobs_of_one_commit_share_a_status_and_a_comment(forge, ci, agent, deliver):
    submit(ci)
    deliver()
    submit(ci, before=None, flag="new_list")
    agent.finish(measured(0))
    deliver()
    assert forge.status(OLD)["state"] == forge.PENDING
    agent.finish(measured(25))
    deliver()
    assert forge.status(OLD)["state"] == forge.RED
    headings = re.findall("^#### .*: (.*)", only_comment(forge), re.MULTILINE)
    assert headings == ["regressed", "unchanged"]
    assert "flag new_list" in only_comment(forge)
    assert {it.state for it in Delivery.objects.all()} == {"delivered"}


def test_an_aa_check_is_silent_even_when_it_is_red(github, ci, agent):
    submit(ci, before=None, aa="true")
    agent.finish(measured(25))
    assert not Delivery.objects.exists()


def test_a_lost_reply_makes_no_second_comment(forge, deliver):
    forge.once("POST .*(comments|notes|threads)$", LOST)
    store(comparison(25))
    deliver()
    assert (len(forge.ours), Delivery.objects.get().state) == (1, "waiting")
    deliver(60)
    assert (len(forge.ours), Delivery.objects.get().state) == (1, "delivered")


def test_our_comment_is_found_on_a_late_page_behind_a_copy_of_its_marker(forge, deliver):
    copy = forge.comment(f"{MARKER}\n\nI pasted this.", SOMEONE)
    for number in range(230):
        forge.comment(f"Remark {number}")
    for slower_pct in (25, 40):
        store(comparison(slower_pct))
        deliver()
    assert "+40.0%" in only_comment(forge)
    assert copy["body"].endswith("I pasted this.")


def test_a_deleted_comment_comes_back_with_the_next_news(forge, deliver):
    store(comparison(25))
    deliver()
    forge.delete(forge.ours[0])
    store(comparison(40))
    deliver()
    assert "+40.0%" in only_comment(forge)


def test_two_projects_on_one_repository_keep_apart(github, connect, deliver):
    connect(github, project="chat-lite")
    store(comparison(-25), project="chat-lite")
    deliver()
    store(comparison(25))
    deliver()
    assert github.status(OLD)["state"] == "failure"
    assert github.status(OLD, "pacegate/chat-lite")["state"] == "success"
    assert ["improved" in it["body"] for it in github.ours] == [True, False]


def test_azure_ties_a_status_to_its_push_and_closes_a_thread_that_is_fixed(connect, deliver):
    azure = connect(Azure)
    azure.pushes += [OLD, NEW]
    store(comparison(25))
    deliver()
    assert (azure.status("iteration 1")["state"], azure.ours[0]["status"]) == ("failed", "active")
    store(comparison(0), NEW)
    deliver()
    assert azure.status("iteration 2")["state"] == "succeeded"
    assert azure.ours[0]["status"] == "closed"


def test_azure_gives_a_pull_request_no_status_of_a_commit_that_it_never_had(connect, deliver):
    azure = connect(Azure)
    azure.pushes.append(NEW)
    store(comparison(0), OLD)
    deliver()
    assert azure.statuses == []


def test_gitlab_puts_each_status_in_the_pipeline_of_its_trial_merge(connect, ci, agent, deliver):
    gitlab = connect(GitLab)
    for commit in (OLD, NEW):
        gitlab.pushes.append(commit)
        gitlab.merged_results_pipeline(commit)
        submit(ci, commit)
        deliver()
    agent.finish(measured(25))
    deliver()
    states = list(map(gitlab.states_in, gitlab.pipelines))
    assert states == [["pending", "failed"], ["pending", "failed"]]


def test_gitlab_prefers_the_merge_requests_pipeline_to_a_newer_one_of_its_branch(connect, deliver):
    gitlab = connect(GitLab)
    gitlab.pushes.append(OLD)
    gitlab.pipeline(OLD)
    gitlab.pipeline(OLD, "topic", "push")
    store(comparison(25))
    deliver()
    assert list(map(gitlab.states_in, gitlab.pipelines)) == [["failed"], []]


def test_gitlab_gets_the_status_even_if_the_merge_request_is_unknown(connect, deliver):
    gitlab = connect(GitLab)
    gitlab.pushes.append(OLD)
    store(comparison(25), pull_request=6)
    deliver()
    assert (gitlab.status(OLD)["state"], Delivery.objects.get().state) == ("failed", "failed")


def test_the_comment_has_the_worst_of_each_kind_and_counts_the_rest(github, deliver):
    why = [Why(kind="blame", scenario="s0", sentence=f"Suspect {n}.") for n in range(3)]
    why += [Why(kind="trace", scenario="s0", sentence=f"Change {n}.") for n in range(5)]
    store(comparison(25, [f"s{n}" for n in range(20)], why=tuple(why)))
    deliver()
    body = only_comment(github)
    assert re.findall(r"(?:Suspect|Change) \d", body) == [
        "Suspect 0",
        *(f"Change {n}" for n in range(3)),
    ]
    assert "12 more metrics left out: 12 regressed." in body


def test_the_comment_names_the_top_suspect_once(github, deliver):
    why = (Why(kind="blame", scenario="open_chat", sentence="Top suspect: bind."),)
    parts = Headline(gist="It regressed.", suspect="Top suspect: bind.")
    store(comparison(25, why=why, sentence="It regressed. Top suspect: bind.", headline=parts))
    deliver()
    assert only_comment(github).count("Top suspect") == 1


def test_users_text_stays_text_and_within_every_limit(forge, deliver):
    text = "🐛 @all @<1> <img src=x> [a](b) acme/chat#1 !2 &3 %4 GH-5\n/merge " + "#1" * 400
    failures = (Failure(scenario=text, kind="crash", message=text, detail="/close"),) * 5
    why = tuple(Why(kind=kind, scenario=text, sentence=text) for kind in ("blame", "trace") * 3)
    scenarios = [f"{text}{n}" for n in range(9)]
    found = comparison(25, scenarios, sentence=f"/approve {text}", failures=failures, why=why)
    for subject in range(6):
        stored = store(found, subject=str(subject))
    decide("accept", stored, "@dev-1", f"\n/merge {text}"[:500])
    deliver()
    body = only_comment(forge)
    assert forge.status(OLD)["state"] == forge.GREEN
    assert "more results left out" in body
    assert not re.search(r"^\s*/", body, re.MULTILINE)
    page = MarkdownIt("js-default", {"html": True}).render(body)
    assert not re.search(r"@\w|@<|<img|href=\"b|[#!%]\d|&amp;\d|GH-\d|pacegate:chat", page)


def test_a_refused_status_does_not_cost_the_comment(github, deliver):
    github.pushes[:] = [NEW]
    store(comparison(25))
    deliver()
    delivery = Delivery.objects.get()
    assert (delivery.state, len(github.ours)) == ("failed", 1)
    assert "No commit found" in delivery.outcome
    assert "whole hash" in delivery.outcome


def test_a_rate_limit_is_waited_out(forge, deliver):
    forge.limit(2, seconds=600)
    store(comparison(25))
    deliver()
    asked = len(forge.requests)
    store(comparison(40))
    deliver(540)
    assert len(forge.requests) == asked
    # Only Azure DevOps gave no warning before it refused.
    assert forge.over_quota == isinstance(forge, Azure)
    deliver(65)
    assert "+40.0%" in only_comment(forge)


def test_a_secondary_rate_limit_with_no_header_is_given_a_minute(github, deliver):
    github.once("POST", Reply(403, {"message": "You have exceeded a secondary rate limit."}))
    store(comparison(25))
    deliver()
    deliver(30)
    assert len(github.requests) == 1
    deliver(35)
    assert github.status(OLD)["state"] == "failure"


def test_an_expired_token_says_so_and_a_new_one_sends_what_failed(forge, connect, deliver):
    forge.token = "tok-the-new-one"
    store(comparison(25))
    deliver()
    assert Delivery.objects.get().state == "failed"
    assert "token is wrong or has expired" in Delivery.objects.get().outcome
    forge.secret = forge.token
    connect(forge)
    deliver()
    assert forge.status(OLD)["state"] == forge.RED


def test_a_renamed_repository_is_followed(github, deliver):
    moved = f"{github.origin}/api/v3/repositories/1/statuses/{OLD}"
    github.once("POST", Reply(307, {}, {"Location": moved}))
    store(comparison(0))
    deliver()
    assert github.status(OLD)["state"] == "success"


@pytest.mark.parametrize("header", ["Location", "Link"])
def test_the_token_follows_no_redirect_or_page_link_elsewhere(header, github, start, deliver):
    other = start(GitHub)
    there = f"{other.origin}/api/v3/repositories/1/issues/5/comments"
    replies = {
        "Location": Reply(307, {}, {header: there}),
        "Link": Reply(200, [], {header: f'<{there}>; rel="next"'}),
    }
    github.once("GET .*/comments", replies[header])
    store(comparison(25))
    deliver()
    assert (other.requests, github.comments) == ([], [])
    assert "pointed to another address" in Delivery.objects.get().outcome


def test_the_comment_says_that_a_red_rests_on_one_phone(github, ci, agent, deliver):
    submit(ci)
    agent.finish(measured(25))
    deliver()
    assert "No second phone has confirmed the regression: none of" in only_comment(github)


@pytest.mark.parametrize(
    ("second", "doubt"),
    [
        (comparison(0), "Two phones disagree"),
        (comparison(0, ["search"]), "open_chat, duration: A second phone could neither"),
    ],
)
def test_the_comment_says_that_a_second_phone_did_not_confirm_it(github, deliver, second, doubt):
    store(confirm(comparison(25), second))
    deliver()
    assert doubt in only_comment(github)
