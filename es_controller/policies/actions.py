"""A network's outputs to a valid action. The leaves of a description are `box`, `choice` and `bits`."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from es_controller.errors import UsageError
from es_controller.policies.nesting import Description, assemble, describe_nested, kind_of, leaves

_UNBOUNDED = 1e18  # some environments write the largest float32 or int64 for "no limit"
_MAX_OUTPUTS = 1_000_000
_AS_IT_IS = (0.0, 1.0, 0.0, -math.inf, math.inf)


def describe_actions(space: spaces.Space) -> Description:
    return describe_nested(space, _describe_leaf)


def is_box_of_floats(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Box) and np.dtype(space.dtype).kind == "f"


def _describe_leaf(space: spaces.Space) -> Description:
    common = {"shape": [int(size) for size in space.shape or ()], "dtype": str(space.dtype)}
    if isinstance(space, spaces.Discrete):
        return {"kind": "choice", **common, "sizes": [int(space.n)], "starts": [int(space.start)]}
    if isinstance(space, spaces.MultiDiscrete):
        sizes, starts = space.nvec.ravel().tolist(), space.start.ravel().tolist()
        return {"kind": "choice", **common, "sizes": sizes, "starts": starts}
    if isinstance(space, spaces.MultiBinary):
        return {"kind": "bits", **common}
    if isinstance(space, spaces.Box):
        low, high = (bounds_of(side.ravel().tolist(), space.dtype) for side in (space.low, space.high))
        return {"kind": "box", **common, "low": low, "high": high}
    raise UsageError(
        f"{kind_of(space)} actions are not supported. "
        "Box, Discrete, MultiDiscrete and MultiBinary are, and Dict and Tuple of them."
    )


def bounds_of(side: list, dtype: Any) -> list:
    """With None where there is none. Gymnasium turns an infinite bound of whole numbers into the type's extreme."""
    least = 2**31 - 1 if np.dtype(dtype).kind in "iu" else _UNBOUNDED
    return [x if x is not None and abs(x) < least else None for x in side]


def _leaf_size(leaf: Description) -> int:
    return int(sum(leaf["sizes"]) if leaf["kind"] == "choice" else math.prod(leaf["shape"]))


def output_slices(description: Description) -> Iterator[tuple[tuple, Description, slice]]:
    """For each leaf: the keys that lead to it, the leaf, and its outputs."""
    start = 0
    for keys, leaf in leaves(description):
        yield keys, leaf, slice(start, start := start + _leaf_size(leaf))


def output_count(description: Description) -> int:
    count = sum(_leaf_size(leaf) for _, leaf in leaves(description))
    if not 0 < count <= _MAX_OUTPUTS:
        raise UsageError(f"The action needs {count:,} outputs; a policy has from 1 to {_MAX_OUTPUTS:,}.")
    return count


def output_table(description: Description) -> np.ndarray:
    """Rows of squash, scale, offset, low and high, as `forward` applies them.

    A bounded action is a tanh stretched over its range. A box may list `one_sided` elements, such as a brake: these
    rest at their lower bound until the output turns positive. Imported controllers have `plain_tanh`: no stretching.
    With `raw`, the output is only clipped.
    """
    columns: list[tuple[float, ...]] = []
    for _, leaf in leaves(description):
        if leaf["kind"] != "box":
            columns += [_AS_IT_IS] * _leaf_size(leaf)
            continue
        for element, low, high in zip(range(_leaf_size(leaf)), leaf["low"], leaf["high"], strict=True):
            bounds = (-math.inf if low is None else low, math.inf if high is None else high)
            if leaf.get("raw"):
                columns.append((0, 1, 0, *bounds))
            elif leaf.get("plain_tanh"):
                columns.append((1, 1, 0, *bounds))
            elif low is None or high is None:
                columns.append((0, 1, low or high or 0, *bounds))
            else:
                rest = low if element in leaf.get("one_sided", ()) else (low + high) / 2
                columns.append((1, high - rest, rest, low, high))
    return np.array(columns, np.float32).T.copy()


def action_ranges(description: Description) -> Iterator[tuple[float, float, bool]]:
    """For each number of the action itself: its bounds, and whether it is whole."""
    for _, leaf in leaves(description):
        if leaf["kind"] == "choice":
            yield from (
                (start, start + size - 1, True) for start, size in zip(leaf["starts"], leaf["sizes"], strict=True)
            )
        elif leaf["kind"] == "bits":
            yield from [(0, 1, True)] * _leaf_size(leaf)
        else:
            kind = np.dtype(leaf["dtype"])
            extremes: Any = np.finfo(np.float32) if kind.kind == "f" else np.iinfo(kind.name)
            least, most = float(extremes.min), float(min(extremes.max, 2**62 if kind.kind != "f" else math.inf))
            for low, high in zip(leaf["low"], leaf["high"], strict=True):
                yield least if low is None else low, most if high is None else high, kind.kind != "f"


def from_numbers(description: Description, numbers: np.ndarray) -> Callable[[], Any]:
    """A function that gives the action whose own numbers these are at the time."""
    readers, at = list[Callable[[], Any]](), 0
    for _, leaf in leaves(description):
        part = numbers[at : (at := at + math.prod(leaf["shape"]))].reshape(leaf["shape"])
        is_one_choice = leaf["kind"] == "choice" and not leaf["shape"]
        readers.append(functools.partial(int, part) if is_one_choice else functools.partial(part.astype, leaf["dtype"]))
    return readers[0] if "parts" not in description else lambda: assemble(description, (read() for read in readers))


def decoder(description: Description, outputs: np.ndarray) -> Callable[[], Any]:
    """A function that gives the action for what `outputs` holds at the time."""
    readers = [_reader(leaf, outputs[place]) for _, leaf, place in output_slices(description)]
    if "parts" not in description:
        return readers[0]
    return lambda: assemble(description, (read() for read in readers))


def outputs_from_sums(table: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """What `forward` does last, for models that do not run through it."""
    squash, scale, offset, low, high = table
    return np.clip(np.where(squash, np.tanh(sums), sums) * scale + offset, low, high)


def rule_out(description: Description, outputs: np.ndarray, mask: Any) -> None:
    """Lower the outputs of the choices that the mask forbids, so that `decoder` takes another."""
    if description["kind"] != "choice":
        raise ValueError("an action mask needs Discrete or MultiDiscrete actions")
    allowed = np.hstack(mask) if isinstance(mask, tuple) else np.ravel(mask)
    if len(allowed) != len(outputs):
        raise ValueError(f"the action mask has {len(allowed)} entries, but there are {len(outputs)} choices")
    outputs[allowed == 0] = -np.inf


def choice_groups(leaf: Description, place: slice) -> Iterator[tuple[int, int]]:
    """Where the outputs of each choice begin and end."""
    return itertools.pairwise(itertools.accumulate(leaf["sizes"], initial=place.start))


def action_vectors(description: Description) -> Callable[[np.ndarray], np.ndarray]:
    """A function from rows of outputs to the actions taken, as vectors: a choice is one-hot."""
    discrete = [(leaf, place) for _, leaf, place in output_slices(description) if np.dtype(leaf["dtype"]).kind != "f"]

    def convert(outputs: np.ndarray) -> np.ndarray:
        vectors = outputs.copy()
        for leaf, place in discrete:
            if leaf["kind"] == "choice":
                for start, stop in choice_groups(leaf, place):
                    vectors[:, start:stop] = outputs[:, start:stop].argmax(axis=1)[:, None] == np.arange(stop - start)
            else:
                vectors[:, place] = outputs[:, place] > 0 if leaf["kind"] == "bits" else np.rint(outputs[:, place])
        return vectors

    return convert


def _reader(leaf: Description, outputs: np.ndarray) -> Callable[[], Any]:
    shape, dtype = leaf["shape"], np.dtype(leaf["dtype"])
    if leaf["kind"] == "choice":
        if not shape:
            (start,) = leaf["starts"]
            return lambda: int(outputs.argmax()) + start
        groups = [outputs[start:stop] for start, stop in choice_groups(leaf, slice(0, None))]
        return lambda: np.add([group.argmax() for group in groups], leaf["starts"]).astype(dtype).reshape(shape)
    shaped = outputs.reshape(shape)
    if leaf["kind"] == "bits":
        return lambda: (shaped > 0).astype(dtype)
    if dtype == np.float32:
        return shaped.copy
    # Bounds of another type may fall between two float32 values.
    low, high = (np.array(leaf[side], float).reshape(shape) for side in ("low", "high"))
    rounded = np.asarray if dtype.kind == "f" else np.rint
    if dtype.kind in "iu":  # beyond its type, a number would wrap around
        extremes = np.iinfo(dtype.name)
        low, high = np.fmax(low, extremes.min), np.fmin(high, min(extremes.max, 2**62))
    return lambda: np.asarray(np.fmin(np.fmax(rounded(shaped), low), high), dtype)
