"""A server, an agent and virtual phones in this process, whose data is deleted at the end."""

import os
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from adbutils import AdbClient

from devices.agent.loop import Agent
from devices.agent.stability.safety import Safety
from devices.agent.transport.client import Server
from devices.protocol.connection import connect
from devices.virtual.lab import VirtualLab, virtual_lab
from lab.cli.terminal import print_note
from lab.client.api import Client
from lab.server.web_server import running_server

PROJECT = "virtual-chat"
_HOST = "demo-host"
_SETTINGS_OF_A_REAL_LAB = ("PACEGATE_", "DATABASE_URL", "REDIS_URL")


@dataclass(frozen=True)
class TemporaryLab:
    url: str
    client: Client
    rack: VirtualLab
    builds: Path
    """A folder for the builds that a pipeline makes."""


@contextmanager
def temporary_lab(port: int, models: Sequence[str]) -> Iterator[TemporaryLab]:
    """Starts a lab that touches none of the user's home, database, queue or adb server."""
    print_note(f"Starting a server, an agent and {len(models)} virtual phones.")
    with tempfile.TemporaryDirectory(prefix="pacegate-demo-") as folder:
        home = Path(folder, "home")
        for name in [name for name in os.environ if name.startswith(_SETTINGS_OF_A_REAL_LAB)]:
            del os.environ[name]
        os.environ["PACEGATE_HOME"] = str(home)
        with running_server(port) as url, virtual_lab(models) as rack:
            from web.accounts.tokens import issue_host_token, issue_project_token

            os.environ.update(rack.environment)
            with (
                connect(url, issue_host_token(_HOST)) as http,
                _running(Agent(Server(http), AdbClient("127.0.0.1", rack.port), home, Safety())),
                closing(Client(url, issue_project_token(PROJECT))) as client,
            ):
                yield TemporaryLab(url, client, rack, Path(folder, "builds"))


@contextmanager
def _running(agent: Agent) -> Iterator[None]:
    thread = threading.Thread(target=agent.run, name="agent")
    thread.start()
    try:
        yield
    finally:
        agent.stop()
        thread.join()
