import pytest

from analysis.stats.gate.round_plans import next_round
from analysis.stats.samples import Measurements, Samples
from tests.branches import Branch
from tests.callers import measured
from web.accounts.users import create_user


@pytest.fixture
def main(ci):
    return Branch(ci)


def follow_the_plan(lease, slower_pct):
    """What an agent hands in for a quiet scenario, when it stops by the lease's policy."""
    so_far = Measurements()
    while plan := next_round(["open_chat"], so_far, lease.work.policy):
        for side in plan.sides:
            level = 200 + (2 * slower_pct if side == "after" else 0) + plan.number / 10
            values = [level + step / 2 for step in range(plan.iterations)]
            block = Samples(scenario="open_chat", metric="ms", values=values, round=plan.number)
            so_far = so_far.adding(side, (block,))
    return measured(measurements=so_far)


@pytest.mark.parametrize("rule", ["rounds", "median"])
@pytest.mark.parametrize(("slower_pct", "verdict"), [(0, "unchanged"), (25, "regressed")])
def test_the_first_job_of_a_project_has_a_verdict(ci, agent, main, rule, slower_pct, verdict):
    job = ci.submit(rule=rule)
    lease = agent.take()
    agent.hand_in(lease, follow_the_plan(lease, slower_pct))
    assert ci.status(job)["verdict"] == verdict
    assert main.series()["gating"] is True


@pytest.mark.parametrize(
    ("samples", "verdict", "state"),
    [
        ({"count": 35}, "regressed", "gating"),
        ({"count": 5}, "regressed", "candidate"),
        ({"count": 35, "cov": 0.2}, "regressed", "candidate"),
    ],
)
def test_a_first_import_gates_however_noisy_or_short(main, samples, verdict, state):
    assert main.send(after=400, **samples)["verdict"] == verdict
    assert (main.series()["state"], main.series()["gating"]) == (state, True)


def test_short_runs_add_up_but_a_repeated_file_does_not(main):
    same = main.samples(200, count=5)
    for _ in range(2):
        main.ci.send_form("comparisons/", before=same, after=main.samples(200, count=5))
    assert main.series()["state"] == "candidate"
    main.send(count=5)
    assert main.send(after=300, count=5)["verdict"] == "regressed"


def test_a_series_that_turns_noisy_is_on_probation_until_it_calms_down(main):
    main.send()
    for _ in range(4):
        reply = main.send(after=600, cov=0.25)
    assert (reply["verdict"], main.series()["state"]) == ("regressed", "probation")
    assert main.alerts("kind", "state") == [("probation", "open")]
    for _ in range(3):
        main.send()
    assert main.series()["state"] == "gating"
    assert main.alerts("kind", "state") == [("probation", "recovered")]


def test_noise_in_after_never_leads_to_probation(main):
    for _ in range(4):
        main.ci.send_form("comparisons/", before=main.samples(200), after=main.samples(200, 0.4))
    assert main.series()["state"] == "gating"


def test_a_series_shows_its_noise_and_what_it_can_detect(main):
    main.send(cov=0.05, count=40)
    series = main.series()
    assert series["cov"] == pytest.approx(0.05, abs=0.003)
    assert (
        3 < series["safe_threshold_pct"] < series["threshold_pct"] < series["detectable_pct"] < 20
    )


def override(client, main, gate, reason="The fixture is flaky."):
    return client.post(f"/series/{main.series()['id']}/override/", {"gate": gate, "reason": reason})


@pytest.mark.parametrize("gate", ["true", "false"])
def test_the_suite_outranks_the_state_and_an_admin_outranks_both(main, admin_client, gate):
    def gates():
        (metric,) = main.send(count=10 if gate == "false" else 3, cov=cov)["metrics"]
        assert main.series()["gating"] is metric["gating"]
        return str(metric["gating"]).lower()

    cov, opposite = (0.3, "false") if gate == "true" else (0.01, "true")
    assert gates() == "true"
    main.suite = f'[scenarios.open_chat]\nstart = "cold"\ngate = {gate}'
    assert gates() == gate
    override(admin_client, main, opposite)
    assert gates() == opposite
    assert main.series()["override"]["by"] == "admin"
    override(admin_client, main, "remove", reason="")
    assert gates() == gate
    assert "removed by admin" in admin_client.get(main.scenario()["url"]).text


def test_an_override_needs_an_admin_and_a_reason(main, admin_client, client):
    main.send()
    client.force_login(create_user("developer", None))
    assert override(client, main, "false").status_code == 403
    assert "needs a reason" in override(admin_client, main, "false", " ").text
    assert main.series()["override"] is None


def test_a_job_is_judged_by_the_gates_of_its_lease(ci, agent, main, admin_client):
    ci.submit()
    agent.finish(measured())
    job = ci.submit()
    lease = agent.take()
    override(admin_client, main, "false")
    agent.hand_in(lease, measured(25))
    assert ci.status(job)["verdict"] == "regressed"
    ci.submit()
    assert agent.take().work.policy.limits("open_chat", "duration").gate is False


def test_the_noise_of_a_pull_requests_own_build_with_a_flag_off_does_not_count(ci, agent, main):
    ci.submit()
    agent.finish(measured())
    blocks = [
        block.model_copy(update={"values": (100 + block.round, 300) * 5})
        for block in measured().measurements.before
    ]
    ci.submit(before=None, flag="new_list", commit="a", pr=7)
    agent.finish(measured(measurements=Measurements(before=blocks, after=blocks)))
    assert main.series()["state"] == "gating"
