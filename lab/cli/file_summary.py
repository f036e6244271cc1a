"""What `inspect` shows of a file."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class FileSummary:
    """What a file holds: as the public JSON document, and as a headline over a table."""

    document: dict[str, object]
    headline: str
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()
    """Lines under the headline."""
