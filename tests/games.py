"""Tasks with several agents, as users write them."""

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv
from pettingzoo.utils import BaseParallelWrapper, parallel_to_aec

import es_controller as es


class Relay(ParallelEnv):
    """Agent k runs for 2 + 2k steps, and is paid for naming its number. Its info forbids one choice at each step."""

    metadata, render_mode = {"name": "relay"}, None

    def __init__(self, names=("runner_0", "runner_1", "runner_2"), pay=1.0):
        self.possible_agents, self._pay = list(names), pay
        self._seen, self._done = Box(0, 3, (1,)), Discrete(4)

    def observation_space(self, agent):
        return self._seen

    def action_space(self, agent):
        return self._done

    def reset(self, seed=None, options=None):
        self.agents, self._steps, self._rng = list(self.possible_agents), 0, np.random.default_rng(seed)
        return self._draw()

    def step(self, actions):
        assert set(actions) == set(self.agents) and all(self._masks[name][x] for name, x in actions.items())
        self._steps += 1
        rewards = {name: self._pay * (1 - abs(x - self._numbers[name])) for name, x in actions.items()}
        ended = {name: self._steps == 2 + 2 * self.possible_agents.index(name) for name in actions}
        seen, infos = self._draw()
        self.agents = [name for name in self.agents if not ended[name]]
        return seen, rewards, ended, dict.fromkeys(actions, False), infos

    def _draw(self):
        self._numbers = {name: int(self._rng.integers(4)) for name in self.agents}
        self._masks = {name: (np.arange(4) != self._rng.integers(4)).astype(np.int8) for name in self.agents}
        infos = {name: {"action_mask": mask, "lap": self._steps} for name, mask in self._masks.items()}
        return {name: np.float32([x]) for name, x in self._numbers.items()}, infos


def relay_in_turns():
    return parallel_to_aec(Relay())


class Doubled(BaseParallelWrapper):
    def step(self, actions):
        seen, rewards, *rest = super().step(actions)
        return seen, {name: 2 * reward for name, reward in rewards.items()}, *rest


class FirstFree(es.Model):
    def act(self, params, observation):
        return int(observation["action_mask"].argmax())


class Tug(es.CompiledEnv):
    """Each player pulls a knot towards itself, and tires."""

    players, state_size, max_episode_steps = 2, 3, 30
    observation_space, action_space = Box(-np.inf, np.inf, (2,)), Box(0, 1, (1,))
    constants, metrics = {"gust": 0.1}, ("effort",)

    @staticmethod
    def start(state, c, rng):
        state[0] = rng.normal(0, 0.1)

    @staticmethod
    def observe(state, c, player, observation):
        observation[0], observation[1] = state[0] * (1 - 2 * player), state[1 + player]

    @staticmethod
    def advance(state, c, actions, rng):
        pull = actions[0, 0] / (1 + state[1]) - actions[1, 0] / (1 + state[2]) + c.gust * rng.normal()
        state[0] += pull
        for player in range(2):
            state[1 + player] = 0.8 * state[1 + player] + actions[player, 0] ** 2
        return pull, abs(state[0]) > 2

    @staticmethod
    def measure(state, c, actions, m):
        m.effort += actions[0, 0] + actions[1, 0]


class Steady(es.CompiledModel):
    parameters = {"pull": es.Real(0, 1, start=0.3)}

    @staticmethod
    def control(p, memory, observation, action):
        action[0] = p.pull - 0.1 * observation[0]


class Crowd(Tug):
    players = 3
