"""Evaluates templates against a flow's variables."""

import random
import time
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from devices.journeys.driver import ActionFailed
from devices.journeys.model import Template
from devices.journeys.scripts import values
from devices.journeys.scripts.syntax import Expression, parse_script_file, parse_template
from devices.journeys.scripts.values import UNDEFINED, Absent, JsValue, is_truthy, to_text


class FlowVariables:
    def __init__(self, outside: Callable[[str], str | None], rng: random.Random) -> None:
        """`outside` gives the value of a variable that the flow does not set."""
        self.maestro: dict[str, JsValue] = {"platform": "android"}
        self._scopes: ChainMap[str, JsValue] = ChainMap({"output": {}, "maestro": self.maestro})
        self._outside = outside
        self._functions: dict[str, Callable[..., JsValue]] = {
            **values.FUNCTIONS,
            "Math.random": rng.random,
            "Date.now": lambda: float(time.time_ns() // 10**6),
        }

    @contextmanager
    def scope(self, env: Iterable[tuple[str, Template]]) -> Iterator[dict[str, JsValue]]:
        """Sets variables in order, each of which can use those before it."""
        own: dict[str, JsValue] = {}
        self._scopes.maps.insert(0, own)
        try:
            for name, template in env:
                own[name] = self.lenient_text(template)
            yield own
        finally:
            del self._scopes.maps[0]

    def text(self, template: Template) -> str:
        """Returns the text. Where Maestro would type or look for "undefined", it fails."""
        parts = self._parts(template)
        if any(part is UNDEFINED for part in parts):
            raise ActionFailed("a variable in it is not set")
        return self._joined(parts)

    def lenient_text(self, template: Template) -> str:
        return self._joined(self._parts(template))

    def number(self, template: Template) -> int:
        try:
            return int(float(self.text(template).replace("_", "")))
        except (ValueError, OverflowError):
            raise ActionFailed("a value in it is not a number") from None

    def holds(self, template: Template) -> bool:
        """Returns whether a condition is true, which Maestro tells from its text."""
        text = self.lenient_text(template).strip()
        is_false = text.lower() == "false" or text in ("undefined", "null")
        return not is_false and values.to_number(text) != 0

    def run_script(self, text: str) -> None:
        """Runs a script file. As in Maestro, the variables that it declares end with it."""
        script = parse_script_file(text)
        with self.scope(()) as own, _as_failure():
            own |= {name: self._scopes.get(name, UNDEFINED) for name in script.declared}
            self._value(script.body)

    def _parts(self, template: Template) -> list[JsValue]:
        with _as_failure():
            parts = parse_template(template)
            return [it if isinstance(it, str) else self._value(it) for it in parts]

    def _joined(self, parts: list[JsValue]) -> str:
        with _as_failure():
            return str(values.METHODS["join"]([to_text(it) for it in parts], ""))

    def _value(self, expression: Expression) -> JsValue:
        value = self._compute(expression)
        if isinstance(value, str):
            values.check_length(len(value))
        return value

    def _compute(self, expression: Expression) -> JsValue:
        name, parts = expression.value, expression.parts
        match expression.kind:
            case "constant":
                return name
            case "name":
                found = self._scopes[name] if name in self._scopes else self._outside(name)
                return UNDEFINED if found is None else found
            case "choice":
                return self._value(parts[1 if is_truthy(self._value(parts[0])) else 2])
            case "binary" if name not in values.BINARY:
                left = self._value(parts[0])
                kept = {"||": is_truthy(left), "&&": not is_truthy(left)}
                is_kept = kept.get(name, not isinstance(left, Absent))
                return left if is_kept else self._value(parts[1])
            case "throw":
                raise ActionFailed(f"its script threw an error on line {name}")
            case "assign":
                return self._assign(parts[0], self._value(parts[1]))
        return self._apply(expression, [self._value(part) for part in parts])

    def _apply(self, expression: Expression, given: list[JsValue]) -> JsValue:
        match expression.kind:
            case "member":
                return _member(given[0], to_text(given[1]), may_be_absent=expression.value == "?.")
            case "list":
                return given
            case "object":
                return dict(zip(given[::2], given[1::2], strict=True))
            case "sequence":
                return given[-1]
        tables = {"unary": values.UNARY, "binary": values.BINARY, "method": values.METHODS}
        functions: JsValue = tables.get(expression.kind, self._functions)
        return functions[expression.value](*given)

    def _assign(self, target: Expression, value: JsValue) -> JsValue:
        if target.kind == "name":
            scopes = self._scopes.maps
            next((it for it in scopes if target.value in it), scopes[-1])[target.value] = value
        else:
            owner, key = map(self._value, target.parts)
            owner[to_text(key)] = value
        return value


def _member(owner: JsValue, key: str, *, may_be_absent: bool) -> JsValue:
    if isinstance(owner, Absent) and not may_be_absent:
        raise TypeError
    if isinstance(owner, str | list):
        if key == "length":
            return float(len(owner))
        return owner[int(key)] if key.isdecimal() and int(key) < len(owner) else UNDEFINED
    return owner.get(key, UNDEFINED) if isinstance(owner, dict) else UNDEFINED


@contextmanager
def _as_failure() -> Iterator[None]:
    """Drops Python's own message, which may quote a secret."""
    try:
        yield
    except (OverflowError, RecursionError):
        raise ActionFailed("its script made a value that is too large") from None
    except (TypeError, ValueError, AttributeError):
        raise ActionFailed("its script used a value that is unset, or of the wrong type") from None
