import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from analysis.models import Project
from analysis.stats.comparison import Failure
from devices.models import Device
from devices.protocol.messages import Check, Onboarding
from tests.callers import LAB_FAULT, measured, phone, zipped
from tests.field import slow_release
from web.accounts.users import create_user, sign_in_link
from web.models import SignInLink

MARKUP = "<img src=x>"


@pytest.fixture
def paths(ci, agent):
    job = ci.submit(commit="abc1234", branch=MARKUP)
    crash = Failure(scenario=MARKUP, side="after", kind="crash", message=MARKUP, evidence=["a.txt"])
    agent.finish(LAB_FAULT)
    agent.finish(measured(failures=[crash]), zipped({"a.txt": "stack", MARKUP: ""}))
    agent.poll(phone("A"), phone(MARKUP, "unusable", problem=MARKUP))
    project = "/projects/chat/"
    devices = [f"/devices/{device.pk}/" for device in Device.objects.all()]
    commit = f"{project}commits/abc1234/"
    lists = [project, f"{project}?q=abc1&verdict=failed", f"{project}jobs/", f"{project}compare/"]
    in_field = slow_release(Project.objects.get(), MARKUP)
    lists += [f"{project}field/", f"{project}alerts/", f"/rollouts/{in_field.rollout_id}/"]
    return ["/", *lists, commit, job["url"], "/devices/", *devices]


def test_every_page_needs_a_login_and_keeps_users_text_as_text(paths, client, admin_client):
    for path in paths:
        assert client.get(path).url.startswith("/login/")
        page = admin_client.get(path)
        assert page.status_code == 200
        assert MARKUP not in page.text
        assert "default-src 'none'" in page["Content-Security-Policy"]


def test_a_pages_queries_do_not_grow_with_the_lab(paths, admin_client, ci, agent, agent_of):
    def counts():
        for path in paths:
            with CaptureQueriesContext(connection) as queries:
                admin_client.get(path)
            yield len(queries)

    small = list(counts())
    for number in range(3):
        Project.objects.create(name=f"app-{number}")
        agent_of(f"host-{number}").poll(phone("A", "busy"), phone("B", "busy"))
        for commit in ("abc1234", f"c{number}"):
            ci.submit(commit=commit, serial="A", suite=("s.toml", b""))
            agent.finish(measured())
    assert list(counts()) == small


def test_empty_pages_say_what_to_run(admin_client):
    assert "pacegate token create --project" in admin_client.get("/").text
    assert "PACEGATE_URL=http://testserver" in admin_client.get("/devices/").text


def test_commits_are_paged(ci, admin_client):
    for number in range(31):
        Project.objects.get().revisions.create(commit=f"commit-{number}")
    first, second = (admin_client.get(f"/projects/chat/?page={n}").text for n in (1, 2))
    assert len(set(re.findall(r"commit-\d+", first))) == 30
    assert set(re.findall(r"commit-\d+", second)) == {"commit-0"}


def test_evidence_is_a_download_that_cannot_run_as_a_page(ci, agent, admin_client, client):
    job = ci.submit()
    name = "send #1/page.html"
    crash = Failure(scenario="send", side="after", kind="crash", message="No.", evidence=[name])
    agent.finish(measured(failures=[crash]), zipped({name: "<h1>hello</h1>"}))
    (link,) = set(re.findall(r'href="([^"]*page\.html)"', admin_client.get(job["url"]).text))
    download = admin_client.get(link)
    assert download.getvalue() == b"<h1>hello</h1>"
    assert download["Content-Type"] == "application/octet-stream"
    assert download["Content-Disposition"] == 'attachment; filename="send #1-page.html"'
    assert "sandbox" in download["Content-Security-Policy"]
    assert admin_client.get(f"{link}.missing").status_code == 404
    assert client.get(link).url.startswith("/login/")


def test_the_onboard_button_orders_it_and_holds_jobs_until_the_checks_arrive(
    ci, agent, admin_client
):
    agent.poll(phone("A"))
    page = f"/devices/{Device.objects.get().pk}/"
    admin_client.post(f"{page}onboard/")
    ci.submit()
    orders = agent.poll(phone("A"))
    assert (orders.onboard, orders.leases) == (("A",), ())
    assert agent.poll(phone("A", "busy")).onboard == ()

    check = Check(name="root", status="warning", finding="No root.", fix="Grant it in Magisk.")
    orders = agent.poll(phone("A", onboarding=Onboarding(checks=[check], pool="pixel")))
    assert (orders.onboard, len(orders.leases)) == ((), 1)
    assert "Grant it in Magisk." in admin_client.get(page).text


def test_an_onboarding_that_never_reports_frees_the_phone(ci, agent, admin_client, sweep_after):
    agent.poll(phone("A"))
    admin_client.post(f"/devices/{Device.objects.get().pk}/onboard/")
    sweep_after(16 * 60)
    ci.submit()
    assert agent.take().serial == "A"


def test_a_link_signs_in_once(client):
    link = sign_in_link("/devices/")
    assert client.get(link).url == "/devices/"
    assert client.get("/devices/").status_code == 200
    client.post("/logout/")
    assert client.get(link).status_code == 410


def test_an_old_link_does_not_sign_in(client):
    link = sign_in_link()
    SignInLink.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert client.get(link).status_code == 410


def test_a_link_never_leads_to_another_site(client):
    assert client.get(sign_in_link("//example.com/")).url == "/"


def test_a_password_signs_in(client):
    create_user("dev-1", "seven green phones")
    wrong = client.post("/login/", {"username": "dev-1", "password": "guess"})
    assert "do not match" in wrong.text
    assert (
        client.post("/login/", {"username": "dev-1", "password": "seven green phones"}).url == "/"
    )
