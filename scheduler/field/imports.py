"""Stores a file of field samples. A retry resumes it, and stores nothing twice."""

import hashlib
from collections import Counter
from datetime import date

from django.db import transaction

from analysis.errors import BadInput
from analysis.field.files import FieldFile
from analysis.field.samples import FieldSample
from analysis.history.ingest import lock_project
from analysis.limits import MAX_IMPORTED_FIELD_NAMES
from analysis.models import Project
from scheduler.field.names import Kind, screened
from scheduler.field.receipt import ImportedSamples
from scheduler.field.retention import oldest_day_kept
from scheduler.field.sketches import Sketches, add_sketches, sketches_of, stored_names
from scheduler.models import FieldImport, Rollout
from scheduler.tasks.wakeups import Task, wake

_SKETCHES_AT_ONCE = 500
"""In one transaction, so that a large file does not keep the queue from the database."""


def import_field_file(project: Project, file: FieldFile, today: date) -> ImportedSamples:
    digest = _digest_of(file.samples)
    earlier = FieldImport.objects.filter(project=project, digest=digest).first()
    # The day of the first try decides, so that a retry makes the same sketches.
    day = earlier.day if earlier else today
    sketches, refused = _sketched(project, file.samples, day)
    record, _ = FieldImport.objects.get_or_create(
        project=project, digest=digest, defaults={"day": day}
    )
    stored = 0
    for start in range(record.sketches_done, len(keys := sorted(sketches)), _SKETCHES_AT_ONCE):
        part = {key: sketches[key] for key in keys[start : start + _SKETCHES_AT_ONCE]}
        stored += _store_part(record, start, part)
    if stored:
        Rollout.objects.filter(project=project).update(
            samples=0
        )  # Which makes each due for a look.
        wake(Task.LOOK_AT_FIELD)
    return ImportedSamples(
        project=project.name,
        stored=stored,
        already_stored=sum(it.count for it in sketches.values()) - stored,
        scenarios=tuple(sorted({key.scenario for key in sketches})),
        versions=tuple(sorted({key.version for key in sketches} - {""})),
        left_out=(*file.left_out, *_reasons(refused)),
    )


def _digest_of(samples: list[FieldSample]) -> str:
    """Hashes the samples, and not the file, which may have been sorted, packed or saved again."""
    hashes = sorted(hashlib.sha256(ascii(sample).encode()).digest() for sample in samples)
    return hashlib.sha256(b"".join(hashes)).hexdigest()


def _sketched(
    project: Project, samples: list[FieldSample], today: date
) -> tuple[Sketches, Counter[str]]:
    def day_of(sample: FieldSample) -> date:
        return min(sample.time.date(), today) if sample.time else today

    oldest, kept, refused = oldest_day_kept(today), [], Counter[str]()
    for sample, reason in screened(project.pk, samples):
        if not reason and day_of(sample) < oldest:
            reason = f"they are from before {oldest}. PACEGATE_KEEP_FIELD_DAYS can keep more"
        if reason:
            refused[reason] += 1
        else:
            kept.append(sample)
    if not kept:
        raise BadInput(f"Nothing can be stored. {' '.join(_reasons(refused))}")
    sketches = sketches_of(kept, day_of)
    counts = Counter(kind for kind, _ in {name for key in sketches for name in key.names})
    for kind in (Kind.SCENARIO, Kind.VERSION, Kind.FLAG):
        if counts[kind] > MAX_IMPORTED_FIELD_NAMES:
            raise BadInput(
                f"The file has {counts[kind]:,} {kind}s, and the limit is "
                f"{MAX_IMPORTED_FIELD_NAMES:,}. Take ids and times out of the names."
            )
    return sketches, refused


@transaction.atomic
def _store_part(record: FieldImport, start: int, part: Sketches) -> int:
    """Returns the number of samples stored: none if another try has stored this part."""
    lock_project(record.project_id)
    next_to_do = FieldImport.objects.filter(pk=record.pk, sketches_done=start)
    if not next_to_do.update(sketches_done=start + len(part)):
        return 0
    add_sketches(record.project_id, part, stored_names(record.project_id, part))
    return sum(it.count for it in part.values())


def _reasons(refused: Counter[str]) -> list[str]:
    return [f"{count:,} samples are left out: {reason}." for reason, count in refused.items()]
