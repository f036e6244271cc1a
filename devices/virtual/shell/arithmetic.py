"""Works out `$((...))`, in the signed 32 bits that mksh uses."""

import ast
import operator
from collections.abc import Callable, Mapping

from devices.virtual.shell.syntax import ShellSyntaxError


def _divide(left: int, right: int) -> int:
    return int(left / right)  # C rounds towards zero.


_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: _divide,
    ast.Mod: lambda left, right: left - right * _divide(left, right),
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


def calculate(expression: str, variables: Mapping[str, str]) -> int:
    try:
        return _value(ast.parse(expression.strip() or "0", mode="eval").body, variables)
    except ZeroDivisionError:
        raise ShellSyntaxError(f"{expression}: zero divisor") from None
    except (SyntaxError, ValueError, KeyError):
        raise ShellSyntaxError(f"{expression}: bad expression") from None


def _value(node: ast.expr, variables: Mapping[str, str]) -> int:
    match node:
        case ast.Constant(value=int(number)):
            result = number
        case ast.Name(id=name):
            result = int(variables.get(name) or 0)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            result = -_value(operand, variables)
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
            result = _OPERATORS[type(sign)](_value(left, variables), _value(right, variables))
        case _:
            raise SyntaxError
    return (result + 2**31) % 2**32 - 2**31
