"""The filter by owner, on the pages that list scenarios and alerts."""

from dataclasses import dataclass

from django.db.models import Q
from django.http import HttpRequest

from analysis.models import Project
from scheduler.jobs.owners import ProjectOwners, owners_in


@dataclass(frozen=True)
class OwnerFilter:
    project: Project
    owners: ProjectOwners
    chosen: str

    @property
    def choices(self) -> list[str]:
        """Includes one that a bookmark names and no suite does, so that the page can say so."""
        return list(dict.fromkeys(filter(None, (*self.owners.names, self.chosen))))

    def on(self, field: str) -> Q:
        """Selects the rows whose `field` names a scenario of the chosen owner."""
        if not self.chosen:
            return Q()
        known = self.project.scenarios.values_list("name", flat=True)
        return Q(**{f"{field}__in": self.owners.owned_by(self.chosen, known)})


def owner_filter(request: HttpRequest, project: Project) -> OwnerFilter:
    return OwnerFilter(project, owners_in(project.pk), request.GET.get("owner", ""))
