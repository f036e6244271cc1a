import pytest


@pytest.mark.parametrize("route", ["jobs/", "builds/", "commits/", "comparisons/"])
def test_a_filter_given_twice_is_refused(ci, route):
    reply = ci.get(f"{route}?commit=a&commit=b")
    assert (reply.status_code, "`commit` came more than once" in reply.text) == (400, True)
