import re

import pytest

from analysis.errors import BadInput
from analysis.traces.identity import rewritten
from devices.mock.bundle import with_stubs
from devices.mock.misses import explain_miss, unmatched
from devices.mock.server import fully_matches, surely_quick_below_chars


def test_a_pattern_that_runs_out_of_time_is_a_miss_that_names_it_and_the_server_goes_on(serve):
    bundle = with_stubs(None, [{"request": {"urlPattern": "/(a+)+b"}}], "suite")
    client = serve(bundle)
    assert client.get("/" + "a" * 60, timeout=60).status_code == 404
    assert client.get("/aab", timeout=60).status_code == 200
    [miss] = unmatched(client.post("/__pacegate__/drain").content)
    assert "/(a+)+b took over 2 s" in explain_miss(miss, bundle)


@pytest.mark.parametrize(
    "pattern",
    ["(a|a)*b", "(a+){9}b", "(?x)(a+) +b", r"(a+\\)+", ".*a" * 9, "a{0,99}" * 9, "a?" * 40],
)
def test_a_pattern_that_could_be_slow_on_a_short_text_is_kept_out_of_the_server(pattern):
    assert surely_quick_below_chars(pattern) < 10


@pytest.mark.parametrize("pattern", [".*", "GET|HEAD", r"/u/\d+/posts\?.*", "/[0-9a-f]{8}-[^/]+"])
def test_a_usual_pattern_on_a_url_needs_no_second_process(pattern):
    assert surely_quick_below_chars(pattern) > 1000


@pytest.mark.parametrize("text", ["ab-ab-", "é-", "a-\n", "", "\ud800"])
def test_the_second_process_answers_as_this_one_would(text):
    pattern = r"(\w+-)+.?"
    assert fully_matches(pattern, text) == bool(re.fullmatch(pattern, text, re.ASCII | re.DOTALL))
    assert rewritten(pattern, r"<\1>", text) == re.sub(pattern, r"<\1>", text)


def test_a_rewrite_that_runs_out_of_time_is_refused_by_name():
    with pytest.raises(BadInput, match=r"`\(a\|aa\)\+\$` took over 2 s"):
        rewritten("(a|aa)+$", "", "a" * 80 + "!")
