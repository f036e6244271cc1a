"""No way of asking again, or of asking for less, turns a slower commit green."""

import random
from importlib import import_module
from xml.etree.ElementTree import fromstring

import pytest
import typer
from django.apps import apps as django_apps

from analysis.models import Project, Revision, StoredComparison
from analysis.stats.comparison import Failure, Unjudged
from analysis.stats.samples import Measurements, Samples
from devices.protocol.messages import AttemptResult, Fault
from devices.virtual.app.build import AppOptions, write_app
from lab.cli.job_summary import consequence_of_no_verdict
from lab.cli.verdict_output import present
from lab.client.replies import JobStatus
from lab.commands.compare import command as compare_files
from scheduler.outbox.comments import render_comment
from scheduler.outbox.commit_state import CheckState, check_of
from tests.callers import LAB_FAULT, PIXEL, measured, phone
from web.models import AuditEntry

REQUEST = {"commit": "change", "base": "base", "pr": 7, "branch": "feature"}
OTHER_MODEL = PIXEL.model_copy(update={"model": "Pixel 6"})


def suite(*names, head="", tail=""):
    tables = "".join(f'[scenarios.{name}]\nstart = "cold"\n' for name in names)
    return "pacegate.toml", f"{head}\n{tables}{tail}".encode()


BASE_SUITE = suite("steady", "slow")


class Lab:
    """One project, whose runs are drawn from a seeded source."""

    def __init__(self, ci, agent, seed=1):
        self.ci, self.agent, self.random = ci, agent, random.Random(seed)

    def blocks(self, levels, count=10, cov=0.02, rounds=(1, 2, 3)):
        return tuple(
            Samples(
                scenario=name,
                metric="duration",
                unit="ms",
                round=number,
                values=[level * self.random.lognormvariate(0, cov) for _ in range(count)],
            )
            for name, level in levels.items()
            for number in rounds
        )

    def sides(self, slow=100, **shape):
        before = self.blocks({"steady": 100, "slow": 100}, **shape)
        return Measurements(
            before=before, after=self.blocks({"steady": 100, "slow": slow}, **shape)
        )

    def job(self, result, profile=PIXEL, **fields):
        job = self.ci.submit(**{"suite": BASE_SUITE} | REQUEST | fields)
        for lease in self.agent.poll(phone(profile.model, profile=profile)).leases:
            self.agent.hand_in(lease, result).raise_for_status()
        return self.ci.status(job)

    def measure(self, slow=100, **fields):
        return self.job(measured(measurements=self.sides(slow)), **fields)

    def send(self, sides, **fields):
        files = {side: as_csv(getattr(sides, side)) for side in ("before", "after")}
        return self.ci.send_form("comparisons/", **{"suite": BASE_SUITE} | files | REQUEST | fields)

    def store_base(self):
        build = self.ci.builds["before"]
        self.ci.send_form(
            "builds/", after=build, commit="base", suite=BASE_SUITE
        ).raise_for_status()

    def commit(self):
        found = self.ci.get("commits/change/").json()
        return found["verdict"], found["blocks"]

    def check(self):
        return check_of(Revision.objects.filter(commit="change").latest("id"))


def as_csv(blocks):
    rows = (f"{it.scenario},{it.metric},{v:.4f},{it.round}\n" for it in blocks for v in it.values)
    return "samples.csv", ("scenario,metric,value,round\n" + "".join(rows)).encode()


def exit_code(job, out=None):
    status = JobStatus.model_validate(job)
    comparison = status.standing(status.comparison)
    with pytest.raises(typer.Exit) as ending:
        present(comparison, Measurements(), out=out, as_json=True, accepted=status.accepted)
    return ending.value.exit_code


@pytest.fixture
def lab(ci, agent, settings):
    settings.MAX_ATTEMPTS = 1
    return Lab(ci, agent)


@pytest.fixture
def accept(admin_client):
    def accept_the_verdict():
        deciding = Revision.objects.get(commit="change").deciding_id
        return admin_client.post(f"/comparisons/{deciding}/accept/", {"reason": "On purpose."})

    return accept_the_verdict


def rebuild(apps):
    write_app(apps / "rebuilt", AppOptions(version_code=9))
    return apps / "rebuilt/app.apk"


def only_warn():
    Project.objects.update(no_verdict_blocks=False)


def test_a_lucky_rerun_does_not_clear_a_red_even_where_no_verdict_only_warns(lab):
    only_warn()
    lab.send(lab.sides(116, rounds=[1]))
    reply = lab.send(lab.sides(106, count=5, rounds=[1])).json()
    assert (reply["verdict"], lab.commit()) == ("regressed", ("regressed", True))


def test_a_false_red_is_cured_by_more_evidence(lab):
    assert lab.measure(114)["verdict"] == "regressed"
    again = lab.measure()
    assert (again["verdict"], lab.commit()) == ("unchanged", ("unchanged", False))
    assert again["comparison"]["metrics"][0]["rounds"] == 6
    assert len(lab.check().answers) == 1


def test_the_same_results_sent_again_are_no_new_evidence(lab):
    lab.send(lab.sides(140, rounds=[1]))
    lucky = lab.sides(rounds=[1])
    for _ in range(8):
        lab.send(lucky)
    assert lab.commit() == ("regressed", True)


def test_a_rerun_keeps_the_stricter_threshold(lab):
    lab.send(lab.sides(130), pr=None)
    assert lab.send(lab.sides(130), pr=None, threshold=500).json()["verdict"] == "regressed"


def test_a_rerun_goes_to_the_same_model_and_measures_the_red_in_full(lab, agent):
    lab.measure(130)
    lab.ci.submit(suite=BASE_SUITE, **REQUEST)
    assert agent.poll(phone("B", profile=OTHER_MODEL)).leases == ()
    work = agent.take(PIXEL.model).work
    assert (work.policy.disputed, work.stored) == (("slow",), ())


def test_another_build_of_the_commit_replaces_a_red_only_if_it_clearly_differs(lab, apps):
    lab.measure(116)
    rebuilt = {"after": rebuild(apps)}
    unsure = measured(measurements=lab.sides(108, count=5, cov=0.07, rounds=[1]))
    assert lab.job(unsure, **rebuilt)["verdict"] == "regressed"
    assert lab.measure(60, **rebuilt)["verdict"] in ("improved", "unchanged")


@pytest.mark.one_database
@pytest.mark.parametrize("other", [{"base": "elsewhere"}, {"pr": 8}, {"pool": "model"}])
def test_a_pass_of_another_question_clears_nothing(lab, agent, other):
    lab.measure(130)
    if "pool" in other:
        agent.poll(phone(OTHER_MODEL.model, profile=OTHER_MODEL))
        other = {"profile": OTHER_MODEL, "pool": pool_of(lab, OTHER_MODEL)}
    assert lab.measure(**other)["verdict"] == "unchanged"
    assert lab.commit() == ("regressed", True)


def pool_of(lab, profile):
    devices = lab.ci.get("devices/").json()["results"]
    return next(it["pool"] for it in devices if it["serial"] == profile.model)


def test_a_pipeline_that_is_retried_with_the_bases_own_build_does_not_pass(lab):
    only_warn()
    lab.measure(130)
    again = lab.measure(after=lab.ci.builds["before"])
    assert (again["verdict"], exit_code(again)) == ("unchanged", 3)
    assert consequence_of_no_verdict(JobStatus.model_validate(again)) == "block"


@pytest.mark.parametrize(
    ("result", "warned"),
    [
        (LAB_FAULT, CheckState.WARNING),
        (AttemptResult(fault=Fault(owner="job", message="No such test.")), CheckState.UNDECIDED),
    ],
)
def test_no_verdict_blocks_unless_the_project_excuses_the_lab(lab, result, warned):
    job = lab.job(result)
    assert (lab.check().state, job["blocks"]) == (CheckState.UNDECIDED, True)
    only_warn()
    assert lab.check().state is warned
    assert lab.ci.status(job)["no_verdict_blocks"] is (warned is CheckState.UNDECIDED)


def test_no_verdict_can_be_rerun_or_accepted_and_that_covers_no_later_red(lab, accept):
    job = lab.job(LAB_FAULT)
    accept()
    assert (lab.check().state, exit_code(lab.ci.status(job))) == (CheckState.PASSED, 0)
    lab.measure(130)
    assert lab.commit() == ("regressed", True)


def test_a_pull_request_is_judged_by_its_bases_threshold_until_that_is_accepted(lab, accept):
    lab.store_base()
    raised = suite("steady", "slow", tail="threshold = 40")
    assert lab.measure(125, suite=raised)["verdict"] == "regressed"
    assert "changes threshold of slow from 10 to 40" in render_comment(lab.check())
    accept()
    assert lab.check().state is CheckState.PASSED
    merged = {"commit": "merged", "pr": None, "branch": "main"}
    assert lab.measure(125, suite=raised, **merged)["verdict"] == "unchanged"


@pytest.mark.parametrize(
    "rest",
    [
        {"unjudged": [Unjudged(scenario="slow", reason="After's test APK lacks it.")]},
        {"failures": [Failure(scenario="slow", side="after", kind="test", message="It is gone.")]},
    ],
)
def test_one_acceptance_retires_a_scenario(lab, accept, rest):
    lab.store_base()
    result = measured(measurements=lab.sides().only({"steady"}), **rest)
    assert lab.job(result, suite=suite("steady"))["blocks"] is True
    assert "removes the scenario slow" in render_comment(lab.check())
    accept()
    assert exit_code(lab.job(result, suite=suite("steady"))) == 0
    assert lab.check().state is CheckState.PASSED


def test_a_change_of_the_suite_alone_passes_and_is_named(lab):
    lab.store_base()
    lab.measure(after=lab.ci.builds["before"], suite=suite("steady"))
    assert (lab.check().state, lab.check().is_worth_a_comment) == (CheckState.PASSED, True)
    assert "removes the scenario slow" in render_comment(lab.check())


def test_the_upgrade_keeps_only_a_choice_to_warn_that_an_admin_made(transactional_db):
    chose, never_asked = (Project.objects.create(name=it, no_verdict_blocks=False) for it in "ab")
    AuditEntry.objects.create(action="made a job with no verdict only warn", project=chose)
    import_module("web.migrations.0004_no_verdict_blocks").block_unless_chosen(django_apps, None)
    assert list(Project.objects.filter(no_verdict_blocks=True)) == [never_asked]


def test_a_retry_with_the_sides_swapped_clears_nothing(lab):
    lab.measure(300)
    again = lab.measure(33, before=lab.ci.builds["after"], after=lab.ci.builds["before"])
    assert (exit_code(again), lab.commit()) == (3, ("regressed", True))


def crashing(lab):
    crash = Failure(scenario="slow", side="after", kind="anr", message="It hung.")
    return measured(measurements=lab.sides().only({"steady"}), failures=[crash])


def test_a_failure_stands_until_as_many_runs_get_through(lab):
    for _ in range(2):
        lab.job(crashing(lab))
    assert "It failed in 2 of 3 runs" in lab.measure()["comparison"]["sentence"]
    assert (lab.measure()["verdict"], lab.commit()) == ("unchanged", ("unchanged", False))


def test_a_failure_on_a_model_that_is_gone_can_be_accepted_once_another_passes(lab, accept):
    lab.job(crashing(lab))
    assert accept().status_code == 400
    lab.agent.poll(phone(PIXEL.model, profile=PIXEL.model_copy(update={"android": "14"})))
    assert lab.measure(profile=PIXEL.model_copy(update={"android": "14"}))["overruled_by"]
    accept()
    assert lab.check().state is CheckState.PASSED


def test_imports_that_come_in_shards_clear_a_suite_together(lab):
    for name in ("steady", "slow"):
        lab.send(lab.sides().only({name}))
    assert lab.commit() == ("unchanged", False)


def test_a_branchs_own_push_does_not_become_its_bases_suite(lab):
    lab.measure(commit="older", base=None, pr=None, branch="main")
    lab.measure(commit="pushed", pr=None, suite=suite("steady"))
    lab.ci.submit(suite=suite("steady"), **REQUEST)
    assert list(lab.agent.take(PIXEL.model).work.suite.scenarios) == ["steady", "slow"]


def test_a_flags_job_keeps_its_own_scenarios_and_the_bases_limits(lab):
    lab.store_base()
    lab.ci.submit(
        suite=suite("slow", head="threshold = 900"), before=None, flag="new_list", **REQUEST
    )
    work = lab.agent.take().work
    assert (list(work.suite.scenarios), work.policy.threshold_pct) == (["slow"], 10)


def test_the_compare_page_shows_a_pooled_red_and_not_its_lucky_rerun(lab, admin_client):
    lab.measure(160)
    lab.measure()
    page = admin_client.get("/projects/chat/compare/", {"before": "base", "after": "change"})
    assert page.context["shown"].stored.verdict == "regressed"


def test_a_base_that_came_with_no_suite_has_that_of_the_newest_merged_commit(lab):
    lab.measure(commit="older", base=None, pr=None, branch="main")
    lab.ci.submit(suite=suite("steady"), **REQUEST)
    assert list(lab.agent.take(PIXEL.model).work.suite.scenarios) == ["steady", "slow"]


@pytest.mark.parametrize(
    ("name", "measured"), [("pacegate.toml", ["steady", "slow"]), ("smoke.toml", ["steady"])]
)
def test_of_a_bases_suites_the_one_with_the_same_name_holds(lab, name, measured):
    lab.store_base()
    _, smoke = suite("steady")
    build = lab.ci.builds["before"]
    lab.ci.send_form("builds/", after=build, commit="base", suite=("smoke.toml", smoke))
    lab.ci.submit(suite=(name, smoke), **REQUEST)
    assert list(lab.agent.take().work.suite.scenarios) == measured


def test_the_compare_page_does_not_call_a_crash_unchanged(lab, admin_client):
    lab.measure(commit="base", base=None, pr=None)
    crash = Failure(scenario="slow", side="after", kind="crash", message="It crashed.")
    lab.job(measured(measurements=lab.sides().only({"steady"}), failures=[crash]))
    page = admin_client.get("/projects/chat/compare/", {"before": "base", "after": "change"})
    assert page.context["shown"].stored.verdict == "failed"


LOOSER = [
    BASE_SUITE,
    suite("steady"),
    suite("steady", "renamed"),
    suite("steady", "slow", head="threshold = 900"),
    suite("steady", "slow", tail="gate = false"),
    suite("steady", "slow", tail="min_change = 5000"),
    suite("steady", "slow", tail='metrics.duration.direction = "higher"'),
]


def spoiled(lab):
    """A threefold slowdown, under any mix of what could hide it."""
    draw = lab.random
    shape = {
        "count": draw.choice([2, 3, 5, 10]),
        "cov": draw.choice([0.02, 0.3, 1.0]),
        "rounds": draw.choice([[1], [1, 2, 3]]),
    }
    sides = lab.sides(300, **shape)
    for side in draw.choice([[], [], ["after"], ["before", "after"]]):
        name = draw.choice([None, "renamed"])
        blocks = [
            it if it.scenario == "steady" else it.model_copy(update={"scenario": name})
            for it in getattr(sides, side)
            if name or it.scenario == "steady"
        ]
        sides = sides.model_copy(update={side: tuple(blocks)})
    return sides


@pytest.mark.one_database
@pytest.mark.parametrize("seed", range(12))
def test_no_mix_of_tricks_passes_a_threefold_slowdown_on_the_server(lab, seed, tmp_path):
    lab.random.seed(seed)
    draw, imports = lab.random, seed % 2
    lab.store_base()
    lab.send(lab.sides(), commit="base", base=None, pr=None)
    sides = spoiled(lab)
    for step in range(4):
        sides = draw.choice([sides, spoiled(lab)])
        fields = {"suite": draw.choice(LOOSER)}
        trick = draw.choice(
            ["none", "none", "fault", "base", "model", "same build"][: 3 + 3 * step]
        )
        if trick == "base":
            (lab.send(lab.sides(), base="other") if imports else lab.measure(base="other"))
        elif imports:
            assert lab.send(sides, **fields).json()["blocks"] is True
        else:
            faults = [LAB_FAULT, AttemptResult(), measured(measurements=Measurements())]
            result = draw.choice(faults) if trick == "fault" else measured(measurements=sides)
            if trick == "model":
                lab.agent.poll(phone(OTHER_MODEL.model, profile=OTHER_MODEL))
                lab.measure(profile=OTHER_MODEL, pool=pool_of(lab, OTHER_MODEL))
            elif trick == "same build":
                lab.measure(after=lab.ci.builds["before"], **fields)
            else:
                assert exit_code(lab.job(result, **fields), tmp_path) != 0
                junit = fromstring((tmp_path / "junit.xml").read_text())
                assert int(junit.get("failures")) + int(junit.get("errors")) > 0
        assert lab.commit()[1] is True
        assert lab.check().state in (CheckState.FAILED, CheckState.UNDECIDED)
    assert not StoredComparison.objects.exclude(acceptance=None).exists()


def test_no_mix_of_tricks_passes_a_threefold_slowdown_in_files(tmp_path):
    lab, paths = Lab(None, None), [tmp_path / name for name in ("b.csv", "a.csv", "suite.toml")]
    for _ in range(40):
        sides = spoiled(lab)
        for path, (_, content) in zip(
            paths, [as_csv(sides.before), as_csv(sides.after), BASE_SUITE], strict=True
        ):
            path.write_bytes(content)
        with pytest.raises(typer.Exit) as ending:
            compare_files(*paths[:2], suite=paths[2], out=tmp_path / "out", as_json=True)
        assert ending.value.exit_code in (1, 3)
