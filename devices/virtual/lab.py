"""A private adb server with virtual phones on it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count, cycle, islice

from devices.virtual.adb_server import AdbServer, private_adb_server
from devices.virtual.models import Model, find_model
from devices.virtual.phone import VirtualPhone

_USUAL_MODELS = ("pixel4a", "pixel4a", "pixel6", "unrooted")


class VirtualLab:
    def __init__(self, server: AdbServer, seed: int) -> None:
        self.port = server.port
        self.environment = server.environment
        self.phones: list[VirtualPhone] = []
        self._server, self._seed = server, seed
        self._indexes: dict[VirtualPhone, int] = {}

    def add(self, model: str | Model, seed: int | None = None) -> VirtualPhone:
        """Adds a phone at the first free index, so that it does not depend on those removed."""
        index = next(it for it in count() if it not in self._indexes.values())
        name = model if isinstance(model, str) else model.codename
        identity = f"{name}/{index}/{self._seed if seed is None else seed}"
        phone = VirtualPhone(
            find_model(model) if isinstance(model, str) else model, identity, self._server
        )
        self.phones.append(phone)
        self._indexes[phone] = index
        phone.heal()
        return phone

    def remove(self, phone: VirtualPhone) -> None:
        self.phones.remove(phone)
        del self._indexes[phone]
        phone.switch_off()


@contextmanager
def virtual_lab(models: Sequence[str], *, port: int = 0, seed: int = 0) -> Iterator[VirtualLab]:
    with private_adb_server(port) as server:
        lab = VirtualLab(server, seed)
        try:
            for model in models:
                lab.add(model)
            yield lab
        finally:
            for phone in list(lab.phones):
                lab.remove(phone)


def choose_models(phones: int | None, models: Sequence[str] = ()) -> list[str]:
    """Repeats the given models, or else the usual ones, until there are enough."""
    return list(islice(cycle(models or _USUAL_MODELS), phones or len(models) or 1))
