from functools import partial

from django.utils import timezone

from analysis.models import SampleSet, StoredComparison, StoredSamples
from analysis.stats.comparison import Failure
from devices.protocol.messages import AttemptResult, Fault
from scheduler.dispatch.leases import extend_leases
from scheduler.models import Attempt, Job
from tests.callers import LAB_FAULT, PIXEL, at_once, measured, phone


def states(ci):
    return {device["serial"]: device["state"] for device in ci.get("devices/").json()["results"]}


def test_only_idle_phones_with_no_lease_get_work(ci, agent):
    for _ in range(3):
        ci.submit()
    phones = phone("A"), phone("B", "busy"), phone("C", "unusable"), phone("D", profile=None)
    assert [lease.serial for lease in agent.poll(*phones).leases] == ["A"]
    assert agent.poll(*phones).leases == ()


def test_hosts_that_poll_at_once_never_share_a_job(ci, agent_of):
    jobs = [str(ci.submit()["id"]) for _ in range(5)]
    agents = [agent_of(f"bench-{number}") for number in range(4)]
    orders = at_once([partial(agent.poll, phone("A"), phone("B")) for agent in agents])
    leased = [lease.job for order in orders for lease in order.leases]
    assert sorted(leased) == sorted(jobs)


def test_a_phone_left_out_of_a_poll_or_on_a_silent_host_is_offline(ci, agent, sweep_after):
    agent.poll(phone("A"), phone("B"))
    agent.poll(phone("A"))
    assert states(ci) == {"A": "idle", "B": "offline"}
    sweep_after(61)
    assert states(ci) == {"A": "offline", "B": "offline"}
    assert ci.get("hosts/bench/").json()["online"] is False


def test_virtual_phones_never_share_a_pool_with_hardware(ci, agent):
    agent.poll(phone("A"), phone("B", profile=PIXEL.model_copy(update={"virtual": False})))
    assert len({device["pool"] for device in ci.get("devices/").json()["results"]}) == 2


def test_another_protocol_is_refused_before_its_poll_is_read(agent):
    response = agent.post("agent/poll/", json={"protocol": 99, "devices": "in a new shape"})
    assert response.status_code == 409
    assert "Upgrade Pacegate on the server" in response.json()["detail"]


def test_a_malformed_poll_names_the_field(agent):
    response = agent.post("agent/poll/", json={"devices": [{"serial": "A", "state": "asleep"}]})
    assert response.status_code == 400
    assert "devices.0.state" in response.json()["detail"]


def test_a_heartbeat_keeps_a_lease_and_silence_loses_it(ci, agent, sweep_after):
    job = ci.submit()
    lease = agent.take()
    assert agent.poll(phone("A", "busy"), holding=[lease]).stop == ()
    sweep_after(50)
    assert ci.status(job)["state"] == "running"
    sweep_after(61)
    assert ci.status(job)["state"] == "queued"
    assert agent.poll(phone("A", "busy"), holding=[lease]).stop == (lease.attempt,)


def test_a_lease_whose_reply_was_lost_is_soon_offered_again(ci, agent, sweep_after):
    ci.submit()
    lost = agent.take()
    assert agent.poll(phone("A")).leases == ()
    sweep_after(11)
    assert agent.take().attempt != lost.attempt


def test_a_server_that_was_down_gives_its_agents_time_to_renew(ci, agent, sweep_after):
    job = ci.submit()
    agent.take()
    Attempt.objects.update(expires_at=timezone.now())
    extend_leases(timezone.now())
    sweep_after(1)
    assert ci.status(job)["state"] == "running"


def test_a_late_writer_is_fenced_out(ci, agent, sweep_after):
    job = ci.submit()
    late = agent.take()
    sweep_after(61)
    current = agent.take("B")
    assert agent.hand_in(late, measured()).status_code == 410
    assert agent.get(f"agent/attempts/{late.attempt}/files/{job['after']}/").status_code == 410
    assert not StoredSamples.objects.exists()
    agent.hand_in(current, measured(slower_pct=25))
    assert ci.status(job)["verdict"] == "regressed"


def test_a_result_sent_many_times_is_stored_once(ci, agent):
    ci.submit()
    lease = agent.take()
    codes = at_once([lambda: agent.hand_in(lease, measured()).status_code] * 6)
    assert codes == [200] * 6
    assert (StoredSamples.objects.count(), StoredComparison.objects.count()) == (6, 1)


def test_samples_keep_their_phone_build_and_settings(ci, agent):
    suites = [b"threshold = 5", b"threshold = 20", b"compilation = 'none'"]
    for suite in suites:
        job = ci.submit(suite=("pacegate.toml", suite))
        agent.finish(measured())
    blocks = StoredSamples.objects.filter(side="after", round=2).order_by("id")
    first, rejudged, recompiled = blocks
    taken = first.sample_set
    assert {block.build for block in blocks} == {job["after"]}
    assert (taken.device, taken.pool) == ("bench/A", "virtual:pixel-4a-android-13")
    assert taken.conditions_json["clocks"] == "locked"
    assert first.suite_fingerprint == rejudged.suite_fingerprint != recompiled.suite_fingerprint


def test_the_sweep_judges_a_job_whose_server_stopped_before_it_could(ci, agent, sweep_after):
    job = ci.submit()
    agent.finish(measured(slower_pct=25))
    SampleSet.objects.update(comparison=None)
    Job.objects.update(state="running", comparison=None)
    sweep_after(0)
    assert ci.status(job)["verdict"] == "regressed"


def test_a_lab_fault_is_retried_on_another_phone_and_does_not_reach_the_verdict(ci, agent):
    job = ci.submit()
    ci.submit(serial="elsewhere")
    agent.finish(measured(slower_pct=90, fault=LAB_FAULT.fault))
    assert ci.status(job)["queue_position"] == 1
    assert agent.poll(phone("A"), phone("B", "busy")).leases == ()
    (retry,) = agent.poll(phone("A"), phone("B")).leases
    assert retry.serial == "B"
    agent.hand_in(retry, measured())
    finished = ci.status(job)
    assert (finished["verdict"], finished["comparison"]["failures"]) == ("unchanged", [])
    assert [attempt["state"] for attempt in finished["attempts"]] == ["faulted", "measured"]


def test_the_lab_gives_up_after_three_faults_with_no_verdict(ci, agent):
    job = ci.submit()
    for _ in range(3):
        agent.finish(LAB_FAULT)
    comparison = ci.status(job)["comparison"]
    (failure,) = comparison["failures"]
    assert (comparison["verdict"], failure["kind"]) == ("inconclusive", "lab")
    assert "3 attempts" in failure["message"]
    assert "unplugged" in failure["message"]
    assert agent.poll(phone("A")).leases == ()


def test_a_jobs_fault_is_final(ci, agent):
    job = ci.submit()
    agent.finish(measured(fault=Fault(owner="job", message="The APK does not install.")))
    comparison = ci.status(job)["comparison"]
    assert (comparison["verdict"], comparison["metrics"]) == ("inconclusive", [])
    assert comparison["failures"][0]["kind"] == "job"


def test_a_crash_on_after_fails_the_job(ci, agent):
    job = ci.submit()
    crash = Failure(scenario="send", side="after", kind="crash", message="The app crashed.")
    agent.finish(measured(failures=[crash]))
    assert ci.status(job)["verdict"] == "failed"


def test_a_result_that_lacks_a_scenario_is_the_lab_s_fault(ci, agent, apps):
    job = ci.submit(tests=apps / "good/tests.apk", suite=apps / "good/pacegate.toml")
    agent.finish(measured())
    assert ci.status(job)["comparison"] is None
    assert "no result for cold_start" in Attempt.objects.first().result.fault.message


def test_an_empty_result_is_no_pass(ci, agent):
    job = ci.submit()
    agent.finish(AttemptResult())
    assert ci.status(job)["verdict"] == "inconclusive"


def test_a_job_that_no_phone_takes_says_why_and_times_out(ci, agent, apps, sweep_after):
    job = ci.submit(after=apps / "future/app.apk")
    assert "No phone is online" in job["waiting_reason"]
    assert agent.poll(phone("A")).leases == ()
    assert "needs API level 36" in ci.status(job)["waiting_reason"]
    sweep_after(7201)
    comparison = ci.status(job)["comparison"]
    assert comparison["verdict"] == "inconclusive"
    assert "No phone took the job in 2 hours" in comparison["failures"][0]["message"]


def test_an_agent_downloads_only_the_files_of_its_own_attempt(ci, agent, agent_of, apps):
    job = ci.submit()
    unrelated = ci.submit(after=apps / "future/app.apk")["after"]
    lease = agent.take()
    files = f"agent/attempts/{lease.attempt}/files"
    assert agent.get(f"{files}/{job['after']}/").content == (apps / "slow/app.apk").read_bytes()
    assert agent.get(f"{files}/{unrelated}/").status_code == 404
    neighbour = agent_of("neighbour")
    assert neighbour.get(f"{files}/{job['after']}/").status_code == 410
    assert neighbour.hand_in(lease, measured()).status_code == 410
    assert neighbour.poll(holding=[lease]).stop == (lease.attempt,)


def test_a_damaged_upload_leaves_the_lease_for_a_second_try(ci, agent):
    ci.submit()
    lease = agent.take()
    route = f"agent/attempts/{lease.attempt}/result/"
    assert agent.send_form(route, result=("result.json", b"{")).status_code == 400
    assert agent.hand_in(lease, measured()).status_code == 200
