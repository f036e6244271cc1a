import pytest

from tests.callers import LAB_FAULT, PIXEL, measured, phone, zipped

RED = measured(slower_pct=25)


@pytest.fixture
def job(ci, agent):
    """It is red on the phone A, while B is free."""
    job = ci.submit(commit="abc1234")
    (lease,) = agent.poll(phone("A"), phone("B")).leases
    agent.hand_in(lease, RED, zipped({"first.txt": ""}))
    return job


def second_lease(agent):
    (lease,) = agent.poll(phone("A"), phone("B")).leases
    return lease


def test_a_second_phone_measures_the_red_scenarios_and_both_attempts_show(
    ci, agent, job, admin_client
):
    assert "Confirming" in ci.status(job)["progress"]["step"]
    lease = second_lease(agent)
    assert (lease.serial, lease.work.only, lease.work.suite.record) == (
        "B",
        ("open_chat",),
        "never",
    )
    agent.hand_in(lease, RED, zipped({"second.txt": ""}))

    ended = ci.status(job)
    assert ended["verdict"] == "regressed"
    assert "a second phone confirms it" in ended["comparison"]["metrics"][0]["sentence"]
    assert [it["confirms"] for it in ended["attempts"]] == [None, ended["attempts"][0]["id"]]
    samples = ci.get(f"jobs/{job['id']}/samples/").json()
    assert [block["round"] for block in samples["after"]] == [1, 2, 3, 4, 5, 6]
    page = admin_client.get(job["url"]).text
    assert all(words in page for words in ("first.txt", "second.txt", "Confirmation on"))


def test_a_red_that_the_second_phone_does_not_see_is_inconclusive(ci, agent, job):
    agent.hand_in(second_lease(agent), measured())
    assert ci.get("commits/abc1234/").json()["verdict"] == "inconclusive"


def test_the_red_stands_when_the_confirmation_faults(ci, agent, job):
    agent.hand_in(second_lease(agent), LAB_FAULT)
    comparison = ci.status(job)["comparison"]
    assert (comparison["verdict"], comparison["failures"]) == ("regressed", [])
    assert "bench/B met a fault" in comparison["warnings"][-1]


def test_the_red_stands_when_the_second_phone_never_comes(ci, agent, job, sweep_after):
    assert agent.poll(phone("A")).leases == ()
    sweep_after(30)
    assert ci.status(job)["verdict"] == "regressed"


@pytest.mark.parametrize(
    "other", [phone("B", "busy"), phone("B", profile=PIXEL.model_copy(update={"model": "Pixel 6"}))]
)
def test_with_no_free_phone_in_the_pool_the_red_stands_at_once_and_says_so(ci, agent, other):
    job = ci.submit()
    agent.hand_in(agent.poll(phone("A"), other).leases[0], RED)
    comparison = ci.status(job)["comparison"]
    assert comparison["verdict"] == "regressed"
    assert "none of the pool was free" in " ".join(comparison["warnings"])
