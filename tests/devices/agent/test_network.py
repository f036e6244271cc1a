import json

import pytest

from tests.rig import COLD_START, failures, scenario, verdicts

TWO = scenario("open_chat") + scenario("search")
LIVE = {"live_call": {"open_chat"}}


@pytest.mark.parametrize(("model", "mode"), [("pixel6", "blocking"), ("unrooted", "detecting")])
def test_a_live_call_fails_its_scenario_alone(rig, model, mode):
    comparison = rig.judge(rig.lab.add(model), TWO, after=LIVE, mocks=True)
    assert failures(comparison) == [("open_chat", "after", "live_call")]
    assert verdicts(comparison) == {"search": "unchanged"}
    assert comparison.conditions[0].network_guard == mode


@pytest.mark.parametrize("sabotage", ["iptables -w -F pacegate", "iptables -w -F OUTPUT"])
def test_a_guard_that_was_lost_is_put_back_and_lets_nothing_pass(rig, sabotage):
    virtual = rig.lab.add("pixel6")

    def rebuild_the_rules(step, done_pct):
        if step == "Round 1, after: open_chat":
            rig.drive(virtual).run(sabotage)

    with rig.inputs(TWO, after=LIVE) as inputs:
        result = rig.attempt(rig.drive(virtual), inputs, show=rebuild_the_rules)
    assert failures(result) == [("open_chat", "after", "live_call")]
    assert result.conditions.discarded_blocks == 1


def test_a_guard_that_keeps_being_lost_detects_instead_and_lets_nothing_pass(rig):
    virtual = rig.lab.add("pixel6")
    firewall = virtual._android.network.firewalls["iptables"]
    launch = virtual._android.launch

    def launch_as_netd_rebuilds_the_rules(package):
        firewall.chains["OUTPUT"].clear()
        return launch(package)

    virtual._android.launch = launch_as_netd_rebuilds_the_rules
    comparison = rig.judge(virtual, scenario("open_chat"), after=LIVE)
    assert failures(comparison) == [("open_chat", "after", "live_call")]
    assert comparison.conditions[0].network_guard == "detecting"


def test_a_guard_that_only_one_firewall_takes_still_notices_a_live_call(rig):
    phone = rig.lab.add("pixel6")
    phone.remove_program("ip6tables")
    comparison = rig.judge(phone, scenario("open_chat"), after=LIVE)
    assert failures(comparison) == [("open_chat", "after", "live_call")]
    assert comparison.conditions[0].network_guard == "detecting"


def test_a_suite_can_opt_out_of_the_guard(rig):
    phone = rig.lab.add("pixel6")
    comparison = rig.judge(phone, "live_network = true\n" + TWO, after=LIVE)
    assert (comparison.verdict, comparison.conditions[0].network_guard) == ("unchanged", "off")
    assert not any("iptables" in command for command in phone.commands)


def test_a_first_cold_start_with_no_suite_only_warns_of_live_calls(rig):
    app = {"live_call": {"cold_start"}}
    phone = rig.lab.add("pixel6")
    comparison = rig.judge(phone, "", app, app, tests=False)
    assert comparison.verdict == "unchanged"
    assert "live network" in comparison.conditions[0].warnings[0]
    assert rig.judge(phone, COLD_START, after=app, tests=False).verdict == "failed"


def test_a_phone_on_no_network_says_that_the_guard_is_unarmed(rig):
    phone = rig.lab.add("pixel6")
    rig.drive(phone).run("settings put global airplane_mode_on 1")
    conditions = rig.judge(phone, scenario("search")).conditions[0]
    assert conditions.network_guard == "unarmed"
    assert "could not be armed" in conditions.warnings[0]


@pytest.mark.parametrize(("model", "place"), [("pixel4a", "phone"), ("unrooted", "host")])
def test_the_app_calls_the_mock_server_wherever_it_runs(rig, model, place):
    comparison = rig.judge(rig.lab.add(model), scenario("open_chat"), mocks=True)
    assert comparison.conditions[0].mock_server == place
    log = (rig.evidence / "open_chat/after-round-1/mock-requests.jsonl").read_text()
    requests = [json.loads(line) for line in log.splitlines()]
    assert all(request["matched"] for request in requests)
    assert len({request["iteration"] for request in requests}) == 3 + 5


def test_a_request_with_no_mock_shows_itself_and_the_nearest_mock(rig):
    after = {"unmocked": {"open_chat"}}
    comparison = rig.judge(rig.lab.add("pixel4a"), TWO, after=after, mocks=True)
    assert failures(comparison) == [("open_chat", "after", "no_mock")]
    assert "/avatar" in comparison.failures[0].message
    assert "Nearest mock: GET /users/" in comparison.failures[0].message


def test_a_mock_server_that_android_killed_is_restarted_and_its_block_repeated(rig):
    virtual = rig.lab.add("pixel4a")
    phone, killer = rig.drive(virtual), rig.drive(virtual)

    def kill_the_server(step, done_pct):
        if step == "Round 1, after: open_chat":
            killer.run("pkill -l 9 -f 'mock_serve[r].py'", root=True)

    with rig.inputs(scenario("open_chat"), mocks=True) as inputs:
        result = rig.attempt(phone, inputs, show=kill_the_server)
    assert (result.failures, result.conditions.discarded_blocks) == ((), 1)


def test_mocks_on_the_host_are_reached_from_the_phone_s_loopback_alone(rig):
    virtual, seen = rig.lab.add("unrooted"), set()
    first = virtual.snapshot()
    # What `adb reverse` leaves, which listens on every interface.
    rig.client.device(virtual.serial).reverse("tcp:8787", "tcp:9")
    assert "reverse 0.0.0.0:8787" in virtual.snapshot()

    def look(step, done_pct):
        if step.startswith("Round"):
            seen.update(key for key in virtual.snapshot() if key.startswith("reverse"))

    with rig.inputs(scenario("open_chat"), mocks=True) as inputs:
        assert rig.attempt(rig.drive(virtual), inputs, show=look).failures == ()
    assert seen == {"reverse 127.0.0.1:8787"}
    assert virtual.snapshot() == first
