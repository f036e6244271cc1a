"""GitLab.com and self-managed GitLab."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import httpx

from analysis.reports.wording import clipped
from scheduler.outbox.commit_state import CheckState, CommitCheck, is_commit, pull_requests_of
from scheduler.outbox.errors import Undeliverable
from scheduler.outbox.forges.forge import (
    MAX_PAGES,
    PAGE_SIZE,
    Comment,
    Forge,
    ForgeRepo,
    context_of,
    path_segments,
)

# GitLab's Ci::CreateCommitStatusService moves a status that is pending or running, and starts a
# new one after any other state. Its API has no state for a warning.
_STATES = {
    CheckState.PENDING: "pending",
    CheckState.PASSED: "success",
    CheckState.WARNING: "success",
    CheckState.UNDECIDED: "failed",
    CheckState.FAILED: "failed",
}
# Its CommitStatus has no move from pending to pending, and answers 400 with these words.
_ALREADY_PENDING = "Cannot transition status via :enqueue"
# CommitStatus validates the length of `description` and of `target_url`.
_MAX_FIELD_CHARS = 255
_DEVELOPER = 30
# A merge train's commit is judged for itself, so its pipeline gets no other's status.
_TRIAL_MERGE_REF = re.compile(r"refs/merge-requests/\d+/merge")
_PIPELINES_SEARCHED = 10


class GitLab(Forge):
    NAME = "GitLab"
    EXAMPLE = "https://gitlab.com/GROUP/PROJECT"
    ACCESS = "the scope api and the role Developer, or Maintainer for a protected branch"

    @staticmethod
    def locate(url: httpx.URL) -> ForgeRepo | None:
        """Finds the project. Groups nest, so a GitLab below a path has `/api/v4/` before them."""
        root, is_below, rest = f"/{'/'.join(path_segments(url))}".partition("/api/v4/")
        root, names = (root, rest.split("/")) if is_below else ("", path_segments(url))
        if not names[1:] or "-" in names:
            return None
        return ForgeRepo(url.copy_with(path=f"{root}/api/v4/"), f"projects/{'%2F'.join(names)}")

    def headers(self) -> Mapping[str, str]:
        return {"PRIVATE-TOKEN": self.token}

    def account(self) -> tuple[object, str]:
        user = self.call("GET", self.repository.api.join("user"))
        return user["id"], user["username"]

    def check_access(self) -> None:
        permissions = self.call("GET", self.url()).get("permissions") or {}
        levels = [held["access_level"] for held in permissions.values() if held]
        if levels and max(levels) < _DEVELOPER:
            raise Undeliverable(f"The token's role is too low. It needs {self.ACCESS}.")

    def set_status(self, check: CommitCheck) -> None:
        status = {
            "state": _STATES[check.state],
            "name": context_of(check),
            "description": clipped(check.description, _MAX_FIELD_CHARS),
        }
        if len(check.link) <= _MAX_FIELD_CHARS:
            status["target_url"] = check.link
        # A status is a job of a pipeline, and a merge request heeds only its own. Given a commit
        # alone, GitLab takes that commit's newest pipeline, or makes one that holds nothing else.
        commit = check.revision.commit
        found = (self._pipeline_of(number, commit) for number in pull_requests_of(check.revision))
        pipelines = {it["id"]: it["sha"] for it in found if it}
        for pipeline_id, sha in pipelines.items():
            self._post_status(sha, status | {"pipeline_id": pipeline_id})
        # Once it is merged as it stands, its newest pipeline is the branch's.
        if not (pipelines and check.revision.pull_request):
            self._post_status(commit, status)

    def head_of(self, number: int) -> str:
        return str(self.call("GET", self.url(f"merge_requests/{number}"))["sha"])

    def comments(self, number: int) -> Iterator[Comment]:
        notes, page = f"merge_requests/{number}/notes", "1"
        for _ in range(MAX_PAGES):
            # Newest first is the default, in which each new note shifts every page.
            reply = self.request("GET", self.url(notes, sort="asc", per_page=PAGE_SIZE, page=page))
            for note in reply.json():
                yield Comment(f"{notes}/{note['id']}", note["author"]["id"], note["body"])
            # Its Link header names GitLab's external URL, which need not be the one we use.
            if not (page := reply.headers.get("x-next-page", "")):
                return
        raise self.too_many_pages()

    def add_comment(self, number: int, body: str, *, blocks: bool) -> None:
        self.call("POST", self.url(f"merge_requests/{number}/notes"), {"body": body})

    def edit_comment(self, number: int, comment: Comment, body: str, *, blocks: bool) -> None:
        self.call("PUT", self.url(comment.path), {"body": body})

    def _post_status(self, sha: str, status: Mapping[str, object]) -> None:
        try:
            self.call("POST", self.url(f"statuses/{sha}"), status)
        except Undeliverable as refusal:
            if _ALREADY_PENDING not in str(refusal):
                raise

    def _pipeline_of(self, number: int, commit: str) -> Any:
        """Returns the commit's newest pipeline. GitLab lists a merge request's own first."""
        listing = self.url(f"merge_requests/{number}/pipelines", per_page=_PIPELINES_SEARCHED)
        with suppress(Undeliverable):  # The commit itself may still take the status.
            for pipeline in self.call("GET", listing):
                if is_commit(commit, self._built_by(pipeline)):
                    return pipeline
        return None

    def _built_by(self, pipeline: Mapping[str, str]) -> str:
        if not _TRIAL_MERGE_REF.fullmatch(pipeline["ref"]):
            return pipeline["sha"]
        merge = self.call("GET", self.url(f"repository/commits/{pipeline['sha']}"))
        return str(merge["parent_ids"][-1])
