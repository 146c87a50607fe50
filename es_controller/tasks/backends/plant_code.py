"""The three functions of a `CompiledEnv` as machine code, with their sizes as constants."""

import contextlib
import math
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from gymnasium.spaces import Discrete

from es_controller.kernels import generator, program
from es_controller.kernels.generator import generator_at
from es_controller.kernels.jit import folder_for
from es_controller.kernels.machine_code import IN_LANES, Compiled, MachineCode
from es_controller.kernels.translation import compiled, fingerprint
from es_controller.kernels.users_pipeline import MOST_LINES, PLACE, mark_of
from es_controller.tasks.compiled_env import CompiledEnv

_MOST_IN_LANES = 4096  # numbers in the state; more would crowd each other out of the processor's cache
Functions = tuple[Any, Any, Any]  # start, observe and advance
# The functions are held too, as a fingerprint may contain the identity of an object that they use.
_known: dict[tuple[str, "Layout"], tuple[Functions, "PlantCode | Exception"]] = {}


class Layout(NamedTuple):
    state_size: int
    constants: np.dtype
    observation_shape: tuple[int, ...]
    observation_type: np.dtype
    action_shape: tuple[int, ...]
    first_choice: int | None  # of Discrete actions

    @classmethod
    def of(cls, env: CompiledEnv, constants: np.ndarray) -> "Layout":
        observations, actions = env.observation_space, env.action_space
        first_choice = int(actions.start) if isinstance(actions, Discrete) else None
        shapes = [tuple(map(int, space.shape or ())) for space in (observations, actions)]
        return cls(
            int(env.state_size), constants.dtype, shapes[0], np.dtype(observations.dtype), shapes[1], first_choice
        )

    @property
    def features(self) -> int:
        return math.prod(self.observation_shape)

    @property
    def actions(self) -> int:
        """How many numbers it takes. A choice is one, which counts from 0."""
        return math.prod(self.action_shape)


def record_of(constants: Any) -> np.ndarray:
    values = {name: np.asarray(value) for name, value in constants._asdict().items()} or {"none": np.array(0)}
    fields = np.dtype([(name, value.dtype, value.shape) for name, value in values.items()], align=True)
    return np.array([tuple(values.values())], fields)


def _entries(functions: list[Any], layout: Layout) -> dict[str, Any]:
    """`advance` gets the action's numbers, and after them leaves the reward and adds it to the return."""
    users_start, users_observe, users_advance = functions
    size, constants, observation_shape, observation_type, action_shape, first_choice = layout
    features, actions, carray = layout.features, layout.actions, numba.carray
    offset = first_choice or 0

    def start(c: Any, rng: Any, state: Any, _first: Any, _second: Any) -> None:
        users_start(carray(state, size, np.float64), carray(c, 1, constants)[0], generator_at(rng))

    def observe(c: Any, _rng: Any, state: Any, observation: Any, as_floats: Any) -> None:
        flat, floats = carray(observation, features, observation_type), carray(as_floats, features, np.float32)
        for place in range(features):
            flat[place] = 0
        shaped = carray(observation, observation_shape, observation_type)
        users_observe(carray(state, size, np.float64), carray(c, 1, constants)[0], shaped)
        for place in range(features):
            floats[place] = flat[place]

    def advance(c: Any, rng: Any, state: Any, exchange: Any, has_ended: Any) -> None:
        numbers = carray(exchange, actions + 2, np.float64)
        action = action_at(exchange)
        reward, terminated = users_advance(
            carray(state, size, np.float64), carray(c, 1, constants)[0], action, generator_at(rng)
        )
        numbers[actions] = reward
        numbers[actions + 1] += numbers[actions]
        carray(has_ended, 1, np.float32)[0] = 1.0 if terminated else 0.0

    def as_array(exchange: Any) -> Any:
        return carray(exchange, action_shape, np.float64)

    def as_choice(exchange: Any) -> Any:
        return np.int64(np.int32(carray(exchange, 1, np.float64)[0])) + offset

    action_at = numba.njit(inline="always")(as_array if first_choice is None else as_choice)
    return {"start": start, "observe": observe, "advance": advance}


class PlantCode:
    def __init__(self, functions: Functions, layout: Layout, file: Path | None) -> None:
        self._functions, self.layout = functions, layout
        self._code = code = MachineCode(file, self._compile)
        self.start, self.observe, self.advance = map(code.address, ("start", "observe", "advance"))
        self.in_lanes = code.address("observe" + IN_LANES), code.address("advance" + IN_LANES)
        self.draws = [code.address(name) for name in generator.FUNCTIONS]
        self.has_left_the_lanes = not all(self.in_lanes)  # also if some episode has had to

    def _compile(self) -> Compiled:
        done: dict[Any, Any] = {}
        entries = _entries([compiled(each, done) for each in self._functions], self.layout)
        self._in_use = done  # the machine code may hold the addresses of their large arrays
        return program.compile_program(entries, ["observe", "advance"] * (self.layout.state_size <= _MOST_IN_LANES))

    def with_its_line(self, error: Exception, env: CompiledEnv) -> Exception:
        """Of what the code has just raised. Its traceback then ends in the user's file."""
        done: dict[Any, Any] = {}
        for each in (env.start, env.observe, env.advance):
            compiled(each, done)
        place = self._code.word(PLACE).value if self._code.address(PLACE) else 0
        for code in (each.py_func.__code__ for each in done.values() if hasattr(each, "py_func")):
            if 0 <= (line := place - mark_of(code)) < MOST_LINES:
                stand_in = compile("\n" * (code.co_firstlineno + line - 1) + "raise error", code.co_filename, "exec")
                with contextlib.suppress(Exception):
                    exec(stand_in.replace(co_name=code.co_name), {"error": error.with_traceback(None)})
                break
        return error


def code_of(env: CompiledEnv, constants: np.ndarray) -> PlantCode:
    """Raises what numba does if it refuses the functions."""
    functions, layout = (env.start, env.observe, env.advance), Layout.of(env, constants)
    digest, is_complete = fingerprint(functions)
    if (digest, layout) not in _known:
        name = fingerprint([digest, repr(layout), numba.__version__, sys.version])[0]
        file = folder_for(__file__) / f"plant-{name}.code" if is_complete else None
        try:
            _known[digest, layout] = functions, PlantCode(functions, layout, file)
        except Exception as refusal:
            _known[digest, layout] = functions, refusal
    if isinstance(code := _known[digest, layout][1], Exception):
        raise code.with_traceback(None)
    return code
