"""Keeps what changed between a job's two builds, which outlasts their files."""

from analysis.builds.contents import read_contents
from analysis.builds.diff import ApkDiff, diff_builds
from scheduler.models import Job, StoredApkDiff
from scheduler.storage.files import is_stored, stored_path

MOST_ENTRIES = 50
"""Shrinking renames resources, so a small commit can add and remove thousands of entries."""


def store_apk_diff(job: Job) -> None:
    """Works it out, unless the pair has one or a file is gone. It may download both builds."""
    builds = job.before, job.after
    if builds[0] == builds[1] or apk_diff_of(job) or not all(is_stored(b.sha256) for b in builds):
        return
    diff = diff_builds(*(read_contents(stored_path(it.sha256), it.name) for it in builds))
    document = diff.with_largest_entries(MOST_ENTRIES).model_dump(mode="json")
    StoredApkDiff.objects.get_or_create({"diff_json": document}, before=builds[0], after=builds[1])


def apk_diff_of(job: Job) -> ApkDiff | None:
    rows = StoredApkDiff.objects.filter(before=job.before_id, after=job.after_id)
    document = rows.values_list("diff_json", flat=True).first()
    return ApkDiff.model_validate(document) if document else None
