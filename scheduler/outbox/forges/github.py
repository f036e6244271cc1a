"""GitHub, GitHub Enterprise Cloud and GitHub Enterprise Server."""

import re
from collections.abc import Iterator, Mapping

import httpx

from analysis.reports.wording import clipped
from scheduler.outbox.commit_state import CheckState, CommitCheck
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

# A status has no state for a warning.
_STATES = {
    CheckState.PENDING: "pending",
    CheckState.PASSED: "success",
    CheckState.WARNING: "success",
    CheckState.UNDECIDED: "error",
    CheckState.FAILED: "failure",
}
# GitHub answers 422: "description is too long (maximum is 140 characters)", and "description
# doesn't accept 4-byte Unicode".
_MAX_DESCRIPTION_CHARS = 140
_FOUR_BYTES = re.compile("[\U00010000-\U0010ffff]")


class GitHub(Forge):
    NAME = "GitHub"
    EXAMPLE = "https://github.com/OWNER/REPOSITORY"
    ACCESS = "write access to the repository's commit statuses and pull requests"

    @staticmethod
    def locate(url: httpx.URL) -> ForgeRepo | None:
        match path_segments(url):
            case [owner, name]:
                is_cloud = url.host == "github.com" or url.host.endswith(".ghe.com")
                host, root = (f"api.{url.host}", "/") if is_cloud else (url.host, "/api/v3/")
                return ForgeRepo(url.copy_with(host=host, path=root), f"repos/{owner}/{name}")
        return None

    def headers(self) -> Mapping[str, str]:
        return {
            "Authorization": f"Bearer {self.token}",
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
        }

    def account(self) -> tuple[object, str]:
        user = self.call("GET", self.repository.api.join("user"))
        return user["id"], user["login"]

    def check_access(self) -> None:
        # "Users with push access in a repository can create commit statuses."
        if not self.call("GET", self.url()).get("permissions", {}).get("push", True):
            raise Undeliverable(f"The token can only read the repository. It needs {self.ACCESS}.")

    def set_status(self, check: CommitCheck) -> None:
        status = {
            "state": _STATES[check.state],
            "context": context_of(check),
            "description": clipped(_FOUR_BYTES.sub("?", check.description), _MAX_DESCRIPTION_CHARS),
            "target_url": check.link,
        }
        self.call("POST", self.url(f"statuses/{check.revision.commit}"), status)

    def head_of(self, number: int) -> str:
        return str(self.call("GET", self.url(f"pulls/{number}"))["head"]["sha"])

    def comments(self, number: int) -> Iterator[Comment]:
        url = self.url(f"issues/{number}/comments", per_page=PAGE_SIZE)
        for _ in range(MAX_PAGES):
            reply = self.request("GET", url)
            for found in reply.json():
                author = (found["user"] or {}).get("id")
                yield Comment(f"issues/comments/{found['id']}", author, found.get("body") or "")
            # GitHub's best practices: follow the Link header, and build no page's URL.
            if "next" not in reply.links:
                return
            url = url.join(reply.links["next"]["url"])
        raise self.too_many_pages()

    def add_comment(self, number: int, body: str, *, blocks: bool) -> None:
        self.call("POST", self.url(f"issues/{number}/comments"), {"body": body})

    def edit_comment(self, number: int, comment: Comment, body: str, *, blocks: bool) -> None:
        self.call("PATCH", self.url(comment.path), {"body": body})
