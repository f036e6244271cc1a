"""Each service's checkout is made with the git commands that its own source runs."""

import pytest

from lab.client.build_origin import BuildOrigin, find_origin
from lab.client.ci_runners import current_run
from lab.client.git import GitCheckout
from tests.checkout import Checkout
from tests.lab.client.test_build_origin import TOPIC, repo  # noqa: F401

JENKINS = {"BUILD_TAG": "jenkins-chat-PR-7-1", "BRANCH_NAME": "PR-7", "CHANGE_ID": "7"}
JENKINS |= {"CHANGE_BRANCH": TOPIC, "CHANGE_TARGET": "main"}
BITRISE = {"BITRISE_IO": "true", "BITRISE_PULL_REQUEST": "7", "BITRISE_GIT_BRANCH": TOPIC}
BITRISE |= {"BITRISEIO_GIT_BRANCH_DEST": "main", "BITRISE_GIT_COMMIT": "{t2}"}
CIRCLECI = {"CIRCLECI": "true", "CIRCLE_BRANCH": TOPIC, "CIRCLE_SHA1": "{t2}"}
CIRCLECI["CIRCLE_PULL_REQUEST"] = "https://github.com/acme/chat/pull/7"
BUILDKITE = {"BUILDKITE": "true", "BUILDKITE_BRANCH": TOPIC, "BUILDKITE_COMMIT": "{t2}"}
BUILDKITE |= {"BUILDKITE_PULL_REQUEST": "7", "BUILDKITE_PULL_REQUEST_BASE_BRANCH": "main"}
BUILDKITE["BUILDKITE_PIPELINE_DEFAULT_BRANCH"] = "main"
BUILDKITE_PUSH = BUILDKITE | {"BUILDKITE_PULL_REQUEST": "false", "BUILDKITE_COMMIT": "HEAD"}
BUILDKITE_MERGE = BUILDKITE | {"BUILDKITE_PULL_REQUEST_USING_MERGE_REFSPEC": "true"}


@pytest.fixture(scope="module")
def clone(repo, tmp_path_factory):  # noqa: F811
    folder = tmp_path_factory.mktemp("clone")
    repo.origin.git("clone", repo.origin.folder, folder)
    clone = Checkout(folder)
    clone.commits = dict(vars(repo))
    for name, email in ("by_jenkins", "nobody@nowhere"), ("updated", "dev@example.com"):
        clone.git("checkout", "--detach", repo.t2)
        clone.git("-c", f"user.email={email}", "merge", "--no-edit", repo.m3)
        clone.commits[name] = clone.git("rev-parse", "HEAD")
    return clone


@pytest.mark.parametrize(
    ("variables", "checked_out", "expected"),
    [
        (JENKINS, "by_jenkins", ("t2", "m3", TOPIC, 7)),
        (JENKINS, "t2", ("t2", "m2", TOPIC, 7)),
        (JENKINS, "updated", ("updated", "m3", TOPIC, 7)),
        ({"JENKINS_URL": "x", "BRANCH_NAME": "main"}, "m3", ("m3", "m2", "main", None)),
        ({"JENKINS_URL": "x", "GIT_BRANCH": f"origin/{TOPIC}"}, "t2", ("t2", "m2", TOPIC, None)),
        (JENKINS | {"CHANGE_ID": "", "TAG_NAME": "v2"}, "m2", ("m2", "m1", None, None)),
        (BITRISE, "merge", ("t2", "m3", TOPIC, 7)),
        (BITRISE | {"BITRISE_GIT_COMMIT": "{t1}"}, "merge", ("t2", "m3", TOPIC, 7)),
        (BITRISE | {"BITRISE_GIT_COMMIT": "{t2:.12}"}, "t2", ("t2", "m2", TOPIC, 7)),
        (BITRISE | {"GIT_CLONE_COMMIT_HASH": "{updated}"}, "updated", ("updated", "m3", TOPIC, 7)),
        (BITRISE, "m3", ("t2", "m3", TOPIC, 7)),
        ({"BITRISE_IO": "true", "BITRISE_GIT_BRANCH": "main"}, "m3", ("m3", "m2", "main", None)),
        (CIRCLECI, "t2", ("t2", "m2", TOPIC, 7)),
        (CIRCLECI | {"CIRCLE_PULL_REQUEST": ""}, "t2", ("t2", "m2", TOPIC, None)),
        (
            CIRCLECI | {"CIRCLE_BRANCH": "main", "CIRCLE_SHA1": "{m3}"},
            "m3",
            ("m3", "m2", "main", None),
        ),
        (BUILDKITE, "t2", ("t2", "m2", TOPIC, 7)),
        (BUILDKITE_MERGE | {"BUILDKITE_COMMIT": "{merge}"}, "merge", ("t2", "m3", TOPIC, 7)),
        (BUILDKITE | {"BUILDKITE_COMMIT": "{updated}"}, "updated", ("updated", "m3", TOPIC, 7)),
        (BUILDKITE_PUSH | {"BUILDKITE_BRANCH": "main"}, "m3", ("m3", "m2", "main", None)),
        (BUILDKITE_PUSH | {"BUILDKITE_TAG": "v2"}, "m2", ("m2", "m1", None, None)),
    ],
)
def test_the_commit_is_the_one_that_was_built(clone, variables, checked_out, expected):
    clone.git("checkout", "--detach", clone.commits[checked_out])
    git = GitCheckout(clone.folder)
    variables = {name: value.format(**clone.commits) for name, value in variables.items()}
    found = find_origin(BuildOrigin(), current_run(variables, git), git)
    commit, base, branch, pr = expected
    assert (found.commit, found.base) == (clone.commits[commit], clone.commits[base])
    assert (found.branch, found.pr) == (branch, pr)


def test_without_a_clone_head_names_no_commit(tmp_path):
    assert current_run(BUILDKITE_PUSH, GitCheckout(tmp_path)).commit == ""
    assert current_run({"BUILD_TAG": "v1"}, GitCheckout(tmp_path)) is None
