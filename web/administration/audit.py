"""Records who changed what."""

from analysis.models import Project
from web.models import AuditEntry

COMMAND_LINE = "command line"
"""Who is said to run `pacegate` on the server. No account's name can hold a space."""


def audit(by: object, action: str, project: Project | None = None) -> None:
    """Logs that `by`, a user or a token, did `action`, such as "cancelled job 12"."""
    printable = "".join(char if char.isprintable() else " " for char in action)
    AuditEntry.objects.create(by=str(by), action=printable, project=project)
