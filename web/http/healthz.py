"""`/healthz`, for load balancers and start-up scripts."""

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse
from django.utils import timezone

from scheduler.tasks.heartbeats import NO_WORKER, a_worker_runs

HEALTH_PATH = "/healthz"
RETRY_SOON = {"Retry-After": "5"}


@login_not_required
def healthz(request: HttpRequest) -> JsonResponse:
    try:
        has_worker = a_worker_runs(timezone.now())
    except DatabaseError:
        body = {"status": "The database does not answer."}
        return JsonResponse(body, status=503, headers=RETRY_SOON)
    # Without a worker it is still 200: a balancer that dropped this server would cut off agents.
    workers = {"workers": "ok" if has_worker else NO_WORKER} if settings.REDIS_URL else {}
    return JsonResponse({"status": "ok"} | workers)
