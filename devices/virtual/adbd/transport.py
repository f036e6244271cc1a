"""The packets of one connection from an adb server, and the streams that they carry."""

import asyncio
import struct
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count

from devices.virtual.system.streams import decode

_HEADER = struct.Struct("<4sIIIII")
_VERSION = 0x01000001  # From this version on, nobody checks a packet's sum.
_MAX_PAYLOAD_BYTES = 1024 * 1024
_AUTH_TOKEN, _AUTH_PUBLIC_KEY = 1, 3


class Channel:
    """One stream. The peer acknowledges each packet before the next may be sent."""

    def __init__(self, send_packet: Callable[[bytes, bytes], None], packet_bytes: int) -> None:
        self.incoming = asyncio.StreamReader()
        self.accepted = False
        self._send_packet, self._packet_bytes = send_packet, packet_bytes
        self._unsent = bytearray()
        self._acknowledged = asyncio.Event()
        self._acknowledged.set()

    def accept(self) -> None:
        self.accepted = True
        self._send_packet(b"OKAY", b"")

    def send(self, content: bytes) -> None:
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)
        self._unsent += content

    async def drain(self) -> None:
        while self._unsent or not self._acknowledged.is_set():
            self._flush()
            await self._acknowledged.wait()

    def receive(self, content: bytes) -> None:
        self.incoming.feed_data(content)
        self._send_packet(b"OKAY", b"")

    def acknowledge(self) -> None:
        self._acknowledged.set()
        self._flush()

    def _flush(self) -> None:
        if self._unsent and self._acknowledged.is_set():
            self._acknowledged.clear()
            self._send_packet(b"WRTE", bytes(self._unsent[: self._packet_bytes]))
            del self._unsent[: self._packet_bytes]


Service = Callable[[str, Channel], Awaitable[None]]


class Transport:
    """One connection. Without a banner the phone does not know the host: it is unauthorised."""

    def __init__(self, writer: asyncio.StreamWriter, banner: str | None, service: Service) -> None:
        self.muted = False
        self._writer, self._banner, self._service = writer, banner, service
        self._packet_bytes = _MAX_PAYLOAD_BYTES
        self._open: dict[int, tuple[Channel, asyncio.Task[None]]] = {}
        self._ids = count(1)

    async def serve(self, reader: asyncio.StreamReader) -> None:
        try:
            with suppress(asyncio.IncompleteReadError, OSError):
                while True:
                    header = _HEADER.unpack(await reader.readexactly(_HEADER.size))
                    verb, first, second, size, *_ = header
                    if size > _MAX_PAYLOAD_BYTES:
                        return
                    payload = await reader.readexactly(size)
                    if not self.muted:
                        self._receive(verb, first, second, payload)
        finally:
            self.mute()
            self._writer.close()

    def mute(self) -> None:
        """Ends every stream without a word, as a pulled cable does."""
        self.muted = True
        for _, task in self._open.values():
            task.cancel()

    def _receive(self, verb: bytes, first: int, second: int, payload: bytes) -> None:
        if self._banner is None:
            if verb == b"CNXN" or (verb == b"AUTH" and first != _AUTH_PUBLIC_KEY):
                self._send(b"AUTH", _AUTH_TOKEN, 0, bytes(20))
        elif verb == b"CNXN":
            self._packet_bytes = min(second, _MAX_PAYLOAD_BYTES)
            self._send(b"CNXN", _VERSION, self._packet_bytes, self._banner.encode())
        elif verb == b"OPEN":
            self._open_channel(first, decode(payload.removesuffix(b"\0")))
        elif second in self._open:
            channel, task = self._open[second]
            if verb == b"WRTE":
                channel.receive(payload)
            elif verb == b"OKAY":
                channel.acknowledge()
            elif verb == b"CLSE":
                task.cancel()

    def _open_channel(self, their_id: int, request: str) -> None:
        our_id = next(self._ids)

        def send(verb: bytes, payload: bytes) -> None:
            if our_id in self._open:
                self._send(verb, our_id, their_id, payload)

        async def serve() -> None:
            with suppress(asyncio.IncompleteReadError):
                await self._service(request, channel)
            await channel.drain()

        def close(_: object) -> None:
            del self._open[our_id]
            self._send(b"CLSE", our_id if channel.accepted else 0, their_id, b"")

        channel, task = Channel(send, self._packet_bytes), asyncio.create_task(serve())
        self._open[our_id] = channel, task
        task.add_done_callback(close)

    def _send(self, verb: bytes, first: int, second: int, payload: bytes) -> None:
        if not self.muted and not self._writer.is_closing():
            magic = int.from_bytes(verb, "little") ^ 0xFFFFFFFF
            self._writer.write(_HEADER.pack(verb, first, second, len(payload), 0, magic) + payload)
