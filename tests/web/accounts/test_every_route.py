"""Walks the whole URLconf as each kind of caller. What no rule below allows must be refused."""

import logging
import re
from contextlib import contextmanager

import pytest
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection, transaction
from django.test import Client
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

from analysis.models import Project
from tests.callers import measured
from tests.web.accounts.routes import (
    COMMIT,
    EVIDENCE,
    PRIVATE,
    PROJECT,
    SCRIPT,
    all_routes,
    fill_lab,
)
from web.accounts.tokens import issue_field_key
from web.models import Role

READS = ("GET", "HEAD", "OPTIONS")
METHODS = (*READS, "POST", "PUT", "PATCH", "DELETE")
REFUSALS = (401, 403, 404, 405, 410)

PUBLIC = r"/login/.*|/oidc/.*|/healthz|/api/v1/schema/"
OWN = r"/|/account/|/logout/"
LAB_SETTINGS = r"/settings/.*"
FOR_ADMINS = r".*/settings/.*|/(tokens|destinations|deliveries)/.*|.*/override/"
FLEET_API = r"/api/v1/(devices|hosts)/.*"
AGENT_API = r"/api/v1/agent/.*"
OTLP = r"/api/v1/field/v1/traces"


def matches(route, pattern):
    return bool(re.fullmatch(pattern, route.template))


def is_api(route):
    return route.template.startswith("/api/")


def is_fleet_page(route):
    return route.module.startswith("web.pages.fleet.")


def is_project_page(route):
    is_page = route.module.startswith("web.pages.")
    return is_page and "{" in route.template and not is_fleet_page(route)


def stranger(route, method):
    return matches(route, PUBLIC)


def admin_of_another_project(route, method):
    reads_fleet = is_fleet_page(route) and method in READS
    return stranger(route, method) or matches(route, OWN) or reads_fleet


def viewer(route, method):
    return developer(route, method) if method in READS else admin_of_another_project(route, method)


def developer(route, method):
    is_open = is_project_page(route) and not matches(route, FOR_ADMINS)
    return is_open or admin_of_another_project(route, method)


def project_admin(route, method):
    is_open = is_project_page(route) and not matches(route, LAB_SETTINGS)
    return is_open or admin_of_another_project(route, method)


def ci(route, method):
    if matches(route, FLEET_API):
        return method in READS
    return stranger(route, method) or (is_api(route) and not matches(route, f"{AGENT_API}|{OTLP}"))


def app_with_a_field_key(route, method):
    return stranger(route, method) or matches(route, OTLP)


def ci_of_another_project(route, method):
    names_nothing = "{" not in route.template or method == "OPTIONS"
    return ci(route, method) and (names_nothing or matches(route, f"{FLEET_API}|{PUBLIC}"))


def agent_of_another_host(route, method):
    names_nothing = "{" not in route.template or method == "OPTIONS"
    return stranger(route, method) or (matches(route, AGENT_API) and names_nothing)


OUTSIDERS = (
    stranger,
    admin_of_another_project,
    ci_of_another_project,
    agent_of_another_host,
    app_with_a_field_key,
)


def bearing(caller):
    return Client(headers={"Authorization": caller.headers["Authorization"]})


@pytest.fixture
def lab(pipeline_of, agent, sweep_after, caplog):
    caplog.set_level(logging.ERROR, "django.request")
    pipeline = pipeline_of(PROJECT)
    return fill_lab(pipeline, agent, sweep_after) | {"ci": bearing(pipeline)}


@pytest.fixture
def callers(lab, signed_in, chat, pipeline_of, agent_of):
    project = Project.objects.get(name=PROJECT)
    return {
        stranger: Client(),
        admin_of_another_project: signed_in("outsider", Role.ADMIN, chat),
        viewer: signed_in("viewer", Role.VIEWER, project),
        developer: signed_in("developer", Role.DEVELOPER, project),
        project_admin: signed_in("lead", Role.ADMIN, project),
        ci: lab["ci"],
        app_with_a_field_key: Client(
            headers={"Authorization": f"Bearer {issue_field_key(PROJECT)}"}
        ),
        ci_of_another_project: bearing(pipeline_of("chat")),
        agent_of_another_host: bearing(agent_of("elsewhere")),
    }


@contextmanager
def undone(caller):
    """Yields the tables that were written to, and then puts everything back."""
    session, written = caller.cookies.get(settings.SESSION_COOKIE_NAME), set()
    key = session and session.value

    def note(execute, sql, *rest):
        written.update(re.findall(r'^(?:INSERT INTO|UPDATE|DELETE FROM) "(\w+)"', sql))
        return execute(sql, *rest)

    with transaction.atomic(), connection.execute_wrapper(note):
        yield written
        transaction.set_rollback(True)
    caller.cookies.clear()
    if key:
        caller.cookies[settings.SESSION_COOKIE_NAME] = key


def send(caller, route, method):
    """With a sound body where the form is read first, so that no 400 hides a missing check."""
    fields = {}
    if route.template.endswith("/result/"):
        fields["result"] = SimpleUploadedFile("result.json", measured().model_dump_json().encode())
    body = b"" if method in READS else encode_multipart(BOUNDARY, fields)
    with undone(caller) as written:
        reply = caller.generic(method, route.path, body, MULTIPART_CONTENT)
        reply.body = reply.getvalue().decode(errors="replace")
    # A token's last use is noted even when it is refused.
    return reply, written - {"web_token"} if is_api(route) else written


def is_refusal(reply):
    return reply.status_code in REFUSALS or reply.get("Location", "").startswith("/login/")


def faults_in(rule, route, method, reply, written):
    if not rule(route, method):
        if not is_refusal(reply):
            yield f"got {reply.status_code}"
        if written:
            yield f"changed {sorted(written)}"
    elif reply.status_code in (401, 403):
        yield "was wrongly refused"
    if rule in OUTSIDERS:
        # An error may repeat what the caller put in the address.
        asked = [it for it in (PROJECT, COMMIT) if it in route.path]
        told = re.sub("|".join(asked), "", reply.body)
        yield from (f"learnt {it!r}" for it in (PRIVATE, COMMIT[:7]) if it in told)
    if "default-src 'none'" not in reply["Content-Security-Policy"]:
        yield "got no policy"


@pytest.mark.one_database
def test_every_route_admits_only_those_it_is_for(lab, callers):
    faults = [
        f"{rule.__name__}: {method} {route.template} {fault}"
        for route in all_routes(lab)
        for rule, caller in callers.items()
        for method in (("GET", "POST") if rule in (developer, project_admin) else METHODS)
        for fault in faults_in(rule, route, method, *send(caller, route, method))
    ]
    assert not faults, "\n".join(faults)


def test_the_walk_names_things_that_exist(lab, lab_admin, agent):
    """Or a 404 would pass for a refusal."""
    holder = bearing(agent)
    missing = []
    for route in all_routes(lab):
        if "{" in route.template and not matches(route, PUBLIC):
            api_caller = holder if matches(route, AGENT_API) else lab["ci"]
            owner = api_caller if is_api(route) else lab_admin
            if all(is_refusal(send(owner, route, it)[0]) for it in ("GET", "POST", "PATCH")):
                missing.append(route.template)
    assert not missing


def test_evidence_cannot_run_as_one_of_our_pages(lab, lab_admin):
    shown = set()
    for member in EVIDENCE:
        named = dict.fromkeys((":member", "logs", "recordings"), member)
        for route in all_routes(lab | named):
            if "{member}" not in route.template:
                continue
            reply, _ = send(lab_admin, route, "GET")
            if SCRIPT in reply.body:
                shown.add(member)
                assert "sandbox" in reply["Content-Security-Policy"].split("; "), route
                assert "allow-" not in reply["Content-Security-Policy"], route
                assert not re.search("html|xml|script", reply["Content-Type"]), route
                assert reply["X-Content-Type-Options"] == "nosniff", route
    assert shown == set(EVIDENCE)


@pytest.mark.parametrize("path", ["/login/", "/api/v1/jobs/", "/no-such-page/"])
def test_replies_carry_the_protective_headers(client, path):
    headers = client.get(path).headers
    assert not re.search(r"unsafe|\*|data:|https?:", headers["Content-Security-Policy"])
    assert "private" in headers["Cache-Control"]
    assert "camera=()" in headers["Permissions-Policy"]
    assert (headers["X-Content-Type-Options"], headers["X-Frame-Options"]) == ("nosniff", "DENY")
    for name in ("Referrer", "Cross-Origin-Opener", "Cross-Origin-Resource"):
        assert headers[f"{name}-Policy"] == "same-origin"
