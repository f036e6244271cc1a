"""Azure DevOps Services and Server, by the Git API's specification for version 6.0."""

import base64
from collections.abc import Iterator, Mapping

import httpx

from analysis.reports.wording import clipped
from scheduler.outbox.commit_state import CheckState, CommitCheck, is_commit
from scheduler.outbox.forges.forge import Comment, Forge, ForgeRepo, path_segments

# 6.0 reaches back to Azure DevOps Server 2020. In it, a pull request's statuses are a preview.
_VERSION = "6.0"
_PREVIEW = "6.0-preview.1"
_STATES = {
    CheckState.PENDING: "pending",
    CheckState.PASSED: "succeeded",
    CheckState.WARNING: "succeeded",
    CheckState.UNDECIDED: "error",
    CheckState.FAILED: "failed",
}
# The specification states no limit, so this is GitLab's.
_MAX_DESCRIPTION_CHARS = 255


class Azure(Forge):
    NAME = "Azure DevOps"
    EXAMPLE = "https://dev.azure.com/ORGANIZATION/PROJECT/_git/REPOSITORY"
    ACCESS = "the scopes Code (Read & write) and Code (Status)"

    @staticmethod
    def locate(url: httpx.URL) -> ForgeRepo | None:
        match path_segments(url):
            case [*collection, project, "_git", name]:
                if url.host == "dev.azure.com" and not collection:
                    # The project is left out of the URL of a repository that has its name.
                    collection, project = [project], name
                root = "".join(f"/{segment}" for segment in collection)
                api = url.copy_with(raw_path=f"{root}/".encode())
                return ForgeRepo(api, f"{project}/_apis/git/repositories/{name}")
        return None

    def headers(self) -> Mapping[str, str]:
        basic = base64.b64encode(f":{self.token}".encode()).decode()
        return {
            "Authorization": f"Basic {basic}",
            "Accept": "application/json",
            # Without this, a bad token gets a redirect to the sign-in page and not a 401.
            "X-TFS-FedAuthRedirect": "Suppress",
        }

    def account(self) -> tuple[object, str]:
        data = self.call("GET", self.repository.api.join("_apis/connectionData"))
        user = data["authenticatedUser"]
        return user["id"], user["providerDisplayName"]

    def check_access(self) -> None:
        self.call("GET", self._at(""))

    def set_status(self, check: CommitCheck) -> None:
        self.call("POST", self._at(f"commits/{check.revision.commit}/statuses"), _status(check))

    def set_pull_request_status(self, number: int, check: CommitCheck) -> None:
        """Sets what branch policies read, on one iteration, or it would vouch for every push."""
        iterations = [
            push["id"]
            for push in self.call("GET", self._at(f"pullRequests/{number}/iterations"))["value"]
            if is_commit(check.revision.commit, push["sourceRefCommit"]["commitId"])
        ]
        if iterations:
            status = _status(check) | {"iterationId": max(iterations)}
            self.call("POST", self._at(f"pullRequests/{number}/statuses", _PREVIEW), status)

    def head_of(self, number: int) -> str:
        pull_request = self.call("GET", self._at(f"pullRequests/{number}"))
        return str(pull_request["lastMergeSourceCommit"]["commitId"])

    def comments(self, number: int) -> Iterator[Comment]:
        """Yields each thread's first comment. The list has no paging, and keeps deleted ones."""
        threads = f"pullRequests/{number}/threads"
        for thread in self.call("GET", self._at(threads))["value"]:
            for first in thread["comments"][:1]:
                if not (thread.get("isDeleted") or first.get("isDeleted")):
                    path = f"{threads}/{thread['id']}/comments/{first['id']}"
                    yield Comment(path, first["author"]["id"], first.get("content") or "")

    def add_comment(self, number: int, body: str, *, blocks: bool) -> None:
        comment = {"parentCommentId": 0, "commentType": "text", "content": body}
        thread = {"comments": [comment], "status": _thread_status(blocks)}
        self.call("POST", self._at(f"pullRequests/{number}/threads"), thread)

    def edit_comment(self, number: int, comment: Comment, body: str, *, blocks: bool) -> None:
        # The text goes last: once it is right, a second try would change nothing more.
        thread = comment.path.rpartition("/comments/")[0]
        self.call("PATCH", self._at(thread), {"status": _thread_status(blocks)})
        self.call("PATCH", self._at(comment.path), {"content": body})

    def _at(self, path: str, version: str = _VERSION) -> httpx.URL:
        return self.url(path).copy_set_param("api-version", version)


def _status(check: CommitCheck) -> dict[str, object]:
    return {
        "state": _STATES[check.state],
        "context": {"genre": "pacegate", "name": check.revision.project.name},
        "description": clipped(check.description, _MAX_DESCRIPTION_CHARS),
        "targetUrl": check.link,
    }


def _thread_status(blocks: bool) -> str:
    """Returns `active` if it blocks, since a policy can keep such a pull request from merging."""
    return "active" if blocks else "closed"
