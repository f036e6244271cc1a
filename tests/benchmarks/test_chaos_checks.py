"""Each check of the chaos run passes a sound record, and fails a spoilt one."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import pytest

from benchmarks.fleet import checks
from benchmarks.fleet.checks import BORROW, GIVE_BACK
from benchmarks.fleet.rack import Rack
from benchmarks.fleet.record import Attempt, Commit, Job, LeaseChange, Record, Upload, Wire
from devices.android.session import phone_session
from tests.callers import measured
from tests.rig import Rig

UPLOAD = Upload("second", measured().model_dump(mode="json"), 200)
JOB = Job(1, "key", "finished", "unchanged", "No change.", comparison=7, endings=1)
LOST, MEASURED = Attempt("first", 1, "expired", None), Attempt("second", 1, "measured", 7)
LEASES = [LeaseChange(name, 1, held) for name in ("first", "second") for held in (True, False)]
WIRE = Wire(
    jobs={"key": {1}},
    grants=["first", "second"],
    uploads=[
        UPLOAD._replace(attempt="first", status=410),
        UPLOAD._replace(status=None),
        UPLOAD,
        UPLOAD,
    ],
    statuses=Counter({200: 9, 503: 1, None: 1}),
)
SOUND = Record(
    commits={"key": Commit("harmless", ("open_chat",))},
    wire=WIRE,
    jobs=[JOB],
    comparisons=1,
    attempts=[LOST, MEASURED],
    blocks=UPLOAD.blocks,
    leases=LEASES,
    commands={"A": [BORROW, "id", GIVE_BACK, GIVE_BACK, BORROW, GIVE_BACK]},
    leftovers=[],
    crashes=[],
)


def job(**changes):
    return {"jobs": [JOB._replace(**changes)]}


def wire(**changes):
    return {"wire": replace(WIRE, **changes)}


def commit(nature, scenarios=("open_chat",)):
    return {"commits": {"key": Commit(nature, scenarios)}}


SPOILT = {
    checks.jobs_end_once: {
        "is running": job(state="running", verdict=None),
        "ended 2 times": job(endings=2),
        "stored as []": {"jobs": []},
        "stored as [1, 2]": {"jobs": [JOB, JOB._replace(id=2)]},
        "accepted as [1, 2]": wire(jobs={"key": {1, 2}}),
        "with 2 comparisons": {"comparisons": 2},
    },
    checks.samples_are_kept_once: {
        "1 blocks of attempt second were lost": {"blocks": UPLOAD.blocks[1:]},
        "second were lost": {"blocks": [it._replace(values=(1,)) for it in UPLOAD.blocks]},
        "second are doubled": {"blocks": UPLOAD.blocks * 2},
        "first are doubled or unsent": {"blocks": UPLOAD.blocks + WIRE.uploads[0].blocks},
        "no part in": {"attempts": [MEASURED._replace(judged_in=None)]},
        "was refused": wire(uploads=[UPLOAD, UPLOAD._replace(status=410)]),
    },
    checks.phones_are_leased_once: {
        "while first held it": {"leases": sorted(LEASES, key=lambda it: not it.held)},
        "handed out 2 times": wire(grants=["first", "first"]),
        "within the first": {"commands": {"A": [BORROW, "id", BORROW, GIVE_BACK]}},
    },
    checks.phones_are_given_back: {
        "left changed": {"leftovers": ["A is left changed."]},
        "still leased": {"attempts": [LOST._replace(state="leased")]},
    },
    checks.verdicts_are_true: {
        "harmless commit, is regressed": job(verdict="regressed"),
        "harmless commit, is failed": job(verdict="failed"),
        "harmless commit, is inconclusive": job(verdict="inconclusive"),
        "slow commit, is unchanged": commit("slow"),
        "crashing commit, is unchanged": commit("crashing"),
        "no phone measured search": commit("harmless", ("open_chat", "search")),
        "no phone measured open_chat": wire(uploads=WIRE.uploads[:2]),
    },
    checks.nothing_crashes: {
        "beat quit": {"crashes": ["beat quit"]},
        "answered 500": wire(statuses=Counter({500: 1})),
    },
}


def test_retries_repeats_and_a_job_that_used_up_its_tries_break_no_check():
    gave_up = replace(SOUND, **job(verdict="inconclusive"), attempts=[LOST] * checks.TRIES)
    for record in (SOUND, gave_up):
        assert not any(checks.breaches(record).values())


@pytest.mark.parametrize(
    ("check", "words"),
    [(check, words) for check in checks.CHECKS.values() for words in SPOILT[check]],
)
def test_each_check_can_fail(check, words):
    assert words in " ".join(check(replace(SOUND, **SPOILT[check][words])))


def test_a_rack_sees_a_phone_that_is_not_given_back(adb_program, tmp_path):
    with ExitStack() as exits:
        rack = Rack(SimpleNamespace(folder=tmp_path, exits=exits), "host", phones=1, seed=1)
        with phone_session(Rig(rack.lab, tmp_path).drive(rack.phones[0]), rack.home):
            assert rack.borrowed_phones() == rack.phones
            found = " ".join(rack.leftovers())
        for words in ("left changed: /data/local/tmp", ".lock is still held", "loan.json is left"):
            assert words in found
        assert not rack.borrowed_phones()
        assert not list(rack.leftovers())
