"""Values that each episode draws. A setting holds a number, or a text such as 0,1,2 or 0.7:1.3 or 0.1:10:log."""

import functools
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from es_controller.config import values

Draw = float | str
_MOST_VALUES = 10_000
_FORMS = "a value, a set such as 0,1,2, or a range such as 0.7:1.3 or 0.1:10:log"


@dataclass(frozen=True)
class Range:
    """Of whole numbers if its ends are."""

    low: float
    high: float
    log: bool

    @property
    def is_whole(self) -> bool:
        return isinstance(self.low + self.high, int)

    def like(self, default: Any) -> "Range":
        """0:1 is not two whole numbers where it replaces 0.5."""
        if isinstance(default, float):
            return Range(float(self.low), float(self.high), self.log)
        return self

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}{' on a log scale' if self.log else ''}"


def split_at_commas(text: str) -> list[str]:
    """But not within brackets, so that a value can be [32,16] or have arguments."""
    parts, depth = [""], 0
    for letter in text:
        depth += (letter in "([{") - (letter in ")]}")
        if letter == "," and not depth:
            parts.append("")
        else:
            parts[-1] += letter
    return [part.strip() for part in parts]


def _literal(text: str) -> Any:
    if not text:
        raise ValueError("has an empty value")
    return values.keyword_arguments(f"key={text}")["key"]


def _is_a_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


@functools.lru_cache(1024)
def source_of(draw: Draw) -> tuple[Any, ...] | Range:
    """The set or the range that it stands for."""
    if not isinstance(draw, str):
        return (draw,)
    parts = [part.strip() for part in draw.split(":")]
    if len(parts) == 1 or not _is_a_number(_literal(split_at_commas(parts[0])[0])):
        return tuple(map(_literal, split_at_commas(draw)))
    if not all(_is_a_number(_literal(end)) for end in parts[:2]) or ":".join(parts[2:]).lower() not in ("", "log"):
        raise ValueError(f"must be {_FORMS}")
    return Range(_literal(parts[0]), _literal(parts[1]), any(parts[2:]))


def as_draw(source: tuple[Any, ...] | Range) -> Draw:
    if isinstance(source, Range):
        return f"{source.low!r}:{source.high!r}{':log' * source.log}"
    return source[0] if len(source) == 1 and _is_a_number(source[0]) else ",".join(map(repr, source))


def ends_of(draw: Draw) -> tuple[Any, ...]:
    """All values of a set, or the two ends of a range."""
    return (source.low, source.high) if isinstance(source := source_of(draw), Range) else source


def describe_draw(draw: Draw) -> str:
    if isinstance(source := source_of(draw), Range):
        return f"{source}{' in whole numbers' * source.is_whole}"
    return " or ".join(map(str, source[:8])) + " and more" * (len(source) > 8)


def drawn(read: values.Reader) -> values.Reader:
    """`read` is for each value of a set, and each end of a range."""

    def read_draw(value: Any) -> Draw:
        source = _source_in(value)
        if not isinstance(source, Range):
            if not 0 < len(source) <= _MOST_VALUES:
                raise ValueError(f"must have 1 to {_MOST_VALUES:,} values")
            return as_draw(tuple(map(read, source)))
        source = Range(read(source.low), read(source.high), source.log)
        if not source.low < source.high:
            raise ValueError("is an empty range. Put the lower end first")
        if source.log and source.low <= 0:
            raise ValueError("is on a log scale, which must begin above 0")
        return as_draw(source)

    return read_draw


def _source_in(value: Any) -> tuple[Any, ...] | Range:
    if isinstance(value, str):
        text = value.strip()
        is_enclosed = text[:1] + text[-1:] in ("[]", "()") and len(split_at_commas(text)) == 1
        return source_of(text[1:-1] if is_enclosed else text)
    items = list(value) if isinstance(value, Iterable) else [value]
    items = values.keyword_arguments({"key": items})["key"]
    return source_of(":".join(map(str, items))) if items[2:] == ["log"] else tuple(items)


def _argument(value: Any) -> Any:
    if _is_a_number(value):
        values.number(-1e300, 1e300)(value)
    return value


def randomized(value: Any) -> dict[str, Draw]:
    """From NAME=VALUES texts, or from a mapping of names to such a text or to values."""
    if isinstance(value, Mapping):
        pairs = [(str(name), content) for name, content in value.items()]
    else:
        pairs = [text.partition("=")[::2] for text in values.texts(value)]
    draws: dict[str, Draw] = {}
    for name, content in pairs:
        if not (name := name.strip()).isidentifier() or (isinstance(content, str) and not content.strip()):
            raise ValueError("must look like mass=0.7:1.3")
        if name in draws:
            raise ValueError(f"has {name} twice")
        draws[name] = drawn(_argument)(content)
    return draws
