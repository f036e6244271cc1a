"""Phone time of harmless commits, through the real server and agent on one virtual Pixel 4a.

The baseline is `rule = "median"`. Cost counts iterations and warm-ups, with an install priced at 6.
The phone's clock is the virtual phone's own, so it includes stabilising and compiling as modelled.
Each chain's first commits admit its scenarios and leave the first stored blocks, and do not count.
"""

import argparse
import os
import tempfile
import threading
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from adbutils import AdbClient
from noise_models import INSTALL_COST

from analysis.stats.comparison import Verdict
from analysis.stats.gate.round_plans import WARMUPS
from analysis.stats.policy import Rule
from analysis.stats.samples import Measurements, Side
from devices.agent.loop import Agent
from devices.agent.stability.safety import Safety
from devices.agent.transport.client import Server
from devices.protocol.connection import connect
from devices.virtual.app.build import AppOptions, write_app
from devices.virtual.lab import virtual_lab
from lab.client.api import Client
from lab.server.web_server import running_server
from scheduler.jobs.spec import JobSpec

UNCOUNTED_COMMITS = 2
CHAINS = {
    "median": (Rule.MEDIAN, False),
    "rounds": (Rule.ROUNDS, False),
    "rounds, stored before": (Rule.ROUNDS, True),
}


@contextmanager
def whole_lab(home: Path, seed: int):
    os.environ.update(PACEGATE_HOME=str(home), PACEGATE_AA_EVERY_S="0")
    with running_server(0) as url, virtual_lab(["pixel4a"], seed=seed) as phones:
        from web.accounts.tokens import issue_host_token, issue_project_token

        os.environ.update(phones.environment)
        adb = AdbClient("127.0.0.1", phones.port)
        with connect(url, issue_host_token("bench")) as http:
            agent = Agent(Server(http), adb, home, Safety())
            thread = threading.Thread(target=agent.run)
            thread.start()
            try:
                yield (
                    lambda project: closing(Client(url, issue_project_token(project))),
                    adb.device(phones.phones[0].serial),
                )
            finally:
                agent.stop()
                thread.join()


def cost_of(measurements: Measurements) -> int:
    blocks: dict[tuple[Side, int, str], int] = {}
    for side in Side:
        for samples in measurements.of(side):
            key = side, samples.round, samples.scenario
            blocks[key] = max(blocks.get(key, 0), WARMUPS + len(samples.values))
    installs = {(side, number) for side, number, _ in blocks}
    return sum(blocks.values()) + INSTALL_COST * len(installs)


def builds_in(folder: Path):
    for version_code in count(1):
        write_app(folder / str(version_code), AppOptions(version_code=version_code))
        yield folder / str(version_code)


def run_chain(client, project, phone, builds, rule, is_stored, commits):
    """A commit's mean cost and seconds on the phone, and how many commits were not unchanged."""
    cost = seconds = alarms = 0
    after = next(builds)
    tests = after / "tests.apk"
    for number in range(-UNCOUNTED_COMMITS, commits):
        # Without a stored before, each job compares two builds that the phone has never seen.
        before, after = after if is_stored else next(builds), next(builds)
        apks = {"before": before / "app.apk", "after": after / "app.apk", "tests": tests}
        started_s = uptime_s(phone)
        job = client.submit(JobSpec(project, **apks, suite=after / "pacegate.toml", rule=rule))
        verdict = client.wait(job.id, lambda *_: None).verdict
        if number >= 0:
            cost += cost_of(client.samples(job.id))
            seconds += uptime_s(phone) - started_s
            alarms += verdict is not Verdict.UNCHANGED
    return cost / commits, seconds / commits, alarms


def uptime_s(phone) -> float:
    return float(phone.shell("cat /proc/uptime").split()[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commits", type=int, default=20, help="counted commits in each chain")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print("| Rule | Cost | Of median's | Phone's clock, s | Of median's | Not unchanged |")
    print("|---|---|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as folder,
        whole_lab(Path(folder, "home"), options.seed) as (client_of, phone),
    ):
        builds, baseline = builds_in(Path(folder)), None
        for number, (name, (rule, is_stored)) in enumerate(CHAINS.items()):
            project = f"chain-{number}"
            with client_of(project) as client:
                cost, seconds, alarms = run_chain(
                    client, project, phone, builds, rule, is_stored, options.commits
                )
            baseline = baseline or (cost, seconds)
            print(
                f"| {name} | {cost:.1f} | {cost / baseline[0]:.2f} | {seconds:.0f} "
                f"| {seconds / baseline[1]:.2f} | {alarms} of {options.commits} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
