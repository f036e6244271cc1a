"""A class's name finds one class."""

import ast
from collections import defaultdict
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
PACKAGES = ("lab", "web", "scheduler", "devices", "analysis")


def test_no_top_level_class_name_is_defined_twice():
    owners = defaultdict(list)
    for path in (it for package in PACKAGES for it in (CHECKOUT / package).rglob("*.py")):
        if path.parent.name != "migrations":
            for node in ast.parse(path.read_bytes()).body:
                if isinstance(node, ast.ClassDef):
                    owners[node.name].append(path.relative_to(CHECKOUT).as_posix())
    assert owners["Job"] == ["scheduler/models/jobs.py"]
    assert {name: paths for name, paths in owners.items() if len(paths) > 1} == {}
