"""Schemathesis over every operation: no 5xx, and no reply that breaks the schema.

PACEGATE_TEST_EXAMPLES=200 makes it a long search.
"""

import os
from collections import defaultdict

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings, strategies
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.errors import FailureGroup
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from analysis.models import Project
from analysis.stats.comparison import Failure
from devices.protocol.messages import PROTOCOL_VERSION, Poll
from tests.branches import Branch
from tests.callers import LAB_FAULT, measured, phone
from tests.evidence import backend_traces, block, packed
from tests.field import slow_release
from web.accounts.tokens import issue_field_key

EXAMPLES = int(os.environ.get("PACEGATE_TEST_EXAMPLES", "3"))
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
COMMIT, BASE = "c0ffee5ec2e7", "ba5eba11"


class Lab:
    """One of everything, and for each operation a request that succeeds."""

    def __init__(self, ci, agent_of, sweep_after, apps):
        agent, branch = agent_of("bench"), Branch(ci)
        branch.grow([200] * 5 + [230] * 3)
        branch.send(after=220, commit="c8", branch="main")
        ci.send_form("builds/", after=apps / "good/app.apk", commit="0ddba11").raise_for_status()
        red = ci.submit(commit=COMMIT, base=BASE, ancestry=f"{COMMIT} 0ddba11 {BASE}", pr=1)
        agent.finish(LAB_FAULT)
        agent.hand_in(
            agent.take("B"),
            measured(25),
            packed(block("before"), block("after", name="layout", ms=100, output=2)),
        ).raise_for_status()
        sweep_after(0)
        ci.submit(flag="new_list", before=None)
        crash = Failure(scenario="send", side="after", kind="crash", message="No.")
        agent.finish(measured(failures=[crash]))
        ci.submit(aa=True)
        held = agent.take()
        ci.submit(pool="none")
        bisection = ci.send_form("bisections/", job=red["id"]).raise_for_status().json()

        def first(route):
            return ci.get(route).json()["results"][0]

        self.tokens = {"project": ci, "held": agent, "poll": agent_of("rack")}
        self.field_key = issue_field_key("chat")
        self.ids = {
            "alerts": first("alerts/")["id"],
            "bisections": bisection["id"],
            "comparisons": first(f"comparisons/?commit={COMMIT}")["id"],
            "devices": first("devices/")["id"],
            "field-alerts": slow_release(Project.objects.get(name="chat"), "open_chat").pk,
            "jobs": red["id"],
            "scenarios": first("scenarios/?name=open_chat")["id"],
        }
        self.names = {
            "attempt": str(held.attempt),
            "commit": COMMIT,
            "name": "bench",
            "sha256": held.work.after.build,
        }
        apk = (apps / "slow/app.apk").read_bytes()
        self.bodies = {
            "POST /api/v1/agent/attempts/{attempt}/result/": {
                "result": measured().model_dump_json().encode()
            },
            "POST /api/v1/agent/poll/": Poll(devices=[phone("C")]).model_dump(mode="json"),
            "POST /api/v1/alerts/{id}/triage/": {"state": "acknowledged"},
            "POST /api/v1/bisections/": {"job": red["id"]},
            "POST /api/v1/builds/": {"after": apk, "commit": "5107ed"},
            "POST /api/v1/comparisons/": {
                "before": [branch.samples(200)[1]],
                "after": [branch.samples(230)[1]],
            },
            "POST /api/v1/field-alerts/{id}/triage/": {"state": "acknowledged"},
            "POST /api/v1/field/imports/": {"samples": b"scenario,value\nopen_chat,200\n"},
            "POST /api/v1/field/v1/traces": {"resourceSpans": []},
            "POST /api/v1/jobs/": {"before": (apps / "good/app.apk").read_bytes(), "after": apk},
            "POST /api/v1/jobs/{id}/traces/": {"traces": backend_traces("after", "query")},
            "PUT /api/v1/contract/": {"contract": backend_traces("before", "query")},
        }

    def headers(self, operation):
        if "/field/v1/" in operation.path:
            return {"Authorization": f"Bearer {self.field_key}"}
        holder = "poll" if "/poll/" in operation.path else "held"
        caller = self.tokens[holder if "/agent/" in operation.path else "project"]
        return {"Authorization": caller.headers["Authorization"]}

    def sound_case(self, operation):
        values = self.names | {"id": self.ids.get(operation.path.split("/")[3])}
        parts = {
            "path_parameters": {it.name: values[it.name] for it in operation.path_parameters},
            "query": {"base": BASE} if operation.path.endswith("/diff/") else {},
        }
        if operation.label in self.bodies:
            parts |= {
                "body": self.bodies[operation.label],
                "media_type": operation.body[0].media_type,
            }
        return operation.Case(**parts)


def grounded(case, sound):
    """A generated case seldom names a real object or holds an APK. These borrow from a sound one.

    One bad field refuses a whole form, so each of its fields gets a case of its own.
    """
    parts = {"query": sound.query | (case.query or {}), "headers": case.headers}
    if not isinstance(sound.body, dict):
        changes = [{}] if case.query else []
    elif not isinstance(case.body, dict):
        changes = []
    elif sound.media_type == "application/json":
        changes = [{"body": case.body | {"protocol": PROTOCOL_VERSION}}]
    else:
        changes = [{"body": sound.body | {name: value}} for name, value in case.body.items()]
    for change in changes:
        yield case.operation.Case(
            path_parameters=sound.path_parameters, media_type=sound.media_type, **parts, **change
        )


def in_order(operation):
    """Lists are read after the writes, and a lease's files before its result ends it."""
    if "/files/" in operation.path:
        return 0
    return {"GET": 2, "DELETE": 3}.get(operation.method.upper(), 1)


@pytest.mark.timeout(max(300, 20 * EXAMPLES))
def test_no_request_gets_a_server_error_or_a_reply_that_breaks_the_schema(
    live_server, ci, agent_of, sweep_after, apps
):
    lab, statuses, faults = Lab(ci, agent_of, sweep_after, apps), defaultdict(list), {}
    schema = schemathesis.openapi.from_dict(ci.get("schema/").json())
    schema.config.generation.update(with_security_parameters=False)
    operations = sorted((result.ok() for result in schema.get_all_operations()), key=in_order)

    def send(case):
        label, headers = case.operation.label, lab.headers(case.operation)
        reply = case.call(live_server.url, session, headers | {"Connection": "close"})
        statuses[label].append(reply.status_code)
        try:
            case.validate_response(reply, checks=CHECKS)
        except FailureGroup as group:
            for failure in group.exceptions:
                faults.setdefault((label, failure.title), f"{failure}\n{group.message}")

    def search(operation):
        sound = lab.sound_case(operation)
        send(sound)
        takes_input = operation.path_parameters or operation.query or operation.body
        modes = GenerationMode if takes_input else [GenerationMode.POSITIVE]

        @settings(
            max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
        )
        @given(strategies.one_of([operation.as_strategy(generation_mode=it) for it in modes]))
        def generated(case):
            send(case)
            for borrowed in grounded(case, sound):
                send(borrowed)

        generated()

    with requests.Session() as session:
        session.trust_env = False
        for operation in operations:
            search(operation)
            sweep_after(0)

    assert not faults, "\n\n".join(f"{label}: {text}" for (label, _), text in faults.items())
    # Otherwise the replies above may all be refusals, which always fit the schema.
    assert [label for label, seen in statuses.items() if seen[0] >= 300] == []
    assert not any(401 in seen for seen in statuses.values())
    with pytest.raises(FailureGroup):
        lab.sound_case(schema["/api/v1/jobs/{id}/"]["GET"]).validate_response(
            ci.get("hosts/bench/"), checks=CHECKS
        )
