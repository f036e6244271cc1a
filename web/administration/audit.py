"""Records who changed what."""

from analysis.history.triage import TriageOutcome
from analysis.models import Alert, Project, StoredComparison
from scheduler.models import FieldAlert, Job
from web.models import AuditEntry

COMMAND_LINE = "command line"
"""Who is said to run `pacegate` on the server. No account's name can hold a space."""


def audit(by: object, action: str, project: Project | None = None) -> None:
    """Logs that `by`, a user or a token, did `action`, such as "cancelled job 12"."""
    printable = "".join(char if char.isprintable() else " " for char in action)
    AuditEntry.objects.create(by=str(by), action=printable, project=project)


def audit_triage(by: object, alert: Alert | FieldAlert, outcome: TriageOutcome) -> None:
    if isinstance(alert, FieldAlert):
        subject = f"{alert} ({alert.title}, {alert.rollout.subject.name})"
    else:
        subject = f"{alert} ({alert.series}{alert.commit and f', commit {alert.commit}'})"
    if outcome.state:
        note = outcome.note and f": {outcome.note}"
        audit(by, f"marked {subject} as {outcome.state}{note}", alert.project)
    elif outcome.note:
        audit(by, f"wrote a note on {subject}: {outcome.note}", alert.project)


def name_with_commit(subject: Job | StoredComparison) -> str:
    """Names a job or a result as its page does, with the whole hash, which a search then finds."""
    if isinstance(subject, Job):
        name = str(subject)
    else:
        name = str(getattr(subject, "job", f"imported result {subject.pk}"))
    return f"{name} of commit {subject.revision}" if subject.revision else name
