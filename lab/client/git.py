"""Asks git about the checkout. Without git or a repository, every answer is empty."""

import subprocess
from pathlib import Path

_TIMEOUT_S = 30


class GitCheckout:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def resolve(self, name: str) -> str:
        """Returns the hash of the commit that a tag, a branch or a short hash names."""
        return self._git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def parents(self, commit: str) -> list[str]:
        """Reads the parents from the commit object, since a shallow clone hides them elsewhere."""
        header = self._git("cat-file", "commit", "--end-of-options", commit).partition("\n\n")[0]
        return [line.split()[1] for line in header.splitlines() if line.startswith("parent ")]

    def first_parents(self, commit: str, limit: int, base: str = "") -> list[str]:
        """Lists first parents from `commit` to the first that `base` has or the clone lacks."""
        if not (start := self.resolve(commit)):
            return []
        stop = [f"^{known}"] if (known := self.resolve(base)) else []
        listed = self._git("rev-list", "--first-parent", f"--max-count={limit - 1}", start, *stop)
        chain = listed.split()
        return [*chain, *self.parents(chain[-1])[:1]] if chain else [start]

    def author_and_title(self, commit: str) -> tuple[str, str]:
        if not (known := self.resolve(commit)):
            return "", ""
        plain = "--no-show-signature", "--encoding=UTF-8"
        shown = self._git("log", "-1", *plain, "--format=%aN%x00%s", known, "--")
        author, _, title = shown.partition("\0")
        return author, title

    def committer_email(self, commit: str) -> str:
        return self._git("log", "-1", "--no-show-signature", "--format=%ce", commit, "--")

    def count_ancestors(self, commit: str) -> int:
        return int(self._git("rev-list", "--count", commit, "--") or 0)

    def merge_base(self, commit: str, other: str) -> str:
        return self._git("merge-base", "--end-of-options", commit, other)

    def branch(self) -> str:
        return self._git("branch", "--show-current")

    def default_branch(self) -> str:
        remote = self._git("symbolic-ref", "refs/remotes/origin/HEAD")
        usual = (name for name in ("main", "master") if self.tip_of(name))
        return remote.removeprefix("refs/remotes/origin/") or next(usual, "")

    def tip_of(self, branch: str) -> str:
        return self.resolve(f"refs/remotes/origin/{branch}") or self.resolve(f"refs/heads/{branch}")

    def has_full_history(self) -> bool:
        return self._git("rev-parse", "--is-shallow-repository") == "false"

    def has_uncommitted_changes(self) -> bool:
        return bool(self._git("--no-optional-locks", "status", "--porcelain", "-uno"))

    def _git(self, *arguments: str) -> str:
        try:
            done = subprocess.run(
                ["git", *arguments],
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_TIMEOUT_S,
                check=True,
            )
        except (OSError, subprocess.SubprocessError):
            return ""
        return done.stdout.decode(errors="replace").strip()
