import gzip
import json
import zipfile
from datetime import timedelta
from io import BytesIO

import pytest
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from jsonschema import validate

from analysis.models import StoredExplanation
from analysis.stats.comparison import Failure
from analysis.stats.samples import Measurements
from devices.virtual.app.build import AppOptions, write_app
from scheduler.explanations.worker import MAX_TRIES, explain_due
from scheduler.tasks.sweep import sweep
from scheduler.tasks.wakeups import woken
from tests.callers import CONDITIONS, measured, zipped
from tests.evidence import backend_traces, block, packed

CHANGED = {"name": "layout", "output": 2}


def evidence(before=None, after=None):
    return packed(block("before", **before or {}), block("after", **after or {}))


@pytest.fixture
def judged(ci, agent, sweep_after):
    def judge(result=None, files=None, **fields):
        job = ci.submit(**fields)
        agent.finish(result or measured(), files or evidence())
        sweep_after(0)
        return ci.status(job)

    return judge


def explanation(ci, job):
    return ci.get(f"jobs/{job['id']}/explanation/").json()


def reasons(job):
    return [reason["kind"] for reason in job["comparison"]["why"]]


def test_a_job_ends_once_it_is_explained(ci, agent, sweep_after):
    job = ci.submit()
    agent.finish(measured(25), evidence(after={"ms": 100}))
    assert (ci.status(job)["verdict"], explanation(ci, job)["pending"]) == (None, True)
    sweep_after(0)
    found, comparison = explanation(ci, job), ci.status(job)["comparison"]
    assert "Top suspect: bind" in comparison["sentence"]
    assert found["scenarios"][0]["blame"]["suspects"][0]["path"] == ["open_chat", "bind"]
    assert (found["pending"], found["summary"]["edges"]) == (False, 2)
    with zipfile.ZipFile(BytesIO(ci.get(f"jobs/{job['id']}/evidence/").content)) as archive:
        assert "blocks.jsonl" in archive.namelist()


def test_the_sweep_expires_a_lease_without_waiting_for_an_explanation(ci, agent):
    measured_job, dropped_job = ci.submit(), ci.submit(aa=True)
    agent.finish(measured(), evidence())
    agent.take()
    sweep(timezone.now() + timedelta(seconds=61))
    assert ci.status(dropped_job)["attempts"][0]["state"] == "expired"
    assert explanation(ci, measured_job)["pending"]


def test_work_that_keeps_being_cut_off_costs_only_the_explanation(ci, agent, sweep_after):
    job = ci.submit()
    agent.finish(measured(25), evidence())
    StoredExplanation.objects.update(tries=MAX_TRIES)
    sweep_after(0)
    comparison = ci.status(job)["comparison"]
    assert comparison["verdict"] == "regressed"
    assert "cut off" in comparison["warnings"][-1]


@pytest.mark.parametrize(
    "damaged",
    [zipped({"blocks.jsonl": "{"}), evidence()[:-100], evidence().replace(b"PK\1\2", b"PK\0\0")],
    ids=["index", "cut short", "directory"],
)
def test_damaged_evidence_costs_only_the_explanation(judged, admin_client, damaged):
    job = judged(files=damaged)
    assert job["verdict"] == "unchanged"
    assert "could not be explained" in job["comparison"]["warnings"][-1]
    assert "could not be explained" in admin_client.get(f"/jobs/{job['id']}/").text


def test_evidence_that_is_missing_in_whole_or_in_part_gets_a_warning(ci, agent, judged):
    job = ci.submit()
    agent.finish(measured(25))
    assert "No evidence came" in ci.status(job)["comparison"]["warnings"][-1]
    job = judged(files=packed(block("before"), ("after", {"telemetry.jsonl": "{"})), aa=True)
    assert "Some traces are missing. open_chat: b1/" in job["comparison"]["warnings"][-1]


def test_a_build_that_was_only_stored_is_said_to_have_no_flows(ci):
    ci.send_form("builds/", commit="abc1234", after=ci.builds["after"])
    assert "no flows yet" in ci.get("commits/abc1234/diff/?base=abc1234").json()["warnings"][0]


def test_a_gating_deviation_fails_the_job_and_blocks_its_commit(ci, judged):
    suite = ("pacegate.toml", b"[behaviour]\ngate = true")
    job = judged(files=evidence(after={"output": 2}), suite=suite, commit="abc1234")
    assert job["verdict"] == "failed"
    assert "total now returns 2 for 1, not 1" in job["comparison"]["sentence"]
    assert ci.get("commits/abc1234/").json()["blocks"]


def test_a_screened_job_is_compared_with_the_stored_before_build(judged):
    judged()
    after = measured().measurements.after[0].model_copy(update={"round": 0})
    screened = measured(measurements=Measurements(after=(after,)))
    job = judged(screened, packed(block("after", **CHANGED)))
    assert (job["verdict"], reasons(job)) == ("unchanged", ["trace", "trace", "behaviour"])


def test_a_mapping_stays_with_its_build_and_restores_spans_and_stacks(ci, judged):
    mapping = gzip.compress(b"app.Chat -> a.a:\n    void bind() -> x\n")
    stored = {"after": ci.builds["after"], "after_mapping": ("mapping.txt.gz", mapping)}
    assert ci.send_form("builds/", commit="abc1234", **stored).status_code == 201
    crash = Failure(scenario="x", side="after", kind="crash", message="Died", detail="at a.a.x(S)")
    files = evidence({"name": "app.Chat.bind"}, {"name": "a.a.x"})
    job = judged(measured(failures=[crash]), files)
    assert reasons(job) == []
    assert "app.Chat.bind" in job["comparison"]["failures"][0]["detail"]
    assert "not an R8 mapping" in ci.offer(after_mapping=("m.txt", b"hello")).json()["detail"]


def test_stacks_that_are_restored_while_a_result_is_judged_reach_the_verdict(judged):
    def lose_the_database(execute, sql, *rest):
        if sql.startswith('INSERT INTO "analysis_storedcomparison"'):
            raise OperationalError
        return execute(sql, *rest)

    def explain_at_once_and_fail_to_end_the_job(**_):
        with connection.execute_wrapper(lose_the_database), pytest.raises(OperationalError):
            explain_due(timezone.now())

    crash = Failure(scenario="x", side="after", kind="crash", message="Died", detail="at a.a.x(S)")
    mapping = "mapping.txt", b"app.Chat -> a.a:\n    void bind() -> x\n"
    woken.connect(explain_at_once_and_fail_to_end_the_job)
    try:
        job = judged(measured(failures=[crash]), after_mapping=mapping)
    finally:
        woken.disconnect(explain_at_once_and_fail_to_end_the_job)
    assert "app.Chat.bind" in job["comparison"]["failures"][0]["detail"]


def test_backend_traces_are_joined_after_the_verdict(ci, judged, sweep_after):
    job = judged()
    route = f"jobs/{job['id']}/traces/"
    for side, name in (("before", "cache"), ("after", "query"), ("after", "query")):
        reply = ci.send_form(route, traces=("spans.json", backend_traces(side, name)))
        assert (reply.status_code, reply.json()) == (202, {"traces": 10, "spans": 10})
    assert explanation(ci, job)["pending"]
    sweep_after(0)
    [entry] = explanation(ci, job)["scenarios"]
    added = [(c["path"], c["after"]) for c in entry["traces"]["changes"] if c["kind"] == "added"]
    assert (entry["source"], added) == ("backend", [(["open_chat", "query"], 1)])
    assert ci.status(job)["comparison"] == job["comparison"]
    assert ci.send_form(route, traces=("spans.json", b"{}")).status_code == 400


def test_a_second_explanation_that_fails_keeps_the_first(ci, judged, sweep_after, admin_client):
    job = judged(measured(25), evidence(after={"ms": 100}))
    ci.send_form(f"jobs/{job['id']}/traces/", traces=("t.json", backend_traces("after", "query")))
    StoredExplanation.objects.update(tries=MAX_TRIES)
    sweep_after(0)
    page = admin_client.get(f"/jobs/{job['id']}/").text
    assert ("Blame graph" in page, "cut off" in page) == (True, True)


def test_a_contract_is_checked_while_it_is_stored(ci, judged):
    def put(content):
        return ci.put("contract/", files={"contract": ("budgets.toml", content)})

    assert "expects nothing" in put(b"unit = 'ms'").json()["detail"]
    assert put(b"[budgets]\nbind = 20").json() == ci.get("contract/").json()
    job = judged(aa=True)
    assert (job["verdict"], reasons(job)) == ("unchanged", ["contract"])
    assert (ci.delete("contract/").status_code, ci.get("contract/").status_code) == (204, 404)
    assert reasons(judged(aa=True)) == []


def test_any_commit_is_browsed_and_compared_with_any_stored_build(ci, judged):
    job = judged(files=evidence(after=CHANGED), commit="bbbbbbb222", base="aaaaaaa111")
    [listed] = ci.get("commits/aaaaaaa/flows/").json()["scenarios"]
    assert [(p["parent"], p["title"]) for p in listed["paths"]] == [
        (None, "open_chat"),
        (0, "bind"),
    ]
    [entry] = ci.get(f"commits/aaaaaaa111/diff/?base={job['after']}").json()["scenarios"]
    changes = {change["kind"]: change["path"][-1] for change in entry["traces"]["changes"]}
    assert changes == {"added": "bind", "removed": "layout"}
    assert entry["behaviour"]["functions"][0]["differences"] == [
        {"input": 1, "before": 2, "after": 1}
    ]
    assert ci.get("commits/aaaaaaa/diff/").status_code == 400
    assert ci.get("commits/aaaaaaa/diff/?base=nothing").status_code == 404


def test_latency_is_compared_only_between_phones_of_one_kind(ci, judged, tmp_path):
    def changes():
        return ci.get("commits/bbbbbbb/diff/?base=ccccccc").json()["summary"]["top_changes"]

    write_app(tmp_path / "third", AppOptions(version_code=9))
    third = {"after": tmp_path / "third/app.apk", "commit": "ccccccc", "base": "aaaaaaa"}
    judged(files=evidence(after={"ms": 100}), commit="bbbbbbb", base="aaaaaaa")
    judged(**third)
    assert changes()
    judged(measured(conditions=CONDITIONS.model_copy(update={"model": "Pixel 6"})), **third)
    assert not changes()


ROUTES = {
    "jobs/{id}/explanation/": "",
    "commits/{commit}/flows/": "",
    "commits/{commit}/diff/": "?base=aaaaaaa",
}


def test_replies_follow_the_schema_and_belong_to_their_project(client, ci, judged, pipeline_of):
    job = judged(measured(25), evidence(after=CHANGED), commit="bbbbbbb", base="aaaaaaa")
    schema, other = client.get("/api/v1/schema/").json(), pipeline_of("mail")
    for route, query in ROUTES.items():
        reply = ci.get(route.format(**job) + query).json()
        content = schema["paths"][f"/api/v1/{route}"]["get"]["responses"]["200"]["content"]
        validate(
            reply, content["application/json"]["schema"] | {"components": schema["components"]}
        )
        assert reply["scenarios"]
        assert other.get(route.format(**job) + query).status_code == 404
    traces = ("spans.json", backend_traces("after", "query"))
    assert other.send_form(f"jobs/{job['id']}/traces/", traces=traces).status_code == 404
    assert other.get(f"jobs/{job['id']}/evidence/").status_code == 404
    assert "deviates" not in json.dumps(schema["components"]["schemas"]["Verdict"])


def test_queries_do_not_grow_with_jobs_or_scenarios(ci, judged):
    def queries(names):
        one = measured().measurements
        sides = {
            side: [b.model_copy(update={"scenario": n}) for n in names for b in one.of(side)]
            for side in ("before", "after")
        }
        files = packed(*((*block(side), {"scenario": n}) for side in sides for n in names))
        result = measured(measurements=Measurements(**sides))
        job = judged(result, files, commit="bbbbbbb", base="aaaaaaa")
        with CaptureQueriesContext(connection) as captured:
            for route, query in ROUTES.items():
                assert len(ci.get(route.format(**job) + query).json()["scenarios"]) == len(names)
        return len(captured)

    queries("a")  # A commit with one result has none to weigh it against.
    assert queries("a") == queries("abcd") > 0


def test_the_pages_show_the_explanation_the_flows_and_any_difference(admin_client, judged):
    raw = "after", {"trace.perfetto-trace": "raw"}, {"purpose": "recording"}
    files = packed(block("before"), block("after", ms=100, output=2), raw)
    job = judged(measured(25), files, commit="bbbbbbb", base="aaaaaaa")
    commit = "/projects/chat/commits/bbbbbbb/"
    link = f"/attempts/{job['attempts'][0]['id']}/evidence/b2/trace.perfetto-trace"
    for path in (f"/jobs/{job['id']}/", commit):
        page = admin_client.get(path).text
        assert all(part in page for part in ("Blame graph", "Merged graph", "blame.js", link))
    assert "Call paths" in admin_client.get("/projects/chat/commits/aaaaaaa/flows/").text
    assert "Merged graph" in admin_client.get(f"{commit}flows/?base=aaaaaaa").text
    assert "Nothing changed" in admin_client.get(f"{commit}flows/?base=bbbbbbb").text
    assert admin_client.get(f"{commit}flows/?base=nothing").status_code == 404
