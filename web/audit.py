"""Records who changed what."""

from analysis.models import Project
from web.models import AuditEntry


def audit(by: object, action: str, project: Project | None = None) -> None:
    """`by` is a user or a token. `action` completes the sentence: "cancelled job 12"."""
    AuditEntry.objects.create(by=str(by), action=action, project=project)
