"""Jobs that would pass whatever the app does are refused by the API, and queue nothing."""

import pytest
from django.utils import timezone

from analysis.errors import BadInput
from analysis.models import Project
from devices.virtual.app.build import AppOptions, write_app
from scheduler.jobs.derived.pairs import plan_pair
from scheduler.models import Job
from scheduler.tasks.sweep import sweep
from tests.callers import measured, phone
from tests.rig import COLD_START


@pytest.fixture
def refusal(ci):
    def offer(**fields):
        queued = Job.objects.count()
        response = ci.offer(**fields)
        assert (response.status_code, Job.objects.count()) == (400, queued)
        return response.text

    return offer


@pytest.fixture
def micro(tmp_path):
    """The app and the Microbenchmark of three commits. The benchmarks have the same bytes."""
    for number in range(3):
        options = AppOptions(style="microbenchmark", version_code=number + 1)
        write_app(tmp_path / str(number), options)
    return [(tmp_path / f"{n}/app.apk", tmp_path / f"{n}/tests.apk") for n in range(3)]


def suite(text):
    return "pacegate.toml", text.encode()


def test_an_unread_flag_is_refused_in_an_upload_a_stored_build_and_a_suite(ci, refusal):
    stored = ci.submit(before=None, flag="new_list")["after"]
    assert "Did you mean new_list?" in refusal(before=None, flag="new_lst")
    assert "Did you mean new_list?" in refusal(before=None, after=stored, flag="new_lst")
    assert "dark_mode of the suite's" in refusal(suite=suite("[flags]\ndark_mode = true"))


def test_waivers_that_an_older_agent_would_refuse_never_reach_one(ci, agent):
    agent.poll(phone("A"))
    ci.submit(before=None, flag="built_later", allow=["dynamic-flag", "unminified", "erase"])
    assert Job.objects.get().work_json["allow"] == ["erase"]
    assert len(agent.poll(phone("A")).leases) == 1


@pytest.mark.parametrize("setting", ["gate = true", "threshold = 5", "min_change = 0"])
def test_a_gate_on_a_metric_that_no_start_has_is_refused(ci, refusal, setting):
    text = f"{COLD_START}[scenarios.cold_start.metrics.memory_ps]\n{setting}"
    assert "Did you mean `memory_pss`?" in refusal(suite=suite(text))
    ci.submit(suite=suite(text.replace("memory_ps", "memory_pss")))


def test_a_commit_is_not_its_own_base(ci, refusal, apps):
    ci.send_form("builds/", after=apps / "slow/app.apk", commit="abc1234def")
    for commit, base in ("abc1234def", "abc1234"), ("abc1234", "abc1234def"):
        assert "base is the commit itself" in refusal(before=None, commit=commit, base=base)


def test_one_microbenchmark_cannot_serve_two_apps(ci, refusal, micro):
    (old, old_tests), (new, tests), _ = micro
    assert "is a Microbenchmark" in refusal(before=old, after=new, tests=tests)
    ci.send_form("builds/", after=old, commit="c0")
    assert "is a Microbenchmark" in refusal(before=None, after=new, after_tests=tests, base="c0")

    ci.submit(before=old, after=new, before_tests=old_tests, after_tests=tests)
    ci.submit(before=None, after=new, tests=tests, aa="true")
    ci.send_form("builds/", after=old, tests=old_tests, commit="c0")
    ci.submit(before=None, after=new, tests=tests, base="c0")


def test_a_pair_or_a_bisection_borrows_no_microbenchmark(ci, agent, micro):
    (first, first_tests), (middle, middle_tests), (last, tests) = micro
    ci.send_form("builds/", after=first, tests=first_tests, commit="c0")
    ci.send_form("builds/", after=middle, commit="c1")
    place = {"commit": "c2", "base": "c0", "ancestry": "c2 c1 c0"}
    job = ci.submit(before=None, after=last, tests=tests, **place)
    agent.finish(measured(slower_pct=25))
    sweep(timezone.now())
    project = Project.objects.get()

    for pair in ("c0", "c1"), ("c1", "c2"):
        with pytest.raises(BadInput, match="c1 was stored without tests"):
            plan_pair(project, *pair)
    bisection = ci.send_form("bisections/", job=job["id"]).json()
    assert (bisection["steps"], bisection["conclusion"]["suspects"]) == ([], ["c1", "c2"])

    ci.send_form("builds/", after=middle, tests=middle_tests, commit="c1")
    assert plan_pair(project, "c1", "c2").before_tests
    assert ci.send_form("bisections/", job=job["id"]).json()["steps"]
