import gzip
import json


def test_a_trace_is_told_by_its_content_and_counted(pacegate, tmp_path):
    unclosed = b'[{"ph": "X", "name": "a", "ts": 0, "dur": 2},\n{"ph": "B", "name": "b", "ts": 1},'
    (tmp_path / "recording").write_bytes(gzip.compress(unclosed))
    done = pacegate("inspect", "recording", "--json")
    counts = {"traces": 1, "spans": 2, "starts": []}
    assert json.loads(done.stdout) == {"kind": "trace", "format": "chrome", **counts}
    assert "never ended" in done.stderr
