"""Which stored files a database names, in the tables of this release or an earlier one."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from django.db.models.fields.json import KT

from lab.backups.tables import Table

BUILDS = "builds"


def needed_files(tables: Mapping[str, Table]) -> dict[str, str]:
    """Returns the kind of each file that the tables name, by SHA-256, unless it was removed."""

    def column(table: str, field: str, *key: str) -> Iterable[Any]:
        model = tables.get(f"scheduler_{table}")
        if model is None or field not in {it.name for it in model._meta.fields}:
            return ()
        value = KT("__".join((field, *key))) if key else field
        return model._base_manager.order_by().values_list(value, flat=True).iterator()

    kinds = {
        "evidence files": column("attempt", "evidence"),
        "mocks": column("job", "work_json", "mocks"),
        "backend traces": (it for traces in column("job", "backend_traces") for it in traces),
        "R8 mappings": column("build", "mapping"),
        BUILDS: column("build", "sha256"),
    }
    needed = {it: kind for kind, hashes in kinds.items() for it in hashes if len(it or "") == 64}
    for table in ("build", "storedfile"):
        if column(table, "removed_at") != ():
            removed = tables[f"scheduler_{table}"]._base_manager.exclude(removed_at=None)
            for sha256 in removed.values_list("sha256", flat=True).iterator():
                needed.pop(sha256, None)
    return needed


def describe_missing(missing: Mapping[str, str]) -> str:
    counts = Counter(missing.values())
    kinds = ", ".join(f"{count} of the lab's {kind}" for kind, count in sorted(counts.items()))
    return f"The backup lacks {kinds}, such as {min(missing)}."
