"""The page of the queue: what runs, and what waits in the order that it will be served."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from scheduler.dispatch.phones import fleet, why_retired
from scheduler.dispatch.policy.fairness import aged
from scheduler.dispatch.policy.matching import candidates, why_waiting
from scheduler.dispatch.queue import LAST_POSITION, next_served, queue_length
from scheduler.models import Attempt, Priority
from web.pages.fleet.visibility import FleetAccess, ShownAttempt, fleet_access, for_list
from web.pages.parts.pagination import paginate

ROWS_A_PAGE = 20
_PRIORITIES = {
    Priority.PULL_REQUEST.value: "Pull request",
    Priority.BRANCH.value: "Branch",
    Priority.BACKGROUND.value: "Background",
}


@dataclass(frozen=True)
class QueueRow:
    place: int
    work: ShownAttempt
    priority: str
    has_risen: bool
    is_blocked: bool
    why: str


@require_safe
def queue(request: HttpRequest) -> HttpResponse:
    access, now = fleet_access(request), timezone.now()
    leased = for_list(Attempt.objects.filter(state=Attempt.State.LEASED))
    running = paginate(request, leased.select_related("device__host").order_by("leased_at"), 10)
    skipped = _skipped(request)
    queued = _queued(access, skipped, now)
    has_more = len(queued) > ROWS_A_PAGE
    is_last = skipped + ROWS_A_PAGE >= LAST_POSITION
    context = {
        "running_page": running,
        "running": [(access.work(it), _PRIORITIES[it.priority]) for it in running.items],
        "running_count": leased.count(),
        "queued": queued[:ROWS_A_PAGE],
        "waiting": queue_length(),
        "waiting_page": {
            "previous": skipped and f"?skip={max(0, skipped - ROWS_A_PAGE)}",
            "next": has_more and not is_last and f"?skip={skipped + ROWS_A_PAGE}",
        },
        "is_cut": has_more and is_last,
        "live": True,
    }
    return render(request, "web/fleet/queue.html", context)


def _skipped(request: HttpRequest) -> int:
    asked = request.GET.get("skip", "")[:9]
    return min(int(asked), LAST_POSITION - ROWS_A_PAGE) if asked.isdecimal() else 0


def _queued(access: FleetAccess, skipped: int, now: datetime) -> list[QueueRow]:
    """Returns a page of the waiting attempts, and the first of the next page."""
    phones = fleet(now)
    order = next_served(skipped + ROWS_A_PAGE + 1, {phone.pool for phone in phones}, now)[skipped:]
    found = for_list(Attempt.objects.all()).in_bulk(order)
    attempts = [found[pk] for pk in order if pk in found]
    needs = {attempt.lane: attempt.needs for attempt in attempts}
    blocked = {
        lane: why_retired(it) or why_waiting(it, phones)
        for lane, it in needs.items()
        if not candidates(it, phones)
    }
    queued, ageing = [], timedelta(seconds=settings.AGEING_S)
    for place, attempt in enumerate(attempts, skipped + 1):
        work, why = access.work(attempt), blocked.get(attempt.lane)
        # The reason may name the project's build, or the labels that it asks for.
        told = why if work.visible else "No phone that fits can take it."
        priority_now = aged(attempt.priority, now - attempt.queued_at, ageing)
        queued.append(
            QueueRow(
                place,
                work,
                _PRIORITIES[attempt.priority],
                has_risen=priority_now < attempt.priority,
                is_blocked=why is not None,
                why=(why and told) or "Waiting for a phone to be free.",
            )
        )
    return queued
