"""`pacegate run` on a virtual phone, over 20 seeds: a planted slowdown, and identical builds.

The baseline is the same command with `--rule median`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from devices.virtual.app.build import AppOptions, write_app
from devices.virtual.lab import virtual_lab

SEEDS = range(20)


def regressed_scenarios(folder, after, rule, model, seed):
    """The verdict, and every scenario with a regressed metric that gates."""
    command = [sys.executable, "-m", "lab", "run", "--json", "--aa", "--rule", rule]
    command += ["--before", "good/app.apk", "--after", f"{after}/app.apk"]
    command += ["--tests", "good/tests.apk", "--suite", "good/pacegate.toml"]
    with virtual_lab([model], seed=seed) as lab:
        env = os.environ | lab.environment | {"PACEGATE_HOME": str(folder / "home")}
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, check=False)
    comparison = json.loads(done.stdout)
    red = {
        m["scenario"] for m in comparison["metrics"] if m["gating"] and m["verdict"] == "regressed"
    }
    return comparison["verdict"], red


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="pixel4a", help="of the virtual phone")
    model = parser.parse_args().model
    wanted = {"slow": ("regressed", {"open_chat"}), "good": ("unchanged", set())}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_app(folder / "good")
        write_app(folder / "slow", AppOptions(slow={"open_chat": 25}))
        print(f"{'Rule':8}{'+25%: open_chat alone':>24}{'Identical: unchanged':>24}")
        for rule in ("rounds", "median"):
            caught, quiet = (
                sum(regressed_scenarios(folder, after, rule, model, seed) == it for seed in SEEDS)
                for after, it in wanted.items()
            )
            print(f"{rule:8}{caught:18} of {len(SEEDS)}{quiet:18} of {len(SEEDS)}")


if __name__ == "__main__":
    main()
