"""Steps found in 1,000-commit series, and the time taken, beside Apache Otava.

Otava pins NumPy, so it is installed in a scratch environment. Both run with their defaults on the
same values: for each commit, the median of one block of 5 iterations on a simulated phone.

Each kind of noise has 40 series, with up to 8 steps in each. The targets are Otava's F1 score, at
10 times its speed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from noise_models import Job, Noise, models_with_corpus

from analysis.stats.history.change_points import CommitValue, find_changes
from analysis.stats.policy import Direction
from analysis.stats.samples import Side

OTAVA = "apache-otava==0.8.0"
OTAVA_PROGRAM = """
import json, sys, time
from otava.analysis import compute_change_points
histories = json.load(sys.stdin)
started = time.process_time()
found = [[int(point.index) for point in compute_change_points(h)[0]] for h in histories]
json.dump([found, time.process_time() - started], sys.stdout)
"""
COMMITS = 1000
MAX_STEPS = 8
TOLERANCE_COMMITS = 2

Steps = list[list[int]]


def history(noise: Noise, random: np.random.Generator) -> tuple[list[float], list[int]]:
    """Up to 8 steps of 5 to 30%, up or down, at least 10 commits apart."""
    places = random.choice(np.arange(20, COMMITS - 20, 10), random.integers(MAX_STEPS + 1), False)
    levels = np.ones(COMMITS)
    for place in places:
        levels[place:] *= random.uniform(1.05, 1.30) ** random.choice((-1, 1))
    jobs = (Job(noise, {"scenario": level}, random) for level in levels)
    blocks = [job.install_and_measure(Side.AFTER, ["scenario"], 3, 5)[0] for job in jobs]
    return np.median(blocks, axis=1).tolist(), sorted(places.tolist())


def run_pacegate(histories: list[list[float]]) -> tuple[Steps, float]:
    series = [
        [CommitValue(str(at), value) for at, value in enumerate(values)] for values in histories
    ]
    started = time.process_time()
    found = [[int(c.commit) for c in find_changes(points, Direction.LOWER)] for points in series]
    return found, time.process_time() - started


def install_otava(folder: str) -> Path:
    venv.create(folder, with_pip=True)
    python = Path(folder, "bin", "python")
    subprocess.run([python, "-m", "pip", "install", "-q", OTAVA], check=True, stdout=sys.stderr)
    return python


def run_otava(python: Path, histories: list[list[float]]) -> tuple[Steps, float]:
    command = [python, "-c", OTAVA_PROGRAM]
    found, cpu_s = json.loads(
        subprocess.check_output(command, input=json.dumps(histories).encode())
    )
    return found, cpu_s


def fastest(run: Callable[[], tuple[Steps, float]]) -> tuple[Steps, float]:
    """Of three runs, since the speed of a shared machine varies from one second to the next."""
    return min((run() for _ in range(3)), key=lambda outcome: outcome[1])


def f1(found: Steps, planted: Steps) -> float:
    hits = sum(
        any(abs(guess - step) <= TOLERANCE_COMMITS for guess in guesses)
        for guesses, steps in zip(found, planted, strict=True)
        for step in steps
    )
    return 2 * hits / (sum(map(len, found)) + sum(map(len, planted)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=40, help="for each noise model")
    count = parser.parse_args().series
    random = np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as folder:
        python = install_otava(folder)
        print(f"{count} series a row. Each cell: {OTAVA} / Pacegate.\n")
        print("| Noise | F1 | CPU ms a series | Times as fast |\n|---|---|---|---|")
        for name, noise in models_with_corpus().items():
            series = [history(noise, random) for _ in range(count)]
            histories, planted = [values for values, _ in series], [steps for _, steps in series]
            theirs, their_s = fastest(partial(run_otava, python, histories))
            ours, our_s = fastest(partial(run_pacegate, histories))
            print(
                f"| {name} | {f1(theirs, planted):.3f} / {f1(ours, planted):.3f} "
                f"| {1000 * their_s / count:.1f} / {1000 * our_s / count:.1f} "
                f"| {their_s / our_s:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
