"""What the check before training looks for in a task with several agents."""

import math
import time
from typing import Any

import gymnasium

from es_controller.tasks.agents.turns import Turns, sides_of
from es_controller.tasks.compiled_env import CompiledEnv
from es_controller.tasks.trial_episodes import FIRST_SEED, steps_of

_EPISODES, _DECIDED, _SECONDS = 50, 5, 1.0


def look_at_the_agents(turns: Turns) -> dict[str, Any]:
    """Findings. If the agents differ in their spaces, the task's are a Tuple with a part for each kind."""
    found: dict[str, Any] = {"agents": turns.agents, "is_zero_sum": isinstance(turns.unwrapped, CompiledEnv)}
    if len(turns.kinds) > 1:
        spaces = map(gymnasium.spaces.Tuple, zip(*turns.kinds, strict=True))
        found |= zip(("observation_space", "action_space"), spaces, strict=True)
    return found


def is_zero_sum(turns: Turns) -> bool:
    """Whether in some random episodes one side has gained just what the other has lost."""
    decided, deadline = 0, time.monotonic() + _SECONDS
    for episode in range(_EPISODES * (len(sides_of(turns.agents)) == 2)):
        for _ in steps_of(turns, FIRST_SEED + episode, seed_of_actions=episode):
            if time.monotonic() > deadline:
                return decided > 0
        size = sum(map(abs, turns.earned.values()))
        if not math.isclose(size + sum(turns.earned.values()), size):
            return False
        if (decided := decided + (size > 0)) == _DECIDED:
            break
    return decided > 0
