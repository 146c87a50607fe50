"""Where each episode gets its environment, so that nothing passes from one to the next."""

import copy
import ctypes
import os
import random
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from es_controller.support.boundary import keeping_signal_handlers

_TwisterState = ctypes.c_char * (4 * 625)  # of a Mersenne Twister: its 624 words, and its place among them


def seed_global_generators(seed: int) -> None:
    """For environments and models that draw from those."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    _seed_torch(seed)


def _seed_torch(seed: int) -> None:
    if (torch := sys.modules.get("torch")) and (generator := getattr(torch, "default_generator", None)):
        generator.manual_seed(seed)


class Reseeder:
    """`seed_global_generators` for many calls in a row with one seed, of which few draw anything.

    Seeding takes as long as twenty trivial calls, and so does asking for the state. So it looks at their memory.
    """

    def __init__(self) -> None:
        self._twister: Any = np.random.mtrand.get_bit_generator()
        pythons: Any = random.random
        addresses = id(pythons.__self__) + object.__basicsize__, self._twister.ctypes.state_address
        self._pythons, self._numpys = map(_TwisterState.from_address, addresses)
        self._seeded: tuple[int, bytes, bytes] | None = None

    def __call__(self, seed: int) -> None:
        if np.random.mtrand.get_bit_generator() is not self._twister or type(self._twister) is not np.random.MT19937:
            return seed_global_generators(seed)
        if (seed, self._pythons.raw, self._numpys.raw) == self._seeded:
            return _seed_torch(seed)
        seed_global_generators(seed)
        self._seeded = seed, self._pythons.raw, self._numpys.raw


def _state_of_global_generators() -> str:
    torch = getattr(sys.modules.get("torch"), "default_generator", None)
    numpys: Any = np.random.get_state()
    return repr((random.getstate(), numpys[1].tobytes(), numpys[2:], torch and torch.get_state().numpy().tobytes()))


def copy_of(env: Any) -> Any:
    """Attribute by attribute, as Gymnasium's `EzPickle` would call the constructor again."""
    core = env.unwrapped
    copies = {id(core): (twin := object.__new__(type(core)))}
    vars(twin).update(copy.deepcopy(vars(core), copies))
    return copy.deepcopy(env, copies)


class Supply:
    """It makes a new environment each time, or copies one that has never played, or with `reuse` gives the same."""

    def __init__(self, make: Callable[[], Any], reuse: bool, copies: bool, seeds_globals: bool) -> None:
        self._make, self._reuse, self._keeps_one = make, reuse, reuse or copies
        self._seed = seed_global_generators if seeds_globals else lambda seed: None
        self._constructor_draws: bool | None = None if seeds_globals else False
        self._folder = os.getcwd()
        self._open: Any = None

    def take(self, seed: int) -> Any:
        """The global generators then follow the seed, even if the constructor has seeded them itself."""
        if not self._keeps_one or self._open is None:
            self.close()
            self._seed(seed)
            before = self._constructor_draws is None and _state_of_global_generators()
            with keeping_signal_handlers():
                self._open = self._make()
            if before:
                self._constructor_draws = _state_of_global_generators() != before
        env = copy_of(self._open) if self._keeps_one and not self._reuse else self._open
        if self._keeps_one or self._constructor_draws:
            self._seed(seed)
        return env

    def give_back(self, outermost: Any = None) -> None:
        """`outermost` is a wrapper around what was taken. A copy is not closed, as it may share a file."""
        if not self._keeps_one:
            self._open = self._open if outermost is None else outermost
            self.close()

    def close(self) -> None:
        """The next environment begins in the same folder as this one did, wherever this one went."""
        env, self._open = self._open, None
        if env is not None:
            env.close()
            os.chdir(self._folder)
