from base64 import urlsafe_b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import BadInput
from analysis.traces.identity import identify
from analysis.traces.names import normalise_name, normalise_route
from analysis.traces.spans import Span, SpanKind
from devices.suite.reader import parse_suite


def rules(table):
    return parse_suite(f"[traces]\n{table}".encode(), "pacegate.toml").traces.rules()


@pytest.mark.parametrize(
    ("recorded", "stable"),
    [
        ("GET /users/123", "GET /users/{id}"),
        ("GET /search?q=lunch&page=2", "GET /search?page=*&q=*"),
        ("GET /u/aB3xKq9Z/photo-12.jpg", "GET /u/{id}/{id}.jpg"),
        ("GET /people/dev-1@example.com", "GET /people/{id}"),
        ("load 86ee7c3f-b7ed-4feb-b362-0123456789ab", "load {id}"),
        ("commit 9fceb02d0ae598e95dc970b74767f19372d61af8", "commit {id}"),
        ("Choreographer#doFrame 12345", "Choreographer#doFrame {id}"),
        ("pool-3-thread-12", "pool-{id}-thread-{id}"),
        ("Binder@1a2b", "Binder@{id}"),
        ("sync 2024-01-02T03:04:05Z", "sync {id}"),
        ("job 01ARZ3NDEKTSV4RRFFQ69G5FAV", "job {id}"),
        ("SELECT a WHERE n = 'dev-1' AND b IN (1, 2, 3)", "SELECT a WHERE n = ? AND b IN ({id})"),
    ],
)
def test_what_differs_between_runs_is_normalised_away(recorded, stable):
    assert normalise_name(recorded) == stable


@pytest.mark.parametrize(
    "name",
    [
        "open_chat",
        "POST /api/v2/oauth2/token",
        "GET /v1.2/s3/2fa/i18n/sha-256/{userId}",
        "sha256 utf8 utf-8 base64 HTTP/1.1",
        "Base64Utf8Decoder.H264ToMp4",
        "services-user-data-sync-notification",
        "decade facade",
    ],
)
def test_words_that_hold_digits_are_kept(name):
    assert normalise_name(name) == name


@given(st.uuids(), st.integers(0), st.binary(min_size=8, max_size=32))
def test_fresh_ids_give_one_route(uuid, number, digest):
    url = f"http://127.0.0.1:{number % 65536}/a/{uuid}/b/{number}/{digest.hex()}?t={number}#top"
    assert normalise_route(url) == "/a/{id}/b/{id}/{id}?t=*"


@pytest.mark.parametrize(
    "other", [{"service": "b"}, {"kind": SpanKind.CLIENT}, {"method": "PUT"}, {"route": "/b"}]
)
def test_each_part_of_an_identity_tells_spans_apart(other):
    assert identify(Span("call")) != identify(Span("call", **other))


def test_a_title_adds_the_route_to_a_bare_name():
    assert identify(Span("GET", method="GET", route="/users/7?a=1")).title == "GET /users/{id}"
    assert identify(Span("load", method="GET", route="/feed")).title == "load (GET /feed)"


def test_a_suite_adds_rewrite_rules():
    slugs = rules("rewrite = [{pattern = '(/posts)/[a-z-]+', replacement = '\\1/{slug}'}]")
    identity = identify(Span("GET /posts/hello-world", route="/posts/hello-world"), slugs)
    assert (identity.name, identity.route) == ("GET /posts/{slug}", "/posts/{slug}")


@pytest.mark.parametrize("glob", ["/ping/*", "/ping/{id}", "GET /ping/*"])
def test_a_suite_excludes_routes(glob):
    excluding = rules(f"exclude = ['{glob}']")
    assert identify(Span("GET /ping/1", route="https://a.test/ping/1?x=2"), excluding) is None
    assert identify(Span("GET /pings"), excluding) is not None


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("rewrite = [{pattern = '(a'}]", "regular expression"),
        ("rewrite = [{pattern = 'a', replacement = '\\2'}]", "invalid group reference"),
        ("rewrite = [{patern = 'a'}]", "Did you mean `pattern`"),
        ("rewrite = [{replacement = 'a'}]", "pattern is missing"),
        ("rewrite = ['a']", "a table of its own"),
        ("exclude = '/health'", "should be a list"),
        ("exclud = []", "Did you mean `exclude`"),
    ],
)
def test_a_mistake_in_the_rules_is_explained(table, message):
    with pytest.raises(BadInput, match=message):
        rules(table)


INSTALL_TOKENS = st.binary(min_size=16, max_size=16).map(lambda it: urlsafe_b64encode(it).decode())


@given(INSTALL_TOKENS, INSTALL_TOKENS, st.integers(1, 999))
def test_two_installs_of_an_app_have_the_same_span_names(outer, inner, number):
    home = f"/data/app/~~{outer}/org.chat-{inner}"
    expected = {
        f"OpenDexFilesFromOat({home}/base.apk)": "OpenDexFilesFromOat(/data/app/org.chat/base.apk)",
        f"location={home}/oat/base.odex": "location=/data/app/org.chat/oat/base.odex",
        f"Open dex file /data/app/org.chat-{inner}/a": "Open dex file /data/app/org.chat/a",
        f"Open(/data/app/org.chat-{number}/a)": "Open(/data/app/org.chat/a)",
        f"Open({home[:-9]}": "Open(/data/app/org.chat",
        f"Open({home.replace('/', '@')}@x)": "Open(@data@app@org.chat@x)",
        f"owner binder:41_{number:X} u0a{number}": "owner binder:{id} {id}",
    }
    assert {name: normalise_name(name) for name in expected} == expected
