"""A `CompiledEnv` with `players = 2`. Inside, it is one plant whose spaces have a row for each player."""

import functools
import importlib
import importlib.util
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from es_controller.support.boundary import MistakeError
from es_controller.tasks.compiled_env import CompiledEnv, Functions

# Our own games train without the extra.
_ParallelEnv: Any = (
    importlib.import_module("pettingzoo").ParallelEnv if importlib.util.find_spec("pettingzoo") else object
)


class TwoPlayers(_ParallelEnv):
    """The PettingZoo form, which calling the user's class gives."""

    def __init__(self, plant: CompiledEnv) -> None:
        if plant.players != 2 or plant.written_by_the_user != CompiledEnv.written_by_the_user:
            raise MistakeError("players may be 1, or 2 in a CompiledEnv with an advance of its own", type(plant))
        plant._check_definition()
        self.plant, self.render_mode = plant, plant.render_mode
        self.metadata = {**plant.metadata, "name": type(plant).__name__}
        self.possible_agents, self.agents = ["player_0", "player_1"], list[str]()
        self._observations, self._actions = plant.observation_space, plant.action_space
        plant.own_actions = self._actions
        plant.observation_space, plant.action_space = _for_both(self._observations), _for_both(self._actions)

    def observation_space(self, agent: str) -> Any:
        return self._observations

    def action_space(self, agent: str) -> Any:
        return self._actions

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        observations, info = self.plant.reset(seed=seed)
        self.agents = list(self.possible_agents)
        return self._by_agent(*observations), self._by_agent(info, dict(info))

    def step(self, actions: dict[str, Any]) -> tuple[dict, ...]:
        seen, reward, terminated, truncated, info = self.plant.step([actions[each] for each in self.possible_agents])
        if terminated or truncated:
            self.agents = []
        pairs = seen, (reward, 0.0 - reward), (terminated,) * 2, (truncated,) * 2, (info, dict(info))
        return tuple(self._by_agent(*pair) for pair in pairs)

    def state(self) -> np.ndarray:
        return self.plant.state

    def render(self) -> Any:
        return self.plant.render()

    def close(self) -> None:
        self.plant.close()

    def _by_agent(self, first: Any, second: Any) -> dict[str, Any]:
        return {self.possible_agents[0]: first, self.possible_agents[1]: second}


def _for_both(space: Any) -> Box:
    if isinstance(space, Discrete):
        return Box(int(space.start), int(space.start + space.n - 1), (2,), np.int64)
    return Box(np.stack([space.low] * 2), np.stack([space.high] * 2), dtype=space.dtype)


@functools.lru_cache(64)
def for_both_players(functions: Functions, are_choices: bool) -> Functions:
    """Choices arrive as floats, and the user's code gets a pair of whole numbers."""
    start, users_observe, users_advance, users_measure = functions

    def observe(state: np.ndarray, c: Any, observations: np.ndarray) -> None:
        users_observe(state, c, 0, observations[0])
        return users_observe(state, c, 1, observations[1])

    def advance(state: np.ndarray, c: Any, actions: np.ndarray, rng: Any) -> tuple[float, bool]:
        return users_advance(state, c, (int(actions[0]), int(actions[1])), rng)

    def measure(state: np.ndarray, c: Any, actions: np.ndarray, m: Any) -> None:
        users_measure(state, c, (int(actions[0]), int(actions[1])), m)

    for ours, theirs in zip((observe, advance, measure), functions[1:], strict=True):
        ours.stands_for = theirs  # type: ignore[attr-defined]
    return Functions(start, observe, *((advance, measure) if are_choices else functions[2:]))
