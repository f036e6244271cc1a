"""What git knows of the source behind a build, by which the server knows a change again."""

from typing import Annotated

from pydantic import Field

from analysis.values import Value

MOST_ANCESTORS = 50
"""How far behind a base a stored build is looked for."""

GitHash = Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})?$")]


class CommitSource(Value):
    tree: GitHash = ""
    patch: GitHash = ""
    """A hash of what it changes, which a clean merge, squash or rebase keeps. Empty for nothing."""
    merged: GitHash = ""
    """The second parent of a merge."""


class GitFacts(Value):
    tree: GitHash = ""
    """Of what was built, which for a pull request is often a trial merge."""
    patch: GitHash = ""
    """Of all that the build adds to its base."""
    fork: GitHash = ""
    """The merge-base of the commit and its base."""
    base_age_s: Annotated[int, Field(ge=0, le=10**10)] = 0
    commits: Annotated[dict[GitHash, CommitSource], Field(max_length=3 * MOST_ANCESTORS)] = {}
    """The base, its ancestors, and the commits of a push."""

    def of(self, commit: str) -> CommitSource:
        return self.commits.get(commit, CommitSource())
