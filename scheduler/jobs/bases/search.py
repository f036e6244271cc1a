"""Finds the stored build that a job is compared with: its base's, or the nearest before that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.db.models import Q

from analysis.commits.revisions import SHORTEST_PREFIX
from analysis.commits.sources import CommitSource, GitFacts
from analysis.models import Project
from analysis.stats.comparison import StandIn
from scheduler.jobs.spec import JobSpec
from scheduler.models import CommitBuild


@dataclass(frozen=True)
class FoundBase:
    ancestors: tuple[str, ...]
    """From the base back to the commit that has `build`, or as far as is known."""
    build: CommitBuild | None = None
    is_first: bool = False

    @property
    def base(self) -> str:
        return self.ancestors[0] if self.ancestors else ""

    @property
    def stand_in(self) -> StandIn | None:
        """Returns None if the build is the base's own."""
        if self.build is None:
            return StandIn(commit="", base=self.base)
        return stand_in_among(self.ancestors)


def stand_in_among(ancestors: Sequence[str]) -> StandIn | None:
    """Returns the last of a chain that starts at a base, unless that is the base itself."""
    behind = len(ancestors) - 1
    return StandIn(commit=ancestors[-1], base=ancestors[0], commits=behind) if behind > 0 else None


def search_for_base(project: Project, spec: JobSpec, package: str) -> FoundBase | None:
    """Returns None for a job that must have the very base that it names, or be refused."""
    ancestors = tuple(dict.fromkeys(filter(None, (spec.base, *spec.ancestors))))
    ancestors = ancestors if spec.base else ()
    found = nearest_build(project, package, spec.commit or "", ancestors, spec.git or GitFacts())
    if found.build is None and spec.after and spec.commit and _is_first(project, spec):
        return replace(found, is_first=True)
    may_stand_in = spec.base and (spec.pr or spec.ancestors)
    return found if may_stand_in and (found.build or spec.commit) else None


def nearest_build(
    project: Project, package: str, commit: str, ancestors: Sequence[str], git: GitFacts
) -> FoundBase:
    known = project.commit_builds.filter(package=package, app__removed_at=None)
    known = known.filter(tests__removed_at=None).exclude(commit=commit)
    known = known.select_related("app", "tests").order_by("id")
    names = list(ancestors)
    if names and len(names[0]) >= SHORTEST_PREFIX and not known.filter(commit=names[0]).exists():
        longer = list(known.filter(commit__startswith=names[0])[:2])
        names[0] = longer[0].commit if len(longer) == 1 else names[0]
    trees = [tree for name in names if (tree := git.of(name).tree)]
    builds = list(known.filter(Q(commit__in=names) | Q(tree__in=trees)))
    for at, name in enumerate(names):
        if build := _build_of(name, git.of(name), builds):
            return FoundBase(tuple(names[: at + 1]), build)
    return FoundBase(tuple(names))


def _build_of(commit: str, source: CommitSource, builds: list[CommitBuild]) -> CommitBuild | None:
    """Returns a build of the commit's source, whichever commit it came with.

    A pull request's trial merge also holds newer work of its target, and so is not of its commit.
    It is of the commit that later merges it, if the target has not moved.
    """
    for build in builds:
        if build.commit == commit and (build.tree in ("", source.tree) or not source.tree):
            return build
    return next((it for it in builds if source.patch and it.tree == source.tree != ""), None)


def _is_first(project: Project, spec: JobSpec) -> bool:
    """Whether the project has stored nothing that this commit could be expected to build on."""
    if project.jobs.filter(revision__commit=spec.commit, base_search_json__is_first=True).exists():
        return True
    proposed = project.revisions.exclude(pull_request=None)
    own = proposed.filter(pull_request=spec.pr) if spec.pr else proposed
    others = project.commit_builds.exclude(commit=spec.commit)
    return not others.exclude(commit__in=own.values("commit")).exists()
