"""Foresees the order in which waiting work will be served, by playing the scheduler's turns."""

from collections import defaultdict, deque
from collections.abc import Collection
from datetime import datetime, timedelta
from uuid import UUID

from django.conf import settings
from django.db.models import Window
from django.db.models.functions import RowNumber

from scheduler.dispatch.policy.fairness import Request, Share, in_turn
from scheduler.dispatch.policy.matching import Needs
from scheduler.dispatch.queue import LAST_POSITION, shares_of
from scheduler.models import Attempt

_WAITING = Attempt.objects.filter(state=Attempt.State.WAITING).order_by()


def waiting_count() -> str:
    count = _WAITING[: LAST_POSITION + 1].count()
    return f"{count:,}" if count <= LAST_POSITION else f"{LAST_POSITION:,}+"


def next_served(count: int, pools: Collection[str], now: datetime) -> list[UUID]:
    """As if any phone could take anything. Work that fits no free phone is in fact passed over."""
    lanes = _lanes(count)
    shares = shares_of({lane[0].project for lane in lanes}, pools)
    served: list[UUID] = []
    while lanes and len(served) < count:
        heads = {lane[0].attempt: lane for lane in lanes}
        ageing = timedelta(seconds=settings.AGEING_S)
        turn = in_turn([lane[0] for lane in lanes], shares, now, ageing)[0]
        heads[turn.attempt].popleft()
        served.append(turn.attempt)
        held = shares.get(turn.project, Share()).phones
        shares[turn.project] = Share(held + 1, now + timedelta(seconds=len(served)))
        lanes = [lane for lane in lanes if lane]
    return served


def _lanes(depth: int) -> list[deque[Request]]:
    place = Window(RowNumber(), partition_by="lane", order_by=("queued_at", "job_id"))
    front = _WAITING.annotate(place=place).filter(place__lte=depth).values("pk")
    rows = Attempt.objects.filter(pk__in=front).order_by("queued_at", "job_id")
    lanes: dict[str, deque[Request]] = defaultdict(deque)
    anything = Needs()
    for lane, pk, job, project, priority, since, number in rows.values_list(
        "lane", "id", "job", "job__project", "priority", "queued_at", "number"
    ):
        lanes[lane].append(Request(pk, job, project, priority, since, anything, number > 1))
    return list(lanes.values())
