"""The page of suite keys, from the JSON schema that `pacegate schema` prints."""

import json
from collections.abc import Iterator

from typer.testing import CliRunner

from docs.generator.markdown import table
from docs.generator.schemas import Schema, description, references, type_name
from lab.cli import build_app


def printed_schema() -> str:
    return CliRunner().invoke(build_app("schema"), ["schema"], catch_exceptions=False).stdout


def page() -> Iterator[str]:
    schema = json.loads(printed_schema())
    yield "# Suite keys"
    yield "The keys of `pacegate.toml`. [What to measure](../measuring.md) shows them in use."
    yield from _sections("Top level", "", schema, schema["$defs"])


def _sections(heading: str, path: str, schema: Schema, definitions: Schema) -> Iterator[str]:
    keys = schema["properties"]
    yield f"## {heading}"
    rows = (_row(key, it, definitions) for key, it in keys.items())
    yield table(("Key", "Type", "Default", "Meaning"), rows)
    for key, value in keys.items():
        for inner in (definitions[name] for name in references(value)):
            if "properties" in inner:
                is_map = any(it.get("type") == "object" for it in value.get("anyOf", [value]))
                name = f"{path}{key}.NAME" if is_map else path + key
                header = f"`[[{name}]]`" if value.get("type") == "array" else f"`[{name}]`"
                yield from _sections(header, f"{name}.", inner, definitions)


def _row(key: str, schema: Schema, definitions: Schema) -> tuple[str, str, str, str]:
    kind = type_name(schema, definitions, lambda _: "table").removesuffix(" or null")
    default = schema.get("default")
    shown = (
        "" if default is None or isinstance(default, dict | list) else f"`{json.dumps(default)}`"
    )
    return f"`{key}`", kind, shown, description(schema)
