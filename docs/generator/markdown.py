"""The pieces of Markdown that the pages are made of."""

from collections.abc import Iterable, Sequence


def join(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def sentences(*texts: str | None) -> str:
    """Joins the texts that are given into one line."""
    return " ".join(" ".join(filter(None, texts)).split())


def codes(values: Iterable[object], separator: str = ", ") -> str:
    return separator.join(f"`{it}`" for it in values)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Returns a table, or no text if there are no rows."""
    lines = [_row(it) for it in rows]
    return "\n".join([_row(headings), "|---" * len(headings) + "|", *lines]) if lines else ""


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(sentences(it).replace("|", r"\|") for it in cells) + " |"
