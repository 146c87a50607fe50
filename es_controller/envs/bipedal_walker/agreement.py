"""Whether the installed Gymnasium walks, senses and scores as the simulator does. A release can change any of them."""

import contextlib
from typing import Any

import gymnasium
import numpy as np

from es_controller.core.environment import STEP_RESULT
from es_controller.core.jit import compiling
from es_controller.envs.bipedal_walker.courses import full_course, new_world, parts_of
from es_controller.envs.bipedal_walker.names import ENV_ID, UNSIMULATED_FEATURES
from es_controller.envs.bipedal_walker.terrain import heights_of
from es_controller.envs.bipedal_walker.walk import Course, advance, observe
from es_controller.envs.task import Task

_SEED, _STEPS = 0, 40
_WORST = {"ground": 1e-6, "observation": 0.01, "reward": 0.002}  # in a typical step


def step_gaps(env: Any, course: Course, action: np.ndarray) -> tuple[float, float, tuple]:
    """One step of both from Gymnasium's state: the widest gap in a feature, that in the reward, and its own result."""
    world, ours = new_world(parts_of(env), course), np.zeros(1, STEP_RESULT)
    theirs = env.step(action)
    features = np.zeros((1, len(theirs[0])), np.float32)
    advance(world, np.array([action], np.float32), ours)
    observe(world, features)
    gaps = np.delete(np.abs(features[0] - theirs[0]), UNSIMULATED_FEATURES)
    return gaps.max(), abs(ours["reward"].item() - theirs[1]), theirs


def disagreement() -> str | None:
    """A sentence on the first difference in a short stumble, or None. As that is chaotic, steps compare singly."""
    heights = heights_of(_SEED)
    actions = np.random.default_rng(_SEED).uniform(-1, 1, (_STEPS, 4)).astype(np.float32)
    with contextlib.closing(Task(ENV_ID).make()) as env, compiling():
        env.reset(seed=_SEED)
        ground = np.abs(heights - env.get_wrapper_attr("terrain_y")).max()
        steps = [step_gaps(env, full_course(_SEED), action)[:2] for action in actions]
    for (name, worst), gap in zip(_WORST.items(), (ground, *np.median(steps, axis=0)), strict=True):
        if gap > worst:
            return f"Gymnasium {gymnasium.__version__} differs from the fast simulator: its {name} is {gap:.2g} off."
    return None
