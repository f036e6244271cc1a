from datetime import date, timedelta

import pytest
from django.utils import timezone

from devices.models import Device
from devices.virtual.app.build import AppOptions, write_app
from lab.demo import chapters
from lab.demo.days import back_date, working_days_before
from lab.demo.temporary_lab import PROJECT
from lab.demo.users import use_app
from scheduler.field.looks import look_at_field
from scheduler.models import FieldAlert, Job
from tests.branches import Branch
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


def test_the_simulated_users_show_a_fault_of_low_end_phones_that_the_lab_missed(
    live_server, tmp_path, pipeline_of
):
    ci = pipeline_of(PROJECT)
    for number, version in enumerate(("4.12.0", "4.13.0")):
        write_app(tmp_path, AppOptions(version_name=version))
        ci.send_form("builds/", after=tmp_path / "app.apk", commit=f"c{number}").raise_for_status()
    Branch(ci).grow([200])
    use_app(live_server.url, "4.12.0")
    use_app(live_server.url, "4.13.0", on_low_end_pct={"open_chat": 40})
    look_at_field(timezone.now())

    chapter = chapters.slow_release("4.13.0", "open_chat")
    assert chapter.happened, chapter.text
    assert [alert.scenario for alert in FieldAlert.objects.all()] == ["open_chat"]
