"""A lab's admin follows the manual: metrics, backups, retention and a proxy."""

import json
import re

import pytest

from tests.conftest import Command
from tests.manual.reader import Reader

PAGES = ("access.md", "backups.md", "deployment.md", "monitoring.md", "upgrading.md")
PAGES += ("scheduling.md", "health.md", "fleet.md")
NOT_RUN_HERE = [
    ("backups.md: Moving to PostgreSQL", "lab/backups/test_round_trip.py makes that move."),
    ("deployment.md: Compose", "The start needs Docker. deploy/test_compose.py runs its services."),
    ("deployment.md: Compose", "The backup needs Docker. Its two verbs run here."),
    ("deployment.md: A host", "The installation changes the machine, as root."),
    (
        "deployment.md: A host",
        "Only systemd reads agent.env. deploy/test_hosts.py checks the unit.",
    ),
    ("deployment.md: A small server", "It needs root and systemd."),
    ("monitoring.md: The log", "It is output, and no command."),
]


@pytest.fixture
def lab(pacegate, program):
    """It has the project `chat`, and a token for it."""
    for name in ("bash", "curl", "openssl"):
        program(name)
    pacegate.with_tables()("token", "create", "--project", "chat").check_returncode()
    return pacegate


def projects_with_tokens(lab):
    listed = json.loads(lab("token", "list", "--json").stdout)
    return [it["project"] for it in listed["tokens"]]


@pytest.mark.system
def test_an_admin_can_follow_their_pages(lab):
    with Reader(lab, PAGES) as reader:
        assert "pacegate_queue_length{" in reader.run(reader.take("monitoring.md", "Scraping"))

        backups, new_lab = lab.folder / "backups", Command(lab.folder / "new-lab")
        new_lab.with_tables()
        backups.mkdir()
        reader.own |= {"/mnt/backups": backups, "/srv/new-lab": new_lab.env["PACEGATE_HOME"]}
        reader.run(reader.take("backups.md", "Backups"))
        assert [it.suffix for it in backups.iterdir()] == [".tar"]
        assert projects_with_tokens(new_lab) == ["chat"]

        said = reader.run(reader.take("backups.md", "Retention")) + reader.said()
        assert re.search(r"Would remove.*Removed", said, re.DOTALL)
        assert "Builds stay for ever" not in said
    assert reader.left() == sorted(place for place, _ in NOT_RUN_HERE)


def test_the_settings_for_a_proxy_pass_the_check(pacegate):
    with Reader(pacegate.with_tables(), ["server.md"]) as reader:
        said = reader.run(reader.take("server.md", "Behind a TLS proxy")) + reader.said()
    assert "No problems" in said
