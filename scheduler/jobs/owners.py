"""Who owns each scenario, according to the suites of a project's main branch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.db.models import Max

from analysis.commits.branches import main_branch
from devices.suite.schema import Ownership, Suite
from scheduler.models import CommitSuite


@dataclass(frozen=True)
class ProjectOwners:
    suites: Sequence[Suite]
    """The first that has a scenario decides."""

    def of(self, scenario: str) -> Ownership:
        found = (suite.ownership_of(scenario) for suite in self.suites)
        return next((it for it in found if it is not None), Ownership())

    def owned_by(self, owner: str, scenarios: Iterable[str]) -> list[str]:
        """Returns the owner's among these and those that a suite lists."""
        names = {*scenarios, *(name for suite in self.suites for name in suite.scenarios)}
        return [name for name in names if owner in self.of(name).owners]

    @property
    def names(self) -> list[str]:
        return sorted({name for it in self._all for name in it.owners}, key=str.casefold)

    @property
    def channels(self) -> set[str]:
        return {it.channel for it in self._all if it.channel}

    @property
    def _all(self) -> list[Ownership]:
        return [self.of(name) for suite in self.suites for name in suite.scenarios or [""]]


def owners_in(project_id: int, commit: str = "") -> ProjectOwners:
    """Returns the owners that are merged. The commit's own suite speaks only for what it adds."""
    rows = CommitSuite.objects.filter(project=project_id).order_by("-id")
    on_main = rows.filter(
        of_pull_request=False,
        commit__in=main_branch(project_id).revisions.values("commit"),
    )
    newest = on_main.order_by().values("app", "name", "flag").annotate(newest=Max("id"))
    merged = rows.filter(pk__in=newest.values("newest")).order_by("flag", "-id")
    suites = [it.suite for it in (*merged, *(rows.filter(commit=commit) if commit else ()))]
    # One that lists nothing covers every test, and so has the last word.
    listing = [it for it in suites if it.scenarios]
    return ProjectOwners([*listing, *(it for it in suites if not it.scenarios and it.is_owned)])
