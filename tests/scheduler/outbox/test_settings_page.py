import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from typer.testing import CliRunner

from analysis.errors import BadInput
from analysis.models import Project
from lab.commands.integration import group
from scheduler.models import Delivery, Destination
from scheduler.outbox.encryption import decrypt
from tests.destinations import TOKEN, Azure, GitHub, GitLab, Reply, Slack, Webhook
from web.models import AuditEntry, Membership, Role

PAGE = "/projects/chat/settings/integrations/"


@pytest.fixture(autouse=True)
def project(lab_folders):
    return Project.objects.create(name="chat")


@pytest.fixture
def save(admin_client):
    def post(kind, page=PAGE, **fields):
        return admin_client.post(f"{page}?kind={kind}", fields, follow=True)

    return post


def press(client, action):
    return client.post(f"/destinations/{Destination.objects.get().pk}/{action}/", follow=True)


@pytest.mark.parametrize("kind", [GitHub, GitLab, Azure])
def test_an_admin_adds_tests_and_removes_a_forge(kind, start, save, admin_client):
    forge = start(kind)
    pages = [save(forge.kind, url=f"{forge.url}.git", secret=TOKEN), press(admin_client, "test")]
    assert "Signed in as release-bot" in pages[1].text
    assert {it.method for it in forge.requests} == {"GET"}
    assert "No destinations yet" in press(admin_client, "remove").text
    actions = list(AuditEntry.objects.order_by("id").values_list("action", flat=True))
    assert [action.split()[0] for action in actions] == ["set", "tested", "removed"]
    assert not any(TOKEN in text for text in (*actions, *(page.text for page in pages)))


def test_a_signing_secret_is_shown_once_and_a_secret_url_never(start, save, admin_client):
    webhook = start(Webhook)
    saved = save("webhook", "/settings/integrations/", url=webhook.url).text
    (webhook.secret,) = re.findall(r"whsec_[\w+/=]+", saved)
    later = press(admin_client, "test").text
    refused = save("webhook", url=webhook.url, name="no spaces").text
    assert webhook.taken[0]["type"] == "destination.tested"
    assert "whsec_" not in later
    assert "A name is up to" in refused
    assert "hush" not in saved + later + refused


def test_the_form_offers_a_name_that_replaces_nothing(connect, admin_client):
    connect(Slack)
    assert 'value="slack-2"' in admin_client.get(f"{PAGE}?kind=slack").text


def test_a_new_url_never_inherits_the_old_token(connect, start, save):
    old, other = connect(GitHub), start(GitHub)
    assert save("github", url=other.url, name="github").status_code == 400
    assert decrypt(Destination.objects.get().encrypted).url == old.url


@pytest.mark.parametrize(
    ("kind", "fields", "advice"),
    [
        ("slack", {"url": "hooks"}, "not a URL"),
        ("slack", {"url": "file:///etc/hosts"}, "not a URL"),
        ("slack", {"url": "http://127.0.0.1:99999/x"}, "not a URL"),
        ("slack", {"url": "http://[::1/xxxx"}, "not a URL"),
        ("slack", {"url": "https://169.254.10.20/x"}, "link-local"),
        ("slack", {"url": "http://127.0.0.1/x", "name": "github"}, "Choose another"),
        ("webhook", {"url": "http://127.0.0.1/x", "secret": "short"}, "whsec_"),
        ("github", {"url": "http://127.0.0.1/acme", "secret": TOKEN}, "OWNER/REPOSITORY"),
        ("github", {"url": "http://127.0.0.1/a/b", "secret": "two wörds"}, "whole token"),
        ("github", {"name": "second", "secret": TOKEN}, "Use that name"),
    ],
)
def test_bad_input_says_what_to_do(kind, fields, advice, connect, save):
    github = connect(GitHub)
    response = save(kind, **{"url": github.url} | fields)
    assert (response.status_code, Destination.objects.count()) == (400, 1)
    assert advice in response.text


def test_a_failed_delivery_shows_its_fix_and_can_be_retried(ci, connect, deliver, admin_client):
    github = connect(GitHub)
    github.pushes.append("abc")
    github.once("POST", Reply(403, {"message": f"<b>{TOKEN}</b> may not"}))
    ci.submit(commit="abc")
    deliver()
    page = admin_client.get(PAGE).text
    assert "(&lt;b&gt;…&lt;/b&gt; may not). The token needs write access" in page
    admin_client.post(re.search(r"/deliveries/\d+/retry/", page)[0])
    deliver()
    assert github.status("abc")["state"] == "pending"
    assert AuditEntry.objects.latest("id").action.startswith("retried delivery")


def test_only_admins_come_near_a_destination(connect, project, client, django_user_model):
    slack, user = connect(Slack), django_user_model.objects.create(username="dev-1")
    connect(slack, project=None)
    membership = Membership.objects.create(user=user, project=project, role=Role.DEVELOPER)
    client.force_login(user)

    def answers(destination, page):
        delivery = destination.deliveries.create(event="alert.opened", subject_id=1, state="failed")
        actions = [f"/destinations/{destination.pk}/{it}/" for it in ("test", "remove")]
        posts = [client.post(it) for it in (page, f"/deliveries/{delivery.pk}/retry/", *actions)]
        return [it.status_code for it in (client.get(page), *posts)]

    ours, labs = Destination.objects.order_by("id")
    assert answers(ours, PAGE) == [403] * 5
    membership.role = Role.ADMIN
    membership.save()
    assert answers(labs, "/settings/integrations/") == [403] * 5
    assert answers(ours, PAGE) == [200, 400, 302, 302, 302]


def test_the_page_takes_as_many_queries_with_many_deliveries_as_with_one(connect, admin_client):
    slack, counts = connect(Slack), []
    for name, deliveries in (("a", 1), ("b", 40)):
        connect(slack, name=name)
        owed = {"destination": Destination.objects.get(name=name), "subject_id": 1}
        Delivery.objects.bulk_create(Delivery(**owed) for _ in range(deliveries))
        with CaptureQueriesContext(connection) as queries:
            page = admin_client.get(PAGE)
        counts.append(len(queries))
    assert counts[0] == counts[1]
    assert 'rel="next"' in page.text


def test_the_command_takes_its_secret_from_the_environment_or_stdin(start):
    def run(line, **options):
        return CliRunner().invoke(group, line.split(), catch_exceptions=False, **options)

    github, slack = start(GitHub), start(Slack)
    secret = {"PACEGATE_INTEGRATION_SECRET": TOKEN}
    said = run(f"set github --project chat --repository {github.url}", env=secret).output
    said += run("set slack --lab", input=f"{slack.url}\r\n".encode("utf-16")).output
    said += run("test github --project chat").output + run("test slack --lab").output
    said += run("list --json").output
    assert (len(github.requests), len(slack.taken)) == (2, 1)
    assert github.url in said
    assert not any(it in said for it in (TOKEN, "hush"))
    run("remove slack --lab")
    assert Destination.objects.get().kind == "github"
    for line, advice in {
        "set slack --lab": "PACEGATE_INTEGRATION_SECRET",
        "set github --lab": "slack, teams, webhook",
        "set github --project chat": "--repository",
        "set slack": "either --project",
        "test slack --project chat": "which has: github",
    }.items():
        with pytest.raises(BadInput, match=advice):
            run(line)
