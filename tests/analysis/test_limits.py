import pytest

from analysis.errors import BadInput
from benchmarks.limits import CASES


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
