"""No Docker engine runs here: Compose resolves its file, and its commands run as processes."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import httpx
import psycopg2
import pytest

from devices.virtual.app.build import AppOptions, write_app
from tests.callers import Agent, Pipeline, measured, zipped
from tests.conftest import CHECKOUT
from tests.rig import wait_until
from tests.services import free_port

DEPLOY = CHECKOUT / "deploy"
OURS = ("server", "worker", "beat")
REQUIRED = re.findall(r"^(\w+)=$", (DEPLOY / "env.example").read_text(), re.MULTILINE)
VALUES = {name: secrets.token_hex(32) for name in REQUIRED} | {
    "PACEGATE_PUBLIC_URL": "https://pacegate.example.com"
}


@pytest.fixture
def resolve(program, tmp_path):
    def run(values):
        shutil.copy(DEPLOY / "compose.yaml", tmp_path)
        (tmp_path / ".env").write_text("".join(f"{name}={it}\n" for name, it in values.items()))
        command = [program("docker-compose"), "--profile", "tls", "config", "--format", "json"]
        env = {"HOME": str(tmp_path)}
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


@pytest.fixture
def services(resolve):
    resolved = resolve(VALUES)
    assert (resolved.returncode, resolved.stderr) == (0, "")
    return json.loads(resolved.stdout)["services"]


def test_the_file_fits_the_compose_schema():
    check = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.compose-spec"]
    subprocess.run([*check, DEPLOY / "compose.yaml"], check=True)


@pytest.mark.parametrize("name", REQUIRED)
def test_no_password_has_a_default(resolve, name):
    refusal = resolve(VALUES | {name: ""})
    assert refusal.returncode != 0
    assert name in refusal.stderr


def test_every_service_is_checked_and_only_the_proxy_faces_the_network(services):
    assert set(services) == {*OURS, "postgres", "redis", "prometheus", "grafana", "proxy"}
    assert all(service["healthcheck"]["test"] for service in services.values())
    ports = [(name, port) for name, it in services.items() for port in it.get("ports", ())]
    assert {name for name, port in ports if port.get("host_ip") != "127.0.0.1"} == {"proxy"}


def test_the_image_gets_all_that_the_wheel_needs_and_does_not_run_as_root():
    lines = [line.split() for line in (DEPLOY / "Dockerfile").read_text().splitlines() if line]
    copies = [words[1:-1] for words in lines if words[0] == "COPY" and "--from" not in words[1]]
    copied = {source for sources in copies for source in sources}
    wheel = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    wheel = wheel["targets"]["wheel"]
    assert {*wheel["packages"], *wheel.get("force-include", ()), "README.md"} <= copied
    assert copied == set(re.findall(r"^!(.+)", (CHECKOUT / ".dockerignore").read_text(), re.M))
    assert all((CHECKOUT / source).exists() for source in copied)
    assert [words[1] for words in lines if words[0] == "USER"] == ["10001:10001"]


@pytest.mark.services
def test_its_own_commands_and_environment_judge_a_job(services, postgresql, redis, tmp_path):
    with closing(psycopg2.connect(postgresql.url)) as database:
        database.autocommit = True
        database.cursor().execute("CREATE DATABASE pacegate")
        password = services["postgres"]["environment"]["POSTGRES_PASSWORD"]
        database.cursor().execute("ALTER USER pacegate PASSWORD %s", [password])
    with redis.client() as client:
        client.config_set("requirepass", services["redis"]["command"][-1])
    port = free_port()
    # The addresses are all that differs from a container.
    addresses = {
        "postgres:5432": f"127.0.0.1:{postgresql.port}",
        "redis:6379": f"127.0.0.1:{redis.port}",
        "0.0.0.0": "127.0.0.1",
        "8000": str(port),
    }
    address = re.compile(rf"\b({'|'.join(map(re.escape, addresses))})\b")
    image = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
        "PACEGATE_HOME": str(tmp_path / "home"),
    }

    def local(text):
        return address.sub(lambda found: addresses[found[0]], text)

    def start(name, command, **options):
        env = image | {key: local(it) for key, it in services[name]["environment"].items()}
        return subprocess.Popen(list(map(local, command)), env=env, text=True, **options)

    def output(name, *command):
        with start(name, command, stdout=subprocess.PIPE) as process:
            out = process.stdout.read()
        assert process.returncode == 0
        return out.strip()

    def has_a_worker():
        assert [process.poll() for process in processes] == [None] * len(OURS)
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/healthz", trust_env=False).json().get("workers") == "ok"
        return False

    url = f"http://127.0.0.1:{port}"
    write_app(tmp_path / "good")
    write_app(tmp_path / "slow", AppOptions(slow={"open_chat": 25}))
    with ExitStack() as stack:
        processes = [stack.enter_context(start(name, services[name]["command"])) for name in OURS]
        for process in processes:
            stack.callback(process.terminate)
        token = ("server", "pacegate", "token", "create")
        ci = Pipeline(url, output(*token, "--project", "chat"), tmp_path)
        agent = Agent(url, output(*token, "--host", "bench"))
        wait_until(has_a_worker, pause_s=0.3)
        job = ci.submit()
        agent.finish(measured(25), zipped({"logcat.txt": "Started."}))
        comparison = wait_until(lambda: ci.status(job)["comparison"], pause_s=0.3)
        assert comparison["verdict"] == "regressed"
        assert job["url"].startswith(VALUES["PACEGATE_PUBLIC_URL"])
        for name in OURS:
            output(name, *services[name]["healthcheck"]["test"][1:])
        output("server", "pacegate", "check", "--deploy")
    assert [process.returncode for process in processes] == [0] * len(OURS)
