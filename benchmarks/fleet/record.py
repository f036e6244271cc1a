"""What a chaos run leaves to be judged. None of it is read through the server's code.

It comes from the proxy, from the phones and the hosts' disks, and from the database by plain SQL,
where triggers of our own have logged each change of a job or an attempt.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

from benchmarks.fleet.stack import Stack

_LOG_CHANGES = """
CREATE TABLE chaos_endings (job bigint);
CREATE TABLE chaos_leases (turn serial, attempt text, device bigint, held boolean);
CREATE FUNCTION chaos_ending() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN INSERT INTO chaos_endings VALUES (NEW.id); RETURN NULL; END';
CREATE FUNCTION chaos_lease() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO chaos_leases (attempt, device, held)
    VALUES (NEW.id, NEW.device_id, NEW.state = 'leased');
    RETURN NULL;
END $$;
CREATE TRIGGER chaos AFTER UPDATE ON scheduler_job FOR EACH ROW WHEN (
    (OLD.state, OLD.comparison_id, OLD.ended_at)
        IS DISTINCT FROM (NEW.state, NEW.comparison_id, NEW.ended_at)
    AND ARRAY[OLD.state, NEW.state]::text[] && '{finished,cancelled}'
) EXECUTE FUNCTION chaos_ending();
CREATE TRIGGER chaos AFTER UPDATE ON scheduler_attempt FOR EACH ROW WHEN (
    (OLD.state, OLD.device_id) IS DISTINCT FROM (NEW.state, NEW.device_id)
    AND 'leased' IN (OLD.state, NEW.state)
) EXECUTE FUNCTION chaos_lease();
"""
_JOBS = """
SELECT j.id, idempotency_key, state, verdict, sentence, j.comparison_id,
    (SELECT count(*) FROM chaos_endings WHERE job = j.id)
FROM scheduler_job j LEFT JOIN analysis_storedcomparison c ON c.id = j.comparison_id
"""
_ATTEMPTS = """
SELECT a.id::text, job_id, state, s.comparison_id
FROM scheduler_attempt a LEFT JOIN analysis_sampleset s ON s.id = a.sample_set_id
"""
_BLOCKS = """
SELECT a.id::text, side, s.name, m.name, round, b.values
FROM analysis_storedsamples b
JOIN analysis_metric m ON m.id = metric_id
JOIN analysis_scenario s ON s.id = scenario_id
LEFT JOIN scheduler_attempt a USING (sample_set_id)
"""


class Commit(NamedTuple):
    """What is true of a job's builds."""

    nature: Literal["harmless", "slow", "crashing"]
    scenarios: tuple[str, ...]


class Block(NamedTuple):
    attempt: str | None
    side: str
    scenario: str
    metric: str
    round: int
    values: tuple[float, ...]


class Upload(NamedTuple):
    attempt: str
    result: dict
    status: int | None
    """None if the server never answered."""

    @property
    def blocks(self) -> list[Block]:
        measured = {} if self.result["fault"] else self.result["measurements"]
        return [
            Block(self.attempt, side, b["scenario"], b["metric"], b["round"], tuple(b["values"]))
            for side in ("before", "after")
            for b in measured.get(side, ())
        ]


class Job(NamedTuple):
    id: int
    key: str
    state: str
    verdict: str | None
    sentence: str | None
    comparison: int | None
    endings: int


class Attempt(NamedTuple):
    id: str
    job: int
    state: str
    judged_in: int | None
    """The comparison that has its samples."""


class LeaseChange(NamedTuple):
    attempt: str
    device: int
    held: bool


@dataclass
class Wire:
    jobs: dict[str, set[int]]
    """The ids with which the server answered each idempotency key."""
    grants: list[str]
    """The attempt of each lease in a poll's reply."""
    uploads: list[Upload]
    statuses: Counter[int | None]


@dataclass
class Record:
    commits: dict[str, Commit]
    """By idempotency key."""
    wire: Wire
    jobs: list[Job]
    comparisons: int
    attempts: list[Attempt]
    blocks: list[Block]
    leases: list[LeaseChange]
    commands: dict[str, list[str]]
    """All that each phone was told."""
    leftovers: list[str]
    """Changes to phones, held locks, journals and unsent results."""
    crashes: list[str]
    """Processes that quit by themselves."""


def log_changes(stack: Stack) -> None:
    stack.ask(_LOG_CHANGES)


def read_tables(stack: Stack) -> dict[str, object]:
    """The fields of a record that come from the database."""
    leases = stack.ask("SELECT attempt, device, held FROM chaos_leases ORDER BY turn")
    return {
        "jobs": [Job(*row) for row in stack.ask(_JOBS)],
        "comparisons": stack.ask("SELECT count(*) FROM analysis_storedcomparison")[0][0],
        "attempts": [Attempt(*row) for row in stack.ask(_ATTEMPTS)],
        "blocks": [Block(*row, tuple(values)) for *row, values in stack.ask(_BLOCKS)],
        "leases": [LeaseChange(*row) for row in leases],
    }
