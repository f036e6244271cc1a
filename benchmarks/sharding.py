"""A 40-scenario job on 8 virtual Pixel 4a phones, through the real scheduler and the agent's code.

The baseline is the same job on one phone, and the target is a fifth of its time. Time is that of
the phones' own clocks, from borrowing a phone to giving it back, so it is simulated. The scenarios
are the virtual app's tests and starts, under 40 names. No job has a stored before. A project's
first job knows no durations and takes more rounds, so each job has its own baseline: the same job
of a project that has only ever had one phone.

Every phone installs and compiles both builds, so 8 phones can reach a fifth only if the scenarios
take over 10.7 times as long as that. The virtual app's are a few seconds a block.
"""

import argparse
import os
import re
import tempfile
from itertools import count, cycle, islice
from pathlib import Path
from threading import Event

from adbutils import AdbClient

from devices.agent.attempt import AttemptRunner
from devices.agent.measurement.evidence import Evidence
from devices.agent.stability.safety import Safety
from devices.android.adb import Adb
from devices.android.phone import Phone
from devices.android.profile import read_profile
from devices.protocol.messages import DeviceReport, Poll
from devices.virtual.app.build import AppOptions, write_app
from devices.virtual.lab import virtual_lab
from lab.server.startup import start_django

TARGET = 0.2
SCENARIO_TABLE = re.compile(r"\[scenarios\.(\w+)\]\n(.*)")


class Bench:
    def __init__(self, folder: Path, phones: list[Phone], scenarios: int) -> None:
        self.folder, self.scenarios, self.versions = folder, scenarios, count(1)
        self.phones = {phone.serial: phone for phone in phones}

    def run_job(self, project: str, phones: int) -> tuple[int, float, float, str]:
        """Its shards, the seconds from start to end and of all phones, and its verdict."""
        from django.utils import timezone

        from devices.models import Host
        from scheduler.dispatch.leases import answer_poll

        host, _ = Host.objects.get_or_create(name="bench")
        reports = [
            DeviceReport(serial=serial, state="idle", profile=read_profile(phone))
            for serial, phone in islice(self.phones.items(), phones)
        ]
        job, waves = self.submit(project), []
        # The leases of one poll run side by side. A later poll brings retries and confirmations.
        while leases := answer_poll(host, Poll(devices=reports), timezone.now()).leases:
            waves.append([self.measure(host, lease) for lease in leases])
        job.refresh_from_db()
        return len(waves[0]), sum(map(max, waves)), sum(map(sum, waves)), job.comparison.verdict

    def submit(self, name: str):
        from django.utils import timezone

        from analysis.models import Project
        from scheduler.jobs.spec import JobSpec
        from scheduler.jobs.submit import submit

        before, after = self.build(), self.build()
        suite = after / "pacegate.toml"
        text = suite.read_text()
        own = islice(cycle(SCENARIO_TABLE.findall(text)), self.scenarios)
        tables = (f"\n[scenarios.{it}_{number}]\n{line}\n" for number, (it, line) in enumerate(own))
        suite.write_text(SCENARIO_TABLE.sub("", text) + "".join(tables))
        apks = {"before": before / "app.apk", "after": after / "app.apk"}
        spec = JobSpec(**apks, tests=after / "tests.apk", suite=suite)
        return submit(Project.objects.get_or_create(name=name)[0], spec, timezone.now())[0]

    def build(self) -> Path:
        version = next(self.versions)
        write_app(self.folder / str(version), AppOptions(version_code=version))
        return self.folder / str(version)

    def measure(self, host, lease) -> float:
        from django.utils import timezone

        from scheduler.jobs.results import accept_result
        from scheduler.storage.files import stored_path

        phone, work = self.phones[lease.serial], lease.work
        hashes = work.before.build, work.after.build, work.after.tests
        files = {sha256: stored_path(sha256) for sha256 in hashes}
        evidence, started_s = Evidence(self.folder / "evidence"), uptime_s(lease.serial)
        attempt = AttemptRunner(
            phone, work, files, evidence, self.folder, Safety(), lambda *_: None
        )
        accept_result(host, lease.attempt, attempt.run(), None, timezone.now())
        return uptime_s(lease.serial) - started_s


def adb() -> AdbClient:
    return AdbClient("127.0.0.1", int(os.environ["ANDROID_ADB_SERVER_PORT"]))


def uptime_s(serial: str) -> float:
    return float(adb().device(serial).shell("cat /proc/uptime").split()[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenarios", type=int, default=40)
    parser.add_argument("--phones", type=int, default=8)
    parser.add_argument("--jobs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        virtual_lab(["pixel4a"] * options.phones, seed=options.seed) as lab,
    ):
        os.environ.pop("DATABASE_URL", None)
        os.environ.update(lab.environment, PACEGATE_HOME=folder)
        start_django()
        phones = [Phone(Adb(adb(), it.serial, None), Event()) for it in lab.phones]
        bench = Bench(Path(folder), phones, options.scenarios)
        print(f"Target, for 40 scenarios on 8 phones: {TARGET:.2f} of one phone's time.\n")
        print(
            "| Job | One phone, s | Shards | Shared, s | Of one's | Phone time, times | Verdicts |"
        )
        print("|---|---|---|---|---|---|---|")
        for number in range(1, options.jobs + 1):
            _, baseline_s, _, alone = bench.run_job("alone", 1)
            shards, time_s, phone_s, shared = bench.run_job("shared", options.phones)
            print(
                f"| {number} | {baseline_s:.0f} | {shards} | {time_s:.0f} "
                f"| {time_s / baseline_s:.2f} | {phone_s / baseline_s:.2f} | {alone}, {shared} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
