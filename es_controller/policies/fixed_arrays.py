"""The numbers in a user's model that are not searched, but that a policy file must hold to act the same again."""

import contextlib
import random
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """All global generators, and afterwards they are as they were."""
    pythons, numpys, torch = random.getstate(), np.random.get_state(), sys.modules.get("torch")
    with torch.random.fork_rng(devices=[]) if torch else contextlib.nullcontext():
        random.seed(seed)
        np.random.seed(seed % 2**32)
        if torch:
            torch.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(pythons)
            np.random.set_state(numpys)


def worth_storing(make: Callable[[], Any]) -> dict[str, np.ndarray]:
    """A torch module's buffers and frozen weights, and whatever else differs from one construction to the next."""
    with seeded(0):
        first = make()
    with seeded(1):
        again = dict(_arrays_in(make()))
    registered = dict(first.state_dict()) if hasattr(first, "state_dict") else {}
    return {
        name: array.copy()
        for name, array in _arrays_in(first)
        if name in registered or not np.array_equal(array, again.get(name, array), equal_nan=True)
    }


def restore(model: Any, stored: Mapping[str, np.ndarray]) -> None:
    own = dict(_arrays_in(model)) if stored else {}
    for name, values in stored.items():
        if name not in own or own[name].shape != values.shape:
            raise ValueError(f"it was trained with an array {name} of shape {values.shape}, and has no such one now")
        own[name][...] = values


def _arrays_in(thing: Any, name: str = "", depth: int = 12) -> Iterator[tuple[str, np.ndarray]]:
    """Each shares its memory with the model. They are named as torch names them."""
    if hasattr(thing, "requires_grad"):
        with contextlib.suppress(TypeError, RuntimeError):  # numpy lacks some of torch's types
            yield from () if thing.requires_grad else [(name, thing.numpy())]
    elif isinstance(thing, np.ndarray):
        yield from [(name, thing)] if thing.dtype.kind in "biuf" and thing.flags.writeable else ()
    elif depth:
        for key, part in _parts_of(thing, is_the_model=not name):
            is_inner = key in ("_modules", "_buffers", "_parameters")
            yield from _arrays_in(part, name if is_inner else f"{name}.{key}".lstrip("."), depth - 1)


def _parts_of(thing: Any, is_the_model: bool) -> list[tuple[Any, Any]]:
    if isinstance(thing, dict):
        return [(key, part) for key, part in thing.items() if "/" not in str(key)]
    if isinstance(thing, list | tuple):
        return list(enumerate(thing))
    return list(getattr(thing, "__dict__", {}).items()) if is_the_model or hasattr(thing, "state_dict") else []
