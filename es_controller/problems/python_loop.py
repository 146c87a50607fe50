"""The episode loop for environments that run in Python."""

import math
import sys
from time import monotonic

import numpy as np

from es_controller.core.aids import Aids, PlayedEpisode, stall_deadline
from es_controller.core.environment import Environment
from es_controller.core.model import Model, NotFiniteError
from es_controller.core.problem import Watcher


def play_episode(
    environment: Environment,
    model: Model,
    params: np.ndarray,
    seed: int,
    watcher: Watcher,
    aids: Aids,
    max_steps: int | None = None,
    tell_reward: bool = False,
) -> PlayedEpisode:
    """The return is NaN if the model met a value that is not finite. Progress is a new high in the return."""
    limit = min(max_steps or sys.maxsize, environment.step_limit or sys.maxsize)
    act, observe, advance = model.act, environment.observe, environment.advance
    action_mask = environment.action_mask
    earned, reward, steps, ended, tick_due = 0.0, 0.0, 0, False, 0.0
    highest, stall_steps, deadline = -math.inf, aids.stall_steps, sys.maxsize
    watcher.episode_begins(seed)
    try:
        environment.start(seed)
        model.reset()
        while not ended and steps < limit:
            if monotonic() >= tick_due:
                tick_due = watcher.tick()
            if tell_reward:
                model.note_reward(reward)
            if action_mask:
                model.note_mask(action_mask())
            reward, ended = advance(act(params, observe()))
            earned += reward
            steps += 1
            if stall_steps:
                deadline = stall_deadline(deadline, steps, earned > highest, stall_steps)
                highest, ended = max(highest, earned), ended or steps >= deadline
    except NotFiniteError:
        earned = math.nan
    finally:
        info = environment.finish()
    return PlayedEpisode(earned, steps, reward, steps >= deadline, info, cut=not ended and steps >= limit)
