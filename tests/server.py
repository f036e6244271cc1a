"""The server in this process, with real commits to its database, and those who call it."""

from datetime import timedelta

import httpx
import pytest
from django.utils import timezone

from devices.agent.attempt import fault_of
from devices.android.profile import read_profile
from devices.protocol.faults import JobFault
from devices.protocol.messages import AttemptResult
from devices.virtual.app.build import AppOptions, write_app
from lab.cli.job_inputs import JobInputs
from lab.wsgi import application
from scheduler.explanations.worker import explain_due
from scheduler.jobs.spec import JobSpec
from scheduler.storage.files import stored_path
from scheduler.tasks.sweep import sweep
from tests.callers import Agent, Pipeline, phone
from web.accounts.tokens import issue_host_token, issue_project_token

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
    flags = {"new_list": {}}
    builds = {
        "good": AppOptions(slow_flags=flags),
        "slow": AppOptions(slow={"open_chat": 25}, slow_flags=flags),
        "debuggable": AppOptions(debuggable=True),
        "other": AppOptions(package="com.example.other", slow_flags=flags),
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
    def explain_and_sweep(seconds):
        now = timezone.now() + timedelta(seconds=seconds)
        explain_due(now)
        sweep(now)

    return explain_and_sweep


@pytest.fixture
def measure_on(rig, agent):
    """`measure_on(virtual)` takes the next lease, has the agent's own code run it, and gives it."""

    def measure(virtual):
        driven = rig.drive(virtual)
        for lease in agent.poll(phone(virtual.serial, profile=read_profile(driven))).leases:
            sides = lease.work.before, lease.work.after
            hashes = [it for side in sides for it in (side.build, side.tests) if it]
            inputs = JobInputs(
                JobSpec(), lease.work, {sha256: stored_path(sha256) for sha256 in hashes}
            )
            try:
                result = rig.attempt(driven, inputs)
            except JobFault as fault:
                result = AttemptResult(fault=fault_of(fault))
            agent.hand_in(lease, result).raise_for_status()
            return lease
        return None

    return measure
