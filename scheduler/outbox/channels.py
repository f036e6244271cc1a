"""Chooses the chat channels and webhooks that hear of a scenario."""

from collections.abc import Collection

from django.db.models import QuerySet

from scheduler.jobs.owners import owners_in
from scheduler.models import Destination, Job


def channels_of(project_id: int | None) -> QuerySet[Destination]:
    return Destination.objects.filter(project=project_id).exclude(kind__in=Destination.FORGES)


def channels_for(project_id: int, scenario: str) -> QuerySet[Destination]:
    """Returns its owners' channel, and those that are nobody's. Failing both, all of them."""
    channels = channels_of(project_id)
    if not channels.exists():
        return channels.none()
    owners = owners_in(project_id)
    chosen = channels.exclude(name__in=owners.channels - {owners.of(scenario).channel})
    return chosen if chosen.exists() else channels


def unjudged_scenarios(job: Job) -> list[str]:
    """Returns those that a job neither cleared nor found red."""
    if job.comparison is None:
        return []
    comparison = job.comparison.comparison
    names = {it.scenario for it in comparison.failures}
    names.update(it.scenario for it in comparison.unjudged)
    if None in names:  # A fault of the whole job.
        names.update(job.scenarios)
    return sorted(set(filter(None, names)).difference(comparison.red_scenarios))


def unknown_channels(project_id: int, names: Collection[str]) -> list[str]:
    """Returns a warning for each name that no admin has set up."""
    known = set(channels_of(project_id).values_list("name", flat=True)) if names else set()
    return [
        f"The suite names the channel {name}, which the project does not have, so its owners are "
        f"not told. Ask an admin to add a Slack, Teams or webhook integration with that name."
        for name in sorted(set(names) - known)
    ]
