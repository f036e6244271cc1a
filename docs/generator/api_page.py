"""The page of API routes, from the OpenAPI schema."""

import json
from collections.abc import Iterator
from functools import cache

from drf_spectacular.generators import SchemaGenerator

from docs.generator.markdown import sentences, table
from docs.generator.schemas import Schema, description, references, type_name


@cache
def openapi() -> Schema:
    return json.loads(json.dumps(SchemaGenerator().get_schema(public=True), default=str))


def operations() -> Iterator[tuple[str, Schema]]:
    """Yields each method and route with its operation. The agent's routes come last."""
    for path, methods in sorted(openapi()["paths"].items(), key=lambda it: "/agent/" in it[0]):
        for method, operation in methods.items():
            yield f"{method.upper()} {path}", operation


def page() -> Iterator[str]:
    yield "# The HTTP API"
    yield openapi()["info"]["description"]
    for route, operation in operations():
        yield f"## `{route}`"
        yield sentences(operation.get("description"), *_replies(operation))
        yield table(("Name", "In", "Type", "Meaning"), _inputs(operation))


def _type(schema: Schema) -> str:
    return type_name(schema, openapi()["components"]["schemas"], _link)


def _link(name: str) -> str:
    if name.startswith("Paginated"):
        return f"a page of {_link(name.removeprefix('Paginated').removesuffix('List'))}"
    return f"[{name}](json.md#{name.lower()})"


def _replies(operation: Schema) -> Iterator[str]:
    for status, reply in operation["responses"].items():
        if status.startswith("2"):
            bodies = [_type(it["schema"]) for it in reply.get("content", {}).values()]
            yield f"Reply {status}: {bodies[0] if bodies else 'no content'}."


def _inputs(operation: Schema) -> Iterator[tuple[str, str, str, str]]:
    for it in operation.get("parameters", []):
        if it["in"] != "path" and it["name"] != "cursor":
            yield f"`{it['name']}`", it["in"], _type(it["schema"]), description(it)
    for media_type, body in operation.get("requestBody", {}).get("content", {}).items():
        if not (shape := next(references(body), None)):
            continue
        form = openapi()["components"]["schemas"][shape]
        for name, field in form["properties"].items():
            required = "Required." if name in form.get("required", ()) else ""
            place = "JSON" if "json" in media_type else "form"
            yield f"`{name}`", place, _type(field), sentences(required, description(field))
