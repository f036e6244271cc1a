"""Phone time of a branch of harmless commits, through the real server and agent.

The baseline is `rule = "median"`. Time is by the virtual phones' own clocks, added up over those
that a job used, so it includes stabilising, installing and compiling as they are modelled. Every
commit counts, from a project's very first. The suite is the virtual app's, with each scenario
listed as often as it takes.
"""

import argparse
import os
import re
import tempfile
import threading
from contextlib import closing, contextmanager
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean

from adbutils import AdbClient

from analysis.stats.comparison import PASSES
from analysis.stats.policy import Rule
from devices.agent.loop import Agent
from devices.agent.stability.safety import Safety
from devices.agent.transport.client import Server
from devices.protocol.connection import connect
from devices.virtual.app.build import AppOptions, write_app
from devices.virtual.lab import virtual_lab
from lab.client.api import Client
from lab.server.web_server import running_server
from scheduler.jobs.spec import JobSpec


@contextmanager
def whole_lab(home: Path, count: int, seed: int):
    os.environ.update(PACEGATE_HOME=str(home), PACEGATE_AA_EVERY_S="0")
    with running_server(0) as url, virtual_lab(["pixel4a"] * count, seed=seed) as phones:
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
                    {it.serial: adb.device(it.serial) for it in phones.phones},
                )
            finally:
                agent.stop()
                thread.join()


def suite_of(folder: Path, scenarios: int) -> Path:
    text = (folder / "pacegate.toml").read_text()
    tables = re.findall(r"^\[scenarios\.(\w+)\]\n(.*)\n", text, re.MULTILINE)
    copies = islice(enumerate(cycle(tables)), len(tables), scenarios)
    more = (f"[scenarios.{name}_{number}]\n{body}\n" for number, (name, body) in copies)
    (path := folder / "suite.toml").write_text(text + "".join(more))
    return path


def run_chain(client, project, phones, folder, rule, commits, scenarios):
    """Each commit's seconds on the phones, and how many commits did not pass."""
    seconds, alarms = [], 0
    for number in range(commits + 1):
        write_app(folder / str(number), AppOptions(version_code=number + 1))
    suite, tests = suite_of(folder / "0", scenarios), folder / "0/tests.apk"
    for number in range(commits):
        before, after = (folder / str(it) / "app.apk" for it in (number, number + 1))
        started_s = {serial: uptime_s(phone) for serial, phone in phones.items()}
        spec = JobSpec(project, before=before, after=after, tests=tests, suite=suite, rule=rule)
        comparison = client.wait(client.submit(spec).id, lambda *_: None)
        used = {it.device for it in comparison.conditions}
        seconds.append(sum(uptime_s(phones[serial]) - started_s[serial] for serial in used))
        alarms += comparison.verdict not in PASSES
    return seconds, alarms


def uptime_s(phone) -> float:
    return float(phone.shell("cat /proc/uptime").split()[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commits", type=int, default=50)
    parser.add_argument("--baseline-commits", type=int, default=10, help="each costs the same")
    parser.add_argument("--scenarios", type=int, default=20)
    parser.add_argument("--phones", type=int, default=4)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print("| Rule | Seconds a commit | Of median's | The last half's | Did not pass |")
    print("|---|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as folder,
        whole_lab(Path(folder, "home"), options.phones, options.seed) as (client_of, phones),
    ):
        baseline = None
        for rule, commits in (
            (Rule.MEDIAN, options.baseline_commits),
            (Rule.ROUNDS, options.commits),
        ):
            with client_of(rule.value) as client:
                seconds, alarms = run_chain(
                    client, rule.value, phones, Path(folder), rule, commits, options.scenarios
                )
            baseline = baseline or fmean(seconds)
            print(
                f"| {rule} | {fmean(seconds):.0f} | {fmean(seconds) / baseline:.2f} "
                f"| {fmean(seconds[commits // 2 :]) / baseline:.2f} | {alarms} of {commits} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
