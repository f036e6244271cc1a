"""The base of every value that crosses a boundary: a file, a process or the network."""

from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    """Frozen, and free of NaN. Unknown fields are dropped, so a newer writer can add some."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)
