"""The functions of a `CompiledEnv` as machine code, with their sizes as constants."""

import math
from typing import Any, NamedTuple

import numba
import numpy as np
from gymnasium.spaces import Discrete

from es_controller.kernels.generator import generator_at
from es_controller.kernels.machine_code import after
from es_controller.kernels.users_code import MOST_IN_LANES, UsersCode, users_code
from es_controller.tasks.compiled_env import CompiledEnv, tuple_of

_NONE_DRAWN = np.dtype([])


class Layout(NamedTuple):
    state_size: int
    constants: np.dtype
    observation_shape: tuple[int, ...]
    observation_type: np.dtype
    action_shape: tuple[int, ...]
    first_choice: int | None  # of Discrete actions
    metrics: tuple[str, ...]
    drawn: np.dtype  # the constants of which each episode has its own

    @classmethod
    def of(cls, env: CompiledEnv, constants: np.ndarray, drawn: np.dtype = _NONE_DRAWN) -> "Layout":
        observations, actions = env.observation_space, env.action_space
        first_choice = int(actions.start) if isinstance(actions, Discrete) else None
        shapes = [tuple(map(int, space.shape or ())) for space in (observations, actions)]
        spaces = shapes[0], np.dtype(observations.dtype), shapes[1], first_choice
        return cls(env.flat_size, constants.dtype, *spaces, tuple(env.metrics), drawn)

    @property
    def memory(self) -> int:
        """The floats that an episode keeps: its state, and then its drawn constants."""
        return self.state_size + self.drawn.itemsize // 8

    @property
    def features(self) -> int:
        return math.prod(self.observation_shape)

    @property
    def actions(self) -> int:
        """How many numbers it takes. A choice is one, which counts from 0."""
        return math.prod(self.action_shape)

    @property
    def exchanged(self) -> int:
        return self.actions + len(self.metrics) + 2


def record_of(constants: Any) -> np.ndarray:
    values = {name: np.asarray(value) for name, value in constants._asdict().items()} or {"none": np.array(0)}
    fields = np.dtype([(name, value.dtype, value.shape) for name, value in values.items()], align=True)
    return np.array([tuple(values.values())], fields)


def _reader_of_constants(layout: Layout) -> Any:
    """From the addresses of the constants and of the state, it gives `c`."""
    source, names = "carray(shared, 1, constants)[0]", layout.constants.names or ()
    if drawn := layout.drawn.names:  # in a tuple, the others stay single numbers that all lanes share
        own = "carray(after(state, state_size), 1, drawn)[0]"
        source = f"Constants({', '.join(f'{own if name in drawn else source}.{name}' for name in names)})"
    scope = {"carray": numba.carray, "after": after, "Constants": tuple_of(*names), **layout._asdict()}
    return numba.njit(inline="always")(eval(f"lambda shared, state: {source}", scope))


def _entries(functions: list[Any], layout: Layout) -> dict[str, Any]:
    """`advance` exchanges these numbers: the action, the metrics, the reward, and the return to which it adds that."""
    users_start, users_observe, users_advance, users_measure = functions
    size, _, observation_shape, observation_type, action_shape, first_choice, metrics, _ = layout
    constants_at = _reader_of_constants(layout)
    features, actions, carray = layout.features, layout.actions, numba.carray
    offset, last, has_metrics = first_choice or 0, actions + len(metrics), bool(metrics)
    measured = np.dtype([(name, np.float64) for name in metrics or ["none"]])

    def start(c: Any, rng: Any, state: Any, _first: Any, _second: Any) -> None:
        users_start(carray(state, size, np.float64), constants_at(c, state), generator_at(rng))

    def observe(c: Any, _rng: Any, state: Any, observation: Any, as_floats: Any) -> None:
        flat, floats = carray(observation, features, observation_type), carray(as_floats, features, np.float32)
        for place in range(features):
            flat[place] = 0
        shaped = carray(observation, observation_shape, observation_type)
        users_observe(carray(state, size, np.float64), constants_at(c, state), shaped)
        for place in range(features):
            floats[place] = flat[place]

    def advance(c: Any, rng: Any, state: Any, exchange: Any, has_ended: Any) -> None:
        numbers = carray(exchange, last + 2, np.float64)
        action = action_at(exchange)
        reward, terminated = users_advance(
            carray(state, size, np.float64), constants_at(c, state), action, generator_at(rng)
        )
        if has_metrics:
            m = carray(after(exchange, actions), 1, measured)[0]
            users_measure(carray(state, size, np.float64), constants_at(c, state), action, m)
        numbers[last] = reward
        numbers[last + 1] += numbers[last]
        carray(has_ended, 1, np.float32)[0] = 1.0 if terminated else 0.0

    def as_array(exchange: Any) -> Any:
        return carray(exchange, action_shape, np.float64)

    def as_choice(exchange: Any) -> Any:
        return np.int64(np.int32(carray(exchange, 1, np.float64)[0])) + offset

    action_at = numba.njit(inline="always")(as_array if first_choice is None else as_choice)
    return {"start": start, "observe": observe, "advance": advance}


def code_of(env: CompiledEnv, constants: np.ndarray, drawn: np.dtype = _NONE_DRAWN) -> UsersCode:
    layout = Layout.of(env, constants, drawn)
    in_lanes = layout.memory <= MOST_IN_LANES and not env.has_an_engine
    return users_code(env.functions, _entries, layout, ["observe", "advance"] * in_lanes)
