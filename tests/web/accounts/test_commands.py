"""`pacegate user` and `pacegate token`, in this process."""

import json

import pytest
from typer.testing import CliRunner

from analysis.errors import BadInput
from lab.commands import token, user


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")

    def invoke(line):
        verb, *arguments = line.split()
        group = {"user": user.group, "token": token.group}[verb]
        done = CliRunner().invoke(group, arguments, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout.strip()

    return invoke


def test_an_account_is_a_developer_everywhere_unless_told_otherwise(run, chat, client):
    client.get(run("user create dev-1"))
    assert client.get("/projects/chat/").status_code == 200
    run("user create lead --role admin --project chat")
    run("user create root --role none --lab-admin")
    listed = json.loads(run("user list --json"))["users"]
    assert [(it["name"], it["lab_admin"], it["roles"]) for it in listed] == [
        ("dev-1", False, [{"project": None, "role": "developer"}]),
        ("lead", False, [{"project": "chat", "role": "admin"}]),
        ("root", True, []),
    ]
    assert "admin in chat" in run("user list")


def test_every_change_is_audited(run, audited):
    run("user link")
    prefix = run("token create --project chat --name nightly")[:10]
    (listed,) = json.loads(run("token list --json"))["tokens"]
    run(f"token revoke {listed['id']}")
    run("user create dev-1 --role none")
    run("user role dev-1 viewer --project chat")
    run("user role dev-1 none --project chat")
    for verb in ("promote", "demote", "reset-password", "disable", "enable", "remove"):
        run(f"user {verb} dev-1")
    assert [entry.removeprefix("command line ") for entry in audited()] == [
        "created the account admin, as a lab admin",
        "made a sign-in link for admin",
        "created the project",
        f"created token nightly ({prefix}…)",
        f"revoked token nightly ({prefix}…)",
        "created the account dev-1",
        "made a sign-in link for dev-1",
        "gave dev-1 the role viewer in chat",
        "took away the role of dev-1 in chat",
        "made dev-1 a lab admin",
        "removed dev-1 from the lab admins",
        "reset the password of dev-1",
        "disabled the account dev-1",
        "enabled the account dev-1",
        "removed the account dev-1",
    ]


def test_mistakes_are_named(run):
    run("user link")
    for line, problem in (
        ("user remove admin", "last lab admin"),
        ("user promote nobody", "has no account"),
        ("user create dev-1 --project mail", "no project 'mail'"),
    ):
        with pytest.raises(BadInput, match=problem):
            run(line)
