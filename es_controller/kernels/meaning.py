"""Refusing a function whose arithmetic means one thing to its author, in Python, and another to numba."""

import copy
import sys
import warnings
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np

from es_controller.errors import UsageError

_MOST_TRACED = 1000  # numbers


def compare_meanings(
    python: Callable[..., Any], compiled: Callable[..., Any], *arguments: Any, settle: Any = None
) -> Any:
    """Returns what the compiled one does. Where Python raises, such as on an overflow, only that has a meaning.

    `settle` gets Python's arguments afterwards, and does what the compiled one does besides the function.
    """
    theirs = copy.deepcopy(arguments)
    result, lines, earlier_tracer = compiled(*arguments), _Lines(python, theirs), sys.gettrace()
    sys.settrace(lines)
    try:
        with warnings.catch_warnings(action="ignore"):
            expected = python(*theirs)
    except (ArithmeticError, ValueError):
        return result
    finally:
        sys.settrace(earlier_tracer)
    if settle:
        settle(*theirs)
    ours, meant = _numbers(arguments, result), _numbers(theirs, expected)
    scale = np.abs(meant[np.isfinite(meant)]).max(initial=1)
    if not (same := np.isclose(ours, meant, 1e-4, 1e-6 * scale, equal_nan=True)).all():
        place = int(same.argmin())
        named, line = python, lines.last_change.get(place, lines.line)
        if wrapped := getattr(python, "stands_for", None):  # the function is ours, around the user's
            named, line = wrapped, wrapped.__code__.co_firstlineno
        raise UsageError(
            f"{named.__name__} gives {meant[place]:.6g} in Python, but {ours[place]:.6g} when it is compiled "
            f"({named.__code__.co_filename}, line {line}). The two treat whole "
            "numbers and truth values differently, as in 2 ** -1 or True + True. Turn those into floats."
        )
    return result


def _numbers(arguments: tuple, result: Any = None) -> np.ndarray:
    arrays = [
        each.ravel() if each.ndim else np.ravel(each.tolist())
        for each in arguments
        if isinstance(each, np.ndarray | np.void)
    ]
    return np.concatenate([*arrays, [result[0], bool(result[1])] if result else []]).real.astype(float)


class _Lines:
    """A tracer that notes which line of a function has last changed each number in its arguments."""

    def __init__(self, function: Callable[..., Any], arguments: tuple) -> None:
        self._code, self._arguments, self._numbers = function.__code__, arguments, _numbers(arguments)
        self.line, self.last_change = self._code.co_firstlineno, dict[int, int]()

    def __call__(self, frame: FrameType, event: str, value: Any) -> Any:
        if frame.f_code is not self._code or len(self._numbers) > _MOST_TRACED:
            return None
        before, self._numbers = self._numbers, _numbers(self._arguments)
        self.last_change |= dict.fromkeys(np.flatnonzero(before != self._numbers).tolist(), self.line)
        self.line = frame.f_lineno
        return self
