import csv
import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.formats.instrumentation import Ending, parse_instrumentation

END = "INSTRUMENTATION_RESULT: stream=\n\nTime: 1.5\n\nOK (1 test)\n\nINSTRUMENTATION_CODE: -1\n"
CRASH = "INSTRUMENTATION_RESULT: shortMsg=Process crashed.\nINSTRUMENTATION_CODE: 0\n"


def status(code, **values):
    lines = [f"INSTRUMENTATION_STATUS: {key}={value}\n" for key, value in values.items()]
    return "".join(lines) + f"INSTRUMENTATION_STATUS_CODE: {code}\n"


def about(name, code, numtests=1, **values):
    return status(code, **{"class": "a.B"}, test=name, numtests=numtests, current=1, **values)


def ran(name, code=0, numtests=1, **values):
    return about(name, 1, numtests) + about(name, code, numtests, **values)


def statuses(run):
    return [test.status for test in run.tests]


def test_each_code_has_its_status_and_failed_tests_leave_the_run_complete():
    run = parse_instrumentation("".join(ran(f"t{c}", c, 5) for c in (0, -1, -2, -3, -4)) + END)
    assert statuses(run) == ["passed", "failed", "failed", "ignored", "skipped"]
    assert (run.complete, run.error, run.ending) == (True, None, Ending.FINISHED)


def test_a_stack_spans_lines_whatever_the_line_ends():
    output = ran("t", -2, stack="Boom\n\tat a.B.t(B.kt:1)\n") + END
    (test,) = parse_instrumentation(output.replace("\n", "\r\n")).tests
    assert (test.class_name, test.name, test.stack) == ("a.B", "t", "Boom\n\tat a.B.t(B.kt:1)")


@pytest.mark.parametrize(
    ("output", "ending", "cause"),
    [
        (ran("t"), Ending.CUT_OFF, "stops before the end"),
        (ran("t") + END + about("u", 1), Ending.CUT_OFF, "stops before the end"),
        ("", Ending.CUT_OFF, "before the run began"),
        ("adb: device offline", Ending.CUT_OFF, "device offline"),
        (ran("t", numtests=3) + END, Ending.FINISHED, "1 of 3 tests"),
        (about("t", 1) + END, Ending.FINISHED, "0 of 1 tests"),
        (status(-2, stack="Boom\n at x") + END, Ending.FINISHED, "outside any test: Boom"),
        (ran("t", -2, stack="Boom") + CRASH, Ending.CRASHED, "Process crashed"),
        (ran("t") + CRASH + ran("u") + END, Ending.CRASHED, "Process crashed"),
        ("INSTRUMENTATION_CODE: 0", Ending.CRASHED, "code 0"),
        (
            about("t", 1) + "INSTRUMENTATION_ABORTED: System has crashed.",
            Ending.SYSTEM_CRASHED,
            "System has crashed",
        ),
        (
            status(-1, Error="Unable to find it") + "INSTRUMENTATION_FAILED: a/b",
            Ending.NOT_STARTED,
            "Unable to find it",
        ),
        (
            "onError: commandError=true message=INSTRUMENTATION_FAILED: a/b",
            Ending.NOT_STARTED,
            "a/b",
        ),
        ("java.lang.SecurityException: Permission Denial", Ending.NOT_STARTED, "Permission Denial"),
        ("Activity manager (activity) commands:\n  help", Ending.NOT_STARTED, "usage text"),
        ("a.B:.\n\nTime: 1\n\nOK (1 test)\n", Ending.NOT_STARTED, "without -r"),
        ("> Task :app:connectedCheck\n", Ending.NOT_STARTED, "Gradle"),
        ('<?xml version="1.0"?>\n<testsuite name="a">', Ending.NOT_STARTED, "JUnit XML"),
        ("\n\x10\n\x05class\x12\x03a.B", Ending.NOT_STARTED, "protobuf"),
    ],
)
def test_an_incomplete_run_says_how_it_ended(output, ending, cause):
    run = parse_instrumentation(output)
    assert (run.complete, run.ending) == (False, ending)
    assert cause in run.error


def test_no_cut_of_a_run_is_complete():
    output = (ran("t", numtests=2) + ran("u", numtests=2) + END).rstrip()
    cuts = [n for n in range(len(output) + 1) if parse_instrumentation(output[:n]).complete]
    assert cuts == [len(output)]


@pytest.mark.parametrize("code", [2, 0, -1])
def test_a_status_that_the_test_sends_itself_is_not_its_result(code):
    run = parse_instrumentation(about("t", 1) + status(code, frames=60) + CRASH)
    assert statuses(run) == ["unfinished"]


def test_a_result_without_a_name_belongs_to_the_running_test():
    assert statuses(parse_instrumentation(about("t", 1) + status(-2, current=1) + END)) == [
        "failed"
    ]


def test_a_test_that_runs_twice_is_listed_twice():
    run = parse_instrumentation(ran("t", -2, 2) + ran("t", 0, 2) + END)
    assert statuses(run) == ["failed", "passed"]


@pytest.mark.parametrize(
    ("printed", "seconds"),
    [
        ("0", 0),
        ("70.416", 70.416),
        ("70,416", 70.416),
        ("1,070.4", 1070.4),
        ("1.070,4", 1070.4),
        ("1\u202f070,4", 1070.4),
        ("\u0667\u0660\u066b\u0664", 70.4),
    ],
)
def test_the_time_is_read_in_any_locale(printed, seconds):
    assert parse_instrumentation(END.replace("1.5", printed)).seconds == seconds


@given(st.lists(st.sampled_from((ran("t", -2, stack="x") + END + CRASH).splitlines()) | st.text()))
def test_any_jumble_is_read_and_is_complete_only_with_an_end(lines):
    run = parse_instrumentation("\n".join(lines))
    if run.complete:
        assert any(line.startswith("INSTRUMENTATION_CODE") for line in lines)
        assert "unfinished" not in statuses(run)


def test_real_output_reads_as_its_manifest_says(corpus):
    with (corpus / "MANIFEST.tsv").open(encoding="utf-8") as manifest:
        rows = list(csv.DictReader(manifest, delimiter="\t"))
    rows = [row for row in rows if re.fullmatch(r"instrumentation/.*\.txt", row["file"])]
    assert rows
    for row in rows:
        facts = dict(re.findall(r"(\w+)=([\w-]+)", row["expected"]))
        facts["skipped"] = facts["assumption_failed"]
        names = "passed", "failed", "ignored", "skipped", "unfinished"
        time = re.search(r"Time: ([\d.,]+)", row["expected"])
        whole = facts["final_code"] != "absent" and facts["unfinished"] == "0"
        run = parse_instrumentation((corpus / row["file"]).read_text(encoding="utf-8"))
        assert Counter(statuses(run)) == Counter({n: int(facts[n]) for n in names}), row["file"]
        assert run.seconds == (time and float(time[1].replace(",", "."))), row["file"]
        assert run.complete == (whole and "shortMsg" not in facts), row["file"]
