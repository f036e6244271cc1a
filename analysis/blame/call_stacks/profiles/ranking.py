"""Blames one side's profiles against another's, and words the result."""

from collections.abc import Iterable, Iterator

from analysis.blame import sentences
from analysis.blame.call_stacks.profiles.activities import Activity
from analysis.blame.call_stacks.profiles.frames import short_name
from analysis.blame.call_stacks.profiles.growth import Growth, GrowthFinder, Method
from analysis.blame.call_stacks.profiles.table import (
    MAIN_THREAD,
    ProfiledSide,
    StackTable,
    join_sides,
)
from analysis.blame.call_stacks.profiles.tree import path_evidence, path_of
from analysis.blame.call_stacks.stacks import Names
from analysis.blame.findings import Blame, Cause, Suspect
from analysis.blame.ranking import (
    AMPLE_ITERATIONS,
    MAX_DRIFT,
    MAX_LEADS,
    explained_pct,
    worst_first,
)
from analysis.stats.yuen import trimmed_means
from analysis.traces.diff.phrases import duration
from analysis.traces.diff.significance import INSTALL_OFFSET, MIN_ITERATIONS
from analysis.traces.threads.activities import ThreadActivity

OUTSIDE_THE_APP = "outside the app's code"

_OBFUSCATED = (
    "Some methods have obfuscated names, so their time went to their callers. Give the build's "
    "mapping.txt, with --before-mapping and --after-mapping."
)
_ON_CPU_ONLY = "Not every profile has waits, so only time on a CPU counts. Use --trace-offcpu."
_THREAD_ACTIVITIES: dict[Activity | None, ThreadActivity] = {
    it: ThreadActivity[it.name] for it in Activity if it.name in ThreadActivity.__members__
}


def blame_profiles(before: ProfiledSide, after: ProfiledSide) -> Blame:
    """Ranks methods by the time that they add to the main thread, and then to other threads."""
    counts = len(before.iterations), len(after.iterations)
    found = Blame(
        sentence="", sampled=True, expected_iterations=counts[0], measured_iterations=counts[1]
    )
    table = join_sides(before, after)
    if not all(counts) or not table.rows:
        lacking = "after" if before.iterations else "before"
        return found.model_copy(update={"sentence": f"No suspect: {lacking} has no samples."})
    finder = GrowthFinder(table)
    drift = finder.drift()
    excused = drift if drift <= MAX_DRIFT else 0
    finder.excuse(excused)
    suspects = _merged(finder.suspects())
    old, new = (it[finder.scenario].sum(axis=0)[None] for it in (table.before_ms, table.after_ms))
    explained = explained_pct(old, new, sum(map(_added_ms, suspects)))
    is_unsolved = not suspects and (min(counts) < AMPLE_ITERATIONS or explained is not None)
    leads = sorted(finder.leads() if is_unsolved else (), key=lambda it: -it.work_ms)[:MAX_LEADS]
    paths = {it.method: path_of(table, it) for it in (*suspects, *leads)}
    evidence = path_evidence(table, paths.values())
    places = {it.path: index for index, it in enumerate(evidence)}

    def named(growths: list[Growth]) -> tuple[Suspect, ...]:
        pairs = ((it, paths[it.method]) for it in growths)
        return worst_first([_suspect(finder, table, it, path, places[path]) for it, path in pairs])

    found = found.model_copy(
        update={
            "suspects": named(suspects),
            "leads": named(leads),
            "expected_ms": round(float(trimmed_means(old).mean[0]), 6),
            "measured_ms": round(float(trimmed_means(new).mean[0]), 6),
            "explained_pct": explained,
            "drift_pct": round(100 * excused, 1) if excused > INSTALL_OFFSET else 0,
            "warnings": tuple(_warnings(before, after, table, drift)),
            "paths": evidence,
        }
    )
    word = sentences.untested if min(counts) < MIN_ITERATIONS else sentences.headline
    return found.model_copy(update={"sentence": word(found)})


def _merged(growths: Iterable[Growth]) -> list[Growth]:
    by_method: dict[Method, Growth] = {}
    for method, rows, work_ms in growths:
        earlier = by_method.get(method, Growth(method, [], 0))
        by_method[method] = Growth(method, earlier.rows + rows, earlier.work_ms + work_ms)
    return list(by_method.values())


def _added_ms(growth: Growth) -> float:
    """A profile does not tell whether the scenario waits for a background thread."""
    return growth.work_ms if growth.method.thread == MAIN_THREAD else 0.0


def _suspect(
    finder: GrowthFinder, table: StackTable, growth: Growth, path: Names, index: int
) -> Suspect:
    activity, rows = finder.main_activity(growth.rows) or (None, growth.rows)
    cause, verb = (
        (activity.cause, f"{activity.verb} for") if activity else (Cause.SELF_TIME, "takes")
    )
    then, now = (
        duration(float(trimmed_means(it[rows].sum(axis=0)[None]).mean[0]))
        for it in (table.before_ms, table.after_ms)
    )
    name, title = growth.method.name, short_name(path[-1])
    within = [n for n, row in enumerate(table.rows) if name in row.methods]
    is_new = bool(name) and not table.before_ms[within].any()
    figures = f"{verb} {now}" if is_new else f"{verb} {now}, not {then}"
    if not name:
        where = f", in {title}" if path[1:] else ""
        sentence = f"the {path[0].removesuffix(' thread')} thread {figures}, {OUTSIDE_THE_APP}"
        sentence += where
    else:
        sentence = f"{title}{' is new, and' if is_new else ''} {figures}"
        sentence += "" if path[0] == MAIN_THREAD else f", on {path[0]}"
    return Suspect(
        path=path,
        cause=Cause.NEW if is_new and cause is Cause.SELF_TIME else cause,
        added_ms=round(_added_ms(growth), 6),
        work_ms=round(growth.work_ms, 6),
        index=index,
        sentence=sentence,
        activity=_THREAD_ACTIVITIES.get(activity) if path[0] == MAIN_THREAD else None,
    )


def _warnings(
    before: ProfiledSide, after: ProfiledSide, table: StackTable, drift: float
) -> Iterator[str]:
    yield from (before.warnings + after.warnings)[:1]
    if table.is_obfuscated:
        yield _OBFUSCATED
    if not (before.has_off_cpu and after.has_off_cpu):
        yield _ON_CPU_ONLY
    if drift > MAX_DRIFT:
        yield sentences.excessive_drift(drift)
