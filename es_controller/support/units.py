"""Durations, sizes and returns as people read them."""

import math
import reprlib
from collections.abc import Sequence
from typing import Any

_BRIEF = reprlib.Repr()
_BRIEF.maxlevel, _BRIEF.maxstring, _BRIEF.maxother = 2, 120, 60


def brief(value: Any) -> str:
    """Its `repr` with gaps in place of the bulk, so that its brackets and the number of its parts still show."""
    is_long = isinstance(value, list | tuple) and len(value) > _BRIEF.maxlist
    return " ".join(_BRIEF.repr(value).split()) + (f" ({len(value):,} values)" if is_long else "")


def rounded(value: float, digits: int) -> float:
    """To this many decimals, or to this many significant digits if that keeps more."""
    return round(value, max(digits, digits - 1 - math.floor(math.log10(abs(value) or 1))))


def format_duration(seconds: float) -> str:
    if 0 < seconds < 0.05:
        return f"{seconds * 1e3:.2g}ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f}us"
    if seconds < 60:
        return f"{round(seconds, 1):g}s" if seconds < 10 else f"{seconds:.0f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def format_size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.{0 if size >= 1e6 else 2}f} MB"


def format_return(value: float) -> str:
    return f"{value:.1f}" if 10 <= abs(value) < 1e9 else f"{value:.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(parts: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def as_text(text: str) -> str:
    """For a spreadsheet, which must not take it for a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else text
