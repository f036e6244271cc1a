"""Writes what a checkout declares: its schemas, routes, verbs, variables and migrations."""

import ast
import hashlib
import json
import re
import sys
from enum import Enum
from pathlib import Path
from typing import Literal, get_args, get_origin

PACKAGES = ("lab", "web", "scheduler", "devices", "analysis")
_VARIABLE = re.compile(r"PACEGATE_[A-Z0-9_]*[A-Z0-9]|DATABASE_URL|REDIS_URL")


def surface(checkout):
    from drf_spectacular.generators import SchemaGenerator

    from lab.cli import build_app

    try:
        from devices.protocol.messages import AttemptResult, Orders, Poll
        from devices.suite.schema import Suite
    except ImportError:  # A checkout of 0.1 or 0.2.
        from devices.messages import AttemptResult, Orders, Poll

        from devices.suite import Suite

    found = {
        "openapi": SchemaGenerator().get_schema(public=True),
        "routes": routes(),
        "commands": commands(build_app()),
        "variables": variables(checkout),
        "migrations": migrations(checkout),
        "suite": Suite.model_json_schema(),
        "messages": {
            "from_agent": {it.__name__: it.model_json_schema() for it in (Poll, AttemptResult)},
            "to_agent": {"Orders": Orders.model_json_schema(mode="serialization")},
        },
    }
    return json.loads(json.dumps(found, default=str))


def routes():
    """Outside the API, whose routes are in its schema."""
    from django.urls import URLResolver, get_resolver

    def walk(entries, prefix):
        for entry in entries:
            route = prefix + str(entry.pattern)
            if not isinstance(entry, URLResolver):
                yield route
            elif route != "/api/v1/":
                yield from walk(entry.url_patterns, route)

    return sorted(set(walk(get_resolver().url_patterns, "/")))


def commands(app):
    """By verb, then by each spelling of an option, or by the place of an argument."""
    import typer

    def walk(command, words):
        arguments = [it for it in command.params if not it.opts[0].startswith("-")]
        options = [it for it in command.params if it not in arguments]
        named = {f"argument {n}": it for n, it in enumerate(arguments, 1)}
        named |= {name: it for it in options for name in (*it.opts, *it.secondary_opts)}
        yield " ".join(words), {name: _parameter(it) for name, it in named.items()}
        for name, inner in getattr(command, "commands", {}).items():
            yield from walk(inner, [*words, name])

    return dict(walk(typer.main.get_command(app), ["pacegate"]))


def _parameter(parameter):
    kind = parameter.type_descriptor.annotation
    if repeats := get_origin(kind) is list:
        (kind,) = get_args(kind)
    if get_origin(kind) is Literal:
        takes = {"type": "str", "enum": list(get_args(kind))}
    elif isinstance(kind, type) and issubclass(kind, Enum):
        takes = {"type": "str", "enum": [it.value for it in kind]}
    else:
        takes = {"type": kind.__name__}
    facts = {
        "required": parameter.required or None,
        "repeats": repeats or None,
        "minimum": parameter.min,
        "maximum": parameter.max,
    }
    return takes | {name: it for name, it in facts.items() if it is not None}


def variables(checkout):
    """Those that the code names. One that it puts together counts if the manual has it."""
    manual = " ".join(it.read_text(encoding="utf-8") for it in checkout.glob("docs/**/*.md"))
    documented, found = set(_VARIABLE.findall(manual)), set()
    for path in (it for package in PACKAGES for it in (checkout / package).rglob("*.py")):
        if _VARIABLE.search(source := path.read_text(encoding="utf-8")):
            nodes = ast.walk(ast.parse(source))
            words = {str(it.value) for it in nodes if isinstance(it, ast.Constant)}
            prefixes = [it for it in words if re.fullmatch(r"PACEGATE_\w*_", it)]
            found |= {it for it in words if _VARIABLE.fullmatch(it)}
            found |= documented & {prefix + word for prefix in prefixes for word in words}
    return sorted(found)


def migrations(checkout):
    paths = (it for name in PACKAGES for it in (checkout / name).glob("**/migrations/0*.py"))
    return {
        it.relative_to(checkout).as_posix(): hashlib.sha256(
            it.read_text("utf-8").encode()
        ).hexdigest()
        for it in sorted(paths)
    }


if __name__ == "__main__":
    import django

    django.setup()
    Path(sys.argv[1]).write_text(json.dumps(surface(Path(sys.argv[2]))), encoding="utf-8")
