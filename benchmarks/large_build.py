"""Memory that a 500 MB APK adds on its way through `submit`, the server and the agent to a phone.

The baseline is each process's peak RSS after a small job. It reads /proc, so it needs Linux.

The target is under 100 MB more in each process.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from zipfile import ZipFile

from devices.virtual.app.build import AppOptions, write_app
from devices.virtual.app.signing import sign
from devices.virtual.lab import virtual_lab
from tests.services import free_port

TARGET_MB = 100
SUITE = "[scenarios.cold_start]\nstart = 'cold'\n"
PACEGATE = [sys.executable, "-m", "lab"]


def write_builds(folder: Path, size_mb: int) -> None:
    for version_code, name in enumerate(("before", "small", "large"), start=1):
        write_app(folder / name, AppOptions(version_code=version_code))
    path = folder / "large/app.apk"
    padded = folder / "padded.apk"
    with ZipFile(path) as source, ZipFile(padded, "w") as archive:
        for entry in source.infolist():
            archive.writestr(entry, source.read(entry))
        with archive.open("assets/video.mp4", "w") as asset:
            asset.writelines(os.urandom(2**20) for _ in range(size_mb))
    path.write_bytes(sign(padded.read_bytes(), str(AppOptions().key)))
    padded.unlink()


@contextmanager
def running(env: dict[str, str], *arguments: str) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(
        [*PACEGATE, *arguments], env=env, stderr=subprocess.PIPE, text=True
    ) as it:
        try:
            yield it
        finally:
            it.terminate()
            it.communicate()


def peak_mb(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def submit(env: dict[str, str], folder: Path, after: str) -> tuple[float, float]:
    """Returns its peak in MB, and how many seconds the job took."""
    command = [*PACEGATE, "submit", "--project", "chat", "--wait", "--json"]
    command += ["--before", "before/app.apk", "--after", f"{after}/app.apk"]
    command += ["--suite", "suite.toml"]
    started_s, peak = time.monotonic(), 0.0
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        with subprocess.Popen(command, cwd=folder, env=env, stdout=out, stderr=err) as process:
            while process.poll() is None:
                with suppress(IndexError):  # It has just ended.
                    peak = peak_mb(process.pid)
                time.sleep(0.05)
        out.seek(0)
        err.seek(0)
        if not json.loads(out.read() or "{}").get("metrics"):
            sys.exit(f"The {after} job was not measured:\n{err.read()}")
    return peak, time.monotonic() - started_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size-mb", type=int, default=500)
    size_mb = parser.parse_args().size_mb
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        write_builds(folder, size_mb)
        (folder / "suite.toml").write_text(SUITE)
        lab = stack.enter_context(virtual_lab(["pixel4a"]))
        env = os.environ | lab.environment | {"PACEGATE_HOME": str(folder / "home")}
        env["PYTHONPATH"] = str(Path(__file__).parent.parent)

        def with_token(*scope: str) -> dict[str, str]:
            token = subprocess.check_output(
                [*PACEGATE, "token", "create", *scope], env=env, stderr=subprocess.DEVNULL
            )
            return env | {"PACEGATE_TOKEN": token.decode().strip()}

        port = free_port()
        env["PACEGATE_URL"] = f"http://127.0.0.1:{port}"
        pipeline, host = with_token("--project", "chat"), with_token("--host", "bench")
        server = stack.enter_context(running(env, "serve", "--port", str(port)))
        agent = stack.enter_context(running(host, "agent"))
        peaks = {}
        for job in ("small", "large"):
            submit_mb, took_s = submit(pipeline, folder, job)
            peaks[job] = (submit_mb, peak_mb(server.pid), peak_mb(agent.pid))
            print(f"The {job} job took {took_s:.0f} s.")
    print(f"{'Peak RSS':8} {'small job':>10} {f'{size_mb} MB APK':>11} {'added':>9}")
    for name, small, large in zip(("submit", "server", "agent"), *peaks.values(), strict=True):
        met = "met" if large - small < TARGET_MB else "MISSED"
        figures = f"{small:7.0f} MB {large:8.0f} MB {large - small:6.0f} MB"
        print(f"{name:8} {figures}   target under {TARGET_MB} MB: {met}")


if __name__ == "__main__":
    main()
