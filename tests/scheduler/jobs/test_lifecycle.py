from itertools import product

import pytest

from analysis.stats.gate.verdicts import compare
from analysis.stats.policy import Policy
from scheduler.jobs.lifecycle import JobState, JobStep, next_step
from tests.callers import measured

GREEN, RED = (compare(measured(pct).measurements, Policy()) for pct in (0, 25))
SECOND_PHONE = {"sought_second_phone": True}


def judged(comparison, explanation="settled"):
    return {"comparison": comparison, "explanation": explanation}


STEPS = {
    "an attempt is underway": ({"is_measuring": True}, JobStep.WAIT),
    "the lab's fault": ({"fault": "lab", "tries_left": 1}, JobStep.RETRY),
    "the lab's last fault": ({"fault": "lab", "tries_left": 0}, JobStep.WAIT),
    "the job's fault": ({"fault": "job", "tries_left": 1}, JobStep.CANCEL_SHARDS),
    "a second phone's fault": ({"fault": "lab", "tries_left": 1} | SECOND_PHONE, JobStep.WAIT),
    "the job's fault on a second phone": ({"fault": "job"} | SECOND_PHONE, JobStep.WAIT),
    "identical sides": ({"needs_phone": False}, JobStep.PASS),
    "all is measured": ({}, JobStep.EXPLAIN),
    "the explanation is queued": ({"explanation": "pending"}, JobStep.JUDGE),
    "green": (judged(GREEN), JobStep.FINALIZE),
    "green, and unexplained": (judged(GREEN, "pending"), JobStep.WAIT),
    "red": (judged(RED), JobStep.CONFIRM),
    "red, and unexplained": (judged(RED, "pending"), JobStep.CONFIRM),
    "red in a bisection": (judged(RED) | {"is_bisection_step": True}, JobStep.FINALIZE),
    "red, after a second phone": (judged(RED) | SECOND_PHONE, JobStep.FINALIZE),
    "it has ended": (judged(RED) | {"is_open": False}, JobStep.WAIT),
}


@pytest.mark.parametrize(("facts", "step"), STEPS.values(), ids=STEPS)
def test_each_state_has_its_step(facts, step):
    assert next_step(JobState(**facts)) is step


def test_no_job_ends_while_it_is_measured_unjudged_or_unexplained():
    either = (False, True)
    choices = {
        "is_open": either,
        "is_measuring": either,
        "sought_second_phone": either,
        "fault": (None, "lab", "job"),
        "explanation": ("unasked", "pending", "settled"),
        "comparison": (None, GREEN, RED),
    }
    states = (JobState(**dict(zip(choices, it, strict=True))) for it in product(*choices.values()))
    assert [it for it in states if next_step(it) in (JobStep.PASS, JobStep.FINALIZE)] == [
        JobState(**judged(GREEN)),
        JobState(**judged(GREEN) | SECOND_PHONE),
        JobState(**judged(RED) | SECOND_PHONE),
    ]
