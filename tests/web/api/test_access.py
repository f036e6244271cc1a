import re
import uuid

from django.core.management import call_command
from jsonschema import validate

from tests.callers import LAB_FAULT, measured, phone
from web.accounts.tokens import revoke_token
from web.models import Token


def operations(client):
    paths = client.get("/api/v1/schema/").json()["paths"]
    for path, methods in paths.items():
        route = path.removeprefix("/api/v1/").replace("{attempt}", str(uuid.uuid4()))
        yield from ((method, re.sub(r"\{\w+\}", "1", route)) for method in methods)


def test_every_route_needs_a_token_of_its_own_kind(client, ci, agent):
    routes = list(operations(client))
    assert len(routes) > 15
    for method, route in routes:
        wrong_kind = ci if route.startswith("agent/") else agent
        assert client.generic(method, f"/api/v1/{route}").status_code == 401, route
        assert wrong_kind.request(method, route).status_code == 403, route


def test_a_project_sees_nothing_of_another(ci, agent, pipeline_of):
    job = ci.submit(commit="abc1234")
    agent.finish(measured())
    comparison = ci.get("comparisons/").json()["results"][0]
    other = pipeline_of("mail")
    for route in ("jobs/", "commits/", "comparisons/", "builds/"):
        assert len(ci.get(route).json()["results"]) > 0
        assert other.get(route).json()["results"] == []
    for route in (f"jobs/{job['id']}/", "commits/abc1234/", f"comparisons/{comparison['id']}/"):
        assert other.get(route).status_code == 404
    assert other.post(f"jobs/{job['id']}/cancel/").status_code == 404
    assert other.offer(project="chat").status_code == 403


def test_a_token_is_stored_as_a_hash_and_can_be_revoked(ci):
    secret = ci.headers["Authorization"].split()[1]
    assert secret not in str(list(Token.objects.values()))
    revoke_token(Token.objects.get().pk)
    assert "revoked" in ci.get("jobs/").json()["detail"]


def test_mistakes_in_calling_get_json_with_a_fix(ci):
    assert "Routes end in /" in ci.post("jobs").json()["detail"]
    assert "multipart" in ci.post("jobs/", json={}).json()["detail"]
    assert ci.get("jobs/first/").status_code == ci.get(f"jobs/{10**30}/").status_code == 404
    assert "`state`" in ci.get("jobs/?state=asleep").json()["detail"]


def test_the_schema_is_valid_and_has_no_warnings(tmp_path):
    call_command("spectacular", validate=True, fail_on_warn=True, file=tmp_path / "schema.yaml")
    assert "Idempotency-Key" in (tmp_path / "schema.yaml").read_text()


def test_replies_agree_with_the_schema(client, ci, agent):
    schema = client.get("/api/v1/schema/").json()
    ci.submit(commit="abc1234", pr=7)
    agent.finish(LAB_FAULT)
    agent.finish(measured())
    agent.poll(phone("A"), phone("B", "unusable", profile=None, vitals=None))
    ci.submit(commit="def5678")
    ci.submit()
    agent.take()
    for kind, key in (
        ("jobs", "id"),
        ("commits", "commit"),
        ("comparisons", "id"),
        ("devices", "id"),
    ):
        listing = ci.get(f"{kind}/").json()
        replies = [(f"{kind}/", listing)]
        replies += [
            (f"{kind}/{{{key}}}/", ci.get(f"{kind}/{row[key]}/").json())
            for row in listing["results"]
        ]
        for route, reply in replies:
            content = schema["paths"][f"/api/v1/{route}"]["get"]["responses"]["200"]["content"]
            validate(
                reply, content["application/json"]["schema"] | {"components": schema["components"]}
            )
    assert "Comparison" in str(schema["components"]["schemas"]["JobDetail"])


def test_health_needs_no_login(client):
    assert client.get("/healthz").json() == {"status": "ok"}
