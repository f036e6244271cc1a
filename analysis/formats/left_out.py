"""Collects the odd entries of a file that is read without them."""

from collections.abc import Iterator
from contextlib import contextmanager

from analysis.errors import BadInput

_MOST_NAMED = 10


class LeftOut:
    """The odd entries of a recording whose entries are independent, so that one spoils no other."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._named: list[str] = []
        self._count = 0

    def add(self, problem: str) -> None:
        """Notes an odd entry. `problem` is a sentence that names it."""
        self._count += 1
        if self._count <= _MOST_NAMED:
            self._named.append(problem)

    @contextmanager
    def if_odd(self) -> Iterator[None]:
        """Leaves the entry out if reading it raises BadInput."""
        try:
            yield
        except BadInput as error:
            self.add(str(error))

    def raise_first(self) -> None:
        """Refuses the file for its first odd entry, if any. Call it when nothing else was read."""
        if self._named:
            raise BadInput(f"{self._named[0]} Nothing else in it can be read. Export it again.")

    def warnings(self) -> tuple[str, ...]:
        unnamed = self._count - len(self._named)
        rest = [f"{self._source}: {unnamed:,} more were left out."] if unnamed else []
        return *(f"{problem} It was left out." for problem in self._named), *rest
