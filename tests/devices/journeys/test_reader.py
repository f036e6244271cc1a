import pytest

from analysis.errors import BadInput
from devices.journeys.files import files_in, files_in_folder
from devices.journeys.reader import read_flow
from tests.devices.journeys.screens import HEADER, flow_of, rows, run


def test_what_yaml_could_take_for_a_boolean_or_a_number_stays_text():
    values = ["No", "on", "007", "1.10", "12:30", "2024-01-02", "true"]
    flow = "".join(f"- inputText: {it}\n" for it in values)
    assert run(flow).typed == values


def test_anchors_and_merges_are_expanded():
    flow = "- tapOn: &a {text: A, repeat: 2}\n- tapOn: *a\n- tapOn: {<<: *a, repeat: 1}"
    assert len(run(flow, rows("A")).calls) == 5


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("cp1252"),
        lambda text: ("# A comment\n---\n" + text.replace(": ", ":\t") + "\t\n---\n").encode(),
    ],
)
def test_a_flow_reads_the_same_however_it_was_saved(tmp_path, save):
    text = HEADER + "- tapOn: Café\n- back"
    (tmp_path / "a.yaml").write_bytes(save(text))
    flow, files = read_flow("a.yaml", files_in_folder(tmp_path))
    assert [step.name for step in flow.walk()] == ["tapOn Café", "back"]
    assert files.digest == read_flow("a.yaml", files_in({"a.yaml": text}))[1].digest


@pytest.mark.parametrize(
    ("written", "command", "line", "reason"),
    [
        ("runScript: ../a.js", "runScript", 4, "outside the suite"),
        ("evalScript: ${http.get('x')}", "evalScript", 4, "`http.get`"),
        ("setLocation: {latitude: 1}", "setLocation", 4, "would change the phone"),
        ("tapon: A", "tapon", 4, "Did you mean `tapOn`?"),
        ("inputText hunter2", "inputText", 4, "needs a colon"),
        ("tapOn:\n    text: A\n    css: b", "tapOn", 6, "the key `css`"),
        ("tapOn:\n    below: {text: A, near: B}", "tapOn", 5, "the key `near`"),
        ("tapOn: A\n  optional: true", "tapOn", 4, "`optional` beside it"),
        ("tapOn: {text: A, optional: maybe}", "tapOn", 4, "true or false"),
        ("tapOn: #1", "tapOn", 4, "names no element"),
        ("back: 2", "back", 4, "takes no single value"),
        ("pressKey: Any", "pressKey", 4, "needs one of these"),
        ("swipe: {start: '1,2'}", "swipe", 4, "both `start` and `end`"),
        ("repeat: {commands: [back]}", "repeat", 4, "would never end"),
        ("runFlow: {when: {shown: A}, commands: []}", "runFlow", 4, "the key `shown`"),
        ("runFlow: gone.yaml", "runFlow", 4, "gone.yaml"),
        ("runFlow: ./flow.yaml", "runFlow", 4, "from within itself"),
        ("runFlow: a/../../b.yaml", "runFlow", 4, "outside the suite's folder"),
        ("retry: {file: /etc/b.yaml}", "retry", 4, "outside the suite's folder"),
    ],
)
def test_what_cannot_be_run_is_listed_with_its_line(written, command, line, reason):
    (found,) = flow_of(f"- back\n- {written}\n- back").unsupported
    assert (found.command, found.source.line) == (command, line)
    assert reason in found.reason
    assert "hunter2" not in str(found)


def test_what_only_ios_runs_need_not_be_supported():
    assert not flow_of("- runFlow: {when: {platform: iOS}, file: gone.yaml}").unsupported


def test_a_link_cannot_lead_out_of_the_folder(tmp_path):
    (tmp_path / "outside.yaml").write_text(HEADER + "- back")
    folder = tmp_path / "suite"
    folder.mkdir()
    (folder / "a.yaml").write_text(HEADER + "- runFlow: up/outside.yaml")
    (folder / "up").symlink_to(tmp_path)
    flow, files = read_flow("a.yaml", files_in_folder(folder))
    assert "a link that leaves the suite's folder" in flow.unsupported[0].reason
    assert list(files.texts) == ["a.yaml"]


ALIASES = "- &a0 [x]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: a flow is `appId"),
        ("- back", "line 1: a flow is `appId"),
        (HEADER + "- back\n---\n- back", "line 5: a flow is `appId"),
        (HEADER + "- inputText: 'hunter2\n", "line 3: not valid YAML"),
        (HEADER + "- inputText: *hunter2", "line 3: an alias has no anchor"),
        (HEADER + "- inputText: !hunter2", "line 3: YAML reads ! as a tag"),
        (HEADER + "- &a [*a]", "line 3: an alias has no anchor"),
        (HEADER + "[" * 100, "nested over 64 deep"),
        (HEADER + ALIASES, "over 50,000 values"),
        (HEADER + "#" * 2**20, "1,048,576 characters"),
    ],
    ids=range(10),
)
def test_a_file_that_is_no_flow_is_refused_without_quoting_it(text, message):
    with pytest.raises(BadInput, match=message) as refused:
        read_flow("a.yaml", files_in({"a.yaml": text}))
    assert "hunter2" not in str(refused.value)


def test_sub_flows_cannot_multiply_without_limit():
    files = {f"f{n}": f"- runFlow: f{n + 1}.yaml\n" * 9 for n in range(9)}
    with pytest.raises(BadInput, match="over 50,000 values"):
        flow_of("- runFlow: f0.yaml", **files, f9="- evalScript: [" + "1," * 999 + "]")


def test_a_name_holds_nothing_that_is_typed_and_no_links_path():
    flow = flow_of("- inputText: hunter2\n- openLink: https://me:hunter2@a.b/hunter2?hunter2")
    assert [step.name for step in flow.walk()] == ["inputText", "openLink https://a.b"]
    assert "hunter2" not in repr(flow)


def test_a_variable_is_needed_unless_the_flow_sets_it_tests_it_or_has_a_default():
    flow = flow_of("""appId: ${APP}
env: {OWN: a, PASSED: '${FROM_HOST}'}
---
- inputText: ${OWN} ${PASSED} ${DEFAULTED || 'a'} ${'a' + NEEDED} ${APP} ${output.a}
- runFlow: {when: {true: '${TESTED}'}, commands: [{inputText: '${TESTED}'}]}
""")
    assert {name: at.line for name, at in flow.variables.items()} == {"FROM_HOST": 2, "NEEDED": 4}


def test_no_step_is_named_after_a_password_that_the_flow_holds():
    flow = """\
- tapOn: {id: password_field}
- eraseText
- inputText: hunter2
- assertVisible: hunter2
- tapOn: Search
- inputText: lunch
- runFlow: {env: {API_TOKEN: hunter3}, commands: [tapOn: Copy hunter3, tapOn: lunch]}
"""
    names = [step.name for step in flow_of(flow).walk()]
    assert (names[3], names[-2:]) == ("assertVisible ***", ["tapOn Copy ***", "tapOn lunch"])
