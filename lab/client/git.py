"""Asks git about the checkout. Without git or a repository, every answer is empty."""

import hashlib
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from analysis.commits.sources import CommitSource

_TIMEOUT_S = 30
_HASH = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_COMMIT_LINE = re.compile(f"^({_HASH.pattern})$", re.MULTILINE)
# A binary file's change shows only in the hashes of its index line.
_POSITIONS = re.compile(r"^(@@ |index (?!.*\nBinary files )).*$", re.MULTILINE)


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

    def sources(self, commits: Sequence[str]) -> dict[str, CommitSource]:
        """Describes each of these commits that the clone has."""
        asked = "--no-walk=unsorted", "--ignore-missing", "--format=%H %T %P", "--stdin"
        listed = self._git("rev-list", *asked, text=_lines(filter(_HASH.fullmatch, commits)))
        rows = [it.split() for it in listed.splitlines() if not it.startswith("commit ")]
        patches = self.patches({commit: parents[0] for commit, _, *parents in rows if parents})
        return {
            commit: CommitSource(
                tree=tree, patch=patches.get(commit, ""), merged="".join(parents[1:2])
            )
            for commit, tree, *parents in rows
        }

    def patches(self, bases: Mapping[str, str]) -> dict[str, str]:
        """Hashes what each commit changes from its base, without line numbers.

        A clean merge keeps one line of context, since git calls changes that touch a conflict.
        `git patch-id` would drop whitespace and, before 2.39, the content of binary files.
        """
        asked = "--stdin", "-p", "-r", "-U1", "--full-index", "--no-renames"
        pairs = _lines(f"{commit} {base}" for commit, base in bases.items())
        _, *parts = _COMMIT_LINE.split(self._git("diff-tree", *asked, text=pairs))
        return {
            commit: hashlib.sha256(_POSITIONS.sub("", diff.strip()).encode()).hexdigest()
            for commit, diff in zip(parts[::2], parts[1::2], strict=True)
        }

    def committed_at_s(self, commit: str) -> int | None:
        shown = self._show("%ct", commit)
        return int(shown) if shown.isdecimal() else None

    def message(self, commit: str) -> str:
        return self._show("%B", commit)

    def committer_email(self, commit: str) -> str:
        return self._show("%ce", commit)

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

    def _show(self, placeholder: str, commit: str) -> str:
        asked = "--no-show-signature", f"--format={placeholder}", "--end-of-options"
        return self._git("log", "-1", *asked, commit, "--")

    def _git(self, *arguments: str, text: str = "") -> str:
        try:
            done = subprocess.run(
                ["git", *arguments],
                cwd=self._folder,
                input=text.encode(),
                capture_output=True,
                timeout=_TIMEOUT_S,
                check=True,
            )
        except (OSError, subprocess.SubprocessError):
            return ""
        return done.stdout.decode(errors="replace").strip()


def _lines(texts: Iterable[str]) -> str:
    return "".join(f"{text}\n" for text in texts)
