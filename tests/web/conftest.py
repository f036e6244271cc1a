"""The server in this process, with real commits to its database, and those who call it."""

from datetime import timedelta

import httpx
import pytest
from django.utils import timezone

from devices.virtual.app.build import AppOptions, write_app
from lab.wsgi import application
from scheduler.sweeping import sweep
from tests.callers import Agent, Pipeline
from web.tokens import issue_host_token, issue_project_token

URL = "http://testserver"
TRANSPORT = httpx.WSGITransport(application)


@pytest.fixture(autouse=True)
def lab_folders(transactional_db, settings, tmp_path):
    settings.FILES_FOLDER = tmp_path / "files"
    settings.FILE_UPLOAD_TEMP_DIR = tmp_path / "uploads"
    settings.FILE_UPLOAD_TEMP_DIR.mkdir()


@pytest.fixture(scope="session")
def apps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("apps")
    builds = {
        "good": AppOptions(),
        "slow": AppOptions(slow={"open_chat": 25}),
        "debuggable": AppOptions(debuggable=True),
        "other": AppOptions(package="com.example.other"),
        "future": AppOptions(min_sdk=36),
    }
    for name, options in builds.items():
        write_app(folder / name, options)
    return folder


@pytest.fixture
def pipeline_of(apps):
    return lambda project: Pipeline(URL, issue_project_token(project), apps, TRANSPORT)


@pytest.fixture
def agent_of():
    return lambda host: Agent(URL, issue_host_token(host), TRANSPORT)


@pytest.fixture
def ci(pipeline_of):
    return pipeline_of("chat")


@pytest.fixture
def agent(agent_of):
    return agent_of("bench")


@pytest.fixture
def sweep_after():
    return lambda seconds: sweep(timezone.now() + timedelta(seconds=seconds))
