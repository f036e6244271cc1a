import pytest

from analysis.formats.samples.csv_file import read_history
from analysis.models import Point, Revision, StoredComparison
from analysis.stats.history.change_points import changes_in_history
from tests.branches import Branch
from tests.callers import PIXEL, measured, phone


@pytest.fixture
def main(ci):
    return Branch(ci)


def test_history_follows_ancestry_and_takes_the_last_rerun(main):
    for commit, base, after in [("c", "b", 200), ("a", "z", 200), ("b", "a", 200), ("a", "z", 300)]:
        main.send(after=after, commit=commit, base=base, branch="main")
    points = main.history()["points"]
    assert [(p["commit"], round(p["value"], -1)) for p in points] == [
        ("a", 300),
        ("b", 200),
        ("c", 200),
    ]


def test_a_force_push_takes_commits_out_of_history(main):
    for commit, ancestry in [("b", "b a"), ("c", "c b"), ("y", "y x b")]:
        main.send(commit=commit, base=ancestry[-1], ancestry=ancestry, branch="main")
    assert main.commits() == ["b", "y"]


def test_a_pull_request_enters_history_only_once_it_is_merged(main):
    main.send(commit="a", branch="main")
    main.send(commit="b", base="a", branch="feature", pr=7)
    main.send(commit="r", base="a", branch="release")
    assert (main.commits(), main.history()["branches"]) == (["a"], ["main", "release"])
    main.send(commit="b", base="a", branch="main")
    assert (main.commits(), main.commits(branch="release")) == (["a", "b"], ["r"])


def test_hardware_virtual_phones_and_imports_each_have_a_series(ci, agent, main):
    main.send(commit="imported", branch="main")
    for serial, virtual in [("V", True), ("H", False)]:
        ci.submit(commit=serial, branch="main")
        profile = PIXEL.model_copy(update={"virtual": virtual})
        (lease,) = agent.poll(phone(serial, profile=profile)).leases
        agent.hand_in(lease, measured())
    assert [(s["pool"], main.commits(series=s["id"])) for s in main.scenario()["series"]] == [
        ("pixel-4a-android-13", ["H"]),
        ("imported", ["imported"]),
        ("virtual:pixel-4a-android-13", ["V"]),
    ]


def test_a_flag_is_a_rollout_and_no_point_of_the_branch(ci, agent, main):
    for slower_pct in (25, 0):
        ci.submit(before=None, flag="new_list", commit=f"c{slower_pct}", branch="main")
        agent.finish(measured(slower_pct))
    history = main.history(branch="main")
    assert history["points"] == []
    assert [(r["flag"], r["commit"], r["verdict"]) for r in history["rollouts"]] == [
        ("new_list", "c0", "unchanged"),
        ("new_list", "c25", "regressed"),
    ]


def test_an_aa_check_touches_neither_history_nor_the_commits_verdict(ci, agent, main):
    main.send(commit="a", branch="main")
    ci.submit(before=None, aa="true", commit="a", branch="main")
    assert ci.get("commits/a/").json()["verdict"] == "unchanged"
    agent.finish(measured(25))
    assert ci.get("commits/a/").json()["verdict"] == "unchanged"
    assert Point.objects.count() == 1


def test_the_csv_is_read_by_changes_and_holds_no_formula(ci):
    main = Branch(ci, scenario="=1+1")
    main.grow([200] * 5 + [260] * 5)
    export = ci.get(f"scenarios/{main.scenario()['id']}/csv/")
    (change,) = changes_in_history(read_history(export.content, "export")).changes
    assert (change.scenario, change.commit) == ("'=1+1", "c6")
    assert [change["commit"] for change in main.history()["changes"]] == ["c6"]


def test_the_sweep_files_what_was_missed_and_gets_past_what_it_cannot(main, sweep_after):
    broken, missed = (main.send(commit=commit)["id"] for commit in "ab")
    Point.objects.all().delete()
    StoredComparison.objects.update(filed=False)
    StoredComparison.objects.filter(pk=broken).update(policy_json={"rule": "gone"})
    sweep_after(0)
    assert [point["comparison"] for point in main.history()["points"]] == [missed]
    assert not StoredComparison.objects.filter(filed=False).exists()


def test_history_and_alerts_belong_to_one_project(main, pipeline_of):
    main.suite = '[scenarios.open_chat]\nstart = "cold"\nbudget = 100'
    main.grow([200])
    other, scenario, ((alert,),) = pipeline_of("other"), main.scenario(), main.alerts("id")
    assert other.get("scenarios/").json()["results"] == other.get("alerts/").json()["results"] == []
    for route in ("", "history/", "csv/"):
        assert other.get(f"scenarios/{scenario['id']}/{route}").status_code == 404
    assert other.send_form(f"alerts/{alert}/triage/", state="false").status_code == 404
    assert main.ci.get(f"scenarios/{scenario['id']}/history/?series=x").status_code == 404


def test_a_job_is_filed_where_it_was_submitted_whatever_comes_later(ci, agent, main):
    for place in ({"branch": "main"}, {"branch": "release"}, {"branch": "fix", "pr": 7}):
        ci.submit(commit="a", **place)
    for _ in range(3):
        agent.finish(measured())
    assert [main.commits(branch=name) for name in ("main", "release", "fix")] == [["a"], ["a"], []]


def test_an_aa_check_does_not_move_its_commit(ci, main):
    main.send(commit="a", base="z", branch="main")
    ci.submit(before=None, aa="true", commit="a", base="y", branch="trial", pr=7)
    assert Revision.objects.values_list("base", "branch", "pull_request").get() == (
        "z",
        "main",
        None,
    )
