"""A table as JSON Lines that any database can load: its column names, then a list for each row."""

import base64
import json
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from gzip import GzipFile
from itertools import islice
from typing import Any

from django.db import connection, models
from django.db.migrations.loader import MigrationLoader
from django.utils.duration import duration_iso_string

Table = type[models.Model]
MigrationKey = tuple[str, str]

_ROWS_AT_ONCE = 25  # An explanation can take a megabyte.
_NOT_FOR_POSTGRESQL = re.compile("[\0\ud800-\udfff]")


def tables_after(migrations: Iterable[MigrationKey]) -> dict[str, Table]:
    """Returns the tables by name, with the columns that they had after these migrations."""
    state = MigrationLoader(None).project_state(list(migrations))
    return {
        table._meta.db_table: table
        for table in state.apps.get_models(include_auto_created=True)
        if table._meta.managed and not table._meta.proxy
    }


def dump_table(table: Table, out: GzipFile) -> int:
    """Writes a table as JSON Lines, and returns the number of rows."""
    fields = _fields_of(table)
    out.write(_line([field.column for field in fields]))
    rows = table._base_manager.order_by("pk").values_list("pk", *(it.attname for it in fields))
    count, page = 0, list(rows[:_ROWS_AT_ONCE])
    while page:
        out.writelines(_line(row[1:]) for row in page)
        count += len(page)
        page = list(rows.filter(pk__gt=page[-1][0])[:_ROWS_AT_ONCE])
    return count


def load_table(table: Table, lines: Iterator[bytes], warn: Callable[[str], None]) -> None:
    """Inserts dumped rows in plain SQL, since saving a model would reset `auto_now` fields."""
    by_column = {field.column: field for field in _fields_of(table)}
    columns = json.loads(next(lines))
    fields = [by_column[column] for column in columns]
    quote = connection.ops.quote_name
    insert = f"INSERT INTO {quote(table._meta.db_table)} ({', '.join(map(quote, columns))}) VALUES "
    slots = f"({', '.join(['%s'] * len(fields))})"
    with connection.cursor() as cursor:
        while rows := [json.loads(line) for line in islice(lines, _ROWS_AT_ONCE)]:
            cells = (cell for row in rows for cell in zip(fields, row, strict=True))
            values = [_for_database(field, value, warn) for field, value in cells]
            cursor.execute(insert + ", ".join([slots] * len(rows)), values)


def _fields_of(table: Table) -> "list[models.Field[Any, Any]]":
    return [it for it in table._meta.local_fields if it.column and not it.generated]


def _line(values: Iterable[object]) -> bytes:
    return json.dumps(values, separators=(",", ":"), default=_as_text).encode() + b"\n"


def _as_text(value: object) -> str:
    """Serialises a value as its field's `to_python` reads it."""
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    return duration_iso_string(value) if isinstance(value, timedelta) else str(value)


def _for_database(field: "models.Field[Any, Any]", value: Any, warn: Callable[[str], None]) -> Any:
    if connection.vendor == "postgresql":
        fitted = _without_refused_characters(value)
        if isinstance(field, models.CharField) and fitted:
            fitted = fitted[: field.max_length]
        if fitted != value and not isinstance(value, float):  # NaN differs from itself.
            column = f"{field.model._meta.db_table}.{field.column}"
            warn(
                f"PostgreSQL refuses a NUL, or text over its length, in {column}. "
                "Such a character became U+FFFD, and such text was cut."
            )
        value = fitted
    if value is None and isinstance(field, models.JSONField) and not field.null:
        return connection.ops.adapt_json_value(None, None)
    return field.get_db_prep_save(field.to_python(value), connection)


def _without_refused_characters(value: Any) -> Any:
    clean = _without_refused_characters
    if isinstance(value, str):
        return _NOT_FOR_POSTGRESQL.sub("\ufffd", value)
    if isinstance(value, dict):
        return {clean(key): clean(inner) for key, inner in value.items()}
    return [clean(inner) for inner in value] if isinstance(value, list) else value
