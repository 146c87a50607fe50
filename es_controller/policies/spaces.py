"""A Gymnasium space as plain data and back, for models that are built from their spaces."""

from typing import Any

import numpy as np
from gymnasium import spaces

from es_controller.policies.nesting import Description, OtherSpace, describe_nested, kind_of


def space_as_data(space: spaces.Space) -> Description:
    return describe_nested(space, _leaf_as_data)


def _leaf_as_data(space: spaces.Space) -> Description:
    common = {
        "kind": kind_of(space),
        "shape": [int(size) for size in space.shape or ()],
        "dtype": str(space.dtype),
    }
    if isinstance(space, spaces.Box):
        return common | {"kind": "Box", "low": _bounds(space.low), "high": _bounds(space.high)}
    if isinstance(space, spaces.Discrete):
        return common | {"kind": "Discrete", "n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        return common | {"kind": "MultiDiscrete", "n": space.nvec.tolist(), "start": space.start.tolist()}
    return common


def _bounds(bounds: np.ndarray) -> list[str]:
    """One value if all are equal. As text, since JSON has no infinity."""
    values = bounds.ravel()
    return [repr(value) for value in (values[:1] if (values == values[:1]).all() else values).tolist()]


def space_from_data(data: Description) -> spaces.Space:
    """A kind of space that we do not know comes back as an `OtherSpace`."""
    if "parts" in data:
        parts = [space_from_data(part) for part in data["parts"]]
        return (
            spaces.Dict(list(zip(data["keys"], parts, strict=True))) if data["kind"] == "dict" else spaces.Tuple(parts)
        )
    shape: Any = tuple(data["shape"])
    match data["kind"]:
        case "Box":
            low, high = (np.resize(np.array(data[side]).astype(data["dtype"]), shape) for side in ("low", "high"))
            return spaces.Box(low, high, shape, data["dtype"])
        case "Discrete":
            return spaces.Discrete(data["n"], start=data["start"])
        case "MultiDiscrete":
            return spaces.MultiDiscrete(data["n"], data["dtype"], start=data["start"])
        case "MultiBinary":
            return spaces.MultiBinary(shape[0] if len(shape) == 1 else shape)
    return OtherSpace(data["kind"])
