"""The lines of one class in an R8 mapping: its methods, by their obfuscated names and positions.

A line reads `[first:last:]type [class.]method(arguments)[:first[:last]] -> name`. Lines in a row
with the same name and range are one position, inlined, the innermost frame first. A comment below
a line may say more of it, in JSON that is not always strict.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

_METHOD = re.compile(
    r"\s++(?:(\d{1,9}):(\d{1,9}):)?[^\s(]++ ([^\s(]++)\(([^)]*+)\)"
    r"(?::(\d{1,9})(?::(\d{1,9}))?)? -> (\S+)\s*"
)
_NOTE_ID = re.compile(r"\bid['\"]?\s*:\s*['\"](?:com\.android\.tools\.r8\.)?(\w+)")
_FILE_NAME = re.compile(r"fileName['\"]?\s*:\s*['\"]([^'\"]+)")
_POSITION = re.compile(r"['\"](\d{1,9})['\"]\s*:\s*(\d{1,9})")
_THROWS = re.compile(r"throws\(L([^;()]+);\)")
_REMOVED_FRAMES = re.compile(r"removeInnerFrames\((\d{1,9})\)")


class Frame(NamedTuple):
    owner: str
    """The original class."""
    method: str
    first_line: int | None = None
    last_line: int | None = None


@dataclass
class Position:
    """A range of an obfuscated method's lines, and the original frames that it stands for."""

    lines: range | None
    frames: list[Frame]
    arguments: str = ""
    """The original types of the outermost frame's arguments, joined by commas."""
    is_synthesized: bool = False
    """Of the outermost frame: the compiler made it up."""
    is_outline: bool = False
    call_sites: dict[int, int] = field(default_factory=dict)
    """For a line of the outline that it calls, the line of this method that it came from."""
    hidden_by: dict[str, int] = field(default_factory=dict)
    """For an exception thrown here, how many inner frames had not yet been entered."""

    @property
    def written_frames(self) -> list[Frame]:
        return self.frames[:-1] if self.is_synthesized and len(self.frames) > 1 else self.frames

    def original_line(self, frame: Frame, line: int) -> int:
        if frame.first_line is None:
            return line
        if self.lines is None or frame.last_line is None:
            return frame.first_line
        return min(
            frame.first_line + line - self.lines.start, max(frame.first_line, frame.last_line)
        )


class Members:
    def __init__(self, owner: str, text: str) -> None:
        self.source_file = ""
        self.methods: dict[str, list[Position]] = defaultdict(list)
        position = None
        for line in text.split("\n"):
            if line.lstrip().startswith("#"):
                self._read_note(line, position)
            elif line.strip():
                method = _METHOD.fullmatch(line)
                position = method and self._read_method(owner, method, position)

    def _read_method(self, owner: str, line: re.Match[str], previous: Position | None) -> Position:
        first, last, name, arguments, original_first, original_last, obfuscated = line.groups()
        inlined_from, _, method = name.rpartition(".")
        original = (int(number) for number in (original_first, original_last) if number)
        frame = Frame(inlined_from or owner, method, *original)
        lines = range(int(first), int(last) + 1) if first else None
        positions = self.methods[obfuscated]
        is_caller = lines and original_first and positions and positions[-1] is previous
        if is_caller and positions[-1].lines == lines:
            positions[-1].frames.append(frame)
        else:
            positions.append(Position(lines, [frame]))
        positions[-1].arguments = arguments
        return positions[-1]

    def _read_note(self, line: str, position: Position | None) -> None:
        kind = found[1] if (found := _NOTE_ID.search(line)) else ""
        if kind == "sourceFile" and (name := _FILE_NAME.search(line)):
            self.source_file = name[1]
        if position is None:
            return
        position.is_synthesized |= kind == "synthesized"
        position.is_outline |= kind == "outline"
        if kind == "outlineCallsite":
            position.call_sites = {int(old): int(new) for old, new in _POSITION.findall(line)}
        if (thrown := _THROWS.search(line)) and (removed := _REMOVED_FRAMES.search(line)):
            position.hidden_by[thrown[1].replace("/", ".")] = int(removed[1])
