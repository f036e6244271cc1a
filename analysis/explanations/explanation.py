"""What changed between two sides, and why, as it is stored and served."""

from enum import StrEnum

from analysis.behaviour.calls import BehaviourLog
from analysis.behaviour.diff import BehaviourDiff, FunctionDiff
from analysis.blame.findings import Blame
from analysis.stats.comparison import Comparison, Verdict
from analysis.stats.samples import Side
from analysis.traces.diff.changes import TraceDiff, TraceSummary
from analysis.traces.flows import Flows
from analysis.values import Value, Versioned


class Source(StrEnum):
    """Where spans came from, the most telling first. Only like is compared with like."""

    BACKEND = "backend"
    """The app's own spans and requests, joined with its backend's traces."""
    TELEMETRY = "telemetry"
    PERFETTO = "perfetto"
    REQUESTS = "requests"
    """No span of the app's: only what it sent to the mock server."""


class Observed(Value):
    """What one build did in one scenario. It can be compared with that of any other build."""

    flows: dict[Source, Flows] = {}
    behaviour: BehaviourLog = BehaviourLog()

    @property
    def best_source(self) -> Source | None:
        return next(filter(self.has, Source), None)

    def has(self, source: Source) -> bool:
        return source in self.flows and bool(self.flows[source].tallies)


class ScenarioExplanation(Value):
    scenario: str
    source: Source | None = None
    traces: TraceDiff | None = None
    behaviour: BehaviourDiff | None = None
    blame: Blame | None = None
    """Of its spans, by the paths that `traces` and `contract` use. Only if it regressed."""
    threads: Blame | None = None
    """Where those are from system traces: their blame with the main thread's waits as causes."""
    methods: Blame | None = None
    """The blame of its simpleperf profiles, if it regressed and both sides have some."""
    contract: Blame | None = None
    """After, checked against the project's contract."""
    raw_traces: dict[Side, str] = {}
    """A Perfetto trace of each side, as a path within the evidence."""
    failures: tuple[str, ...] = ()
    """What could not be collected, or read."""
    drawing: dict[Side, Flows] = {}
    """What the pages draw a change from. Its shape may change between releases."""

    @property
    def deviations(self) -> list[FunctionDiff]:
        functions = self.behaviour.functions if self.behaviour else ()
        return [function for function in functions if function.differences]

    @property
    def trace_blame(self) -> Blame | None:
        """The most telling blame of its traces."""
        return self.threads or self.blame

    @property
    def only_sampling_tells(self) -> bool:
        """Whether the profiles name a suspect, and the traces none."""
        traced = self.trace_blame
        return bool(self.methods and self.methods.suspects and not (traced and traced.suspects))

    @property
    def has_trace_changes(self) -> bool:
        return bool(self.traces and self.traces.changes)

    @property
    def breaks_contract(self) -> bool:
        return bool(self.contract and self.contract.suspects)

    @property
    def has_findings(self) -> bool:
        blamed = self.blame or self.methods
        return bool(blamed or self.has_trace_changes or self.deviations or self.breaks_contract)


class Explanation(Versioned):
    called = "explanation"

    summary: TraceSummary | None = None
    """Of the traces of all scenarios. None if there are none."""
    scenarios: tuple[ScenarioExplanation, ...] = ()
    """Worst first."""
    warnings: tuple[str, ...] = ()
    """Faults in explaining, and what matched nothing."""

    def top_blame(self, comparison: Comparison) -> Blame | None:
        """Returns the blame of a red comparison's worst scenario, if it names a suspect."""
        worst = comparison.metrics[0].scenario if comparison.verdict is Verdict.REGRESSED else None
        entries = (entry for entry in self.scenarios if entry.scenario == worst)
        blames = (blame for entry in entries for blame in (entry.trace_blame, entry.methods))
        return next((blame for blame in blames if blame and blame.suspects), None)
