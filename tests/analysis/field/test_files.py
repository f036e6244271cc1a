import json
from datetime import UTC, datetime

import pytest

from analysis.errors import BadInput
from analysis.field.comparison import compare_field
from analysis.field.files import read_field_file
from analysis.field.samples import FieldSample, parse_flags
from analysis.field.sides import SideChoice, read_field_sides

NOON = datetime(2026, 3, 31, 12, tzinfo=UTC)
SAMPLE = FieldSample(
    scenario="open",
    value=1500,
    version="4.10",
    flags=("a", "b"),
    device_model="Pixel 6",
    os_version="14",
    install="i",
    time=NOON,
)


def read(text):
    return read_field_file(text.encode(), "field.csv")


@pytest.mark.parametrize(
    "text",
    [
        "scenario,value,unit,version,flags,device_model,os_version,install,time\n"
        "open,1.5,s,4.10,b;a,Pixel 6,14,i,2026-03-31T14:00:00+02:00",
        "Scenario;Value (ms);App Version;Flags;Device Model;OS;install_id;Timestamp\n"
        f"open;1500,0;4.10;a, b;Pixel  6;Android 14.0;i;{NOON.timestamp() * 1000:.0f}",
    ],
)
def test_a_csv_gives_every_attribute_however_it_is_spelt(text):
    assert read(text) == ([SAMPLE], ())


def test_telemetry_takes_its_attributes_from_the_metadata():
    metadata = {"version": "4.10", "flags": "a,b", "device_model": "Pixel 6", "os_version": 14}
    metadata |= {"install": "i", "time": "2026-03-31 12:00:00 UTC", "email": "a@example.com"}
    line = {"type": "scenario", "name": "open", "start_ns": 0, "end_ns": 1_500_000_000}
    lines = [line | {"metadata": metadata}, line | {"status": "failed"}]
    samples, left_out = read("\n".join(map(json.dumps, lines)))
    assert samples == [SAMPLE]
    assert "1 failed" in left_out[0]


def test_a_row_without_a_usable_value_is_left_out_by_line():
    samples, left_out = read("scenario,value\na,1\na,NULL\na,-4\na,\n")
    assert len(samples) == 1
    assert sorted(it.split()[2].strip(":") for it in left_out) == ["3", "4", "5"]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("scenario,value,time\na,1,01/02/2026", "line 2: the time '01/02/2026' is unclear"),
        ("scenario,value\na,fast", "line 2: the value 'fast'"),
        ("name,ms\na,1", "columns scenario and value"),
        ("scenario,value\n", "holds no samples"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_fix(text, error):
    with pytest.raises(BadInput, match=error):
        read(text)


@pytest.mark.parametrize("text", ["a b=blue", "a=true, b = blue, c=off", '{"b": "blue", "a": 1}'])
def test_flags_are_those_that_are_on(text):
    assert parse_flags(text) == ("a", "b=blue")


@pytest.mark.parametrize(
    ("control", "verdict"), [("x=Control", "unchanged"), ("x=fast", "regressed")]
)
def test_a_variant_is_compared_with_the_control_or_else_with_the_rest(tmp_path, control, verdict):
    levels = {control: 200, "x=same": 200, "x=fast": 100}
    rows = [f"open,{ms + at % 50},{flag}" for flag, ms in levels.items() for at in range(900)]
    (path := tmp_path / "all.csv").write_text("\n".join(["scenario,value,flags", *rows]))
    *sides, _ = read_field_sides(SideChoice(path), SideChoice(path), "x=same")
    assert compare_field(*sides).verdict == verdict


def test_a_flag_is_not_blamed_for_the_release_that_it_mostly_runs_in(tmp_path):
    counts = {("1", ""): 900, ("1", "feed"): 500, ("2", ""): 500, ("2", "feed"): 4000}
    rows = [
        f"open,{int(version) * (100 + at % 50)},{version},{flag}"
        for (version, flag), count in counts.items()
        for at in range(count)
    ]
    (path := tmp_path / "all.csv").write_text("\n".join(["scenario,value,version,flags", *rows]))
    *sides, _ = read_field_sides(SideChoice(path), SideChoice(path), "feed")
    assert compare_field(*sides).verdict == "unchanged"
    *sides, _ = read_field_sides(SideChoice(path, "1"), SideChoice(path, "2"))
    assert compare_field(*sides).metrics[0].change_pct == pytest.approx(100, abs=2)
    with pytest.raises(BadInput, match=r"no samples with fed on\. Its flags: feed"):
        read_field_sides(SideChoice(path), SideChoice(path), "fed")
    with pytest.raises(BadInput, match="Both sides are the same"):
        read_field_sides(SideChoice(path), SideChoice(path))
