"""Python's operators on single numbers. Where C means something else, a function of support.c takes its place."""

import ast
import contextlib
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from es_controller.formats.transpiler.values import (
    COMPARISON,
    LOOSE,
    PRODUCT,
    SIGNED,
    SUM,
    Kind,
    RefusalError,
    Scalar,
    call,
    literal,
)

PLAIN = {ast.Add: ("+", SUM), ast.Sub: ("-", SUM), ast.Mult: ("*", PRODUCT), ast.Div: ("/", PRODUCT)}
_BITWISE = {ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^"}
_BY_FUNCTION = {ast.FloorDiv: "floor_divide", ast.Mod: "modulo", ast.Pow: "power"}
_COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_IN_PYTHON: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}


def binary(sign: type, left: Scalar, right: Scalar) -> Scalar:
    kind = max(left.kind, right.kind, Kind.WHOLE)
    if sign in _BITWISE and kind == Kind.WHOLE:
        return Scalar(
            f"{left.at_least(SIGNED)} {_BITWISE[sign]} {right.at_least(SIGNED)}", max(left.kind, right.kind), LOOSE
        )
    if sign is ast.Div:
        left, kind = left if right.kind == Kind.REAL else left.as_real, Kind.REAL
        right = right if right.constant is None else right.as_real  # compilers warn of a division by a whole zero
    if sign in PLAIN:
        text, binding = PLAIN[sign]
        result = Scalar(f"{left.at_least(binding)} {text} {right.at_least(binding + 1)}", kind, binding)
    elif sign in _BY_FUNCTION:
        name = f"whole_{_BY_FUNCTION[sign]}" if kind == Kind.WHOLE else "pow" if sign is ast.Pow else _BY_FUNCTION[sign]
        result = call(name, kind, left, right)
    else:
        raise RefusalError("this operator")
    return _with_what_is_known(result, sign, left, right) if kind == Kind.WHOLE and sign in _IN_PYTHON else result


def _with_what_is_known(result: Scalar, sign: type, left: Scalar, right: Scalar) -> Scalar:
    compute = _IN_PYTHON[sign]
    with contextlib.suppress(TypeError, ZeroDivisionError):  # the first if one of them is not constant
        result = replace(result, constant=int(compute(left.constant, right.constant)))
        if left.is_a_literal and right.is_a_literal:
            return literal(result.constant)
    if sign is ast.Mod and right.span and right.span[0] > 0:
        return replace(result, span=(0, right.span[1] - 1))
    if sign in PLAIN and left.span and right.span:
        corners = [compute(first, second) for first in left.span for second in right.span]
        return replace(result, span=(min(corners), max(corners)))
    return result


def negative(value: Scalar) -> Scalar:
    if value.is_a_literal:
        return literal(-value.constant)
    span, constant = value.span and (-value.span[1], -value.span[0]), value.constant and -value.constant
    return Scalar(f"-{value.at_least(SIGNED + 1)}", max(value.kind, Kind.WHOLE), SIGNED, constant, span)


def negation(value: Scalar) -> Scalar:
    return Scalar(f"!{value.as_truth.at_least(SIGNED)}", Kind.TRUTH, COMPARISON)


def comparison(sign: type, left: Scalar, right: Scalar) -> Scalar:
    if sign not in _COMPARISONS:
        raise RefusalError("`is` and `in`")
    is_a_truth = Kind.TRUTH in (left.kind, right.kind) or set("<>=!") & set(left.text + right.text)
    if is_a_truth or left.text == right.text:  # or compilers warn of a foregone conclusion
        left, right = left.as_real, right.as_real
    return Scalar(f"{left.at_least(SUM)} {_COMPARISONS[sign]} {right.at_least(SUM)}", Kind.TRUTH, COMPARISON)


def choice(test: Scalar, chosen: Scalar, otherwise: Scalar) -> Scalar:
    test, kind = test.as_truth, max(chosen.kind, otherwise.kind)
    if kind == Kind.TRUTH and (chosen.constant is True or otherwise.constant is False):
        sign, other = ("&&", chosen) if otherwise.constant is False else ("||", otherwise)
        return Scalar(f"{test.at_least(COMPARISON)} {sign} {other.at_least(COMPARISON)}", kind, LOOSE)
    return Scalar(f"{test.at_least(COMPARISON)} ? {chosen.at_least(SUM)} : {otherwise.at_least(SUM)}", kind, LOOSE)


def extreme(name: str, first: Scalar, second: Scalar) -> Scalar:
    """`name` is that of the function in support.c."""
    kind = max(first.kind, second.kind)
    return call(name if kind == Kind.REAL else f"whole_{name}", kind, first, second)


def absolute(value: Scalar) -> Scalar:
    return call("fabs", Kind.REAL, value) if value.kind == Kind.REAL else call("whole_abs", Kind.WHOLE, value)


def checked_index(index: Scalar, size: int) -> Scalar:
    if index.kind == Kind.REAL:
        raise RefusalError("an index that may be a fraction")
    if index.is_a_literal and -size <= index.constant < size:
        return literal(index.constant % size)
    if index.span and 0 <= index.span[0] <= index.span[1] < size:
        return index
    return call("checked", Kind.WHOLE, index, literal(size))
