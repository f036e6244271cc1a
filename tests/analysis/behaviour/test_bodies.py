"""Request bodies, as a real mock server logs them."""

import base64
import json

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.behaviour.calls import BehaviourLog, merge
from analysis.behaviour.diff import diff_behaviour
from analysis.behaviour.reader import read_behaviour
from devices.mock.bundle import with_stubs
from devices.mock.threads import serving


@pytest.fixture
def sent():
    """Each argument is an iteration: a list of what to POST, as httpx takes it."""
    bundle = with_stubs(None, [{"request": {"method": "ANY"}, "response": {}}], "suite")
    with (
        serving(bundle) as port,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, verify=False) as client,
    ):

        def sent(*iterations, scenario=None):
            for requests in iterations:
                client.post("/__pacegate__/reset")
                client.get("/config")
                for request in requests:
                    client.post(**{"url": "/send", **request})
            return read_behaviour(client.post("/__pacegate__/drain").content, "log", scenario)

        yield sent


def test_a_changed_body_deviates_whatever_the_ids_in_the_url(sent):
    before = sent([{"url": "/chats/17/messages?nonce=1", "json": {"text": "hi"}}])
    after = sent([{"url": "/chats/4242/messages?nonce=2", "json": {"text": "HI"}}])
    [route] = diff_behaviour(before, after).functions
    assert (route.name, route.verdict) == ("POST /chats/{id}/messages", "deviates")
    assert (route.differences[0].before, route.differences[0].after) == (
        {"text": "hi"},
        {"text": "HI"},
    )


def test_the_order_of_requests_and_ignored_fields_mean_nothing(sent):
    def events(*pairs):
        return [{"json": {"at": at, "event": event}} for at, event in pairs]

    before = sent(events((1, "open"), (2, "close")), events((3, "close"), (4, "open")))
    after = sent(events((5, "close"), (6, "open")))
    assert diff_behaviour(before, after).functions[0].reason == "self_disagreement"
    assert diff_behaviour(before, after, ["at"]).verdict == "same"


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ({"data": {"a": 1, "at": 1}}, {"data": {"at": 2, "a": 1}}, "same"),
        ({"files": {"photo": b"\xff\x01"}}, {"files": {"photo": b"\xff\x01"}}, "same"),
        ({"files": {"photo": b"\xff\x01"}}, {"files": {"photo": b"\xff\x02"}}, "deviates"),
        ({"content": b"a" * 70_000}, {"content": b"a" * 69_999 + b"b"}, "deviates"),
        ({"json": {"a": 1}}, {}, "deviates"),
        ({"json": {"operationName": "A"}}, {"json": {"operationName": "B"}}, "incomparable"),
    ],
)
def test_forms_uploads_and_long_bodies_are_compared_by_content(sent, old, new, verdict):
    assert diff_behaviour(sent([old]), sent([new]), ["at"]).verdict == verdict


def test_scenarios_that_share_a_route_do_not_disagree(sent):
    build = merge(sent([{"json": name}], scenario=name) for name in ("reply", "forward"))
    [route] = diff_behaviour(build, build).functions
    assert (route.verdict, route.shared) == ("same", 2)


PIECES = [
    b"a=1",
    b"&",
    b"%ff",
    b"[",
    b"]",
    b'"\\ud800"',
    b"1e999",
    b"--b\r\n",
    b"\xff",
    b"\0",
    b" ",
]


@given(st.lists(st.sampled_from(PIECES), max_size=6).map(b"".join))
def test_any_body_is_the_same_as_itself_once_stored(body):
    line = {"type": "span", "matched": True, "method": "POST", "url": "/send"}
    line |= {"body": base64.b64encode(body).decode(), "body_encoding": "base64"}
    seen = read_behaviour(json.dumps(line).encode(), "log")
    stored = BehaviourLog.model_validate_json(seen.model_dump_json())
    assert diff_behaviour(seen, stored).verdict == "same"
