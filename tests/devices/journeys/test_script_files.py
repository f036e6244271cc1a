import pytest

from devices.journeys.driver import FlowFailed
from devices.journeys.files import files_in
from devices.journeys.reader import read_flow
from tests.devices.journeys.screens import HEADER, flow_of, run

RUN = "- runScript: script.js\n"
SCRIPT = """\
// It's a page object: https://example.com
const host = 'https://example.com' /* no semicolon */
let count = 1
++count
output.page = {
    links: [`${host}/${ROOM}`, "b",],
    count: count
        + 1,
}
if (ROOM == 'a') output.kind = 'first'
else if (ROOM == 'b') { output.kind = 'second' } else {
    throw new Error('No room for hunter2: ' + ROOM);
}
"""


def test_a_script_sets_output_and_keeps_its_own_variables():
    flow = """\
- runScript: {file: script.js, env: {ROOM: b}}
- runScript: {file: script.js, env: {ROOM: c}, when: {true: "${output.page.count == 1}"}}
- inputText: ${output.page.links[0]} ${output.page.count} ${output.kind} ${typeof host}
"""
    assert run(flow, script=SCRIPT).typed == ["https://example.com/b 3 second undefined"]
    assert list(flow_of(RUN + "- inputText: ${count}", script=SCRIPT).variables) == [
        "ROOM",
        "count",
    ]


def test_a_script_that_throws_fails_its_step_with_the_line():
    with pytest.raises(FlowFailed, match=r"runScript script\.js.* an error on line 12\.$"):
        run(RUN, script=SCRIPT, env={"ROOM": "c"})


@pytest.mark.parametrize(
    "statement",
    [
        "const reply = http.get('hunter2')",
        "function login() { return 'hunter2' }",
        "for (;;) {}",
        "output.a = `${login('hunter2')}`",
        "if (true) { let a = 2 }",
        "if (true) { output.a = 'hunter2'",
        "output.a = 'hunter2' output.b = 2",
        "output.a = 1" + " + 1" * 900,
    ],
)
def test_any_other_script_is_refused_with_its_line(statement):
    (problem,) = flow_of(RUN, script=f"let a = 1\n{statement}").unsupported
    assert "needs JavaScript" in problem.reason
    assert "script.js, line 2" in problem.reason
    assert "hunter2" not in problem.reason


def test_a_script_travels_with_its_flow_and_is_part_of_its_digest():
    def files(script):
        return read_flow("a.yaml", files_in({"a.yaml": HEADER + RUN, "script.js": script}))[1]

    first = files("output.a = 1")
    assert set(first.texts) == {"a.yaml", "script.js"}
    assert files("// A comment\r\noutput.a = 1\r\n").digest == first.digest
    assert files("output.a = 2").digest != first.digest
