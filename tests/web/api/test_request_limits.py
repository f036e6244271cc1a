"""How often and how much a caller may send."""

import http.client
import json
import re
from contextlib import closing

import httpx
import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from analysis import limits
from tests.conftest import Command
from web.accounts.tokens import issue_project_token, revoke_token
from web.middleware.rate_limits import TokenBuckets
from web.models import Token

JOBS = "/api/v1/jobs/"
OVER_A_STRANGERS = limits.MAX_STRANGER_REQUEST_BYTES + 1


@pytest.fixture
def get(settings):
    settings.TOKEN_REQUESTS_PER_MINUTE, settings.ADDRESS_REQUESTS_PER_MINUTE = 4, 2
    client = Client()

    def get_as(token, path=JOBS, address="192.0.2.1", **headers):
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        return client.get(path, headers=headers, REMOTE_ADDR=address)

    return get_as


def statuses(count, call, *arguments):
    return [call(*arguments).status_code for _ in range(count)]


def test_a_token_past_its_rate_is_told_how_long_to_wait_and_costs_no_query(get):
    eager, other = issue_project_token("chat"), issue_project_token("chat")
    assert statuses(4, get, eager) == [200] * 4
    with CaptureQueriesContext(connection) as queries:
        refused = get(eager, address="192.0.2.2")
    assert (refused.status_code, len(queries)) == (429, 0)
    assert 0 < int(refused["Retry-After"]) <= 15
    assert "4 requests a minute came with this token" in refused.json()["detail"]
    assert get(other).status_code == 200


def test_made_up_tokens_share_their_address_and_stop_no_known_token(get):
    known = issue_project_token("chat")
    get(known)
    assert [get(f"guess-{n}").status_code for n in range(3)] == [401, 401, 429]
    assert get("guess", X_Forwarded_For="192.0.2.9").status_code == 429
    assert (get(known).status_code, get("guess", address="192.0.2.2").status_code) == (200, 401)


def test_a_flood_of_pages_stops_neither_new_tokens_nor_health_checks(get):
    assert statuses(3, get, None, "/login/") == [200, 200, 429]
    assert [get(issue_project_token("chat")).status_code for _ in range(4)] == [200] * 4
    assert get(None, "/healthz").status_code == 200


def test_a_revoked_token_counts_against_its_address(get):
    token = issue_project_token("chat")
    get(token)
    revoke_token(Token.objects.get().pk)
    assert statuses(4, get, token) == [401, 401, 401, 429]


def test_too_many_files_are_refused_with_the_limit(ci):
    reply = ci.offer(mocks=[("me.json", b"{}")] * limits.MAX_REQUEST_FILES)
    assert (reply.status_code, "over 500 files" in reply.json()["detail"]) == (400, True)


def test_an_allowance_comes_back_evenly_and_never_past_a_minutes_worth():
    allowances = TokenBuckets(6)
    assert [allowances.spend("a", 0) for _ in range(8)] == [0] * 6 + [10, 10]
    assert [allowances.spend("a", now_s) for now_s in (9, 11, 11)] == [1, 0, 9]
    assert [allowances.spend("a", 3600) for _ in range(7)] == [0] * 6 + [10]


def test_the_idlest_callers_are_forgotten():
    allowances = TokenBuckets(1, most_callers=2)
    for caller in "abac":
        allowances.spend(caller, 0)
    assert [it in allowances for it in "abc"] == [True, False, True]


def test_a_hundred_hosts_could_poll_with_one_token_from_one_address():
    least = min(limits.MAX_TOKEN_REQUESTS_PER_MINUTE, limits.MAX_ADDRESS_REQUESTS_PER_MINUTE)
    allowances = TokenBuckets(least)
    assert not any(allowances.spend("all", s) for s in range(0, 600, 2) for _ in range(100))


@pytest.fixture(scope="module", params=[1, 2], ids=["one process", "two processes"])
def server(request, tmp_path_factory):
    pacegate = Command(tmp_path_factory.mktemp("limits")).with_tables()
    token = pacegate("token", "create", "--project", "chat").stdout.strip()
    with pacegate.start("serve", "--port", 0, "--workers", request.param) as process:
        try:
            found = (re.search(r"http://127.0.0.1:(\d+)", line) for line in process.stderr)
            yield int(next(filter(None, found))[1]), token
        finally:
            process.terminate()
            process.communicate()


def answer_to_headers(port, path, token, size_bytes):
    """No body is ever sent."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as caller:
        headers = {"Content-Length": size_bytes, "Authorization": f"Bearer {token}"}
        caller.request("POST", path, headers=headers | {"Expect": "100-continue"})
        reply = caller.getresponse()
        return reply.status, json.load(reply)["detail"]


@pytest.mark.system
@pytest.mark.one_database
def test_a_body_is_refused_by_its_length_and_its_sender(server):
    port, token = server
    status, detail = answer_to_headers(port, JOBS, token, limits.MAX_REQUEST_BYTES + 1)
    assert (status, "over 8,192 MiB" in detail) == (413, True)
    status, detail = answer_to_headers(port, JOBS, "revoked", OVER_A_STRANGERS)
    assert (status, "does not know this token" in detail) == (401, True)
    status, detail = answer_to_headers(port, "/login/", token, OVER_A_STRANGERS)
    assert (status, "over 512 KiB" in detail) == (413, True)

    url, build = f"http://127.0.0.1:{port}{JOBS}", ("app.apk", bytes(OVER_A_STRANGERS))
    with httpx.Client(trust_env=False, timeout=60) as caller:
        headers = {"Authorization": f"Bearer {token}"}
        read = caller.post(url, headers=headers, files={"before": build, "after": build})
        assert (read.status_code, "app.apk" in read.text) == (400, True)
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as caller:
        caller.request("POST", JOBS, headers={"Transfer-Encoding": "chunked"})
        caller.send(b"%x\r\n" % 2**30 + bytes(OVER_A_STRANGERS + 2**17))  # It never ends.
        assert caller.getresponse().status == 401
