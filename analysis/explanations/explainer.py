"""Explains a comparison from its attempts' evidence. No fault in here ever gets out."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from analysis.blame.contract_check import check_contract
from analysis.blame.contracts import Contract
from analysis.blame.findings import Blame
from analysis.blame.ranking import blame
from analysis.errors import BadInput
from analysis.explanations.blocks import BlockEntry
from analysis.explanations.build_diff import compare_scenario, summarise
from analysis.explanations.evidence import EvidenceFiles, open_evidence
from analysis.explanations.explanation import Explanation, Observed, ScenarioExplanation, Source
from analysis.explanations.observations import Gathered, gather
from analysis.explanations.profiles import blame_methods
from analysis.formats.r8 import mapping
from analysis.reports.wording import trail
from analysis.stats.comparison import Comparison
from analysis.stats.samples import Side
from analysis.stats.sentences import counted
from analysis.traces.identity import NO_RULES, TraceRules
from analysis.traces.spans import Trace
from analysis.traces.threads.app_view import only_starts

logger = logging.getLogger(__name__)

_TIMED_SOURCES = (Source.BACKEND, Source.TELEMETRY, Source.PERFETTO)
_FIRST_FRAME = "timeToInitialDisplay"
"""Macrobenchmark's metric. What the app does later cannot explain it."""
_NO_FILES = EvidenceFiles((), lambda _: b"")
_NO_SPANS = Blame(sentence="No suspect: no timed spans were collected on both sides.")


@dataclass(frozen=True)
class Context:
    """All that bears on an explanation, other than the evidence."""

    rules: TraceRules = NO_RULES
    ignore: Sequence[str] = ()
    mappings: Mapping[Side, mapping.Mapping] = field(default_factory=dict)
    stored_before: Mapping[str, Observed] = field(default_factory=dict)
    """By scenario. It stands in where a scenario was screened, and so has no blocks of before."""
    backend: Sequence[Trace] = ()
    contract: Contract | None = None


@dataclass(frozen=True)
class Explained:
    explanation: Explanation
    observed: Mapping[tuple[Side, str], Observed] = field(default_factory=dict)
    """What this attempt saw of each side, by scenario."""


def explain(evidence: Sequence[Path], comparison: Comparison, context: Context) -> Explained:
    """Explains a comparison from several shards. A damaged one costs only its own scenarios."""
    explainer, damaged = _Explainer(context), []
    try:
        with ExitStack() as stack:
            for path in evidence:
                try:
                    explainer.add(stack.enter_context(open_evidence(path)))
                except BadInput as error:
                    damaged.append(error)
            if damaged and len(damaged) == len(evidence):
                raise damaged[0]
            return explainer.explain(comparison, [_warning("A shard", it) for it in damaged])
    except Exception as error:
        return unexplained(error)


def unexplained(error: Exception) -> Explained:
    return Explained(Explanation(warnings=(_warning("The verdict", error),)))


class _Explainer:
    def __init__(self, context: Context) -> None:
        self._files: dict[str, EvidenceFiles] = {}
        """By scenario."""
        self._context = context
        self._observed: dict[tuple[Side, str], Observed] = {}
        self._blocks: dict[tuple[Side, str], list[BlockEntry]] = defaultdict(list)
        self._unmatched: list[set[tuple[str, ...]]] = []
        """The contract's paths that each checked scenario lacks."""

    def add(self, files: EvidenceFiles) -> None:
        for block in files.blocks():
            self._files[block.scenario] = files
            self._blocks[block.side, block.scenario].append(block)

    def explain(self, comparison: Comparison, warnings: list[str]) -> Explained:
        metrics = comparison.metrics
        red = {m.scenario: m.metric for m in reversed(metrics) if m.is_red}
        scenarios = []
        for name in dict.fromkeys(metric.scenario for metric in metrics):
            try:
                scenarios.append(self._scenario(name, red.get(name)))
            except Exception as error:
                warnings.append(_warning(name, error))
        warnings += self._unused_inputs()
        explanation = Explanation(
            summary=summarise(scenarios), scenarios=tuple(scenarios), warnings=tuple(warnings)
        )
        return Explained(explanation, self._observed)

    def _scenario(self, name: str, red_metric: str | None) -> ScenarioExplanation:
        context, is_red = self._context, red_metric is not None
        is_start = (red_metric or "").startswith(_FIRST_FRAME) or any(
            block.is_start for block in self._blocks[Side.AFTER, name]
        )
        before, after = (self._gather(side, name) for side in Side)
        old = self._observed.get((Side.BEFORE, name)) or context.stored_before.get(name, Observed())
        new = self._observed.get((Side.AFTER, name), Observed())
        found = compare_scenario(name, old, new, context.ignore)
        sides = {Side.BEFORE: before, Side.AFTER: after}
        methods, unread = self._methods(name) if is_red else (None, [])
        failures = dict.fromkeys(before.failures + after.failures + unread)
        return found.model_copy(
            update={
                "methods": methods,
                "blame": self._blame(before, after) if is_red else None,
                "threads": self._threads(before, after, is_start=is_start) if is_red else None,
                "contract": self._check(after),
                "raw_traces": {side: it.raw_trace for side, it in sides.items() if it.raw_trace},
                "failures": (*failures, *found.failures),
            }
        )

    def _gather(self, side: Side, name: str) -> Gathered:
        context, blocks = self._context, self._blocks[side, name]
        files = self._files.get(name, _NO_FILES)
        gathered = gather(files, blocks, context.mappings.get(side), context.backend)
        if blocks:
            self._observed[side, name] = gathered.observed(context.rules)
        return gathered

    def _blame(self, before: Gathered, after: Gathered) -> Blame:
        if (source := _timed_source(before, after)) is None:
            return _NO_SPANS
        return blame(before.iterations[source], after.iterations[source], self._context.rules)

    def _threads(self, before: Gathered, after: Gathered, *, is_start: bool) -> Blame | None:
        if _timed_source(before, after) is not Source.PERFETTO:
            return None
        old, new = (
            [only_starts(view) if is_start else view for view in side.app_views]
            for side in (before, after)
        )
        return blame(old, new, self._context.rules)

    def _methods(self, name: str) -> tuple[Blame | None, list[str]]:
        blocks = {side: self._blocks[side, name] for side in Side}
        return blame_methods(self._files.get(name, _NO_FILES), blocks, self._context.mappings)

    def _check(self, after: Gathered) -> Blame | None:
        """Checks after against the contract. None where it says nothing of this scenario."""
        source, context = _timed_source(after), self._context
        if context.contract is None or source is None:
            return None
        found = check_contract(context.contract, after.iterations[source], context.rules)
        self._unmatched.append(set(found.unmatched.expected))
        held = (p.measured and (p.expected or p.budget_ms is not None) for p in found.paths)
        return found if any(held) else None

    def _unused_inputs(self) -> Iterator[str]:
        """Warns of inputs that matched nothing, which must not pass for showing no change."""
        if self._unmatched and (paths := set.intersection(*self._unmatched)):
            yield (
                f"The contract names {counted(len(paths), 'path')} that no scenario has, such as "
                f"{trail(min(paths))}. If the code was renamed, store a new contract."
            )
        is_joined = any(seen.has(Source.BACKEND) for seen in self._observed.values())
        if self._context.backend and not is_joined:
            yield (
                "No backend trace has the id of a measured iteration, so none was joined. "
                "Send the correlation id as the trace id."
            )


def _timed_source(*sides: Gathered) -> Source | None:
    shared = (it for it in _TIMED_SOURCES if all(it in side.iterations for side in sides))
    return next(shared, None)


def _warning(subject: str, error: Exception) -> str:
    if isinstance(error, BadInput):
        return f"{subject} could not be explained. {error}"
    logger.error("Could not explain %s", subject, exc_info=error)
    return f"{subject} could not be explained, through a fault in Pacegate: {error!r}"
