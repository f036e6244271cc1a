"""Tries every command and parser that the agent relies on, for the owner of a real phone."""

import io
from collections.abc import Callable
from importlib.metadata import distribution
from pathlib import Path
from shlex import join
from tempfile import TemporaryDirectory

from analysis.formats.apk import read_apk
from analysis.formats.instrumentation import Ending, parse_instrumentation
from devices.agent.diagnostics.calibration import calibrate
from devices.agent.journeys.frames import read_activity
from devices.agent.journeys.stopwatch import Stopwatch
from devices.agent.journeys.timing import time_inputs
from devices.agent.measurement.starts import prepare_start
from devices.agent.mock_service import mock_service
from devices.agent.stability.safety import Safety
from devices.agent.stability.stabiliser import Stabiliser
from devices.android.apps import art, atrace, instrument, launch, logs, packages
from devices.android.apps.capture import recording
from devices.android.apps.dialogs import clear_dialogs
from devices.android.controls import power, screen, steps
from devices.android.controls.network_guard import NetworkGuard
from devices.android.journal import Journal
from devices.android.phone import SCRATCH, Phone
from devices.android.session import NotRestored, phone_session
from devices.mock.bundle import with_stubs
from devices.protocol.faults import JobFault, LabFault, Stopped
from devices.protocol.messages import Check
from devices.suite.schema import Mocks, Suite

_AWKWARD_TEXT = 'it\'s "$HOME" `id` ; & | > * \\ é'
_FIX = "Please report this, with the transcript."
_SETTINGS_FIX = (
    "The phone does not let adb change its settings, so results will be noisier. On a Xiaomi, "
    "switch on `USB debugging (Security settings)` in the developer options."
)


class _SettingsRefused(LabFault):
    """The phone's owner can mend this, and jobs run regardless."""


def check_conformance(phone: Phone, home: Path, safety: Safety) -> list[Check]:
    checks = []
    try:
        with phone_session(phone, home) as journal, TemporaryDirectory() as folder:
            probes = _Probes(phone, journal, Stabiliser(phone, journal, safety), Path(folder))
            checks = [_try(name, probe) for name, probe in probes.probes().items()]
    except NotRestored as fault:
        return [*checks, Check(name="restoring", status="failed", finding=str(fault), fix=_FIX)]
    return [*checks, Check(name="restoring", status="ok", finding="every change read back undone")]


def _try(name: str, probe: Callable[[], str]) -> Check:
    try:
        return Check(name=name, status="ok", finding=probe())
    except Stopped:
        raise
    except _SettingsRefused as refusal:
        return Check(name=name, status="warning", finding=str(refusal), fix=_SETTINGS_FIX)
    except Exception as error:
        # A parser that breaks on this phone's output is what the check is there to find.
        finding = str(error) if isinstance(error, LabFault | JobFault) else repr(error)
        return Check(name=name, status="failed", finding=finding, fix=_FIX)


def _expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise LabFault(otherwise)


class _Probes:
    """The probes, which build on one another in order. Each returns its finding, or raises."""

    def __init__(
        self, phone: Phone, journal: Journal, stabiliser: Stabiliser, folder: Path
    ) -> None:
        self._phone = phone
        self._journal = journal
        self._stabiliser = stabiliser
        self._folder = folder
        # A real, signed APK that every install of Pacegate has.
        asset = "uiautomator2/assets/app-uiautomator.apk"
        self._apk_path = Path(str(distribution("uiautomator2").locate_file(asset)))
        self._apk = read_apk(self._apk_path)

    def probes(self) -> dict[str, Callable[[], str]]:
        return {
            "shell quoting": self._quoting,
            "file transfer": self._transfer,
            "uiautomator2": self._dialogs,
            "stabilising": self._stabilise,
            "calibration": self._calibrate,
            "install": self._install,
            "starts": self._starts,
            "journey timing": self._journey_timing,
            "instrumentation": self._instrumentation,
            "evidence": self._evidence,
            "network guard": self._guard,
            "mock server": self._mocks,
            "charge limit": self._charge_limit,
        }

    def _quoting(self) -> str:
        echoed = self._phone.outputs([join(["printf", "%s", _AWKWARD_TEXT])], root=True)
        _expect(echoed == [_AWKWARD_TEXT], f"Text came back as {echoed}.")
        _expect(self._phone.run("exit 7").exit_code == 7, "An exit code was lost.")
        return "text and exit codes arrive unchanged"

    def _transfer(self) -> str:
        sent, received = bytes(range(256)) * 1000, io.BytesIO()
        folder = instrument.output_folder(self._apk.package)
        self._journal.record([instrument.output_removal(folder)])
        instrument.empty_folder(self._phone, folder)
        self._phone.adb.push(io.BytesIO(sent), f"{folder}/probe")
        self._phone.adb.pull(f"{folder}/probe", received)
        _expect(instrument.list_files(self._phone, folder) == ["probe"], "ls lists other names.")
        _expect(received.getvalue() == sent, "A file came back changed.")
        return f"works in {folder}"

    def _dialogs(self) -> str:
        screen.wake(self._phone)
        pressed = clear_dialogs(self._phone, self._journal)
        return f"started and stopped; dialogs cleared: {len(pressed)}"

    def _stabilise(self) -> str:
        self._stabiliser.stabilise(Suite().clock_pct)
        outcomes = self._stabiliser.outcomes
        finding = "; ".join(f"{step} {how}" for step, how in outcomes.words.items())
        only_screen = set(outcomes.refused) <= {step.name for step in screen.screen_steps()}
        if outcomes.refused and only_screen and screen.refuses_settings(self._phone):
            raise _SettingsRefused(f"refused: {', '.join(outcomes.refused)}")
        _expect(not outcomes.refused, finding)
        return finding

    def _calibrate(self) -> str:
        outcomes = self._stabiliser.outcomes
        earlier = len(outcomes.refused)
        calibration = calibrate(self._phone, self._stabiliser)
        lost = [f"{step} {outcomes.words[step]}" for step in outcomes.refused[earlier:]]
        _expect(not lost, "; ".join(lost))
        return f"{calibration.median_ms:g} ms, CoV {calibration.cov:.1%}; every step held"

    def _install(self) -> str:
        package, path = self._apk.package, f"{SCRATCH}/probe.apk"
        if packages.is_installed(self._phone, package):
            return f"not tried: {package} is already installed, and is left alone"
        with self._apk_path.open("rb") as file:
            self._phone.adb.push(file, path)
        self._journal.record([packages.removal(package)])
        apks = [(path, self._apk_path.stat().st_size)]
        for install in (packages.install_splits, packages.install):
            packages.uninstall(self._phone, package)
            install(self._phone, apks, self._apk.name)
        reported = art.compile_package(self._phone, package, art.SPEED)
        _expect(reported, "Android gave no compiler filter.")
        return f"whole and by session; the debuggable probe app is compiled to {reported}"

    def _starts(self) -> str:
        for kind in ("cold", "warm", "hot"):
            state = self._start(kind).state
            _expect(state == kind.upper(), f"A {kind} start was reported as {state}.")
        memory = launch.memory_kb(self._phone, self._apk.package, 0)
        _expect(len(memory) == 2, f"`dumpsys meminfo` gave only {memory}.")
        return f"cold, warm and hot; PSS {memory['memory_pss']} KB"

    def _journey_timing(self) -> str:
        phone, package = self._phone, self._apk.package
        atrace.start(phone, self._journal)
        try:
            watch = Stopwatch(phone, package, {})
            watch.before_input("start", is_timed=True)
            self._start("cold")
            is_pressed = phone.run("input keyevent KEYCODE_DEL").exit_code == 0
            watch.settle(0)
        except LabFault:
            atrace.discard(phone)
            raise
        trace = atrace.stop(phone, watch.pids)
        app = read_activity(trace, package, watch.pids, atrace.vsync_ns(phone))
        _expect(watch.inputs[0].cpu_ms, "/proc shows no CPU time for the app.")
        _expect(app.launches and app.frames, "atrace shows no start, or no frame.")
        _expect(app.events or not is_pressed, "atrace shows no input event.")
        (start,) = time_inputs(watch.inputs, app, watch.now_ns)
        _expect(start.frames, "The trace's clock is not that of /proc/uptime.")
        return f"start, frames and CPU time; input {'too' if is_pressed else 'is refused'}"

    def _start(self, kind: str) -> launch.Launch:
        prepare_start(self._phone, self._apk.package, kind)
        intent = launch.intent(self._apk.package, self._apk.launcher, None, {"probe": True})
        return launch.start(self._phone, intent, self._phone.adb.deadlines.command_s, kind)

    def _instrumentation(self) -> str:
        timeout_s = self._phone.adb.deadlines.command_s
        output = instrument.instrument(self._phone, "pacegate.absent/.Runner", {}, timeout_s)
        _expect(parse_instrumentation(output).ending is Ending.NOT_STARTED, f"It printed {output}")
        return "a missing runner is recognised; `pacegate run --tests` tries a real one"

    def _evidence(self) -> str:
        logs.clear_log(self._phone)
        with recording(self._phone, self._journal, self._apk.package, self._folder):
            self._start("cold")
        logs.anr_stacks(self._phone, self._apk.package)
        _expect(logs.read_log(self._phone).strip(), "logcat is empty after an app start.")
        _expect(logs.screenshot(self._phone), "screencap gave no PNG.")
        recorded = sorted(path.name for path in self._folder.iterdir())
        _expect(len(recorded) == 2, f"Of a video and a trace, the phone made {recorded}.")
        return "logcat, screenshot, screen recording and Perfetto trace"

    def _guard(self) -> str:
        guard = NetworkGuard(self._phone, self._journal, wanted=True)
        uid = packages.package_uid(self._phone, self._apk.package)
        if uid is None:
            raise LabFault("It needs the probe app, which did not install.")
        guard.watch(uid)
        _expect(
            guard.mode == "blocking" or not self._phone.is_rooted,
            guard.why_unarmed or "iptables refused the rule.",
        )
        return f"{guard.mode} {guard.why_unarmed}".strip()

    def _mocks(self) -> str:
        stub = {"request": {"urlPath": "/probe"}, "response": {"status": 204}}
        bundle = with_stubs(None, [stub], "the probe")
        with mock_service(self._phone, self._journal, bundle, Mocks().port) as mocks:
            _expect(mocks.drain() is not None, "The mock server died.")
            return f"answers, running on the {mocks.location}"

    def _charge_limit(self) -> str:
        step, _ = steps.probe(self._phone, power.charge_limit_step(80))
        return "offered" if step.knobs else "not offered"
