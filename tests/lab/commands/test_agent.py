"""The agent as a host runs it, between a real server and virtual phones."""

import json
import re
from importlib.metadata import distribution

import httpx
import pytest

from devices.virtual.faults import PhoneFault
from tests.callers import Caller
from tests.rig import scenario, wait_until

pytestmark = pytest.mark.system

REAL_APK = distribution("uiautomator2").locate_file("uiautomator2/assets/app-uiautomator.apk")


class Lab:
    def __init__(self, rig, pacegate):
        self.rig, self.pacegate = rig, pacegate
        self.port, self.agent = 0, None
        self.start_server()
        url = f"http://127.0.0.1:{self.port}"
        ci_token = pacegate("token", "create", "--project", "chat").stdout.strip()
        self.host_token = pacegate("token", "create", "--host", "bench").stdout
        pacegate.env |= rig.lab.environment | {"PACEGATE_URL": url, "PACEGATE_TOKEN": ci_token}
        self.ci = Caller(url, ci_token)

    def start_server(self):
        self.server = self.pacegate.start("serve", "--port", self.port)
        self.port = re.search(r"127\.0\.0\.1:(\d+)", self.server.stderr.readline())[1]

    def start_agent(self, *options):
        self.agent = self.pacegate.start("agent", *options, env={"PACEGATE_TOKEN": self.host_token})

    def stop(self, process):
        process.terminate()
        _, log = process.communicate()
        assert (process.returncode, "Traceback" in log) == (0, False), log

    def submit(self, settings=""):
        before, after = self.rig.app(), self.rig.app(version_code=2)
        fields = {"before": before / "app.apk", "after": after / "app.apk"}
        suite = ("pacegate.toml", (scenario("search") + settings).encode())
        reply = self.ci.send_form("jobs/", tests=after / "tests.apk", suite=suite, **fields)
        return reply.raise_for_status().json()["id"]

    def comparison(self, job):
        return wait_until(lambda: self.ci.get(f"jobs/{job}/").json()["comparison"], pause_s=0.1)

    def devices(self):
        return {row["serial"]: row for row in self.ci.get("devices/").json()["results"]}

    def spooled(self):
        return list((self.pacegate.folder / "home/agent/results").glob("*/result.json"))


@pytest.fixture
def lab(rig, pacegate):
    lab = Lab(rig, pacegate.with_tables())
    yield lab
    for process in filter(None, (lab.agent, lab.server)):
        if process.poll() is None:
            lab.stop(process)


def is_measuring(phone):
    return any("am instrument" in command for command in phone.commands)


def test_submit_prints_and_writes_why_a_commit_is_slower(rig, lab):
    rig.lab.add("pixel4a")
    lab.start_agent()
    before, after = rig.app(), rig.app(slow={"search": 40})
    (after / "pacegate.toml").write_text(scenario("search"))
    (after / "mapping.txt").write_text("app.Ranking -> Ranker.score:\n")
    done = lab.pacegate(
        *("submit", "--project", "chat", "--before", before / "app.apk"),
        *("--after", after / "app.apk", "--tests", after / "tests.apk"),
        *("--before-mapping", after / "mapping.txt", "--after-mapping", after / "mapping.txt"),
        *("--suite", after / "pacegate.toml", "--wait", "--out", "report"),
    )
    assert done.returncode == 1
    assert "Blame search: Top suspect: app.Ranking" in " ".join(done.stdout.split())
    assert "Blame graph" in (lab.pacegate.folder / "report/report.html").read_text()


@pytest.mark.one_database
def test_a_real_apk_goes_from_submit_to_a_cold_start_verdict(rig, lab):
    rig.lab.add("pixel4a")
    stranger = rig.lab.add("pixel6")
    stranger.revoke_authorisation()
    lab.start_agent()
    builds = "--before", REAL_APK, "--after", REAL_APK, "--allow", "debuggable"
    done = lab.pacegate("submit", "--project", "chat", *builds, "--wait", "--json")
    comparison = json.loads(done.stdout)
    assert (done.returncode, comparison["verdict"]) == (0, "unchanged")
    assert comparison["metrics"][0]["scenario"] == "cold_start"
    assert "Always allow" in lab.devices()[stranger.serial]["problem"]


def test_a_job_whose_phone_drops_is_measured_on_another(rig, lab):
    flaky = rig.lab.add("pixel6")
    first = flaky.snapshot()
    flaky.inject(PhoneFault.UNPLUG, matching="am instrument")
    lab.start_agent()
    job = lab.submit()
    wait_until(lambda: is_measuring(flaky))
    spare = rig.lab.add("pixel6")
    comparison = lab.comparison(job)
    assert (comparison["verdict"], comparison["conditions"][0]["device"]) == (
        "unchanged",
        spare.serial,
    )
    flaky.heal()
    wait_until(lambda: flaky.snapshot() == first)


@pytest.mark.one_database
def test_cancelling_a_job_and_ending_the_agent_both_give_the_phone_back(rig, lab):
    phone = rig.lab.add("pixel4a")
    first = phone.snapshot()
    (limit,) = (key for key in first if key.endswith("charge_stop_level"))
    phone.inject(PhoneFault.HANG, matching="am instrument")
    lab.start_agent("--charge-limit", "70")
    job = lab.submit()
    wait_until(lambda: is_measuring(phone))
    lab.ci.post(f"jobs/{job}/cancel/").raise_for_status()
    wait_until(lambda: "KEYCODE_SLEEP" in phone.commands[-1])
    assert phone.snapshot()[limit] == "70"
    lab.stop(lab.agent)
    assert phone.snapshot() == first


@pytest.mark.one_database
def test_a_result_outlasts_the_server_s_absence_and_the_agent_s_death(rig, lab):
    phone = rig.lab.add("pixel6")
    # The first try hangs until its time-out, which leaves time to take the server away.
    phone.inject(PhoneFault.HANG, matching="am instrument")
    lab.start_agent()
    job = lab.submit("timeout_s = 3\n")
    wait_until(lambda: is_measuring(phone))
    lab.stop(lab.server)
    wait_until(lab.spooled)
    lab.agent.kill()
    lab.agent.communicate()
    commands = len(phone.commands)
    lab.start_server()
    lab.start_agent()
    assert lab.comparison(job)["verdict"] == "unchanged"
    assert not any("am instrument" in command for command in phone.commands[commands:])
    wait_until(lambda: not lab.spooled())


@pytest.mark.one_database
def test_the_button_on_a_phone_s_page_onboards_it(rig, lab):
    phone = rig.lab.add("pixel4a")
    phone.show_dialog()
    lab.start_agent()
    page = f"/devices/{wait_until(lab.devices, pause_s=0.1)[phone.serial]['id']}/"
    link = re.search(r"http://\S+", lab.pacegate("user", "link").stdout)[0]
    with httpx.Client(base_url=httpx.URL(link).join("/"), trust_env=False) as browser:
        browser.get(link)
        browser.get(page)
        browser.post(
            f"{page}onboard/", data={"csrfmiddlewaretoken": browser.cookies["pacegate_csrf"]}
        )
        wait_until(lambda: "Settings starts in" in browser.get(page).text, pause_s=0.1)
    assert not phone.shows_dialog


def test_an_onboarding_reaches_the_server_and_a_bad_start_says_why(rig, lab):
    phone = rig.lab.add("pixel6")
    assert lab.pacegate("device", "onboard").returncode == 0
    wrong_token = lab.pacegate("agent")
    assert (wrong_token.returncode, "--host" in wrong_token.stderr) == (2, True)
    lab.start_agent()
    onboarding = wait_until(
        lambda: lab.devices().get(phone.serial, {}).get("onboarding"), pause_s=0.1
    )
    assert onboarding["calibration_ms"] > 0
    second = lab.pacegate("agent", env={"PACEGATE_TOKEN": lab.host_token})
    assert (second.returncode, "Another agent" in second.stderr) == (2, True)
