"""A fleet's stack as processes: PostgreSQL, Redis, server, Celery, the agent, virtual phones."""

import json
import re
from contextlib import ExitStack, closing

import httpx
import psycopg2
import pytest

from tests.callers import Agent, Pipeline
from tests.rig import scenario, wait_until

pytestmark = pytest.mark.services

LEASE_S = 8


class Stack:
    def __init__(self, pacegate, rig, postgresql, redis):
        self.pacegate, self.rig = pacegate, rig
        self.postgresql, self.redis = postgresql, redis
        self.running = []
        pacegate.env |= rig.lab.environment | {
            "DATABASE_URL": postgresql.url,
            "REDIS_URL": redis.url,
            "PACEGATE_LEASE_S": str(LEASE_S),
            "PACEGATE_AUTO_BISECTIONS": "0",
        }

    def serve(self, port=0):
        self.server = self.start("serve", "--port", port, "--workers", 2)
        self.url = re.search(r"http://[\d.:]+\d", self.server.stderr.readline())[0]

    def open(self):
        self.serve()
        token = self.pacegate("token", "create", "--project", "chat").stdout.strip()
        self.host_token = self.pacegate("token", "create", "--host", "bench").stdout.strip()
        self.pacegate.env |= {"PACEGATE_URL": self.url, "PACEGATE_TOKEN": token}
        before, after = self.rig.app(), self.rig.app(slow={"search": 40})
        (after / "pacegate.toml").write_text(scenario("search"))
        self.submit = (
            *("submit", "--project", "chat", "--json", "--suite", after / "pacegate.toml"),
            *("--before", before / "app.apk", "--after", after / "app.apk"),
            *("--tests", after / "tests.apk"),
        )
        self.ci = Pipeline(self.url, token, self.pacegate.folder)

    def start(self, *arguments, env=None):
        self.running.append(self.pacegate.start(*arguments, env=env))
        return self.running[-1]

    def stop(self, process):
        process.terminate()
        _, log = process.communicate()
        assert process.returncode == 0, log
        assert self.postgresql.password not in log

    def health(self):
        return httpx.get(f"{self.url}/healthz", timeout=30, trust_env=False)

    def ask(self, query):
        with closing(psycopg2.connect(self.postgresql.url)) as connection:
            cursor = connection.cursor()
            cursor.execute(query)
            return cursor.fetchall()

    def holds(self, condition):
        wait_until(lambda: self.ask(f"SELECT {condition}") == [(True,)], pause_s=0.2)


@pytest.fixture
def stack(pacegate, rig, postgresql, redis):
    stack = Stack(pacegate, rig, postgresql, redis)
    yield stack
    with ExitStack() as stopping:
        for process in stack.running:
            if process.poll() is None:
                stopping.callback(stack.stop, process)


def test_a_slow_commit_is_judged_and_explained_through_restarts_of_both_stores(stack):
    stack.open()
    assert "No worker" in stack.health().json()["workers"]
    stack.start("worker", "--concurrency", 1)
    stack.start("beat")
    wait_until(lambda: stack.health().json()["workers"] == "ok", pause_s=0.2)

    stack.redis.kill()
    submit = stack.start(*stack.submit, "--wait")
    assert any("in the queue" in line for line in submit.stderr)

    stack.postgresql.kill()
    for reply in (stack.health(), stack.ci.get("jobs/")):
        assert (reply.status_code, reply.headers["Retry-After"]) == (503, "5")
    page = httpx.get(stack.url, cookies={"pacegate_session": "s" * 32}, trust_env=False)
    assert page.status_code == 503
    stack.rig.lab.add("pixel4a")
    stack.start("agent", env={"PACEGATE_TOKEN": stack.host_token})
    stack.postgresql.start()
    stack.redis.start()
    stack.holds("EXISTS (SELECT FROM scheduler_attempt WHERE state <> 'waiting')")
    stack.redis.flush()

    out, log = submit.communicate()
    assert (submit.returncode, json.loads(out)["verdict"]) == (1, "regressed"), log
    assert stack.ask("SELECT count(*) FROM scheduler_attempt") == [(1,)]
    ((explanation,),) = stack.ask("SELECT explanation_json FROM analysis_storedexplanation")
    assert explanation["scenarios"]


def test_a_worker_expires_a_silent_agents_lease_but_not_while_the_server_is_down(stack):
    stack.open()
    stack.pacegate(*stack.submit)
    stack.start("worker", "--beat")
    stack.holds("EXISTS (SELECT FROM scheduler_pulse WHERE part = 'worker')")
    lease = Agent(stack.url, stack.host_token).take()
    stack.stop(stack.server)

    attempt = f"FROM scheduler_attempt WHERE id = '{lease.attempt}'"
    worker_seen_at = "(SELECT at FROM scheduler_pulse WHERE part = 'worker')"
    stack.holds(f"expires_at + interval '2 s' < {worker_seen_at} {attempt}")
    assert stack.ask(f"SELECT state {attempt}") == [("leased",)]
    stack.serve()
    stack.holds(f"state = 'expired' {attempt}")


def test_calls_do_not_pile_up_without_a_worker(stack):
    stack.start("beat")
    with stack.redis.client() as client:

        def looks():
            return client.info("commandstats").get("cmdstat_llen", {"calls": 0})["calls"]

        wait_until(lambda: looks() > 8, pause_s=0.2)
        assert {client.llen(f"pacegate.{chore}") for chore in ("sweep", "explain")} == {1}


def test_explanations_that_hang_do_not_hold_up_the_sweep(stack):
    stack.start("worker", "--beat", "--concurrency", 2).stderr.readline()
    with closing(psycopg2.connect(stack.postgresql.url)) as blocker:
        blocker.cursor().execute("LOCK analysis_storedexplanation")
        ((locked_at,),) = stack.ask("SELECT now()")
        stack.holds(f"at > '{locked_at}'::timestamptz + '10 s' FROM scheduler_pulse")
        waiting = "FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
        assert stack.ask(f"SELECT count(*) {waiting}") == [(2,)]


def test_machines_that_start_together_migrate_once(stack, tmp_path):
    machines = [
        stack.start("token", "list", env={"PACEGATE_HOME": str(tmp_path / name)}) for name in "abc"
    ]
    logs = [machine.communicate()[1] for machine in machines]
    assert [machine.returncode for machine in machines] == [0, 0, 0], logs
    applied = stack.ask("SELECT app, name FROM django_migrations")
    assert len(applied) == len(set(applied)) > 0
    assert not list(tmp_path.glob("*/*.sqlite3"))
