import json

import pytest

from analysis.errors import BadInput
from analysis.reports.files import write_reports
from analysis.stats.samples import Measurements


def test_the_comparison_json_matches_its_golden_file(tmp_path, example, golden):
    write_reports(tmp_path, *example)
    text = (tmp_path / "comparison.json").read_text()
    assert text == golden("comparison.json", text)


def test_the_raw_samples_are_kept_with_a_version(tmp_path, example):
    write_reports(tmp_path / "new" / "folder", *example)
    samples = json.loads((tmp_path / "new" / "folder" / "samples.json").read_text())
    assert samples["version"] == 1
    assert Measurements.model_validate(samples) == example[1]


def test_the_page_links_to_evidence_beside_it(tmp_path, example):
    (tmp_path / "evidence/search").mkdir(parents=True)
    (tmp_path / "evidence/search/last screen.png").touch()
    write_reports(tmp_path, *example)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert 'href="evidence/search/last%20screen.png"' in page
    assert 'href="evidence/search/logcat.txt"' not in page


def test_a_file_in_the_way_is_refused_with_the_fix(tmp_path, example):
    (tmp_path / "out").touch()
    with pytest.raises(BadInput, match=r"it is a file.*--out"):
        write_reports(tmp_path / "out", *example)
