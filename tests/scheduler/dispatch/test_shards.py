import io
import zipfile

import pytest

from analysis.models import Observation
from analysis.stats.samples import Side
from devices.android.profile import read_profile
from devices.models import Device, Host
from devices.protocol.messages import AttemptResult, Fault, Vitals
from scheduler.models import Attempt
from tests.callers import LAB_FAULT, PIXEL, VITALS, measured, phone
from tests.evidence import block, packed
from tests.rig import COLD_START, scenario

NAMES = ("zoom", "a_long_name", "m", "back")
UNROOTED = type(PIXEL)(**dict(PIXEL) | {"root": "none"})


@pytest.fixture(autouse=True)
def no_aa_checks(settings):
    settings.AA_EVERY_S = 0


def submit(ci, names=NAMES, **fields):
    suite = "".join(f"[scenarios.{name}]\nstart = 'cold'\n" for name in names)
    return ci.submit(suite=("pacegate.toml", suite.encode()), **fields)


def leases_for(agent, serials):
    return agent.poll(*map(phone, serials)).leases


def finish(agent, lease, slower_pct=0, evidence=None):
    agent.hand_in(lease, measured(slower_pct, lease.work.only), evidence).raise_for_status()


def test_shards_on_two_hosts_give_one_verdict(ci, agent, agent_of):
    other = agent_of("other")
    other.poll(phone("B"))
    job = submit(ci)
    first, second = agent.take(), other.take("B")
    assert (first.work.only, second.work.only) == (("zoom", "m"), ("a_long_name", "back"))
    assert tuple(first.work.suite.scenarios) == NAMES

    finish(agent, first)
    other.poll(phone("B", "busy"), holding=[second])
    progress = {"step": "1 of 2 shards done. Measuring open_chat", "done_pct": 70}
    assert ci.status(job)["progress"] == progress
    finish(other, second)
    ended = ci.status(job)
    assert ended["verdict"] == "unchanged"
    assert {metric["scenario"] for metric in ended["comparison"]["metrics"]} == set(NAMES)
    assert [(it["shard"], it["serial"]) for it in ended["attempts"]] == [(1, "A"), (2, "B")]
    samples = ci.get(f"jobs/{job['id']}/samples/").json()
    assert (len(samples["after"]), samples["second_phone_from"]) == (12, None)


def test_a_jobs_shards_are_leased_in_their_order(ci, agent):
    names = [f"scenario_{number}" for number in range(8)]
    submit(ci, names)
    assert [lease.work.only for lease in leases_for(agent, "ABCDEFGH")] == [(it,) for it in names]


def test_shards_retries_and_confirmations_keep_to_one_pool_and_one_kind_of_root(ci, agent):
    unlike = (
        phone("U", profile=UNROOTED),
        phone("P", profile=PIXEL.model_copy(update={"model": "6"})),
    )

    def poll(*serials):
        return agent.poll(*map(phone, serials), *unlike).leases

    job = submit(ci)
    first, second = poll("A", "B")
    assert (first.serial, second.serial) == ("A", "B")
    agent.hand_in(second, LAB_FAULT)
    assert poll("A") == ()
    (retry,) = poll("A", "B", "C")
    assert (retry.serial, retry.work.only) == ("C", second.work.only)
    finish(agent, retry)
    assert poll("A") == ()
    finish(agent, first, slower_pct=25)
    assert "none of the pool was free" in " ".join(ci.status(job)["comparison"]["warnings"])


def test_each_red_shard_is_confirmed_on_another_phone(ci, agent):
    job = submit(ci)
    firsts = leases_for(agent, "AB")
    for lease in firsts:
        finish(agent, lease, slower_pct=25)
    seconds = {lease.serial: lease for lease in leases_for(agent, "AB")}
    assert [seconds[it].work.only for it in "BA"] == [lease.work.only for lease in firsts]
    finish(agent, seconds["B"], slower_pct=25)
    finish(agent, seconds["A"])
    verdicts = {m["scenario"]: m["verdict"] for m in ci.status(job)["comparison"]["metrics"]}
    assert [verdicts[name] for name in NAMES] == ["regressed", "inconclusive"] * 2


def test_a_shard_that_the_lab_gives_up_on_leaves_no_pass(ci, agent, settings):
    settings.MAX_ATTEMPTS = 1
    job = submit(ci)
    first, second = leases_for(agent, "AB")
    agent.hand_in(second, LAB_FAULT)
    finish(agent, first)
    comparison = ci.status(job)["comparison"]
    assert comparison["verdict"] == "inconclusive"
    assert "Not measured: a_long_name, back" in comparison["failures"][0]["message"]


def test_the_jobs_fault_in_one_shard_stops_the_others(ci, agent):
    job = submit(ci)
    first, second = leases_for(agent, "AB")
    agent.hand_in(second, AttemptResult(fault=Fault(owner="job", message="It does not install.")))
    assert [it["kind"] for it in ci.status(job)["comparison"]["failures"]] == ["job"]
    assert agent.poll(phone("A", "busy"), holding=[first]).stop == (first.attempt,)


def test_a_shard_may_not_bring_the_scenarios_of_another(ci, agent):
    submit(ci)
    first, _ = leases_for(agent, "AB")
    agent.hand_in(first, measured(scenarios=NAMES))
    assert "another phone measures" in Attempt.objects.get(pk=first.attempt).result.fault.message


def test_jobs_that_wait_together_get_a_phone_each(ci, agent):
    jobs = [str(submit(ci)["id"]) for _ in "AB"]
    assert [(it.job, it.work.only) for it in leases_for(agent, "AB")] == [(it, None) for it in jobs]


@pytest.mark.parametrize("fields", [{"names": ()}, {"priority": "background"}])
def test_background_work_and_the_first_job_that_lists_nothing_stay_whole(ci, agent, apps, fields):
    submit(ci, tests=apps / "good/tests.apk", **fields)
    assert [lease.work.only for lease in leases_for(agent, "AB")] == [None]


@pytest.fixture
def unlisted(ci, agent, apps):
    """Submits a suite that lists nothing, of which an earlier job on phone A has found NAMES."""
    agent.version = "1.0"
    submit(ci, names=(), tests=apps / "good/tests.apk")
    agent.finish(measured(scenarios=NAMES, durations_s=dict.fromkeys(NAMES, 300)))
    return lambda: submit(ci, names=(), tests=apps / "good/tests.apk")


def answer(agent, lease, tests, slower_pct=0):
    own = [name for name in tests if lease.work.includes(name)]
    agent.hand_in(lease, measured(slower_pct, own)).raise_for_status()


@pytest.mark.parametrize("tests", [(*NAMES, "new"), ("new",), NAMES[:1], NAMES[1:]])
def test_a_suite_that_lists_nothing_is_shared_and_each_test_measured_once(
    ci, agent, unlisted, tests
):
    job = unlisted()
    leases = leases_for(agent, "ABC")
    assert len(leases) > 1
    for lease in leases:
        assert all(lease.work.includes(block.scenario) for block in lease.work.stored)
        answer(agent, lease, tests)
    assert ci.status(job)["verdict"] == "unchanged"
    after = ci.get(f"jobs/{job['id']}/samples/").json()["after"]
    assert sorted(it["scenario"] for it in after if it["round"] == 1) == sorted(tests)


def test_a_new_test_survives_a_retry_and_its_red_is_confirmed(ci, agent, unlisted):
    job, tests = unlisted(), (*NAMES, "new")
    first, second = leases_for(agent, "AB")
    answer(agent, second, tests)
    agent.hand_in(first, measured(scenarios=tests))
    assert "another phone measures" in Attempt.objects.get(pk=first.attempt).result.fault.message
    (retry,) = leases_for(agent, "AB")
    answer(agent, retry, tests, slower_pct=25)
    (confirmation,) = leases_for(agent, "AB")
    assert set(confirmation.work.only) == set(tests) - set(second.work.only)
    finish(agent, confirmation, slower_pct=25)
    assert ci.status(job)["verdict"] == "regressed"


def test_an_agent_that_states_no_version_keeps_such_a_suite_whole(agent, agent_of, unlisted):
    agent_of("old").poll(phone("C"))
    unlisted()
    (lease,) = leases_for(agent, "AB")
    assert (lease.work.only, lease.work.all_but) == (None, ())


def test_the_next_job_is_shared_by_the_durations_that_the_last_one_showed(ci, agent):
    submit(ci, aa=True, before=None)
    result = measured(scenarios=NAMES, vitals=(VITALS, Vitals(**dict(VITALS) | {"uptime_s": 990})))
    longer = measured(scenarios=["m"]).measurements.after
    slow = tuple(it.model_copy(update={"metric": "load", "unit": "s"}) for it in longer)
    agent.finish(
        result.model_copy(update={"measurements": result.measurements.adding(Side.AFTER, slow)})
    )
    assert sum(Attempt.objects.get().durations_s.values()) == pytest.approx(900, abs=1)
    submit(ci)
    shares = [lease.work.only for lease in leases_for(agent, "ABCD")]
    assert shares == [("m",), ("zoom", "a_long_name", "back")]


def test_each_shard_of_the_next_commit_screens_against_its_own_phones_blocks(ci, agent, apps):
    submit(ci)
    earlier = leases_for(agent, "AB")
    for lease in earlier:
        finish(agent, lease)
    submit(ci, names=NAMES[::-1])
    for old, new in zip(earlier, leases_for(agent, "AB"), strict=True):
        stored = {block.scenario for block in new.work.stored}
        assert stored == set(new.work.only) == set(old.work.only)


def test_the_shards_evidence_is_explained_and_served_as_one(ci, agent, sweep_after):
    job = submit(ci, names=(*NAMES, "fifth", "sixth"))
    *sound, damaged = leases_for(agent, "ABC")
    for lease in sound:
        name = lease.work.only[0]
        sides = block("before"), block("after", name="layout")
        finish(agent, lease, evidence=packed(*((*side, {"scenario": name}) for side in sides)))
    finish(agent, damaged, evidence=b"no zip")
    sweep_after(0)
    found = ci.get(f"jobs/{job['id']}/explanation/").json()
    changed = {it["scenario"] for it in found["scenarios"] if it["traces"]}
    assert changed == set(NAMES[:2])
    assert "traces of 2 scenarios" in found["summary"]["sentence"]
    assert "A shard could not be explained" in " ".join(ci.status(job)["comparison"]["warnings"])
    seen = set(Observation.objects.values_list("scenario", "sample_set__device"))
    assert seen == {("zoom", "bench/A"), ("a_long_name", "bench/B")}
    with zipfile.ZipFile(io.BytesIO(ci.get(f"jobs/{job['id']}/evidence/").content)) as archive:
        assert len(archive.read("blocks.jsonl").splitlines()) == 4
        assert {"b0/telemetry.jsonl", "shard-2/b0/telemetry.jsonl"} < set(archive.namelist())


def test_the_agents_own_code_measures_only_its_share_of_starts_and_tests(
    ci, agent, apps, rig, measure_on
):
    virtuals = [rig.lab.add("pixel4a") for _ in "AB"]
    suite = "record = 'never'\n" + COLD_START + scenario("open_chat")
    suite += "[scenarios.warm]\nstart = 'warm'\n" + scenario("send_message")
    suite += "".join((apps / "good/pacegate.toml").read_text().partition("[[mocks.stubs]]")[1:])
    agent.poll(*(phone(it.serial, profile=read_profile(rig.drive(it))) for it in virtuals))
    tests = apps / "good/tests.apk"
    job = ci.submit(before=None, aa=True, tests=tests, suite=("pacegate.toml", suite.encode()))
    # Polling for one phone would take the other offline, so it moves to a host of its own.
    Device.objects.filter(serial=virtuals[1].serial).update(host=Host.objects.create(name="other"))
    shares = [measure_on(virtuals[0]).work.only]
    Device.objects.filter(host__name="other").update(state="offline")
    shares.append(measure_on(virtuals[1]).work.only)
    assert shares == [("cold_start", "warm"), ("open_chat", "send_message")]
    assert [set(it.durations_s) for it in Attempt.objects.all()] == list(map(set, shares))
    assert ci.status(job)["verdict"] == "unchanged"
    took_s = Attempt.objects.get(shard=2).durations_s
    assert took_s["open_chat"] > 1.25 * took_s["send_message"]


def test_the_agents_own_code_leaves_out_the_tests_of_other_shards(agent, rig, measure_on, unlisted):
    others = ["open_chat", "scroll_feed", "send_message"]
    job = unlisted()
    first, second = leases_for(agent, "AB")
    Attempt.objects.filter(pk=second.attempt).update(only=others)
    agent.hand_in(first, LAB_FAULT)
    Attempt.objects.filter(state="waiting").update(needs_json={})
    measure_on(rig.lab.add("pixel4a"))
    result = Attempt.objects.get(job=job["id"], number=3).result
    seen = {failure.scenario for failure in result.failures}
    assert seen | set(Attempt.objects.get(job=job["id"], number=3).durations_s) == {
        "cold_start",
        "search",
    }
