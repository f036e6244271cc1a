import pytest

from analysis.errors import BadInput
from devices.mock.bundle import with_stubs


def body(**matcher):
    return {"bodyPatterns": [matcher]}


def query(**matcher):
    return {"queryParameters": {"q": matcher}}


def header(**matcher):
    return {"headers": {"X-Mode": matcher}}


def cookie(**matcher):
    return {"cookies": {"mode": matcher}}


LOOSE = {"ignoreArrayOrder": True, "ignoreExtraElements": True}
# The request pattern of a stub, a request that it matches, and one that it does not.
MATCHES = [
    ({"method": "PUT"}, {"method": "PUT"}, {"method": "POST"}),
    ({"method": "GET_OR_HEAD"}, {"method": "HEAD"}, {"method": "PUT"}),
    ({"url": "/a?x=1&y=2"}, {"url": "/a?x=1&y=2"}, {"url": "/a?y=2&x=1"}),
    ({"url": "/a"}, {"url": "/a"}, {"url": "/a?x=1"}),
    ({"urlPath": "/a"}, {"url": "/a?x=1"}, {"url": "/a/"}),
    ({"urlPattern": r"/a/\d+\?x=.*"}, {"url": "/a/1?x=2"}, {"url": "/a/1"}),
    ({"urlPathPattern": "/a/[0-9]+"}, {"url": "/a/1?x=2"}, {"url": "/a/1/b"}),
    ({"urlPathPattern": "/a/?"}, {"url": "/a"}, {"url": "/ab"}),
    ({"urlPathPattern": "/a/b|/c/d"}, {"url": "/c/d"}, {"url": "/a/d"}),
    ({"urlPathPattern": r"/\Qa.b\E/(?<id>\d)"}, {"url": "/a.b/1"}, {"url": "/axb/1"}),
    ({"urlPathTemplate": "/a/{id}/b"}, {"url": "/a/7/b?x"}, {"url": "/a/7/8/b"}),
    ({"urlPathTemplate": "/a/**"}, {"url": "/a/7/8"}, {"url": "/b/7"}),
    (query(equalTo="a b"), {"url": "/?q=c&q=a%20b"}, {"url": "/?Q=a%20b"}),
    (query(absent=True), {"url": "/?r=1"}, {"url": "/?q="}),
    (query(doesNotMatch="a.*"), {"url": "/"}, {"url": "/?q=ab"}),
    (query(matches="[0-9]+"), {"url": "/?q=12"}, {"url": "/?q=12a"}),
    (header(equalTo="on"), {"headers": {"x-mode": "on"}}, {"headers": {"X-Mode": "ON"}}),
    (header(equalTo="on", caseInsensitive=True), {"headers": {"X-Mode": "ON"}}, {}),
    (header(contains="on"), {"headers": {"X-Mode": "bond"}}, {"headers": {"X-Mode": "no"}}),
    (cookie(equalTo="on"), {"headers": {"Cookie": "a=1; mode=on"}}, {"headers": {"Cookie": "a=1"}}),
    (cookie(doesNotMatch="on"), {"headers": {"Cookie": "mode=off"}}, {}),
    (body(matches="a.b"), {"content": "a\nb"}, {"content": "a\nbc"}),
    (body(equalToJson='{"a": 1, "b": 2}'), {"json": {"b": 2.0, "a": 1}}, {"json": {"a": 1}}),
    (body(equalToJson={"a": 1}), {"json": {"a": 1}}, {"json": {"a": True}}),
    (body(equalToJson={"a": 1}), {"json": {"a": 1}}, {"json": {"a": 1, "b": None}}),
    (body(equalToJson={"a": None}), {"json": {"a": None}}, {"json": {"b": None}}),
    (body(equalToJson=[]), {"json": []}, {"content": "not JSON"}),
    (body(equalToJson=[1, 2]), {"json": [1, 2]}, {"json": [2, 1]}),
    (body(equalToJson=[1, 1, 2], ignoreArrayOrder=True), {"json": [2, 1, 1]}, {"json": [2, 2, 1]}),
    (body(equalToJson=[1], ignoreExtraElements=True), {"json": [1, 2]}, {"json": [2, 1]}),
    (
        body(equalToJson=[{"a": 1}, {"a": 1, "b": 2}], **LOOSE),
        {"json": [{"a": 1, "b": 2}, 3, {"a": 1}]},
        {"json": [{"a": 1, "b": 2}, 3]},
    ),
    (body(equalToJson={"a": "${json-unit.ignore}"}), {"json": {"a": [1]}}, {"json": {}}),
    (body(equalToJson=["${json-unit.any-number}"]), {"json": [1.5]}, {"json": [True]}),
    (body(equalToJson=["${json-unit.regex}[a-c]+"]), {"json": ["abc"]}, {"json": ["abcd"]}),
]


@pytest.mark.parametrize(("pattern", "fitting", "other"), MATCHES)
def test_requests_match_as_in_wiremock(serve_stubs, pattern, fitting, other):
    client = serve_stubs({"request": pattern, "response": {"status": 201}})
    default = {"method": "POST", "url": "/"}
    assert client.request(**default | fitting).status_code == 201
    assert client.request(**default | other).status_code == 404


def stub(text, request=None, **fields):
    return {"request": request or {}, "response": {"body": text}, **fields}


def test_the_lowest_priority_number_wins_and_then_the_newest(serve_stubs):
    client = serve_stubs(
        stub("urgent", {"urlPathPattern": "/a/.*"}, priority=1),
        stub("exact", {"url": "/a/1"}),
        stub("older", {"url": "/b"}),
        stub("newer", {"urlPattern": "/b.*"}),
        stub("fallback", priority=6),
    )
    assert [client.get(url).text for url in ("/a/1", "/b", "/c")] == ["urgent", "newer", "fallback"]


def test_scenario_states_advance_and_start_again_on_reset(serve_stubs):
    client = serve_stubs(
        stub("empty", {"method": "GET"}, scenarioName="cart", requiredScenarioState="Started"),
        stub("full", {"method": "GET"}, scenarioName="cart", requiredScenarioState="Filled"),
        stub("added", {"method": "POST"}, scenarioName="cart", newScenarioState="Filled"),
    )
    texts = [client.request(method, "/").text for method in ("GET", "POST", "GET")]
    client.post("/__pacegate__/reset")
    assert [*texts, client.get("/").text] == ["empty", "added", "full", "empty"]


@pytest.mark.parametrize(
    ("response", "content"),
    [
        ({"body": "é"}, "é".encode()),
        ({"jsonBody": {"id": [1]}}, b'{"id":[1]}'),
        ({"jsonBody": []}, b"[]"),
        ({"base64Body": "/wA="}, b"\xff\x00"),
        (
            {"body": "abc", "headers": {"Content-Length": 99, "Transfer-Encoding": "chunked"}},
            b"abc",
        ),
    ],
)
def test_each_kind_of_body_is_sent(serve_stubs, response, content):
    assert serve_stubs({"request": {}, "response": response}).get("/").content == content


def test_metadata_is_ignored_and_headers_may_repeat(serve_stubs):
    response = {"headers": {"Link": ["a", "b"]}, "transformers": [], "fault": None}
    client = serve_stubs({"id": "1", "metadata": {"a": 1}, "request": {}, "response": response})
    assert client.get("/").headers.get_list("link") == ["a", "b"]


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"request": body(matchesJsonPath="$.a")}, "does not support .*matchesJsonPath"),
        ({"request": header(hasExactly=[{"equalTo": "a"}])}, "X-Mode.hasExactly"),
        ({"request": {"multipartPatterns": [{}]}}, "multipartPatterns"),
        ({"response": {"transformers": ["response-template"]}}, "response.transformers"),
        ({"response": {"proxyBaseUrl": "x"}}, "proxyBaseUrl"),
        ({"postServeActions": [{}]}, "postServeActions"),
        ({"request": body(equalToJson=["${json-unit.matches:x}"])}, "json-unit.matches"),
        ({"request": body(equalToJson="{")}, "not valid JSON"),
        ({"request": header()}, "exactly one matcher"),
        ({"request": {"urlPattern": "/(a"}}, "regular expression"),
        ({"request": {"urlPattern": "/[a-z&&[^b]]"}}, "regular expression"),
        ({"request": {"url": "/a", "urlPath": "/a"}}, "only one of url and urlPath"),
        ({"request": {"url": "a"}}, "must start with /"),
        ({"request": {"method": "GET /a"}}, "not an HTTP method"),
        ({"request": "GET /"}, "must be a JSON object"),
        ({"response": {"status": 42}}, "status is 42"),
        ({"response": {"base64Body": "not base64!"}}, "not valid base64"),
        ({"response": {"fixedDelayMilliseconds": -1}}, "delay"),
        ({"response": {"headers": {"A": "b\r\nC: d"}}}, "HTTP forbids"),
        ({"response": {"bodyFileName": "a.json"}}, "needs a mappings folder"),
        ({"newScenarioState": "Next"}, "needs a scenarioName"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(fields, named):
    with pytest.raises(BadInput, match=f"pacegate.toml, stub 2.*{named}"):
        with_stubs(None, [stub("fine"), stub("") | fields], "pacegate.toml")
