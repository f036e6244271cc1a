"""Fills the templates of reports. Every value is escaped."""

from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from analysis.reports import wording
from analysis.stats.sentences import counted


def render(template: str, **context: object) -> str:
    return wording.printable(_environment().get_template(template).render(context))


def static_file(name: str) -> str:
    return (files("analysis.reports") / "static" / "pacegate" / name).read_text(encoding="utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("analysis.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(wording=wording, counted=counted)
    return environment
