"""Reads the blocks of code that the manual prints."""

import re
import textwrap
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
# One pattern for both, so that a comment in a block is not taken for a heading.
PART = re.compile(
    r"^#+ (?P<heading>[^\n]+)|^ *```(?P<language>\w*)\n(?P<code>.*?)^ *```",
    re.MULTILINE | re.DOTALL,
)


def sections(page_name: str, language: str = "sh") -> dict[str, list[str]]:
    """The blocks of README.md or of a page under docs/, by the nearest heading above them."""
    folder = CHECKOUT if page_name == "README.md" else CHECKOUT / "docs"
    found: dict[str, list[str]] = {}
    heading = ""
    for part in PART.finditer((folder / page_name).read_text(encoding="utf-8")):
        heading = part["heading"] or heading
        if part["language"] == language:
            found.setdefault(heading, []).append(textwrap.dedent(part["code"]))
    return found


def blocks(page_name: str, heading: str | None = None, language: str = "sh") -> list[str]:
    """A page's blocks in order, or only those that stand directly under one heading."""
    found = sections(page_name, language)
    if heading is not None:
        return found[heading]
    return [block for section in found.values() for block in section]
