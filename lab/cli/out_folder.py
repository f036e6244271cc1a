"""Writes into the folder of `--out`, and says why it cannot."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryFile

from analysis.reports.files import remove_reports, unwritable


def prepare_out(out: Path) -> None:
    """Leaves the folder writable and with no earlier verdict, before minutes of measuring."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=out).close()
        remove_reports(out)
    except OSError as error:
        raise unwritable(out, error) from None


def write_out(out: Path, texts: Mapping[str, str]) -> None:
    """Writes each text into the folder, under its key as the file name."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        for name, text in texts.items():
            (out / name).write_text(text, encoding="utf-8", newline="\n")
    except OSError as error:
        raise unwritable(out, error) from None
