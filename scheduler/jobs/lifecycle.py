"""Decides what happens next to a job. Pure: `advance.py` carries each step out.

    measuring --the lab's fault--> RETRY, while tries are left --> measuring
        |      --the job's fault--> CANCEL_SHARDS
        v all attempts have ended
    EXPLAIN --> JUDGE --red--> CONFIRM, if a second phone is free --> measuring
                  |              |
                  v              v the explanation is ready
                      FINALIZE

A job may first wait for its base, until `bases/waiting.py` queues it. One that needs no phone goes
straight to PASS, and any open job can be cancelled.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from analysis.stats.comparison import Comparison, Verdict


class JobStep(Enum):
    WAIT = auto()
    RETRY = auto()
    CANCEL_SHARDS = auto()
    PASS = auto()
    EXPLAIN = auto()
    JUDGE = auto()
    CONFIRM = auto()
    FINALIZE = auto()


@dataclass(frozen=True)
class JobState:
    is_open: bool = True
    awaits_base: bool = False
    needs_phone: bool = True
    is_bisection_step: bool = False
    is_measuring: bool = False
    """Whether an attempt waits for a phone or has one."""
    fault: Literal["lab", "job"] | None = None
    """Whose fault is ending an attempt at this moment."""
    tries_left: int = 0
    explanation: Literal["unasked", "pending", "settled"] = "unasked"
    comparison: Comparison | None = None
    """The first phones', once they are judged."""
    sought_second_phone: bool = False

    @property
    def needs_confirmation(self) -> bool:
        """Whether it is red. A bisection confirms its own findings."""
        is_red = self.comparison is not None and self.comparison.verdict is Verdict.REGRESSED
        return is_red and not self.is_bisection_step


def next_step(job: JobState) -> JobStep:
    # After a second phone's fault there is a verdict already, and people are waiting for it.
    if job.fault == "job" and not job.sought_second_phone:
        return JobStep.CANCEL_SHARDS
    if job.fault == "lab" and not job.sought_second_phone and job.tries_left > 0:
        return JobStep.RETRY
    if job.fault or job.awaits_base or job.is_measuring or not job.is_open:
        return JobStep.WAIT
    if not job.needs_phone:
        return JobStep.PASS
    if job.explanation == "unasked":
        return JobStep.EXPLAIN
    if job.comparison is None:
        return JobStep.JUDGE
    if job.needs_confirmation and not job.sought_second_phone:
        return JobStep.CONFIRM
    # The verdict may depend on the explanation.
    return JobStep.WAIT if job.explanation == "pending" else JobStep.FINALIZE
