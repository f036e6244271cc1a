import json

import pytest
import typer

from analysis.models import StoredComparison
from analysis.stats.comparison import Failure
from analysis.stats.samples import Measurements
from lab.cli.verdict_output import present
from lab.client.replies import JobStatus
from tests.branches import Branch
from tests.callers import measured

REASON = "Encryption is worth it."


@pytest.fixture
def accept(admin_client):
    def accept_latest(reason=REASON):
        latest = StoredComparison.objects.latest("id")
        return admin_client.post(f"/comparisons/{latest.pk}/accept/", {"reason": reason})

    return accept_latest


def check(ci):
    commit = ci.get("commits/abc/").json()
    return commit["verdict"], commit["blocks"], (commit["accepted"] or {}).get("reason")


def test_accepting_keeps_the_verdict_and_turns_the_check_green(ci, agent, accept, admin_client):
    job = ci.submit(commit="abc")
    agent.finish(measured(25))
    pages = job["url"], "/projects/chat/commits/abc/"
    assert check(ci) == ("regressed", True, None)
    assert all("Accept this regression" in admin_client.get(page).text for page in pages)
    accept()
    accept("A second reviewer was too late.")
    assert check(ci) == ("regressed", False, REASON)
    assert ci.status(job)["accepted"]["by"] == "admin"
    assert all(REASON in admin_client.get(page).text for page in pages)
    assert all("state-accepted" in admin_client.get(page).text for page in ("/", "/projects/chat/"))


def test_a_resubmission_with_nothing_new_exits_0_and_says_why(ci, agent, accept, capsys, tmp_path):
    ci.submit(commit="abc")
    agent.finish(measured(25))
    accept()
    again = ci.submit(commit="abc")
    agent.finish(measured(28))
    job = JobStatus.model_validate(ci.status(again))
    with pytest.raises(typer.Exit) as ending:
        present(job.comparison, Measurements(), out=tmp_path, as_json=True, accepted=job.accepted)
    out, err = capsys.readouterr()
    assert (ending.value.exit_code, json.loads(out)["verdict"]) == (0, "regressed")
    assert REASON in err
    junit = (tmp_path / "junit.xml").read_text()
    assert REASON in junit
    assert "<failure" not in junit


@pytest.mark.parametrize(
    ("scenario", "after", "commit"),
    [("open_chat", 300, "abc"), ("search", 250, "abc"), ("open_chat", 250, "other")],
    ids=["much worse", "another scenario", "another commit"],
)
def test_a_new_regression_is_not_covered(ci, accept, scenario, after, commit):
    Branch(ci).send(after=250, commit="abc")
    accept()
    assert Branch(ci, scenario=scenario).send(after=after, commit=commit)["blocks"] is True
    assert ci.get(f"commits/{commit}/").json()["blocks"] is True


def test_a_failure_cannot_be_accepted_and_outranks_an_acceptance(ci, agent, accept):
    Branch(ci).send(after=250, commit="abc")
    accept()
    ci.submit(commit="abc")
    crash = Failure(scenario="open_chat", side="after", kind="crash", message="It crashed.")
    agent.finish(measured(25, failures=[crash]))
    assert "only a regression" in accept().text
    assert check(ci) == ("failed", True, None)


@pytest.mark.parametrize("reason", ["", " \n", "x" * 1001])
def test_accepting_needs_a_reason_of_a_sensible_length(ci, accept, reason):
    Branch(ci).send(after=250, commit="abc")
    assert accept(reason).status_code == 400
    assert check(ci) == ("regressed", True, None)


def test_a_pipeline_cannot_accept_its_own_regression(ci):
    stored = Branch(ci).send(after=250, commit="abc")
    assert ci.post(f"{stored['url']}accept/", data={"reason": REASON}).status_code == 403
    assert check(ci) == ("regressed", True, None)


def test_the_step_of_an_accepted_commit_needs_no_second_look(ci, accept):
    main = Branch(ci)
    main.grow([200] * 5 + [250])
    accept()
    main.grow([250] * 2)
    assert main.alerts("commit", "state", "note") == [("c6", "accepted", REASON)]


def test_a_withdrawn_acceptance_covers_nothing_and_stays_on_record(ci, accept, admin_client):
    first = Branch(ci).send(after=250, commit="abc")
    accept()
    covered = Branch(ci).send(after=250, commit="abc")
    admin_client.post(f"/comparisons/{covered['id']}/withdraw/")
    assert check(ci) == ("regressed", True, None)
    assert Branch(ci).send(after=250, commit="abc")["blocks"] is True
    assert "admin withdrew that" in admin_client.get(first["url"]).text
    admin_client.post(f"/comparisons/{first['id']}/accept/", {"reason": "After all."})
    assert check(ci) == ("regressed", False, "After all.")


def test_withdrawing_reopens_the_alert_that_the_acceptance_had_settled(ci, accept, admin_client):
    main = Branch(ci)
    main.grow([200] * 5 + [250])
    accept()
    accepted = StoredComparison.objects.latest("id")
    main.grow([250] * 2)
    admin_client.post(f"/comparisons/{accepted.pk}/withdraw/")
    assert main.alerts("commit", "state") == [("c6", "open")]


def test_accepting_closes_the_commits_open_step_alert_until_it_is_withdrawn(ci, admin_client):
    main = Branch(ci)
    main.grow([200] * 5 + [250] * 7 + [320] * 2)
    assert main.alerts("commit", "state") == [("c6", "open"), ("c13", "open")]
    page = f"/comparisons/{StoredComparison.objects.get(revision__commit='c6').pk}/"
    admin_client.post(f"{page}accept/", {"reason": REASON})
    assert main.alerts("state", "note") == [("accepted", REASON), ("open", "")]
    admin_client.post(f"{page}withdraw/")
    assert main.alerts("state") == [("open",), ("open",)]
