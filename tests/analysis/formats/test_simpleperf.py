import gzip
from random import Random

import pytest

from analysis.errors import BadInput
from analysis.formats.simpleperf.reader import read_profile, read_records
from analysis.formats.simpleperf.schema import Record, framed
from tests.profiles import profile

STACKS = {".Main.onCreate": 10, ".Main.onCreate;read!": 30}


def times(data):
    found = read_profile(data, "a.trace").times_ms
    return {(stack.frames[-1].name, stack.on_cpu): ms for stack, ms in found.items()}


def test_the_real_profile_reads_as_its_manifest_says(corpus):
    found = read_profile((corpus / "profiles/simpleperf-task-clock.trace.gz").read_bytes(), "real")

    assert (found.samples, len(found.threads)) == (2110, 11)
    assert found.package == "com.example.sampleapplication"
    # 1,484 samples, at 4,000 a second.
    assert sum(ms for it, ms in found.times_ms.items() if it.on_cpu) == pytest.approx(1484 / 4)
    assert {it.frames[0].name for it in found.times_ms if it.thread.is_main} == {"__libc_init"}


def test_a_wait_lasts_until_its_thread_runs_again_in_whatever_order_samples_come():
    meta, *rest = read_records(profile(STACKS), "a.trace")
    expected = {("com.example.chat.Main.onCreate", True): 10, ("read", False): 30}

    assert times(profile(STACKS)) == expected
    assert times(gzip.compress(framed([meta, *reversed(rest)]))) == expected


def test_without_context_switches_a_wait_ends_at_the_next_sample():
    data = profile({"read!": 30, ".Main.draw": 4, "fsync!": 500})
    older = framed(it for it in read_records(data, "") if not it.HasField("context_switch"))

    assert times(older) == {("read", False): 30, ("com.example.chat.Main.draw", True): 4}


def test_lost_samples_and_a_name_cut_mid_character_are_reported():
    extra = [
        Record(lost={"lost_count": 6}),
        Record(thread={"thread_id": 9, "thread_name": "é".encode()[:1]}),
    ]
    found = read_profile(framed([*read_records(profile(STACKS), ""), *extra]), "a.trace")

    assert found.threads[9].name == "\ufffd"
    assert found.warnings == ["a.trace lost 50% of its samples, so some of its time is missing."]


def test_a_profile_cut_anywhere_is_refused():
    data = profile(STACKS)
    for size in range(len(data)):
        with pytest.raises(BadInput, match=r"a\.trace is a simpleperf profile that is cut off"):
            read_profile(data[:size], "a.trace")


def test_a_changed_byte_gives_a_profile_or_a_clear_error():
    data, random, refused = profile(STACKS), Random(0), 0
    for place in range(len(data)):
        try:
            read_profile(data[:place] + random.randbytes(1) + data[place + 1 :], "a.trace")
        except BadInput as error:
            refused += str(error).startswith("a.trace is")

    assert refused > len(data) / 4


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"PERFILE2" + bytes(96), "raw recording. Convert it with `simpleperf report-sample"),
        (b"SIMPLEPERF\2\0\0\0\0\0", "version 1"),
        (profile(STACKS) * 2, "damaged"),
        (framed(it for it in read_records(profile(STACKS), "") if not it.file.path), "damaged"),
        (gzip.compress(profile(STACKS))[:-9], "cut-off gzip"),
    ],
    ids=["raw", "version", "two joined", "no symbols", "gzip"],
)
def test_other_files_are_refused_with_the_fix(data, message):
    with pytest.raises(BadInput, match=message):
        read_profile(data, "a.trace")
