"""Runs a command that calls the server, in this process and from a git checkout."""

import json

import pytest
from typer.testing import CliRunner

from lab.cli import build_app
from tests.checkout import Checkout
from web.accounts.tokens import issue_project_token


@pytest.fixture
def checkout(live_server, transactional_db, settings, tmp_path, monkeypatch):
    settings.FILES_FOLDER = tmp_path / "files"
    monkeypatch.setenv("PACEGATE_URL", live_server.url)
    monkeypatch.setenv("PACEGATE_TOKEN", issue_project_token("chat"))
    monkeypatch.chdir(tmp_path)
    return Checkout(tmp_path)


def run(verb, *arguments):
    return CliRunner().invoke(build_app(verb), [verb, *map(str, arguments)], catch_exceptions=False)


def ask(verb, *arguments):
    """Returns the exit code and the JSON."""
    done = run(verb, *arguments, "--json")
    return done.exit_code, json.loads(done.stdout)
