from dataclasses import replace
from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.formats.apk import Apk
from scheduler.matching import Phone, Request, match, why_waiting
from tests.callers import PIXEL


def phone(id, pool="pixel", usable=True, sdk=33, virtual=False):
    profile = PIXEL.model_copy(update={"sdk": sdk, "virtual": virtual})
    return Phone(id, f"S{id}", pool, profile, usable)


def request(min_sdk=26, **wishes):
    return Request(uuid4(), (Apk(name="app.apk", package="a.b", min_sdk=min_sdk),), **wishes)


def chosen(queue, free, others=()):
    return [(queue.index(one), phone.id) for one, phone in match(queue, free, [*free, *others])]


def test_a_job_that_fits_no_phone_does_not_hold_up_the_next():
    assert chosen([request(min_sdk=35), request(), request()], [phone(1)]) == [(1, 1)]


def test_a_job_gets_the_serial_or_pool_that_it_names():
    phones = [phone(1), phone(2, "galaxy"), phone(3)]
    assert chosen([request(serial="S3"), request(pool="galaxy")], phones) == [(0, 3), (1, 2)]


def test_a_retry_returns_to_the_same_phone_only_when_no_other_could_take_it():
    retry = [request(failed_on=frozenset({1}))]
    assert chosen(retry, [phone(1)], [phone(2)]) == []
    assert chosen(retry, [phone(1)], [phone(2, usable=False), phone(3, sdk=21)]) == [(0, 1)]


def test_a_lab_with_hardware_uses_a_virtual_phone_only_when_asked():
    virtual, unplugged = phone(1, "virtual", virtual=True), phone(2, usable=False)
    assert chosen([request()], [virtual]) == [(0, 1)]
    assert chosen([request(), request(pool="virtual")], [virtual], [unplugged]) == [(1, 1)]


def test_a_job_prefers_a_free_phone_that_has_its_before_even_on_another_host():
    job = [request(has_before=frozenset({2}))]
    assert chosen(job, [phone(1), phone(2)]) == [(0, 2)]
    assert chosen(job, [phone(1)], [replace(phone(2), free=True)]) == []
    assert chosen(job, [phone(1)], [phone(2)]) == [(0, 1)]


def test_it_reads_no_more_of_the_queue_than_it_needs():
    queue = iter([request() for _ in range(5)])
    list(match(queue, [phone(1)], [phone(1)]))
    assert len(list(queue)) == 4


@pytest.mark.parametrize(
    ("wishes", "fleet", "words"),
    [
        ({}, [phone(1)], "to be free"),
        ({}, [phone(1, usable=False)], "No phone is online"),
        ({"min_sdk": 35}, [phone(1)], "needs API level 35"),
        ({"serial": "S9"}, [phone(1)], "serial S9"),
        ({"pool": "galaxy"}, [phone(1)], "Pools online: pixel"),
        ({}, [phone(1, virtual=True), phone(2, usable=False)], "Only virtual phones"),
    ],
)
def test_a_waiting_job_is_told_why(wishes, fleet, words):
    assert words in why_waiting(request(**wishes), fleet)


@given(st.lists(st.integers(28, 34), max_size=8), st.lists(st.integers(28, 34), max_size=8))
def test_nothing_is_matched_twice_and_no_pair_that_fits_is_left_over(needs, levels):
    phones = [phone(id, sdk=sdk) for id, sdk in enumerate(levels)]
    pairs = chosen([request(need) for need in needs], phones)
    jobs, used = {job for job, _ in pairs}, {id for _, id in pairs}
    assert len(jobs) == len(used) == len(pairs)
    assert all(needs[job] <= levels[id] for job, id in pairs)
    left = [need for job, need in enumerate(needs) if job not in jobs]
    assert all(need > levels[id] for need in left for id in set(range(len(levels))) - used)
