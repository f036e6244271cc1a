"""What an import of field samples reports, on the server and to its client."""

from analysis.values import Value


class ImportedSamples(Value):
    project: str
    stored: int
    already_stored: int
    """Samples that an earlier import of the same file had stored."""
    scenarios: tuple[str, ...]
    versions: tuple[str, ...]
    left_out: tuple[str, ...]
    """Sentences that say what gave no sample, and why."""
