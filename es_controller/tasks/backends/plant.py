"""The back end for a `CompiledEnv`, whose functions are compiled into the episode loop."""

import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Discrete

from es_controller.core.backend import Backend
from es_controller.core.environment import STEP_RESULT, Conditions, Environment
from es_controller.errors import UsageError
from es_controller.kernels.generator import SharedGenerator, generator_at
from es_controller.kernels.jit import for_types_of, inlined, kernel, load_the_compiler
from es_controller.kernels.lanes import WIDTH
from es_controller.kernels.translation import compiled, explain, fingerprint
from es_controller.support.boundary import refusing_mistakes
from es_controller.tasks.backends.comparison import random_outputs, trace_last_row
from es_controller.tasks.compiled_env import CompiledEnv
from es_controller.tasks.task import Task, time_limit_of

_CHECKED_STEPS = 1000
_IN_ORDER = np.arange(WIDTH)


class World(NamedTuple):
    places: np.ndarray  # for each row, its place among the states and generators
    states: np.ndarray
    constants: np.ndarray  # one record
    observation: np.ndarray
    action: np.ndarray  # for Discrete actions: the number of the first
    generators: np.ndarray
    row_at_work: np.ndarray  # one number


@inlined
def _as_choice(outputs: np.ndarray, row: int, first: np.ndarray) -> int:
    choice = 0
    for action in range(1, outputs.shape[1]):
        choice = action if outputs[row, action] > outputs[row, choice] else choice
    return choice + first[0]


@inlined
def _as_array(outputs: np.ndarray, row: int, action: np.ndarray) -> np.ndarray:
    for place in range(outputs.shape[1]):
        action.flat[place] = outputs[row, place]
    return action


def _fill(module: Any) -> None:
    """The kernels reach the user's functions through the module, whose name is all that numba's cache sees of them."""

    def start(state: np.ndarray, constants: np.ndarray, generator: np.ndarray) -> None:
        for place in range(len(state)):
            state[place] = 0
        module.users_start(state, constants[0], generator_at(generator))

    def observe(world: World, features: np.ndarray) -> None:
        for row in range(len(features)):
            world.row_at_work[0] = row
            for place in range(features.shape[1]):
                world.observation.flat[place] = 0
            module.users_observe(world.states[world.places[row]], world.constants[0], world.observation)
            for place in range(features.shape[1]):
                features[row, place] = world.observation.flat[place]

    def advance(world: World, outputs: np.ndarray, results: np.ndarray) -> None:
        for row in range(len(outputs)):
            world.row_at_work[0], place = row, world.places[row]
            action, rng = module.action_from(outputs, row, world.action), generator_at(world.generators[place])
            reward, terminated = module.users_advance(world.states[place], world.constants[0], action, rng)
            results[row].reward, results[row].ended = reward, bool(terminated)

    def observe_one(state: np.ndarray, constants: np.ndarray, observation: np.ndarray) -> None:
        module.users_observe(state, constants[0], observation)

    def advance_one(state: np.ndarray, constants: np.ndarray, action: Any, generator: np.ndarray) -> tuple[Any, bool]:
        reward, terminated = module.users_advance(state, constants[0], action, generator_at(generator))
        return np.float64(reward), bool(terminated)

    for function in (start, observe, advance, observe_one, advance_one):
        function.__qualname__ = f"{function.__name__}_{module.__name__}"  # numba names its cache file after this
        setattr(module, function.__name__, kernel(function, forceinline=True, also_uses=[module]))


def _kernels_for(env: CompiledEnv) -> ModuleType:
    functions, is_discrete = (env.start, env.observe, env.advance), isinstance(env.action_space, Discrete)
    digest, is_complete = fingerprint([*functions, is_discrete])
    name = f"es_plant_{digest}"
    if name not in sys.modules:
        module: Any = ModuleType(name)
        module.__file__, module.may_be_kept, module.is_refused = __file__, is_complete, False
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


class CompiledFunctions:
    """For the Gymnasium form: the very code of the episode loop, under the signatures of the user's functions."""

    def __init__(self, kernels: ModuleType) -> None:
        self._kernels = kernels
        self._c = self._rng = None

    @classmethod
    def of(cls, env: CompiledEnv) -> "CompiledFunctions | None":
        """None if numba refuses the code."""
        kernels: Any = _kernels_for(env)
        functions, observations, actions = cls(kernels), env.observation_space, env.action_space
        if not (kernels.is_refused or kernels.advance_one.signatures):
            load_the_compiler()
            state, constants, generator = np.zeros(1), _record_of(env.c), SharedGenerator().addresses
            action = 0 if isinstance(actions, Discrete) else np.zeros(actions.shape or ())
            observation = np.zeros(observations.shape or (), observations.dtype)
            try:
                for_types_of(kernels.start, (state, constants, generator))
                for_types_of(kernels.observe_one, (state, constants, observation))
                for_types_of(kernels.advance_one, (state, constants, action, generator))
            except Exception:
                kernels.is_refused = True
        return None if kernels.is_refused else functions

    def start(self, state: np.ndarray, c: Any, rng: Any) -> None:
        self._kernels.start(state, self._constants(c), self._generator(rng))

    def observe(self, state: np.ndarray, c: Any, observation: np.ndarray) -> None:
        self._kernels.observe_one(state, self._constants(c), observation)

    def advance(self, state: np.ndarray, c: Any, action: Any, rng: Any) -> tuple[float, bool]:
        return self._kernels.advance_one(state, self._constants(c), action, self._generator(rng))

    def _constants(self, c: Any) -> np.ndarray:
        if c is not self._c:
            self._c, self._record = c, _record_of(c)
        return self._record

    def _generator(self, rng: Any) -> np.ndarray:
        if rng is not self._rng:
            self._rng, self._shared = rng, SharedGenerator(rng.bit_generator)
        return self._shared.addresses


class PlantAdapter(Environment):
    """The user's functions see one episode at a time. The episodes share the network's vector instructions."""

    episodes_at_once, needs_exact_actions = WIDTH, True

    kernels: ModuleType

    def __init__(self, task: Task, aids: None = None, plant: type[CompiledEnv] | None = None) -> None:
        """`plant` is one of ours that takes the place of the task's environment."""
        env: Any = task.make()
        self.time_limit = time_limit_of(env)
        if plant:
            env = plant(**{name: value for name, value in task.arguments.items() if name in plant.constants})
        else:
            env = env.unwrapped
            load_the_compiler()  # stored code that uses more of numba than ours does may need its symbols
        self.kernels = _kernels_for(env)
        self._generators = [SharedGenerator() for _ in range(WIDTH)]
        observations, actions = env.observation_space, env.action_space
        action = np.array([actions.start], np.int64) if isinstance(actions, Discrete) else np.zeros(actions.shape or ())
        observation = np.zeros(observations.shape or (), observations.dtype)
        states, constants = np.zeros((WIDTH, env.state_size)), _record_of(env.c)
        addresses = np.array([each.addresses for each in self._generators])
        self.world = World(np.arange(WIDTH), states, constants, observation, action, addresses, np.zeros(1, np.int64))
        self._to_start = [(states[row], constants, addresses[row]) for row in range(WIDTH)]
        self._start: Any = None

    def compile(self) -> None:
        """Apart from running, so that numba's refusal is not confused with a failure in an episode."""
        rows = np.zeros((1, 1), np.float32)
        for_types_of(self.kernels.start, self._to_start[0])
        for_types_of(self.kernels.observe, (self.world, rows))
        for_types_of(self.kernels.advance, (self.world, rows, np.zeros(1, STEP_RESULT)))

    def start(self, episodes: Sequence[Conditions]) -> None:
        self._start = self._start or for_types_of(self.kernels.start, self._to_start[0])
        self.world.places[:], row_at_work = _IN_ORDER, self.world.row_at_work
        for row, episode in enumerate(episodes):
            row_at_work[0] = row
            self._generators[row].seed(episode.seed)
            self._start(*self._to_start[row])

    def keep(self, rows: np.ndarray) -> None:
        self.world.places[: len(rows)] = self.world.places.take(rows)
        self.world.row_at_work[0] = 0

    def failed_row(self) -> int:
        return int(self.world.row_at_work[0])


def check_users_plant(backend: Backend, task: Task) -> None:
    """Its Gymnasium form runs the same code, so what can go wrong is a mistake, and is refused."""
    with refusing_mistakes(f"The compiled code of {task.label}"):
        env, plant = task.make(), PlantAdapter(task)
        try:
            plant.compile()
        except Exception as error:
            raise UsageError(
                f"numba cannot compile {task.label}: {explain(error)}. "
                "To run it as plain Python, far slower, add --simulator gymnasium."
            ) from None
        outputs = random_outputs(env.action_space, _CHECKED_STEPS)
        first, second = (trace_last_row(plant, env.observation_space, outputs) for _ in range(2))
    if not np.array_equal(first, second, equal_nan=True):
        raise UsageError(f"{task.label} does not repeat an episode. Draw all random numbers from `rng`.")
