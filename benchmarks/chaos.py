"""Jobs on virtual phones, through real processes that are killed, starved and misheard meanwhile.

The seed fixes the commits, and the order, targets and lengths of the faults; what each fault
interrupts is up to the clock. The baseline is `--faults 0`. The target is no breach of any check,
and it exits 1 if there is one.
"""

import argparse
import signal
import sys
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random

import httpx
import psycopg2

from benchmarks.fleet.checks import breaches
from benchmarks.fleet.havoc import Havoc
from benchmarks.fleet.proxy import Proxy
from benchmarks.fleet.rack import Rack
from benchmarks.fleet.record import Commit, Record, log_changes, read_tables
from benchmarks.fleet.stack import Stack, comes_true, fleet_stack
from devices.virtual.app.build import AppOptions, write_app
from tests.callers import Caller
from tests.rig import scenario

JOBS_FOR_EACH_FAULT = 3
STALLED_AFTER_S = 150
SETTLED_WITHIN_S = 60


@dataclass(frozen=True)
class Options:
    jobs: int = 500
    """At least: more follow while a fault is still to strike."""
    faults: int | None = None
    seed: int = 1
    hosts: int = 2
    phones: int = 3
    lease_s: int = 15
    longest_fault_s: float = 20
    logs: Path | None = None


@dataclass(frozen=True)
class Outcome:
    record: Record
    injected: Counter[str]
    disks_were_real: bool


class Pipeline:
    """Submits commits on top of the last harmless one, which a phone may have stored."""

    def __init__(self, caller: Caller, folder: Path, random: Random) -> None:
        self._caller, self._folder, self._random = caller, folder, random
        self.commits: dict[str, Commit] = {}
        self._base = self._build(1)

    def submit(self) -> bool:
        version, random = len(self.commits) + 2, self._random
        (nature,) = random.choices(("harmless", "slow", "crashing"), (80, 15, 5))
        names = ("search", "open_chat") if random.random() < 0.15 else ("search",)
        flaws = {"slow": {"slow": {names[-1]: 80}}, "crashing": {"crash": {names[-1]}}}
        after = self._build(version, **flaws.get(nature, {}))
        suite = 'record = "never"\nthreshold = 25\n'
        suite += "".join(scenario(name) + "gate = true\n" for name in names)
        fields = {
            "before": self._base / "app.apk",
            "after": after / "app.apk",
            "tests": after / "tests.apk",
            "suite": ("pacegate.toml", suite.encode()),
            "commit": after.name,
            "base": self._base.name,
            "branch": "main" if nature == "harmless" else after.name,
            "pr": None if nature == "harmless" else version,
        }
        self.commits[after.name] = Commit(nature, names)
        if nature == "harmless":
            self._base = after
        return comes_true(lambda: self._is_accepted(after.name, fields), STALLED_AFTER_S, 0.5)

    def _is_accepted(self, key: str, fields: dict[str, object]) -> bool:
        with suppress(httpx.TransportError):
            reply = self._caller.send_form("jobs/", {"Idempotency-Key": key}, **fields)
            if reply.is_client_error:
                raise RuntimeError(f"{key} was refused: {reply.text}")
            return reply.is_success
        return False

    def _build(self, version: int, **flaws: object) -> Path:
        folder = self._folder / f"commit-{version}"
        write_app(folder, AppOptions(version_code=version, **flaws))
        return folder


def run(options: Options) -> Outcome:
    settings = {
        "PACEGATE_LEASE_S": str(options.lease_s),
        "PACEGATE_AUTO_BISECTIONS": "0",
        "PACEGATE_AA_EVERY_S": "0",
    }
    with fleet_stack(settings, options.logs) as stack:
        names = [f"host-{number}" for number in range(1, options.hosts + 1)]
        tokens = stack.issue_tokens(["chat"], names)
        log_changes(stack)
        proxy = stack.exits.enter_context(closing(Proxy(stack.port)))
        racks = [
            Rack(stack, name, options.phones, seed=options.seed * options.hosts + number)
            for number, name in enumerate(names)
        ]
        for rack in racks:
            rack.start_agent(proxy.url, tokens[rack.name])
        stack.serve(processes=2)
        caller = stack.exits.enter_context(Caller(proxy.url, tokens["chat"]))
        pipeline = Pipeline(caller, stack.folder, Random(f"commits {options.seed}"))
        with closing(Havoc(stack, racks, proxy, options.longest_fault_s)) as havoc:
            if _submit_under_fire(stack, pipeline, havoc, options):
                _drains_to(stack, 0)
            injected = havoc.injected()
        # The agents still run, since one that is stopped gives its phones back anyway.
        leftovers = _leftovers_once_settled(stack, racks)
        record = Record(
            commits=pipeline.commits,
            wire=proxy.wire,
            commands={phone.serial: phone.commands for rack in racks for phone in rack.phones},
            leftovers=leftovers,
            crashes=[
                f"{name} quit: {program.log.read_text()[-500:]}"
                for name, program in stack.programs.items()
                if program.has_quit
            ],
            **read_tables(stack),
        )
        return Outcome(record, injected, all(rack.has_own_disk for rack in racks))


def _submit_under_fire(stack: Stack, pipeline: Pipeline, havoc: Havoc, options: Options) -> bool:
    """False if the lab stalled."""
    random = Random(f"faults {options.seed}")
    faults = options.jobs // JOBS_FOR_EACH_FAULT if options.faults is None else options.faults
    schedule = havoc.schedule(random, faults) if options.faults != 0 else []
    struck = 0
    while len(pipeline.commits) < options.jobs or havoc.pending:
        if not (_drains_to(stack, 2 * options.hosts * options.phones) and pipeline.submit()):
            return False
        due = min(len(schedule), len(schedule) * len(pipeline.commits) // options.jobs)
        for kind in schedule[struck:due]:
            havoc.strike(kind, Random(random.random()))
        struck = due
    return True


def _drains_to(stack: Stack, open_jobs: int) -> bool:
    def has_drained() -> bool:
        with suppress(psycopg2.Error):
            ((count,),) = stack.ask("SELECT count(*) FROM scheduler_job WHERE ended_at IS NULL")
            return count <= open_jobs
        return False

    return comes_true(has_drained, STALLED_AFTER_S, pause_s=0.3)


def _leftovers_once_settled(stack: Stack, racks: list[Rack]) -> list[str]:
    found = []

    def is_settled() -> bool:
        unready = "SELECT serial, state, problem FROM devices_device WHERE state <> 'idle'"
        found[:] = [f"{serial} is {state}. {why}" for serial, state, why in stack.ask(unready)]
        found.extend(leftover for rack in racks for leftover in rack.leftovers())
        return not found

    comes_true(is_settled, SETTLED_WITHIN_S, pause_s=0.5)
    return found


def report(outcome: Outcome) -> str:
    record = outcome.record
    nature = {key: commit.nature for key, commit in record.commits.items()}
    ends = Counter(f"{nature.get(job.key)}: {job.verdict or job.state}" for job in record.jobs)
    answers = Counter(str(it.status or "no answer") for it in record.wire.uploads)
    tables = {
        f"Faults injected: {outcome.injected.total()}": outcome.injected,
        f"Jobs: {len(record.jobs)}": ends,
        f"Attempts: {len(record.attempts)}": Counter(it.state for it in record.attempts),
        f"Results sent, by the server's answer: {answers.total()}": answers,
    }
    lines = []
    for title, counts in tables.items():
        lines += [title, *(f"{count:7}  {name}" for name, count in sorted(counts.items())), ""]
    lines.append(f"Samples stored: {sum(len(block.values) for block in record.blocks)}")
    lines.append(
        "A full disk was a full tmpfs."
        if outcome.disks_were_real
        else "No tmpfs could be mounted, so a file size limit of 0 stood in for a full disk."
    )
    for promise, found in breaches(record).items():
        lines += [f"{promise}: {'BROKEN' if found else 'held'}", *(f"    {it}" for it in found)]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=Options.jobs)
    parser.add_argument("--faults", type=int, help="By default, a third as many as jobs.")
    parser.add_argument("--seed", type=int, default=Options.seed)
    parser.add_argument("--hosts", type=int, default=Options.hosts)
    parser.add_argument("--phones", type=int, default=Options.phones, help="On each host.")
    parser.add_argument("--logs", type=Path, help="A folder in which to keep the processes' logs.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    started_s = time.monotonic()
    outcome = run(Options(**vars(parser.parse_args())))
    print(report(outcome))
    print(f"It took {time.monotonic() - started_s:.0f} s.")
    sys.exit(any(breaches(outcome.record).values()))


if __name__ == "__main__":
    main()
