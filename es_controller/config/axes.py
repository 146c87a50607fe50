"""Reading `--seeds` and `--vary`."""

import contextlib
import itertools
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from es_controller.config import values
from es_controller.config.draws import Range, randomized, split_at_commas
from es_controller.config.group import Option
from es_controller.config.options import OLD_NAMES, SETTINGS, flag, read_value, spelled_as_setting
from es_controller.config.settings import LAUNCH_SETTINGS, MAPPINGS
from es_controller.errors import UsageError, did_you_mean
from es_controller.support.code import Code, codes_in, tell_apart

MOST_RUNS, MOST_SETTINGS = 10_000, 1000
ENV_ARG, PARAM, RANDOMIZE = PREFIXES = tuple(f"{name}." for name in MAPPINGS)  # before a key
DEFAULT = "default"  # as a value: the setting is left to the preset
Options = Mapping[str, Option]


Axis = tuple[Any, ...] | Range  # among the values, None leaves the setting to the preset


def shown(value: Any) -> str:
    """The value of a setting, for people."""
    if isinstance(value, Code):
        return value.label or value.short
    if isinstance(value, list | tuple):
        return f"[{','.join(map(shown, value))}]"
    return DEFAULT if value is None else str(value)


def read_seeds(given: Any) -> tuple[int, ...]:
    """From 1-10, from 1,2,5-7, or from numbers."""
    parts = re.sub(r"\s*[-\u2013]\s*", "-", given).replace(",", " ").split() if isinstance(given, str) else given
    seeds: list[int] = []
    for part in parts if isinstance(parts, Iterable) else [parts]:
        first, dash, last = str(part).partition("-")
        try:
            low, high = map(values.whole(0), (first, last if dash else first))
        except ValueError:
            raise UsageError(f"--seeds has {str(part)[:40]!r}, but takes whole numbers, as in 1-10 or 1,2,5.") from None
        if high < low:
            raise UsageError(f"--seeds has the empty range {part}. Put the lower seed first.")
        if len(seeds) + high - low >= MOST_RUNS:
            raise UsageError(f"--seeds has more than {MOST_RUNS:,} seeds, the limit for the runs of a sweep.")
        seeds += range(low, high + 1)
    if not seeds:
        raise UsageError("--seeds is empty. Give some, as in 1-10.")
    if len(set(seeds)) < len(seeds):
        raise UsageError("--seeds names a seed twice, which would only repeat a run.")
    return tuple(seeds)


def read_axes(given: Any, settings: Options = SETTINGS) -> dict[str, Axis]:
    """From NAME=VALUES texts, or from a mapping of names to such a text or to values."""
    axes: dict[str, Axis] = {}
    for spelled, content in as_pairs(given):
        if (name := _name_of(str(spelled), settings)) in axes:
            raise UsageError(f"--vary has {name} twice. Put all of its values into one list.")
        axes[name] = _read_axis(name, content, settings)
    return axes


def as_pairs(given: Any) -> list[tuple[Any, Any]]:
    return list(given.items() if isinstance(given, Mapping) else map(_split, read_value("--vary", values.texts, given)))


def with_values(flags: Mapping[str, Any], varied: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of one point among the axes."""
    settings = dict(flags)
    for name, value in varied.items():
        if value is not None:
            setting, dot, key = name.partition(".")
            settings[setting] = {**settings.get(setting, {}), key: value} if dot else value
    return settings


def _split(text: str) -> tuple[str, str]:
    name, equals, content = text.partition("=")
    if not equals:
        raise UsageError(f"--vary is {text[:80]!r}, but must look like sigma=0.1,0.3.")
    return name, content


def _name_of(spelled: str, settings: Options) -> str:
    setting, dot, key = spelled.partition(".")
    name = OLD_NAMES.get(spelled_as_setting(setting), spelled_as_setting(setting))
    if name in MAPPINGS:
        if not key.strip().isidentifier():
            raise UsageError(f"--vary takes a value of {flag(name)} by its key, as in {name}.gravity=5,10.")
        return f"{name}.{key.strip()}"
    if name in ("seed", "seeds") and settings is SETTINGS:
        raise UsageError("Give the seeds with --seeds, not with --vary.")
    if name in LAUNCH_SETTINGS:
        raise UsageError(f"--vary has {name}, which does not change a result.")
    if name in settings and not dot:
        return name
    hint = did_you_mean(name, settings, 0.8)  # an environment may take any argument, so a slip would go unnoticed
    if hint or not spelled.strip().isidentifier():
        way = f"An argument of the environment can be written {ENV_ARG}KEY."
        raise UsageError(f"--vary has {spelled.strip()[:80]!r}, which is no setting.{hint} {way}")
    return ENV_ARG + spelled.strip()


def _read_axis(name: str, content: Any, settings: Options) -> Axis:
    if isinstance(content, str):
        parts = [part.strip() for part in content.split(":")]
        if steps := _as_steps(name, parts, settings):
            return steps
        if span := _as_range(name, parts):
            return span
        items = [_read_text(name, text) for text in split_at_commas(content)] if content.strip() else []
    else:
        listed = list(itertools.islice(content if isinstance(content, Iterable) else [content], MOST_SETTINGS + 1))
        if listed[2:] == ["log"] and (span := _as_range(name, listed)):
            return span
        items = [None if item is None else read_typed(name, item) for item in listed]
    if not items:
        raise UsageError(f"--vary {name} has no values.")
    if len(items) > MOST_SETTINGS:
        raise UsageError(
            f"--vary {name} has more than {MOST_SETTINGS:,} values, the limit for the settings of a sweep."
        )
    tell_apart(codes_in(items))
    if twice := next((item for item, other in itertools.combinations(map(shown, items), 2) if item == other), None):
        raise UsageError(f"--vary {name} has {twice} twice.")
    return tuple(items)


def _read_text(name: str, text: str) -> Any:
    if not text:
        raise UsageError(f"--vary {name} has an empty value. Remove the extra comma.")
    if text.lower() == DEFAULT:
        return None
    if name.startswith((ENV_ARG, PARAM)):
        return read_value(f"--vary {name}", lambda _: values.keyword_arguments(f"key={text}")["key"], text)
    return read_typed(name, text)


def read_typed(name: str, value: Any) -> Any:
    if name.startswith(RANDOMIZE):
        return read_value(f"--vary {name}", lambda _: randomized({"key": value})["key"], value)
    if name.startswith(PREFIXES):
        return read_value(f"--vary {name}", lambda _: values.keyword_arguments({"key": value})["key"], value)
    return read_value(f"--vary {name}", SETTINGS[name].read, value)


def _as_steps(name: str, parts: list[str], settings: Options) -> tuple[Any, ...] | None:
    """None unless the parts are LOW, HIGH, their number and perhaps a scale."""
    is_a_time = name in settings and settings[name].read is values.duration
    if is_a_time or len(parts) not in (3, 4) or not all(map(_is_number, parts[:3])):
        return None
    count = read_value(f"The number of steps in --vary {name}", values.whole(2, MOST_SETTINGS), parts[2])
    if not (span := _as_range(name, parts[:2] + parts[3:])):
        return None
    steps = [float(f"{x:.12g}") for x in (np.geomspace if span.log else np.linspace)(span.low, span.high, count)]
    steps = [0.0 if abs(x) < 1e-12 * (span.high - span.low) and not span.log else x for x in steps]
    are_whole = span.is_whole and all(x.is_integer() for x in steps)
    return tuple(read_typed(name, int(x) if are_whole else x) for x in steps)


def _as_range(name: str, parts: list[Any]) -> Range | None:
    """None unless the parts are LOW, HIGH and perhaps a scale. 01:30:00 is a time."""
    if len(parts) not in (2, 3) or not all(map(_is_number, parts[:2])) or _is_number("".join(parts[2:])):
        return None
    written, scale = ":".join(map(str, parts)), "".join(parts[2:]).lower()
    if scale not in ("", "log"):
        raise UsageError(f"--vary {name} is {written}, but a range looks like 0.01:1 or 0.01:1:log.")
    low, high = (_end_of_a_range(name, str(part)) for part in parts[:2])
    if not low < high:
        raise UsageError(f"--vary {name} has the empty range {written}. Put the lower end first.")
    if scale and low <= 0:
        raise UsageError(f"--vary {name} is {written}, but a log scale must begin above 0.")
    return Range(low, high, bool(scale))


def _end_of_a_range(name: str, text: str) -> float:
    end = _read_text(name, text)
    end = end[0] if isinstance(end, tuple) and len(end) == 1 else end  # the size of one hidden layer
    if isinstance(end, bool) or not isinstance(end, int | float) or not math.isfinite(end):
        raise UsageError(f"--vary {name} cannot be a range from or to {text}. List its values, between commas.")
    return end


def _is_number(text: Any) -> bool:
    with contextlib.suppress(ValueError, TypeError):
        float(text)
        return True
    return False
