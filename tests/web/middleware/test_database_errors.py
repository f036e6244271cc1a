"""What SQLite stores and PostgreSQL refuses is bad input there, never a failure to retry."""

import json

from django.db import connection

from analysis.models import SampleSet


def test_an_import_with_a_nul_in_a_name_is_stored_or_refused_whole(ci):
    name = "a\0b"
    metrics = {"timeMs": {"runs": [100] * 5}}
    document = {"context": {}, "benchmarks": [{"name": name, "className": "C", "metrics": metrics}]}
    file = "results.json", json.dumps(document).encode()
    reply = ci.send_form("comparisons/", before=file, after=file, commit="abc")
    expected = (400, 0) if connection.vendor == "postgresql" else (201, 1)
    assert (reply.status_code, SampleSet.objects.count()) == expected, reply.text


def test_json_with_a_nul_is_kept():
    stored = SampleSet.objects.create(conditions_json={"note": "a\0b"})
    stored.refresh_from_db()
    assert stored.conditions_json["note"] in ("a\0b", "a\ufffdb")
