"""A lab's admin follows the manual: metrics, backups, retention and a proxy."""

import json
import re

import pytest

from tests.conftest import Command
from tests.manual.reader import Reader

PAGE = "server.md"
NOT_RUN_HERE = [
    *4 * [("Start a lab", "test_team.py runs them.")],
    ("Put it behind a TLS proxy", "The next test runs it."),
    ("Keep it running", "The installation changes the machine, as root."),
    ("Grow to a fleet", "It needs Docker. deploy/test_compose.py runs its services."),
    ("Back up", "The second block needs Docker. Its two commands run here."),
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
    with Reader(lab, [PAGE]) as reader:
        assert "pacegate_queue_length{" in reader.run(reader.take(PAGE, "Monitor it"))

        backups, new_lab = lab.folder / "backups", Command(lab.folder / "new-lab")
        new_lab.with_tables()
        backups.mkdir()
        reader.own |= {"/mnt/backups": backups, "/srv/new-lab": new_lab.env["PACEGATE_HOME"]}
        reader.run(reader.take(PAGE, "Back up"))
        assert [it.suffix for it in backups.iterdir()] == [".tar"]
        assert projects_with_tokens(new_lab) == ["chat"]

        said = reader.run(reader.take(PAGE, "Free the disk")) + reader.said()
        assert re.search(r"Would remove.*Removed", said, re.DOTALL)
        assert "Builds stay for ever" not in said
    assert reader.left() == sorted(f"{PAGE}: {heading}" for heading, _ in NOT_RUN_HERE)


@pytest.mark.system
def test_the_settings_for_a_proxy_pass_the_check(pacegate):
    with Reader(pacegate.with_tables(), [PAGE]) as reader:
        said = reader.run(reader.take(PAGE, "Put it behind a TLS proxy")) + reader.said()
    assert "No problems" in said
