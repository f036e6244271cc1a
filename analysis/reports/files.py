"""Writes a comparison's reports into a folder."""

import json
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from analysis.errors import BadInput
from analysis.explanations.explanation import Explanation
from analysis.reports.comparison.html import render_page
from analysis.reports.comparison.junit import render_junit
from analysis.reports.comparison.markdown import render_markdown
from analysis.stats.comparison import Accepted, Comparison
from analysis.stats.samples import Measurements

PAGE = "report.html"
EXPLANATION = "explanation.json"
EVIDENCE_FOLDER = "evidence"
SAMPLES_VERSION = 1


def write_reports(
    folder: Path,
    comparison: Comparison,
    measurements: Measurements,
    explanation: Explanation | None = None,
    accepted: Accepted | None = None,
    summary: str | None = None,
) -> None:
    """Writes every report. The page links to such evidence as the folder holds in `evidence/`."""
    evidence_url = _evidence_urls(folder / EVIDENCE_FOLDER).get
    samples = {"version": SAMPLES_VERSION, **measurements.model_dump(mode="json")}
    reports = {
        PAGE: render_page(comparison, measurements, evidence_url, explanation),
        "comparison.json": json.dumps(comparison.model_dump(mode="json"), indent=2) + "\n",
        "summary.md": summary or render_markdown(comparison),
        "junit.xml": render_junit(comparison, accepted),
        "samples.json": json.dumps(samples) + "\n",
    }
    if explanation:
        reports[EXPLANATION] = explanation.model_dump_json() + "\n"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / EXPLANATION).unlink(missing_ok=True)  # It may be an earlier run's.
        for name, content in reports.items():
            (folder / name).write_text(content, encoding="utf-8", newline="\n")
    except OSError as error:
        raise unwritable(folder, error) from None


def remove_reports(folder: Path) -> None:
    """Removes an earlier run's verdict, which would stand as this one's if this one gives none."""
    for name in (PAGE, "comparison.json", "summary.md", "junit.xml", "samples.json", EXPLANATION):
        with suppress(OSError):  # Writing them will say what is wrong with the folder.
            (folder / name).unlink()


def unwritable(folder: Path, error: OSError) -> BadInput:
    reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
    return BadInput(f"Reports cannot be written to {folder}: {reason}. Name another with --out.")


def _evidence_urls(evidence: Path) -> dict[str, str]:
    paths = (file.relative_to(evidence).as_posix() for file in evidence.rglob("*"))
    return {path: f"{EVIDENCE_FOLDER}/{quote(path, errors='replace')}" for path in paths}
