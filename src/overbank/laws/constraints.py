"""Constraints between inputs, such as `tm < d`. They are parsed, never executed."""

import ast
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache, reduce
from typing import Any

import numpy as np

from overbank.errors import OverbankError

MAX_LENGTH = 500
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Not: np.logical_not,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "min": lambda *x: reduce(np.minimum, x),
    "max": lambda *x: reduce(np.maximum, x),
}
_TOKEN = re.compile(r"""("[^"]*"|'[^']*'|\b(?:and|or|not)\b)|(?<![\w.])([^\W\d]\w*)""")


def _refusal(text: str) -> OverbankError:
    return OverbankError(
        f"cannot read '{text[:80]}'. Write a comparison such as `tm < 0.8 * d`, from inputs, "
        f"numbers, + - * / **, < <= > >=, and, or, not, {', '.join(FUNCTIONS)}; a choice is "
        f"compared by == or != with a value in quotes. The limit is {MAX_LENGTH} characters"
    )


@cache
def _parse(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise _refusal(text)
    # Names get a prefix, so that an input may be called `lambda` or `in`.
    source = _TOKEN.sub(lambda token: token[1] or f"_{token[2]}", text.strip())
    try:
        return ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError):
        raise _refusal(text) from None


def names_in(text: str) -> set[str]:
    """The inputs that a constraint mentions."""
    nodes = list(ast.walk(_parse(text)))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    return {node.id[1:] for node in nodes if isinstance(node, ast.Name) and node not in called}


def equalities_in(text: str) -> list[tuple[str | None, Any]]:
    """For each == or != : the input on one side and the constant on the other, or None."""
    found = []
    for node in ast.walk(_parse(text)):
        if isinstance(node, ast.Compare) and {ast.Eq, ast.NotEq} & set(map(type, node.ops)):
            sides = [node.left, *node.comparators]
            name = next((side.id[1:] for side in sides if isinstance(side, ast.Name)), None)
            value = next((side.value for side in sides if isinstance(side, ast.Constant)), None)
            found.append((name, value))
    return found


def _evaluate(node: ast.expr, columns: Mapping[str, Any]) -> Any:
    def each(*nodes: ast.expr) -> list[Any]:
        return [_evaluate(child, columns) for child in nodes]

    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.Constant(value=int(number) | float(number)):
            return float(number)
        case ast.Name(id=name):
            return np.asarray(columns[name[1:]])
        case ast.UnaryOp(op=op, operand=operand):
            return OPERATORS[type(op)](*each(operand))
        case ast.BinOp(left=left, op=op, right=right):
            return OPERATORS[type(op)](*each(left, right))
        case ast.BoolOp(op=op, values=values):
            return reduce(OPERATORS[type(op)], each(*values))
        case ast.Compare(left=left, ops=ops, comparators=others):
            sides = each(left, *others)
            holds = [OPERATORS[type(op)](*sides[i : i + 2]) for i, op in enumerate(ops)]
            return reduce(np.logical_and, holds)
        case ast.Call(func=ast.Name(id=name), args=args, keywords=[]):
            if len(args) == 1 or name in ("_min", "_max"):
                return FUNCTIONS[name[1:]](*each(*args))
    raise TypeError


def satisfied(constraints: Iterable[str], columns: Mapping[str, Any]) -> np.ndarray:
    """Which points meet every constraint. A column is an array or one value; a choice is text."""
    allowed = np.ones(np.broadcast_shapes(*map(np.shape, columns.values())), bool)
    for text in constraints:
        try:
            with np.errstate(all="ignore"):
                holds = np.asarray(_evaluate(_parse(text), columns))
        except (KeyError, TypeError, OverflowError, RecursionError):
            raise _refusal(text) from None
        if holds.dtype != bool:
            raise _refusal(text)
        allowed &= holds
    return allowed
