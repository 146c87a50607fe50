"""A PettingZoo environment as a Gymnasium environment, in which each `step` is one action of one of our agents.

So the checks, the conditions, the episode loop and the traces of a single agent serve several too.
"""

import numbers
import re
from collections.abc import Callable, Generator, Iterable, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers.utils import create_zero_array

from es_controller.core.metrics import outcomes_of
from es_controller.errors import UsageError
from es_controller.support.boundary import MistakeError

Opponent = Callable[[str, Any, Any], Any]  # from an agent, its observation and its mask to its action
_Turns = Generator[tuple[Any, Any], Any, None]  # it yields one of our agents with its observation, and gets the action
MASK = "action_mask"
_MOST_MOVES_WITHOUT_US = 100_000  # no step limit reaches a game that goes on after our agents have left


def is_a_game(env: Any) -> bool:
    """Without importing PettingZoo."""
    return not isinstance(env, gymnasium.Env) and hasattr(env, "possible_agents")


def turns_in(env: Any) -> "Turns | None":
    while isinstance(env, gymnasium.Wrapper):
        env = env.env
    return env if isinstance(env, Turns) else None


def sides_of(agents: Iterable[str]) -> list[list[str]]:
    """Of more than two agents, those whose names differ only in a number at the end are on one side."""
    sides, names = dict[str, list[str]](), list(agents)
    for name in names:
        sides.setdefault(name if len(names) == 2 else re.sub(r"\d+$", "", name), []).append(name)
    return list(sides.values())


class Turns(gymnasium.Env):
    """Its spaces are those of the agent whose turn it is. Its rewards add up to the mean return of our agents."""

    def __init__(self, game: Any, known: Mapping[str, int]) -> None:
        """`known` are the kinds that the check has found, as comparing spaces takes longer than a short game."""
        self.game, self.metadata = game, getattr(game, "metadata", {})
        if not (agents := game.possible_agents):
            raise UsageError(f"{type(self.unwrapped).__name__} has no possible_agents.")
        self.kinds: list[tuple[Any, Any]] = []  # the pairs of spaces that differ
        self._kind_of: dict[Any, int] = {}
        is_known = list(known) == list(map(str, agents))
        for agent in agents:
            spaces = game.observation_space(agent), game.action_space(agent)
            kind = self._kind_of[agent] = known[str(agent)] if is_known else [*self.kinds, spaces].index(spaces)
            self.kinds += [spaces] * (kind == len(self.kinds))
        self.agents = {str(agent): kind for agent, kind in self._kind_of.items()}
        self.after_a_move: Callable[[], None] | None = None  # of the game, whoever has made it
        self.take_side(self.agents, None)
        self._turn_to(game.possible_agents[0], None, {})

    @property
    def unwrapped(self) -> Any:
        return getattr(self.game, "plant", None) or getattr(self.game, "unwrapped", self.game)

    def take_side(self, ours: Iterable[str], opponent: Opponent | None) -> None:
        """For the next episode."""
        names = set(ours)
        self._ours, self._opponent = dict.fromkeys(each for each in self._kind_of if str(each) in names), opponent

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        self.earned: dict[Any, float] = {}  # by each agent that has taken part
        self._infos: dict[Any, Any] = {}
        self._paid, self.completes_a_step, self._moves_without_us = 0.0, True, 0
        self._turns = self._one_by_one(seed) if hasattr(self.game, "agent_iter") else self._all_at_once(seed)
        first = next(iter(self._ours))  # if the game is over before our turn, one idle step brings the result
        agent, observation = next(self._turns, None) or (first, create_zero_array(self.game.observation_space(first)))
        return observation, self._turn_to(agent, observation, self._infos.get(agent))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        self.completes_a_step, self._moves_without_us, has_ended = True, 0, False
        try:
            agent, observation = self._turns.send(action)
            info = self._turn_to(agent, observation, self._infos.get(agent))
        except StopIteration:
            info, has_ended = self.result(), True
        paid, self._paid = self._paid, self._mean_return(of_ours=True)
        return self._observation, self._paid - paid, has_ended, False, info

    def result(self) -> dict[str, Any]:
        """Who is ahead, and the mean of each number in our agents' last infos."""
        by_key: dict[str, list[float]] = {}
        for agent in self._ours:
            for key, value in (self._infos.get(agent) or {}).items():
                if isinstance(value, numbers.Real | np.bool_) or (isinstance(value, np.ndarray) and value.size == 1):
                    by_key.setdefault(key, []).append(np.asarray(value).item())
        means = {key: sum(values) / len(values) for key, values in by_key.items()}
        return means | (outcomes_of(self._mean_return(True) - self._mean_return(False)) if self._opponent else {})

    def render(self) -> Any:
        return self.game.render()

    def close(self) -> None:
        self.game.close()

    def _mean_return(self, of_ours: bool) -> float:
        returns = [earned for agent, earned in self.earned.items() if (agent in self._ours) == of_ours]
        return sum(returns) / len(returns) if returns else 0.0

    def _turn_to(self, agent: Any, observation: Any, info: Any) -> dict[str, Any]:
        self.agent, self.kind, self._observation = str(agent), self._kind_of[agent], observation
        self.observation_space, self.action_space = self.kinds[self.kind]
        self.mask = mask_in(observation, info)
        return {**(info or {})} if self.mask is None else {**(info or {}), MASK: self.mask}

    def _pay(self, agent: Any, reward: Any, info: Any) -> None:
        if agent not in self._kind_of:
            raise MistakeError(f"the agent {agent!r} is not among the possible_agents", type(self.unwrapped))
        self.earned[agent] = self.earned.get(agent, 0.0) + float(np.asarray(reward).item())
        self._infos[agent] = info

    def _opponents_action(self, agent: Any, observation: Any) -> Any:
        assert self._opponent
        self._moves_without_us += 1
        return self._opponent(str(agent), observation, mask_in(observation, self._infos.get(agent)))

    def _all_at_once(self, seed: int | None) -> _Turns:
        game = self.game
        observations, infos = game.reset(seed=seed)
        rewards, has_ended = dict.fromkeys(game.agents, 0.0), set[Any]()
        while self._moves_without_us < _MOST_MOVES_WITHOUT_US:
            for agent, reward in rewards.items():
                self._pay(agent, reward, infos.get(agent))
            if self.after_a_move:
                self.after_a_move()
            if not (acting := [agent for agent in game.agents if agent not in has_ended]):
                return
            actions, waiting = {}, sum(agent in self._ours for agent in acting)
            for agent in acting:
                if agent in self._ours:
                    actions[agent] = yield agent, observations[agent]
                    self.completes_a_step = not (waiting := waiting - 1)
                else:
                    actions[agent] = self._opponents_action(agent, observations[agent])
            observations, rewards, terminated, truncated, infos = game.step(actions)
            has_ended |= {agent for agent in acting if terminated.get(agent) or truncated.get(agent)}

    def _one_by_one(self, seed: int | None) -> _Turns:
        game, has_moved = self.game, True
        game.reset(seed=seed)
        while self._moves_without_us < _MOST_MOVES_WITHOUT_US:
            if self.after_a_move and has_moved:
                self.after_a_move()
            if not game.agents:
                return
            agent, (_, reward, terminated, truncated, info) = game.agent_selection, game.last(observe=False)
            self._pay(agent, reward, info)
            if not (has_moved := not (terminated or truncated)):
                game.step(None)
            elif agent in self._ours:
                game.step((yield agent, game.observe(agent)))
            else:
                game.step(self._opponents_action(agent, game.observe(agent)))


def mask_in(observation: Any, info: Any) -> Any:
    """None if there is none."""
    return next((each[MASK] for each in (observation, info) if isinstance(each, Mapping) and MASK in each), None)
