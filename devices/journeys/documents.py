"""Reads YAML as Maestro does: `yes`, `off` and `007` stay text, and each value keeps its line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import yaml

from analysis.errors import BadInput
from analysis.limits import MAX_FLOW_NESTING, MAX_FLOW_VALUES
from devices.journeys.model import Extra

_NULLS = ("", "~", "null", "Null", "NULL")
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_MERGE = "<<"


class Unreadable(Exception):
    """A command cannot be run as written. The reason quotes no value, as one may be secret."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        self.reason, self.line = reason, line


@dataclass(frozen=True)
class YamlNode:
    line: int
    value: str | list["YamlNode"] | dict[str, "YamlNode"] | None
    is_quoted: bool = False
    size: int = 1
    """The values in it, with aliases expanded."""
    height: int = 1

    def text(self, key: str) -> str:
        if not isinstance(self.value, str):
            raise Unreadable(f"needs a text or a number for `{key}`.", self.line)
        return self.value

    def flag(self, key: str) -> bool:
        if not isinstance(self.value, str) or self.value.lower() not in _FLAGS:
            raise Unreadable(f"needs true or false for `{key}`.", self.line)
        return _FLAGS[self.value.lower()]

    def whole(self, key: str) -> int:
        if not re.fullmatch(r"-?\d[\d_]{0,9}(\.\d*)?", text := self.text(key).strip()):
            raise Unreadable(f"needs a whole number for `{key}`.", self.line)
        return int(float(text.replace("_", "")))

    def items(self, key: str) -> list["YamlNode"]:
        if not isinstance(self.value, list):
            raise Unreadable(f"needs a list for `{key}`, with `- ` before each item.", self.line)
        return self.value

    def table(self, key: str) -> dict[str, "YamlNode"]:
        """Returns the keys that have a value."""
        if not isinstance(self.value, dict | None):
            raise Unreadable(f"needs keys and values under `{key}`.", self.line)
        return {name: it for name, it in (self.value or {}).items() if it.value is not None}

    def typed(self, key: str) -> Extra:
        text = self.text(key)
        if self.is_quoted:
            return text
        if text.lower() in ("true", "false"):
            return self.flag(key)
        if re.fullmatch(r"-?(0|[1-9]\d{0,17})", text):
            return int(text)
        return float(text) if re.fullmatch(r"-?\d{1,18}\.\d+", text) else text

    def plain(self) -> object:
        """Returns its content, without its layout."""
        if isinstance(self.value, dict):
            return [[key, it.plain()] for key, it in self.value.items()]
        return [it.plain() for it in self.value] if isinstance(self.value, list) else self.value


def read_documents(text: str, source: str) -> list[YamlNode]:
    """Returns the documents that are not empty."""
    events = yaml.parse(text, Loader=yaml.CBaseLoader)
    composer = _Composer(events, source)
    try:
        starts = (it for it in events if isinstance(it, yaml.DocumentStartEvent))
        documents = [composer.node(next(events), 1) for _ in starts]
    except yaml.MarkedYAMLError as error:
        line = min(error.problem_mark.line if error.problem_mark else 0, text.rstrip().count("\n"))
        fix = "Indent with spaces, and put a text that holds `: ` or `\\` between single quotes."
        if "\N{NO-BREAK SPACE}" in text:
            fix = "It holds no-break spaces, as text from a web page does. Use plain ones."
        raise BadInput(
            f"{source}, line {line + 1}: not valid YAML ({error.problem}). {fix}"
        ) from None
    except yaml.YAMLError:
        raise BadInput(f"{source} holds a control character. Remove it.") from None
    return [it for it in documents if it.value is not None]


class _Composer:
    def __init__(self, events: Iterator[yaml.Event], source: str) -> None:
        self._events, self._source = events, source
        self._anchors: dict[str, YamlNode] = {}

    def node(self, event: yaml.Event, depth: int) -> YamlNode:
        line = event.start_mark.line + 1 if event.start_mark else 1
        anchor = getattr(event, "anchor", None)
        if isinstance(event, yaml.AliasEvent):
            if anchor not in self._anchors:
                raise self._refusal(line, "an alias has no anchor. Quote a text that starts with *")
            node = self._anchors[anchor]
        elif isinstance(event, yaml.ScalarEvent):
            if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
                raise self._refusal(line, "YAML reads ! as a tag. Quote a text that starts with it")
            is_quoted = bool(event.style or event.tag)
            is_null = event.value in _NULLS and not is_quoted
            node = YamlNode(line, None if is_null else event.value, is_quoted)
        elif depth > MAX_FLOW_NESTING:
            node = YamlNode(line, None)
        else:
            node = self._collection(isinstance(event, yaml.MappingStartEvent), line, depth)
        if depth + node.height - 1 > MAX_FLOW_NESTING:
            raise self._refusal(line, f"it is nested over {MAX_FLOW_NESTING} deep. Flatten it")
        if node.size > MAX_FLOW_VALUES:
            raise self._refusal(line, f"it holds over {MAX_FLOW_VALUES:,} values. Split the flow")
        if anchor:
            self._anchors[anchor] = node
        return node

    def _collection(self, is_mapping: bool, line: int, depth: int) -> YamlNode:
        parts = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            parts.append(self.node(event, depth + 1))
        size = 1 + sum(it.size for it in parts)
        height = 1 + max((it.height for it in parts), default=0)
        return YamlNode(line, self._mapping(parts) if is_mapping else parts, False, size, height)

    def _mapping(self, parts: list[YamlNode]) -> dict[str, YamlNode]:
        found: dict[str, YamlNode] = {}
        for key, node in zip(parts[::2], parts[1::2], strict=True):
            if not isinstance(key.value, str):
                raise self._refusal(key.line, "a key is not text. Quote a text that starts with {")
            merged = node.value if isinstance(node.value, list) else [node]
            tables = [it.value for it in merged if isinstance(it.value, dict)]
            if key.value == _MERGE and len(tables) == len(merged):
                for table in tables:
                    found = table | found
            else:  # As in Maestro, the last of two equal keys wins.
                found[key.value] = node
        return found

    def _refusal(self, line: int, reason: str) -> BadInput:
        return BadInput(f"{self._source}, line {line}: {reason}.")
