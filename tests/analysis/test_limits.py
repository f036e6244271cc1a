import re
from pathlib import Path

import pytest

from analysis import limits
from analysis.errors import BadInput
from benchmarks.limits import CASES
from devices.mock import server

PAGE = Path(__file__).parents[2] / "docs" / "limits.md"
ROW = re.compile(r"^\|[^|]+\| ([\d,e+]+) ?(\w*) \| `(\w+)` \|", re.MULTILINE)
UNITS = {"": 1, "s": 1, "ms": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}


@pytest.mark.parametrize("module", [limits, server])
def test_the_page_states_every_limit_as_the_code_has_it(module):
    stated = {
        name: float(number.replace(",", "")) * UNITS[unit]
        for number, unit, name in ROW.findall(PAGE.read_text())
    }
    kept = {name: value for name, value in vars(module).items() if name.startswith("MAX_")}
    assert kept == {name: stated.get(name) for name in kept}
    assert stated.keys() <= vars(limits).keys() | vars(server).keys()


@pytest.mark.parametrize(
    "name",
    [
        *("TOML key", "TOML nesting", "Perfetto packet", "APK size", "APK in bzip2", "splits"),
        *("APK directory", "evidence size", "evidence in bzip2", "rewrite pattern"),
    ],
)
def test_a_file_past_a_limit_is_refused_for_that_reason(name, tmp_path):
    """The benchmark's cases that are cheap. It runs them all, under caps."""
    read, content, reason = CASES[name]
    (tmp_path / "input").write_bytes(content())
    with pytest.raises(BadInput, match=reason):
        read(tmp_path / "input")
