"""Has a job's routes speak for all the pools of its submission, so that no id passes alone."""

from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request

from scheduler.models import Job

ALONE = OpenApiParameter(
    "alone", bool, description="True for this job's own pool, where a suite names several."
)


def jobs_asked_for(request: Request, job: Job) -> list[Job]:
    return [job] if request.query_params.get("alone") == "true" else job.on_each_pool()
