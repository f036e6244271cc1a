"""A journey on a virtual phone, with and without 0 to 300 ms of delay before each request.

The flow starts the app, opens a chat behind a spinner, goes back, and runs a search whose result
follows a pause. Each seed is one `pacegate run` of each kind, through uiautomator2 and adb.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean

from devices.virtual.app.build import AppOptions, write_app
from devices.virtual.lab import virtual_lab

DELAY_S = 0.3
STEP = "step:tapOn Lunch crew"
SUITE = 'record = "never"\n[scenarios.chat]\njourney = "chat.yaml"\n'
FLOW = """\
appId: dev.pacegate.chat
---
- launchApp
- tapOn: Lunch crew
- back
- tapOn: Search
- pressKey: Enter
- assertVisible: 1 result
"""
KINDS = {"prompt": ("harmless", 0), "delayed": ("harmless", DELAY_S), "slow": ("slow", DELAY_S)}


def run(folder, kind, seed):
    after, delay_s = KINDS[kind]
    command = [sys.executable, "-m", "lab", "run", "--json", "--out", f"{kind}-{seed}"]
    command += ["--before", "good/app.apk", "--after", f"{after}/app.apk", "--suite", "suite.toml"]
    with virtual_lab(["pixel6"], seed=seed) as lab:
        lab.phones[0].delay_requests(delay_s)
        env = os.environ | lab.environment | {"PACEGATE_HOME": f"{folder}/home-{kind}-{seed}"}
        done = subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, check=False)
    return json.loads(done.stdout)


def medians(comparisons, metric):
    rows = (row for it in comparisons for row in it["metrics"] if row["metric"] == metric)
    return [mean(row[side]["median"] for side in ("before", "after")) for row in rows]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(parser.parse_args().seeds)
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(4) as pool:
        folder = Path(name)
        write_app(folder / "good")
        write_app(folder / "harmless", AppOptions(version_code=2))
        write_app(folder / "slow", AppOptions(slow={"open_chat": 20}))
        (folder / "suite.toml").write_text(SUITE)
        (folder / "chat.yaml").write_text(FLOW)
        runs = {kind: [pool.submit(run, folder, kind, seed) for seed in seeds] for kind in KINDS}
        found = {kind: [it.result() for it in futures] for kind, futures in runs.items()}
    for kind in ("prompt", "delayed"):
        green = sum(it["verdict"] == "unchanged" for it in found[kind])
        print(f"Harmless, {kind}: {green} of {len(seeds)} green")
    named = sum(it["verdict"] == "regressed" and STEP in it["sentence"] for it in found["slow"])
    print(f"One step 20% slower, delayed: {named} of {len(seeds)} red, with it in the headline")
    print(f"{'Metric':26}{'Prompt':>10}{'Delayed':>10}{'Moved':>9}{'Worst seed':>12}")
    for metric in sorted(
        row["metric"] for row in found["prompt"][0]["metrics"] if row["unit"] == "ms"
    ):
        prompt, delayed = (medians(found[kind], metric) for kind in ("prompt", "delayed"))
        worst = max(
            (late / early - 1 for early, late in zip(prompt, delayed, strict=True)), key=abs
        )
        moved = mean(delayed) / mean(prompt) - 1
        print(f"{metric:26}{mean(prompt):10.1f}{mean(delayed):10.1f}{moved:+9.2%}{worst:+12.2%}")


if __name__ == "__main__":
    main()
