"""Writes the generated files under docs/, or under the folder that is given."""

import os
import sys
from importlib import import_module
from pathlib import Path

import django

from analysis.values import Value
from docs.generator.markdown import join

PAGES = ("commands", "suite", "settings", "api", "json", "limits", "metrics")
NOTICE = "<!-- Generated from the code by `make reference`. Change the code, not this file. -->"


def main(folder: Path) -> None:
    # This makes pydantic read each model's source, which would slow every command's start.
    Value.model_config["use_attribute_docstrings"] = True
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"  # They use a scratch database.
    django.setup()

    # Imported only now, because these modules define models.
    modules = {name: import_module(f"docs.generator.{name}_page") for name in PAGES}
    files = {f"reference/{name}.md": join([NOTICE, *it.page()]) for name, it in modules.items()}
    files["pacegate.schema.json"] = modules["suite"].printed_schema()
    (folder / "reference").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1])
