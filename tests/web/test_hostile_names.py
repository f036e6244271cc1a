"""Names made of markup, a formula, shell syntax, a path and terminal and CI commands stay text."""

import csv
import io
import json
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from urllib.parse import urldefrag, urljoin
from xml.etree import ElementTree

import pytest
import typer
from django.test import Client
from django.utils import timezone
from markdown_it import MarkdownIt
from prometheus_client.parser import text_string_to_metric_families
from typer.testing import CliRunner

from analysis.models import Project
from analysis.stats.comparison import Failure
from analysis.stats.samples import Measurements
from lab.cli import build_app
from lab.cli.terminal import print_error, print_json, print_note, print_warning
from lab.commands.device import group
from scheduler.models import Job
from scheduler.outbox.delivery import deliver_due
from scheduler.outbox.destinations import set_destination
from scheduler.outbox.encryption import Credentials
from tests.branches import Branch
from tests.callers import CONDITIONS, PIXEL, measured, phone
from tests.destinations import Clock, GitHub, Slack, Teams
from tests.evidence import block, packed
from tests.rig import wait_until
from web.accounts.users import create_user, set_lab_admin

NASTY = (
    "=1+1 \"'><x-evil onevil=1></svg> [a](//evil) |`$(evil)`; ../../ \x1b[2J ##vso[x.y] ##[error]"
    "\n::error::<!channel>"
)
KINDS = ("scenario", "metric", "branch", "author", "title", "span", "phone", "model", "crash")
NAMES = {kind: f"={kind}Z{NASTY}" for kind in KINDS}
COMMIT = "c0ffee" + "0" * 34


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.links, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        named = dict(attributes)
        assert tag != "x-evil"
        assert "onevil" not in named
        assert not named.get("href", "").startswith("//evil")
        self.links += [named[it] for it in ("href", "hx-get") if it in named]

    def handle_data(self, data):
        self.text += data


def shown_in(text):
    return {kind for kind in KINDS if f"{kind}Z" in text}


def assert_is_inert_in_a_log(text):
    assert not re.search(r"\x1b|##vso\[|##\[|^\s*::", text, re.MULTILINE), text


def assert_is_inert_markdown(text):
    page = Page(MarkdownIt("commonmark").enable("table").render(text))
    assert "<x-evil onevil=1>" in page.text
    assert "\x1b" not in text


def hostile_result():
    def renamed(samples):
        return tuple(it.model_copy(update={"metric": NAMES["metric"]}) for it in samples)

    plain = measured(25, [NAMES["scenario"]]).measurements
    crash = Failure(
        scenario=f"{NASTY}other",
        side="after",
        kind="crash",
        message=NAMES["crash"],
        detail=f"```\n{NAMES['crash']}",
        evidence=("../../outside.txt",),
    )
    return measured(
        measurements=Measurements(before=renamed(plain.before), after=renamed(plain.after)),
        failures=(crash,),
        conditions=CONDITIONS.model_copy(
            update={"device": NAMES["phone"], "model": NAMES["model"]}
        ),
    )


def hostile_evidence():
    entry, span = {"scenario": NAMES["scenario"]}, NAMES["span"]
    after = block("after", name=span, ms=120)
    after[1]["../../../outside.txt"] = "Out of bounds"
    return packed((*block("before", name=span), entry), (*after, entry))


@pytest.fixture
def services(ci):
    started = {kind: kind(Clock()) for kind in (GitHub, Slack, Teams)}
    started[GitHub].pushes.append(COMMIT)
    for it in started.values():
        given = Credentials(it.url, it.secret)
        set_destination(Project.objects.get(), it.kind, "", given, timezone.now())
    yield started
    for it in started.values():
        it.close()


@pytest.fixture
def submit(ci, agent, apps, sweep_after, live_server, monkeypatch, tmp_path):
    """Runs `submit --wait`, as the agent reports a hostile phone and a hostile result."""
    (tmp_path / "a/b/c").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "a/b/c")
    monkeypatch.setenv("PACEGATE_URL", live_server.url)
    monkeypatch.setenv("PACEGATE_TOKEN", ci.headers["Authorization"].removeprefix("Bearer "))
    words = ["submit", "--project=chat", "--wait", "--out=report", f"--commit={COMMIT}", "--pr=5"]
    words += [f"--{side}={path}" for side, path in ci.builds.items()]
    words += [f"--{it}={NAMES[it]}" for it in ("branch", "author", "title")]
    device = phone(NAMES["phone"], profile=PIXEL.model_copy(update={"model": NAMES["model"]}))

    def run():
        with ThreadPoolExecutor() as pool:
            command = typer.main.get_command(build_app())
            waiting = pool.submit(command.main, words, standalone_mode=False)
            wait_until(lambda: Job.objects.exists() or (waiting.done() and waiting.result()))
            try:
                (lease,) = agent.poll(device).leases
                agent.hand_in(lease, hostile_result(), hostile_evidence()).raise_for_status()
                sweep_after(0)
            finally:
                ci.post(f"jobs/{Job.objects.earliest('pk').pk}/cancel/")
            return waiting.result()

    return run


def crawl(browser):
    """Two addresses of each route."""
    waiting, visits = ["/"], {}
    for path in waiting:
        reply = browser.get(path, follow=True)
        assert reply.status_code < 500, path
        yield path, reply
        if reply["Content-Type"].startswith("text/html"):
            for link in Page(reply.text).links:
                address = urldefrag(urljoin(path, link)).url
                alike = visits.setdefault(re.sub(r"\d+|=[^&]*", "", address), set())
                if re.match(r"/(?!static/)", address) and address not in alike and len(alike) < 2:
                    alike.add(address)
                    waiting.append(address)


def test_they_stay_text_wherever_they_are_shown(submit, services, ci, capsys, settings, tmp_path):
    assert submit() == 1
    log = "".join(capsys.readouterr())
    assert_is_inert_in_a_log(log)
    assert shown_in(log) >= {"scenario", "metric", "span", "phone", "crash"}

    fleet = CliRunner().invoke(group, ["fleet"], env={"DJANGO_SETTINGS_MODULE": None}).output
    assert_is_inert_in_a_log(fleet)
    assert "phone" in shown_in(fleet)

    report = tmp_path / "a/b/c/report"
    assert [it for it in tmp_path.rglob("outside.txt") if report not in it.parents] == []
    assert shown_in(Page((report / "report.html").read_text()).text) >= shown_in(log)
    assert_is_inert_markdown((report / "summary.md").read_text())
    junit = ElementTree.parse(report / "junit.xml")
    assert {"scenario", "metric"} <= shown_in(str([it.attrib for it in junit.iter("testcase")]))
    assert not list(junit.iter("x-evil"))

    quoted = {kind: NAMES[kind].replace('"', '""') for kind in ("scenario", "metric")}
    main = Branch(ci, scenario=quoted["scenario"], metric=f'"{quoted["metric"]}"')
    main.grow([200] * 8 + [300] * 4)
    deliver_due(timezone.now())
    (comment,) = services[GitHub].ours
    assert_is_inert_markdown(comment["body"])
    for chat in (services[Slack], services[Teams]):
        sent = json.dumps(chat.taken)
        assert "scenario" in shown_in(sent)
        assert not re.search(r"<x-evil|<!channel|\\u001b", sent)

    browser, admin = Client(), create_user("admin", None, None)
    set_lab_admin(admin, True)
    browser.force_login(admin)
    shown, sheets = set(), []
    for path, reply in crawl(browser):
        name = reply.get("Content-Disposition", "").partition("filename")[2]
        assert not re.search(r"/|%2F|[\x00-\x1f]", name), path
        if reply["Content-Type"].startswith("text/html"):
            shown |= shown_in(Page(reply.text).text)
            for command in re.findall(r'<pre class="command">(.*?)</pre>', reply.text, re.DOTALL):
                assert not any("evil" in it for it in shlex.split(Page(command).text)), path
        elif name.endswith('.csv"'):
            sheets += csv.reader(io.StringIO(reply.getvalue().decode()))
    assert shown == set(KINDS)
    assert shown_in(str(sheets)) >= {"scenario", "metric"}
    assert [it for row in sheets for it in row if it.startswith(tuple("=+-@"))] == []

    settings.METRICS_TOKEN = "for-prometheus"
    scrape = browser.get("/metrics", headers={"Authorization": "Bearer for-prometheus"}).text
    samples = [it for family in text_string_to_metric_families(scrape) for it in family.samples]
    assert all(it.name.startswith("pacegate_") for it in samples)
    assert "x-evil" in str([it.labels for it in samples])


@pytest.mark.parametrize("field", ["flag", "label", "commit", "base"])
def test_a_name_that_reaches_a_shell_is_refused(ci, field):
    refusal = ci.offer(**{field: NASTY}, **({"before": None} if field == "flag" else {}))
    assert refusal.status_code == 400
    assert not Job.objects.exists()


def test_no_message_is_a_command_and_json_keeps_its_text(capsys):
    for say in (print_note, print_warning, print_error):
        say(NASTY)
    print_json({"name": f"#{NASTY}###vso["})
    out, err = capsys.readouterr()
    assert_is_inert_in_a_log(out + err)
    assert (json.loads(out), err.count("x-evil")) == ({"name": f"#{NASTY}###vso["}, 3)
