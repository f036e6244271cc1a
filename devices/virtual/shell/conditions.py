"""Decides the expression given to `test` or `[`."""

import operator
from collections.abc import Callable

from devices.virtual.system.files import ENTER, READ, WRITE, Attribute, Directory, File, Inode
from devices.virtual.system.process import Process

_NUMBER_TESTS: dict[str, Callable[[int, int], bool]] = {
    "-eq": operator.eq,
    "-ne": operator.ne,
    "-lt": operator.lt,
    "-le": operator.le,
    "-gt": operator.gt,
    "-ge": operator.ge,
}
_FILE_TESTS: dict[str, Callable[[Inode, int], bool]] = {
    "-e": lambda node, uid: True,
    "-d": lambda node, uid: isinstance(node, Directory),
    "-f": lambda node, uid: not isinstance(node, Directory),
    "-s": lambda node, uid: not isinstance(node, File) or bool(node.content),
    "-r": lambda node, uid: node.allows(uid, READ),
    "-w": lambda node, uid: node.allows(uid, WRITE),
    "-x": lambda node, uid: not isinstance(node, Attribute) and node.allows(uid, ENTER),
}


def holds(words: list[str], process: Process) -> bool:
    """Evaluates the expression, and raises ValueError for one that it cannot read."""
    match words:
        case [] | [_]:
            return any(words)
        case [left, "=" | "==" | "!=" as sign, right]:
            return (left == right) != (sign == "!=")
        case [left, sign, right] if sign in _NUMBER_TESTS:
            return _NUMBER_TESTS[sign](int(left or 0), int(right or 0))
        case ["!", *rest]:
            return not holds(rest, process)
        case ["-n" | "-z" as sign, text]:
            return bool(text) == (sign == "-n")
        case [sign, path] if sign in _FILE_TESTS:
            node = process.android.files.peek(process.path(path), process.uid)
            return node is not None and _FILE_TESTS[sign](node, process.uid)
    raise ValueError("unexpected operator/operand")
