"""Decides which work an agent of an earlier release may take, and how to put it to one."""

from analysis.stats.policy import Limits, Rule
from devices.protocol.messages import Work
from devices.suite.build_checks import SideBuilds, is_microbenchmark
from devices.suite.schema import NAME_CHARS, Compilation
from scheduler.models import Job


def least_agent_revision(job: Job) -> int:
    """Returns the oldest revision of the agent that measures a job rightly."""
    scenarios = job.work.suite.scenarios.values()
    runs_tests = not scenarios or any(scenario.test for scenario in scenarios)
    # Up to 0.2, it overrode a benchmark's CompilationMode, and switched its animations off.
    if runs_tests and _after_builds(job).is_macrobenchmark:
        return 1
    if job.work.with_defaults:  # It would measure only the listed scenarios.
        return 1
    return int(any(it.compilation or len(it.test or "") > NAME_CHARS for it in scenarios))


def work_for_older_agent(work: Work, job: Job) -> Work:
    """Spells the default compilation out, and has it measure for as long as today's rule needs."""
    is_micro = is_microbenchmark(_after_builds(job))
    default = Compilation.SPEED if is_micro else Compilation.SPEED_PROFILE
    suite = work.suite.model_copy(update={"compilation": work.suite.compilation or default})
    policy = work.policy
    if policy.rule is Rule.ROUNDS:
        # It stops once a change is just within the threshold, so it is told a much tighter one.
        policy = policy.model_copy(
            update={
                "threshold_pct": policy.threshold_pct / 4,
                "scenarios": _tighter(policy.scenarios),
                "metrics": {name: _tighter(it) for name, it in policy.metrics.items()},
            }
        )
    return work.model_copy(update={"suite": suite, "policy": policy})


def _tighter(limits: dict[str, Limits]) -> dict[str, Limits]:
    return {
        name: it.model_copy(update={"threshold_pct": it.threshold_pct and it.threshold_pct / 4})
        for name, it in limits.items()
    }


def _after_builds(job: Job) -> SideBuilds:
    return SideBuilds(app=job.after.apk, tests=job.after_tests.apk if job.after_tests else None)
