"""Numbers call paths. The same span under two callers is two paths.

A path's number is always greater than its parent's, so a loop over the numbers goes from the
roots down, and in reverse from the leaves up.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from analysis.traces.identity import NO_RULES, SpanKey, TraceRules, identify
from analysis.traces.spans import Span

NO_PATH = -1
"""The parent of a root, and the place of a path on a side that lacks it."""


class CallPaths:
    """Grows as it meets new paths. Share one between two sides to give them the same numbers."""

    def __init__(self, rules: TraceRules = NO_RULES) -> None:
        self.parents: list[int] = []
        self.identities: list[SpanKey] = []
        self.callers_of_excluded: set[int] = set()
        self._rules = rules
        self._numbers: dict[tuple[int, SpanKey], int] = {}
        self._as_recorded: dict[tuple[int, str, str, str, str, str], int] = {}

    def number(self, parent: int, identity: SpanKey) -> int:
        path = self._numbers.setdefault((parent, identity), len(self.parents))
        if path == len(self.parents):
            self.parents.append(parent)
            self.identities.append(identity)
        return path

    def adopt(self, parents: Iterable[int], identities: Iterable[SpanKey]) -> list[int]:
        """The number here of each path that was numbered elsewhere."""
        numbers: list[int] = []
        for parent, identity in zip(parents, identities, strict=True):
            numbers.append(self.number(NO_PATH if parent == NO_PATH else numbers[parent], identity))
        return numbers

    def walk(self, roots: Sequence[Span]) -> Iterator[tuple[Span, int]]:
        """Each span that is not excluded, with its path, depth first."""
        known = self._as_recorded
        pending = [(NO_PATH, iter(roots))]
        while pending:
            parent, siblings = pending[-1]
            for span in siblings:
                key = parent, span.name, span.service, span.kind, span.method, span.route
                path = known.get(key)
                if path is None:
                    identity = identify(span, self._rules)
                    if identity is None:
                        self.callers_of_excluded.add(parent)
                        continue
                    path = self.number(parent, identity)
                    # Text with an id in it is unlikely to come again.
                    if identity.name == span.name and identity.route == span.route:
                        known[key] = path
                yield span, path
                if span.children:
                    pending.append((path, iter(span.children)))
                    break
            else:
                pending.pop()


def names_of(path: int, parents: Sequence[int], identities: Sequence[SpanKey]) -> tuple[str, ...]:
    """Returns a path's names from the root down, as JSON gives them."""
    names = []
    while path != NO_PATH:
        names.append(identities[path].name)
        path = parents[path]
    return tuple(reversed(names))


def flow_roots(parents: Sequence[int]) -> list[int]:
    roots: list[int] = []
    for path, parent in enumerate(parents):
        roots.append(path if parent == NO_PATH else roots[parent])
    return roots


def depths_of(parents: Sequence[int]) -> list[int]:
    depths: list[int] = []
    for parent in parents:
        depths.append(0 if parent == NO_PATH else depths[parent] + 1)
    return depths


def children_of(parents: Iterable[int]) -> dict[int, list[int]]:
    """Returns each path's children. The roots are under NO_PATH."""
    children = defaultdict(list)
    for path, parent in enumerate(parents):
        children[parent].append(path)
    return children


def depth_first(root: int, children: dict[int, list[int]]) -> Iterator[int]:
    pending = [root]
    while pending:
        yield (path := pending.pop())
        pending += reversed(children[path])
