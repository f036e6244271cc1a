"""Tells a change that breaks a promise from one that only adds. Each check yields sentences."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

_FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems")
_CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")
_ANY = {"object", "array", "string", "number", "integer", "boolean", "null"}
_JSON_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}


def names(old, new):
    yield from (f"{name} is gone" for name in old if name not in new)


def migrations(old, new):
    yield from names(old, new)
    yield from (f"{name} was edited" for name in old if new.get(name, old[name]) != old[name])


def commands(old, new):
    yield from names(old, new)
    for verb in old.keys() & new.keys():
        was, now = old[verb], new[verb]
        yield from (f"{verb}: {it}" for it in names(was, now))
        for name, parameter in now.items():
            before = was.get(name, {})
            if parameter.get("required") and not before.get("required"):
                yield f"{verb}: {name} is newly required"
            if before and (
                before["type"] != parameter["type"]
                or before.get("repeats", False) > parameter.get("repeats", False)
            ):
                yield f"{verb}: {name} is of another type"
            if before:
                yield from (f"{verb}: {name} {it}" for it in _narrowing([before], [parameter]))


def shape_of(*documents):
    """The JSON types that they hold, by path."""
    types = defaultdict(set)

    def walk(value, path):
        types[path].add(_JSON_TYPES.get(type(value), "number"))
        if isinstance(value, dict):
            for key, inner in value.items():
                walk(inner, f"{path}.{key}")
        elif isinstance(value, list):
            for inner in value:
                walk(inner, f"{path}[]")

    for document in documents:
        walk(document, "$")
    return {path: " ".join(sorted(found)) for path, found in sorted(types.items())}


def shape(old, new):
    """A sample may hold a null or an empty list by chance, and then tells nothing of its inside."""
    for path, types in old.items():
        was = set(types.split()) - {"null"}
        if path in new:
            if was and not set(new[path].split()) - {"null"} <= was:
                yield f"{path} was {types}, and is {new[path]}"
        elif not path.endswith("[]") and "object" in new.get(path.rpartition(".")[0], ""):
            yield f"{path} is gone"


def answer(old, new, path="$"):
    """The same values, with any keys beside them."""
    if isinstance(old, dict) and isinstance(new, dict):
        yield from (f"{path}.{it}" for it in names(old, new))
        for key in old.keys() & new.keys():
            yield from answer(old[key], new[key], f"{path}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from answer(*pair, f"{path}[{index}]")
    elif old != new and not ({type(old), type(new)} == {float} and math.isclose(old, new)):
        yield f"{path} was {old!r:.200}, and is {new!r:.200}"


def openapi(old, new):
    was, now = _operations(old), _operations(new)
    yield from names(was, now)
    for key in was.keys() & now.keys():
        (takes, gives), (takes_now, gives_now) = was[key], now[key]
        for check, before, after in ((taken, takes, takes_now), (given, gives, gives_now)):
            yield from (f"{key}: {it}" for it in names(before, after))
            for part in before.keys() & after.keys():
                found = check(old | before[part], new | after[part])
                yield from (f"{key}, {part}: {it}" for it in found)


def _operations(document):
    """Schemas of what each takes, and of what it gives."""
    found = {}
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            parameters = {f"{it['in']} {it['name']}": it for it in operation.get("parameters", ())}
            takes = _bodies(operation.get("requestBody", {}))
            takes["parameters"] = {
                "type": "object",
                "properties": {name: it["schema"] for name, it in parameters.items()},
                "required": [name for name, it in parameters.items() if it.get("required")],
            }
            gives = {
                f"{status} {kind}": schema
                for status, response in operation["responses"].items()
                for kind, schema in _bodies(response).items()
            }
            found[f"{method.upper()} {path}"] = takes, gives
    return found


def _bodies(message):
    return {kind: it.get("schema", {}) for kind, it in message.get("content", {}).items()}


def taken(old, new):
    """For a JSON schema of input: all that was valid must stay so."""
    for path, was, now in _side_by_side(_Node([old], old), _Node([new], new)):
        yield from (f"{path}.{it}" for it in names(was.properties, now.properties))
        yield from (f"{path}.{it} is newly required" for it in now.required - was.required)
        if lost := was.types - now.types:
            yield f"{path} no longer takes {', '.join(sorted(lost))}"
        yield from (f"{path} {it}" for it in _narrowing(was.forms, now.forms))


def given(old, new, *, closed_choices=False):
    """For a JSON schema of output: its readers must find all that they relied on."""
    for path, was, now in _side_by_side(_Node([old], old), _Node([new], new)):
        yield from (f"{path}.{it}" for it in names(was.properties, now.properties))
        optional = (was.required - now.required) & now.properties.keys()
        yield from (f"{path}.{it} may now be absent" for it in optional)
        if gained := now.types - was.types:
            yield f"{path} may now be {', '.join(sorted(gained))}"
        before, after = _choices(was.forms), _choices(now.forms)
        if before and after and (before - after or (closed_choices and after - before)):
            yield f"{path} has other choices: {', '.join(sorted(before ^ after))}"


def _narrowing(old_forms, new_forms):
    before, after = _choices(old_forms), _choices(new_forms)
    if after is not None and (before is None or before - after):
        yield f"takes only {', '.join(sorted(after))}"
    for sign, keywords in ((1, _FLOORS), (-1, _CEILINGS)):
        for keyword in keywords:
            was, now = (
                min((sign * it[keyword] for it in forms if keyword in it), default=-math.inf)
                for forms in (old_forms, new_forms)
            )
            if now > was:
                yield f"has a tighter {keyword}"
    was, now = ({it.get("pattern") for it in forms} - {None} for forms in (old_forms, new_forms))
    if now and (not was or was - now):
        yield "has another pattern"


def _choices(forms):
    """None if any value of the type will do."""
    lists = [[it["const"]] if "const" in it else it.get("enum") for it in forms]
    listed = [it for it, form in zip(lists, forms, strict=True) if form.get("type") != "null"]
    return {str(value) for it in listed for value in it} if listed and all(listed) else None


@dataclass
class _Node:
    """One place in a document, with the alternatives that its schema allows there."""

    schemas: list
    root: dict
    forms: list = field(init=False)

    def __post_init__(self):
        self.forms = [form for schema in self.schemas for form in self._forms_of(schema)]
        self.properties = defaultdict(list)
        for form in self.forms:
            for name, inner in form.get("properties", {}).items():
                self.properties[name].append(inner)
        lists = [set(it.get("required", ())) for it in self.forms if "properties" in it]
        self.required = set.intersection(*lists) if lists else set()
        kinds = [it.get("type", _ANY) for it in self.forms]
        self.types = {name for it in kinds for name in ([it] if isinstance(it, str) else it)}
        self.types |= {"integer"} if "number" in self.types else set()

    def _forms_of(self, schema):
        if "$ref" in schema:
            target = self.root
            for step in schema["$ref"].split("/")[1:]:
                target = target[step]
            yield from self._forms_of(target)
        elif options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
            for option in options:
                yield from self._forms_of(option)
        else:
            yield schema

    def children(self):
        found = {f".{name}": schemas for name, schemas in self.properties.items()}
        for step, keyword in (("[]", "items"), (".*", "additionalProperties")):
            found[step] = [it[keyword] for it in self.forms if isinstance(it.get(keyword), dict)]
        for form in self.forms:
            found |= {f"[{n}]": [it] for n, it in enumerate(form.get("prefixItems", ()))}
        return {step: _Node(schemas, self.root) for step, schemas in found.items() if schemas}


def _side_by_side(old, new):
    """Each pair of places once, since a schema may refer to itself."""
    waiting, seen = [("$", old, new)], set()
    for path, was, now in waiting:
        key = tuple(map(id, was.forms)), tuple(map(id, now.forms))
        if key not in seen:
            seen.add(key)
            yield path, was, now
            inner = now.children()
            waiting += [(path + k, it, inner[k]) for k, it in was.children().items() if k in inner]
