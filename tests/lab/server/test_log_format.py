import json
import logging

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from analysis.errors import BadInput
from lab.server.log_format import Json, Plain, chosen_format

SECRET = "Zk3-9_aQ7vLw0pXs2TbY8cNdE5uHj1Mr"


def record(text, about=None):
    error = ValueError(text)
    made = logging.LogRecord("web", logging.ERROR, "", 0, "%s", (text,), (ValueError, error, None))
    if about:
        made.about = about
    return made


@given(st.text(), st.booleans())
@example("x\n2026-01-01 00:00:00,000 INFO events: event=ended\r\x1b[2K\u2028\x85", False)
def test_no_text_starts_a_line_of_its_own(text, is_event):
    _, *rest = Plain().format(record(text, is_event and {"device": text})).splitlines()
    assert rest
    assert all(line.startswith("    ") and line.isprintable() for line in rest)


def test_no_text_adds_a_field():
    line = Plain().format(record('" job=2', {"job": 1, "device": "A job=3"})).splitlines()[0]
    assert line.endswith(r'job=1 device="A job=3" message="\" job=2"')


def test_json_is_one_object_on_one_line():
    (line,) = Json().format(record("a\nb", {"job": 7, "device": "bench/A"})).splitlines()
    expected = {"level": "error", "job": 7, "device": "bench/A", "message": "a\nb"}
    assert expected.items() <= json.loads(line).items()
    assert json.loads(line)["traceback"] == "ValueError: a\nb"


@pytest.mark.parametrize("formatter", [Plain, Json])
@pytest.mark.parametrize(
    "text",
    [
        f"Internal Server Error: /login/{SECRET}/",
        f"GET /oidc/callback/?state=1&code={SECRET}",
        f"Cannot connect to redis://:{SECRET}@redis:6379/0",
        f"Authorization: Bearer {SECRET}",
        f"No such token: pg_{SECRET}{SECRET[:11]}",
    ],
)
def test_secrets_stay_out(formatter, text):
    line = formatter().format(record(text, {"path": text}))
    assert SECRET not in line
    assert line.count("[secret]") == 3


def test_an_unknown_format_is_named(monkeypatch):
    monkeypatch.setenv("PACEGATE_LOG_FORMAT", "xml")
    with pytest.raises(BadInput, match="PACEGATE_LOG_FORMAT is 'xml'"):
        chosen_format()
