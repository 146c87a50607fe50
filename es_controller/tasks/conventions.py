"""What we ask of a Gymnasium environment. What is harmless passes, and the rest is refused with what to change."""

import itertools
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from es_controller.errors import UsageError
from es_controller.policies.observations import Encoder, describe_observations
from es_controller.support.units import brief
from es_controller.tasks.agents.turns import turns_in
from es_controller.tasks.drawing import is_mujoco
from es_controller.tasks.task import old_api_error


def checked_reset(env: gymnasium.Env, seed: int) -> tuple[Any, Any]:
    try:
        result = env.reset(seed=seed)
    except TypeError as error:
        if "unexpected keyword argument 'seed'" in str(error):
            raise old_api_error("its reset takes no seed") from None
        if "unexpected keyword argument 'options'" in str(error):
            raise UsageError(
                "The environment's reset must begin: def reset(self, *, seed=None, options=None)"
            ) from None
        raise
    if not isinstance(result, tuple) or len(result) != 2:
        raise old_api_error("its reset does not return (observation, info)")
    return result


def checked_step(env: gymnasium.Env, action: Any) -> tuple[Any, float, bool, Any]:
    """The observation, the reward, whether the episode has ended, and the info."""
    try:
        observation, reward, terminated, truncated, info = env.step(action)
    except ValueError as error:  # here, or in one of Gymnasium's wrappers
        if "expected 5, got 4" in str(error):
            raise old_api_error("its step returns four values, not five") from None
        raise
    if np.asarray(reward).size != 1 or np.asarray(reward).dtype.kind not in "biuf":
        raise UsageError(
            f"A reward is one number, but the environment's step gave {brief(reward)}. Combine it into one."
        )
    if np.size(terminated) != 1 or np.size(truncated) != 1:
        raise UsageError("The environment's step gave several values for terminated or truncated. Give one of each.")
    return observation, float(np.asarray(reward).item()), bool(terminated or truncated), info


def check_observation(space: gymnasium.Space, observation: Any) -> None:
    """Its values may leave the space's bounds, and a single one need not be in an array."""
    try:
        encoder = Encoder(describe_observations(space))
    except UsageError:
        return  # whether such a space will do depends on the model
    try:
        encoder.encode(observation)
    except (ValueError, TypeError, LookupError) as error:
        raise UsageError(
            f"The environment's observation does not fit its observation_space ({type(error).__name__}: {error}). "
            "Correct one of the two."
        ) from None


def shows_stacked_frames(observations: Sequence[Any]) -> bool:
    """Whether three channels at the end of an image are successive frames rather than red, green and blue."""
    frames = [each for each in observations if isinstance(each, np.ndarray) and each.ndim == 3 and each.shape[2] == 3]
    pairs = list(itertools.pairwise(frames))
    moves = any(not np.array_equal(old, new) for old, new in pairs)
    newest_last = all(np.array_equal(old[..., 1:], new[..., :-1]) for old, new in pairs)
    newest_first = all(np.array_equal(old[..., :-1], new[..., 1:]) for old, new in pairs)
    return moves and (newest_last or newest_first)


def why_actions_are_useless(env: gymnasium.Env) -> str | None:
    """It completes a sentence that begins with the task."""
    if (turns := turns_in(env)) and len(turns.kinds) > 1:  # another agent may have a choice
        return None
    space = env.action_space
    fixed = np.ravel(space.low == space.high) if isinstance(space, gymnasium.spaces.Box) else np.zeros(1, bool)
    if is_mujoco(env) and fixed.any():
        return f"has equal bounds for action {fixed.argmax()} in its action space. Give that motor a ctrlrange."
    has_no_choice = fixed.all() or (isinstance(space, gymnasium.spaces.Discrete) and space.n == 1)
    return f"has only one action in its action space, {brief(space)}. Widen its bounds." if has_no_choice else None
