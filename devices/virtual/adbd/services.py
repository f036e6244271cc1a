"""Answers each request that opens a stream. One that is not accepted is refused."""

import asyncio
import re
from contextlib import suppress

from devices.virtual.adbd.device import AdbdDevice
from devices.virtual.adbd.shell_service import serve_shell
from devices.virtual.adbd.sync_service import serve_sync
from devices.virtual.adbd.transport import Channel
from devices.virtual.models import Model
from devices.virtual.system.network import Network, Reverse


def banner(model: Model) -> str:
    names = f"ro.product.name={model.codename};ro.product.device={model.codename}"
    return f"device::{names};ro.product.model={model.title};features=shell_v2,cmd,fixed_push_mkdir"


async def serve(device: AdbdDevice, request: str, channel: Channel) -> None:
    service, _, argument = request.partition(":")
    if service.partition(",")[0] in ("shell", "exec"):
        return await serve_shell(device, channel, service, argument)
    if service == "sync":
        return await serve_sync(device, channel)
    if await device.on_command(request):
        return channel.accept()
    if service == "tcp" and argument.isdecimal():
        await _relay(device, channel, int(argument))
    elif service == "reverse":
        channel.accept()
        channel.send(_reverse(device.android.network, argument).encode())
    elif service in ("root", "unroot"):
        await _restart_adbd(device, channel, as_root=service == "root")
    elif request == "reboot:":
        channel.accept()
        device.reboot()
    return None


async def _relay(device: AdbdDevice, channel: Channel, port: int) -> None:
    android = device.android
    try:
        connection = android.network.connect(port, android.adbd_uid)
    except OSError:
        return
    reader, writer = await asyncio.open_connection(sock=connection)
    channel.accept()

    async def towards_phone() -> None:
        while True:
            writer.write(await channel.incoming.read(65536))

    sending = asyncio.create_task(towards_phone())
    try:
        with suppress(OSError):
            while content := await reader.read(65536):
                channel.send(content)
    finally:
        sending.cancel()
        writer.close()


def _reverse(network: Network, request: str) -> str:
    """Answers `reverse:` as adb's socket_spec.cpp and adb_listeners.cpp do from Android 11."""
    if found := re.fullmatch(r"forward:(norebind:)?tcp:(?:([^;]+):)?(\d+);tcp:(\d+)", request):
        return _listen(network, found[2], int(found[3]), int(found[4]), may_rebind=not found[1])
    if found := re.fullmatch(r"killforward:(tcp:(\d+)|.+)", request):
        # A listener is filed under `tcp:PORT`, however it was asked for.
        if not found[2] or network.reverses.pop(int(found[2]), None) is None:
            return "FAIL" + _counted(f"listener '{found[1]}' not found")
        return "OKAY"
    if request == "killforward-all":
        network.reverses.clear()
        return "OKAY"
    if request == "list-forward":
        lines = (f"host tcp:{port} tcp:{it.host_port}\n" for port, it in network.reverses.items())
        return _counted("".join(lines))
    return "FAIL" + _counted("not a reverse forwarding command")


def _listen(network: Network, host: str | None, port: int, to: int, *, may_rebind: bool) -> str:
    if host not in (None, "localhost"):
        reason = "listening on specified hostname currently unsupported"
        return "FAIL" + _counted(f"cannot bind listener: {reason}")
    if port in network.reverses and not host:
        if not may_rebind:
            return "FAIL" + _counted("cannot rebind existing socket")
        network.reverses[port] = network.reverses[port]._replace(host_port=to)
        return "OKAY"
    if network.is_taken(port):
        return "FAIL" + _counted("cannot bind listener: Address already in use")
    port = port or network.free_port()
    network.reverses[port] = Reverse(to, on_every_interface=not host)
    return "OKAY" + _counted(str(port))


def _counted(text: str) -> str:
    return f"{len(text):04x}{text}"


async def _restart_adbd(device: AdbdDevice, channel: Channel, *, as_root: bool) -> None:
    android = device.android
    channel.accept()
    if as_root and (android.root_denied or not android.model.userdebug):
        channel.send(b"adbd cannot run as root in production builds\n")
    elif as_root == android.adbd_is_root:
        channel.send(
            b"adbd is already running as root\n" if as_root else b"adbd not running as root\n"
        )
    else:
        channel.send(b"restarting adbd as root\n" if as_root else b"restarting adbd as non root\n")
        await channel.drain()
        android.adbd_is_root = as_root
        device.reconnect()
