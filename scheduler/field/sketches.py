"""Adds samples to the stored sketches, and counts them under their names."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import date, timedelta
from typing import Any, NamedTuple

from django.db import connection

from analysis.field.samples import FieldSample
from analysis.field.sketch import LatencySketch
from scheduler.field.names import Kind, KindAndName

_COUNTED = (Kind.VERSION, Kind.FLAG)
_ROW_BYTES = 120
"""What a row and its index entries take, besides the names and the sketch."""

# Every request runs these, and the ORM would take several times as long as the database.
_SKETCHES = "SELECT id, sketch FROM scheduler_weeklysketch WHERE id"
_SAVE_SKETCH = """
    INSERT INTO "scheduler_weeklysketch" (id, project_id, week, scenario, metric, unit, version,
        flags, device_model, os_version, samples, sketch)
    VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s)
    ON CONFLICT (id) DO UPDATE SET samples = excluded.samples, sketch = excluded.sketch
"""
_NAMES = """
    SELECT kind, name, first_day, last_day, samples FROM scheduler_fieldname
    WHERE project_id = %s AND name
"""
_SAVE_NAME = """
    INSERT INTO "scheduler_fieldname" (project_id, kind, name, first_day, last_day, samples)
    VALUES (%s, %s, %s, %s, %s, %s)
    ON CONFLICT (project_id, name, kind) DO UPDATE
    SET first_day = excluded.first_day, last_day = excluded.last_day, samples = excluded.samples
"""


class StoredName(NamedTuple):
    """What a `FieldName` holds of its samples."""

    first_day: date
    last_day: date
    samples: int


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


def stored_names(project_id: int, sketches: Sketches) -> dict[KindAndName, StoredName]:
    texts = {name for key in sketches for _, name in key.names}
    rows = _rows_among(_NAMES, [project_id], texts)
    return {(kind, name): StoredName(*rest) for kind, name, *rest in rows}


def _rows_among(query: str, values: list[Any], among: Collection[Any]) -> list[tuple[Any, ...]]:
    if not among:
        return []
    with connection.cursor() as cursor:
        cursor.execute(f"{query} IN ({', '.join(['%s'] * len(among))})", [*values, *among])
        return list(cursor.fetchall())


def add_sketches(
    project_id: int, sketches: Sketches, names: Mapping[KindAndName, StoredName]
) -> int:
    """Merges sketches into the stored ones, and returns how many bytes that added.

    Call it under the project's lock, with the `stored_names` of these sketches.
    """
    keys: dict[int, SketchKey] = {}
    first_days = _first_days(sketches, names)
    merged: dict[int, LatencySketch] = defaultdict(LatencySketch)
    for key, sketch in sketches.items():
        into_week = timedelta(days=(key.day - first_days[key.version]).days % 7)
        weekly = key._replace(day=key.day - into_week)
        keys[pk := weekly.row_id(project_id)] = weekly
        merged[pk].merge(sketch)
    stored = dict(_rows_among(_SKETCHES, [], keys))
    rows, added_bytes = [], 0
    for pk, key in keys.items():
        sketch = merged[pk]
        if old := stored.get(pk):
            sketch.merge(LatencySketch.from_bytes(bytes(old)))
        data = sketch.to_bytes()
        # The version and the scenario are in an index too.
        text = "".join((*key[1:], key.version, key.scenario))
        added_bytes += len(data) + (-len(old) if old else _ROW_BYTES + len(text.encode()))
        rows.append((pk, project_id, *key, sketch.count, data))
    with connection.cursor() as cursor:
        cursor.executemany(_SAVE_SKETCH, rows)
    _count_names(project_id, sketches, names)
    return added_bytes


def _first_days(sketches: Sketches, stored: Mapping[KindAndName, StoredName]) -> dict[str, date]:
    """Returns the day from which each version's weeks count, so that no weekday splits one."""
    days = {name: it.first_day for (kind, name), it in stored.items() if kind == Kind.VERSION}
    for key in sketches:
        days[key.version] = min(key.day, days.get(key.version, key.day))
    return days


def _count_names(
    project_id: int, sketches: Sketches, stored: Mapping[KindAndName, StoredName]
) -> None:
    changed: dict[KindAndName, StoredName] = {}
    for key, sketch in sketches.items():
        for name in key.names:
            old = changed.get(name) or stored.get(name)
            samples = sketch.count if name[0] in _COUNTED else 0
            if old is None:
                changed[name] = StoredName(key.day, key.day, samples)
            elif samples or old.last_day < key.day:
                days = min(old.first_day, key.day), max(old.last_day, key.day)
                changed[name] = StoredName(*days, old.samples + samples)
    rows = [(project_id, str(kind), name, *it) for (kind, name), it in changed.items()]
    with connection.cursor() as cursor:
        cursor.executemany(_SAVE_NAME, rows)
