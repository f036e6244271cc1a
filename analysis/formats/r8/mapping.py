"""Restores the names in spans and stack traces, with R8's `mapping.txt`."""

import re
import zlib
from functools import lru_cache
from pathlib import Path
from typing import IO

from analysis.errors import BadInput
from analysis.formats.r8.classes import PackedClass, read_classes
from analysis.formats.r8.members import Frame, Position

_JAVA_NAME = r"(?<![\w$./-])[\w$]++(?:(?:\.|#|::)(?:[\w$]++|<(?:cl)?init>))*+(?![/-])"
# ART names a class that it loads by its descriptor, and a method that it compiles or waits in by
# its signature. A Handler's span is `class: callback class` or `class: #message`.
_SPELLINGS = re.compile(
    r"(?<![\w$./-])(?:L(?P<descriptor>[\w$/-]++);"
    r"|(?P<returns>[\w$.-]++(?:\[\])*+) (?P<owner>[\w$.-]+)\.(?P<method>[\w$<>-]++)"
    r"\((?P<arguments>[\w$., \[\]-]*+)(?:(?P<closed>\))|$)"
    r"(?:\((?P<file>[^()]*):(?P<line>-?\d{1,9})\))?"
    r"|(?<=VerifyClass )(?P<verified>[\w$.-]++)"
    r"|\A[\w$]++(?=: (?P<handled>#\d++|[\w$.]++)\Z))"
    rf"|{_JAVA_NAME}"
)
_TYPE = re.compile(r"[\w$.-]+")
_LAST_PART = re.compile(r"(.+)(\.|#|::)([^.#:]+)")
_FRAME_LINE = re.compile(r"(.*?\bat )([^\s(]+)\.([^\s.(]+)\(([^():]*)(?::(\d{1,9}))?\)(.*)")
_THROWN = re.compile(r"(^\s*+|: |\" )([\w$.]++)(?=:|\s*$)")
_AMBIGUOUS = "<OR> "
"""How R8's own retrace marks another reading of the frame above."""
_PARSED_CLASSES = 1024


class Mapping:
    def __init__(self, classes: dict[str, PackedClass]) -> None:
        self._classes = classes
        self._obfuscated = {found.name: name for name, found in classes.items()}
        self._members = lru_cache(_PARSED_CLASSES)(lambda name: classes[name].members())

    @property
    def class_count(self) -> int:
        return len(self._classes)

    def restore_name(self, name: str) -> str:
        """Restores `class`, `class.method`, `class#method`, `class::method` and ART's forms."""

        def restored(found: re.Match[str]) -> str:
            if descriptor := found["descriptor"]:
                return f"L{self._original(descriptor.replace('/', '.')).replace('.', '/')};"
            if found["method"]:
                return self._restore_signature(found)
            handled = found["handled"] or ""
            if found["verified"] or handled.startswith("#") or handled in self._classes:
                return self._original(found[0])
            # R8 names classes `a`, `db` and `on`, which in a sentence are just words.
            stands_alone = not name[: found.start()].rstrip().rpartition(":")[2]
            stands_alone &= found.end() == len(name)
            if found[0] in self._classes and ("." in found[0] or stands_alone):
                return self._classes[found[0]].name
            return self.restore_method(found[0])

        return _SPELLINGS.sub(restored, name)

    def restore_stack(self, text: str) -> str:
        """Restores a stack trace. A line may have a prefix, as in logcat, or name no class."""
        restored: list[str] = []
        thrown, outline_line = "", None
        for line in text.replace("\r\n", "\n").split("\n"):
            frame = _FRAME_LINE.fullmatch(line)
            if frame is None:
                thrown = next(
                    (name for _, name in _THROWN.findall(line) if self._is_class(name)), ""
                )
                restored.append(self._restore_thrown(line, thrown))
                outline_line = None
                continue
            positions, number = self._locate(frame, outline_line)
            is_outline = any(position.is_outline for position in positions)
            if not is_outline:
                restored += self._frame_lines(frame, positions, number, thrown)
            thrown, outline_line = "", number if is_outline else None
        return "\n".join(restored)

    def _original(self, name: str) -> str:
        return self._classes[name].name if name in self._classes else name

    def _restore_signature(self, found: re.Match[str]) -> str:
        """Restores `type class.method(type, type)`, which `(file:line)` may follow."""
        returns, arguments = (
            _TYPE.sub(lambda name: self._original(name[0]), found[part])
            for part in ("returns", "arguments")
        )
        owner, method, file = found["owner"], found["method"], found["file"]
        name = f"{self._original(owner)}.{method}"
        if owner in self._classes:
            positions = self._members(owner).methods.get(method, [])
            overloads = [it for it in positions if it.arguments == arguments.replace(" ", "")]
            at_line = _at_line(overloads or positions, int(found["line"] or 0))
            name = _method_names(at_line, ".") or name
            file = self._file_of(self._classes[owner].name)
        place = f"({file}:{found['line']})" if found["line"] else ""
        return f"{returns} {name}({arguments}{found['closed'] or ''}{place}"

    def _is_class(self, name: str) -> bool:
        return "." in name or name in self._classes

    def _restore_thrown(self, line: str, thrown: str) -> str:
        if thrown not in self._classes:
            return line
        found = next(found for found in _THROWN.finditer(line) if found[2] == thrown)
        return line[: found.start(2)] + self._classes[thrown].name + line[found.end(2) :]

    def restore_method(self, name: str) -> str:
        """Restores `class.method`. Methods that R8 gave one name are joined by `|`."""
        parts = _LAST_PART.fullmatch(name)
        if parts is None or parts[1] not in self._classes:
            return name
        owner, mark, method = parts.groups()
        positions = self._members(owner).methods.get(method)
        if not positions:
            return f"{self._classes[owner].name}{mark}{method}" if "." in owner else name
        return _method_names(positions, mark)

    def _locate(self, frame: re.Match[str], outline_line: int | None) -> tuple[list[Position], int]:
        """The positions that a frame may be at, and its line, which is 0 if it has none."""
        owner, method, line = frame[2], frame[3], int(frame[5] or 0)
        positions = self._members(owner).methods.get(method, []) if owner in self._classes else []
        found = _at_line(positions, line)
        for position in found:
            if outline_line is not None and outline_line in position.call_sites:
                line = position.call_sites[outline_line]
                return _at_line(positions, line), line
        return found, line

    def _frame_lines(
        self, frame: re.Match[str], positions: list[Position], line: int, thrown: str
    ) -> list[str]:
        before, owner, method, _, _, after = frame.groups()
        if owner not in self._classes:
            return [frame[0]]
        positions = positions or [Position(None, [Frame(self._classes[owner].name, method)])]
        readings = dict.fromkeys(self._reading(position, line, thrown) for position in positions)
        lines = []
        for place, reading in enumerate(readings):
            for depth, text in enumerate(reading):
                mark = _AMBIGUOUS if place and not depth else ""
                lines.append(f"{before.removesuffix('at ')}{mark}at {text}{after}")
        return lines

    def _reading(self, position: Position, line: int, thrown: str) -> tuple[str, ...]:
        frames = position.written_frames
        if position.lines is not None and line not in position.lines:
            return (self._frame_text(frames[-1], 0),)
        frames = frames[position.hidden_by.get(thrown, 0) :] or frames[-1:]
        return tuple(self._frame_text(f, position.original_line(f, line)) for f in frames)

    def _frame_text(self, frame: Frame, line: int) -> str:
        file = self._file_of(frame.owner)
        return f"{frame.owner}.{frame.method}({file}{f':{line}' if line else ''})"

    def _file_of(self, original_class: str) -> str:
        obfuscated = self._obfuscated.get(original_class)
        outer_class = original_class.rpartition(".")[2].partition("$")[0]
        return (obfuscated and self._members(obfuscated).source_file) or f"{outer_class}.java"


def read_mapping(file: Path | IO[bytes], source: str = "mapping.txt") -> Mapping:
    """Reads a mapping, which may be gzipped. A stream must be able to seek; `source` names it."""
    try:
        if isinstance(file, Path):
            source = str(file)
            with file.open("rb") as stream:
                return read_mapping(stream, source)
        classes = read_classes(file, source)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or "it is damaged or cut off"
        raise BadInput(f"{source} cannot be read: {reason}. Check the path and the file.") from None
    if not classes:
        raise BadInput(
            f"{source} is not an R8 mapping: no line reads like `com.example.Chat -> a.b:`. "
            "Give the build's mapping.txt, from build/outputs/mapping/."
        )
    return Mapping(classes)


def _method_names(positions: list[Position], mark: str) -> str:
    """Returns each original method that the positions may be, joined by `|`."""
    written = [position for position in positions if not position.is_synthesized] or positions
    return "|".join(sorted({mark.join(position.written_frames[-1][:2]) for position in written}))


def _at_line(positions: list[Position], line: int) -> list[Position]:
    """Returns the positions at a line. With none in range, it could be any method of that name."""
    within = [p for p in positions if p.lines is not None and line in p.lines]
    return within or [p for p in positions if line and p.lines is None] or positions
