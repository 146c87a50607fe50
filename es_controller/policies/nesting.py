"""Dict and Tuple spaces, for observations and actions alike."""

from collections.abc import Callable, Iterator
from typing import Any

from gymnasium import spaces

from es_controller.errors import UsageError

Description = dict[str, Any]  # plain data with a "kind"; "dict" and "tuple" have "keys" and "parts"


class OtherSpace(spaces.Space):
    """Stands for a space of which only the kind is known, such as Text."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind


def kind_of(space: spaces.Space) -> str:
    return space.kind if isinstance(space, OtherSpace) else type(space).__name__


def describe_nested(space: spaces.Space, describe_leaf: Callable[[spaces.Space], Description]) -> Description:
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return describe_leaf(space)
    keys: list[Any] = list(space.spaces if isinstance(space, spaces.Dict) else range(len(space)))
    if not all(isinstance(key, str | int) for key in keys):
        raise UsageError(f"The keys of a Dict space must be text or whole numbers, not {keys}.")
    parts = [describe_nested(space[key], describe_leaf) for key in keys]
    return {"kind": "dict" if isinstance(space, spaces.Dict) else "tuple", "keys": keys, "parts": parts}


def leaves(description: Description, keys: tuple = ()) -> Iterator[tuple[tuple, Description]]:
    """Each leaf in order, after the keys that lead to it."""
    if "parts" not in description:
        yield keys, description
        return
    for key, part in zip(description["keys"], description["parts"], strict=True):
        yield from leaves(part, (*keys, key))


def assemble(description: Description, values: Iterator[Any]) -> Any:
    """The reverse of `leaves`: nest one value for each leaf."""
    if "parts" not in description:
        return next(values)
    parts = [assemble(part, values) for part in description["parts"]]
    return dict(zip(description["keys"], parts, strict=True)) if description["kind"] == "dict" else tuple(parts)
