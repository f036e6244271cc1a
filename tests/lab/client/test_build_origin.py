"""main is m1, m2, m3. The branch team/topic forks at m2 with t1, t2, and `merge` tries it on m3."""

import json
from types import SimpleNamespace

import pytest

from lab.client.build_origin import BuildOrigin, find_author_and_title, find_origin
from lab.client.ci_environment import pipeline_run
from lab.client.git import GitCheckout
from tests.checkout import Checkout

TOPIC = "team/topic"
NO_OPTIONS = BuildOrigin()


@pytest.fixture(scope="module")
def repo(tmp_path_factory, program):
    program("git")
    origin = Checkout(tmp_path_factory.mktemp("origin"))
    commits = {name: origin.commit(name) for name in ("m1", "m2", "m3")}
    origin.git("tag", "-a", "-m", "First", "v1", commits["m1"])
    origin.git("switch", "-c", TOPIC, commits["m2"])
    commits |= {name: origin.commit(name) for name in ("t1", "t2")}
    origin.git("switch", "-c", "merge", "main")
    origin.git("merge", "--no-ff", "--no-edit", TOPIC)
    commits["merge"] = origin.git("rev-parse", "HEAD")
    origin.git("switch", "main")
    return SimpleNamespace(origin=origin, **commits)


@pytest.fixture
def place(repo, tmp_path):
    def find(branch, variables=None, given=NO_OPTIONS, shallow=False):
        depth = ["--depth=1"] if shallow else []
        repo.origin.git("clone", *depth, "-b", branch, repo.origin.folder.as_uri(), tmp_path / "ci")
        return find_origin(given, pipeline_run(variables or {}), GitCheckout(tmp_path / "ci"))

    return find


@pytest.fixture
def github(tmp_path):
    def variables(sha, ref, **event):
        (tmp_path / "event.json").write_text(json.dumps(event))
        path = str(tmp_path / "event.json")
        facts = {"GITHUB_SHA": sha, "GITHUB_REF": ref, "GITHUB_EVENT_PATH": path}
        return {"GITHUB_ACTIONS": "true"} | facts

    return variables


@pytest.fixture
def pull_requests(repo, github):
    pull = {"number": 7, "head": {"sha": repo.t2, "ref": TOPIC}, "base": {"sha": repo.m3}}
    gitlab = {
        "GITLAB_CI": "true",
        "CI_COMMIT_SHA": repo.t2,
        "CI_MERGE_REQUEST_IID": "7",
        "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": TOPIC,
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": repo.m2,
    }
    return {
        "github": github(repo.merge, "refs/pull/7/merge", pull_request=pull),
        "github without its event": {
            "GITHUB_ACTIONS": "true",
            "GITHUB_SHA": repo.merge,
            "GITHUB_REF": "refs/pull/7/merge",
            "GITHUB_HEAD_REF": TOPIC,
        },
        "gitlab": gitlab,
        "gitlab merged": gitlab
        | {
            "CI_COMMIT_SHA": repo.merge,
            "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": repo.t2,
            "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": repo.m3,
        },
        "azure": {
            "TF_BUILD": "True",
            "BUILD_SOURCEVERSION": repo.merge,
            "SYSTEM_PULLREQUEST_PULLREQUESTID": "123456789",
            "SYSTEM_PULLREQUEST_PULLREQUESTNUMBER": "7",
            "SYSTEM_PULLREQUEST_SOURCECOMMITID": repo.t2,
            "SYSTEM_PULLREQUEST_SOURCEBRANCH": f"refs/heads/{TOPIC}",
            "SYSTEM_PULLREQUEST_TARGETBRANCH": "refs/heads/main",
        },
    }


@pytest.mark.parametrize(
    "service", ["github", "github without its event", "gitlab merged", "azure"]
)
def test_a_trial_merge_is_compared_with_its_target_even_in_a_shallow_clone(
    repo, place, pull_requests, service
):
    found = place("merge", pull_requests[service], shallow=True)
    assert (found.commit, found.base, found.branch, found.pr) == (repo.t2, repo.m3, TOPIC, 7)


@pytest.mark.parametrize("service", ["github", "gitlab", "azure"])
def test_a_pull_requests_own_commit_is_compared_with_the_merge_base(
    repo, place, pull_requests, service
):
    found = place(TOPIC, pull_requests[service])
    assert found == BuildOrigin(repo.t2, repo.m2, TOPIC, 7, (repo.t2, repo.t1, repo.m2))


def test_a_push_is_compared_with_where_the_branch_stood(repo, place, github):
    found = place("main", github(repo.m3, "refs/heads/main", before=repo.m1))
    assert found == BuildOrigin(repo.m3, repo.m1, "main", None, (repo.m3, repo.m2, repo.m1))


def test_a_shallow_clone_still_knows_the_parent(repo, place):
    azure = {"TF_BUILD": "True", "BUILD_SOURCEBRANCH": "refs/heads/main"}
    found = place("main", azure | {"BUILD_SOURCEVERSION": repo.m3}, shallow=True)
    assert found == BuildOrigin(repo.m3, repo.m2, "main", None, (repo.m3, repo.m2))


@pytest.mark.parametrize("before", ["0" * 40, "f" * 40])
def test_a_new_or_rewritten_branch_is_compared_with_where_it_forked(repo, place, before):
    gitlab = {"GITLAB_CI": "true", "CI_COMMIT_SHA": repo.t2, "CI_COMMIT_BRANCH": TOPIC}
    assert place(TOPIC, gitlab | {"CI_COMMIT_BEFORE_SHA": before}).base == repo.m2


def test_git_alone_is_enough(repo, place):
    assert place(TOPIC) == BuildOrigin(repo.t2, repo.m2, TOPIC, None, (repo.t2, repo.t1, repo.m2))


def test_options_win_and_a_tag_becomes_its_hash(repo, place, pull_requests):
    found = place("merge", pull_requests["github"], BuildOrigin(repo.m3[:8], "v1", "release", 9))
    assert found == BuildOrigin(repo.m3, repo.m1, "release", 9, (repo.m3, repo.m2, repo.m1))


def test_a_name_that_git_does_not_know_is_sent_as_it_is(place):
    assert place("main", given=BuildOrigin("nightly-7", "--all")) == BuildOrigin(
        "nightly-7", "--all"
    )


def test_a_build_with_uncommitted_changes_is_of_no_commit(tmp_path):
    checkout = Checkout(tmp_path)
    head = checkout.commit("First")
    (tmp_path / "Chat.kt").touch()
    checkout.git("add", "Chat.kt")
    assert find_origin(NO_OPTIONS, None, GitCheckout(tmp_path)) == BuildOrigin(base=head)


def test_author_and_title_are_of_the_pull_requests_commit_and_not_of_its_merge(repo, pull_requests):
    run = pipeline_run(pull_requests["azure"] | {"BUILD_SOURCEVERSIONMESSAGE": "Merge 7"})
    assert find_author_and_title(repo.t2, run, GitCheckout(repo.origin.folder)) == ("Test", "t2")


def test_the_pipeline_names_the_author_and_title_that_the_clone_lacks(github, tmp_path):
    sha, git = "a" * 40, GitCheckout(tmp_path)
    pushed = {"message": "Cache it\n\nWhy.", "author": {"name": "dev-1"}}
    pull = {"number": 7, "title": "Cache it", "user": {"login": "dev-1"}, "head": {"sha": sha}}
    gitlab = {"GITLAB_CI": "true", "CI_COMMIT_SHA": sha, "CI_COMMIT_TITLE": "Cache it"}
    azure = {"TF_BUILD": "True", "BUILD_SOURCEVERSION": sha, "BUILD_SOURCEVERSIONAUTHOR": "dev-1"}
    for run in (
        pipeline_run(github(sha, "refs/heads/main", head_commit=pushed)),
        pipeline_run(github("b" * 40, "refs/pull/7/merge", pull_request=pull, head_commit=None)),
        pipeline_run(gitlab | {"CI_COMMIT_AUTHOR": "dev-1 <dev-1@example.com>"}),
        pipeline_run(azure | {"BUILD_SOURCEVERSIONMESSAGE": "Cache it"}),
    ):
        assert find_author_and_title(sha, run, git) == ("dev-1", "Cache it")
        assert find_author_and_title("another", run, git) == ("", "")


def test_outside_a_repository_it_goes_without(tmp_path):
    assert find_origin(NO_OPTIONS, None, GitCheckout(tmp_path)) == BuildOrigin()


def test_a_queue_entry_is_its_own_commit_on_the_entry_ahead(repo, github):
    branch = f"gh-readonly-queue/release/2/pr-7-{repo.m3}"
    ref = f"refs/heads/{branch}"
    group = {"head_sha": repo.merge, "head_ref": ref, "base_sha": repo.m3}
    git = GitCheckout(repo.origin.folder)
    for variables in (
        github(repo.merge, ref, merge_group=group),
        {"GITHUB_ACTIONS": "true", "GITHUB_SHA": repo.merge, "GITHUB_REF": ref},
    ):
        found = find_origin(NO_OPTIONS, pipeline_run(variables), git)
        assert found == BuildOrigin(repo.merge, repo.m3, branch, 7, (repo.merge, repo.m3), True)


def test_a_rebased_merge_train_is_compared_with_the_car_ahead(repo, place, pull_requests):
    train = {
        "CI_MERGE_REQUEST_EVENT_TYPE": "merge_train",
        "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": "f" * 40,
        "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": repo.m2,
    }
    found = place(TOPIC, pull_requests["gitlab"] | train)
    assert (found.commit, found.base, found.pr, found.merge_queue) == (repo.t2, repo.m2, 7, True)


def test_a_change_keeps_its_name_when_it_moves_and_only_then(tmp_path):
    checkout, git = Checkout(tmp_path), GitCheckout(tmp_path)

    def name_of(old, new):
        commits = []
        for content in old, new:
            (tmp_path / "file").write_bytes(content)
            checkout.git("add", ".")
            commits.append(checkout.commit("Change"))
        return git.sources(commits)[commits[1]].patch

    names = [
        name_of(b"a\nb\nc\nd\n", b"a\nb\nsleep\nc\nd\n"),
        name_of(b"top\nother\nb\nc\nd\n", b"top\nother\nb\nsleep\nc\nd\n"),
        name_of(b"a\nb\nc\nd\n", b"a\nb\nc\nsleep\nd\n"),
        name_of(b"a\nb\nc\nd\n", b"a\nb\n sleep\nc\nd\n"),
        name_of(b"\0old", b"\0new"),
        name_of(b"\0old", b"\0large"),
    ]
    assert names[0] == names[1]
    assert len(set(filter(None, names))) == 5
    assert name_of(b"same", b"same") == ""
