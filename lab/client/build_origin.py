"""Finds a build's commit, base and branch: from the options first, then the pipeline, then git."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from analysis.commits.sources import MOST_ANCESTORS, GitFacts
from analysis.errors import BadInput
from analysis.reports.wording import one_line
from lab.client.ci_environment import PipelineRun, as_queue_entry
from lab.client.git import GitCheckout

LONGEST_ANCESTRY = 1000
_LONGEST_CAPTION = 200
_SKIP_CI = re.compile(r"\[(skip ci|ci skip)\]", re.IGNORECASE)


@dataclass(frozen=True)
class BuildOrigin:
    commit: str | None = None
    base: str | None = None
    branch: str | None = None
    pr: int | None = None
    ancestry: tuple[str, ...] = ()
    merge_queue: bool = False

    def describe(self) -> str:
        facts = {"commit": self.commit, "base": self.base, "branch": self.branch, "pr": self.pr}
        return ", ".join(f"{name} {value}" for name, value in facts.items() if value)


def find_origin(given: BuildOrigin, run: PipelineRun | None, git: GitCheckout) -> BuildOrigin:
    """Completes what was given. A name that git knows, such as a tag, becomes its hash."""
    commit, base = (name and (git.resolve(name) or name) for name in (given.commit, given.base))
    if run is None and not commit and git.has_uncommitted_changes():
        # The build is of no commit, and must not be remembered as HEAD's.
        return replace(given, base=base or git.resolve("HEAD"))
    run = run or _local_run(commit, git)
    run = replace(run, branch=given.branch or run.branch, pr=given.pr or run.pr)
    run = as_queue_entry(run)
    commit = commit or _built_commit(run, git)
    if run.merge_queue and not base:
        base = run.base or next(iter(git.parents(commit)), "")
    if commit and not base:
        base = (_base_of_pull_request if run.pr else _base_on_branch)(commit, run, git)
    origin = BuildOrigin(commit or None, base or None, run.branch or None, run.pr)
    return with_ancestry(replace(origin, merge_queue=run.merge_queue and bool(run.pr)), git)


def find_git_facts(
    origin: BuildOrigin, ancestors: Sequence[str], git: GitCheckout, now_s: float
) -> GitFacts | None:
    """Describes the source that was built. None if git does not know it."""
    head, commit = git.resolve("HEAD"), git.resolve(origin.commit or "")
    merged = git.parents(head) if origin.pr else []
    built = head if len(merged) == 2 and origin.commit in merged else commit
    if not built:
        return None
    pushed = () if origin.pr else origin.ancestry[:MOST_ANCESTORS]
    sources, base = git.sources([built, *pushed, *ancestors]), git.resolve(origin.base or "")
    start = base and (git.merge_base(built, base) or base)
    made_at_s = git.committed_at_s(base) or now_s
    return GitFacts(
        # A build that is said to be of another commit than is checked out may be of anything.
        tree=sources[built].tree if built == head and built in sources else "",
        patch=git.patches({built: start}).get(built, "") if start else "",
        fork=git.merge_base(commit, base),
        base_age_s=max(int(now_s - made_at_s), 0),
        commits=sources,
    )


def has_no_pipeline(commit: str, git: GitCheckout) -> bool:
    """Whether its message tells CI services to leave it out, so that no build of it will come."""
    return bool(_SKIP_CI.search(git.message(commit)))


def check_order(origin: BuildOrigin, git: GitCheckout) -> None:
    """Refuses a base that descends from the commit, where a slowdown would read as a gain."""
    commit, base = origin.commit, origin.base
    if commit and base and commit != base and git.merge_base(commit, base) == commit:
        raise BadInput(
            f"The base {base} is newer than the commit {commit}, so a slowdown would look like a "
            "gain. Swap --base and --commit. To measure a rollback, give its builds as --before "
            "and --after, and leave out --base."
        )


def with_ancestry(origin: BuildOrigin, git: GitCheckout) -> BuildOrigin:
    if not origin.commit:
        return origin
    chain = git.first_parents(origin.commit, LONGEST_ANCESTRY, origin.base or "")
    return replace(origin, ancestry=tuple(chain))


def find_author_and_title(
    commit: str, run: PipelineRun | None, git: GitCheckout
) -> tuple[str, str]:
    """Returns them from git if it can, since a pipeline may only know the pull request's."""
    found = git.author_and_title(commit)
    if not any(found) and run and run.commit == commit:
        found = run.author, run.title
    author, title = (one_line(text)[:_LONGEST_CAPTION] for text in found)
    return author, title


def _local_run(commit: str | None, git: GitCheckout) -> PipelineRun:
    is_checked_out = not commit or commit == git.resolve("HEAD")
    return PipelineRun(branch=git.branch() if is_checked_out else "")


def _built_commit(run: PipelineRun, git: GitCheckout) -> str:
    """Returns the commit that gets the verdict: for a trial merge, the pull request's own."""
    merged = git.parents(run.trial_merge)[1:]
    return run.commit or next(iter(merged), "") or run.trial_merge or git.resolve("HEAD")


def _base_of_pull_request(commit: str, run: PipelineRun, git: GitCheckout) -> str:
    head = git.resolve("HEAD")
    parents = git.parents(head)
    if head != commit and len(parents) == 2 and (head == run.trial_merge or parents[1] == commit):
        # The build holds all of the target, so the merge-base would blame it for others' work.
        return parents[0]
    if run.base and head != commit:
        return run.base
    target = run.base or git.tip_of(run.target or git.default_branch())
    return git.merge_base(commit, target) or run.base


def _base_on_branch(commit: str, run: PipelineRun, git: GitCheckout) -> str:
    was_rewritten = git.has_full_history() and git.merge_base(commit, run.base) != run.base
    if run.base not in ("", commit) and not was_rewritten:
        return run.base
    default = run.target or git.default_branch()
    fork = git.merge_base(commit, git.tip_of(default)) if run.branch not in ("", default) else ""
    return fork if fork not in ("", commit) else next(iter(git.parents(commit)), "")
