"""Gives stored comparisons the fields for what only their sentences used to say."""

import re
from typing import Any

from django.apps.registry import Apps
from django.db import migrations

STATISTICS = re.compile(r", beyond the threshold| \(\d+% interval|, from \d|$")
UNCONFIRMED = re.compile(r"No second phone has confirmed the regression: (.*)\.")
UNSURE = "A second phone could neither confirm this nor rule it out."


def add_parts(document: dict[str, Any]) -> None:
    sentence, suspect = document["sentence"], ""
    for why in document.get("why", ()):
        if why["kind"] == "blame" and sentence.endswith(f" {why['sentence']}"):
            sentence, suspect = sentence.removesuffix(f" {why['sentence']}"), why["sentence"]
    gist = STATISTICS.split(sentence)[0]
    document["headline"] = {"gist": gist, "statistics": sentence[len(gist) :], "suspect": suspect}
    for warning in document.get("warnings", ()):
        if warning.startswith("Two phones disagree about a regression."):
            document["disputed"] = True
        if found := UNCONFIRMED.fullmatch(warning):
            document["unconfirmed_because"] = found[1]
    for metric in document["metrics"]:
        metric["second_phone_unsure"] = UNSURE in metric.get("warnings", ())


def fill_parts(apps: Apps, _editor: object) -> None:
    comparisons = apps.get_model("analysis", "StoredComparison").objects
    for stored in comparisons.only("comparison_json").iterator(100):
        add_parts(stored.comparison_json)
        stored.save(update_fields=["comparison_json"])


class Migration(migrations.Migration):
    dependencies = [("analysis", "0004_gate")]
    operations = [migrations.RunPython(fill_parts, migrations.RunPython.noop)]
