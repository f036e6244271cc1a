from datetime import date, timedelta

import pytest
from django.utils import timezone

from devices.models import Device
from lab.demo import chapters
from lab.demo.days import back_date, working_days_before
from scheduler.models import Job
from tests.callers import measured


@pytest.fixture
def judge(ci, agent, sweep_after):
    def judge(commit, slower_pct=0):
        job = ci.submit(commit=commit, branch="main", title="Reword a hint")
        agent.finish(measured(slower_pct))
        sweep_after(0)
        return job["id"]

    return judge


def test_no_chapter_claims_what_the_lab_did_not_find(judge):
    green, red = judge("c1"), judge("c2", slower_pct=25)
    told = [
        chapters.first_verdict(red),
        chapters.regression(green, "open_chat", "MessageList.bind"),
        chapters.regression(red, "open_chat", "MessageList.bind"),  # It has no blame.
        chapters.duplicate_request(green, "open_chat", "GET /users/{id}"),
        chapters.behaviour_change(green, "open_chat", "Markdown.render"),
        chapters.creep([green], "open_chat"),
        chapters.bisection(red, "open_chat", "c2"),
        chapters.flag_rollout(green, green, "open_chat"),
        chapters.flag_rollout(red, red, "open_chat"),
        chapters.noisy_scenario(green, "open_chat"),
        chapters.quarantined_phone("A"),
        chapters.slow_release("4.13.0", "open_chat"),
    ]

    assert [chapter for chapter in told if chapter.happened] == []
    assert told[0].text == Job.objects.get(pk=red).comparison.sentence
    assert chapters.first_verdict(green).happened


def test_working_days_skip_the_weekend():
    tuesday = date(2026, 3, 10)

    assert [day.day for day in working_days_before(tuesday, 3)] == [5, 6, 9]


def test_back_dating_moves_each_day_whole_and_leaves_the_last_and_the_phones(judge):
    def dates():
        return [
            (
                *(job.created_at, job.ended_at, job.revision.created_at),
                *(job.attempts.get().leased_at, job.comparison.points.get().created_at),
            )
            for job in Job.objects.order_by("id")
        ]

    ends = []
    for commit in ("c1", "c2", "c3"):
        judge(commit)
        ends.append(timezone.now())
    real, phone = dates(), Device.objects.values().get()

    back_date(ends)

    today = ends[-1].date()
    moves = [{a - b for a, b in zip(*day, strict=True)} for day in zip(real, dates(), strict=True)]
    assert moves == [*({today - day} for day in working_days_before(today, 2)), {timedelta(0)}]
    assert Device.objects.values().get() == phone
