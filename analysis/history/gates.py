"""Which series may block a commit: an admin's override, else the suite, else the standing."""

from dataclasses import dataclass
from datetime import datetime

from django.db import transaction

from analysis.errors import BadInput
from analysis.models import Override, Project, Series
from analysis.stats.admission import CANDIDACY, Standing, gate_for
from analysis.stats.policy import Direction, Gate, Policy


@dataclass(frozen=True)
class Ruling:
    """Whether a series can block a commit under the suite that it was last measured with."""

    blocks: bool
    reason: str
    by_standing: bool = False


def with_gates(policy: Policy, project: Project, pool: str) -> Policy:
    """A suite's policy, with what history and admins say of each metric in this pool."""
    known = Series.objects.filter(metric__scenario__project=project, pool=pool)
    known = known.select_related("metric__scenario", "override").defer("blocks")
    # Of a metric that changed its unit, the series that was measured last counts.
    latest = {(s.metric.scenario.name, s.metric.name): s for s in known.order_by("measured_at")}
    gates: dict[str, dict[str, Gate]] = {}
    for (scenario, metric), series in latest.items():
        if gate := _gate(series):
            gates.setdefault(scenario, {})[metric] = gate
    return policy.model_copy(update={"gates": gates})


def _gate(series: Series) -> Gate | None:
    if override := series.override:
        reason = f"{override.by} overrode its state: {override.reason}"
        return Gate(blocks=override.gate, reason=reason, overrides_suite=True)
    return gate_for(Standing(series.standing))


def gate_today(series: Series) -> Ruling:
    if series.direction == Direction.NONE:
        return Ruling(False, "Neither direction is better.")
    if series.override:
        return Ruling(series.override.gate, f"{series.override.by} overrode its state.")
    if series.explains:
        return Ruling(False, "It only explains a change.")
    if series.suite_gate is not None:
        return Ruling(series.suite_gate, f"The suite says gate = {str(series.suite_gate).lower()}.")
    gate = gate_for(Standing(series.standing)) or Gate(blocks=False, reason=CANDIDACY)
    reason = gate.reason or "it has proved steady"
    return Ruling(gate.blocks, f"{reason[0].upper()}{reason[1:]}.", by_standing=True)


@transaction.atomic
def set_override(series: Series, gate: bool, reason: str, by: str, now: datetime) -> None:
    if not reason.strip():
        raise BadInput("An override needs a reason. Say why, for whoever meets it later.")
    remove_override(series, by, now)
    override = series.overrides.create(gate=gate, reason=reason.strip(), by=by, at=now)
    Series.objects.filter(pk=series.pk).update(override=override)


@transaction.atomic
def remove_override(series: Series, by: str, now: datetime) -> None:
    Series.objects.filter(pk=series.pk).update(override=None)
    Override.objects.filter(series=series, removed_at=None).update(removed_by=by, removed_at=now)
