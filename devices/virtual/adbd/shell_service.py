"""The `shell:` and `exec:` services, with and without version 2 of the shell protocol."""

import asyncio
import struct

from devices.virtual.adbd.device import AdbdDevice
from devices.virtual.adbd.transport import Channel
from devices.virtual.shell.sh import SH
from devices.virtual.system.process import SIGHUP, Process
from devices.virtual.system.streams import Sink, Stream

_STDIN, _STDOUT, _STDERR, _EXIT, _CLOSE_STDIN = range(5)
_FRAME = struct.Struct("<BI")
_FRAME_BYTES = 32 * 1024
_COMMAND_NS = 10_000_000


async def serve_shell(device: AdbdDevice, channel: Channel, service: str, script: str) -> None:
    name, *options = service.split(",")
    framed = "v2" in options
    on_terminal = "pty" in options or (name == "shell" and not framed and "raw" not in options)
    channel.accept()
    cut = await device.on_command(script)
    session = _Session(device, channel, framed, on_terminal)
    await session.run(script, cut)


class _Session:
    def __init__(
        self, device: AdbdDevice, channel: Channel, framed: bool, on_terminal: bool
    ) -> None:
        self._device, self._channel = device, channel
        self._framed, self._on_terminal = framed, on_terminal
        self._kernel = device.android.kernel
        self._stdin = Stream()
        self._stdin.expects_more = True

    async def run(self, script: str, cut: bool) -> None:
        held_back = bytearray()
        stdout = Sink(held_back.extend if cut else lambda it: self._send(_STDOUT, it))
        separate = self._framed and not self._on_terminal
        stderr = Sink(lambda it: self._send(_STDERR, it)) if separate else stdout
        shell = self._start(script)
        shell.descriptors.update({0: self._stdin, 1: stdout, 2: stderr})

        def is_over() -> bool:
            # Without a terminal, a background job keeps the stream open while it holds an output.
            held = not self._on_terminal and any(map(self._kernel.has_writer, (stdout, stderr)))
            return cut or (shell.status is not None and not held)

        over = asyncio.Event()
        self._kernel.when(is_over, over.set)
        self._device.run_processes()
        try:
            if not over.is_set():
                await self._feed_until(over)
        finally:
            self._hang_up(shell)
        if cut:
            self._send(_STDOUT, bytes(held_back[: len(held_back) // 2]))
        else:
            self._send(_EXIT, bytes([(shell.status or 0) % 256]) if self._framed else b"")

    def _start(self, script: str) -> Process:
        android = self._device.android
        self._kernel.advance(round(_COMMAND_NS * android.slowness))
        argv = [SH, "-c", script] if script else [SH]
        shell = android.spawn(argv, android.adbd_uid, lambda process: process.execute(argv))
        shell.foreground = True
        return shell

    async def _feed_until(self, over: asyncio.Event) -> None:
        feeding = asyncio.create_task(self._feed_stdin())
        try:
            await over.wait()
        finally:
            feeding.cancel()

    async def _feed_stdin(self) -> None:
        incoming = self._channel.incoming
        while True:
            if self._framed:
                kind, size = _FRAME.unpack(await incoming.readexactly(_FRAME.size))
                content = await incoming.readexactly(size)
            else:
                kind, content = _STDIN, await incoming.read(1024 * 1024)
            if kind == _STDIN:
                self._stdin.unread += content
            elif kind == _CLOSE_STDIN:
                self._stdin.expects_more = False
            self._device.run_processes()

    def _hang_up(self, shell: Process) -> None:
        self._stdin.expects_more = False
        for process in self._kernel.processes:
            if process.ancestor == shell.pid:
                process.foreground = False
            if process is shell or (self._on_terminal and process.session == shell.pid):
                self._kernel.signal(process, SIGHUP)
        self._device.run_processes()

    def _send(self, kind: int, content: bytes) -> None:
        for start in range(0, len(content), _FRAME_BYTES):
            piece = content[start : start + _FRAME_BYTES]
            self._channel.send(_FRAME.pack(kind, len(piece)) + piece if self._framed else piece)
