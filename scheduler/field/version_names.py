"""Reads the version names of builds that were stored before Pacegate kept them."""

from contextlib import suppress

from analysis.errors import BadInput
from analysis.formats.apk import read_build
from analysis.reports.wording import one_line
from scheduler.models import Build
from scheduler.storage.files import stored_path


def fill_version_names(project_id: int) -> None:
    """Reads each commit's build once. One whose file is gone or damaged keeps no name."""
    unnamed = Build.objects.filter(project=project_id, version_name="", removed_at=None)
    unread = unnamed.exclude(apk_json__has_key="version_name").exclude(commits=None)
    for pk in list(unread.order_by("-id").values_list("pk", flat=True)):
        build, name = Build.objects.get(pk=pk), ""
        with suppress(BadInput, FileNotFoundError):
            name = read_build(stored_path(build.sha256), build.name).version_name
        build.apk_json["version_name"], build.version_name = name, one_line(name)[:255]
        build.save(update_fields=["apk_json", "version_name"])
