"""What the engine's environments share: episodes in blocks of sixteen lanes, and their rows for the episode loop."""

import abc
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import gymnasium
import numpy as np

from es_controller.core.backend import SimulatorAids
from es_controller.core.environment import NEVER, STEP_RESULT, Conditions, Environment
from es_controller.kernels.jit import aligned_zeros, inlined, kernel
from es_controller.kernels.lanes import WIDTH, Lanes, gather
from es_controller.kernels.views import View, lane_fields, lane_rows
from es_controller.zoo.rigid_bodies.ground import Grounds
from es_controller.zoo.rigid_bodies.machine import BODY, Machine, Passes, bodies_at_the_start, new_engine


class Course(NamedTuple):
    """All that a seed decides."""

    cells: np.ndarray  # of the ground
    draws: np.ndarray  # a table of random numbers, whose meaning is the task's


class World(NamedTuple):
    engine: np.ndarray
    blocks: np.ndarray
    grounds: Grounds
    draws: np.ndarray  # by course, row and column
    steps: np.ndarray  # one number: all episodes start together


def block_layout(machine: Machine, features: int, outputs: int, *own: tuple[str, Any]) -> np.dtype:
    """The state of sixteen episodes. A task's step reads `outputs`, and fills `seen` and the three results."""
    return np.dtype(
        [
            ("bodies", BODY, len(machine.parts)),
            *lane_fields("first_cell", "first_draw", "slow_seconds", "reward", "ended", "progressed"),
            lane_rows("seen", features),
            lane_rows("outputs", outputs),
            *own,
        ]
    )


@inlined
def drawn(draws: np.ndarray, block: View, row: int, column: int) -> Lanes:
    """After the last row, the table begins again."""
    return gather(draws, row % draws.shape[1] * draws.shape[2] + column, block.first_draw)


@kernel
def observe(world: World, features: np.ndarray) -> None:
    for lane in range(len(features)):
        seen = world.blocks[lane // WIDTH].seen
        for feature in range(len(seen)):
            features[lane, feature] = seen[feature, lane % WIDTH]


@inlined
def take_outputs(world: World, outputs: np.ndarray) -> None:
    """Spare lanes copy the last episode, as then they never cause work of their own."""
    for lane in range(len(world.blocks) * WIDTH):
        taken = world.blocks[lane // WIDTH].outputs
        for output in range(outputs.shape[1]):
            taken[output, lane % WIDTH] = outputs[min(lane, len(outputs) - 1), output]


@inlined
def give_results(world: World, results: np.ndarray) -> None:
    for lane in range(len(results)):
        block, result, place = world.blocks[lane // WIDTH], results[lane], lane % WIDTH
        result.reward, result.ended = block.reward[place], block.ended[place] > 0
        result.progressed = block.progressed[place] > 0
    world.steps[0] += 1


@kernel
def _move_lanes(rows: np.ndarray, sources: np.ndarray) -> None:
    """Each source is the lane itself or a later one. Spare lanes become copies of the last."""
    for lane in range(len(rows) * WIDTH):
        source = sources[lane] if lane < len(sources) else len(sources) - 1
        if source != lane and lane // WIDTH <= (len(sources) - 1) // WIDTH:
            for row in range(rows.shape[1]):
                rows[lane // WIDTH, row, lane % WIDTH] = rows[source // WIDTH, row, source % WIDTH]


class MachineSimulator(Environment):
    """Its kernels' first step is part of the start, as in Gymnasium: it has no action, and pays nothing."""

    episodes_at_once = 4 * WIDTH  # as episodes end, the rest move up to fill whole blocks
    machine: Machine
    spacing: float  # of the ground's heights

    def __init__(self, layout: np.dtype, gravity: float, passes: Passes) -> None:
        self._engine, self._blocks = new_engine(self.machine, gravity, passes), aligned_zeros(4, layout)
        self.fresh_block = np.zeros((), layout)
        self.fresh_block["bodies"] = bodies_at_the_start(self.machine)
        self._by_lane = self._blocks.view(np.float32).reshape(len(self._blocks), -1, WIDTH)
        self._course_of: Callable[[int], Course] = functools.lru_cache(256)(self._seeded_course)

    @classmethod
    def for_task(cls, task: Any, aids: SimulatorAids | None) -> Self:
        """With the arguments that Gymnasium's environment would get."""
        spec = gymnasium.spec(task.id)
        arguments: dict[str, Any] = spec.kwargs | dict(task.arguments) | ({"aids": aids} if aids else {})
        simulator = cls(**arguments)
        simulator.time_limit = spec.max_episode_steps or NEVER
        return simulator

    @abc.abstractmethod
    def course(self, rng: np.random.Generator) -> Course: ...

    def start(self, episodes: Sequence[Conditions]) -> None:
        seeds = [episode.seed for episode in episodes]
        numbers = {seed: number for number, seed in enumerate(dict.fromkeys(seeds))}
        self.start_on([self._course_of(seed) for seed in numbers], [numbers[seed] for seed in seeds])

    def start_on(self, courses: Sequence[Course], chosen: Sequence[int]) -> None:
        """`chosen` has the number of each lane's course."""
        blocks = self._blocks[: _blocks_for(len(chosen))]
        self._by_lane[: len(blocks)] = self.fresh_block.reshape(1).view(np.float32).reshape(-1, WIDTH)
        cells, draws = (np.array(tables, np.float32) for tables in zip(*courses, strict=True))
        columns, layers = cells.shape[1:3]
        numbers = np.array([*chosen, *[chosen[-1]] * (-len(chosen) % WIDTH)]).reshape(-1, WIDTH)
        blocks["first_cell"], blocks["first_draw"] = numbers * columns * layers, numbers * draws[0].size
        grounds = Grounds(cells.ravel(), self.spacing, columns, layers)
        self.world = World(self._engine, blocks, grounds, draws, np.zeros(1, np.int64))
        self.advance(np.zeros((1, blocks["outputs"].shape[1]), np.float32), np.zeros(0, STEP_RESULT))

    def keep(self, rows: np.ndarray) -> None:
        _move_lanes(self._by_lane, rows)
        if (needed := _blocks_for(len(rows))) < len(self.world.blocks):
            self.world = self.world._replace(blocks=self._blocks[:needed])

    def value(self, name: str, row: int) -> float:
        return self._blocks[name].item(row // WIDTH, row % WIDTH)

    def _seeded_course(self, seed: int) -> Course:
        return self.course(np.random.default_rng(seed))


def _blocks_for(lanes: int) -> int:
    return -(-lanes // WIDTH)
