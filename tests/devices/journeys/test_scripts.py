import random
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from devices.journeys.documents import Unreadable
from devices.journeys.driver import ActionFailed
from devices.journeys.scripts.evaluation import FlowVariables
from devices.journeys.scripts.syntax import parse_template

# What a JavaScript engine gives, where N is "5".
RESULTS = {
    "N + 1": "51",
    "N * 2 + 1": "11",
    "10 - 4 - 3": "3",
    "7 / 2": "3.5",
    "-7 % 4": "-3",
    "1 / 0": "Infinity",
    "N == 5": "true",
    "N === 5": "false",
    "'10' < '9'": "true",
    "UNSET == null": "true",
    "UNSET || 'guest'": "guest",
    "'' ?? 'a'": "",
    "!N && 1": "false",
    "typeof UNSET === 'undefined' ? 'a' : 'b'": "a",
    "output.a = {b: [1, 'x']}; output.a.b[1]": "x",
    "output.none?.b": "undefined",
    "var a = 1; a += 2; a": "3",
    "parseInt('12px') + Number(N)": "17",
    "Math.round(-2.5)": "-2",
    "Math.floor(Math.random() * 1)": "0",
    "(255.5).toString(16)": "ff.8",
    "Date.now().toString().slice(-4).length": "4",
    "new Date().getTime() > 0": "true",
    "' a,b '.trim().toUpperCase().split(',').join('-')": "A-B",
    "N.repeat(3)": "555",
    "N.padStart(3, '0').substring(1)": "05",
    "'it\\'s \\u00e9'": "it's é",
}


def evaluate(script):
    return FlowVariables({"N": "5"}.get, random.Random(0)).lenient_text(f"${{{script}}}")


def test_expressions_give_what_javascript_does():
    assert {script: evaluate(script) for script in RESULTS} == RESULTS


@pytest.mark.parametrize(
    "script",
    [
        "http.get('https://example.com/hunter2')",
        "output.login('hunter2')",
        "faker.name().firstName()",
        "java.lang.Runtime",
        "eval('hunter2')",
        "N.replace(/a/, '')",
        "while (true) {}",
        "(() => 1)()",
        "'hunter2' 1",
        "(" * 240,
        "1 + " * 200 + "1",
    ],
)
def test_other_javascript_is_refused_without_quoting_its_texts(script):
    with pytest.raises(Unreadable) as refused:
        parse_template(f"${{{script}}}")
    assert "needs JavaScript" in refused.value.reason
    assert "hunter2" not in refused.value.reason


@pytest.mark.parametrize(
    "script",
    ["'a'.padStart(1e12)", "a = 'ab';" + "a += a;" * 40, "a = [];" + "a = [a,a,a];" * 20 + "a"],
)
def test_a_script_cannot_fill_the_memory(script):
    with pytest.raises(ActionFailed, match="too large"):
        evaluate(script)


WORDS = "N 0 1e308 'a' null output [ ] ( ) { } , : ; ? = + - / % ++ . .length Math.max( parseInt("
METHODS = " .slice( .toString( .toFixed( .split( .join( .replace( .padStart( .includes("


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from((WORDS + METHODS).split()), max_size=6))
def test_any_script_is_evaluated_or_fails_cleanly(words):
    with suppress(Unreadable, ActionFailed):
        assert isinstance(evaluate("N " + " ".join(words) + ")"), str)
    with suppress(Unreadable, ActionFailed):
        assert isinstance(evaluate(" ".join(words)), str)
