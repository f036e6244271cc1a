"""Maestro flows on virtual phones, through the real uiautomator2 client and a real adb server."""

import io
import re

import pytest
from PIL import Image

from analysis.errors import BadInput
from analysis.explanations.blocks import MOCK_LOG
from analysis.traces.readers import read_traces
from devices.android.controls.airplane_mode import is_wireless
from devices.android.session import restore_leftovers
from devices.protocol.faults import LabFault
from devices.virtual.app.screens import PASSWORD
from devices.virtual.faults import PhoneFault
from tests.rig import COLD_START, EXPLAINED, PACKAGE, failures

SUITE = '[scenarios.chat]\njourney = "chat.yaml"\n'
OPEN_CHAT = "- launchApp\n- tapOn: Lunch crew\n"
LOGIN = """\
- tapOn: Email
- inputText: ${MAESTRO_EMAIL}
- tapOn: Password
- inputText: ${MAESTRO_PASSWORD}
- tapOn: Sign in
- assertVisible: Chats
"""
EMAIL = "zoë@example.com"
LOGS_IN = {"needs_login": True}


def judge(rig, phone, suite=SUITE, steps=OPEN_CHAT, before=None, after=None, **options):
    head = f"appId: {PACKAGE}\n---\n"
    flows = {"chat.yaml": head + steps, "login.yaml": head + LOGIN}
    return rig.judge(phone, suite, before, after, flows=flows, tests=False, **options)


def assert_no_secret(rig, phone, comparison, *secrets):
    kept = [path.read_bytes() for path in rig.evidence.rglob("*") if path.is_file()]
    text = "\n".join([comparison.model_dump_json(), *phone.commands]).encode()
    for secret in secrets:
        assert not any(secret.encode() in content for content in [text, *kept])


def test_a_step_that_is_20_pct_slower_turns_red_is_named_and_is_traced(rig):
    phone = rig.lab.add("pixel6")
    found = phone.snapshot()
    slower = {"slow_flags": {"avatars": {"open_chat": 20}}}
    timed = 'timed_from = "Back"\ntimed_to = "tapOn Lunch crew"\n'
    suite = f"{EXPLAINED}flags.avatars = true\n{SUITE}{timed}"
    steps = "- tapOn: Feed\n- back: {label: Back}\n- tapOn: Lunch crew\n- launchApp\n"
    comparison = judge(rig, phone, suite, steps, after=slower, mocks=True)
    assert comparison.verdict == "regressed"
    assert "step:tapOn Lunch crew" in comparison.sentence
    rows = {row.metric: row for row in comparison.metrics}
    assert rows["step:tapOn Lunch crew"].change_pct == pytest.approx(20, abs=4)
    assert rows["step:Back"].verdict == "unchanged"
    assert {"cpu_time", "frame_time_p90", "janky_frames", "memory_pss"} < set(rows)
    assert b"/messages" in (rig.evidence / "chat/after-round-1" / MOCK_LOG).read_bytes()
    assert (rig.evidence / "chat/after-recording/screen.mp4").exists()
    trace = (rig.evidence / "chat/after-trace-1/trace.perfetto-trace").read_bytes()
    spans = read_traces(trace, "t").traces[0].spans()
    names = {span.name for span in spans}
    assert "MessageList.bind" in names
    assert "ChatApplication.onCreate" not in names  # Neither start is timed.
    assert phone.exposed_ports == set()
    assert phone.snapshot() == found


@pytest.mark.system
def test_a_slow_driver_moves_no_time_by_2_pct(rig):
    steps = "- tapOn: Search\n- inputText: lunch\n- pressKey: Enter\n- assertVisible: 1 result\n"
    suite = f'rule = "median"\n{SUITE}timed_from = "pressKey enter"\n'
    medians = []
    for delay_s in (0, 0.3):
        phone = rig.lab.add("pixel6")
        phone.delay_requests(delay_s)
        comparison = judge(rig, phone, suite, steps)
        assert comparison.verdict == "unchanged"
        medians.append({row.metric: row.after.median for row in comparison.metrics})
        rig.lab.remove(phone)
    assert [it for it in medians[0] if it.startswith("step:")] == ["step:pressKey enter"]
    assert medians[0]["duration"] > 1400 + 300  # The app's pause, and the work after it.
    assert medians[1]["duration"] == pytest.approx(medians[0]["duration"], rel=0.02)
    assert medians[1]["cpu_time"] == pytest.approx(medians[0]["cpu_time"], rel=0.06)


def test_content_that_comes_after_a_pause_is_timed_though_no_step_asserts_on_it(rig):
    steps = "- tapOn: Search\n- inputText: lunch\n- pressKey: Enter\n- back\n"
    suite = f'rule = "median"\nrecord = "never"\n{SUITE}timed_from = "pressKey enter"\n'
    comparison = judge(rig, rig.lab.add("pixel6"), suite, steps, after={"slow": {"search": 200}})
    (row,) = (it for it in comparison.regressions if it.metric == "step:pressKey enter")
    assert row.before.median > 1400 + 300  # The app's pause, and the work after it.


def test_a_set_up_signs_in_and_a_failed_step_is_shown_with_no_secret(rig):
    rig.secrets = {"MAESTRO_EMAIL": EMAIL, "MAESTRO_PASSWORD": PASSWORD}
    phone = rig.lab.add("pixel6")
    found = phone.snapshot()
    suite, steps = f'setup = "login.yaml"\n{SUITE}', "- launchApp\n- tapOn: Lunch club\n"
    comparison = judge(rig, phone, suite, steps, LOGS_IN, LOGS_IN, mocks=True)
    assert failures(comparison) == [("chat", "before", "test")]
    message = comparison.failures[0].message
    assert "`tapOn Lunch club` (chat.yaml, line 4)" in message
    assert '"Lunch crew"' in message
    assert "the commit is not blamed" in message
    assert any(path.endswith("screenshot.png") for path in comparison.failures[0].evidence)
    assert b'\\"password\\": \\"***' in (rig.evidence / "setup/before" / MOCK_LOG).read_bytes()
    assert_no_secret(rig, phone, comparison, PASSWORD, "@example.com")
    assert phone.snapshot() == found


def test_the_screenshot_of_a_failed_set_up_has_what_was_typed_blacked_out(rig):
    rig.secrets = {"MAESTRO_EMAIL": EMAIL, "MAESTRO_PASSWORD": "it's $(not) right"}
    phone = rig.lab.add("pixel6")
    comparison = judge(rig, phone, f'setup = "login.yaml"\n{SUITE}', OPEN_CHAT, LOGS_IN, LOGS_IN)
    (failure,) = comparison.failures
    assert "No account for *** has that password" in failure.message
    assert_no_secret(rig, phone, comparison, "$(not)", "@example.com")
    path = next(it for it in failure.evidence if it.endswith(".png"))
    image = Image.open(io.BytesIO((rig.evidence / path).read_bytes()))
    is_black = [image.getpixel((500, 300 + 200 * row)) == (0, 0, 0) for row in range(5)]
    assert is_black == [False, True, True, False, True]


def test_a_secret_in_a_flow_s_own_env_is_in_no_evidence_and_is_not_filmed(rig):
    steps = """\
- launchApp
- tapOn: Search
- runFlow: {env: {TOKEN: hunter2}, commands: [inputText: "${TOKEN}"]}
"""
    phone = rig.lab.add("pixel6")
    comparison = judge(rig, phone, f'rule = "median"\nrecord = "always"\n{SUITE}', steps)
    assert comparison.verdict == "unchanged"
    assert not list(rig.evidence.rglob("*.mp4"))
    assert_no_secret(rig, phone, comparison, "hunter2")


@pytest.mark.parametrize(
    ("defect", "kind"), [("fail", "test"), ("crash", "crash"), ("live_call", "live_call")]
)
def test_what_goes_wrong_on_after_alone_fails_the_commit(rig, defect, kind):
    steps = f"{OPEN_CHAT}- extendedWaitUntil: {{visible: Send, timeout: 500}}\n"
    comparison = judge(rig, rig.lab.add("pixel6"), steps=steps, after={defect: {"open_chat"}})
    assert (comparison.verdict, failures(comparison)) == ("failed", [("chat", "after", kind)])


def test_each_kind_of_action_reaches_the_app(rig):
    tour = """\
- launchApp: {clearState: true}
- tapOn: Feed
- scrollUntilVisible: {element: Post 20}
- assertNotVisible: Post 1
- openLink: pacegate://chat
- doubleTapOn: {id: draft}
- inputText: "it's $HOME `id`xy"
- eraseText: 2
- inputText: " 5%s"
- hideKeyboard
- hideKeyboard
- longPressOn: Send
- assertVisible: {id: line, text: 'it.s .HOME .id. 5%s'}
- back
- assertVisible: Chats
- pressKey: Home
- killApp
- setAirplaneMode: disabled
- toggleAirplaneMode
- launchApp: {stopApp: false}
- stopApp
- assertNotVisible: Chats
- openLink: {link: "nobody://home", optional: true}
"""
    flows = {"tour.yaml": f"appId: {PACKAGE}\n---\n{tour}"}
    suite = f'rule = "median"\nsetup = "tour.yaml"\n{COLD_START}'
    phone = rig.lab.add("unrooted")
    comparison = rig.judge(phone, suite, flows=flows, tests=False)
    assert (comparison.failures, comparison.verdict) == ((), "unchanged")
    switches = re.findall(r"airplane-mode (\w+)", "\n".join(phone.commands))
    assert switches[:3] == ["disable", "enable", "disable"]
    assert phone.exposed_ports == {9008}
    assert "port 9008" in comparison.model_dump_json()


def test_airplane_mode_knows_which_connections_it_would_cut():
    assert all(map(is_wireless, ["192.168.1.5:5555", "adb-1A2B-x._adb-tls-connect._tcp"]))
    assert not any(map(is_wireless, ["1A2B3C", "emulator-5554", "127.0.0.1:5555"]))


def test_a_timed_step_that_is_skipped_on_after_alone_turns_red(rig):
    steps = f"{OPEN_CHAT}- extendedWaitUntil: {{visible: Send, timeout: 0, optional: true}}\n"
    suite = f'rule = "median"\nrecord = "never"\n{SUITE}'
    comparison = judge(rig, rig.lab.add("pixel6"), suite, steps, after={"fail": {"open_chat"}})
    assert [row.metric for row in comparison.regressions] == ["unfinished_steps"]


def test_a_trace_that_overflowed_gives_no_samples(rig):
    phone = rig.lab.add("pixel6")
    phone.shrink_trace_buffer(50)
    comparison = judge(rig, phone)
    assert comparison.verdict == "inconclusive"
    assert "overflowed the phone's trace buffer" in comparison.sentence


def test_a_phone_lost_mid_journey_is_restored_with_its_own_jar_and_helper_app(rig):
    phone = rig.lab.add("pixel6")
    driven = rig.drive(phone)
    driven.run("echo older >/data/local/tmp/u2.jar")
    phone.leave_helper_app_running()
    found = phone.snapshot()
    phone.inject(PhoneFault.UNPLUG, at_command=2, matching="input swipe")  # The first is untimed.
    with pytest.raises(LabFault, match="not fully restored"):
        judge(rig, phone, steps="- setOrientation: LANDSCAPE_LEFT\n- scroll\n")
    phone.heal()
    assert phone.snapshot()["atrace running"] == "True"
    restore_leftovers(driven, rig.home)
    del found["process com.github.uiautomator"]
    assert phone.snapshot() == found


def test_a_phone_that_refuses_taps_is_the_lab_s_fault(rig):
    with pytest.raises(LabFault, match=r"does not let adb tap .* Xiaomi"):
        judge(rig, rig.lab.add("xiaomi-unrooted"))


def test_a_host_that_lacks_a_secret_refuses_the_job_before_it_uses_the_phone(rig, monkeypatch):
    monkeypatch.setenv("MAESTRO_EMAIL", EMAIL)  # Every project would share an agent's environment.
    phone = rig.lab.add("pixel6")
    with pytest.raises(BadInput, match=r"login\.yaml, line 4: .* Set MAESTRO_EMAIL"):
        judge(rig, phone, f'setup = "login.yaml"\n{SUITE}')
    assert phone.commands == []
