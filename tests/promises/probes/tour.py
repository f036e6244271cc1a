"""Uses a checkout as people do, in the current folder: each `--json` verb, a server and an agent.

It leaves a home, the `kept/` files, and `tour.json` with all that was printed and sent.
"""

import io
import json
import os
import secrets
import shlex
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, redirect_stdout
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import typer
from adbutils import AdbClient

from devices.agent.loop import Agent
from devices.mock.bundle import with_stubs
from devices.virtual.lab import choose_models, virtual_lab
from lab.cli import build_app

try:
    from devices.agent.stability.safety import Safety
    from devices.agent.transport.client import Server
    from devices.protocol.connection import connect
    from lab.server.web_server import running_server
except ImportError:  # A checkout of 0.1 or 0.2.
    from devices.agent.safety import Safety
    from devices.agent.server import Server
    from devices.connection import connect
    from lab.serving import running_server

KEPT = Path("kept")
BUILDS = "--before good/app.apk --after slow/app.apk --tests slow/tests.apk --suite suite.toml"
COMMITS = [f"{n:x}" * 40 for n in range(1, 16)]
SUITE = '[scenarios.open_chat]\ntest = "dev.pacegate.chat.ChatTest#open_chat"\n[[mocks.stubs]]'
BUDGET = b'[scenarios.search]\nstart = "cold"\nbudget = 230'

app = typer.main.get_command(build_app())
printed, exit_codes = {}, {}


def pacegate(line):
    """Gives what it printed as JSON. A verb that this checkout lacks is left out."""
    words, command, verb = shlex.split(line), app, ["pacegate"]
    while hasattr(command, "commands"):
        verb.append(words[len(verb) - 1])
        if (command := command.commands.get(verb[-1])) is None:
            return None
    with redirect_stdout(io.StringIO()) as output:
        exit_codes[line] = int(app.main(words, standalone_mode=False) or 0)
    if "--json" not in words:
        return None
    printed[line] = {"verb": " ".join(verb), "document": json.loads(output.getvalue())}
    return printed[line]["document"]


def write_inputs():
    pacegate("virtual app good")
    pacegate(
        "virtual app slow --slow open_chat=40 --duplicate-request open_chat "
        "--behaviour-change open_chat --version-code 2"
    )
    stubs = Path("good/pacegate.toml").read_text().partition("[[mocks.stubs]]")[2]
    Path("suite.toml").write_text(SUITE + stubs)
    for name, level in (("fast", 200), ("slow", 260)):
        rows = (f"search,duration,{level + n / 2},ms\n" for n in range(12))
        Path(f"{name}.csv").write_text("scenario,metric,value,unit\n" + "".join(rows))
    rows = (f"c{n},search,duration,{200 + n % 3 + 60 * (n > 15)}\n" for n in range(30))
    Path("history.csv").write_text("commit,scenario,metric,value\n" + "".join(rows))
    KEPT.mkdir()
    stub = {"request": {"method": "GET", "url": "/feed"}, "response": {"body": "Welcome"}}
    (KEPT / "mocks.json").write_bytes(with_stubs(None, [stub], "suite"))
    shutil.copy("suite.toml", KEPT)


def work_alone():
    for verb in ("list", "onboard", "doctor", "restore"):
        pacegate(f"device {verb} --json")
    pacegate("init good/app.apk --out starter.toml --json")
    pacegate(f"run {BUILDS} --out report --json")
    shutil.copytree("report", KEPT / "report", ignore=shutil.ignore_patterns("evidence", "*.html"))
    for side in ("before", "after"):
        blocks = sorted(Path("report/evidence").glob(f"*/*{side}*/telemetry.jsonl"))
        shutil.copy(max(blocks, key=lambda it: it.stat().st_size), f"{side}.jsonl")
    for verb in ("trace-diff", "behaviour-diff", "blame"):
        pacegate(f"{verb} before.jsonl after.jsonl --json")
    for file in ("good/app.apk", "fast.csv", "after.jsonl", "kept/mocks.json"):
        pacegate(f"inspect {file} --json")
    pacegate("compare fast.csv slow.csv --json")
    pacegate("changes history.csv --json")
    pacegate("apk-diff good/app.apk slow/app.apk --json")


@contextmanager
def running_agent(url, token, adb_port):
    """Keeps an idle poll, and a result as it waits on the disk."""
    home = Path("host").resolve()

    def keep(request):
        if request.url.path.endswith("/result/"):
            if not (KEPT / "results").exists():
                shutil.copytree(home / "agent" / "results", KEPT / "results")
        elif request.url.path.endswith("/poll/"):
            poll = json.loads(request.content)
            if [it["state"] for it in poll["devices"]] == ["idle"] and not poll["attempts"]:
                (KEPT / "poll.json").write_bytes(request.content)

    with connect(url, token) as http:
        http.event_hooks["request"] = [keep]
        agent = Agent(Server(http), AdbClient("127.0.0.1", adb_port), home, Safety())
        thread = threading.Thread(target=agent.run)
        thread.start()
        try:
            yield
        finally:
            agent.stop()
            thread.join()


def work_as_a_team(adb_port):
    with running_server(0) as url:
        tokens = [
            pacegate(f"token create {whose} --json")["token"]
            for whose in ("--project chat", "--host bench")
        ]
        os.environ.update(PACEGATE_URL=url, PACEGATE_TOKEN=tokens[0])
        pacegate("user create dev-1")
        submit = f"submit --project chat --branch main {BUILDS}"
        first, second, third, fourth = new_repository()
        store = "submit --project chat --branch main --store --tests slow/tests.apk"
        pacegate(f"{store} --after good/app.apk --commit {second} --json")
        with running_agent(url, tokens[1], adb_port):
            pacegate(f"{submit} --base {first} --commit {third} --wait --json")
            pacegate("bisect 1 --wait --json")
        for verb in ("wait", "status", "cancel"):
            pacegate(f"{verb} 1 --json")
        import_history(url, tokens[0])
        pacegate(f"import slow.csv --before fast.csv --project chat --commit {first} --pr 1 --json")
        pacegate("field compare fast.csv slow.csv --json")
        pacegate("field import fast.csv --project chat --json")
        pacegate(f"{submit} --base {third} --commit {fourth} --json")
    with socket.create_server(("127.0.0.1", 0)) as receiver:
        os.environ["PACEGATE_INTEGRATION_SECRET"] = f"http://127.0.0.1:{receiver.getsockname()[1]}"
        os.environ["PACEGATE_SIGNING_SECRET"] = "whsec_" + "A" * 32
        pacegate("integration set webhook --project chat")
    for verb in ("token list", "user list", "integration list", "device fleet", "retention"):
        pacegate(f"{verb} --json")
    pacegate("backup backup.tar --json")
    pacegate("restore backup.tar --check --json")
    return tokens


def new_repository():
    """Its four commits, the oldest first. Their hashes are the same on each tour."""
    who = {"NAME": "dev-1", "EMAIL": "dev-1@example.com", "DATE": "2025-01-01T00:00:00Z"}
    env = {f"GIT_{role}_{it}": who[it] for role in ("AUTHOR", "COMMITTER") for it in who}
    env |= {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}

    def git(*words):
        return subprocess.check_output(["git", *words], env=env, text=True)

    git("init", "--quiet", "--initial-branch=main")
    for number in range(4):
        git("commit", "--allow-empty", "--message", f"Change {number}")
    return git("rev-list", "--reverse", "HEAD").split()


def import_history(url, token):
    """Level, and then a step past the budget, which opens an alert."""
    from django.utils import timezone

    try:
        from scheduler.tasks.sweep import sweep
    except ImportError:  # A checkout of 0.1 or 0.2.
        from scheduler.sweeping import sweep

    suite = {"suite": ("pacegate.toml", BUDGET)}
    with connect(url, token) as http:
        for n in range(3, 14):
            before, after = ("slow.csv" if it > 10 else "fast.csv" for it in (n, n + 1))
            sides = {"before": before, "after": after}
            files = {side: (name, Path(name).read_bytes()) for side, name in sides.items()}
            # Two runs never have the very same samples.
            files["after"] = after, files["after"][1] + files["after"][1].splitlines(True)[-1]
            form = {"base": COMMITS[n], "commit": COMMITS[n + 1], "branch": "main"}
            http.post("comparisons/", data=form, files=files | suite).raise_for_status()
    sweep(timezone.now())


def webhook_payloads():
    if not find_spec("scheduler.outbox"):
        return {}
    from django.db import transaction
    from django.utils import timezone

    from analysis.models import Alert
    from devices.models import Device, FleetEvent
    from scheduler.models import Bisection, Delivery, Destination
    from scheduler.outbox.notices import notice_of
    from scheduler.outbox.webhooks import payload

    def sent(event, subject_id):
        delivery = Delivery(event=event, subject_id=subject_id, created_at=timezone.now())
        delivery.destination = Destination.objects.get()
        return payload(delivery, notice_of(delivery))

    events, alert, device = Delivery.Event, Alert.objects.earliest("pk"), Device.objects.get()
    with transaction.atomic():
        trouble = FleetEvent.objects.create(host=device.host, device=device, at=timezone.now())
        found = [
            sent(events.ALERT_OPENED, alert.pk),
            sent(events.BISECTION, Bisection.objects.get().pk),
            sent(events.FLEET, trouble.pk),
            sent("destination.tested", 0),
        ]
        Alert.objects.update(state=Alert.State.RECOVERED, recovered_at=timezone.now())
        found.append(sent(events.ALERT_RECOVERED, alert.pk))
        transaction.set_rollback(True)
    return {str(it["type"]): it for it in found}


def keep_journal(event, arguments):
    """An audit hook: a journal is whole as it is renamed into place. Keeps the longest."""
    if event == "os.rename" and str(arguments[1]).endswith("loan.json"):
        kept, written = KEPT / "journal.json", Path(arguments[0]).read_bytes()
        if not kept.exists() or len(written) > kept.stat().st_size:
            kept.write_bytes(written)


def main():
    numbers = count(1)
    secrets.token_urlsafe = lambda size: f"{next(numbers)}-not-a-secret"
    write_inputs()
    sys.addaudithook(keep_journal)
    with virtual_lab(choose_models(1)) as phones:
        os.environ.update(phones.environment)
        work_alone()
        tokens = work_as_a_team(phones.port)
    found = {"printed": printed, "exit_codes": exit_codes, "webhooks": webhook_payloads()}
    Path("tour.json").write_text(json.dumps(found | {"tokens": tokens}))


if __name__ == "__main__":
    main()
