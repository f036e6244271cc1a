"""Reads what GitHub Actions, GitLab and Azure Pipelines say of the commit that they build."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from analysis.values import Value

Variables = Mapping[str, str]

# The hash is of the entry ahead in the queue, or else of the target's tip.
_QUEUE_BRANCH = re.compile(
    r"gh-readonly-queue/(?P<target>.+)/pr-(?P<pr>\d+)-(?P<base>[0-9a-f]{40,})"
)


@dataclass(frozen=True, kw_only=True)
class PipelineRun:
    commit: str = ""
    """Of a pull request: its own last commit."""
    trial_merge: str = ""
    """The commit that the service made to try a pull request on its target."""
    base: str = ""
    """Where the branch stood before the push, or a commit of the pull request's target."""
    branch: str = ""
    target: str = ""
    """The branch that a pull request goes into, or else the default one."""
    pr: int | None = None
    merge_queue: bool = False
    """Whether `commit` is the pull request's entry in a merge queue or train, on top of `base`."""
    author: str = ""
    title: str = ""
    """Of `commit` or its pull request, for a clone that lacks it. Never a trial merge's."""


def pipeline_run(variables: Variables) -> PipelineRun | None:
    if variables.get("GITHUB_ACTIONS"):
        return _github(variables)
    if variables.get("GITLAB_CI"):
        return _gitlab(variables)
    if variables.get("TF_BUILD"):
        return _azure(variables)
    return None


def as_queue_entry(run: PipelineRun) -> PipelineRun:
    """Knows GitHub's merge queue by its branch, which any CI service may build."""
    if not (entry := _QUEUE_BRANCH.fullmatch(run.branch)):
        return run
    base = run.base if run.merge_queue and run.base else entry["base"]
    return replace(run, base=base, target=entry["target"], pr=int(entry["pr"]), merge_queue=True)


class _Tip(Value):
    sha: str = ""
    ref: str = ""


class _Person(Value):
    name: str | None = None
    login: str = ""


class _Commit(Value):
    message: str = ""
    author: _Person = _Person()


class _PullRequest(Value):
    number: int | None = None
    title: str = ""
    user: _Person | None = None
    head: _Tip = _Tip()
    base: _Tip = _Tip()


class _Repository(Value):
    default_branch: str = ""


class _MergeGroup(Value):
    head_sha: str = ""
    head_ref: str = ""
    base_sha: str = ""


class _GitHubEvent(Value):
    merge_group: _MergeGroup | None = None
    pull_request: _PullRequest = _PullRequest()
    repository: _Repository = _Repository()
    before: str = ""
    forced: bool = False
    head_commit: _Commit | None = None


def _github(variables: Variables) -> PipelineRun:
    try:
        payload = Path(variables.get("GITHUB_EVENT_PATH", "")).read_bytes()
        event = _GitHubEvent.model_validate_json(payload)
    except (OSError, ValidationError):
        event = _GitHubEvent()
    sha, ref, pull = (
        variables.get("GITHUB_SHA", ""),
        variables.get("GITHUB_REF", ""),
        event.pull_request,
    )
    if group := event.merge_group:
        branch = _branch_of(group.head_ref or ref)
        entry = PipelineRun(commit=group.head_sha or sha, base=group.base_sha, branch=branch)
        return replace(entry, merge_queue=True)
    # For pull_request_target, GITHUB_SHA and GITHUB_REF are of the base repository's own branch.
    merge_ref = re.fullmatch(r"refs/pull/(\d+)/merge", ref)
    if number := pull.number or _number(merge_ref[1] if merge_ref else ""):
        return PipelineRun(
            commit=pull.head.sha,
            trial_merge=sha if merge_ref else "",
            base=pull.base.sha,
            branch=pull.head.ref or variables.get("GITHUB_HEAD_REF", ""),
            target=pull.base.ref or variables.get("GITHUB_BASE_REF", ""),
            pr=number,
            author=pull.user.login if pull.user else "",
            title=pull.title,
        )
    pushed = event.head_commit or _Commit()
    return PipelineRun(
        commit=sha,
        base="" if event.forced else _unless_zeros(event.before),
        branch=_branch_of(ref),
        target=event.repository.default_branch,
        author=pushed.author.name or "",
        title=pushed.message.partition("\n")[0],
    )


def _gitlab(variables: Variables) -> PipelineRun:
    def read(name: str) -> str:
        return variables.get(f"CI_{name}", "")

    author = read("COMMIT_AUTHOR").partition(" <")[0]  # It comes as "Name <email>".
    if number := _number(read("MERGE_REQUEST_IID")):
        if read("MERGE_REQUEST_EVENT_TYPE") == "merge_train":
            # Its CreateRefService gives as the target the car ahead, which after a rebase is not
            # the commit's parent.
            return PipelineRun(
                commit=read("COMMIT_SHA"),
                base=read("MERGE_REQUEST_TARGET_BRANCH_SHA"),
                branch=f"merge-requests/{number}/train",
                target=read("MERGE_REQUEST_TARGET_BRANCH_NAME"),
                pr=number,
                merge_queue=True,
                title=read("MERGE_REQUEST_TITLE"),
            )
        # The two BRANCH_SHA variables are set only when the pipeline builds a trial merge.
        source = read("MERGE_REQUEST_SOURCE_BRANCH_SHA")
        return PipelineRun(
            commit=source or read("COMMIT_SHA"),
            trial_merge=read("COMMIT_SHA") if source else "",
            base=read("MERGE_REQUEST_TARGET_BRANCH_SHA") or read("MERGE_REQUEST_DIFF_BASE_SHA"),
            branch=read("MERGE_REQUEST_SOURCE_BRANCH_NAME"),
            target=read("MERGE_REQUEST_TARGET_BRANCH_NAME"),
            pr=number,
            author="" if source else author,
            title=read("MERGE_REQUEST_TITLE" if source else "COMMIT_TITLE"),
        )
    return PipelineRun(
        commit=read("COMMIT_SHA"),
        base=_unless_zeros(read("COMMIT_BEFORE_SHA")),
        branch=read("COMMIT_BRANCH"),
        target=read("DEFAULT_BRANCH"),
        author=author,
        title=read("COMMIT_TITLE"),
    )


def _azure(variables: Variables) -> PipelineRun:
    def pull(name: str) -> str:
        return variables.get(f"SYSTEM_PULLREQUEST_{name}", "").removeprefix("refs/heads/")

    built = variables.get("BUILD_SOURCEVERSION", "")
    # A pull request on GitHub has a number that differs from its id.
    if number := _number(pull("PULLREQUESTNUMBER")) or _number(pull("PULLREQUESTID")):
        return PipelineRun(
            commit=pull("SOURCECOMMITID"),
            trial_merge=built,
            branch=pull("SOURCEBRANCH"),
            target=pull("TARGETBRANCH"),
            pr=number,
        )
    return PipelineRun(
        commit=built,
        # BUILD_SOURCEBRANCHNAME keeps only what follows the last slash.
        branch=_branch_of(variables.get("BUILD_SOURCEBRANCH", "")),
        author=variables.get("BUILD_SOURCEVERSIONAUTHOR", ""),
        title=variables.get("BUILD_SOURCEVERSIONMESSAGE", ""),
    )


def _number(text: str) -> int | None:
    return int(text) if text.isdecimal() else None


def _branch_of(ref: str) -> str:
    """Returns the branch that a ref names, or nothing for a tag."""
    return ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else ""


def _unless_zeros(sha: str) -> str:
    """Returns the hash, or nothing for the zeros that precede a new branch."""
    return sha if sha.strip("0") else ""
