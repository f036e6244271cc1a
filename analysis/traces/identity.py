"""What makes a span the same span in another run, and the rules that a suite adds to that."""

import re
from fnmatch import fnmatchcase
from typing import NamedTuple

import regex

from analysis.errors import BadInput
from analysis.limits import MAX_MATCH_S
from analysis.traces.names import normalise_name, normalise_route, without_origin
from analysis.traces.spans import Span, SpanKind
from analysis.values import Value


class Rewrite(Value):
    """A regular expression and its replacement, as `re.sub` takes them."""

    pattern: str
    replacement: str


class TraceRules(Value):
    rewrite: tuple[Rewrite, ...] = ()
    """Applied in order to names and routes, before the built-in rules."""
    exclude: tuple[str, ...] = ()
    """Globs for the routes, or names, of spans to leave out with all that they call."""


NO_RULES = TraceRules()
_BARE_METHOD = re.compile(r"(?:http )?(?:get|head|post|put|patch|delete|options)", re.IGNORECASE)


class SpanKey(NamedTuple):
    service: str
    name: str
    """As it appears in a path. Never empty."""
    kind: SpanKind
    method: str
    route: str

    @property
    def title(self) -> str:
        """The name, with the route where the name alone (often just `GET`) does not give it."""
        if not self.route or "/" in self.name:
            return self.name
        path = self.route.partition("?")[0]
        if path.lower() in self.name.lower():
            return self.name
        if _BARE_METHOD.fullmatch(self.name):
            return f"{self.name} {path}"
        return f"{self.name} ({f'{self.method} {path}'.strip()})"

    @property
    def mention(self) -> str:
        """The title for a sentence, with the service where one such as `get` says too little."""
        is_vague = self.service and _BARE_METHOD.fullmatch(self.title)
        return f"{self.title} in {self.service}" if is_vague else self.title


def identify(span: Span, rules: TraceRules = NO_RULES) -> SpanKey | None:
    """Returns what identifies a span across runs, or None if the rules exclude it."""
    name, route = span.name, span.route
    for rule in rules.rewrite:
        name = rewritten(rule.pattern, rule.replacement, name)
        route = route and rewritten(rule.pattern, rule.replacement, route)
    route = route and normalise_route(route)
    name = normalise_name(name) or f"{span.method} {route}".strip() or "(unnamed)"
    if rules.exclude and _is_excluded((span.name, name), (span.route, route), rules.exclude):
        return None
    return SpanKey(span.service, name, span.kind, span.method, route)


def _is_excluded(names: tuple[str, str], routes: tuple[str, str], globs: tuple[str, ...]) -> bool:
    """Whether a glob matches the text, either as it was recorded or as a report shows it."""
    urls = [*routes, *(name.partition(" ")[2] for name in names if "/" in name)]
    urls += [without_origin(url) for url in urls]
    texts = {form for text in (*names, *urls) for form in (text, text.partition("?")[0]) if form}
    return any(fnmatchcase(text, glob) for text in texts for glob in globs)


def rewritten(pattern: str, replacement: str, text: str) -> str:
    """Does what `re.sub` does, under a time limit, which `re` lacks."""
    try:
        return regex.sub(pattern, replacement, text, timeout=MAX_MATCH_S)
    except TimeoutError:
        raise BadInput(
            f"The rewrite pattern `{pattern}` took over {MAX_MATCH_S} s, the limit, on "
            f"{text[:80]!r}. Write it without nested or overlapping repeats, such as (a+)+."
        ) from None
