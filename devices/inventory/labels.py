"""Labels: words on a phone that a job can ask for, such as `rack-2` or `sim=yes`."""

import re
from collections.abc import Iterable

from analysis.errors import BadInput

LABEL_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.:=/-]{0,49}$"


def checked_labels(labels: Iterable[str]) -> tuple[str, ...]:
    unique = sorted(set(labels))
    for label in unique:
        if not re.fullmatch(LABEL_PATTERN, label):
            raise BadInput(
                f"{label!r} cannot be a label. Use up to 50 letters, digits and _ . : = / -, "
                "starting with a letter or a digit, as in rack-2."
            )
    return tuple(unique)
