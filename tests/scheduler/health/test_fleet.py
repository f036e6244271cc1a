from datetime import timedelta

import pytest
from typer.testing import CliRunner

from analysis.errors import BadInput
from devices.inventory.fleet import mark_silent_hosts_offline, record_reports
from devices.inventory.health_samples import prune_health_samples
from devices.models import Device, FleetEvent, HealthSample
from devices.protocol.messages import Check, Onboarding, Poll
from lab.commands.device import group
from scheduler.dispatch.leases import answer_poll
from scheduler.health import admin_actions
from scheduler.health.monitor import stuck_phones
from tests.callers import phone
from web.models import AuditEntry


def test_a_poll_without_news_takes_three_queries(rack_of, django_assert_max_num_queries):
    rack, reports = rack_of(""), [phone(str(n)) for n in range(10)]
    record_reports(rack.host, reports, rack.now)
    later = rack.now + timedelta(hours=1)
    with django_assert_max_num_queries(5):  # With BEGIN and COMMIT.
        record_reports(rack.host, reports, later)
    assert set(Device.objects.values_list("seen_at", "host__seen_at")) == {(later, later)}


def test_vitals_are_kept_at_a_bounded_rate_idle_and_busy_and_pruned(rack_of):
    rack = rack_of("A")
    start = rack.now
    for n in range(1, 40):
        rack.now += timedelta(seconds=15)
        rack.poll(A={"state": "busy" if n % 2 else "idle"})
    assert list(rack["A"].samples.order_by("at").values_list("busy", flat=True)) == [0, 1, 0, 1]
    assert prune_health_samples(start + timedelta(minutes=1)) == 2
    assert HealthSample.objects.count() == 2


def test_a_silent_host_is_logged_once_and_a_restart_is_not(rack):
    rack.review(1)
    mark_silent_hosts_offline(rack.now)
    rack.review(1)
    answer_poll(rack.host, Poll(devices=tuple(map(phone, rack.serials))), rack.now)
    assert rack.events() == []
    rack.review(1)
    mark_silent_hosts_offline(rack.now)
    rack.review(3)
    rack.review(30)
    answer_poll(rack.host, Poll(devices=tuple(map(phone, rack.serials))), rack.now)
    assert rack.events() == [("host_silent", True), ("host_back", False)]


def test_a_stuck_phone_shows_its_step_its_age_and_its_host_s_phones(rack):
    for minutes in (20, 20, 1):
        rack.poll(
            A={"state": "busy", "step": "Round 1, after: installing"},
            B={"state": "busy", "step": f"Step {rack.now}"},
        )
        rack.review(minutes)
    assert [stuck.device.serial for stuck in stuck_phones(rack.now)] == ["A"]
    message = FleetEvent.objects.get(needs_a_hand=True).message
    assert "“Round 1, after: installing” for 40 minutes. Phones on its host: 4." in message


def test_a_phone_that_is_gone_or_never_ready_needs_a_hand_unless_it_is_off_duty(rack):
    admin_actions.drain(rack["D"], "dev-1", rack.now)
    rack.serials = "AB"
    rack.poll(A={"state": "unusable", "problem": "It has not authorised this host."})
    rack.review(10)
    rack.review(10)
    assert rack.events() == [("drained", False), ("stuck", True), ("missing", True)]


def test_a_dead_hub_is_one_alert_and_a_later_loss_is_another(rack):
    for left in ("CD", "D"):
        rack.serials = left
        rack.poll()
        rack.review(1)
    rack.review(8)
    assert rack.events() == [("missing", False)] * 3 + [("missing", True)]
    assert "3 phones of rack are missing: A, B, C." in rack.host.events.get(device=None).message
    rack.serials = ""
    rack.poll()
    rack.review(10)
    assert [it.device for it in FleetEvent.objects.filter(needs_a_hand=True)] == [None, rack["D"]]


def test_phones_that_are_stuck_together_are_one_alert_with_their_problem(rack):
    rack.poll(**{it: {"state": "unusable", "problem": "The disk is full."} for it in "AB"})
    rack.review(10)
    alert = FleetEvent.objects.get(needs_a_hand=True)
    assert alert.message == "2 phones of rack are stuck: A, B. The disk is full."


def test_checks_show_while_an_onboarding_runs_and_a_repeated_one_counts_once(rack):
    check = Check(name="root", status="ok", finding="Magisk")
    rack.poll(A={"state": "busy", "checks": (check,)})
    assert rack["A"].live_checks == [check]
    for _ in range(2):
        rack.poll(A={"onboarding": Onboarding(checks=(check,), calibration_ms=400)})
    assert (rack["A"].live_checks, rack["A"].calibrations.count()) == ([], 1)


def test_the_labels_of_the_agent_and_of_an_admin_live_side_by_side(rack):
    rack.poll(A={"labels": ("rack-1",)})
    admin_actions.label(rack["A"], "dev-1", rack.now, add=["sim"])
    with pytest.raises(BadInput, match="from its agent"):
        admin_actions.label(rack["A"], "dev-1", rack.now, remove=["rack-1"])
    with pytest.raises(BadInput, match="cannot be a label"):
        admin_actions.label(rack["A"], "dev-1", rack.now, add=["two words"])
    rack.poll(A={"labels": ("rack-2",)})
    assert rack["A"].labels == ["rack-2", "sim"]


@pytest.mark.parametrize("decide", [admin_actions.release, admin_actions.retire])
def test_releasing_or_retiring_a_phone_hands_its_attempt_to_another(ci, agent, decide):
    ci.submit()
    lease, device = agent.take("A"), Device.objects.get()
    decide(device, "dev-1", device.seen_at)
    orders = agent.poll(phone("A", "busy"), phone("B"), holding=[lease])
    assert (orders.stop, [it.serial for it in orders.leases]) == ((lease.attempt,), ["B"])


@pytest.mark.parametrize("decide", [admin_actions.release, admin_actions.retire])
def test_a_decision_that_is_refused_leaves_the_attempt_with_its_phone(ci, agent, decide):
    ci.submit()
    lease, device = agent.take("A"), Device.objects.get()
    with pytest.raises(BadInput, match="who decides"):
        decide(device, "two\nlines", device.seen_at)
    assert agent.poll(phone("A", "busy"), holding=[lease]).stop == ()


def test_a_serial_that_two_hosts_have_needs_its_host(rack, rack_of):
    other = rack_of("A", "shelf")
    with pytest.raises(BadInput, match="rack/A, shelf/A"):
        admin_actions.device_named("A")
    assert admin_actions.device_named("shelf/A") == other["A"]


def test_the_api_shows_and_filters_duty_quarantine_labels_and_deviation(ci, rack):
    rack.work(10, B={"slowness": 1.08})
    admin_actions.reserve(rack["C"], "dev-1", rack.now, "Chasing a jank")
    admin_actions.label(rack["D"], "dev-1", rack.now, add=["sim"])

    def only(query):
        (row,) = ci.get(f"devices/?{query}").json()["results"]
        return row

    assert only("quarantined=true")["deviation_pct"] == 8
    assert only("deviation_pct__gte=4.5") == only("ailment=slow&host=rack")
    assert only("duty=reserved")["duty_reason"] == "Chasing a jank"
    assert only("label=sim")["labels"] == ["sim"]
    (host,) = ci.get("hosts/?online=true").json()["results"]
    assert (host["phones"], host["quarantined"], host["off_duty"]) == (4, 1, 1)


def test_a_nul_from_a_phone_does_not_cut_off_its_host(agent):
    report = {"serial": "A", "state": "unusable", "problem": "bad\0output"}
    agent.post("agent/poll/", json={"devices": [report]}).raise_for_status()
    assert Device.objects.get().problem == "bad\N{REPLACEMENT CHARACTER}output"


def test_each_verb_changes_the_phone_and_is_audited(rack):
    def device(*words):
        # Starting Django names its settings in the environment, which the runner puts back.
        done = CliRunner().invoke(group, words, env={"DJANGO_SETTINGS_MODULE": None})
        assert done.exit_code == 0, done.exception
        return done.stdout

    device("drain", "A")
    device("reserve", "rack/B", "--reason", "[red]jank", "--by", "dev-1")
    device("retire", "C")
    device("drain", "D")
    device("release", "D")
    device("label", "D", "sim", "wifi")
    device("label", "D", "wifi", "--remove")
    device("calibrate", "D")
    assert [rack[it].duty for it in "ABCD"] == ["drained", "reserved", "retired", "in_service"]
    assert (rack["D"].labels, bool(rack["D"].onboarding_asked_at)) == (["sim"], True)
    assert "Reserved by dev-1: [red]jank" in device("fleet")
    assert AuditEntry.objects.filter(action__contains="rack/").count() == 8
