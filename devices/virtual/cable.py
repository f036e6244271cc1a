"""Stands in for a USB cable: a loopback port that the adb server is told to connect to."""

import asyncio
from concurrent.futures import Future, ThreadPoolExecutor

from devices.virtual.adb_server import AdbServer
from devices.virtual.adbd.transport import Service, Transport


class Cable:
    """A phone's connection, used on its own thread. Calls to adb go in order on another."""

    def __init__(self, server: AdbServer, banner: str, service: Service) -> None:
        self.serial = ""
        self.plugged = False
        self.authorised = True
        self._server, self._banner, self._service = server, banner, service
        self._transports: dict[Transport, asyncio.Task[None]] = {}
        self._executor = ThreadPoolExecutor(max_workers=1, thread_name_prefix="virtual-cable")
        self._last_change: Future[None] = self._executor.submit(lambda: None)

    async def listen(self) -> None:
        self._listener = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        self.serial = f"127.0.0.1:{self._listener.sockets[0].getsockname()[1]}"

    def plug(self) -> None:
        if not self.plugged:
            self.plugged = True
            state = "device" if self.authorised else "unauthorized"
            self._last_change = self._executor.submit(self._server.connect, self.serial, state)

    def unplug(self) -> None:
        # The server hangs up, not the phone. Otherwise it would list the phone as offline and
        # keep dialling, which it never does for USB.
        if self.plugged:
            self.plugged = False
            for transport in self._transports:
                transport.mute()
            self._last_change = self._executor.submit(self._server.disconnect, self.serial)

    def wait_until_settled(self) -> None:
        """Waits until adb has seen the last plug or unplug. Never call it on the phone's thread."""
        self._last_change.result()

    async def close(self) -> None:
        self._listener.close()
        for serving in self._transports.values():
            serving.cancel()
        await asyncio.gather(*self._transports.values(), return_exceptions=True)
        self._executor.shutdown(wait=False)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        transport = Transport(writer, self._banner if self.authorised else None, self._service)
        self._transports[transport] = serving = asyncio.create_task(transport.serve(reader))
        serving.add_done_callback(lambda _: self._transports.pop(transport))
