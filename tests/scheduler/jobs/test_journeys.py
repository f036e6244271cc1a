"""Flows travel with a job, are checked again, and cannot be edited past the gate."""

from devices.virtual.app.build import AppOptions
from scheduler.dispatch.memories import suite_fingerprint
from scheduler.models import Job
from tests.callers import PIXEL, measured, phone, zipped

HEADER = f"appId: {AppOptions().package}\n---\n"
SUITE = 'setup = "login.yaml"\n[scenarios.open_chat]\njourney = "flows/chat.yaml"\n'
FLOWS = {
    "login.yaml": "- inputText: hunter2\n- inputText: ${TOKEN}",
    "flows/chat.yaml": "- launchApp\n- runFlow: ../shared/open.yaml",
    "shared/open.yaml": "- tapOn: Chats",
}
REQUEST = {"commit": "change", "base": "base", "pr": 7, "branch": "feature"}


def fields(edits=None, suite=SUITE):
    flows = {name: HEADER + it for name, it in (FLOWS | (edits or {})).items() if it}
    return {"suite": ("pacegate.toml", suite.encode()), "flows": ("flows.zip", zipped(flows))}


def steps_of(journey):
    return [step.name for step in journey.flow.walk()]


def test_flows_reach_only_an_agent_that_can_run_them(ci, agent):
    job = ci.submit(**fields())
    assert any("need MAESTRO_TOKEN in this project's table" in it for it in job["warnings"])
    older = PIXEL.model_copy(update={"runs_journeys": False})
    assert not agent.poll(phone("old", profile=older)).leases
    lease = agent.take()
    assert lease.project == job["project"]
    suite = lease.work.suite
    journey = suite.journey_of(suite.scenarios["open_chat"])
    assert steps_of(journey) == ["launchApp", "runFlow open.yaml", "tapOn Chats"]
    assert steps_of(suite.setup_journey()) == ["inputText", "inputText #2"]


def test_the_server_refuses_what_the_command_would(ci):
    forged = SUITE + 'flows = {texts = {}, digest = "a"}'
    many = "".join(f'[scenarios.s{n}]\njourney = "login.yaml"\n' for n in range(201))
    refusals = {
        "shared/open.yaml, line 3: `runScript`": fields({"shared/open.yaml": "- runScript: a.js"}),
        "shared/open.yaml did not come with the job": fields({"shared/open.yaml": None}),
        "flows/chat.yaml did not come with the job": fields() | {"flows": None},
        "`flows` is not a zip": fields() | {"flows": ("chat.yaml", HEADER.encode())},
        "outside the suite's folder": fields(suite=SUITE.replace("flows/", "/etc/")),
        "Did you mean `tapOn Chats`?": fields(suite=SUITE + 'timed_from = "tapOn Chat"'),
        "nothing would be measured": fields({"flows/chat.yaml": "- assertVisible: Chats"}),
        "over 200 journeys": fields(suite=many),
        "unknown key `flows`": fields(suite=forged),
    }
    for reason, given in refusals.items():
        response = ci.offer(**given)
        assert (response.status_code, reason in response.text) == (400, True), response.text
    assert not Job.objects.exists()


def test_a_pull_request_is_measured_by_its_bases_flows_and_shows_no_secret(ci, agent, admin_client):
    base = {"after": ci.builds["before"], "commit": "base"}
    ci.send_form("builds/", **base, **fields()).raise_for_status()
    edits = {"shared/open.yaml": "- back", "login.yaml": "- inputText: hunter3"}
    suite = 'env = {PASSWORD = "hunter4"}\n' + SUITE + 'timed_to = "launchApp"'
    job = ci.submit(**REQUEST, **fields(edits, suite))
    lease = agent.take()
    held = lease.work.suite
    assert "tapOn Chats" in held.journey_of(held.scenarios["open_chat"]).timed
    assert steps_of(held.setup_journey()) == ["inputText", "inputText #2"]
    agent.hand_in(lease, measured(slower_pct=25)).raise_for_status()

    comparison = ci.status(job)["comparison"]
    assert comparison["verdict"] == "regressed"
    assert {it["setting"] for it in comparison["loosened"]} == {
        *("the flow", "the set-up flow", "timed_to", "env.PASSWORD")
    }
    routes = "", "samples/", "explanation/"
    replies = [ci.get(f"jobs/{job['id']}/{route}").text for route in routes]
    page = admin_client.get(job["url"], follow=True).content.decode()
    assert "changes the flow of open_chat" in page
    assert "hunter" not in "".join([*replies, page])


def test_a_series_changes_with_what_its_flows_do_and_not_with_their_comments(ci):
    def series(edits):
        job = Job.objects.get(pk=ci.submit(**fields(edits))["id"])
        return suite_fingerprint(job.work, "open_chat")

    first = series({})
    assert series({"shared/open.yaml": "# The list\n\n- tapOn: 'Chats'\n"}) == first
    assert series({"shared/open.yaml": "- tapOn: Feed"}) != first
    assert series({"login.yaml": "- inputText: other"}) != first
