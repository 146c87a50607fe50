"""The back end for a `CompiledEnv`. Each lane plays one episode, and every table has a column for each lane."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from es_controller.core.backend import Backend
from es_controller.core.environment import Conditions, Environment
from es_controller.errors import UsageError
from es_controller.kernels.generator import new_streams, seed_stream
from es_controller.kernels.jit import aligned_zeros, for_types_of, inlined, inlined_kernel
from es_controller.kernels.lanes import WIDTH, Lanes, load, lowest_bit, spread, store_doubles, where
from es_controller.kernels.machine_code import IN_LANES, call, call_in_lanes
from es_controller.kernels.translation import explain
from es_controller.support.boundary import refusing_mistakes
from es_controller.tasks.backends.comparison import random_outputs, trace_last_row
from es_controller.tasks.backends.drawn_constants import DrawnConstants
from es_controller.tasks.backends.plant_code import Layout, code_of, record_of
from es_controller.tasks.compiled_env import CompiledEnv
from es_controller.tasks.task import Task, time_limit_of

_CHECKED_STEPS = 1000
_START, _OBSERVE, _ADVANCE, _OBSERVE_IN_LANES, _ADVANCE_IN_LANES = range(5)
REWARD, RETURN = -2, -1  # rows of `numbers`


class World(NamedTuple):
    entries: np.ndarray  # addresses; on the scalar path the last two are 0
    constants: np.ndarray  # the bytes of one record
    is_a_choice: bool
    streams: np.ndarray
    generators: np.ndarray  # a row of addresses for each lane
    first_state: np.ndarray
    states: np.ndarray  # a row for each lane, for the scalar functions
    columns: np.ndarray  # the states, for the functions in lanes
    observations: np.ndarray  # room for them in their own type
    features: np.ndarray
    numbers: np.ndarray  # the action, the metrics, the reward and the return
    first_metrics: np.ndarray
    ended: np.ndarray
    own_numbers: np.ndarray  # of one lane
    own_floats: np.ndarray
    lane_at_work: np.ndarray  # one number


@inlined
def _call_for(world: World, entry: int, lane: int, first: np.ndarray) -> None:
    world.lane_at_work[0] = lane
    rng, state = world.generators[lane].ctypes.data, world.states[lane].ctypes.data
    call(
        world.entries[entry], (world.constants.ctypes.data, rng, state, first.ctypes.data, world.own_floats.ctypes.data)
    )


@inlined
def _call_for_all(world: World, entry: int, lanes: int, first: np.ndarray, second: np.ndarray) -> bool:
    constants, streams, states = world.constants.ctypes.data, world.streams.ctypes.data, world.columns.ctypes.data
    return call_in_lanes(
        world.entries[entry], (constants, streams, states, first.ctypes.data, second.ctypes.data), lanes
    )


@inlined_kernel
def start_lane(world: World, lane: int, seed: int, drawn: np.ndarray) -> None:
    seed_stream(world.streams, lane, seed, 0)
    size = len(world.first_state)
    for place in range(world.states.shape[1]):
        world.states[lane, place] = world.first_state[place] if place < size else drawn[place - size]
    _call_for(world, _START, lane, world.own_numbers)
    for place in range(len(world.columns)):
        world.columns[place, lane] = world.states[lane, place]
    for place in range(len(world.first_metrics)):
        world.numbers[place - len(world.first_metrics) + REWARD, lane] = world.first_metrics[place]
    world.numbers[RETURN, lane] = 0


@inlined_kernel
def observe_lanes(world: World, lanes: int) -> bool:
    """Fill `features` for the lanes whose bits are set. False if the functions in lanes have given up."""
    if world.entries[_OBSERVE_IN_LANES]:
        return _call_for_all(world, _OBSERVE_IN_LANES, lanes, world.observations, world.features)
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & lanes - 1
        _call_for(world, _OBSERVE, lane, world.observations)
        for place in range(len(world.features)):
            world.features[place, lane] = world.own_floats[place]
    return True


@inlined
def choices_in(outputs: np.ndarray) -> Lanes:
    best, choice = load(outputs, 0), spread(0.0)
    for unit in range(1, len(outputs)):
        value = load(outputs, unit * WIDTH)
        best, choice = where(value > best, value, best), where(value > best, unit, choice)
    return choice


@inlined_kernel
def advance_lanes(world: World, outputs: np.ndarray, lanes: int) -> bool:
    """Likewise, under a network's outputs."""
    numbers, own = world.numbers, world.own_numbers
    if world.is_a_choice:
        store_doubles(numbers, 0, choices_in(outputs))
    else:
        for unit in range(len(outputs)):
            store_doubles(numbers, unit * WIDTH, load(outputs, unit * WIDTH))
    if world.entries[_ADVANCE_IN_LANES]:
        return _call_for_all(world, _ADVANCE_IN_LANES, lanes, numbers, world.ended)
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & lanes - 1
        for place in range(len(own)):
            own[place] = numbers[place, lane]
        _call_for(world, _ADVANCE, lane, own)
        for place in range(len(own)):
            numbers[place, lane] = own[place]
        world.ended[lane] = world.own_floats[0]
    return True


def columns(rows: int, dtype: Any = np.float32) -> np.ndarray:
    return aligned_zeros(rows * WIDTH, dtype).reshape(rows, WIDTH)


class PlantAdapter(Environment):
    in_lanes = True

    def __init__(self, task: Task, aids: None = None, plant: type[CompiledEnv] | None = None) -> None:
        """`plant` is one of ours that takes the place of the task's environment."""
        self._plant = plant
        env, self.time_limit, self.drawn = self._look_at(task)
        self._env, self._code = env, code_of(env, constants := record_of(env.c), self.drawn.fields)
        code, layout, streams = self._code, self._code.layout, new_streams()
        self._typed: dict[Any, Any] = {}
        self.metric_names, self.episodes_at_once = layout.metrics, 1 if env.has_an_engine else WIDTH
        entries = list(map(code.address, ("start", "observe", "advance", "observe" + IN_LANES, "advance" + IN_LANES)))
        self.world = World(
            np.array(entries),
            constants.view(np.uint8),
            layout.first_choice is not None,
            streams,
            np.array([[streams[:, lane:].ctypes.data, *code.draws] for lane in range(WIDTH)]),
            env.first_state(),
            np.zeros((WIDTH, layout.memory)),
            columns(layout.memory * all(entries), np.float64),
            columns(layout.features, np.float64),
            columns(layout.features),
            columns(layout.exchanged, np.float64),
            env.first_metrics(),
            aligned_zeros(WIDTH),
            np.zeros(layout.exchanged),
            np.zeros(layout.features + 1, np.float32),
            np.zeros(1, np.int64),
        )

    def _look_at(self, task: Task) -> tuple[Any, int, DrawnConstants]:
        """The plant, its time limit, and what its episodes draw."""

        def plant_of(task: Task, made: Any = None) -> Any:
            if not self._plant:
                return (made or task.make()).unwrapped
            return self._plant(**{name: x for name, x in task.arguments.items() if name in self._plant.constants})

        plant = plant_of(task, env := task.make())
        return plant, time_limit_of(env), DrawnConstants(task, plant.c, lambda drawn: plant_of(drawn).c)

    @property
    def is_vectorised(self) -> bool:
        """As far as this process has seen."""
        return not self._code.has_left_the_lanes

    def take_the_scalar_path(self) -> None:
        """It gives the same bits, runs all that numba compiles, and raises for a mistake. Episodes must start anew."""
        self.world.entries[_OBSERVE_IN_LANES:] = 0
        self._code.has_left_the_lanes = True

    def change_to(self, task: Task) -> bool:
        """If only the values of its constants differ."""
        plant, time_limit, drawn = self._look_at(task)
        if type(plant) is not type(self._env) or plant.functions != self._env.functions:
            return False
        if is_alike := Layout.of(plant, constants := record_of(plant.c), drawn.fields) == self._code.layout:
            self._env.close()
            self._env, self.time_limit, self.drawn = plant, time_limit, drawn
            self.world.first_state[...] = plant.first_state()
            self.world.constants[...], self.world.first_metrics[...] = constants.view(np.uint8), plant.first_metrics()
        return is_alike

    def close(self) -> None:
        self._env.close()

    def with_its_line(self, error: Exception) -> Exception:
        return self._code.with_its_line(error, self._env.functions)

    def failed_row(self) -> int:
        return int(self.world.lane_at_work[0])

    # Step by step, for checks.

    def start(self, episodes: Sequence[Conditions]) -> None:
        self._so_far: list[tuple] = []
        for lane, episode in enumerate(episodes):
            self._do(start_lane, lane, episode.seed, self.drawn.table(np.array([episode.seed]))[0])

    def observe(self, observations: np.ndarray) -> None:
        self._do(observe_lanes, 2 ** len(observations) - 1)
        observations[...] = self.world.features.T[: len(observations)]

    def advance(self, actions: np.ndarray, results: np.ndarray) -> None:
        outputs, count = np.zeros((actions.shape[1], WIDTH), np.float32), len(actions)
        outputs[:, :count] = actions.T
        self._do(advance_lanes, outputs, 2**count - 1)
        results["reward"], results["ended"] = self.world.numbers[REWARD, :count], self.world.ended[:count]

    def _do(self, function: Any, *arguments: Any) -> None:
        if function not in self._typed:
            self._typed[function] = for_types_of(function, (self.world, *arguments))
        self._so_far.append((function, arguments))
        try:
            if self._typed[function](self.world, *arguments) is False:
                self.take_the_scalar_path()
                for earlier, its_arguments in self._so_far:
                    self._typed[earlier](self.world, *its_arguments)
        except Exception as error:
            raise self.with_its_line(error) from None


def check_users_plant(backend: Backend, task: Task) -> None:
    """Its Gymnasium form runs the same code, so what can go wrong is a mistake, and is refused."""
    with refusing_mistakes(f"The compiled code of {task.label}"):
        env = task.make().unwrapped
        try:
            plant = PlantAdapter(task)
        except Exception as error:
            raise UsageError(
                f"numba cannot compile {task.label}: {explain(error)}. "
                "To run it as plain Python, far slower, add --simulator gymnasium."
            ) from None
        if plant.episodes_at_once == 1:  # an engine has been tried where a crash does no harm
            return
        outputs = random_outputs(env.action_space, _CHECKED_STEPS)
        first, second = (trace_last_row(plant, env.observation_space, outputs) for _ in range(2))
    if not np.array_equal(first, second, equal_nan=True):
        raise UsageError(f"{task.label} does not repeat an episode. Draw all random numbers from `rng`.")


def describe_path(backend: Backend, task: Task) -> str:
    plant: Any = backend.build(task, None)
    if plant.episodes_at_once == 1:
        return "one episode at a time"
    return "in vector lanes" if plant.is_vectorised else "on the scalar path"
