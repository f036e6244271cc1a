"""Sends spans to a real server, and times its pages and queue meanwhile. Then ten times as many.

python -m benchmarks.field_ingest rate [--seconds 20] [--spans 100] [--phones 1] [--json]
python -m benchmarks.field_ingest growth [--samples 20000] [--days 1]

A request is gzipped, with the Android SDK's attributes and five scenarios. One of several phones is
like a Collector's. The server is `pacegate serve` on SQLite. Only its rate limits are lifted, since
all comes from one address.
"""

import argparse
import gzip
import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from itertools import cycle
from pathlib import Path

from benchmarks.field_models import Market
from benchmarks.fleet.stack import comes_true, family_of
from lab.server.startup import start_django
from tests.services import free_port

SCENARIOS = ("cold_start", "open_chat", "scroll_feed", "search", "send_message")
SENDERS, PHONES = 6, 400
SERVE = """
from analysis import limits
limits.MAX_ADDRESS_REQUESTS_PER_MINUTE = 10**6
from lab.cli import main
main()
"""


def requests(spans, phones, as_json):
    from google.protobuf.json_format import ParseDict
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    from tests.field import export, span

    market, groups = Market(1), []
    shared = {
        "session.id": "5f0c" * 8,
        "app.screen.name": "Chat",
        "network.connection.type": "wifi",
    }
    for number, phone in enumerate(market.draw(5 * PHONES).samples()[:PHONES]):
        values = shared | {"feature_flag.new_list": number % 2 == 0}
        times_ms = phone.value * market.random.lognormal(0, 0.4, spans)
        resource = {
            "service.version": "2.0" if number % 3 else "1.0",
            "device.model.identifier": phone.device_model,
            "os.version": phone.os_version,
            "app.installation.id": phone.install,
        }
        own = (span(name, ms, values) for name, ms in zip(cycle(SCENARIOS), times_ms))
        groups += export(*own, resource=resource)["resourceSpans"]
    for start in range(0, len(groups) - phones + 1, phones):
        request = {"resourceSpans": groups[start : start + phones]}
        if as_json:
            yield gzip.compress(json.dumps(request).encode())
        else:
            yield gzip.compress(ParseDict(request, ExportTraceServiceRequest()).SerializeToString())


@contextmanager
def serving(workers):
    import httpx

    port = free_port()
    command = [sys.executable, "-c", SERVE, "serve", f"--port={port}", f"--workers={workers}"]

    def answers():
        try:
            return httpx.get(f"http://127.0.0.1:{port}/healthz", trust_env=False, timeout=60)
        except httpx.TransportError:
            return False

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            assert comes_true(answers, 120)
            yield port, server.pid
        finally:
            server.terminate()


def rate(options):
    import httpx
    from django.db.models import Sum

    from scheduler.models import WeeklySketch
    from tests.callers import Agent, phone
    from web.accounts.tokens import issue_field_key, issue_host_token
    from web.accounts.users import sign_in_link

    bodies, statuses = list(requests(options.spans, options.phones, options.json)), Counter()
    headers = {
        "Authorization": f"Bearer {issue_field_key('chat')}",
        "Content-Type": "application/json" if options.json else "application/x-protobuf",
        "Content-Encoding": "gzip",
    }
    stop, waits_ms = threading.Event(), {"page": [], "agent's poll": []}

    def send(offset):
        connection, own = http.client.HTTPConnection("127.0.0.1", port), Counter()
        for body in cycle(bodies[offset::SENDERS]):
            connection.request("POST", "/api/v1/field/v1/traces", body, headers)
            reply = connection.getresponse()
            reply.read()
            own[reply.status] += 1
            if stop.is_set():
                break
        return own

    with serving(options.workers) as (port, pid), ThreadPoolExecutor(SENDERS) as pool:
        url = f"http://127.0.0.1:{port}"
        agent = Agent(url, issue_host_token("bench"))
        browser = httpx.Client(trust_env=False, follow_redirects=True, timeout=60)
        browser.get(sign_in_link())
        calls = {
            "page": lambda: browser.get(
                f"{url}/projects/chat/", follow_redirects=False
            ).raise_for_status(),
            "agent's poll": lambda: agent.poll(phone("A")),
        }
        for call in calls.values():
            call()
        started, cpu_s = time.monotonic(), sum(family_of(pid).values())
        senders = [pool.submit(send, offset) for offset in range(SENDERS)]
        try:
            while time.monotonic() - started < options.seconds:
                for name, call in calls.items():
                    began = time.monotonic()
                    call()
                    waits_ms[name].append(1000 * (time.monotonic() - began))
                time.sleep(0.3)
        finally:
            stop.set()
        for sender in senders:
            statuses += sender.result()
        wall_s, cpu_s = time.monotonic() - started, sum(family_of(pid).values()) - cpu_s
    stored = WeeklySketch.objects.aggregate(total=Sum("samples"))["total"]
    assert stored == statuses[200] * options.spans * options.phones, (
        "A success must mean that all was stored."
    )
    print(f"Replies: {dict(statuses)}. Stored {stored:,} spans in {wall_s:.1f} s.")
    print(f"{stored / wall_s:,.0f} spans a second; {stored / cpu_s:,.0f} a second of server CPU.")
    for name, waits in waits_ms.items():
        print(f"{name}: median {statistics.median(waits):.0f} ms, worst {max(waits):.0f} ms")


def growth(options):
    from django.db import connection
    from django.test import Client
    from django.utils import timezone

    from analysis.field.files import FieldFile
    from analysis.models import Series
    from scheduler.field.imports import import_field_file
    from scheduler.field.looks import look_at_project
    from scheduler.models import WeeklySketch
    from web.accounts.users import create_user
    from web.administration.registry import register_project
    from web.models import Role

    def database_bytes():
        with connection.cursor() as cursor:
            cursor.execute("VACUUM")
            pages = cursor.execute("PRAGMA page_count").fetchone()[0]
            return pages * cursor.execute("PRAGMA page_size").fetchone()[0]

    def page_ms(path):
        began = time.process_time()
        assert browser.get(path).status_code == 200
        return 1000 * (time.process_time() - began)

    browser, now, figures = Client(), timezone.now(), []
    browser.force_login(create_user("reader", None, Role.VIEWER))
    for count in (options.samples, 10 * options.samples):
        project, market = register_project(f"app-{count}", "benchmark"), Market(1)
        scenario = project.scenarios.create(name="open_chat")
        metric = scenario.metrics.create(name="duration", unit="ms")
        Series.objects.create(metric=metric, pool="imported")
        samples = [
            replace(it, time=now - timedelta(days=int(it.install) % options.days))
            for version, factor in (("1.0", 1), ("2.0", 1.15))
            for it in market.draw(count).slower(factor).samples(version=version)
        ]
        empty_bytes = database_bytes()
        import_field_file(project, FieldFile(samples, ()), now.date())
        began = time.process_time()
        look_at_project(project.pk, now)
        found = {
            "look, CPU ms": 1000 * (time.process_time() - began),
            "sketches": WeeklySketch.objects.filter(project=project).count(),
            "database, KB": (database_bytes() - empty_bytes) / 1000,
        }
        release = project.rollouts.get(subject__name="2.0")
        paths = {"release": f"/rollouts/{release.pk}/", "scenario": f"/scenarios/{scenario.pk}/"}
        for name, path in paths.items():
            found[f"{name}'s page, CPU ms"] = statistics.median(page_ms(path) for _ in range(15))
        figures.append(found)
    for name, small in figures[0].items():
        large = figures[1][name]
        print(f"{name}: {small:,.0f}, then {large:,.0f} ({large / small:.3f} times)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["rate", "growth"])
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--spans", type=int, default=100, help="Of each phone in a request.")
    parser.add_argument("--phones", type=int, default=1, help="In a request. Up to 60.")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--samples", type=int, default=20_000, help="Of each version, at first.")
    parser.add_argument("--days", type=int, default=1, help="That the samples are spread over.")
    options = parser.parse_args()
    for name in [it for it in os.environ if it.startswith(("PACEGATE_", "DATABASE_", "REDIS_"))]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="pacegate-field-") as folder:
        os.environ["PACEGATE_HOME"] = str(Path(folder, "home"))
        os.environ["PACEGATE_FIELD_SPANS_PER_MINUTE"] = str(10**8)
        start_django()
        {"rate": rate, "growth": growth}[options.what](options)


if __name__ == "__main__":
    main()
