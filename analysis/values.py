"""The base of every value that crosses a boundary: a file, a process or the network."""

from typing import ClassVar

from pydantic import BaseModel, ConfigDict, field_validator

from analysis.errors import BadInput


class Value(BaseModel):
    """A frozen value, free of NaN. Unknown fields are dropped, so a newer writer can add some."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class NewerFormat(BadInput):
    """The value was written by a later release."""


class Versioned(Value):
    """A value that is stored. Its version rises only when an older reader would misread it."""

    called: ClassVar[str]
    version: int = 1

    @field_validator("version")
    @classmethod
    def _is_known(cls, version: int) -> int:
        if version > (newest := cls.model_fields["version"].default):
            raise NewerFormat(
                f"The {cls.called} has format version {version}, and this Pacegate reads up to "
                f"{newest}. Upgrade Pacegate here."
            )
        return version
