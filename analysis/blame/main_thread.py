"""Blames what the main thread waits for, and says whether its own time is work or sleep.

A wait such as a page fault or a class load strikes in many spans, a little in each. So it is
tested with all that a path calls, and named at the deepest path that holds much of its growth.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter

import numpy as np

from analysis.blame import main_thread_sentences as sentences
from analysis.blame.causes import MIN_LEAD_SHARE, Proof, is_clear, level_among
from analysis.blame.findings import ActivityTime, Cause, PathEvidence, Suspect
from analysis.blame.significance import rise
from analysis.blame.time_tables import TimeTable
from analysis.blame.timings import SCENARIO
from analysis.stats.rows import Floats
from analysis.stats.yuen import trimmed_means
from analysis.traces.paths import CallPaths, children_of, depth_first, flow_roots
from analysis.traces.spans import Iteration
from analysis.traces.threads.activities import WAITS, ThreadActivity, TimeUse

MIN_WAIT_SHARE = 0.02
"""Of the scenario. Waits vary more between installs than work does."""
_MIN_PART = 0.3
"""Of a wait's whole growth, for a path to be named in place of its caller."""
_MOST = 0.5
_OWN_TIME = (ThreadActivity.RUNNING, ThreadActivity.SLEEPING, ThreadActivity.NOT_STARTED)
_THREAD_ACTIVITIES = [
    activity for activity in ThreadActivity if activity is not ThreadActivity.AWAITED
]


class MainThread:
    """Both sides' tables, over paths that are all numbered already."""

    def __init__(
        self, paths: CallPaths, before: Sequence[Iteration], after: Sequence[Iteration]
    ) -> None:
        self.before, self.after = self._sides = TimeTable(paths, before), TimeTable(paths, after)
        self._paths = paths
        self._children = children_of(paths.parents)
        used = {path for side in self._sides for path in side.uses_ms}
        self._services = {paths.identities[path].service for path in used}

    def times(self, scenario_ms: float) -> tuple[ActivityTime, ...]:
        """Returns each activity's time, if the trace has the scheduling of one app's thread."""
        if len(self._services) > 1 or not self.after.own_ms[ThreadActivity.RUNNING].any():
            return ()
        old, new = (
            np.array([side.total_ms(activity)[SCENARIO] for activity in _THREAD_ACTIVITIES])
            for side in self._sides
        )
        found = rise(old, new)
        grew = found.p_value <= level_among(new.max(axis=1) > 0)
        grew &= found.shift > MIN_WAIT_SHARE * scenario_ms
        means = (trimmed_means(side).mean.round(6).tolist() for side in (old, new))
        return tuple(
            ActivityTime(activity=activity, before_ms=before, after_ms=after, grew=has_grown)
            for activity, before, after, has_grown in zip(
                _THREAD_ACTIVITIES, *means, grew.tolist(), strict=True
            )
            if before or after
        )

    def waits(
        self, evidence: dict[int, PathEvidence], proof: Proof, drift: float, scenario_ms: float
    ) -> list[Suspect]:
        least_ms = scenario_ms * (MIN_LEAD_SHARE if proof is Proof.NONE else MIN_WAIT_SHARE)
        tables = {
            wait: (self.before.total_ms(wait) * (1 + drift), self.after.total_ms(wait))
            for wait in WAITS
        }
        level = level_among(np.array([new.max(axis=1) > least_ms for _, new in tables.values()]))
        places = {path: place for place, path in enumerate(evidence)}
        suspects = []
        for wait, (old, new) in tables.items():
            for path, work_ms, before_ms in self._grown(old, new, proof, level, least_ms):
                # What is spread over several roots is listed under the one with the most.
                listed = path if path != SCENARIO else self._most_grown_root(old, new)
                uses = self._growth(wait, depth_first(path, self._children))
                suspect = Suspect(
                    path=evidence[listed].path,
                    cause=Cause(wait.value),
                    added_ms=round(work_ms, 6),
                    work_ms=round(work_ms, 6),
                    index=places[listed],
                    sentence="",
                    activity=wait,
                    is_spread=path == SCENARIO,
                )
                suspects.append(self._worded(suspect, evidence[listed], uses, before_ms))
        return suspects

    def told(self, suspects: Sequence[Suspect], evidence: dict[int, PathEvidence]) -> list[Suspect]:
        """Returns the other causes' suspects, each with what the thread did in its extra time."""
        paths = list(evidence)
        found = [self._with_activity(it, paths[it.index], evidence) for it in suspects]
        sleeps = [it for it in found if it.activity is ThreadActivity.SLEEPING and it.added_ms]
        if not sleeps:
            return found
        # The main thread's extra sleep belongs to the work that it slept for.
        sleep = max(sleeps, key=attrgetter("added_ms"))
        awaited = rise(*(side.total_ms(ThreadActivity.AWAITED) for side in self._sides)).shift
        left_ms, credited = sleep.added_ms, []
        for suspect in sorted(found, key=lambda it: -it.work_ms):
            added_ms = min(suspect.work_ms, float(awaited[paths[suspect.index]]), left_ms)
            if not suspect.added_ms and added_ms > _MIN_PART * suspect.work_ms:
                left_ms -= added_ms
                sentence = f"{suspect.sentence}, while the main thread waits"
                update = {"added_ms": round(added_ms, 6), "sentence": sentence}
                credited.append(suspect.model_copy(update=update))
            elif suspect is not sleep:
                credited.append(suspect)
        if left_ms > _MIN_PART * sleep.added_ms:
            credited.append(sleep.model_copy(update={"added_ms": round(left_ms, 6)}))
        return credited

    def _with_activity(
        self, suspect: Suspect, path: int, evidence: dict[int, PathEvidence]
    ) -> Suspect:
        is_own = suspect.cause is Cause.SELF_TIME
        within = [path] if is_own else list(depth_first(path, self._children))
        growths = {activity: self._growth(activity, within) for activity in _OWN_TIME}
        activity = max(growths, key=lambda it: sum(growths[it].values()))
        if sum(growths[activity].values()) < _MOST * suspect.work_ms:
            return suspect
        suspect = suspect.model_copy(update={"activity": activity})
        if not is_own:
            return suspect
        before_ms = trimmed_means(self.before.own_ms[activity][[path]]).mean[0]
        after_ms = trimmed_means(self.after.own_ms[activity][[path]]).mean[0]
        return self._worded(suspect, evidence[path], growths[activity], before_ms, after_ms)

    def _grown(
        self, old: Floats, new: Floats, proof: Proof, level: float, least_ms: float
    ) -> Iterator[tuple[int, float, float]]:
        """Yields the paths to name, with their growth and old time, less their named callees'."""
        found = rise(old, new)
        # A wait that only moved from one span to another costs nothing.
        left_ms = float(found.shift[SCENARIO])
        least_ms = max(least_ms, _MIN_PART * left_ms)
        candidates = np.flatnonzero(is_clear(proof, found, old, level) & (found.shift > least_ms))
        old, new = old.copy(), new.copy()
        # Callees have higher numbers than their callers, and the scenario's row is the last.
        last = len(old) - 1
        for row in sorted(candidates.tolist(), key=lambda it: -1 if it == last else it)[::-1]:
            rest = rise(old[[row]], new[[row]])
            work_ms = min(float(rest.shift[0]), left_ms)
            if work_ms <= least_ms or not is_clear(proof, rest, old[[row]], level)[0]:
                continue
            left_ms -= work_ms
            path = caller = SCENARIO if row == last else row
            yield path, work_ms, float(trimmed_means(old[[row]]).mean[0])
            while caller != SCENARIO:
                caller = self._paths.parents[caller]
                old[caller] -= old[row]
                new[caller] -= new[row]

    def _most_grown_root(self, old: Floats, new: Floats) -> int:
        growth_ms = new.mean(axis=1) - old.mean(axis=1)
        return max(set(flow_roots(self._paths.parents)), key=lambda root: growth_ms[root])

    def _growth(self, activity: ThreadActivity, paths: Iterable[int]) -> dict[TimeUse, float]:
        growth_ms: dict[TimeUse, float] = defaultdict(float)
        for path in paths:
            for sign, side in ((-1, self.before), (1, self.after)):
                for use, ms in side.uses_ms.get(path, {}).items():
                    if use.activity is activity:
                        growth_ms[use] += sign * ms
        return growth_ms

    def _worded(
        self,
        suspect: Suspect,
        seen: PathEvidence,
        growth_ms: dict[TimeUse, float],
        before_ms: float,
        after_ms: float | None = None,
    ) -> Suspect:
        use = _main_use(growth_ms)
        thread = f"the main thread of {seen.service}" if len(self._services) > 1 else ""
        after_ms = before_ms + suspect.work_ms if after_ms is None else after_ms
        place = "" if suspect.is_spread else seen.title
        sentence = sentences.suspect_sentence(use, thread, place, before_ms, after_ms)
        update = {"sentence": sentence, "detail": sentences.detail(use), "is_noise": use.is_foreign}
        return suspect.model_copy(update=update)


def _main_use(growth_ms: dict[TimeUse, float]) -> TimeUse:
    """Returns a use with only those particulars that hold for most of the growth."""
    least_ms = _MOST * sum(growth_ms.values())

    def most(field: Callable[[TimeUse], object]) -> TimeUse:
        sums: dict[object, float] = defaultdict(float)
        for use, ms in growth_ms.items():
            sums[field(use)] += ms
        top = max(growth_ms, key=lambda use: sums[field(use)])
        return top if sums[field(top)] > least_ms else TimeUse(top.activity)

    return TimeUse(
        next(iter(growth_ms)).activity,
        most(attrgetter("who")).who,
        most(attrgetter("what")).what,
        most(attrgetter("is_foreign")).is_foreign,
        most(attrgetter("is_unsure")).is_unsure,
    )
