"""A server and a browser for each module, whose tests share one lab.

Django takes Playwright's event loop for async code, so `aside` gives database work its own thread.
"""

import pytest
from django.core.management import call_command
from django.test import override_settings
from playwright.sync_api import expect, sync_playwright

from tests.callers import Agent, Pipeline, aside
from tests.people import WIDE, Person
from web.accounts.tokens import issue_host_token, issue_project_token

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-gpu",
]
PATIENCE_MS = 60_000


@pytest.fixture(scope="module")
def transactional_db(django_db_setup, django_db_blocker):
    """Replaces pytest-django's, which empties the database after every test."""
    with django_db_blocker.unblock():
        yield
        aside(lambda: call_command("flush", interactive=False, verbosity=0))


@pytest.fixture(scope="module", autouse=True)
def lab_folders(transactional_db, tmp_path_factory):
    files, uploads = map(tmp_path_factory.mktemp, ("files", "uploads"))
    with override_settings(FILES_FOLDER=files, FILE_UPLOAD_TEMP_DIR=uploads):
        yield


@pytest.fixture(scope="module")
def ci(live_server, apps):
    with Pipeline(live_server.url, aside(lambda: issue_project_token("chat")), apps) as pipeline:
        yield pipeline


@pytest.fixture(scope="module")
def agent(live_server):
    with Agent(live_server.url, aside(lambda: issue_host_token("bench"))) as caller:
        yield caller


@pytest.fixture(scope="module")
def browser(program):
    expect.set_options(timeout=PATIENCE_MS)
    path = program("chromium")
    with sync_playwright() as tool, tool.chromium.launch(executable_path=path, args=QUIET) as it:
        yield it


@pytest.fixture(scope="module")
def audited():
    return set()


@pytest.fixture
def person(browser, live_server, audited):
    """Signed out. The test fails if any page that they met had a fault."""
    with browser.new_context(base_url=live_server.url, viewport=WIDE) as context:
        context.set_default_timeout(PATIENCE_MS)
        visitor = Person(context.new_page(), audited)
        yield visitor
    assert not visitor.faults, "\n".join(visitor.faults)
