"""The page of JSON objects that the API and `--json` give, from their schemas."""

from collections.abc import Iterator

from analysis.explanations.explanation import Explanation
from analysis.field.comparison import FieldComparison
from analysis.stats.history.change_points import HistoryChanges
from docs.generator.api_page import openapi, operations
from docs.generator.markdown import table
from docs.generator.schemas import Schema, description, references, type_name

_WRITTEN_BY = {
    "`run`, `compare`, `submit --wait`, `comparison.json`": "Comparison",
    "`samples.json`": "Measurements",
    "`explanation.json`": "Explanation",
    "`submit`": "JobDetail",
    "`bisect`": "BisectionDetail",
    "`blame`": "Blame",
    "`trace-diff`": "TraceDiff",
    "`behaviour-diff`": "BehaviourDiff",
    "`apk-diff`": "ApkDiff",
    "`field compare`": "FieldComparison",
    "`changes`": "HistoryChanges",
    "`device onboard`": "Onboarding",
}


def page() -> Iterator[str]:
    definitions: Schema = {}
    for model in (
        Explanation,
        FieldComparison,
        HistoryChanges,
    ):  # No route gives these as they are.
        schema = model.model_json_schema(mode="serialization")
        definitions |= schema.pop("$defs") | {model.__name__: schema}
    definitions |= openapi()["components"]["schemas"]
    yield "# JSON"
    yield "These come from `--json`, the [reports](../formats.md#reports) and [the API](api.md)."
    yield table(("Command or file", "Object"), ((by, _link(it)) for by, it in _WRITTEN_BY.items()))
    for name in _shown(definitions):
        keys = definitions[name]["properties"]
        rows = (
            (f"`{key}`", type_name(it, definitions, _link), description(it))
            for key, it in keys.items()
        )
        yield f"## {name}"
        yield description(definitions[name])
        yield table(("Key", "Type", "Meaning"), rows)


def _shown(definitions: Schema) -> list[str]:
    """Returns the objects that a command, a request in JSON or a reply leads to."""
    names = list(_WRITTEN_BY.values())
    for _, operation in operations():
        body = operation.get("requestBody", {}).get("content", {}).get("application/json")
        names += references([operation["responses"], body])
    for name in names:
        names += set(references(definitions[name])) - set(names)
    objects = {it for it in names if "properties" in definitions[it]}
    return sorted(it for it in objects if not it.startswith("Paginated"))


def _link(name: str) -> str:
    return f"[{name}](#{name.lower()})"
