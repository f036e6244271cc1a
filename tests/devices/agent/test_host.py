"""What the agent does about its own disk, and about a server that is away or is not ours."""

import hashlib
import uuid
from threading import Event
from types import SimpleNamespace

import httpx
import pytest

from analysis.errors import BadInput
from analysis.stats.policy import Policy
from devices.agent.attempt import fault_of
from devices.agent.loop import Agent
from devices.agent.stability.safety import Safety
from devices.agent.transport.client import Server, ServerUnavailable, retrying
from devices.agent.transport.downloads import Downloads
from devices.agent.transport.spool import Spool
from devices.android.session import journal_path
from devices.protocol.faults import LabFault
from devices.protocol.messages import Lease, SideSpec, Work
from devices.suite.schema import Suite
from tests.callers import measured
from tests.rig import COLD_START

FULL = "/dev/full"
FILES = {hashlib.sha256(it).hexdigest(): it for it in (bytes([n]) * 400_000 for n in range(4))}
A, B, C, D = FILES


def server_that(answer):
    return Server(httpx.Client(base_url="http://testserver", transport=httpx.MockTransport(answer)))


def usual_answer(request):
    *_, attempt, last = request.url.path.strip("/").split("/")
    if last == "result":
        return httpx.Response(200, json={"attempt": attempt})
    return httpx.Response(200, content=FILES[last])


def lease_of(before=A, after=B):
    sides = {"before": SideSpec(build=before), "after": SideSpec(build=after)}
    work = Work(**sides, suite=Suite(), policy=Policy())
    return Lease(attempt=uuid.uuid4(), job="7", serial="A", work=work)


def assert_is_the_disk_s_fault(error):
    fault = fault_of(error)
    assert (fault.owner, fault.spares_phone) == ("lab", True)
    assert fault.message.startswith("The host's disk is full")


@pytest.mark.parametrize("step", ["Stabilising the phone", "Round 1, before: installing"])
def test_a_disk_that_fills_under_the_journal_leaves_the_phone_as_it_was(rig, step):
    virtual = rig.lab.add("pixel4a")
    first, phone = virtual.snapshot(), rig.drive(virtual)
    journal = journal_path(rig.home, phone)
    journal.parent.mkdir(parents=True)

    def fill(shown, _):
        if shown == step:
            journal.with_suffix(".draft").symlink_to(FULL)

    with rig.inputs(COLD_START, tests=False) as inputs, pytest.raises(LabFault) as raised:
        rig.attempt(phone, inputs, show=fill)
    assert_is_the_disk_s_fault(raised.value)
    assert (virtual.snapshot(), journal.exists()) == (first, False)


def test_a_file_that_cannot_be_saved_is_not_blamed_on_the_phone(rig, tmp_path):
    phone = rig.drive(rig.lab.add("pixel6"))
    phone.run("cat /proc/meminfo > /data/local/tmp/file")
    (tmp_path / "file").symlink_to(FULL)
    with pytest.raises((LabFault, OSError)) as raised:
        phone.pull("/data/local/tmp/file", tmp_path / "file")
    assert_is_the_disk_s_fault(raised.value)


def test_a_build_with_no_room_is_the_disk_s_fault_and_leaves_nothing(tmp_path):
    downloads = Downloads(tmp_path, server_that(usual_answer), 1)
    (tmp_path / f"{A}.draft").symlink_to(FULL)
    with (
        pytest.raises(OSError, match="No space") as raised,
        downloads.files_of(lease_of(), Event()),
    ):
        pass
    assert_is_the_disk_s_fault(raised.value)
    assert list(tmp_path.iterdir()) == []


def test_a_result_with_no_room_is_sent_from_memory(tmp_path):
    spool, lease, bodies = Spool(tmp_path), lease_of(), []
    (tmp_path / str(lease.attempt)).mkdir()
    (tmp_path / str(lease.attempt) / "result.draft").symlink_to(FULL)
    spool.put(lease, measured())
    assert (spool.waiting(), list(tmp_path.glob("*/result.json"))) == ([lease.attempt], [])
    spool.send(server_that(lambda it: bodies.append(it.read()) or usual_answer(it)))
    assert measured().model_dump_json().encode() in bodies[0]
    assert spool.waiting() == []


@pytest.mark.parametrize("status", [200, 404, 429, 500, 502])
def test_only_a_receipt_takes_a_result_off_the_disk_and_none_holds_up_another(tmp_path, status):
    spool, unlucky, lucky = Spool(tmp_path), lease_of(), lease_of()
    spool.put(unlucky, measured())
    spool.put(lucky, measured())

    def answer(request):
        if str(unlucky.attempt) in request.url.path:
            return httpx.Response(status, text="<html>A proxy's page</html>")
        return usual_answer(request)

    with pytest.raises(ServerUnavailable):
        spool.send(server_that(answer))
    assert Spool(tmp_path).waiting() == [unlucky.attempt]


@pytest.mark.parametrize("status", [400, 413])
def test_evidence_that_is_refused_does_not_cost_the_samples(tmp_path, status):
    spool, taken = Spool(tmp_path), []
    spool.put(lease_of(), measured())

    def answer(request):
        if b'name="evidence"' in request.read():
            return httpx.Response(status, json={"detail": "`evidence` will not do."})
        taken.append(request.read())
        return usual_answer(request)

    spool.send(server_that(answer))
    assert measured().model_dump_json().encode() in taken[0]
    assert list(tmp_path.iterdir()) == []


def test_evidence_that_can_be_neither_written_nor_read_does_not_cost_the_samples(tmp_path):
    spool, lease, bodies = Spool(tmp_path), lease_of(), []
    spool.evidence_folder(lease.attempt).with_suffix(".zip").mkdir(parents=True)
    spool.put(lease, measured())
    spool.send(server_that(lambda it: bodies.append(it.read()) or usual_answer(it)))
    assert measured().model_dump_json().encode() in bodies[0]


def test_a_result_that_cannot_be_read_holds_up_no_other(tmp_path):
    spool, broken = Spool(tmp_path), [uuid.uuid4() for _ in range(8)]
    for attempt in broken:
        (tmp_path / str(attempt) / "result.json").mkdir(parents=True)
        spool.put(lease_of(), measured())
    with pytest.raises(IsADirectoryError):
        spool.send(server_that(usual_answer))
    assert set(spool.waiting()) == set(broken)


def test_a_result_that_the_server_refuses_is_kept_and_not_sent_again(tmp_path):
    spool, lease = Spool(tmp_path), lease_of()
    spool.put(lease, measured())
    spool.send(server_that(lambda _: httpx.Response(400, json={"detail": "It is not valid."})))
    assert Spool(tmp_path).waiting() == []
    assert (tmp_path / f"refused-{lease.attempt}" / "result.json").exists()


def test_the_cache_keeps_to_its_size_but_for_files_in_use(tmp_path):
    asked = []
    downloads = Downloads(tmp_path, server_that(lambda it: asked.append(it) or usual_answer(it)), 1)
    with downloads.files_of(lease_of(A, B), Event()), downloads.files_of(lease_of(B, C), Event()):
        assert {path.name for path in tmp_path.iterdir()} == {A, B, C}
    assert len(list(tmp_path.iterdir())) == 2
    with downloads.files_of(lease_of(B, D), Event()):
        assert {path.name for path in tmp_path.iterdir()} == {B, D}
    assert len(asked) == 4


def test_a_damaged_copy_in_the_cache_is_fetched_again(tmp_path):
    (tmp_path / A).write_bytes(FILES[B])
    with Downloads(tmp_path, server_that(usual_answer), 1).files_of(lease_of(), Event()) as files:
        assert files[A].read_bytes() == FILES[A]


def test_a_download_waits_out_a_restart_of_the_server(tmp_path):
    refusals = [httpx.Response(503)]
    server = server_that(lambda it: refusals.pop() if refusals else usual_answer(it))
    with Downloads(tmp_path, server, 1).files_of(lease_of(), Event()) as files:
        assert files[A].read_bytes() == FILES[A]


def test_waits_grow_to_a_limit_and_heed_the_server():
    asked_s, waits_s = [0] * 9 + [20, 9999], []

    def ask():
        if asked_s:
            raise ServerUnavailable("Restarting.", asked_s.pop(0))

    retrying(SimpleNamespace(wait=waits_s.append))(ask)
    assert waits_s[0] <= 0.5 < 5 <= waits_s[8] <= 10
    assert waits_s[9:] == [20, 30]


def test_the_agent_outlasts_a_server_s_troubles_and_refuses_another_protocol(rig):
    answers = [
        httpx.Response(429),
        httpx.Response(200, json={"poll_after_s": 0}),
        httpx.Response(404, text="404 page not found"),
        httpx.Response(200, json={"protocol": 2, "leases": "in another shape"}),
    ]
    agent = Agent(server_that(lambda _: answers.pop(0)), rig.client, rig.home, Safety())
    with pytest.raises(BadInput, match=r"protocol 1, and the server 2\. Upgrade .* the agent"):
        agent.run()
