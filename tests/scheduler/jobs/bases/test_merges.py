"""A merge queue and the main branch run a pull request's change again."""

import pytest

from analysis.stats.samples import Measurements, Samples
from scheduler.models import Delivery, Destination, Job
from tests.callers import LAB_FAULT, measured


def accepted(team, number=1, pct=25):
    request = team.propose(number, {f"app/Slow{number}.kt": pct})
    assert team.judge(request) == "regressed"
    team.accept(request)
    return request


def move_main(team):
    team.judge(team.push({"app/Other.kt": 0}))


def noisy(after_pct):
    def side(levels):
        return tuple(
            Samples(
                scenario="cold_start",
                metric="duration",
                unit="ms",
                round=number,
                values=[level + step / 10 for step in range(10)],
            )
            for number, level in enumerate(levels, 1)
        )

    after = [(100 + after_pct) * it for it in (0.8, 1, 1.25)]
    return measured(measurements=Measurements(before=side([100] * 3), after=side(after)))


@pytest.mark.parametrize("method", ["squash", "rebase", "merge"])
def test_an_acceptance_follows_its_change_to_main(team, method):
    team.propose(1, {"app/A.kt": 25})
    request = team.add_to(1, {"app/B.kt": 0})
    team.judge(request)
    team.accept(request)
    move_main(team)
    assert team.judge(team.merge(1, method=method)) == "accepted"


@pytest.mark.one_database
def test_each_entry_answers_for_itself_and_two_acceptances_add_up_on_main(team):
    accepted(team, 1), accepted(team, 2)
    team.judge(team.propose(3, {"app/C.kt": 0}))
    move_main(team)
    first = team.enqueue(1)
    second = team.enqueue(2, behind=first)
    third = team.enqueue(3, behind=second)
    for entry in (third, second, first):
        team.submit(entry)
    team.measure()
    outcomes = list(map(team.outcome, (first, second, third)))
    assert outcomes == ["accepted", "accepted", "unchanged"]
    assert team.judge(team.land(third)) == "accepted"


@pytest.mark.one_database
def test_an_acceptance_covers_no_further_slowdown_and_does_not_creep(team):
    accepted(team)
    move_main(team)
    entry = team.enqueue(1)
    assert team.judge(entry, result=measured(33, ["cold_start"])) == "accepted"
    assert team.judge(team.land(entry), result=measured(41, ["cold_start"])) == "regressed"


def test_an_acceptance_covers_no_other_change(team):
    accepted(team)
    team.judge(team.propose(2, {"app/B.kt": 20}))
    assert team.judge(team.merge(1, 2)) == "regressed"
    accepted(team, 3)
    team.propose(3, {"app/Another.kt": 25})
    assert team.judge(team.enqueue(3)) == "regressed"
    assert team.judge(team.merge(3)) == "regressed"


def test_a_revert_passes_and_the_change_must_then_be_accepted_anew(team):
    accepted(team)
    landed = team.merge(1)
    assert team.judge(landed) == team.judge(landed) == "accepted"
    assert team.judge(team.propose_revert(2, landed.commit)) == "improved"
    assert team.judge(team.merge(2)) == "improved"
    assert team.judge(team.push({"app/Slow1.kt": 25})) == "regressed"


def test_main_is_not_red_for_an_accepted_change_whose_own_run_was_skipped_or_late(team):
    accepted(team)
    move_main(team)
    late = team.merge(1)
    assert team.judge(team.push({"app/B.kt": 0})) == "accepted"
    assert team.judge(late) == "accepted"


def test_accepting_and_withdrawing_reach_every_run_and_its_forge(team, admin_client):
    request = team.propose(1, {"app/A.kt": 25})
    team.judge(request)
    merged = team.merge(1)
    assert team.judge(merged) == "regressed"
    Destination.objects.create(project=team.check(merged).revision.project, kind="github")
    for run, action, outcome in (request, "accept", "accepted"), (merged, "withdraw", "regressed"):
        Delivery.objects.all().delete()
        stored = team.check(run).answers[0]
        admin_client.post(f"/comparisons/{stored.pk}/{action}/", {"reason": "Worth it."})
        assert team.outcome(request) == team.outcome(merged) == outcome
        assert Delivery.objects.values("subject_id").distinct().count() == 2


@pytest.mark.parametrize(("pct", "outcome"), [(0, "unchanged"), (25, "accepted")])
def test_an_entry_with_its_requests_very_builds_needs_no_phone(team, admin_client, pct, outcome):
    accepted(team) if pct else team.judge(team.propose(1, {"app/A.kt": 0}))
    entry = team.enqueue(1)
    job = team.submit(entry)
    assert (team.outcome(entry), job.attempts.count()) == (outcome, 0)
    assert "which had the same builds" in admin_client.get(f"/jobs/{job.pk}/").text
    assert team.invoke(entry, "--wait", f"--out={team.scratch / 'out'}").exit_code == 0
    assert team.judge(team.land(entry), result=LAB_FAULT) == outcome


def test_an_entry_whose_request_is_red_is_measured(team):
    team.judge(team.propose(1, {"app/A.kt": 25}))
    assert team.judge(team.enqueue(1)) == "regressed"
    assert Job.objects.get(merge_queue=True).attempts.exists()


@pytest.mark.one_database
@pytest.mark.parametrize(
    ("result", "outcome"),
    [
        (noisy(5), "unchanged"),
        (noisy(20), "inconclusive"),
        (measured(25, ["cold_start"]), "regressed"),
    ],
    ids=["noise", "noise and a slowdown", "slow with the entry ahead"],
)
def test_a_cleared_change_stays_so_through_noise_but_not_through_a_slowdown(team, result, outcome):
    team.judge(team.propose(1, {"app/A.kt": 0}))
    assert team.judge(team.push({"app/Other.kt": 0}), result=noisy(5)) == "inconclusive"
    assert team.judge(team.enqueue(1), result=result) == outcome
