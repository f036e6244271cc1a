"""Telemetry, the mock server's log, and what counts as an iteration."""

import json

import httpx
import pytest

from analysis.errors import BadInput
from analysis.traces.readers import read_iterations
from devices.mock.bundle import with_stubs
from devices.mock.threads import serving
from devices.virtual.perfetto_trace import perfetto_trace


def scenario(id, at, name="open_chat", **fields):
    return {"type": "scenario", "name": name, "id": id, "start_ns": at, "end_ns": at + 90, **fields}


def span(name, parent, at, **fields):
    ids = {"id": name, "parent": parent}
    return {"type": "span", "name": name, **ids, "start_ns": at, "end_ns": at + 5, **fields}


def zipkin(trace_id, name, at=1):
    return {"traceId": trace_id, "id": "1", "name": name, "timestamp": at, "duration": 0}


def write(path, *documents):
    path.write_text("\n".join(map(json.dumps, documents)))
    return path


def roots(iterations):
    return [[root.name for trace in run for root in trace.roots] for run in iterations]


def test_telemetry_gives_a_trace_for_each_measured_iteration(read, outline):
    file = read(
        scenario("w", 0, warmup=True),
        span("cold", "w", 1),
        span("GET /users/7", "load", 102, end_ns=None),
        span("load", "a", 101),
        span("parentless", None, 150),
        scenario("a", 100),
        scenario("f", 200, status="failed"),
        span("crash", "f", 201),
        span("stray", None, 999),
    )
    assert outline(file) == ["open_chat", " load", "  GET /users/7", " parentless"]
    assert (file.traces[0].trace_id, file.span_count) == ("a", 4)
    request = file.traces[0].roots[0].children[0].children[0]
    assert (request.method, request.route, request.duration_ns) == ("GET", "/users/7", None)
    assert file.warnings[:2] == (
        "t: Failed or abandoned iterations, which are left out: 1.",
        "t: Spans outside any iteration, which are left out: 1.",
    )


def test_a_line_of_an_unknown_type_is_left_out_with_a_warning(read):
    file = read(span("a", None, 1), span("b", None, 2, type="Span"), {"type": "call"})
    assert file.span_count == 1
    assert file.warnings == ("t: Lines of an unknown type, which are left out: 1.",)


def test_the_log_of_a_real_mock_server_gives_a_trace_for_each_reset(read, outline):
    stubs = [{"request": {"urlPath": "/a"}, "response": {"status": 503}}]
    with (
        serving(with_stubs(None, stubs, "suite")) as port,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, verify=False) as client,
    ):
        for urls in (["/a?page=1", "/b"], ["/a"]):
            client.post("/__pacegate__/reset")
            for url in urls:
                client.get(url, headers={"traceparent": "00-ab-cd-01"})
        file = read(client.post("/__pacegate__/drain").content)
    assert (file.format, outline(file)) == ("mock-log", ["GET /a", "GET /b", "GET /a"])
    assert [(s.route, s.error, s.traceparent) for s in file.traces[0].roots] == [
        ("/a?page=1", "HTTP 503", "00-ab-cd-01"),
        ("/b", "no mock", "00-ab-cd-01"),
    ]


def test_an_export_gives_the_nth_trace_of_each_flow_to_iteration_n(tmp_path):
    names = ["get /users/17", "search", "get /users/42", "get /users/99", "search"]
    export = write(tmp_path / "x", [zipkin(str(n), name, n) for n, name in enumerate(names)])
    assert roots(read_iterations(export)) == [
        ["get /users/17", "search"],
        ["get /users/42", "search"],
        ["get /users/99"],
    ]


def test_in_a_folder_each_file_is_an_iteration_and_other_files_are_skipped(tmp_path):
    write(tmp_path / "1.json", [zipkin("a", "get"), zipkin("b", "get")])
    write(tmp_path / "2.json", [zipkin("c", "get")])
    (tmp_path / "notes.txt").write_text("Pixel 6")
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    warnings = []
    assert roots(read_iterations(tmp_path, warnings.append)) == [["get", "get"], ["get"]]
    assert warnings == [f"{tmp_path / 'notes.txt'} is not a trace, and was skipped."]


def test_telemetry_in_a_folder_sets_the_iterations_and_exports_are_joined_to_it(tmp_path):
    write(tmp_path / "chat.jsonl", scenario("a1", 0), scenario("a2", 100))
    write(tmp_path / "search.jsonl", scenario("b1", 0, "search"))
    write(tmp_path / "backend.json", [zipkin("a2", "serve")])
    iterations = read_iterations(tmp_path)
    assert roots(iterations) == [["open_chat", "search"], ["open_chat"]]
    assert [span.name for span in iterations[1][0].spans()] == ["open_chat", "serve"]


def test_a_folder_with_no_trace_or_a_faulty_one_is_refused(tmp_path):
    with pytest.raises(BadInput, match="no trace in"):
        read_iterations(tmp_path)
    write(tmp_path / "1.json", [zipkin("a", "get")])
    (tmp_path / "2.json").write_text('[{"traceId": ')
    with pytest.raises(BadInput, match=r"2\.json.*cut off"):
        read_iterations(tmp_path)


def test_a_file_of_bare_spans_is_one_iteration_whichever_root_came_first(tmp_path):
    write(tmp_path / "1.jsonl", span("feed", None, 1), span("user", None, 2))
    write(tmp_path / "2.jsonl", span("user", None, 1), span("feed", None, 2))
    assert roots(read_iterations(tmp_path)) == [["feed", "user"], ["user", "feed"]]


def test_bare_spans_that_repeat_one_tree_are_its_iterations_but_repeated_calls_are_not(tmp_path):
    tops = [span("open", None, at, id=str(at)) for at in (10, 20)]
    trees = write(tmp_path / "trees", *tops, span("a", "10", 11), span("b", "20", 21))
    assert roots(read_iterations(trees)) == [["open"], ["open"]]
    assert roots(read_iterations(write(tmp_path / "calls", *tops))) == [["open", "open"]]


def test_a_trace_file_with_no_spans_is_an_iteration_in_which_collecting_failed(tmp_path):
    write(tmp_path / "1.json", [zipkin("a", "get")])
    write(tmp_path / "2.json", {"resourceSpans": []})
    write(tmp_path / "calls.jsonl", {"type": "call", "name": "f"})
    assert roots(read_iterations(tmp_path)) == [["get"], []]


def test_a_process_whose_name_one_trace_cuts_short_has_it_whole_in_every_iteration(tmp_path):
    for number, name in enumerate(["org.example.chat.app", "xample.chat.app"]):
        (tmp_path / f"{number}.pftrace").write_bytes(perfetto_trace({7: name}, [(1, 7, "B|7|a")]))
    services = [trace.roots[0].service for (trace,) in read_iterations(tmp_path)]
    assert services == ["org.example.chat.app"] * 2
