"""`pacegate agent`: puts this host's phones to work for a server."""

import logging
import os
from typing import Annotated

import typer

from devices.agent.stability.safety import Safety
from devices.agent.transport.disk import CACHE_MB, MIN_FREE_MB
from devices.host.home import pacegate_home
from lab.cli.phone_options import DEFAULT, AbortAtOption, CoolToOption, MinBatteryOption
from lab.cli.terminal import on_interrupt


def command(
    cool_to: CoolToOption = DEFAULT.cool_to_c,
    abort_at: AbortAtOption = DEFAULT.abort_at_c,
    min_battery: MinBatteryOption = DEFAULT.min_battery_pct,
    charge_limit: Annotated[
        int | None,
        typer.Option(
            metavar="PCT", min=30, max=99, help="Stop charging rooted Pixels at this level."
        ),
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Give all of this host's phones a label. Repeatable."),
    ] = None,
    cache_size: Annotated[
        int,
        typer.Option(metavar="MB", min=0, help="How much to keep of the builds it has fetched."),
    ] = CACHE_MB,
    min_disk: Annotated[
        int, typer.Option(metavar="MB", min=0, help="Take no work with less free on the disk.")
    ] = MIN_FREE_MB,
) -> None:
    """Measure the server's jobs on this host's phones. Set PACEGATE_URL and PACEGATE_TOKEN."""
    from adbutils import AdbClient

    from devices.agent.loop import Agent
    from devices.agent.transport.client import Server
    from devices.protocol.connection import connect

    safety = Safety(cool_to, abort_at, min_battery, charge_limit)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("devices").setLevel(logging.INFO)
    url, token = os.environ.get("PACEGATE_URL", ""), os.environ.get("PACEGATE_TOKEN", "")
    with connect(url, token) as http:
        agent = Agent(
            Server(http), AdbClient(), pacegate_home(), safety, label or (), cache_size, min_disk
        )
        with on_interrupt(agent.stop):
            agent.run()
