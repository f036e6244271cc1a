"""`pacegate mock`: serve mocks on this machine, or record them from a backend."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Annotated

import typer

from analysis.errors import BadInput
from lab.cli.phone_options import SerialOption, chosen_phone
from lab.cli.terminal import print_note, print_warning

DEFAULT_PORT = 8787

group = typer.Typer(help="Serve mocks on this machine, or record them from a backend.")

PortOption = Annotated[
    int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1. 0 picks a free one.")
]


@group.command()
def serve(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="HAR files, WireMock mappings, or their folders."),
    ],
    port: PortOption = DEFAULT_PORT,
) -> None:
    """Answer requests from mocks, and explain each request that has none."""
    from devices.mock.bundle import pack_mocks
    from devices.mock.misses import LoggedRequest, explain_miss
    from devices.mock.server import MockServer
    from devices.mock.threads import running

    bundle = pack_mocks(files, print_warning)

    def report(span: dict[str, object]) -> None:
        print_warning(explain_miss(LoggedRequest.model_validate(span), bundle))

    with running(lambda port: MockServer(bundle, port, report), port) as server:
        _wait(f"Serving mocks on http://127.0.0.1:{server.port}", lambda: server.stopped)


@group.command()
def record(
    backend: Annotated[str, typer.Option(metavar="URL", help="The backend's base URL.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The HAR file to write.")],
    port: PortOption = DEFAULT_PORT,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    phone: Annotated[
        bool, typer.Option("--phone", help="Answer on the same port of a phone's loopback too.")
    ] = False,
    serial: SerialOption = None,
) -> None:
    """Pass requests on to a backend, and save them as a HAR file without credentials."""
    from devices.mock.har_writer import check_destination, write_har
    from devices.mock.recorder import Recorder, parse_backend
    from devices.mock.threads import running

    url = parse_backend(backend)
    check_destination(out, force)
    with (
        running(lambda port: Recorder(url, port, print_note), port) as recorder,
        _reversed(serial, recorder.port) if phone or serial else nullcontext(),
    ):
        banner = f"Recording {recorder.origin} on http://127.0.0.1:{recorder.port}"
        _wait(banner, lambda: recorder.stopped)
    if not recorder.exchanges:
        print_warning(f"Nothing was recorded, so {out} was not written.")
        return
    write_har(recorder.exchanges, recorder.origin, out, force)
    print_note(f"Wrote {out}. Read it before you commit it: a secret with an unusual name stays.")


@contextmanager
def _reversed(serial: str | None, port: int) -> Iterator[None]:
    """Reverses the port on the phone's loopback only. `adb reverse` would open it to Wi-Fi."""
    from devices.protocol.faults import LabFault

    adb = chosen_phone(serial).adb
    try:
        adb.reverse(port, port)
    except LabFault as fault:
        raise BadInput(f"{fault} Choose another --port, or plug the phone in again.") from None
    try:
        yield
    finally:
        with suppress(LabFault):  # Unplugging removes it too, and must not lose the recording.
            adb.remove_reverse(port)


def _wait(banner: str, has_stopped: Callable[[], bool]) -> None:
    with suppress(KeyboardInterrupt):
        typer.echo(f"{banner} (Ctrl-C stops)")
        while not has_stopped():
            time.sleep(0.1)
