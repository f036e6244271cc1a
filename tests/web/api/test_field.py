"""The OTLP receiver, its key and its caps."""

import gzip
import json
import logging
import socket
import time
from datetime import timedelta
from functools import partial

import httpx
import pytest
from django.apps import apps
from django.db import OperationalError, connection
from django.test import Client
from django.utils import timezone
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from analysis import limits
from analysis.field.samples import FieldSample
from analysis.field.sketch import LatencySketch
from analysis.models import Project
from scheduler.field.ingest import ingest_samples
from scheduler.models import Build, FieldName, FieldQuota, WeeklySketch
from tests.callers import at_once
from tests.field import INSTALL, RESOURCE, attributes, export, span
from tests.rig import wait_until
from tests.services import free_port
from web.accounts.tokens import issue_field_key, revoke_token
from web.models import AuditEntry, Token

ROUTE = "/api/v1/field/v1/traces"
PROTOBUF, JSON = "application/x-protobuf", "application/json"


@pytest.fixture
def key():
    return issue_field_key("chat", "app")


@pytest.fixture
def post(key):
    client = Client()

    def post_with(body, content_type=JSON, address="192.0.2.1", key=key, route=ROUTE, **headers):
        data = json.dumps(body) if isinstance(body, dict) else body
        headers["Authorization"] = f"Bearer {key}"
        more = {"CONTENT_TYPE": content_type, "REMOTE_ADDR": address}
        return client.generic("POST", route, data, content_type, headers=headers, **more)

    return post_with


def stored(*columns):
    return sorted(WeeklySketch.objects.values_list(*columns or ("scenario", "samples")))


def rejected(reply):
    assert reply.status_code == 200, reply.content
    told = reply.json().get("partialSuccess", {})
    return int(told.get("rejectedSpans", 0)), told.get("errorMessage", "")


def recorded_spans():
    memory, provider = InMemorySpanExporter(), TracerProvider(resource=Resource(RESOURCE))
    provider.add_span_processor(SimpleSpanProcessor(memory))
    tracer, now_ns = provider.get_tracer("chat"), time.time_ns()
    secrets = {"user.id": "someone@example.com", "session.id": "s3ss10n", "url.full": "/inbox"}
    for ms in (100, 200, 300):
        values = {"feature_flag.new_list": True, "feature_flag.dark": False} | secrets
        started = tracer.start_span("open_chat", attributes=values, start_time=now_ns - ms * 10**6)
        started.end(now_ns)
    return memory.get_finished_spans()


def exporter_to(url, key, **options):
    headers = {"Authorization": f"Bearer {key}"}
    return OTLPSpanExporter(url + ROUTE, headers=headers, timeout=60, **options)


@pytest.mark.parametrize("compression", [Compression.NoCompression, Compression.Gzip])
def test_opentelemetrys_exporter_is_heard_and_nothing_personal_is_kept(
    live_server, key, compression
):
    exporter = exporter_to(live_server.url, key, compression=compression)
    assert exporter.export(recorded_spans()) is SpanExportResult.SUCCESS
    exporter.shutdown()

    columns = "scenario", "version", "flags", "device_model", "os_version", "samples"
    assert stored(*columns) == [("open_chat", "4.13.0", "new_list", "Pixel 7", "14", 3)]
    sketch = LatencySketch.from_bytes(bytes(WeeklySketch.objects.get().sketch))
    assert sketch.quantile(0.5) == pytest.approx(200, rel=0.04)
    everything = str([list(it.objects.values_list()) for it in apps.get_models()])
    for secret in (INSTALL, "someone", "s3ss10n", "inbox", "127.0.0.1", "UQ1A"):
        assert secret not in everything


def test_the_exporter_waits_when_it_is_throttled_and_loses_nothing(
    live_server, key, settings, caplog
):
    settings.FIELD_SPANS_PER_MINUTE = 270
    caplog.set_level(logging.WARNING, "opentelemetry")
    exporter, spans = exporter_to(live_server.url, key), recorded_spans()
    results = [exporter.export(batch) for batch in (spans * 60, spans * 2)]
    exporter.shutdown()
    assert results == [SpanExportResult.SUCCESS] * 2
    assert "retrying" in caplog.text
    assert stored() == [("open_chat", 186)]


def test_the_specifications_own_example_is_stored(post, corpus):
    reply = post((corpus / "traces/otlp-spec-example.json").read_bytes())
    assert (reply.status_code, reply["Content-Type"], reply.json()) == (200, JSON, {})
    assert stored("scenario", "week") == [("I'm a server span", timezone.localdate())]


def test_json_may_be_gzipped_and_hold_nulls_numbers_and_unknown_fields(post):
    one = span(status=None, events=None, somethingNew={"a": [1]})
    one |= {name: int(one[name]) for name in ("startTimeUnixNano", "endTimeUnixNano")}
    body = gzip.compress(json.dumps(export(one, span())).encode())
    reply = post(body, f"{JSON}; charset=utf-8", Content_Encoding="gzip", Accept=PROTOBUF)
    assert rejected(reply) == (0, "")
    assert stored() == [("open_chat", 2)]


@pytest.mark.parametrize(("body", "content_type"), [(b"", PROTOBUF), (b"{}", JSON)])
def test_an_empty_request_succeeds(post, body, content_type):
    reply = post(body, content_type)
    assert (reply.status_code, reply["Content-Type"], reply.content) == (200, content_type, body)


def test_the_sdks_own_spans_get_the_labs_names_or_are_left_out(post):
    screen = {"activity.name": "MainActivity"}
    starts = [span("AppStart", values=screen | {"start.type": it}) for it in ("cold", "hot")]
    lifecycle = [span(name, values=screen) for name in ("Created", "Paused")]
    assert rejected(post(export(*starts, *lifecycle, scope="io.opentelemetry.lifecycle")))[0] == 1
    calls = [span(name, values={"http.request.method": "GET"}) for name in ("GET", "GET /feed")]
    assert rejected(post(export(*calls)))[0] == 1
    names = ["GET /feed", "MainActivity.Created", "cold_start", "hot_start"]
    assert stored("scenario") == [(name,) for name in names]


def test_flags_come_from_attributes_and_events_and_hold_no_free_text(post):
    evaluated = {
        "feature_flag.key": "layout",
        "feature_flag.result.variant": "grid",
        "feature_flag.context.id": "user-7",
    }
    event = {"name": "feature_flag.evaluation", "attributes": attributes(evaluated)}
    values = {"feature_flag.banner": "Hello there", "feature_flag.b": False, "feature_flag.c": 1}
    resource = {"feature_flag.a": "on", "feature_flag.b": True}
    post(export(span(values=values, events=[event]), resource=resource))
    assert stored("flags") == [("a c layout=grid",)]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (span(ms=-1), "needs a start"),
        (span(ms=4e6), "needs a start"),
        (span(startTimeUnixNano=None), "needs a start"),
        (span(status={"code": 2}), "error"),
        (span(" "), "no name"),
        (span("x" * 101), "over 100 characters"),
        (span("nul\0"), "cannot be printed"),
        (span("GET /users/42"), "an id"),
        (span(f"sync {INSTALL}"), "an id"),
        (span("mail to someone@example.com"), "an address"),
        (span(values={"feature_flag.owner": "u1234567"}), "an id"),
        (span(values={f"feature_flag.f{n}": True for n in range(17)}), "over 16 flags"),
        (span(values={f"a{n}": n for n in range(129)}), "over 128 attributes"),
    ],
)
def test_a_bad_span_is_counted_in_a_partial_success_and_the_rest_is_stored(post, bad, reason):
    count, message = rejected(post(export(bad, span())))
    assert (count, reason in message) == (1, True), message
    assert stored() == [("open_chat", 1)]


def test_protobuf_is_answered_in_protobuf(post):
    request = ExportTraceServiceRequest()
    request.resource_spans.add().scope_spans.add().spans.add(name="never_started")
    reply = post(request.SerializeToString(), PROTOBUF)
    assert ExportTraceServiceResponse.FromString(reply.content).partial_success.rejected_spans == 1
    for refused, status, words in (
        (post(b"\xff\xff", PROTOBUF), 400, "not an ExportTraceServiceRequest"),
        (post(b"", PROTOBUF, key="guess"), 401, "--field"),
        (post(b"", PROTOBUF, route="/api/v1/field/v1/logs"), 404, "Only traces"),
        (post(b"a=b", "text/plain"), 415, JSON),
    ):
        assert (refused.status_code, refused["Content-Type"]) == (status, PROTOBUF)
        assert words in Status.FromString(refused.content).message


@pytest.mark.parametrize(
    ("body", "packing", "status", "words"),
    [
        (b"{", "", 400, "not OTLP/JSON"),
        (b"[" * 10_000, "", 400, "not OTLP/JSON"),
        (json.dumps(export(span(endTimeUnixNano="soon"))).encode(), "", 400, "endTimeUnixNano"),
        (b"{}", "gzip", 400, "gzip"),
        (gzip.compress(b"{}")[:-3], "gzip", 400, "gzip"),
        (b"{}", "br", 415, "gzip"),
        (gzip.compress(b" " * (limits.MAX_FIELD_REQUEST_BYTES + 1)), "gzip", 413, "4 MiB"),
        (json.dumps(export(*[{}] * 10_001)).encode(), "", 413, "10,000 spans"),
        (b'{"a":[' + b"{}," * 300_000 + b"{}]}", "", 413, "smaller batches"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(post, body, packing, status, words):
    reply = post(body, Content_Encoding=packing)
    assert (reply.status_code, words in reply.json()["message"]) == (status, True), reply.content
    assert stored() == []


def test_a_database_that_fails_asks_for_a_retry_and_keeps_no_part(post):
    def fail_last(execute, sql, *rest):
        if sql.startswith('UPDATE "scheduler_fieldquota"'):
            raise OperationalError("database is locked")
        return execute(sql, *rest)

    with connection.execute_wrapper(fail_last):
        reply = post(export(span()))
    assert (reply.status_code, "Retry-After" in reply, stored()) == (503, True, [])
    assert "database" in reply.json()["message"]


def test_requests_at_once_lose_no_sample(key):
    def send():
        app = Client(headers={"Authorization": f"Bearer {key}"})
        return [app.post(ROUTE, export(span(), span()), JSON).status_code for _ in range(3)]

    assert at_once([send] * 4) == [[200] * 3] * 4
    assert stored() == [("open_chat", 24)]
    assert FieldName.objects.get(kind="version").samples == 24


def test_requests_at_once_are_each_told_of_their_own_spans(key):
    def send(name):
        app = Client(headers={"Authorization": f"Bearer {key}"})
        return [rejected(app.post(ROUTE, export(span(name)), JSON))[0] for _ in range(3)]

    send("known")
    FieldQuota.objects.update(new_names={"scenario": limits.MAX_NEW_FIELD_SCENARIOS})
    names = ["known", "new"] * 2
    assert at_once([partial(send, it) for it in names]) == [[0] * 3, [1] * 3] * 2
    assert stored() == [("known", 9)]


def test_a_late_span_keeps_its_week_and_a_wrong_clock_does_not(post):
    day_ns, today = 86_400 * 10**9, timezone.localdate()
    post(export(*(span(end_ns=time.time_ns() + days * day_ns) for days in (-7, -900, 900))))
    assert stored("week", "samples") == [
        (today - timedelta(days=7), 1),
        (today, 2),
    ]
    name = FieldName.objects.get(kind="version")
    assert (name.first_day, name.last_day) == (today - timedelta(days=7), today)


def test_a_key_adds_to_its_own_project_and_is_replaced_on_the_record(post, ci):
    token = ci.headers["Authorization"].removeprefix("Bearer ")
    assert post(export(span()), key=token).status_code == 403
    post(export(span()), key=issue_field_key("mail"))
    assert stored("project__name") == [("mail",)]
    new = issue_field_key("chat", "next")
    revoke_token(Token.objects.get(name="app").pk)
    assert [post(export(span()), **it).status_code for it in ({}, {"key": new})] == [401, 200]
    actions = AuditEntry.objects.filter(project__name="chat", action__contains="field key")
    told = [it.action.partition(" (")[0] for it in actions.order_by("id")]
    assert told == ["created field key app", "created field key next", "revoked field key app"]


def test_an_admin_makes_a_key_on_the_tokens_page(post, admin_client):
    page = admin_client.post("/projects/chat/settings/tokens/", {"name": "4.13", "field_key": "on"})
    assert "http://testserver/api/v1/field" in page.text
    assert post(export(span()), key=page.context["secret"]).status_code == 200


def test_one_address_cannot_use_up_a_keys_rate(post, settings):
    settings.FIELD_SPANS_PER_MINUTE = 30
    ten = export(*[span()] * 10)
    replies = [post(ten, address=f"192.0.2.{it}") for it in (1, 1, 1, 2, 3)]
    assert [it.status_code for it in replies] == [200, 200, 429, 200, 429]
    assert "from this address" in replies[2].json()["message"]
    assert "with this key" in replies[4].json()["message"]
    assert 0 < int(replies[4]["Retry-After"]) <= 20
    assert stored() == [("open_chat", 30)]


@pytest.fixture
def lab_knows(key):
    project = Project.objects.get()
    project.scenarios.create(name="sort[1000000]")
    Build.objects.create(project=project, version_name="5.0", size_bytes=1, apk_json={})
    return export(span("sort[1000000]"), resource={"service.version": "5.0"})


def test_made_up_names_crowd_out_neither_known_ones_nor_tomorrows(post, lab_knows):
    post(export(span()))
    assert rejected(post(export(*(span(f"junk {n}") for n in range(250))))) == (
        51,
        "51 left out: this key has added 200 new scenarios today, the limit.",
    )
    versions = [export(span(), resource={"service.version": f"9.{n}"}) for n in range(120)]
    assert rejected(post({"resourceSpans": [it["resourceSpans"][0] for it in versions]}))[0] == 21

    assert rejected(post(export(span(), span("search"))))[0] == 1
    assert rejected(post(lab_knows))[0] == 0
    assert rejected(post(export(span("send")), key=issue_field_key("chat")))[0] == 0
    old, tomorrow = Token.objects.get(name="app"), timezone.localdate() + timedelta(days=1)
    sample = FieldSample(scenario="search", value=1)
    assert not ingest_samples(old.project_id, old.pk, [sample], tomorrow)


def test_a_key_stores_only_so_much_a_day_and_half_is_kept_for_the_lab(post, lab_knows, settings):
    settings.FIELD_MB_PER_DAY = 1
    post(export(span()))
    first = FieldQuota.objects.get().size_bytes
    assert first > len(WeeklySketch.objects.get().sketch) + len("open_chat4.13.0Pixel 714")
    FieldQuota.objects.update(size_bytes=limits.MIB // 2)
    assert "kept for the scenarios" in rejected(post(export(span())))[1]
    assert rejected(post(lab_knows))[0] == 0
    FieldQuota.objects.update(size_bytes=limits.MIB)
    full = post(lab_knows)
    assert (full.status_code, 0 <= int(full["Retry-After"]) <= 86_400) == (429, True)
    assert stored() == [("open_chat", 1), ("sort[1000000]", 1)]


@pytest.mark.one_database
@pytest.mark.system
def test_the_real_server_takes_chunks_and_refuses_a_large_body_unread(pacegate):
    key = pacegate.with_tables()("token", "create", "--project", "chat", "--field").stdout.strip()
    port = free_port()

    def announce(size_bytes, secret, route=ROUTE):
        head = f"POST {route} HTTP/1.1\r\nHost: lab\r\nContent-Type: {JSON}\r\n"
        head += f"Authorization: Bearer {secret}\r\nContent-Length: {size_bytes}\r\n\r\n"
        with socket.create_connection(("127.0.0.1", port), timeout=60) as wire:
            wire.sendall(head.encode())
            reply = wire.makefile("rb").read().decode()
        return int(reply.split()[1]), *json.loads(reply.partition("\r\n\r\n")[2])

    with pacegate.start("serve", "--port", port) as server:
        try:
            wait_until(lambda: "serving" in server.stderr.readline())
            # OkHttp sends a gzipped body in chunks, as it does not know its length.
            reply = httpx.post(
                f"http://127.0.0.1:{port}{ROUTE}",
                content=iter([json.dumps(export(span(), span(ms=-1))).encode(), b" " * limits.MIB]),
                headers={"Authorization": f"Bearer {key}", "Content-Type": JSON},
                trust_env=False,
                timeout=60,
            )
            assert rejected(reply)[0] == 1
            assert announce(5 * limits.MIB, key) == (413, "message")
            assert announce(limits.MIB, "guess") == (401, "message")
            assert announce(limits.MIB, key, "/api/v1/jobs/") == (403, "detail")
        finally:
            server.terminate()
