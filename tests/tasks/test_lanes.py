"""A plant gives the same bits in vector lanes, on the scalar path and as a Gymnasium environment."""

import random
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import repeat
from maze import Maze
from samples import played_on, run_whole

from es_controller.core.metrics import RETURN, STEPS
from es_controller.core.problem import Batch, Purpose
from es_controller.policies.architecture import Spaces
from es_controller.policies.network import NetworkArchitecture
from es_controller.problems import lane_loop
from es_controller.support.boundary import with_place
from es_controller.tasks.backends.fast_forms import COMPILED
from es_controller.tasks.backends.plain import GYMNASIUM
from es_controller.tasks.task import Task


def outcomes(task, backend, hidden=(5,), **changes):
    network = NetworkArchitecture(*Spaces.of(task.make()), hidden, recurrent=bool(hidden))
    problem = played_on(backend, task, network)
    problem.prepare()
    environment = problem._loops_for(Purpose.TRAINING)[0].environment
    if changes.pop("scalar", False):
        environment.world.entries[3:] = 0
    candidates = np.random.default_rng(0).normal(0, 0.5, (11, network.parameter_count))
    normaliser = np.float32([[0] * network.feature_count, [1] * network.feature_count])
    played = run_whole(
        problem, Batch(Purpose.TRAINING, 11, candidates, [7, 8, 9, 2**31 - 1], normaliser, observed=3, **changes)
    )
    return played, backend is COMPILED and bool(environment.world.entries[3:].all())


def assert_the_same(first, *others):
    for other in others:
        np.testing.assert_array_equal(first.table, other.table)
        np.testing.assert_equal(first.extras, other.extras)


MAZE = pytest.mark.xdist_group("maze")


@MAZE
@pytest.mark.parametrize("seeds_by_pair", [0, 2])
def test_every_path_gives_the_same_bits(seeds_by_pair, monkeypatch):
    task = Task("maze:Maze")
    lanes, stayed_in_lanes = outcomes(task, COMPILED, seeds_by_pair=seeds_by_pair)
    assert stayed_in_lanes and len(set(lanes.metrics[STEPS])) > 5 and np.isfinite(lanes.metrics[RETURN]).all()
    monkeypatch.setattr(lane_loop, "_MOST_PARAMETERS", 1)
    monkeypatch.setattr(lane_loop, "_FEWEST_CANDIDATES", 3)
    ways = (COMPILED, False), (COMPILED, True), (GYMNASIUM, False)
    assert_the_same(
        lanes, *(outcomes(task, way, scalar=scalar, seeds_by_pair=seeds_by_pair)[0] for way, scalar in ways)
    )


@MAZE
def test_it_draws_what_numpy_does(monkeypatch):
    ours = outcomes(Task("maze:Maze"), COMPILED, max_steps=3)[0]
    monkeypatch.setattr(Maze, "in_python", True)
    np.testing.assert_allclose(ours.table, outcomes(Task("maze:Maze"), GYMNASIUM, max_steps=3)[0].table, 1e-6)


@MAZE
def test_a_step_that_lanes_cannot_take_sends_the_job_to_the_scalar_path():
    task = Task("maze:Maze", {"trouble": 1})
    played, stayed_in_lanes = outcomes(task, COMPILED)
    assert not stayed_in_lanes
    assert_the_same(played, outcomes(task, GYMNASIUM)[0])


@MAZE
@pytest.mark.parametrize(
    ("trouble", "kind", "line"),
    [(2, IndexError, "state[turns + 7]"), (3, IndexError, "LEVELS[place]"), (4, ValueError, "rng.integers(turns, 0)")],
)
@pytest.mark.parametrize("backend", [COMPILED, GYMNASIUM], ids=["lanes", "gymnasium"])
def test_a_mistake_in_a_late_step_has_its_file_and_line(trouble, kind, line, backend):
    with pytest.raises(kind) as raised:
        outcomes(Task("maze:Maze", {"trouble": trouble}), backend)
    file, number = re.search(r"\((.*), line (\d+)", with_place("", raised.value)).groups()
    assert line in Path(file).read_text().splitlines()[int(number) - 1]


PLANT = """
import math, numpy as np, es_controller as es
from gymnasium.spaces import Box

class Plant(es.CompiledEnv):
    observation_space, action_space = Box(-9, 9, (4,), np.float64), Box(-1, 1, (2,))
    state_size, max_episode_steps, constants = 4, 10, dict(n=3)
    start = staticmethod(lambda state, c, rng: state.fill(rng.random()))

    @staticmethod
    def observe(state, c, observation):
        for i in range(4):
            observation[i] = math.tanh(state[i])

    @staticmethod
    def advance(state, c, action, rng):
        x, y, i = action[0], action[1], 0
{}
        return x + y + i, False
"""
VALUES = ["x", "y", "i", "state[0]", "state[i % 4]", "state[int(y > 0)]", "rng.random()", "0.3", "action[i % 2]"]
TESTS = ["x > y", "i == 1", "state[1] < 0.5", "c.n > 2", "y > 0 or x < 0", "rng.random() < 0.3"]
LOOPS = ["for i in range(c.n):", "for _ in range(2):", "for i in range(1 + 3 * (x > 0)):", "while rng.random() < 0.6:"]


def statements(rng, depth, in_a_loop=False):
    lines = []
    for _ in range(rng.randint(2, 3)):
        if depth and rng.random() < 0.35:
            lines += [rng.choice(LOOPS), *statements(rng, depth - 1, True)]
        elif depth and rng.random() < 0.6:
            leave = rng.choice([[], ["    return y, x > 0.8"], *[["    break"], ["    continue"]] * in_a_loop])
            lines += [f"if {rng.choice(TESTS)}:", *statements(rng, depth - 1, in_a_loop), *leave]
            lines += ["else:", *statements(rng, 0)] * rng.randint(0, 1)
        else:
            target = rng.choice(["x", "y", "state[1]", "state[i % 4]", "state[2 + (x > y)]"])
            lines.append(f"{target} = 0.5 * {rng.choice(VALUES)} {rng.choice('+-*')} {rng.choice(VALUES)}")
    return [f"    {line}" for line in lines]


@pytest.mark.parametrize("seed", [0, *map(repeat, range(1, 40))])
def test_random_branches_and_loops_give_the_same_bits_in_lanes(seed):
    rng = random.Random(seed)
    Path("plant.py").write_text(PLANT.format("\n".join(f"    {line}" for _ in range(2) for line in statements(rng, 3))))
    lanes, stayed_in_lanes = outcomes(task := Task("plant.py:Plant"), COMPILED, ())
    assert stayed_in_lanes and len(set(lanes.metrics[RETURN])) > 1
    assert_the_same(lanes, outcomes(task, COMPILED, (), scalar=True)[0])
