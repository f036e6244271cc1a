"""What the agent costs a phone, with one process driving 16 virtual phones at once.

Virtual iterations take no real time, so all 16 workers compete without a pause, which is the worst
case. Every second that an attempt then takes, installs and stabilising included, counts as lost,
against the 5 s that each iteration would take on a phone. What a real phone spends on answering
commands is not in the figure. The baseline is the same agent, with adbutils' own shell call.

The target is at most 5% of phone time lost.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from adbutils import AdbClient

from devices.agent.attempt import AttemptRunner
from devices.agent.measurement.evidence import Evidence
from devices.agent.stability.safety import Safety
from devices.android.adb import Adb, Output
from devices.android.adb_server import list_phones
from devices.android.phone import Phone
from devices.virtual.app.build import AppOptions, write_app
from lab.cli.job_inputs import job_inputs
from scheduler.jobs.spec import JobSpec
from tests.services import free_port

PHONES = 16
ITERATION_S = 5
WARMUPS = 3
TARGET_PCT = 5


class CountingAdb(Adb):
    calls = 0

    def _service(self, request, doing):
        self.calls += 1
        return super()._service(request, doing)


class StockShellAdb(CountingAdb):
    def shell(self, script, timeout_s, stop=None):
        self.calls += 1
        done = self.client.device(self.serial).shell2(script, timeout_s, encoding=None, v2=True)
        return Output(done.returncode, done.stdout, done.stderr.decode())


@contextmanager
def phones_in_another_process():
    port = free_port()
    os.environ.update(ANDROID_ADB_SERVER_PORT=str(port), ADB_EMU="0", ADB_MDNS="0", ADB_USB="0")
    command = [sys.executable, "-m", "lab", "virtual", "up", "--port", str(port)]
    command += ["--phones", str(PHONES), "--model", "pixel4a"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            process.stdout.readline()
            yield AdbClient("127.0.0.1", port)
        finally:
            process.terminate()


def measure(door, inputs, folder):
    def attempt(listed):
        adb, started = door(client, listed.serial), time.perf_counter()
        evidence = Evidence(folder / listed.serial.replace(":", "-"))
        result = AttemptRunner(
            Phone(adb), inputs.work, inputs.files, evidence, folder, Safety(), lambda *_: None
        ).run()
        samples = result.measurements.before + result.measurements.after
        blocks = [entry for entry in samples if entry.metric == "duration"]
        iterations = sum(WARMUPS + len(block.values) for block in blocks)
        return len(blocks), iterations, adb.calls, time.perf_counter() - started

    with phones_in_another_process() as client, ThreadPoolExecutor(PHONES) as pool:
        cpu_before_s = time.process_time()
        results = list(pool.map(attempt, list_phones(client)))
        cpu_s = time.process_time() - cpu_before_s
    blocks, iterations, calls, lost_s = map(sum, zip(*results, strict=True))
    return calls / blocks, 1000 * cpu_s / blocks, 100 * lost_s / (lost_s + iterations * ITERATION_S)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_app(folder / "a")
        write_app(folder / "b", AppOptions(version_code=2))
        spec = JobSpec(tests=folder / "a/tests.apk", suite=folder / "a/pacegate.toml")
        print(f"{'':20}{'adb calls a block':>20}{'CPU ms a block':>18}{'Phone time lost':>18}")
        with job_inputs(spec, [folder / "a/app.apk"], [folder / "b/app.apk"]) as inputs:
            for label, door in (("Pacegate", CountingAdb), ("adbutils' shell2", StockShellAdb)):
                calls, cpu_ms, lost_pct = measure(door, inputs, folder)
                print(f"{label:20}{calls:20.1f}{cpu_ms:18.1f}{lost_pct:17.2f}%")
        print(f"Target: under {TARGET_PCT}% lost, at {ITERATION_S} s an iteration.")


if __name__ == "__main__":
    main()
