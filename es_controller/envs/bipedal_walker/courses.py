"""The walker's two environments: the short course of training, and the full one.

A walker starts with its knees apart and its feet on a seam of the ground, where Box2D may pin them for a few steps. The
simulator cannot follow that, and a gait that had never met it could fall at once. So both open on Gymnasium itself.
"""

import contextlib
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from es_controller.core.environment import CompiledEnvironment, EpisodeStart, Info
from es_controller.envs.bipedal_walker import walk
from es_controller.envs.bipedal_walker.aids import WalkerAids
from es_controller.envs.bipedal_walker.body import HULL, PARTS, new_corners, new_parts
from es_controller.envs.bipedal_walker.names import ENV_ID, TIME_LIMIT
from es_controller.envs.bipedal_walker.terrain import FINISH, edges_of, heights_of
from es_controller.envs.bipedal_walker.velocities import new_table
from es_controller.envs.bipedal_walker.walk import NOISE_STEPS, WALK, Course, World
from es_controller.envs.task import Task

_OPENING_STEPS = 12


def parts_of(env: Any) -> np.ndarray:
    """The state of Gymnasium's walker."""
    bodies = env.unwrapped.hull, *env.unwrapped.legs
    return new_parts(np.array([(*b.worldCenter, b.angle, *b.linearVelocity, b.angularVelocity) for b in bodies]))


def full_course(seed: int) -> Course:
    return Course(edges_of(heights_of(seed)), np.zeros((0, PARTS - 1)), FINISH, math.inf, -math.inf)


def new_world(parts: np.ndarray, course: Course) -> World:
    return World(parts, new_corners(), new_table(), np.zeros(1, WALK), course)


class FullCourse(CompiledEnvironment):
    kernels = walk
    step_limit = TIME_LIMIT
    python_steps = _OPENING_STEPS

    def start(self, episodes: Sequence[EpisodeStart]) -> None:
        (episode,) = episodes
        self._gymnasium, self._opening_left = Task(ENV_ID).make(), _OPENING_STEPS
        self._observation = self._gymnasium.reset(seed=episode.seed)[0]
        self.world = new_world(parts_of(self._gymnasium), full_course(episode.seed))

    def observe(self, features: np.ndarray) -> None:
        if self._opening_left:
            features[0] = self._observation
        else:
            super().observe(features)

    def advance(self, outputs: np.ndarray, results: np.ndarray) -> None:
        if not self._opening_left:
            super().advance(outputs, results)
            return
        self._observation, reward, *_ = self._gymnasium.step(outputs[0].copy())
        results[0] = reward, False, True
        self._opening_left -= 1
        if not self._opening_left:
            self.world.parts[:] = parts_of(self._gymnasium)

    def finish(self, lane: int) -> Info:
        self._gymnasium.close()
        return {"fell": self.world.walks["fell"].item()}


class TrainingCourse(CompiledEnvironment):
    kernels = walk
    step_limit = TIME_LIMIT

    def __init__(self, aids: WalkerAids) -> None:
        self._aids, self._corners, self._table = aids, new_corners(), new_table()
        self._opened = functools.lru_cache(256)(self._open)

    def start(self, episodes: Sequence[EpisodeStart]) -> None:
        (episode,), aids = episodes, self._aids
        edges, motor_noise, standing = self._opened(episode.seed)
        self._start_x, _, self._start_angle, *_ = standing.item(HULL)
        finish = min(self._start_x + aids.pace * episode.step_limit, FINISH)
        course = Course(edges, motor_noise, finish, aids.steepest_lean, aids.lowest_crouch)
        walks = np.array([(0, 0.0, self._start_x, False, False)], WALK)
        self.world = World(standing.copy(), self._corners.copy(), self._table, walks, course)

    def finish(self, lane: int) -> Info:
        x, _, angle, *_ = self.world.parts.item(HULL)
        _, effort, _, fell, arrived = self.world.walks.item(0)
        return {
            "fell": fell,
            "arrived": arrived,
            "effort": effort,
            "distance": x - self._start_x,
            "tilt": abs(angle) - abs(self._start_angle),
            "course_length": self.world.course.finish - self._start_x,
        }

    def _open(self, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The ground, the motors' noise and the walker as it starts.

        An opening costs as much as several episodes, so all candidates share one, of random actions.
        """
        aids, rng = self._aids, np.random.default_rng([seed, 1])
        motor_noise = rng.normal(0, aids.motor_noise, (TIME_LIMIT // NOISE_STEPS, PARTS - 1))
        size = aids.opening_noise
        actions = rng.uniform(-size, size, PARTS - 1) + rng.normal(0, size, (_OPENING_STEPS, PARTS - 1))
        with contextlib.closing(Task(ENV_ID).make()) as env:
            env.reset(seed=seed)
            for action in actions[: rng.integers(_OPENING_STEPS)]:
                env.step(action)
            standing = parts_of(env)
        return edges_of(heights_of(seed, aids.flat_points, aids.roughness)), motor_noise, standing
