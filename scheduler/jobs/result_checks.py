"""Checks that a result has all of its attempt's scenarios, and none of another shard's."""

from devices.protocol.messages import AttemptResult, Fault
from scheduler.models import Attempt


def checked_for_gaps(attempt: Attempt, result: AttemptResult) -> AttemptResult:
    """A shard that takes the rest gains the new tests that it found. The caller saves that."""
    if result.fault:
        return result
    expected = set(attempt.scenarios)
    failed = {failure.scenario for failure in result.failures}
    measured = {samples.scenario for samples in result.measurements.after}
    failed |= {gap.scenario for gap in result.unjudged} & expected
    # A failure outside the suite's scenarios is its set-up's, which leaves all of them unmeasured.
    missing = set() if failed - expected else expected - failed - measured
    if missing and not _was_guessed(attempt):
        return _refused(result, f"The agent sent no result for {', '.join(sorted(missing))}.")
    if not attempt.only or attempt.confirms_id:
        return result
    unplanned = measured - expected
    extra = unplanned & set(attempt.scenarios_elsewhere) if attempt.takes_the_rest else unplanned
    if extra:
        names = ", ".join(sorted(extra))
        return _refused(result, f"The agent also sent {names}, which another phone measures.")
    if _was_guessed(attempt) and measured:
        attempt.only = [it for it in attempt.only if it in measured | failed] + sorted(unplanned)
    return result


def _was_guessed(attempt: Attempt) -> bool:
    """Its names are those of an earlier job, and the commit may have removed a test."""
    return bool(attempt.only) and not attempt.confirms_id and not attempt.job.work.suite.scenarios


def _refused(result: AttemptResult, message: str) -> AttemptResult:
    """An agent's mistake says nothing of its phone."""
    fault = Fault(owner="lab", message=message, spares_phone=True)
    return result.model_copy(update={"fault": fault})
