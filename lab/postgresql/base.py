"""JSONB refuses NUL and lone surrogates. One in a stack trace must not cost a whole result."""

import json
import re
from typing import Any

from django.db.backends.postgresql import base, operations
from psycopg2.extras import Json

# It takes an escaped backslash and a surrogate pair whole, so that neither is misread.
_ESCAPE = re.compile(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\u0000|\\ud[89a-f]..")


def storable_json(value: object, encoder: type[json.JSONEncoder] | None = None) -> str:
    return _ESCAPE.sub(lambda found: found[1] or r"\ufffd", json.dumps(value, cls=encoder))


class DatabaseOperations(operations.DatabaseOperations):
    def adapt_json_value(self, value: Any, encoder: type[json.JSONEncoder] | None) -> Any:
        adapted: Json = super().adapt_json_value(value, encoder)
        return type(adapted)(value, dumps=lambda it: storable_json(it, encoder))


class DatabaseWrapper(base.DatabaseWrapper):
    ops_class = DatabaseOperations
