"""OTLP, Jaeger, Zipkin and HAR."""

import base64

import pytest

TRACE = "5b8efff798038103d269b633813fc60c"


def facts(span):
    return span.service, span.kind, span.method, span.route, span.duration_ns, span.error


def otlp(*spans):
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "api"}}]}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}


def as_base64(hex_id):
    return base64.b64encode(bytes.fromhex(hex_id)).decode()


@pytest.mark.parametrize(("write", "kind"), [(str.upper, 2), (as_base64, "SPAN_KIND_SERVER")])
def test_otlp_lines_make_one_trace_with_hex_or_base64_ids(read, outline, write, kind):
    ids = {"traceId": write(TRACE), "spanId": write("aa" * 8)}
    root = ids | {
        "name": "serve",
        "kind": kind,
        "startTimeUnixNano": "1711138246978000001",
        "endTimeUnixNano": "1711138246978000004",
        "attributes": [
            {"key": "http.request.method", "value": {"stringValue": "GET"}},
            {"key": "url.path", "value": {"stringValue": "/users/7"}},
            {"key": "http.route", "value": {"stringValue": "/users/:id"}},
            {"key": "http.response.status_code", "value": {"intValue": "503"}},
        ],
    }
    child = {"traceId": TRACE, "spanId": "bb" * 8, "parentSpanId": "aa" * 8, "name": "query"}
    linked = {"traceId": TRACE, "spanId": "cc" * 8, "name": "job", "links": [ids]}
    file = read({"resourceMetrics": []}, otlp(child | {"status": {"code": 2}}, linked), otlp(root))
    assert outline(file) == ["serve", " query", " ~job"]
    serve, query, _ = file.traces[0].spans()
    assert file.traces[0].trace_id == TRACE
    assert facts(serve) == ("api", "server", "GET", "/users/:id", 3, "HTTP 503")
    assert (query.error, query.duration_ns) == ("error", None)


def test_jaeger_gives_services_errors_and_follows_from_links(read, outline):
    def span(name, id, tags, **references):
        return {
            "spanID": id,
            "operationName": name,
            "processID": "p1",
            "startTime": int(id, 16),
            "duration": 5,
            "tags": [{"key": key, "value": value} for key, value in tags.items()],
            "references": [{"refType": kind, "spanID": to} for kind, to in references.items()],
        }

    spans = [
        span("root", "000000000000000a", {"span.kind": "client", "error": True}),
        span("child", "b", {"error": False}, CHILD_OF="a"),
        span("job", "c", {}, FOLLOWS_FROM="a"),
    ]
    trace = {"traceID": TRACE, "spans": spans, "processes": {"p1": {"serviceName": "api"}}}
    file = read({"data": [trace]})
    assert outline(file) == ["root", " child", " ~job"]
    root, child, _ = file.traces[0].spans()
    assert (facts(root), child.error) == (("api", "client", "", "", 5000, "error"), "")


def test_zipkin_search_results_are_several_traces_and_an_empty_error_tag_is_an_error(read):
    file = read(
        [
            [{"traceId": "b", "id": "1", "timestamp": 9, "tags": {"error": ""}}],
            [{"traceId": "a", "id": "1", "timestamp": 1, "duration": 1}],
        ]
    )
    assert [(t.trace_id, t.roots[0].error) for t in file.traces] == [("a", ""), ("b", "error")]
    assert file.warnings == ("t: Spans that never ended, or have no usable duration: 1.",)


def test_har_gives_a_root_for_each_request(read, outline):
    def entry(at, url, status, time):
        request = {"method": "get", "url": url}
        response = {"status": status}
        return {"startedDateTime": at, "time": time, "request": request, "response": response}

    entries = [
        entry("2026-01-01T11:00:00.5+01:00", "https://me:pw@API.example:8443/b?q=1#top", 500, 1.5),
        entry("2026-01-01T10:00:00Z", "https://api.example", 0, -1),
        entry("2026-01-01T10:00:00Z", "data:image/png;base64,AAAA", 200, 0),
    ]
    file = read({"log": {"entries": entries}})
    first, second = file.traces[0].roots
    assert outline(file) == ["GET /", "GET /b"]
    assert facts(first) == ("api.example", "client", "GET", "/", None, "no response")
    assert facts(second) == ("api.example", "client", "GET", "/b?q=1", 1_500_000, "HTTP 500")
    assert second.start_ns - first.start_ns == 500_000_000


def test_zipkin_takes_a_route_from_the_uri_that_the_client_asked_for(read):
    file = read([{"traceId": "a", "id": "1", "tags": {"http.uri.client": "/visits"}}])
    assert file.traces[0].roots[0].route == "/visits"


@pytest.mark.parametrize(
    "odd",
    [None, {"request": {}}, {"time": "slow"}, {"time": float("nan")}, {"startedDateTime": "x"}],
)
def test_an_odd_entry_of_a_har_is_left_out_with_a_warning(read, outline, odd):
    headers = [None, {"name": "X", "value": {}}]
    sound = {"time": 1, "request": {"method": "GET", "url": "http://a/feed", "headers": headers}}
    file = read({"log": {"entries": [sound, odd and sound | odd]}})
    assert outline(file) == ["GET /feed"]
    assert [warning[:10] for warning in file.warnings] == ["t, entry 2"]
