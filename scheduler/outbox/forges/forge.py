"""What the forges have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, ClassVar

import httpx

from scheduler.outbox.commit_state import CommitCheck
from scheduler.outbox.errors import Undeliverable
from scheduler.outbox.http_client import HttpSession, complaint, encoded

MAX_PAGES = 100
# The most that GitHub and GitLab give in a page.
PAGE_SIZE = 100


@dataclass(frozen=True)
class ForgeRepo:
    api: httpx.URL
    """The root of the forge's API, ending in a slash."""
    path: str
    """The repository's own, below that."""


@dataclass(frozen=True)
class Comment:
    path: str
    """Where it is edited, below the repository."""
    author: object
    body: str


class Forge(ABC):
    NAME: ClassVar[str]
    EXAMPLE: ClassVar[str]
    """Of a repository's URL."""
    ACCESS: ClassVar[str]
    """What its token needs."""

    def __init__(self, session: HttpSession, repository: ForgeRepo, token: str) -> None:
        self.session, self.repository, self.token = session, repository, token

    @staticmethod
    @abstractmethod
    def locate(url: httpx.URL) -> ForgeRepo | None:
        """Returns the repository whose page has this address, or None if it cannot be one."""

    @abstractmethod
    def headers(self) -> Mapping[str, str]: ...

    @abstractmethod
    def account(self) -> tuple[object, str]:
        """Returns the id and the name of the token's owner."""

    @abstractmethod
    def check_access(self) -> None:
        """Checks the token, as far as the forge will say without a write."""

    @abstractmethod
    def set_status(self, check: CommitCheck) -> None: ...

    def set_pull_request_status(self, number: int, check: CommitCheck) -> None:  # noqa: B027
        """Does nothing on most forges, which show the status of the head commit."""

    @abstractmethod
    def head_of(self, number: int) -> str: ...

    @abstractmethod
    def comments(self, number: int) -> Iterator[Comment]:
        """Yields the pull request's comments, oldest first."""

    @abstractmethod
    def add_comment(self, number: int, body: str, *, blocks: bool) -> None: ...

    @abstractmethod
    def edit_comment(self, number: int, comment: Comment, body: str, *, blocks: bool) -> None: ...

    def own_comment(self, number: int, marker: str) -> Comment | None:
        """Finds our comment by its marker and, since anyone can copy that, by its author."""
        marked = (it for it in self.comments(number) if it.body.startswith(marker))
        own_id = None
        for comment in marked:
            own_id = own_id or self.account()[0]
            if comment.author == own_id:
                return comment
        return None

    def try_out(self) -> str:
        name = self.account()[1]
        self.check_access()
        return f"Signed in as {name}, and found the repository. Nothing was written."

    def url(self, path: str = "", **query: str | int) -> httpx.URL:
        url = self.repository.api.join(f"{self.repository.path}/{path}".rstrip("/"))
        return url.copy_merge_params(query) if query else url

    def call(self, method: str, url: httpx.URL, document: object = None) -> Any:
        return self.request(method, url, document).json()

    def send(self, method: str, url: httpx.URL, body: bytes) -> httpx.Response:
        return self.session.follow(method, url, self.headers(), body)

    def request(self, method: str, url: httpx.URL, document: object = None) -> httpx.Response:
        body = b"" if document is None else encoded(document)
        reply = self.send(method, url, body)
        status = reply.status_code
        if status in (HTTPStatus.OK, HTTPStatus.CREATED):
            if "json" not in reply.headers.get("content-type", ""):
                raise Undeliverable(
                    f"{url.host} does not answer as {self.NAME} does. Check the URL."
                )
            return reply
        said = complaint(reply, self.token)
        quoted = f" ({said})" if said else ""
        raise Undeliverable(f"{self.NAME} answered {status}{quoted}. {self._fix(status)}")

    def too_many_pages(self) -> Undeliverable:
        return Undeliverable(
            f"The pull request has over {MAX_PAGES * PAGE_SIZE:,} comments, too many to search "
            "for ours. Open a new one."
        )

    def _fix(self, status: int) -> str:
        # Azure DevOps gives its sign-in page the status 203.
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.NON_AUTHORITATIVE_INFORMATION):
            return "The token is wrong or has expired. Set the destination again with a new one."
        if status == HTTPStatus.FORBIDDEN:
            return f"The token needs {self.ACCESS}."
        if status < HTTPStatus.BAD_REQUEST:
            return "The repository has moved. Set the destination again with its new URL."
        return (
            "Check the repository's URL, that the token can see it, and that the pipeline sends "
            "the whole hash of a pushed commit and the right pull request number."
        )


def path_segments(url: httpx.URL) -> list[str]:
    """Splits a path, still percent-encoded, without the `.git` of a clone URL."""
    path = url.raw_path.decode().partition("?")[0].strip("/").removesuffix(".git")
    return [segment for segment in path.split("/") if segment]


def context_of(check: CommitCheck) -> str:
    """Names the status, so that two projects on one repository each have their own."""
    return f"pacegate/{check.revision.project.name}"
