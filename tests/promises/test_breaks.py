"""Each check fails for a break, and passes for an addition."""

from copy import deepcopy
from functools import reduce
from operator import getitem

import pytest

from tests.promises import breaks
from tests.promises.test_promises import CHECKS, promised

GONE = object()
JOB = "components|schemas|JobFormRequest"
METRIC = "components|schemas|MetricComparison"
POLL = "messages|from_agent|Poll"
ORDERS = "messages|to_agent|Orders"
SUBMIT = "commands|pacegate submit"
TEXT = {"type": "string"}


def found_after(place, value):
    part, *steps, last = place.split("|")
    was = promised("0.1", part)
    now = deepcopy(was)
    holder = reduce(getitem, steps, now)
    if value is GONE:
        holder.pop(last) if isinstance(holder, dict) else holder.remove(last)
    elif last == "+":
        holder.append(value)
    else:
        holder[last] = value
    return " ".join(CHECKS[part](was, now))


@pytest.mark.parametrize(
    ("place", "value", "words"),
    [
        ("openapi|paths|/api/v1/jobs/|post", GONE, "POST /api/v1/jobs/ is gone"),
        ("openapi|paths|/api/v1/jobs/|get|parameters", [], "query cursor is gone"),
        ("openapi|paths|/api/v1/jobs/|post|responses|201", GONE, "201 application/json is gone"),
        (f"openapi|{JOB}|properties|branch", GONE, "branch is gone"),
        (f"openapi|{JOB}|properties|branch|maxLength", 9, "tighter maxLength"),
        (f"openapi|{JOB}|properties|pr", TEXT, "no longer takes integer"),
        (f"openapi|{JOB}|required", ["branch"], "branch is newly required"),
        (f"openapi|{METRIC}|properties|unit", GONE, "metrics[].unit is gone"),
        (f"openapi|{METRIC}|properties|unit|type", ["string", "null"], "may now be null"),
        (f"openapi|{METRIC}|required|metric", GONE, "metric may now be absent"),
        ("routes|/jobs/<int:pk>/", GONE, "is gone"),
        ("variables|PACEGATE_TOKEN", GONE, "PACEGATE_TOKEN is gone"),
        ("migrations|web/migrations/0001_initial.py", "0", "was edited"),
        ("migrations|web/migrations/0001_initial.py", GONE, "is gone"),
        (SUBMIT, GONE, "submit is gone"),
        (f"{SUBMIT}|--wait", GONE, "--wait is gone"),
        (f"{SUBMIT}|--branch|required", True, "newly required"),
        (f"{SUBMIT}|--new", {"type": "str", "required": True}, "newly required"),
        (f"{SUBMIT}|--branch|type", "int", "another type"),
        (f"{SUBMIT}|--allow|repeats", GONE, "another type"),
        (f"{SUBMIT}|--rule|enum|rounds", GONE, "takes only"),
        (f"{SUBMIT}|--pr|minimum", 2, "tighter minimum"),
        ("suite|properties|threshold", GONE, "threshold is gone"),
        (f"{POLL}|required", ["devices"], "newly required"),
        (f"{POLL}|$defs|DeviceReport|properties|serial|pattern", "a", "another pattern"),
        (f"{ORDERS}|$defs|Lease|properties|job|type", "integer", "job may now be integer"),
        (f"{ORDERS}|$defs|Rule|enum|+", "new", "other choices: new"),
    ],
)
def test_a_break_is_named(place, value, words):
    assert words in found_after(place, value)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("openapi|paths|/api/v1/new/", {"get": {"responses": {}}}),
        (f"openapi|{JOB}|properties|new", TEXT),
        (f"openapi|{JOB}|properties|branch|maxLength", 999),
        (f"openapi|{METRIC}|properties|new", TEXT),
        ("routes|+", "/new/"),
        ("variables|+", "PACEGATE_NEW"),
        ("migrations|web/migrations/0002_new.py", "0"),
        (f"{SUBMIT}|--new", {"type": "str"}),
        (f"{SUBMIT}|--project|required", GONE),
        (f"{SUBMIT}|--rule|enum|+", "new"),
        ("suite|properties|new", TEXT),
        (f"{POLL}|properties|new", TEXT),
        (f"{ORDERS}|properties|new", TEXT),
    ],
)
def test_an_addition_is_none(place, value):
    assert found_after(place, value) == ""


@pytest.mark.parametrize(
    ("now", "of_shape", "of_answer"),
    [
        ({"jobs": [{"id": 1, "new": 2}], "new": 3}, [], []),
        ({"jobs": [{"id": 2}]}, [], ["$.jobs[0].id was 1, and is 2"]),
        ({"jobs": []}, [], ["$.jobs was [{'id': 1}], and is []"]),
        ({"jobs": [{"pk": 1}]}, ["$.jobs[].id is gone"], ["$.jobs[0].id is gone"]),
        ({}, ["$.jobs is gone"], ["$.jobs is gone"]),
        (
            {"jobs": [{"id": "1"}]},
            ["$.jobs[].id was number, and is string"],
            ["$.jobs[0].id was 1, and is '1'"],
        ),
    ],
)
def test_a_document_keeps_its_shape_and_a_stored_one_its_values(now, of_shape, of_answer):
    was = {"jobs": [{"id": 1}]}
    assert list(breaks.shape(breaks.shape_of(was), breaks.shape_of(now))) == of_shape
    assert list(breaks.answer(was, now)) == of_answer
