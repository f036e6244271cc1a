"""What one side shows of the other's numbers, and what a reader leaves out."""

import json

import pytest

from analysis.errors import BadInput
from analysis.formats.samples.comparison import warnings_of
from analysis.formats.samples.reader import read_samples
from analysis.formats.samples.sides import read_side


def side(cells, unit="ms", delimiter=","):
    rows = [
        ("scenario", "metric", "value", "unit"),
        *(("a", "d", it, unit) for it in cells.split()),
    ]
    return read_side([("f.csv", "\n".join(map(delimiter.join, rows)).encode())])


def read(*lines):
    return read_samples("\n".join(map(json.dumps, lines)).encode(), "f")


@pytest.mark.parametrize(("cells", "delimiter"), [("1.800 1.810", "\t"), ("1,800 1,810", ";")])
@pytest.mark.parametrize("order", [1, -1])
def test_a_decimal_that_fits_the_other_side_as_thousands_is_refused(cells, delimiter, order):
    sides = side("900.5 905"), side(cells, delimiter=delimiter)
    with pytest.raises(BadInput, match=r"f\.csv, line 2: 1.800 is ambiguous beside 902"):
        warnings_of(*sides[::order])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (side("900 905"), side("1.800 1.810", "s")),
        (side("0.9 0.905"), side("1.800 1.810")),
        (side("1.234 1.250"), side("61.234 61.250")),
        (side("900 905"), side("1.8000 1.810")),
    ],
)
def test_three_decimals_are_read_where_nothing_speaks_against_them(before, after):
    assert warnings_of(before, after) == ()


def test_a_side_without_a_unit_is_refused_if_it_seems_to_be_in_another():
    with pytest.raises(BadInput, match=r"in ms on before, and has no unit on after, whose 1\.8 "):
        warnings_of(side("900"), side("1.8", ""))
    with pytest.raises(BadInput, match="in s on after, and has no unit on before"):
        warnings_of(side("900", ""), side("1.8", "s"))
    (warning,) = warnings_of(side("900"), side("910", ""))
    assert warning.endswith("It is read in ms there too.")


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (
            '{"benchmarks": [{"metrics": {\n"t": {"runs": [9]},\n"t": {"runs": [1]}}}]}',
            3,
        ),
        ('{"iterations": [{"time": 9, "t": 1, "t": 2}]}', 1),
        ('{"name": "a", "durations": [1]}\n{"name": "a", "durations": [9], "t": 1, "t": 2}', 2),
        ('{"type": "metric", "scenario": "a", "name": "b", "value": 9, "t": 1, "t": 2}', 1),
    ],
)
def test_a_key_that_comes_twice_is_refused_by_line(text, line):
    with pytest.raises(BadInput, match=f"f, line {line}: the key 't' comes twice"):
        read_samples(text.encode(), "f")


ITERATION = {"type": "scenario", "name": "a", "id": "1", "start_ns": 0, "end_ns": 5}
METRIC = {"type": "metric", "scenario": "a", "name": "m", "value": 1}


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ([ITERATION, METRIC | {"id": "2"}], "m of a with the id 2"),
        ([ITERATION, {"type": "timing"}], "unknown type are left out: 1, such as line 2"),
        ([ITERATION, ITERATION | {"name": "b", "warmup": True}], "nothing but warm-ups"),
        ([ITERATION | {"steps": [{"name": "s", "start_ns": 1}]}], "never ended"),
        ([{"iterations": [{"measures": [{"cpu": {"perName": {"a": 1, "b": None}}}]}]}], "threads"),
        (
            [
                {
                    "benchmarks": [
                        {
                            "className": "C",
                            "name": "a",
                            "sampledMetrics": {"f": {"runs": [[1], []]}},
                        }
                    ]
                }
            ],
            "no values in 1 of 2 iterations",
        ),
    ],
)
def test_what_gives_no_sample_is_named(lines, words):
    (warning,) = read(*lines).warnings
    assert words in warning


def test_a_misspelt_type_of_telemetry_is_refused():
    with pytest.raises(BadInput, match="line 2: the type is 'Metrics'"):
        read(ITERATION, METRIC | {"type": "Metrics"})


def test_runs_that_reassure_calls_outliers_are_samples():
    (block,) = read({"name": "a", "durations": [1], "outlierDurations": [9]}).samples
    assert block.values == (1, 9)
