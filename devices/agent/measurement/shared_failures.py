"""Keeps a commit from being blamed for a failure that the build before it has too."""

import re
from collections.abc import Callable, Sequence

from analysis.stats.comparison import Failure
from analysis.stats.samples import Side

_NOT_BLAMED = "After fails in the same way, so the commit is not blamed."
# Counts, ids and addresses differ from one run to the next.
_VARYING = re.compile(r"\b[0-9a-f]*\d\w*")


def with_shared_failures_on_before(
    failures: Sequence[Failure], try_on_before: Callable[[Failure], Failure | None]
) -> list[Failure]:
    """Returns the failures, with each that both sides share reported once, as before's.

    `try_on_before` repeats a failed block of after on before.
    """
    of_before = {it.scenario: it for it in failures if it.side is Side.BEFORE}
    settled = list(failures)
    for failure in (it for it in failures if it.side is Side.AFTER):
        earlier = of_before.get(failure.scenario) or try_on_before(failure)
        if earlier is None or _signature(earlier) != _signature(failure):
            continue
        shared = {
            "message": f"{earlier.message.removesuffix('.')}. {_NOT_BLAMED}",
            "evidence": (*earlier.evidence, *failure.evidence),
        }
        settled[settled.index(failure)] = earlier.model_copy(update=shared)
        if earlier in settled:
            settled.remove(earlier)
    return settled


def _signature(failure: Failure) -> tuple[str | None, str, str]:
    return failure.scenario, failure.kind, _VARYING.sub("", failure.message)
