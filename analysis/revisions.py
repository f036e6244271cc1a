"""A project's commits, and the verdict that each one has."""

import re
from dataclasses import dataclass

from django.db.models import QuerySet

from analysis.errors import BadInput
from analysis.models import Project, Revision
from analysis.stats.comparison import Verdict

WORST_FIRST = (
    Verdict.FAILED,
    Verdict.REGRESSED,
    Verdict.INCONCLUSIVE,
    Verdict.IMPROVED,
    Verdict.UNCHANGED,
)
_COMMIT = re.compile(r"\w[\w.+@-]{0,99}")
_SHORTEST_PREFIX = 7


@dataclass(frozen=True)
class Change:
    """Where a comparison belongs in its repository. All of it is optional."""

    commit: str = ""
    base: str = ""
    branch: str = ""
    pull_request: int | None = None

    def __post_init__(self) -> None:
        for name in (self.commit, self.base):
            if name and not _COMMIT.fullmatch(name):
                raise BadInput(
                    f"{name!r} cannot name a commit. Give its hash, as `git rev-parse` prints it."
                )


def record_revision(project: Project, change: Change) -> Revision | None:
    """What a later submission leaves out stays as it was."""
    if not change.commit:
        return None
    facts = {"base": change.base, "branch": change.branch, "pull_request": change.pull_request}
    given = {name: value for name, value in facts.items() if value}
    return project.revisions.update_or_create(commit=change.commit, defaults=given)[0]


def find_revision(revisions: QuerySet[Revision], commit: str) -> Revision | None:
    """By its whole name or, as git does, by a prefix that only it has."""
    if exact := revisions.filter(commit=commit).first():
        return exact
    if len(commit) < _SHORTEST_PREFIX:
        return None
    found = list(revisions.filter(commit__startswith=commit)[:2])
    return found[0] if len(found) == 1 else None


def update_verdict(revision: Revision) -> None:
    """The worst of the latest answers to each question. A fault never replaces a measurement."""
    revision = Revision.objects.select_for_update().get(pk=revision.pk)
    answers = revision.comparisons.order_by("measured", "id").only("revision", "subject", "verdict")
    latest = {answer.subject: answer for answer in answers}
    revision.deciding = min(
        latest.values(), key=lambda answer: WORST_FIRST.index(Verdict(answer.verdict))
    )
    revision.save(update_fields=["deciding"])
