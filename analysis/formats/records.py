"""Checks parsed JSON against a typed record, and words a mismatch for the file's owner."""

import reprlib
from typing import Annotated, TypeVar

from pydantic import BaseModel, FailFast, Field, JsonValue, ValidationError

from analysis.errors import BadInput

Number = Annotated[float, Field(strict=True)]
"""Strict, so that `true` is not read as 1."""

_Item = TypeVar("_Item")
Many = Annotated[tuple[_Item, ...], FailFast()]
"""Stops at its first bad item, so that a million of them do not make a million errors."""

_Record = TypeVar("_Record", bound=BaseModel)


def read_record(shape: type[_Record], document: JsonValue, where: str) -> _Record:
    try:
        return shape.model_validate(document)
    except ValidationError as error:
        problem = error.errors(include_url=False)[0]
    field = ".".join(map(str, problem["loc"])) or "the record"
    if problem["type"] == "missing":
        raise BadInput(f"{where}: {field} is missing. Add it, or write the file again.")
    if problem["type"] == "value_error":
        raise BadInput(f"{where}: {problem['ctx']['error']}")
    found = "null" if problem["input"] is None else reprlib.repr(problem["input"])
    expected = "Input should be an object" if problem["type"] == "model_type" else problem["msg"]
    raise BadInput(f"{where}: {field} is {found}. {expected.replace('Input', 'It', 1)}.")
