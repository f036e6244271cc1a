import pytest
from django.utils import timezone

from analysis.models import Revision
from devices.virtual.app.build import AppOptions, write_app
from scheduler.models import Build, Job
from tests.branches import Branch
from tests.callers import PIXEL, measured, phone
from tests.reports import report_in

COMPARE = "/projects/chat/compare/"


def compared(client, before, after):
    return client.get(COMPARE, {"before": before, "after": after})


@pytest.fixture
def measure(ci, agent, tmp_path):
    """`measure(commit, on)` judges a commit against one base, on the phone `on`."""

    def run(commit, on, slower_pct=0):
        write_app(tmp_path / commit, AppOptions(version_code=10 + int(commit[1:])))
        agent.poll(on)
        ci.submit(commit=commit, base="base", after=tmp_path / commit / "app.apk", serial=on.serial)
        (lease,) = agent.poll(on).leases
        agent.hand_in(lease, measured(slower_pct)).raise_for_status()

    return run


def test_imported_commits_are_compared_as_an_estimate(ci, admin_client):
    Branch(ci).grow([200, 210, 260])
    page = compared(admin_client, "c1", "c3")
    (metric,) = page.context["estimate"].comparison.metrics
    assert metric.change_pct == pytest.approx(30, abs=1)
    assert "An estimate" in page.text
    assert "nothing is known of the phones" in page.text
    assert "Measure this pair" not in page.text
    assert "Compare their flows" not in page.text
    assert page.context["why_not_measurable"].endswith("store it first:")
    assert "<code>pacegate submit --project chat --store --after APK --commit c3<" in page.text


def test_a_pair_that_cannot_be_measured_again_still_links_to_its_flows(measure, admin_client):
    measure("c1", phone("A"))
    Build.objects.update(removed_at=timezone.now())
    page = compared(admin_client, "base", "c1").text
    assert ("Measure this pair" in page, "Compare their flows" in page) == (False, True)
    assert admin_client.get("/projects/chat/commits/c1/flows/?base=base").status_code == 200


def test_a_pair_that_one_job_measured_needs_no_caveat(measure, admin_client):
    measure("c1", phone("A"), slower_pct=5)
    page = compared(admin_client, "base", "c1").text
    assert ("Measured together" in page, "+5.0%" in report_in(page)[1]) == (True, True)


def test_two_phones_are_named_and_two_pools_are_never_compared(measure, admin_client):
    measure("c1", phone("A"))
    measure("c2", phone("B"))
    measure("c3", phone("C", profile=PIXEL.model_copy(update={"model": "Pixel 6"})))
    assert "Before ran on bench/A and after on bench/B" in compared(admin_client, "c1", "c2").text
    page = compared(admin_client, "c1", "c3")
    assert (page.context["estimate"], "Measure this pair" in page.text) == (None, True)


def test_measuring_a_pair_queues_one_job_and_changes_no_verdict(measure, admin_client, agent):
    measure("c1", phone("A"))
    measure("c2", phone("A"))
    pair = {"before": "c1", "after": "c2"}
    (url,) = {admin_client.post(f"{COMPARE}measure/", pair).url for _ in range(2)}
    first, second, job = Job.objects.order_by("id")
    assert (url, job.before, job.after) == (f"/jobs/{job.pk}/", first.after, second.after)
    agent.finish(measured(slower_pct=30))
    assert set(Revision.objects.values_list("outcome", flat=True)) == {"unchanged"}
    page = compared(admin_client, **pair).text
    assert report_in(page)[0].startswith("regressed")
    assert f'href="{url}"' in page


def test_a_name_that_is_no_commit_is_refused(ci, admin_client):
    Branch(ci).grow([200])
    for name, why in {"c9": "has no commit", "\0": "has no commit", "c1": "same commit"}.items():
        page = compared(admin_client, "c1", name)
        assert (page.status_code, why in page.text) == (400, True)
