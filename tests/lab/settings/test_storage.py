import runpy
import sys

import pytest

from analysis.errors import BadInput
from tests.conftest import CHECKOUT


def read_settings():
    return runpy.run_path(str(CHECKOUT / "lab/settings/storage.py"))


def test_by_default_no_file_is_ever_removed():
    settings = read_settings()
    assert settings["KEEP_BUILDS_DAYS"] == settings["KEEP_ARTEFACTS_DAYS"] == 0


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("PACEGATE_S3_BUCKET", "lab", r"pacegate\[s3\]"),
        ("PACEGATE_S3_ENDPOINT", "s3.example.com", "is not an address"),
        ("PACEGATE_S3_ENDPOINT", "https://s3.example.com", "no bucket"),
        ("PACEGATE_KEEP_BUILDS_DAYS", "30d", "whole number"),
    ],
)
def test_a_setting_that_cannot_work_is_named(monkeypatch, name, value, words):
    monkeypatch.setitem(sys.modules, "boto3", None)
    monkeypatch.setenv(name, value)
    with pytest.raises(BadInput, match=words):
        read_settings()
