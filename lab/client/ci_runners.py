"""Reads Jenkins, Bitrise, CircleCI and Buildkite, whose variables need git to tell what was built.

None is asked where a branch stood before the push. They also build branches before these have a
pull request, and a trivial push must not pass a slow branch by being compared with the last one.
"""

import re
from dataclasses import replace

from lab.client.ci_environment import PipelineRun, Variables, pipeline_run
from lab.client.git import GitCheckout

_JENKINS_EMAIL = "nobody@nowhere"
"""With which the git plugin's MergeWithGitSCMExtension commits."""


def current_run(variables: Variables, git: GitCheckout) -> PipelineRun | None:
    """Returns what any known CI service says of the build, or None outside one."""
    if run := pipeline_run(variables):
        return run
    if variables.get("BUILDKITE"):
        return _buildkite(variables, git)
    if variables.get("CIRCLECI"):
        return _circleci(variables, git)
    if variables.get("BITRISE_IO"):
        return _bitrise(variables, git)
    # JENKINS_URL is only set once an admin has saved that address.
    if variables.get("JENKINS_URL") or variables.get("BUILD_TAG", "").startswith("jenkins-"):
        return _jenkins(variables, git)
    return None


def _jenkins(variables: Variables, git: GitCheckout) -> PipelineRun:
    # A scripted pipeline has no GIT_COMMIT.
    commit = git.resolve("HEAD") or variables.get("GIT_COMMIT", "")
    if not (number := _number(variables.get("CHANGE_ID", ""))):
        # A job that is not multibranch has only the git plugin's name, as in origin/main.
        plain = re.sub("^(refs/remotes/)?origin/|^refs/heads/", "", variables.get("GIT_BRANCH", ""))
        is_tag = variables.get("TAG_NAME") or re.match("(refs/)?tags/", plain)
        branch = "" if is_tag else variables.get("BRANCH_NAME") or plain
        target = branch if variables.get("BRANCH_IS_PRIMARY") else ""
        return PipelineRun(commit=commit, branch=branch, target=target)
    run = PipelineRun(
        commit=commit,
        branch=variables.get("CHANGE_BRANCH", ""),
        target=variables.get("CHANGE_TARGET", ""),
        pr=number,
    )
    parents = git.parents(commit)
    if len(parents) == 2 and git.committer_email(commit) == _JENKINS_EMAIL:
        # Jenkins merges the target into the pull request, so the parents come the other way round.
        return replace(run, commit=parents[0], base=parents[1])
    return run


def _bitrise(variables: Variables, git: GitCheckout) -> PipelineRun:
    # The Git Clone step says what it found, and a build that was started by hand names no commit.
    named = variables.get("GIT_CLONE_COMMIT_HASH") or variables.get("BITRISE_GIT_COMMIT", "")
    number = _number(variables.get("BITRISE_PULL_REQUEST", ""))
    run = PipelineRun(
        commit=git.resolve(named) or named,
        branch=variables.get("BITRISE_GIT_BRANCH", ""),
        target=variables.get("BITRISEIO_GIT_BRANCH_DEST", "") if number else "",
        pr=number,
    )
    head = git.resolve("HEAD")
    if not (number and named and head) or head == run.commit:
        return run
    if head == git.tip_of(run.target):
        return replace(run, base=head)  # The step has applied the pull request as a patch.
    return _with_trial_merge(run, head, git)


def _circleci(variables: Variables, git: GitCheckout) -> PipelineRun:
    branch = variables.get("CIRCLE_BRANCH", "")
    of_fork = _number(variables.get("CIRCLE_PR_NUMBER", ""))
    linked = _number(variables.get("CIRCLE_PULL_REQUEST", "").rstrip("/").rpartition("/")[2])
    # A pull request from the default branch, as into a release, is linked to each of its pushes.
    number = of_fork or (None if branch == git.default_branch() else linked)
    return PipelineRun(commit=variables.get("CIRCLE_SHA1", ""), branch=branch, pr=number)


def _buildkite(variables: Variables, git: GitCheckout) -> PipelineRun:
    def read(name: str) -> str:
        return variables.get(f"BUILDKITE_{name}", "")

    number = _number(read("PULL_REQUEST"))  # It is "false" outside one.
    run = PipelineRun(
        commit=git.resolve(read("COMMIT")) or read("COMMIT").removeprefix("HEAD"),
        base=read("MERGE_QUEUE_BASE_COMMIT"),
        branch="" if read("TAG") else read("BRANCH"),
        target=read("PULL_REQUEST_BASE_BRANCH" if number else "PIPELINE_DEFAULT_BRANCH"),
        pr=number,
        author=read("BUILD_AUTHOR"),
        title=read("MESSAGE").partition("\n")[0],
    )
    head = git.resolve("HEAD")
    merges = number and read("PULL_REQUEST_USING_MERGE_REFSPEC") == "true"
    if merges and head != read("PULL_REQUEST_HEAD_COMMIT"):
        return _with_trial_merge(run, head, git)
    return run


def _with_trial_merge(run: PipelineRun, head: str, git: GitCheckout) -> PipelineRun:
    """Takes the commit from the merge, which holds another if a push came since the trigger."""
    parents = git.parents(head)
    return replace(run, commit=parents[1], trial_merge=head) if len(parents) == 2 else run


def _number(text: str) -> int | None:
    return int(text) if text.isdecimal() else None
