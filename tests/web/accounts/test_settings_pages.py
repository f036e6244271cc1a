import re

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from analysis.models import Project
from web.accounts.tokens import issue_host_token, issue_project_token
from web.accounts.users import create_user, set_lab_admin
from web.administration.members import set_role
from web.models import Role, Token
from web.pages.parts.pagination import PAGE_SIZE
from web.pages.settings.tokens import TOKENS_A_HOST

PASSWORD, NEW_PASSWORD = "seven green phones", "eight blue cables"
CHAT = "/projects/chat/settings/"
MARKUP = "<img src=x>"


def secret_in(page):
    assert "no-store" in page["Cache-Control"]
    return re.search(r"pg_[\w-]{43}", page.text)[0]


def link_in(page):
    assert "no-store" in page["Cache-Control"]
    return re.search(r"http://testserver/login/[^<]+", page.text)[0]


def call(secret, route="jobs/"):
    return Client().get(f"/api/v1/{route}", headers={"Authorization": f"Bearer {secret}"})


def is_signed_in(browser):
    return browser.get("/account/").status_code == 200


def act_on(browser, admin, action, **fields):
    return admin.post(f"/settings/accounts/{browser.user.pk}/", {"action": action} | fields)


def choose_password(browser, new, old=""):
    fields = {"old_password": old, "new_password1": new, "new_password2": new}
    return browser.post("/account/", fields)


def password_works(password, name="dev-1"):
    return Client().post("/login/", {"username": name, "password": password}).status_code == 302


def test_a_project_is_created_once_and_under_a_sound_name(lab_admin, audited):
    assert "No projects yet" in lab_admin.get("/settings/").text
    assert lab_admin.post("/settings/", {"name": "chat"}).url == f"{CHAT}tokens/"
    assert audited()[-1] == "root created the project"
    for name, problem in ("chat", "already"), ("a/b", "cannot name"), ("a\0", "Null"):
        page = lab_admin.post("/settings/", {"name": name})
        assert (page.status_code, problem in page.text) == (400, True)
    assert Project.objects.count() == 1


def test_an_admin_decides_whether_no_verdict_blocks(signed_in, chat, audited):
    lead = signed_in("lead", Role.ADMIN, chat)
    on = {"no_verdict_blocks": "on"}
    for fields, blocks in ({}, False), (on, True), ({}, False), ({}, False):
        lead.post(CHAT, fields)
        assert Project.objects.get().no_verdict_blocks is blocks
    assert audited()[-2:] == [
        "lead made a job with no verdict block",
        "lead made a job with no verdict only warn",
    ]


def test_a_token_is_shown_once_and_works_until_it_is_revoked(signed_in, chat, audited):
    lead = signed_in("lead", Role.ADMIN, chat)
    secret = secret_in(lead.post(f"{CHAT}tokens/", {"name": "nightly"}))
    assert "never" in lead.get(f"{CHAT}tokens/").text
    assert call(secret).status_code == 200
    listing = lead.get(f"{CHAT}tokens/").text
    assert "never" not in listing
    assert secret not in listing + str([*audited(), *lead.session.items()])
    for _ in range(2):
        assert lead.post(f"/tokens/{Token.objects.get().pk}/revoke/").url == f"{CHAT}tokens/"
    assert call(secret).status_code == 401
    assert audited()[-2:] == [
        f"lead {verb} token nightly ({secret[:10]}…)" for verb in ("created", "revoked")
    ]


def test_a_host_gets_the_command_that_starts_its_agent(lab_admin, signed_in):
    page = lab_admin.post("/settings/hosts/", {"host": "bench-1"})
    secret = secret_in(page)
    assert f"PACEGATE_URL=http://testserver PACEGATE_TOKEN={secret} pacegate agent" in page.text
    token = Token.objects.get(host__name="bench-1")
    assert signed_in("lead", Role.ADMIN).post(f"/tokens/{token.pk}/revoke/").status_code == 403
    lab_admin.post(f"/tokens/{token.pk}/revoke/")
    assert call(secret, "agent/poll/").status_code == 401


def test_a_hosts_tokens_are_paged_newest_first(lab_admin):
    names = [f"agent-{number}" for number in range(TOKENS_A_HOST + 2)]
    issue_host_token("quiet", "only")
    for name in names:
        issue_host_token("crowded", name)
    (_, first), _ = lab_admin.get("/settings/hosts/").context["hosts"]
    (_, second), (_, quiet) = lab_admin.get(f"/settings/hosts/{first.next}").context["hosts"]
    assert len(first.items) == TOKENS_A_HOST
    assert [token.name for token in first.items + second.items] == names[::-1]
    assert ([token.name for token in quiet.items], second.next) == (["only"], None)


def test_a_members_role_takes_effect_at_once(signed_in, chat):
    lead, newcomer = signed_in("lead", Role.ADMIN, chat), signed_in("dev-1")
    assert "dev-1" not in lead.get(f"{CHAT}members/").text
    for fields, status in (
        ({"role": 1}, 403),
        ({"role": 3}, 200),
        ({"role": 3, "remove": ""}, 404),
    ):
        lead.post(f"{CHAT}members/", {"name": "dev-1"} | fields)
        assert newcomer.get(CHAT).status_code == status
    assert "has no account" in lead.post(f"{CHAT}members/", {"name": "nobody", "role": 1}).text
    assert lead.post(f"{CHAT}members/", {"name": "dev-1", "role": 4}).status_code == 400


def test_the_higher_of_two_roles_counts(signed_in, chat):
    for name, everywhere, here in ("a", Role.VIEWER, Role.ADMIN), ("b", Role.ADMIN, Role.VIEWER):
        browser = signed_in(name, everywhere)
        set_role(browser.user, here, chat)
        assert browser.get(CHAT).status_code == 200


def test_a_refusal_says_which_role_is_needed(signed_in, chat):
    page = signed_in("dev-1", Role.DEVELOPER, chat).get(CHAT)
    assert "needs the role admin in chat, and yours is developer" in page.text
    stale = Client(enforce_csrf_checks=True).post("/login/")
    assert (stale.status_code, "reload the page" in stale.text) == (403, True)


def test_a_new_account_signs_in_by_its_link_and_chooses_a_password(lab_admin, chat, client):
    client.get(link_in(lab_admin.post("/settings/accounts/", {"name": "dev-1", "role": 1})))
    assert client.get("/projects/chat/").status_code == 200
    assert choose_password(client, "password").status_code == 400
    choose_password(client, PASSWORD)
    assert password_works(PASSWORD)
    assert "already has" in lab_admin.post("/settings/accounts/", {"name": "dev-1"}).text


def test_changing_a_password_needs_the_old_one_and_signs_other_browsers_out(signed_in, client):
    browser = signed_in("dev-1", password=PASSWORD)
    client.force_login(browser.user)
    assert choose_password(browser, NEW_PASSWORD, "wrong").status_code == 400
    choose_password(browser, NEW_PASSWORD, PASSWORD)
    assert (is_signed_in(browser), is_signed_in(client)) == (True, False)
    assert (password_works(NEW_PASSWORD), password_works(PASSWORD)) == (True, False)


def test_a_reset_voids_the_password_the_sessions_and_the_links(lab_admin, signed_in, client):
    browser = signed_in("dev-1", password=PASSWORD)
    earlier = link_in(act_on(browser, lab_admin, "link"))
    link = link_in(act_on(browser, lab_admin, "reset"))
    assert (is_signed_in(browser), password_works(PASSWORD)) == (False, False)
    assert client.get(earlier).status_code == 410
    assert "Choose a password" in client.get(link, follow=True).text


def test_a_disabled_account_is_out_until_it_is_enabled_and_signs_in_again(lab_admin, signed_in):
    browser = signed_in("dev-1", password=PASSWORD)
    act_on(browser, lab_admin, "disable")
    assert not password_works(PASSWORD)
    assert "is disabled" in act_on(browser, lab_admin, "link").text
    act_on(browser, lab_admin, "enable")
    assert (is_signed_in(browser), password_works(PASSWORD)) == (False, True)


@pytest.mark.parametrize("action", ["save", "disable", "remove"])
def test_the_last_lab_admin_stays(lab_admin, signed_in, action):
    second = signed_in("second")
    act_on(second, lab_admin, "save", lab_admin="on")
    act_on(second, lab_admin, "disable")
    assert "last lab admin" in act_on(lab_admin, lab_admin, action).text
    act_on(second, lab_admin, "enable")
    assert act_on(lab_admin, lab_admin, action).url == "/"
    assert User.objects.get(is_superuser=True, is_active=True) == second.user


def test_a_projects_log_holds_only_its_own_entries_as_text(signed_in, lab_admin, chat):
    issue_project_token("chat", MARKUP)
    issue_project_token("mail", "postbox")
    lead = signed_in("lead", Role.ADMIN, chat)
    for page in (lead.get(f"{CHAT}{tab}/").text for tab in ("audit", "tokens")):
        assert ("&lt;img" in page, MARKUP in page, "postbox" in page) == (True, False, False)
    found = lab_admin.get("/settings/audit/", {"q": "POSTBOX\0"}).context["page"].items
    assert [entry.project.name for entry in found] == ["mail"]


def test_lists_are_paged_and_their_queries_do_not_grow(lab_admin, chat):
    lists = [f"/settings/{tab}" for tab in ("", "accounts/", "hosts/", "audit/")]
    lists += [f"{CHAT}{tab}/" for tab in ("members", "tokens", "audit")]
    lists += ["/account/", f"/settings/accounts/{lab_admin.user.pk}/"]

    def grow(numbers):
        for number in numbers:
            issue_project_token("chat")
            issue_host_token(f"host-{number}")
            set_role(lab_admin.user, Role.VIEWER, Project.objects.create(name=f"app-{number}"))
            set_lab_admin(create_user(f"dev-{number}", None, Role.VIEWER, chat), number % 2)

    def counts():
        for path in lists:
            with CaptureQueriesContext(connection) as queries:
                assert lab_admin.get(path).status_code == 200
            yield len(queries)

    grow(range(1))
    small = list(counts())
    grow(range(1, PAGE_SIZE + 1))
    assert list(counts()) == small
    for path in lists:
        first = lab_admin.get(path).context["page"]
        second = lab_admin.get(path + first.next).context["page"]
        assert len(first.items) == PAGE_SIZE
        assert second.items
        assert set(first.items).isdisjoint(second.items)
