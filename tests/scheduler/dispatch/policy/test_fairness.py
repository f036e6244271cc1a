from datetime import UTC, datetime, timedelta
from uuid import uuid4

from scheduler.dispatch.policy.fairness import ProjectShare, QueueEntry, in_turn
from scheduler.dispatch.policy.matching import Needs

NOW = datetime(2026, 1, 1, tzinfo=UTC)
AGEING = timedelta(minutes=30)
PULL_REQUEST, BRANCH, BACKGROUND = 1, 2, 3


def request(job, priority=BRANCH, minutes=0, project=1, **more):
    since = NOW - timedelta(minutes=minutes)
    return QueueEntry(uuid4(), job, project, priority, since, Needs(), **more)


def order(*requests, shares=None):
    return [it.job for it in in_turn(requests, shares or {}, NOW, AGEING)]


def test_pull_requests_go_before_branches_and_those_before_background_work():
    waiting = request(1, BACKGROUND, 20), request(2, BRANCH, 10), request(3, PULL_REQUEST)
    assert order(*waiting) == [3, 2, 1]


def test_waiting_raises_a_priority_one_step_each_period():
    fresh = request(8, PULL_REQUEST), request(9, BRANCH)
    orders = [order(request(1, BACKGROUND, minutes), *fresh) for minutes in (29, 30, 60)]
    assert orders == [[8, 9, 1], [8, 1, 9], [1, 8, 9]]


def test_the_project_with_fewer_phones_goes_first_within_a_priority_only():
    shares = {1: ProjectShare(phones=5), 2: ProjectShare(phones=1)}
    waiting = request(1, minutes=9), request(2, project=2), request(3, PULL_REQUEST)
    assert order(*waiting, shares=shares) == [3, 2, 1]


def test_projects_with_as_many_phones_take_turns():
    shares = {1: ProjectShare(last_served=NOW), 2: ProjectShare(last_served=NOW - AGEING)}
    waiting = [request(project, project=project) for project in (1, 2, 3)]
    assert order(*waiting, shares=shares) == [3, 2, 1]


def test_a_job_that_is_underway_is_finished_before_another_is_begun():
    waiting = request(1, minutes=9, project=2), request(2, is_underway=True)
    assert order(*waiting, shares={1: ProjectShare(phones=7)}) == [2, 1]
