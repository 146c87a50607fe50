"""A `CompiledEnv` behind the interface that the compiled episode loop takes."""

import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Discrete

from es_controller.core.compiled_env import CompiledEnv
from es_controller.core.environment import STEP_RESULT, CompiledEnvironment, EpisodeStart
from es_controller.core.jit import for_types_of, inlined, inlined_kernel, load_the_compiler
from es_controller.core.lanes import WIDTH
from es_controller.envs.compiled.generator import SharedGenerator, generator_at
from es_controller.envs.compiled.translation import compiled, fingerprint


class World(NamedTuple):
    slots: np.ndarray  # for each lane, its row of the states and generators
    states: np.ndarray
    constants: np.ndarray  # one record
    observation: np.ndarray
    action: np.ndarray  # for Discrete actions: the number of the first
    generators: np.ndarray
    lane_at_work: np.ndarray  # one number


@inlined
def _as_choice(outputs: np.ndarray, lane: int, first: np.ndarray) -> int:
    choice = 0
    for action in range(1, outputs.shape[1]):
        choice = action if outputs[lane, action] > outputs[lane, choice] else choice
    return choice + first[0]


@inlined
def _as_array(outputs: np.ndarray, lane: int, action: np.ndarray) -> np.ndarray:
    for place in range(outputs.shape[1]):
        action.flat[place] = outputs[lane, place]
    return action


def _fill(module: Any) -> None:
    """The kernels reach the user's functions through the module, whose name is all that numba's cache sees of them."""

    def start(state: np.ndarray, constants: np.ndarray, generator: np.ndarray) -> None:
        for place in range(len(state)):
            state[place] = 0
        module.users_start(state, constants[0], generator_at(generator))

    def observe(world: World, features: np.ndarray) -> None:
        for lane in range(len(features)):
            world.lane_at_work[0] = lane
            for place in range(features.shape[1]):
                world.observation.flat[place] = 0
            module.users_observe(world.states[world.slots[lane]], world.constants[0], world.observation)
            for place in range(features.shape[1]):
                features[lane, place] = world.observation.flat[place]

    def advance(world: World, outputs: np.ndarray, results: np.ndarray) -> None:
        for lane in range(len(outputs)):
            world.lane_at_work[0], slot = lane, world.slots[lane]
            action, rng = module.action_from(outputs, lane, world.action), generator_at(world.generators[slot])
            reward, terminated = module.users_advance(world.states[slot], world.constants[0], action, rng)
            results[lane].reward, results[lane].ended = reward, bool(terminated)

    for function in (start, observe, advance):
        function.__qualname__ = f"{function.__name__}_{module.__name__}"  # numba names its cache file after this
        setattr(module, function.__name__, inlined_kernel(function))


def _kernels_for(env: CompiledEnv) -> ModuleType:
    functions, is_discrete = (env.start, env.observe, env.advance), isinstance(env.action_space, Discrete)
    name = f"es_plant_{fingerprint([*functions, is_discrete])}"
    if name not in sys.modules:
        module: Any = ModuleType(name)
        done: dict[Any, Any] = {}
        module.users_start, module.users_observe, module.users_advance = (compiled(each, done) for each in functions)
        module.action_from = _as_choice if is_discrete else _as_array
        _fill(module)
        sys.modules[name] = module
    return sys.modules[name]


def _record_of(constants: Any) -> np.ndarray:
    values = {name: np.asarray(value) for name, value in constants._asdict().items()} or {"none": np.array(0)}
    fields = np.dtype([(name, value.dtype, value.shape) for name, value in values.items()], align=True)
    return np.array([tuple(values.values())], fields)


class PlantLanes(CompiledEnvironment):
    """The user's functions see one episode at a time. The lanes share the network's vector instructions."""

    lanes, exact_network = WIDTH, True

    def __init__(self, env: CompiledEnv, step_limit: int | None, is_the_users: bool) -> None:
        if is_the_users:
            load_the_compiler()  # stored code that uses more of numba than ours does may need its symbols
        self.kernels, self.step_limit = _kernels_for(env), step_limit
        self._generators = [SharedGenerator() for _ in range(WIDTH)]
        observations, actions = env.observation_space, env.action_space
        action = np.array([actions.start], np.int64) if isinstance(actions, Discrete) else np.zeros(actions.shape or ())
        observation = np.zeros(observations.shape or (), observations.dtype)
        states, constants = np.zeros((WIDTH, env.state_size)), _record_of(env.c)
        addresses = np.array([each.addresses for each in self._generators])
        self.world = World(np.arange(WIDTH), states, constants, observation, action, addresses, np.zeros(1, np.int64))
        self._to_start = [(states[slot], constants, addresses[slot]) for slot in range(WIDTH)]
        self._start: Any = None

    def compile(self) -> None:
        """Apart from running, so that numba's refusal is not confused with a failure in an episode."""
        rows = np.zeros((1, 1), np.float32)
        for_types_of(self.kernels.start, self._to_start[0])
        for_types_of(self.kernels.observe, (self.world, rows))
        for_types_of(self.kernels.advance, (self.world, rows, np.zeros(1, STEP_RESULT)))

    def start(self, episodes: Sequence[EpisodeStart]) -> None:
        self._start = self._start or for_types_of(self.kernels.start, self._to_start[0])
        for lane, episode in enumerate(episodes):
            self.world.slots[lane] = self.world.lane_at_work[0] = lane
            self._generators[lane].seed(episode.seed)
            self._start(*self._to_start[lane])

    def keep(self, lanes: np.ndarray) -> None:
        self.world.slots[: len(lanes)] = self.world.slots[lanes]
        self.world.lane_at_work[0] = 0

    def failed_lane(self) -> int:
        return int(self.world.lane_at_work[0])
