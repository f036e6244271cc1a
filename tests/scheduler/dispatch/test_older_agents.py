"""An agent of 0.2 keeps working, and gets nothing that it would measure wrongly."""

from pathlib import Path
from tempfile import mkdtemp

import pytest

from analysis.fingerprints import fingerprint
from analysis.models import Alert, StoredSamples
from analysis.stats.samples import Measurements
from devices.protocol.messages import Poll
from devices.virtual.app.build import AppOptions, write_app
from tests.callers import CONDITIONS, PIXEL, measured, phone
from tests.rig import COLD_START

OLDER = phone("A", profile=PIXEL.model_copy(update={"agent_revision": 0}))


def suite(text):
    return "pacegate.toml", text.encode()


@pytest.fixture
def tests_of(tmp_path):
    def tests_apk(style, **options):
        folder = Path(mkdtemp(dir=tmp_path))
        write_app(folder, AppOptions(style=style, **options))
        return folder / "tests.apk"

    return tests_apk


def test_it_is_told_to_use_the_profile_in_keys_that_it_knows(ci, agent):
    ci.submit(suite=suite(COLD_START))
    orders = agent.post("agent/poll/", json=Poll(devices=[OLDER]).model_dump(mode="json"))
    sent = orders.json()["leases"][0]["work"]["suite"]
    assert sent["compilation"] == "speed-profile"
    assert "compilation" not in sent["scenarios"]["cold_start"]


def test_it_compiles_a_microbenchmark_in_full(ci, agent, tests_of):
    before, after = (tests_of("microbenchmark", slow={"search": pct}) for pct in (0, 40))
    ci.submit(before=before, after=after, before_tests=before, after_tests=after)
    assert agent.poll(OLDER).leases[0].work.suite.compilation == "speed"


@pytest.mark.parametrize("kind", ["macrobenchmark", "own compilation"])
def test_what_it_would_measure_wrongly_waits_for_a_newer_agent(ci, agent, tests_of, kind):
    if kind == "macrobenchmark":
        job = ci.submit(tests=tests_of(kind))
    else:
        job = ci.submit(suite=suite(COLD_START + 'compilation = "none"'))
    assert not agent.poll(OLDER).leases
    assert "Upgrade Pacegate on its host" in str(ci.status(job))
    (lease,) = agent.poll(phone("A")).leases
    assert lease.work.suite.compilation is None


def test_only_speed_continues_the_history_of_the_old_default(ci, agent):
    for text in ('compilation = "speed"', "threshold = 10"):
        ci.submit(suite=suite(text))
        lease = agent.take()
        agent.hand_in(lease, measured())
    blocks = StoredSamples.objects.filter(side="after", round=1).order_by("id")
    stored_by_0_2 = fingerprint({}, None, None)
    assert [it.suite_fingerprint == stored_by_0_2 for it in blocks] == [True, False]
    assert not lease.work.stored


@pytest.mark.one_database
@pytest.mark.system
@pytest.mark.parametrize(
    ("text", "revision", "alerts"),
    [("threshold = 10", 0, 0), ('compilation = "speed"', 1, 0), ('compilation = "speed"', 0, 1)],
    ids=["new default", "new agent", "neither"],
)
def test_a_step_that_comes_with_the_upgrade_raises_no_alert(
    ci, agent, sweep_after, text, revision, alerts
):
    for number in range(10):
        is_upgraded = number >= 6
        commit = {"commit": f"c{number + 1}", "base": f"c{number}", "branch": "main"}
        ci.submit(suite=suite(text if is_upgraded else 'compilation = "speed"'), **commit)
        level = measured(slower_pct=20 * is_upgraded + number % 2 / 5).measurements.after
        conditions = CONDITIONS.model_copy(update={"agent_revision": revision * is_upgraded})
        both = Measurements(before=level, after=level)
        agent.finish(measured(measurements=both, conditions=conditions))
    sweep_after(0)
    assert Alert.objects.count() == alerts
