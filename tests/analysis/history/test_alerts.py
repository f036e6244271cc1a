import pytest

from analysis.models import Alert, Point
from analysis.stats.samples import Measurements
from tests.branches import Branch
from tests.callers import PIXEL, measured, phone

BUDGET = '[scenarios.open_chat]\nstart = "cold"\nbudget = 220'


@pytest.fixture
def main(ci):
    return Branch(ci)


def triage(main, state, **fields):
    return main.ci.send_form(f"alerts/{main.alerts('id')[-1][0]}/triage/", state=state, **fields)


def creep(start, commits):
    return [start * 1.02**step for step in range(1, commits + 1)]


def test_a_step_is_raised_once_and_closes_when_it_is_undone(main, sweep_after):
    main.grow([200] * 6 + [216] * 4)
    Point.objects.update(searched=False)
    sweep_after(0)
    assert main.alerts("kind", "state", "commit") == [("step", "open", "c7")]
    assert main.alerts("change_pct")[0][0] == pytest.approx(8, abs=0.5)
    main.grow([200] * 3)
    assert main.alerts("state") == [("recovered",)]
    assert triage(main, "acknowledged").status_code == 400
    main.grow([230] * 3)
    assert main.alerts("state", "commit") == [("recovered", "c7"), ("open", "c14")]


def test_a_gain_and_a_single_stray_commit_raise_nothing(main):
    main.grow([200] * 4 + [260] + [200] * 3 + [170] * 3)
    assert main.alerts("kind") == []


def test_creep_is_one_alert_that_grows(main):
    main.grow([200] * 6 + creep(200, 10) + [200 * 1.02**10] * 2)
    ((kind, state, change_pct),) = main.alerts("kind", "state", "change_pct")
    assert (kind, state, change_pct) == ("creep", "open", pytest.approx(22, abs=2))


def test_creep_that_shows_as_stairs_is_one_alert(main):
    main.grow([200] * 6 + [211] * 4 + [228] * 3)
    assert main.alerts("kind", "commit", "last_commit") == [("creep", "c7", "c11")]


def test_a_red_commit_just_after_a_small_step_is_named_on_its_own(main):
    main.grow([200] * 6 + [211] * 4 + [270] * 3)
    assert main.alerts("kind", "commit") == [("step", "c7"), ("step", "c11")]


def test_accepted_creep_is_quiet_until_it_has_gone_much_further(main):
    main.grow([200] * 6 + creep(200, 5))
    reply = triage(main, "accepted", note="New fonts.").json()
    assert (reply["note"], reply["triaged_by"][:6]) == ("New fonts.", "token ")
    main.grow(creep(main.level, 2))
    assert main.alerts("state") == [("accepted",)]
    main.grow(creep(main.level, 5))
    assert main.alerts("state") == [("accepted",), ("open",)]


def test_a_second_step_just_after_a_settled_one_is_raised(main):
    main.grow([200] * 8 + [250] * 2)
    triage(main, "accepted")
    main.grow([300] * 3)
    assert main.alerts("state", "commit") == [("accepted", "c9"), ("open", "c11")]


def test_a_false_alert_stays_false_when_its_estimate_moves(main, sweep_after):
    main.grow([200] * 6 + [240] * 3)
    triage(main, "false")
    main.send(after=200, commit="c7", base="c5")
    main.grow([240])
    assert [change["commit"] for change in main.history()["changes"]] == ["c8"]
    assert main.alerts("state") == [("false",)]


def test_an_alert_closes_when_its_commit_is_pushed_away(main, sweep_after):
    for number, level in enumerate([200] * 6 + [240] * 2, start=1):
        main.send(after=level, commit=f"c{number}", ancestry=f"c{number} c{number - 1}")
    sweep_after(0)
    main.send(commit="fixed", ancestry="fixed c6")
    sweep_after(0)
    assert main.alerts("commit", "state") == [("c7", "recovered")]


def test_a_change_below_min_change_raises_nothing(main):
    main.suite = "min_change = 50"
    main.grow([200] * 5 + [240] * 3)
    assert main.alerts("kind") == []


def test_a_budget_alerts_once_while_the_metric_hovers_at_it(main):
    main.suite = BUDGET
    main.grow([219, 222, 218, 223])
    assert main.alerts("kind", "state", "commit", "before") == [("budget", "open", "c2", 220)]
    main.grow([200, 230])
    budgets = Alert.objects.filter(kind="budget").order_by("id")
    assert list(budgets.values_list("state", flat=True)) == ["recovered", "open"]


def test_a_new_budget_blames_no_commit_from_before_it(main):
    main.suite = BUDGET.replace("220", "300")
    main.grow([422])
    main.suite = BUDGET.replace("220", "500")
    main.grow([560])
    assert main.alerts("state", "commit", "before") == [
        ("recovered", "c1", 300),
        ("open", "c2", 500),
    ]


def test_a_lowered_budget_is_passed_by_the_commit_that_lowers_it(main):
    main.suite = BUDGET
    main.grow([200] * 2)
    main.suite = BUDGET.replace("220", "150")
    main.grow([200])
    assert main.alerts("commit", "before") == [("c3", 150)]


@pytest.mark.parametrize("decision", ["accepted", "false"])
def test_a_settled_budget_alert_keeps_its_figure_and_a_worse_commit_opens_another(main, decision):
    main.suite = BUDGET
    main.grow([257])
    triage(main, decision)
    settled = main.alerts("state", "sentence")
    main.grow([265])
    assert main.alerts("state", "sentence") == settled
    main.grow([410])
    *kept, (state, sentence) = main.alerts("state", "sentence")
    assert (kept, state) == (settled, "open")
    assert sentence.startswith("Went further past its budget of 220 ms at c3, and reached 4")
    main.grow([257])
    assert main.alerts("state") == [(decision,), ("recovered",)]


def test_a_budget_is_a_floor_where_higher_is_better_and_ignores_pull_requests(ci, sweep_after):
    main = Branch(ci, metric="fps")
    main.suite = f"{BUDGET}\n[scenarios.open_chat.metrics.fps]\nbudget = 55\ndirection = 'higher'"
    main.send(60, 30, commit="p", pr=1)
    main.grow([60, 50])
    assert main.alerts("kind", "commit") == [("budget", "c2")]


@pytest.mark.one_database
@pytest.mark.parametrize("change", ["phone", "os", "suite", "commit"])
def test_only_a_commit_is_blamed_for_a_step(ci, agent, main, sweep_after, change):
    for number in range(6):
        is_new = number >= 4
        serial = "B" if is_new and change == "phone" else "A"
        build = "patched" if is_new and change == "os" else PIXEL.fingerprint
        suite = f"clock_pct = {40 if is_new and change == 'suite' else 50}"
        ci.submit(commit=f"c{number}", branch="main", suite=("s.toml", suite.encode()))
        (lease,) = agent.poll(
            phone(serial, profile=PIXEL.model_copy(update={"fingerprint": build}))
        ).leases
        was_slow = number > 4 if change == "commit" else is_new
        before, after = (measured(8 * slow).measurements.after for slow in (was_slow, is_new))
        agent.hand_in(lease, measured(measurements=Measurements(before=before, after=after)))
    sweep_after(0)
    assert len(main.commits()) == 6
    assert main.alerts("commit") == ([("c4",)] if change == "commit" else [])


def test_a_series_that_has_turned_noisy_alerts_only_on_a_change_beyond_its_noise(main):
    main.grow([200] * 12)
    main.grow([200] * 3, cov=0.3)
    main.grow([216, 240, 214, 260], cov=0.3)
    assert main.alerts("kind") == [("probation",)]
    assert main.history()["changes"] == []
    main.grow([400] * 3, cov=0.3)
    assert [state for kind, state in main.alerts("kind", "state") if kind != "probation"] == [
        "open"
    ]
