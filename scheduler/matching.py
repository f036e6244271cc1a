"""Decides which phone takes which attempt. Pure: it knows no database and no clock."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from uuid import UUID

from analysis.formats.apk import Apk
from devices.builds import misfit
from devices.messages import Profile


@dataclass(frozen=True)
class Phone:
    id: int
    serial: str
    pool: str
    profile: Profile
    usable: bool = True
    """Online, and idle or busy."""
    free: bool = False
    """Idle, and its agent will ask for work within seconds."""


@dataclass(frozen=True)
class Request:
    attempt: UUID
    apks: tuple[Apk, ...]
    serial: str = ""
    pool: str = ""
    failed_on: frozenset[int] = frozenset()
    """The phones on which the job has met a lab fault."""
    barred: int | None = None
    """The phone whose red is to be confirmed."""
    has_before: frozenset[int] = frozenset()
    """The phones that have stored blocks of the before build."""


def match(
    queue: Iterable[Request], free: Sequence[Phone], fleet: Sequence[Phone]
) -> Iterator[tuple[Request, Phone]]:
    """Serves the queue in order, and reads no more of it than the `free` phones need.

    `free` are one host's. A request waits for a free phone of another that has its before.
    """
    left = list(free)
    elsewhere = {phone.id for phone in fleet if phone.free} - {phone.id for phone in free}
    for request in queue if left else ():
        fitting = {phone.id for phone in candidates(request, fleet)}
        available = fitting & (elsewhere | {phone.id for phone in left})
        wanted = available & request.has_before or available
        if chosen := next((phone for phone in left if phone.id in wanted), None):
            left.remove(chosen)
            yield request, chosen
        if not left:
            return


def why_waiting(request: Request, fleet: Sequence[Phone]) -> str:
    if candidates(request, fleet):
        return "Waiting for a phone to be free."
    online = [phone for phone in fleet if phone.usable]
    if not online:
        return "No phone is online. Connect one to a host that runs `pacegate agent`."
    if asked_for := _asked_for(request, fleet):
        return f"No phone that is online fits: {_misfit(request, asked_for[0])}"
    if request.serial and all(phone.serial != request.serial for phone in online):
        return f"No phone with the serial {request.serial} is online. Connect it, or name another."
    pools = ", ".join(sorted({phone.pool for phone in online}))
    if request.pool:
        return f"No such phone is online in the pool {request.pool}. Pools online: {pools}."
    return f"Only virtual phones are online. Connect a real one, or name a pool: {pools}."


def candidates(request: Request, fleet: Sequence[Phone]) -> list[Phone]:
    fitting = [phone for phone in _asked_for(request, fleet) if not _misfit(request, phone)]
    return [phone for phone in fitting if phone.id not in request.failed_on] or fitting


def _asked_for(request: Request, fleet: Sequence[Phone]) -> list[Phone]:
    """A lab that has hardware never answers from a virtual phone unless the job names one."""
    takes_virtual = bool(request.serial or request.pool) or all(p.profile.virtual for p in fleet)
    return [
        phone
        for phone in fleet
        if phone.usable
        and phone.id != request.barred
        and request.serial in ("", phone.serial)
        and request.pool in ("", phone.pool)
        and (takes_virtual or not phone.profile.virtual)
    ]


def _misfit(request: Request, phone: Phone) -> str | None:
    return next(filter(None, (misfit(apk, phone.profile) for apk in request.apks)), None)
