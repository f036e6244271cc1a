import pytest

from devices.journeys.driver import FlowFailed
from devices.journeys.secrets import SecretRedactor, secrets_in
from tests.devices.journeys.screens import APP, ScriptedDriver, node, rows, run

ALLOW_ALL = ("set_permissions", APP, {"all": True})


@pytest.mark.parametrize(
    ("command", "calls"),
    [
        ("launchApp", [ALLOW_ALL, ("stop", APP), ("launch", APP, {})]),
        (
            "launchApp: {clearState: true, stopApp: false, arguments: {a: 3, b: '3', c: true}}",
            [("clear", APP), ALLOW_ALL, ("launch", APP, {"a": 3, "b": "3", "c": True})],
        ),
        ("launchApp: com.other", [("stop", "com.other"), ("launch", "com.other", {})]),
        (
            "setPermissions: {permissions: {camera: allow, photos: allow, all: deny}}",
            [("set_permissions", APP, {"all": False, "android.permission.CAMERA": True})],
        ),
        ("stopApp", [("stop", APP)]),
        ("killApp", [("kill", APP)]),
        ("clearState", [("clear", APP)]),
        ("tapOn: two", [("tap", 500, 150)]),
        ("tapOn: {point: '50%, 25%'}", [("tap", 500, 500)]),
        ("tapOn: {text: Two, point: '90%,10%'}", [("tap", 900, 110)]),
        ("tapOn: {text: Two, retryTapIfNoChange: true}", [("tap", 500, 150)] * 2),
        ("tapOn: {text: Two, repeat: 3}", [("tap", 500, 150)] * 3),
        ("doubleTapOn: One", [("tap", 500, 50)] * 2),
        ("longPressOn: One", [("swipe", (500, 50), (500, 50), 3000)]),
        ("scroll", [("swipe", (500, 1000), (500, 200), 400)]),
        ("swipe: {direction: down}", [("swipe", (500, 400), (500, 1800), 400)]),
        ("swipe: {direction: LEFT, from: Two}", [("swipe", (500, 150), (100, 150), 400)]),
        ("swipe: {start: '1, 2', end: '3, 4', duration: 50}", [("swipe", (1, 2), (3, 4), 50)]),
        ("back", [("press_key", 4, 1)]),
        ("pressKey: Volume Up", [("press_key", 24, 1)]),
        ("eraseText", [("press_key", 67, 50)]),
        ("eraseText: 3", [("press_key", 67, 3)]),
        ("hideKeyboard", [("hide_keyboard",)]),
        ("openLink: chat://1", [("open_link", "chat://1", None)]),
        ("openLink: {link: 'https://a.b', autoVerify: true}", [("open_link", "https://a.b", APP)]),
        ("setOrientation: LANDSCAPE_LEFT", [("rotate", 1)]),
        ("copyTextFrom: T.o\n- pasteText", [("type_text", "Two")]),
        ("setClipboard: a\n- inputText: ${maestro.copiedText}b", [("type_text", "ab")]),
        ("takeScreenshot: ../../anywhere", []),
    ],
)
def test_a_command_asks_of_the_phone_what_it_does_in_maestro(command, calls):
    assert run(f"- {command}", rows("One", "Two")).calls == calls


def test_random_inputs_have_their_shape():
    text, number, email = run(
        "- inputRandomText\n- inputRandomNumber: {length: 3}\n- inputRandomEmail"
    ).typed
    assert (len(text), len(number), number.isdigit(), "@" in email) == (8, 3, True, True)


def test_a_step_waits_for_its_element_and_for_it_to_stop_moving():
    def sliding_in(driver):
        driver.time_s += 0.1
        top = int(max(0, 6 - driver.time_s) * 100)
        return node("Chats", at=(0, top, 100, top + 100)) if driver.time_s > 5 else ""

    assert run("- tapOn: Chats", sliding_in).calls == [("tap", 50, 50)]


def test_a_failure_names_the_step_its_line_and_the_nearest_texts():
    driver = ScriptedDriver(rows("Settings", "All chats", "Log out"))
    with pytest.raises(FlowFailed) as failed:
        run("- runFlow: sub.yaml", driver, sub="- back\n- tapOn: Chats\n- back")
    assert str(failed.value).startswith(
        "The step `tapOn Chats` (sub.yaml, line 4) failed: no element matched within 17 s. "
        'The nearest texts on the screen: "All chats", '
    )
    assert [outcome for *_, outcome in driver.steps] == ["done", "failed"]
    assert driver.time_s == pytest.approx(17.5)


def test_optional_steps_share_one_wait_since_the_last_input():
    driver = run("- tapOn: {text: A, optional: true}\n- tapOn: {text: B, optional: true}")
    assert [outcome for *_, outcome in driver.steps] == ["skipped", "skipped"]
    assert driver.time_s == pytest.approx(7)


def test_a_wait_for_an_element_to_go_lasts_until_its_timeout():
    def loading(driver):
        return rows("Loading") if driver.time_s < 30 else ""

    run("- extendedWaitUntil: {notVisible: Loading, timeout: 40000}", loading)
    with pytest.raises(FlowFailed, match="still there after 17 s"):
        run("- assertNotVisible: Loading", loading)


def test_it_scrolls_until_the_whole_element_shows():
    def feed(driver):
        top = 2750 - 800 * len(driver.calls)
        return node("End", at=(0, top, 1000, top + 100))

    swipe = ("swipe", (500, 1000), (500, 200), 601)
    assert run("- scrollUntilVisible: {element: End}", feed).calls == [swipe] * 2
    assert (
        len(run("- scrollUntilVisible: {element: End, visibilityPercentage: 50}", feed).calls) == 1
    )
    with pytest.raises(FlowFailed, match="in 20 s of scrolling"):
        run("- scrollUntilVisible: {element: Nothing}", feed)


@pytest.mark.parametrize(
    ("when", "runs"),
    [
        ("visible: One", True),
        ("visible: Three", False),
        ("notVisible: Three", True),
        ("visible: One, notVisible: One", False),
        ("platform: Android", True),
        ("platform: iOS", False),
        ("true: '${UNSET}'", False),
        ("true: '${1 - 1}'", False),
        ("true: \"${maestro.platform == 'android'}\"", True),
    ],
)
def test_a_condition_decides_whether_a_sub_flow_runs(when, runs):
    driver = run(f"- runFlow: {{when: {{{when}}}, commands: [back]}}", rows("One"))
    assert bool(driver.calls) == runs


def test_repeat_stops_at_its_count_or_its_condition():
    flow = """
- evalScript: ${output.n = 0}
- repeat:
    times: ${MOST}
    while: {true: '${output.n < 3}'}
    commands: [{inputText: '${output.n++}'}]
"""
    assert run(flow, env={"MOST": "9"}).typed == ["0", "1", "2"]
    assert run(flow, env={"MOST": "2"}).typed == ["0", "1"]


def test_retry_runs_again_at_most_three_times():
    flow = "- retry: {maxRetries: 9, commands: [back, {assertVisible: Home}]}"
    assert len(run(flow, lambda it: rows("Home") if len(it.calls) == 2 else "").calls) == 2
    driver = ScriptedDriver()
    with pytest.raises(FlowFailed):
        run(flow, driver)
    assert len(driver.calls) == 4


@pytest.mark.parametrize(("commands", "limit"), [("[]", "10,000 steps"), ("[back]", "600 s")])
def test_an_endless_loop_ends_the_flow_even_if_it_is_optional(commands, limit):
    with pytest.raises(FlowFailed, match=limit):
        run(f"- repeat: {{while: {{true: '1'}}, optional: true, commands: {commands}}}")


def test_the_completion_hook_runs_after_a_failure_and_does_not_hide_it():
    driver = ScriptedDriver()
    header = "appId: a\nonFlowStart: [{inputText: a}]\nonFlowComplete: [{inputText: z}, {tapOn: Z}]"
    with pytest.raises(FlowFailed, match="tapOn A"):
        run(f"{header}\n---\n- tapOn: A\n- inputText: never", driver)
    assert driver.typed == ["a", "z"]


def test_a_sub_flow_has_its_own_variables():
    flow = """
- runFlow: {file: sub.yaml, env: {A: passed, B: passed}}
- inputText: ${A} ${B || 'unset'} \\${A}
"""
    sub = "appId: a\nenv: {B: '${B}+own'}\n---\n- inputText: ${A} ${B}"
    assert run(flow, env={"A": "suite"}, sub=sub).typed == ["passed passed+own", "suite unset ${A}"]


def test_an_app_that_is_a_variable_is_the_one_under_test():
    screen = node(resource_id=f"{APP}:id/send")
    driver = run("appId: ${APP_ID}\n---\n- stopApp\n- tapOn: {id: '${APP_ID}:id/send'}", screen)
    assert driver.calls == [("stop", APP), ("tap", 50, 50)]


@pytest.mark.parametrize(
    "command", ["clearState: b.c", "launchApp: {appId: b.c, clearState: true}"]
)
def test_another_apps_data_is_never_cleared(command):
    driver = ScriptedDriver()
    with pytest.raises(FlowFailed, match=r"would change b\.c"):
        run(f"- {command}", driver)
    assert not driver.calls


def test_only_the_steps_from_the_first_to_the_last_are_timed():
    flow = "- back\n- runFlow: {label: Open, commands: [back, scroll]}\n- back"
    driver = run(flow, timed=("Open", "Open"))
    assert [step[:2] for step in driver.steps] == [
        ("back", False),
        ("back #2", True),
        ("scroll", True),
        ("back #3", False),
    ]


def test_no_failure_shows_a_secret_or_what_was_typed():
    secrets = secrets_in({"MAESTRO_PASSWORD": "p@ss w&rd", "HOME": "/home/me"})
    flow = "- inputText: ${PASSWORD}\n- inputText: literal1\n- assertVisible: ${MAESTRO_PASSWORD}x"
    screen = rows("Wrong: P@SS W&RD", "literal1") + node("unmasked", password="true")
    driver, redactor = ScriptedDriver(screen), SecretRedactor()
    with pytest.raises(FlowFailed) as failed:
        run(flow, driver, secrets=secrets, redactor=redactor)
    assert driver.typed == ["p@ss w&rd", "literal1"]
    assert set(failed.value.nearest) == {"Wrong: ***", "***"}
    assert redactor.hide("a=p%40ss+w%26rd <p@ss w&amp;rd>") == "a=*** <***>"
    with pytest.raises(FlowFailed, match="a variable in it is not set"):
        run("- inputText: ${HOME}", secrets=secrets)


def test_a_description_matches_the_content_description_alone():
    screen = rows("Close") + node(content_desc="Close", at=(0, 200, 100, 300))
    assert run("- tapOn: {description: Close}", screen).calls == [("tap", 50, 250)]


def test_a_swipe_starts_at_its_point_within_the_element():
    driver = run("- swipe: {from: {text: b, point: '90%,10%'}, direction: LEFT}", rows("a", "b"))
    assert driver.calls == [("swipe", (900, 110), (100, 110), 400)]
