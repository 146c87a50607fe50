"""Whether the installed Gymnasium builds, moves, senses and scores as the engine does. A release can change any."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np

from es_controller.core.backend import Backend
from es_controller.core.environment import STEP_RESULT, Conditions
from es_controller.tasks.backends.comparison import random_outputs
from es_controller.tasks.task import Task
from es_controller.zoo.rigid_bodies.ground import TOP, X
from es_controller.zoo.rigid_bodies.simulator import MachineSimulator

_SEED, _STEPS = 0, 40
_WORST = {"ground": 1e-4, "observation": 0.002, "reward": 0.01}  # the last two in a typical step


def ground_gap(env: Any, simulator: MachineSimulator, seed: int) -> float:
    """How far the middle and top of any of our shapes are from the nearest of Gymnasium's. `env` has been reset."""
    fixed = [body for body in env.unwrapped.world.bodies if not body.mass]
    outlines = [np.array(fixture.shape.vertices) for body in fixed for fixture in body.fixtures]
    theirs = np.array([(outline[:, 0].mean(), outline[:, 1].max()) for outline in outlines])
    cells = simulator.course(np.random.default_rng(seed)).cells
    ours = cells[cells[..., X] > 0][:, [X, TOP]]
    return float(np.abs(ours[:, None] - theirs).max(axis=2).min(axis=1).max())


def step_gaps(
    env: Any, simulator: MachineSimulator, seed: int, act: Callable[[Any], Any]
) -> Iterator[tuple[float, float]]:
    """For each step of an episode: the widest gap in a feature, and that in the reward. `act` gives the outputs.

    The motion is chaotic, so each step starts from Gymnasium's state.
    """
    observation, ended = env.reset(seed=seed)[0], False
    features, results = np.zeros((1, len(observation)), np.float32), np.zeros(1, STEP_RESULT)
    simulator.start([Conditions(seed)])
    while not ended:
        adopt_state(simulator, env)
        outputs = np.array([act(observation)], np.float32)
        observation, reward, *ends, _ = env.step(outputs[0] if env.action_space.shape else int(outputs.argmax()))
        simulator.advance(outputs, results)
        simulator.observe(features)
        yield np.abs(features[0] - observation).max(), abs(results["reward"].item() - reward)
        ended = any(ends)


def adopt_state(simulator: MachineSimulator, env: Any) -> None:
    bodies = [body for body in env.unwrapped.world.bodies if body.mass]
    for ours, theirs in zip(simulator.world.blocks["bodies"][0], bodies, strict=True):
        (ours["x"], ours["y"]), (ours["speed_x"], ours["speed_y"]) = theirs.worldCenter, theirs.linearVelocity
        ours["angle"], ours["cos"], ours["sin"] = theirs.angle, np.cos(theirs.angle), np.sin(theirs.angle)
        ours["spin"] = theirs.angularVelocity


def disagreement(backend: Backend, task: Task) -> str | None:
    """A sentence on the first difference in a short run of random actions, or None."""
    with contextlib.closing(task.make()) as env:
        simulator: Any = backend.build(task, None)
        actions = iter(random_outputs(env.action_space, _STEPS))
        gaps = step_gaps(env, simulator, _SEED, lambda _: next(actions))
        steps = [gap for _, gap in zip(range(_STEPS), gaps, strict=False)]
        found = ground_gap(env, simulator, _SEED), *np.median(steps, axis=0)
    for (name, worst), gap in zip(_WORST.items(), found, strict=True):
        if gap > worst:
            return f"Gymnasium {gymnasium.__version__} differs from the fast simulator: its {name} is {gap:.2g} off."
    return None
