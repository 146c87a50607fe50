"""The same short episode on Gymnasium and on another back end, for checks that compare the two."""

import contextlib
import copy
from collections.abc import Sequence

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from es_controller.core.backend import Backend
from es_controller.core.environment import STEP_RESULT, Conditions, Environment
from es_controller.support.boundary import describe_exception
from es_controller.support.seeds import TEST_SEEDS
from es_controller.tasks.task import Task

_STEPS = 50


def random_outputs(space: gymnasium.Space, steps: int = _STEPS) -> np.ndarray:
    """A row a step of what a network could give: the action itself, or a choice as one-hot."""
    space = copy.deepcopy(space)
    space.seed(0)
    if isinstance(space, Discrete):
        return np.eye(int(space.n), dtype=np.float32)[[space.sample() - space.start for _ in range(steps)]]
    return np.array([np.ravel(space.sample()) for _ in range(steps)], np.float32)


def trace_gymnasium(env: gymnasium.Env, outputs: np.ndarray, seed: int = TEST_SEEDS) -> np.ndarray:
    """A row a step, of the observation before it and its reward. The rows stop where the episode ends."""
    space, rows, observation = env.action_space, [], env.reset(seed=seed)[0]
    for row in outputs:
        is_choice = isinstance(space, Discrete)
        action = int(row.argmax() + getattr(space, "start", 0)) if is_choice else row.reshape(space.shape or ())
        seen = np.array(observation, np.float32).ravel()
        observation, reward, terminated, truncated, _ = env.step(action)
        rows.append([*seen, float(reward)])
        if terminated or truncated:
            break
    return np.array(rows)


def trace_last_row(
    ours: Environment, space: gymnasium.Space, outputs: np.ndarray, seeds: Sequence[int] = (TEST_SEEDS,)
) -> np.ndarray:
    """The same rows. `space` is that of the observations. The other episodes play the outputs in reverse."""
    features = np.zeros((len(seeds), int(np.prod(space.shape or ()))), np.float32)
    results, rows = np.zeros(len(seeds), STEP_RESULT), []
    ours.start([Conditions(seed, len(outputs)) for seed in seeds])
    for own, others in zip(outputs[: ours.time_limit], outputs[::-1], strict=False):
        ours.observe(features)
        ours.advance(np.array([*[others] * (len(seeds) - 1), own]), results)
        rows.append([*features[-1], results["reward"][-1]])
        if results["ended"][-1]:
            break
    return np.array(rows)


def compare_with_gymnasium(backend: Backend, task: Task, tolerance: float) -> str | None:
    """The check of a back end that starts from a seed as Gymnasium does."""
    task = task.of_episode(TEST_SEEDS)
    with contextlib.closing(task.make()) as env:
        outputs = random_outputs(env.action_space)
        try:
            ours = trace_last_row(backend.build(task, None), env.observation_space, outputs)
            difference = first_difference(trace_gymnasium(env, outputs), ours, tolerance)
        except Exception as error:  # a later Gymnasium may have renamed what we read
            return f"The fast simulator cannot run this task ({describe_exception(error)})."
    return difference and f"Gymnasium {gymnasium.__version__} and the fast simulator {difference}."


def first_difference(theirs: np.ndarray, ours: np.ndarray, tolerance: float) -> str | None:
    """It completes a sentence that begins with the two environments."""
    if theirs.shape[1] != ours.shape[1]:
        return "give observations of different sizes"
    for step, (their_row, our_row) in enumerate(zip(theirs, ours, strict=False), 1):
        if not (same := np.isclose(our_row, their_row, tolerance, tolerance, equal_nan=True)).all():
            return f"differ in the {'reward' if same[:-1].all() else 'observation'} of step {step}"
    return None if len(theirs) == len(ours) else f"end an episode after {len(theirs)} and {len(ours)} steps"
