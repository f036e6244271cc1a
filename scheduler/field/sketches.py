"""Adds samples to the stored sketches, and counts them under their names."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from typing import NamedTuple

from analysis.field.samples import FieldSample
from analysis.field.sketch import LatencySketch
from scheduler.field.names import Kind, KindAndName
from scheduler.models import DailySketch, FieldName

_ROW_BYTES = 120
"""What a row and its index entries take, besides the names and the sketch."""


class SketchKey(NamedTuple):
    day: date
    scenario: str
    metric: str
    unit: str
    version: str
    flags: str
    device_model: str
    os_version: str

    @property
    def names(self) -> list[KindAndName]:
        return [
            (Kind.SCENARIO, self.scenario),
            (Kind.VERSION, self.version),
            (Kind.PHONE, f"{self.device_model} {self.os_version}"),
            *((Kind.FLAG, flag) for flag in self.flags.split()),
        ]

    def row_id(self, project_id: int) -> int:
        text = "\0".join(map(str, (project_id, *self)))
        return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


Sketches = Mapping[SketchKey, LatencySketch]


def sketches_of(samples: Iterable[FieldSample], day_of: Callable[[FieldSample], date]) -> Sketches:
    """Returns the samples as sketches. Their installs and times go no further than this."""
    sketches: dict[SketchKey, LatencySketch] = defaultdict(LatencySketch)
    for it in samples:
        names = it.scenario, it.metric, it.unit, it.version, " ".join(it.flags)
        key = SketchKey(day_of(it), *names, it.device_model, it.os_version)
        sketches[key].add(it.value, it.install)
    return dict(sketches)


def stored_names(project_id: int, sketches: Sketches) -> dict[KindAndName, FieldName]:
    texts = {name for key in sketches for _, name in key.names}
    rows = FieldName.objects.filter(project=project_id, name__in=texts)
    return {(row.kind, row.name): row for row in rows}


def add_sketches(
    project_id: int, sketches: Sketches, names: Mapping[KindAndName, FieldName]
) -> int:
    """Merges sketches into the stored ones, and returns how many bytes that added.

    Call it under the project's lock, with the `stored_names` of these sketches.
    """
    keys = {key.row_id(project_id): key for key in sketches}
    stored = dict(DailySketch.objects.filter(pk__in=keys).values_list("pk", "sketch"))
    rows, added_bytes = [], 0
    for pk, key in keys.items():
        sketch = sketches[key]
        if old := stored.get(pk):
            sketch = LatencySketch.from_bytes(bytes(old))
            sketch.merge(sketches[key])
        data = sketch.to_bytes()
        # The version and the scenario are in an index too.
        text = "".join((*key[1:], key.version, key.scenario))
        added_bytes += len(data) + (-len(old) if old else _ROW_BYTES + len(text.encode()))
        fields = key._asdict() | {"samples": sketch.count, "sketch": data}
        rows.append(DailySketch(pk=pk, project_id=project_id, **fields))
    DailySketch.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=["id"], update_fields=["samples", "sketch"]
    )
    _count_names(project_id, sketches, names)
    return added_bytes


def _count_names(
    project_id: int, sketches: Sketches, stored: Mapping[KindAndName, FieldName]
) -> None:
    changed: dict[KindAndName, FieldName] = {}
    for key, sketch in sketches.items():
        for kind, name in key.names:
            row = changed.get((kind, name))
            is_counted = kind in (Kind.VERSION, Kind.FLAG)
            if row is None:
                old = stored.get((kind, name))
                if old and not is_counted and old.last_day >= key.day:
                    continue
                row = changed[kind, name] = FieldName(project_id=project_id, kind=kind, name=name)
                row.first_day, row.last_day, row.samples = (
                    (old.first_day, old.last_day, old.samples) if old else (key.day, key.day, 0)
                )
            row.first_day, row.last_day = min(row.first_day, key.day), max(row.last_day, key.day)
            row.samples += sketch.count if is_counted else 0
    FieldName.objects.bulk_create(
        changed.values(),
        update_conflicts=True,
        unique_fields=["project", "name", "kind"],
        update_fields=["first_day", "last_day", "samples"],
    )
