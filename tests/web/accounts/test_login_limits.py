from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from ipaddress import ip_network

import pytest
from django.db import connections
from django.db.models import F
from django.test import Client

from web.accounts.login_limits import GUESSES_PER_ACCOUNT, GUESSES_PER_NETWORK, WINDOW
from web.accounts.users import create_user, sign_in_link
from web.models import AuditEntry, PasswordGuess

PASSWORD = "seven green phones"
OFFICE, ELSEWHERE = "192.0.2.1", "198.51.100.1"


@pytest.fixture(autouse=True)
def account(lab_folders):
    return create_user("dev-1", PASSWORD)


def sign_in(password, address=OFFICE, name="dev-1"):
    return Client(REMOTE_ADDR=address).post("/login/", {"username": name, "password": password})


def use_up(address=OFFICE, name="dev-1"):
    for _ in range(GUESSES_PER_ACCOUNT):
        assert sign_in("wrong", address, name).status_code == 200


def test_after_too_many_guesses_even_the_right_password_waits():
    use_up()
    page = sign_in(PASSWORD)
    assert page.status_code == 429
    assert "Try again in 15 minutes" in page.text
    assert 0 < int(page["Retry-After"]) <= WINDOW.total_seconds()


def test_the_wait_ends_however_often_it_is_tried():
    use_up()
    for _ in range(2):
        PasswordGuess.objects.update(at=F("at") - WINDOW / 3)
        assert {sign_in("wrong").status_code for _ in range(GUESSES_PER_ACCOUNT)} == {429}
    PasswordGuess.objects.update(at=F("at") - WINDOW / 3)
    assert sign_in(PASSWORD).status_code == 302


def test_a_stranger_cannot_lock_the_owner_out_and_a_colleague_is_not_held_up():
    create_user("dev-2", PASSWORD)
    use_up(ELSEWHERE)
    assert sign_in(PASSWORD, OFFICE).status_code == 302
    assert sign_in(PASSWORD, ELSEWHERE, "dev-2").status_code == 302
    assert sign_in(PASSWORD, ELSEWHERE).status_code == 429


def test_behind_a_proxy_the_visitor_counts_whatever_it_claims(settings):
    def through_proxy(password, chain):
        browser = Client(headers={"X-Forwarded-For": chain})
        return browser.post("/login/", {"username": "dev-1", "password": password}).status_code

    settings.TRUSTED_PROXIES = [ip_network("127.0.0.1")]
    for claimed in range(GUESSES_PER_ACCOUNT):
        through_proxy("wrong", f"203.0.113.{claimed}, {ELSEWHERE}")
    assert (through_proxy(PASSWORD, ELSEWHERE), through_proxy(PASSWORD, OFFICE)) == (429, 302)


def test_a_link_is_the_way_back_in():
    use_up()
    assert Client(REMOTE_ADDR=OFFICE).get(sign_in_link(name="dev-1")).url == "/"
    assert sign_in(PASSWORD).status_code == 302


def test_guesses_spread_over_many_names_are_limited_too():
    for number in range(GUESSES_PER_NETWORK - 1):
        sign_in("wrong", name=f"user-{number}")
    assert sign_in(PASSWORD).status_code == 302
    sign_in("wrong", name="one-more")
    assert sign_in(PASSWORD).status_code == 429


@pytest.mark.parametrize(
    ("first", "second"), [("2001:db8::1", "2001:db8::2"), (OFFICE, f"::ffff:{OFFICE}")]
)
def test_another_spelling_of_the_name_or_network_gains_nothing(first, second):
    use_up(first)
    assert sign_in(PASSWORD, second, " \N{FULLWIDTH LATIN SMALL LETTER D}ev-1").status_code == 429


def test_guesses_at_the_same_moment_do_not_beat_the_limit():
    def guess(_):
        with closing(connections["default"]):
            return sign_in("wrong").status_code

    with ThreadPoolExecutor(12) as pool:
        statuses = list(pool.map(guess, range(24)))
    assert set(statuses) == {200, 429}
    assert statuses.count(200) <= GUESSES_PER_ACCOUNT


def test_guessing_from_a_signed_in_browser_is_limited(client, account):
    client.force_login(account)
    tries = [client.post("/account/", {"old_password": "wrong"}) for _ in range(6)]
    assert [page.status_code for page in tries] == [400] * 5 + [429]


def test_sign_ins_are_audited_but_a_mistyped_name_is_kept_nowhere(audited):
    sign_in("wrong")
    sign_in("dev-1", name=PASSWORD)
    sign_in(PASSWORD)
    assert audited()[-2:] == [
        f"someone at {OFFICE} failed to sign in as dev-1",
        f"dev-1 signed in with a password, from {OFFICE}",
    ]
    assert PASSWORD not in str([*AuditEntry.objects.values(), *PasswordGuess.objects.values()])
