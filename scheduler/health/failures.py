"""Decides which lab faults are a phone's own, and not the doing of the job that it was given."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from devices.inventory.problems import HealthProblem
from scheduler.health.diagnosis import Diagnosis

_LATEST = 10
_SEVERAL_JOBS = 3
_FINE_FAULT_SHARE = 0.2


@dataclass(frozen=True)
class PastAttempt:
    """An attempt that was measured, or that met a lab fault."""

    phone: int
    job: int
    shard: int
    fault: str
    at: datetime


@dataclass(frozen=True)
class FaultRecord:
    attempts: int
    own_faults: tuple[PastAttempt, ...]
    """The newest first."""

    @property
    def failure_rate_pct(self) -> float:
        return 100 * len(self.own_faults) / self.attempts


def records(pool: Sequence[PastAttempt]) -> dict[int, FaultRecord]:
    """Returns each phone's record over its latest attempts."""
    by_phone: dict[int, list[PastAttempt]] = defaultdict(list)
    by_job: dict[int, list[PastAttempt]] = defaultdict(list)
    for turn in sorted(pool, key=lambda turn: turn.at, reverse=True):
        by_job[turn.job].append(turn)
        if len(by_phone[turn.phone]) < _LATEST:
            by_phone[turn.phone].append(turn)
    recent = [turn for turns in by_phone.values() for turn in turns]
    return {
        phone: FaultRecord(len(turns), _own_faults(turns, by_job, recent))
        for phone, turns in by_phone.items()
    }


def diagnose_failures(record: FaultRecord) -> Diagnosis | None:
    if len({turn.job for turn in record.own_faults}) < _SEVERAL_JOBS:
        return None
    reason = (
        f"{len(record.own_faults)} of its last {record.attempts} attempts ended in faults that "
        "other phones did not have. Try another cable or hub port, reboot it, and run "
        "`pacegate device doctor` on its host."
    )
    return Diagnosis(HealthProblem.FAILING, reason, last_fault=record.own_faults[0].fault)


def _own_faults(
    turns: Sequence[PastAttempt],
    by_job: dict[int, list[PastAttempt]],
    recent: Sequence[PastAttempt],
) -> tuple[PastAttempt, ...]:
    faults = [turn for turn in turns if turn.fault]
    elsewhere = {f: [turn for turn in by_job[f.job] if turn.phone != f.phone] for f in faults}
    own = {fault for fault in faults if _then_succeeded(fault, elsewhere[fault])}
    here_only = [fault for fault in faults if not any(turn.fault for turn in elsewhere[fault])]
    if len({fault.job for fault in here_only}) >= _SEVERAL_JOBS and _pool_does_fine(
        here_only[-1], recent
    ):
        own.update(here_only)
    return tuple(fault for fault in faults if fault in own)


def _then_succeeded(fault: PastAttempt, elsewhere: Sequence[PastAttempt]) -> bool:
    return any(it.shard == fault.shard and it.at >= fault.at and not it.fault for it in elsewhere)


def _pool_does_fine(first_fault: PastAttempt, recent: Sequence[PastAttempt]) -> bool:
    others = [it for it in recent if it.phone != first_fault.phone and it.at >= first_fault.at]
    faults = sum(bool(turn.fault) for turn in others)
    return len(others) >= _SEVERAL_JOBS and faults <= _FINE_FAULT_SHARE * len(others)
