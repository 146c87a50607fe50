"""Readers for the value of a setting. Each takes it typed or as text, and raises ValueError with what it expects."""

import ast
import contextlib
import json
import math
import os
import re
from collections.abc import Callable, Mapping
from decimal import Decimal, InvalidOperation
from typing import Any

from es_controller.errors import did_you_mean
from es_controller.support.code import Code, names_code

Reader = Callable[[Any], Any]
RANDOM = "random"  # an opponent

_MAX_LAYERS, _MAX_UNITS = 16, 100_000
_TUPLE = "__tuple__"  # the one key of a table that stands for a tuple, which TOML and JSON lack
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_UNIT_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_DURATION_PART = re.compile(
    r"(\d+(?:\.\d+)?|\.\d+) *(d(?:ays?)?|h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?) *"
)


def whole(low: int, high: int = 10**18) -> Reader:
    def read(value: Any) -> int:
        spelled = str(value).strip()
        # "1.000" is a thousand to some and one to others.
        with contextlib.suppress(InvalidOperation):
            if low <= (exact := Decimal(spelled)) <= high and exact == int(exact) and not spelled.endswith(".000"):
                return int(exact)
        bounds = f"of at least {low}" if high == 10**18 else f"from {low} to {high:,}"
        raise ValueError(f"must be a whole number {bounds}, written without separators")

    return read


def number(low: float = -math.inf, high: float = math.inf, *, above: bool = False) -> Reader:
    def read(value: Any) -> float:
        with contextlib.suppress(ValueError):
            if math.isfinite(real := float(str(value))) and low <= real <= high and not (above and real == low):
                return real
        bounds = []
        if low > -math.inf:
            bounds.append(f" {'above' if above else 'of at least'} {low:g}")
        if high < math.inf:
            bounds.append(f" at most {high:g}")
        raise ValueError(f"must be a finite number{' and'.join(bounds)}")

    return read


def switch(value: Any) -> bool:
    spelled = str(value).strip().lower()
    if spelled not in ("true", "1", "yes", "on", "false", "0", "no", "off"):
        raise ValueError("must be true or false (1 or 0)")
    return spelled in ("true", "1", "yes", "on")


def auto_or_switch(value: Any) -> str:
    with contextlib.suppress(ValueError):
        return "auto" if _as_name(str(value)) == "auto" else "yes" if switch(value) else "no"
    raise ValueError("must be auto, yes or no")


def choice(*options: str) -> Reader:
    def read(value: Any) -> str:
        spelled = _as_name(str(value))
        if spelled not in options:
            raise ValueError(f"must be one of {', '.join(options)}.{did_you_mean(spelled, options)}")
        return spelled

    return read


def text(value: Any) -> str:
    if (
        not isinstance(value, str | os.PathLike)
        or not (spelled := os.fspath(value).strip())
        or _CONTROL.search(spelled)
    ):
        raise ValueError("must be a name or a path")
    return spelled


def name(value: Any) -> str:
    """Of something in a registry. Whether it is there is checked by whoever knows the registry."""
    return _as_name(text(value))


def code(value: Any) -> Code:
    return Code.of(value if callable(value) or isinstance(value, Code) else _text_of_code(value))


def _text_of_code(value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise ValueError("must be a name, a class or a function, and not an instance")
    if text(value).endswith(".py"):
        raise ValueError("must also name what to take from the file, as in plant.py:Tank")
    return text(value)


def codes(value: Any) -> tuple[Code, ...]:
    return tuple(map(code, value if isinstance(value, list | tuple) else [value]))


def name_or_code(value: Any) -> str:
    return code(value) if names_code(value) else name(_text_of_code(value))


def task(value: Any) -> str:
    return code(value) if names_code(value) or ":" in _text_of_code(value) else text(value)


def opponent(value: Any) -> str:
    """`random`, the code of a model, or the whole path of a policy."""
    if isinstance(value, str) and _as_name(value) == RANDOM:
        return RANDOM
    is_a_file = isinstance(value, str | os.PathLike) and not str(value).endswith(".py") and os.path.exists(path(value))
    return code(value) if names_code(value) and not is_a_file else os.path.abspath(path(_text_of_code(value)))


def _as_name(spelled: str) -> str:
    return spelled.strip().lower().replace("_", "-")


def path(value: Any) -> str:
    return os.path.expanduser(text(value))


def texts(value: Any) -> tuple[str, ...]:
    return tuple(map(text, value if isinstance(value, list | tuple) else [value]))


def axes(value: Any) -> Any:
    """Of `--vary`. axes.py reads them further."""
    return value if isinstance(value, Mapping) else texts(value)


def duration(value: Any) -> float:
    """Seconds, from 90, 90s, 10m, 1h30m, 01:30:00 or Slurm's 1-12:00:00."""
    spelled = str(value).strip().lower()
    seconds = 0.0
    if clock := re.fullmatch(r"(?:(\d+)-)?(\d+):([0-5]?\d):([0-5]?\d)", spelled):
        seconds = sum(
            float(part or 0) * unit for part, unit in zip(clock.groups(), _UNIT_SECONDS.values(), strict=True)
        )
    elif len(spelled) < 100 and not _DURATION_PART.sub("", spelled):
        seconds = sum(float(amount) * _UNIT_SECONDS[unit[0]] for amount, unit in _DURATION_PART.findall(spelled))
    else:
        with contextlib.suppress(ValueError):
            seconds = float(spelled)
    if not 0 < seconds < 1e10:
        raise ValueError("must be a time above zero, such as 90s, 10m, 2h or 01:30:00")
    return seconds


def layers(value: Any) -> tuple[int, ...]:
    parts = value if isinstance(value, list | tuple) else str(value).strip("[]() ").replace(",", " ").split()
    with contextlib.suppress(ValueError):
        sizes = tuple(map(whole(0, _MAX_UNITS), parts))
        if sizes == (0,) or (all(sizes) and len(sizes) <= _MAX_LAYERS):
            return tuple(filter(None, sizes))
    raise ValueError(f"must be 0 (linear) or up to {_MAX_LAYERS} layer sizes of at most {_MAX_UNITS:,}, such as 32,16")


def worker_count(value: Any) -> int | str:
    with contextlib.suppress(ValueError):
        return "auto" if str(value).strip().lower() == "auto" else whole(1, 100_000)(value)
    raise ValueError("must be auto or a whole number from 1 to 100,000")


def keyword_arguments(value: Any) -> dict[str, Any]:
    """From a mapping, or from KEY=VALUE texts whose values are read as Python literals where they are such."""
    if isinstance(value, Mapping):
        return {text(key): _plain(item) for key, item in value.items()}
    arguments = {}
    for pair in texts(value):
        key, equals, spelled = (part.strip() for part in pair.partition("="))
        if not equals or not key.isidentifier():
            raise ValueError("must look like KEY=VALUE")
        try:
            item = ast.literal_eval(spelled.capitalize() if spelled.lower() in ("true", "false") else spelled)
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            item = spelled
        arguments[key] = _plain(item)
    return arguments


def users_arguments(value: Any) -> dict[str, Any]:
    """`keyword_arguments`, with each relative path made whole, so that it means the same file from any folder."""

    def tied(item: Any) -> Any:
        if isinstance(item, list | tuple):
            return type(item)(map(tied, item))
        if isinstance(item, dict):
            return {key: tied(each) for key, each in item.items()}
        is_a_path = isinstance(item, str) and re.search(r"/\w|\w\.[A-Za-z]|\w/$", item) and os.path.exists(item)
        return os.path.abspath(item) + os.sep * item.endswith(os.sep) if is_a_path else item

    return tied(keyword_arguments(value))


def parameter_values(value: Any) -> dict[str, Any]:
    """A tuple and a list mean the same here."""
    return json.loads(json.dumps(keyword_arguments(value)))


def storable(value: Any) -> Any:
    """Environment arguments in a form from which `keyword_arguments` gets their tuples back."""
    if isinstance(value, Mapping):
        return {key: storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = list(map(storable, value))
        return {_TUPLE: items} if isinstance(value, tuple) else items
    return value


def _plain(value: Any) -> Any:
    """The value as config.toml and a policy file give it back, so that a resumed run sees the same."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        value = os.path.abspath(value)
    if isinstance(value, Mapping) and list(value) == [_TUPLE] and isinstance(value[_TUPLE], list):
        value = tuple(value[_TUPLE])
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value)) if isinstance(value, tuple) else list(map(_plain, value))
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: _plain(item) for key, item in value.items()}
    if not isinstance(value, str | int | float):
        raise ValueError("must hold only numbers, text, true, false, lists and tables, as it is stored with the run")
    return value
